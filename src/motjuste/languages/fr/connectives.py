"""Replace a preposition, a conjunction or a fixed adverbial with one of the same syntax."""

from typing import override

from motjuste.languages.fr import elision
from motjuste.languages.fr.context import MisfitError, Realizer, Rewrite, TargetContext
from motjuste.languages.fr.government import replace_preposition, rewrite_conjuncts
from motjuste.languages.fr.units import FrenchUnit

_COORDINATORS = ("car",)
"""These cannot start a subordinate clause that precedes the main clause."""
_INITIAL_SUBORDINATORS = ("comme",)
"""In their causal sense, these can only precede the main clause."""


class ConnectiveRealizer(Realizer):
    def __init__(self, context: TargetContext, unit: FrenchUnit) -> None:
        super().__init__(context)
        self._kind = unit.kind
        self._last = unit.words[-1]
        self._governed = context.head.head if context.head.has_relation("case", "mark", "cc") else None
        """The head of the phrase or clause that the connective introduces."""
        if self._governed is None or self._governed.index < self._last.index:
            self._governed = self._last.head if self._last.head not in unit.words else None

    @override
    def inflect_lemma(self, lemma: str) -> str:
        return lemma

    @override
    def build_rewrite(self, lemma: str, form: str) -> Rewrite:
        context, last, governed = self._context, self._last, self._governed
        if lemma in _COORDINATORS + _INITIAL_SUBORDINATORS and self._kind == "ind":
            previous_words = context.parse.words[: context.unit_words[0].index]
            is_initial = not any(word.upos in ("VERB", "AUX") for word in previous_words)
            is_focused = bool(previous_words) and previous_words[-1].upos in ("AUX", "ADV", "CCONJ")
            if is_initial == (lemma in _COORDINATORS) or is_focused:
                raise MisfitError(f"« {lemma} » cannot introduce a clause in this position.")
        rewrite = context.replace_unit(form)
        if self._kind not in ("prep", "inf"):
            return rewrite
        # The last word is rewritten as a marker, since it may contract with an article or absorb one.
        *leading_words, preposition = form.split()
        is_simple = preposition in ("de", "à")
        if governed is None or governed.index < last.index:
            governed = context.parse.get_word(last.index + 1) or last
        was_bare = elision.get_preposition(last.text) != "de" and not governed.find_child("det", "nummod")
        if self._kind == "inf" or (was_bare and last.text not in elision.ARTICLE_BY_CONTRACTION):
            rewrite.words[last.index] = preposition
        else:
            replace_preposition(context, rewrite, governed, last, preposition)
        rewrite_conjuncts(context, rewrite, governed, last, preposition if is_simple else "")
        first = context.unit_words[0]
        rewrite.words[first.index] = " ".join([*leading_words, rewrite.words[last.index] if first is last else ""])
        return rewrite
