"""Fit a French adverb to the position of the target, or move it after the participle."""

from typing import override

from motjuste.languages.fr import elision
from motjuste.languages.fr.adjectives import DEGREE_ADVERBS
from motjuste.languages.fr.context import MisfitError, Realizer, Rewrite, TargetContext
from motjuste.languages.fr.tags import ADVERB, FINITE_TAGS
from motjuste.languages.frames import FrameEntry, parse_frame_entry

_UNLISTED_ENTRY = parse_frame_entry("end, mid, adj")
_COMPARATIVES = frozenset(
    "plus moins mieux trop davantage pire pires meilleur meilleure meilleurs meilleures moindre".split()
)
_POSITION_NAMES = {
    "adj": "before an adjective or an adverb",
    "mid": "before a participle or an infinitive",
    "end": "after the verb",
    "front": "at the start of a clause",
    "num": "before a number or a noun phrase",
    "de": "before « de » and a noun",
}
_MOVE_COST = 0.15
_AWKWARD_COST = 0.8


class AdverbRealizer(Realizer):
    def __init__(self, context: TargetContext) -> None:
        super().__init__(context)
        self._entry = self._get_entry(context.lemma)
        self._previous_text = context.parse.get_text(context.unit_words[0].index - 1)
        self._next_word = context.parse.get_word(context.unit_words[-1].index + 1)
        self._positions = self._read_positions()
        """The symbols of which a candidate needs one, the best first."""

    @override
    def inflect_lemma(self, lemma: str) -> str:
        return self._context.morphology.get_form(lemma, "R")

    @override
    def build_rewrite(self, lemma: str, form: str) -> Rewrite:
        entry, next_word = self._get_entry(lemma), self._next_word
        rewrite = self._context.replace_unit(form)
        if ("neg" in entry.flags) != ("neg" in self._entry.flags):
            raise MisfitError(f"« {lemma} » {'needs' if 'neg' in entry.flags else 'cannot replace'} a negation.")
        is_graded = self._previous_text in DEGREE_ADVERBS and "nograde" not in self._entry.flags
        if is_graded and ("nograde" in entry.flags or " " in lemma or (lemma, self._previous_text) == ("bien", "plus")):
            raise MisfitError(f"« {lemma} » cannot follow « {self._previous_text} ».")
        if next_word and next_word.text in _COMPARATIVES and "cmp" in self._entry.flags and "adj" in self._positions:
            if "cmp" not in entry.flags:
                raise MisfitError(f"« {lemma} » cannot modify « {next_word.text} ».")
            return rewrite
        is_modified = self._previous_text in ("beaucoup", "bien", "peu", "encore", "nettement")
        if is_modified and self._context.lemma in _COMPARATIVES and lemma not in _COMPARATIVES:
            raise MisfitError(f"« {lemma} » cannot follow « {self._previous_text} ».")
        if lemma.endswith((" de", " que")) and not (next_word and next_word.upos == "NUM"):
            raise MisfitError(f"« {lemma} » needs a number.")
        if any(map(entry.has_slot, self._positions)):
            return rewrite
        position = self._positions[0]
        if position == "mid" and entry.has_slot("end") and next_word and self._can_move():
            rewrite.words[self._context.unit_words[0].index] = ""
            rewrite.suffixes[next_word.index] = form
            rewrite.cost += _MOVE_COST
        elif position in ("front", "end") and any(map(entry.has_slot, ("front", "mid", "end"))):
            rewrite.cost += _AWKWARD_COST
        else:
            raise MisfitError(f"« {lemma} » cannot stand {_POSITION_NAMES[position]}.")
        return rewrite

    def _get_entry(self, lemma: str) -> FrameEntry:
        entry = self._context.frames.get_entry(lemma, ADVERB)
        return entry if entry and entry.frames else _UNLISTED_ENTRY

    def _read_positions(self) -> tuple[str, ...]:
        """Return the target's position. If its own entry lacks it, the parse is doubtful, and the entry counts too."""
        positions = self._read_parsed_positions()
        if any(map(self._entry.has_slot, positions)):
            return positions
        return (self._entry.frames[0][0].kind, *positions)

    def _read_parsed_positions(self) -> tuple[str, ...]:
        context, next_word = self._context, self._next_word
        head = context.head.head
        previous_words = reversed(context.parse.words[: context.unit_words[0].index])
        previous_word = next((word for word in previous_words if word.upos != "ADV" and word.text[0] != "-"), None)
        is_initial = previous_word is None or previous_word.upos in ("PUNCT", "CCONJ", "SCONJ")
        if next_word is None or next_word.upos == "PUNCT":
            return ("front",) if is_initial and next_word and next_word.text == "," else ("end",)
        if elision.get_full_form(next_word.text) == "de" and self._entry.has_slot("de") and context.head.children:
            return ("de",)
        if head and head.index > context.head.index:
            is_adjacent = head.get_subtree_bounds()[0] >= context.unit_words[0].index or head is next_word
            if head.tag.startswith(("V.K", "V.W")) and not is_initial:
                is_adjectival = head is next_word and head.tag != "V.W" and not head.find_child("aux:tense")
                return ("mid", "adj") if is_adjectival and self._entry.has_slot("adj") else ("mid",)
            if head.upos in ("ADJ", "ADV") and (head is next_word or next_word.upos == "ADV") and not is_initial:
                # After a copula, a sentence adverb can also precede the adjective.
                follows_verb = previous_word is not None and previous_word.upos in ("AUX", "VERB")
                return ("adj", "mid") if follows_verb and not self._is_intensifier() else ("adj",)
            if head.upos in ("NUM", "NOUN", "PROPN", "PRON") and is_adjacent and self._entry.has_slot("num"):
                return ("num",)
            if head is next_word and head.upos in ("ADJ", "VERB") and head.tag not in FINITE_TAGS:
                return ("adj",)
        if next_word.upos == "NUM" and self._entry.has_slot("num"):
            return ("num",)
        if is_initial:
            return ("front",)
        # Directly after a simple tense, the position is the same as after an auxiliary.
        follows_finite_verb = previous_word is not None and (
            previous_word.tag in FINITE_TAGS or previous_word.tag == "V.W"
        )
        return ("end", "mid") if follows_finite_verb else ("end",)

    def _is_intensifier(self) -> bool:
        return self._entry.frames[0][0].kind == "adj" or "cmp" in self._entry.flags

    def _can_move(self) -> bool:
        """Return whether the target is alone before a verb that no fixed word follows."""
        verb = self._next_word
        if verb is None or verb.upos != "VERB" or self._previous_text in DEGREE_ADVERBS:
            return False
        following_word = self._context.parse.get_word(verb.index + 1)
        return not following_word or following_word.upos not in ("NOUN", "ADV", "VERB")
