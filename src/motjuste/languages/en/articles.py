"""Choose between `a` and `an` by the first sound of the next word."""

import re
from functools import cache
from pathlib import Path

SOUND_EXCEPTIONS_PATH = Path(__file__).parent / "data" / "sound-exceptions.txt"
"""The words for which `guess_vowel_sound` is wrong."""

_CONSONANT_SOUND = r"eu|ew|once|one(?!r)|uni(?![mnd])|unidir|unanim|u[bcfgklrstv][aeiou]"
_VOWEL_SOUND = re.compile(
    rf"(?!{_CONSONANT_SOUND})[aeiouàâäéèêîïôö]|heir|hon(?:est|ou?r)|hour|8|1[18](?:\d\d\d)*(?!\d)"
)
_LETTERS_WITH_VOWEL_SOUND = "aefhilmnorsx"
_MAX_INITIALISM_LENGTH = 3


def guess_vowel_sound(word: str) -> bool:
    """Guess from its spelling whether a lower-case word starts with a vowel sound."""
    return _VOWEL_SOUND.match(word) is not None


def choose_article(phrase: str) -> str:
    """Return the indefinite article for `phrase`."""
    word = re.split("[ -]", phrase)[0]
    is_initialism = word.isalpha() and (len(word) == 1 or (word.isupper() and len(word) <= _MAX_INITIALISM_LENGTH))
    if is_initialism:
        has_vowel_sound = word[0].lower() in _LETTERS_WITH_VOWEL_SOUND
    else:
        has_vowel_sound = guess_vowel_sound(word.lower())
        if word.lower() in _load_sound_exceptions():
            has_vowel_sound = not has_vowel_sound
    return "an" if has_vowel_sound else "a"


@cache
def _load_sound_exceptions() -> frozenset[str]:
    return frozenset(SOUND_EXCEPTIONS_PATH.read_text(encoding="utf-8").split())
