"""The verbs and prepositions that a noun selects: `make a suggestion` and `at risk`, not `make an idea` or `at danger`.

`data/collocations.txt` lists, for a noun, the verbs that take it as their object and the prepositions that precede it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from motjuste.languages.en.rewrite import MismatchError, Rewrite
from motjuste.languages.en.tags import NOUN, TAGS, VERB
from motjuste.languages.language import Slot
from motjuste.languages.lexicon import Lexicon
from motjuste.languages.syntax import Word

_LIGHT_VERBS = frozenset("bear cast commit do draw make pave pay play pose shed strike".split())
_SOMETIMES_LIGHT_VERBS = frozenset(
    "break catch give hold keep lay meet put raise reach run set take tell throw".split()
)
"""These are as often literal, as in `raise a hand`, and then combine freely."""
_UNLISTED_WEIGHT = 0.3
_SOMETIMES_LIGHT_WEIGHT = 0.7


@dataclass(frozen=True, slots=True)
class Collocation:
    """The pair of the target and another word."""

    partner: str
    accepts: Callable[[str], bool]
    """Whether a lemma is listed with the partner."""
    unlisted_weight: float
    """The weight of any other lemma, or 0 if it must not be offered."""

    def apply(self, rewrite: Rewrite, lemma: str) -> None:
        if self.accepts(lemma):
            return
        if not self.unlisted_weight:
            raise MismatchError(f"is not idiomatic with `{self.partner}`")
        rewrite.weight *= self.unlisted_weight


def find_collocation(lexicon: Lexicon, slot: Slot) -> Collocation | None:
    """Return the collocation in which the target is a light verb, its object, or a noun that selects a preposition."""
    head, target_lemma = slot.unit.head, lexicon.words[slot.target.lemma]
    partners_by_noun = _load_collocations()
    if slot.target.pos == VERB:
        noun = head.find_child("obj", "nsubj:pass")
        if noun is None or target_lemma not in _LIGHT_VERBS | _SOMETIMES_LIGHT_VERBS:
            return None
        weight = _UNLISTED_WEIGHT if target_lemma in _LIGHT_VERBS else _SOMETIMES_LIGHT_WEIGHT
        for noun_lemma in _list_lemmas(lexicon, noun, NOUN):
            if target_lemma in partners_by_noun.get(noun_lemma, ()):
                return Collocation(noun_lemma, partners_by_noun[noun_lemma].__contains__, weight)
    weights = _find_governors(lexicon, head) if slot.target.pos == NOUN else {}
    partner = next((word for word in partners_by_noun.get(target_lemma, ()) if word in weights), None)
    if partner is None:
        return None
    return Collocation(partner, lambda lemma: partner in partners_by_noun.get(lemma, ()), weights[partner])


def _find_governors(lexicon: Lexicon, noun: Word) -> dict[str, float]:
    """Map the light verb or preposition that governs `noun` to the weight of a noun that is not listed with it."""
    if noun.head and noun.has_relation("obj", "nsubj:pass"):
        verbs = _list_lemmas(lexicon, noun.head, VERB)
        weights = {verb: _SOMETIMES_LIGHT_WEIGHT for verb in verbs if verb in _SOMETIMES_LIGHT_VERBS}
        return weights | {verb: 0 for verb in verbs if verb in _LIGHT_VERBS}
    preposition = noun.find_child("case")
    # `to`, `for` and `from` usually belong to another word, and most nouns can follow `in`.
    if preposition is None or preposition.text in ("to", "for", "from"):
        return {}
    is_bare = not noun.find_child("det", "nmod:poss", "amod") and noun.tag == "NN"
    is_strict = preposition.text in ("at", "under") or (is_bare and preposition.text in ("on", "by"))
    return {preposition.text: 0 if is_strict else _UNLISTED_WEIGHT}


def _list_lemmas(lexicon: Lexicon, word: Word, pos: int) -> list[str]:
    lemmas = (lemma for lemma, tag in lexicon.get_analyses(word.text) if TAGS.pos[tag] == pos)
    return [lexicon.words[lexicon.get_standard_lemma(lemma)] for lemma in lemmas]


@cache
def _load_collocations() -> dict[str, list[str]]:
    lines = (Path(__file__).parent / "data" / "collocations.txt").read_text(encoding="utf-8").splitlines()
    return {noun: verbs.split(", ") for noun, verbs in (line.split(": ") for line in lines)}
