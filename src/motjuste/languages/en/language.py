"""The English implementation of `Language`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import override

from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.en.inflection import EnglishInflector
from motjuste.languages.en.tags import DEGREE_SUFFIXES, GRADABLE_TAGS, TAGS, convert_treebank_tag
from motjuste.languages.en.units import find_unit
from motjuste.languages.en.word_classes import get_word_class
from motjuste.languages.language import InflectedCandidate, Language, Slot, Unit
from motjuste.languages.syntax import Parse, Word
from motjuste.types import Span
from motjuste.utils.arrays import FloatArray

_QUANTIFIER_PHRASE = re.compile(r"(an? |\w+s ).*\bof")
"""Matches `a bunch of` and `loads of`."""


class English(Language):
    base_models = MappingProxyType(
        {"fast": "roberta-base", "search": "distilbert-base-uncased", "best": "roberta-large"}
    )
    sentence_encoder = "all-MiniLM-L6-v2"
    distilled_layers = (0, 1, 2, 3, 4, 5, 11)
    baseline_models = MappingProxyType({"mlm": "distilbert-base-uncased", "cdlm": "bart-base"})
    baseline_calibration = MappingProxyType({"dropout": (42.27, -0.08), "layers": (2.69, -31.7)})
    tags = TAGS
    word_pattern = re.compile(
        r"\w+?(?=n't\b)|n't\b|can(?=not\b)|(?<=\w)'(?:s|m|d|re|ve|ll)\b|(?:[^\W\d]\.){2,}|\d+(?:[.,:/]\d+)+"
        r"|\w+(?:'(?!(?:s|m|d|re|ve|ll)\b)\w+)*|\.{2,}|-{2,}|\S",
        re.IGNORECASE,
    )
    stop_words = frozenset(
        "am are be been being is was were not no never nor neither there here how when where why as than".split()
    )
    protected_words = frozenset(
        "no not never none nothing nobody nowhere neither nor non without cannot hardly barely scarcely seldom rarely "
        "few little less least zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
        "fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred "
        "thousand million billion trillion dozen half quarter percent once twice thrice double triple first second "
        "third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth twentieth hundredth "
        "thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth thirtieth thousandth more most "
        "single pair couple noon midnight pound "
        "minute hour day week month year decade century inch mile meter metre kilometer kilometre gram kilogram ounce "
        "ton liter litre gallon acre dollar cent euro".split()
    )

    @override
    def find_unit(self, sentence: str, parse: Parse, words: Sequence[Word]) -> Unit | None:
        return find_unit(self, sentence, parse, words)

    @override
    def neutralize_article(self, sentence: str, span: Span) -> tuple[str, Span]:
        start, end = span
        prefix = re.sub(r"\b[Aa]n? \Z", "the ", sentence[:start])
        return prefix + sentence[start:], (len(prefix), len(prefix) + end - start)

    @override
    def analyze_target(self, word: str, tag_probs: FloatArray, pos: int | None = None) -> WordAnalysis:
        first_word, _, remainder = word.partition(" ")
        if remainder and not self.lexicon.get_analyses(word):
            if first_word in DEGREE_SUFFIXES:
                # `more convenient` is the comparative of `convenient`.
                positive = super().analyze_target(remainder, tag_probs[-1:], pos)
                if (tag := TAGS.names[positive.tag]) in GRADABLE_TAGS:
                    return replace(positive, word=word, tag=TAGS.ids[tag + DEGREE_SUFFIXES[first_word]])
            tag_probs = _select_head_tag_probs(word, tag_probs)
        return super().analyze_target(word, tag_probs, pos)

    @override
    def get_word_class(self, word: str) -> str:
        return get_word_class(word)

    @override
    def convert_treebank_tags(self, upos: str, xpos: str, features: Mapping[str, str], relation: str) -> list[str]:
        return [convert_treebank_tag(upos, xpos, features, relation)]

    @override
    def inflect_candidates(self, slot: Slot, lemmas: Iterable[int]) -> Iterator[InflectedCandidate | None]:
        return map(EnglishInflector(self, slot).inflect_lemma, lemmas)

    @override
    def inflect_user_candidates(self, slot: Slot, words: Iterable[str]) -> Iterator[InflectedCandidate]:
        inflector = EnglishInflector(self, slot)
        pos = slot.target.pos
        return (inflector.inflect_user_candidate(word, self.lemmatize_candidate(word, pos)) for word in words)


def _select_head_tag_probs(phrase: str, tag_probs: FloatArray) -> FloatArray:
    """Return the tag probabilities of the syntactic head of a phrase that is not in the lexicon."""
    first_tag = TAGS.names[tag_probs[0].argmax()]
    if first_tag.startswith("VB") or first_tag == "AUX":
        return tag_probs[:1]
    if _QUANTIFIER_PHRASE.fullmatch(phrase):
        return TAGS.encode_one_hot("JJ")
    if first_tag == "OTHER":
        # A phrase that starts with a preposition or a conjunction is adverbial.
        return TAGS.encode_one_hot("RB")
    content_word_probs = tag_probs[tag_probs.argmax(1) < TAGS.content_tag_count]
    return content_word_probs[-1:] if len(content_word_probs) else tag_probs


LANGUAGE = English
