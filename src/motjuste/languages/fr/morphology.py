"""The lexicon's French forms, looked up by text and tag name."""

from functools import lru_cache
from typing import NamedTuple

from motjuste.languages.fr.tags import TAGS, get_agreement
from motjuste.languages.lexicon import UNKNOWN_LEMMA, LemmaFlag, Lexicon

AGREEING_TAG_PREFIXES = ("A.", "V.K.")

_CACHE_SIZE = 20_000
_EPICENE_SUFFIXES = ("ique", "iques", "ble", "bles", "aire", "aires", "iste", "istes")
"""An adjective with one of these has the same form in both genders."""
_GENDER_SUFFIXES = {
    "s": (("", "e"), ("el", "elle"), ("en", "enne"), ("if", "ive"), ("eux", "euse"), ("er", "ère"), ("teur", "trice")),
    "p": (("s", "es"), ("aux", "ales"), ("els", "elles"), ("ens", "ennes"), ("ifs", "ives"), ("eux", "euses")),
}
"""By number: the masculine and feminine endings of regular adjectives."""


class Analysis(NamedTuple):
    tag: str
    lemma: str


class Morphology:
    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.get_analyses = lru_cache(_CACHE_SIZE)(self._read_analyses)

    def get_tags(self, text: str, tag_prefix: str | tuple[str, ...]) -> list[str]:
        return [tag for tag, _ in self.get_analyses(text, tag_prefix)]

    def get_lemmas(self, text: str, tag_prefix: str | tuple[str, ...]) -> list[str]:
        return list(dict.fromkeys(lemma for _, lemma in self.get_analyses(text, tag_prefix)))

    def get_auxiliary(self, text: str) -> str:
        """Return `avoir` or `être` if `text` is a form of one, and otherwise ""."""
        return next((lemma for lemma in self.get_lemmas(text, "V.") if lemma in ("avoir", "être")), "")

    def has_flag(self, lemma: str, flag: LemmaFlag) -> bool:
        return bool(self.lexicon.flags.item(self.lexicon.get_lemma_id(lemma)) & flag)

    def is_person(self, noun: str) -> bool:
        return any(self.has_flag(lemma, LemmaFlag.PERSON) for lemma in self.get_lemmas(noun, "N."))

    def get_form(self, lemma: str, tag: str) -> str:
        """Return the form of `lemma` with `tag`, or "" if the lexicon has none. For a verb phrase, it is the verb's."""
        return self.lexicon.get_form(self.lexicon.word_ids.get(lemma, UNKNOWN_LEMMA), TAGS.ids[tag])

    def change_agreement(self, text: str, agreement: str) -> str:
        """Return an adjective or participle with the gender and number `agreement`, or "" if that form is unknown."""
        analyses = self.get_analyses(text, AGREEING_TAG_PREFIXES)
        for tag, lemma in analyses:
            if form := self.get_form(lemma, tag.removesuffix(get_agreement(tag)) + agreement):
                return form
        if text.endswith(_EPICENE_SUFFIXES) or agreement in (get_agreement(tag) for tag, _ in analyses):
            return text
        # The lexicon can analyze a rare lemma's forms, but not generate them.
        for suffixes in _GENDER_SUFFIXES[agreement[1]]:
            old_suffix, new_suffix = suffixes if agreement[0] == "f" else reversed(suffixes)
            form = text.removesuffix(old_suffix) + new_suffix
            if text.endswith(old_suffix) and agreement in map(
                get_agreement, self.get_tags(form, AGREEING_TAG_PREFIXES)
            ):
                return form
        return ""

    def _read_analyses(self, text: str, tag_prefix: str | tuple[str, ...]) -> tuple[Analysis, ...]:
        """Return the analyses of `text` whose tag starts with `tag_prefix`, the most frequent lemma first."""
        lexicon = self.lexicon
        rows = sorted(lexicon.get_analyses(text), key=lambda row: (-lexicon.zipf.item(row[0]), row[1]))
        analyses = (Analysis(TAGS.names[tag], lexicon.words[lemma]) for lemma, tag in rows)
        return tuple(analysis for analysis in analyses if analysis.tag.startswith(tag_prefix))
