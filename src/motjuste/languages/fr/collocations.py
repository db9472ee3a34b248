"""The prepositions and light verbs that a noun selects: `en danger` and `poser une question`, not `en menace`.

A line of `data/collocations.txt` is `CONTEXT: lemmas`, where CONTEXT is one of these:

    en              a preposition before a bare singular noun
    à DET, à POSS   a preposition before a noun with any determiner, or with a possessive
    DET             an adverbial with no preposition: `ce matin`
    VERB question   a verb whose object is this noun
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from motjuste.languages import get_data_directory
from motjuste.languages.fr import elision
from motjuste.languages.fr.constructions import MONTHS
from motjuste.languages.fr.context import TargetContext
from motjuste.languages.syntax import Word

_STRICT_COST, _LOOSE_COST = 3.0, 0.9
_LOOSE_CONTEXTS = frozenset({"à DET", "dans DET", "sur DET", "sous DET"})
"""Many unlisted nouns are also grammatical in these."""
_CLOSED_CONTEXTS = frozenset({"en", "en DET"})
"""These restrict the candidates even if the target is unlisted."""
_POSSESSIVES = frozenset("mon ma mes ton ta tes son sa ses notre nos votre vos leur leurs".split())
_LIGHT_VERBS = frozenset("commettre courir donner faire jouer lancer mener mettre porter poser prendre tirer".split())
_VERB_PREFIX = "VERB "


@dataclass(frozen=True, slots=True)
class Collocation:
    lemmas: Collection[str] = ()
    """The lemmas that are idiomatic in the target's context."""
    unlisted_cost: float = 0

    def get_cost(self, lemma: str) -> float:
        return 0 if lemma in self.lemmas else self.unlisted_cost


def find_verb_collocation(context: TargetContext) -> Collocation:
    """Return the verbs that can take the object of the target, if that is a light verb."""
    noun = context.head.find_child("obj", "nsubj:pass")
    if noun and context.lemma in _LIGHT_VERBS:
        for lemma in context.morphology.get_lemmas(noun.text, "N."):
            if context.lemma in (verbs := _load_collocations().get(_VERB_PREFIX + lemma, ())):
                return Collocation(verbs, 2 * _LOOSE_COST)
    return Collocation()


def find_noun_collocation(context: TargetContext, determiner: Word | None, number: str) -> Collocation:
    """Return the nouns that can follow the target's light verb or preposition."""
    head, table = context.head, _load_collocations()
    if head.head and head.has_relation("obj", "nsubj:pass"):
        verbs = _LIGHT_VERBS.intersection(context.morphology.get_lemmas(head.head.text, "V."))
        if verbs := verbs.intersection(table.get(_VERB_PREFIX + context.lemma, ())):
            keys = (key for key in table if key.startswith(_VERB_PREFIX) and verbs & table[key])
            return Collocation({key.removeprefix(_VERB_PREFIX) for key in keys}, _LOOSE_COST)
    if context.lemma in MONTHS or (determiner is None and (number == "p" or head.find_child("nummod"))):
        return Collocation()
    key = _read_context(context, determiner)
    nouns = table.get(key, ())
    if key in _CLOSED_CONTEXTS:
        return Collocation(nouns, _STRICT_COST if context.lemma in nouns else _LOOSE_COST)
    # The preposition of an argument is selected by the verb.
    if context.lemma not in nouns or (key.endswith("DET") and head.relation == "obl:arg"):
        return Collocation()
    return Collocation(nouns, _LOOSE_COST if key in _LOOSE_CONTEXTS else _STRICT_COST)


def _read_context(context: TargetContext, determiner: Word | None) -> str:
    """Return the CONTEXT of the target noun."""
    head, first_word = context.head, determiner or context.unit_words[0]
    is_contracted = first_word.text in elision.ARTICLE_BY_CONTRACTION
    preposition = elision.get_preposition(context.parse.get_text(first_word.index - (0 if is_contracted else 1)))
    if determiner is None:
        return preposition
    if head.relation == "obl:mod" and not head.find_child("case") and not is_contracted:
        return "DET"
    return "à POSS" if preposition == "à" and determiner.text in _POSSESSIVES else f"{preposition} DET"


@cache
def _load_collocations() -> dict[str, frozenset[str]]:
    lines = (get_data_directory("fr") / "collocations.txt").read_text(encoding="utf-8").splitlines()
    return {key: frozenset(lemmas.split(", ")) for key, lemmas in (line.split(": ") for line in lines)}
