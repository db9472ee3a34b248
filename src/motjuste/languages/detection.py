"""Language identification from word frequency ranks."""

import math
import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

from motjuste.errors import InputError
from motjuste.languages import DEFAULT_LANG, get_data_directory, list_language_codes
from motjuste.text.normalization import NormalizedSentence, normalize_word

COMMON_WORDS_FILE = "common-words.txt"
"""In each language's data directory: its most frequent words, in rank order, on one line."""
OTHER_WORDS_PATH = Path(__file__).with_name("other-words.txt")
"""A line for each of several unsupported languages: its code, then its most frequent words."""

_WORD = re.compile(r"(?<![\\\w])(?!(?<=')s\b)[^\W\d_]+")
_UNLISTED_RANK = 60_000
"""The rank that is assumed for a word that a language does not list."""
_UNSUPPORTED = ""
"""The key for the best score of any unsupported language."""
# Scores are base-10 log-likelihood ratios. A language must lead by these margins:
_DEFAULT_LANG_MARGIN = 1.0
"""To be preferred to DEFAULT_LANG."""
_CONFIDENT_MARGIN = 3.0
"""To be chosen without consulting the context."""
_UNSUPPORTED_MARGIN = 4.0
"""For the text to be rejected as unsupported."""
_STRICT_UNSUPPORTED_MARGIN = 1.0
"""The same, with `strict`."""
_LENIENT_WORD_COUNT = 800
"""Without `strict`, only this many words of each unsupported language are loaded, which keeps start-up fast."""
_CONTEXT_LENGTH = 500


def detect_language(sentence: str, context: str = "", *, strict: bool = False) -> str | None:
    """Return the language code of `sentence`, or None if it is clearly unsupported. `context` decides a close call.

    With `strict`, return None if it is probably unsupported. That suits a caller whose edits nobody reviews.
    """
    scores = _score_languages(sentence, strict)
    best_code, *other_codes = sorted(
        list_language_codes(), key=lambda code: -scores[code] - (_DEFAULT_LANG_MARGIN if code == DEFAULT_LANG else 0.0)
    )
    supported_lead = scores[best_code] - scores[_UNSUPPORTED]
    if supported_lead < -(_STRICT_UNSUPPORTED_MARGIN if strict else _UNSUPPORTED_MARGIN):
        return None
    if strict and context and supported_lead < _CONFIDENT_MARGIN and detect_language(context, strict=True) is None:
        return None
    if context and other_codes and scores[best_code] - scores[other_codes[0]] < _CONFIDENT_MARGIN:
        return detect_language(context, strict=strict) or best_code
    return best_code


def detect_sentence_language(sentence: NormalizedSentence, *, strict: bool = False) -> str | None:
    """Detect the language of `sentence`, with the surrounding source text as context."""
    start, end = sentence.span
    context = sentence.source[max(0, start - _CONTEXT_LENGTH) : end + _CONTEXT_LENGTH]
    return detect_language(sentence.text, context, strict=strict)


def create_unsupported_language_error() -> InputError:
    codes = ", ".join(list_language_codes())
    return InputError(
        f"The text seems to be in none of the supported languages ({codes}). To override detection, set `lang`."
    )


@lru_cache(maxsize=64)
def _score_languages(text: str, strict: bool) -> dict[str, float]:
    words = _WORD.findall(normalize_word(text))
    scores = dict.fromkeys(_load_word_ranks(strict), 0.0)
    for word in words:
        for code, log_ratio in _score_word(word, strict):
            scores[code] += log_ratio
    if _is_mostly_non_latin(words) and not _is_mostly_supported(words, _load_word_ranks(strict)):
        return scores | {_UNSUPPORTED: math.inf}
    return scores | {_UNSUPPORTED: max(scores[code] for code in scores.keys() - list_language_codes())}


@lru_cache(maxsize=20_000)
def _score_word(word: str, strict: bool) -> list[tuple[str, float]]:
    """Return each language that lists `word`, with the log ratio of its Zipf's-law frequency to an unlisted word's."""
    return [
        (code, math.log10(_UNLISTED_RANK / (ranks[word] + 1)))
        for code, ranks in _load_word_ranks(strict).items()
        if word in ranks
    ]


def _is_mostly_non_latin(words: list[str]) -> bool:
    # Count characters and not words, since some scripts put no spaces between words.
    non_latin_words = (word for word in words if not word.isascii() and "LATIN" not in unicodedata.name(word[0], ""))
    return sum(map(len, non_latin_words)) > sum(map(len, words)) / 2


def _is_mostly_supported(words: list[str], ranks: dict[str, dict[str, int]]) -> bool:
    """Return whether the supported languages list more than half of `words`."""
    listed_words = [word for word in words if any(word in ranks[code] for code in list_language_codes())]
    return len(listed_words) > len(words) / 2


@cache
def _load_word_ranks(strict: bool) -> dict[str, dict[str, int]]:
    """Return, for each language code, the frequency rank of each listed word, starting at 1."""
    word_count = _UNLISTED_RANK if strict else _LENIENT_WORD_COUNT
    word_lists = {}
    for line in OTHER_WORDS_PATH.read_text(encoding="utf-8").splitlines():
        code, *words = line.split(" ", word_count + 1)
        word_lists[code] = words[:word_count]
    for code in list_language_codes():
        word_lists[code] = (get_data_directory(code) / COMMON_WORDS_FILE).read_text(encoding="utf-8").split()
    return {code: dict(zip(words, range(1, _UNLISTED_RANK), strict=False)) for code, words in word_lists.items()}
