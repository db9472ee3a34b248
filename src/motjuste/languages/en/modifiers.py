"""Fit a candidate adjective or adverb to an English slot: its position, gradability and complements."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from motjuste.languages.en.complements import (
    ADJUNCT_PREPOSITIONS,
    Complement,
    absorb_preposition,
    read_nominal_complements,
)
from motjuste.languages.en.conversion import ComplementConverter
from motjuste.languages.en.rewrite import MismatchError, Rewrite
from motjuste.languages.en.words import DEGREE_WORDS, PREPOSITIONS
from motjuste.languages.frames import FrameEntry, FrameSlot
from motjuste.languages.language import Slot
from motjuste.languages.lexicon import Lexicon

_ADJUNCT_WEIGHT = 0.5
_UNUSUAL_POSITION_WEIGHT = 0.6
_POSITION_NAMES = {
    "adj": "before an adjective",
    "cmp": "before a comparative",
    "mid": "before the verb",
    "end": "after the verb",
    "front": "at the start of a clause",
    "num": "before a number or a noun phrase",
}


def check_gradability(slot: Slot, rewrite: Rewrite, entry: FrameEntry) -> None:
    """Refuse `very main` and `more daily`."""
    previous_word = slot.parse.get_text(slot.unit.words[0].index - 1)
    following_word = slot.parse.get_text(slot.unit.words[-1].index + 1)
    is_graded = (
        previous_word in DEGREE_WORDS or following_word == "enough" or rewrite.form.startswith(("more ", "most "))
    )
    if is_graded and ("nograde" in entry.flags or rewrite.form.partition(" ")[0] in DEGREE_WORDS - {"more", "most"}):
        raise MismatchError("cannot be graded")


class AdjectiveRealizer:
    def __init__(self, lexicon: Lexicon, slot: Slot, entry: FrameEntry) -> None:
        """`entry` has the target's own frames."""
        self._slot = slot
        self._adjective = adjective = slot.unit.head
        self._frames = absorb_preposition(lexicon.words[slot.target.lemma], entry)
        self._is_quantifier = "det" in entry.flags
        self._is_superlative = adjective.tag == "JJS" or any(
            child.text in ("most", "least") for child in adjective.children
        )
        self._converter = ComplementConverter(lexicon, slot)
        noun = adjective
        while noun.head and noun.has_relation("conj"):
            noun = noun.head
        self.is_attributive = (
            noun.has_relation("amod", "compound") and noun.head is not None and noun.head.index > adjective.index
        )

    def realize_candidate(
        self, rewrite: Rewrite, lemma: str, entry: FrameEntry, complements: Sequence[Complement] | None = None
    ) -> None:
        """`complements` overrides those that the parse gives an adjective, for a target that is a participle."""
        if "det" in entry.flags and not self._is_quantifier:
            raise MismatchError("is a quantifier")
        if ("pred" if self.is_attributive else "attr") in entry.flags:
            raise MismatchError("cannot precede a noun" if self.is_attributive else "can only precede a noun")
        check_gradability(self._slot, rewrite, entry)
        frames = absorb_preposition(lemma, entry)
        complements = self._complements if complements is None else complements
        if not complements and () not in frames:
            raise MismatchError("needs a complement")
        for complement in complements:
            try:
                self._converter.convert_complements(rewrite, [complement], [frame[:1] for frame in frames])
            except MismatchError:
                if not (complement.is_optional and () in frames):
                    raise
                rewrite.weight *= _ADJUNCT_WEIGHT

    @cached_property
    def _complements(self) -> list[Complement]:
        if self.is_attributive:
            return []
        parse, words = self._slot.parse, self._slot.unit.words
        kinds = [slot.kind for frame in self._frames for slot in frame]
        # The infinitive of `too small to use` belongs to `too`.
        has_degree_clause = bool({"too", "enough", "so"} & {child.text for child in self._adjective.children})
        complements = []
        for complement in read_nominal_complements(parse, words, self._adjective):
            kind = complement.kind
            if kind == "inf" and kind not in kinds:
                has_it = any(word.text == "it" for word in parse.words[: words[0].index])
                kind = "it-inf" if has_it and "it-inf" in kinds else "tough" if "tough" in kinds else kind
            if has_degree_clause and complement.kind in ("inf", "that", "for"):
                continue
            if kind == "of" and kind not in kinds and self._is_superlative:
                continue
            is_adjacent = complement.start <= words[-1].index + 1
            is_governed = (
                kind in kinds or kind.startswith("it-") or (is_adjacent and kind not in (*ADJUNCT_PREPOSITIONS, "as"))
            )
            if is_governed:
                is_optional = kind in ("for", "in") and self._frames[:1] == ((),)
                complements.append(replace(complement, kind=kind, is_optional=is_optional))
        has_clause = any(complement.kind not in PREPOSITIONS for complement in complements)
        return [complement for complement in complements if not (has_clause and complement.kind == "for")]


class AdverbRealizer:
    def __init__(self, slot: Slot, entry: FrameEntry | None) -> None:
        """`entry` has the target's own positions."""
        self._slot = slot
        self._adverb = slot.unit.head
        own_positions = _list_positions(entry) if entry else set()
        self._is_degree_adverb = entry is not None and entry.frames[:1] == ((FrameSlot("adj"),),)
        self._is_approximator = "num" in own_positions
        self._positions = self._find_positions()
        if own_positions and not own_positions & self._positions:
            self._positions |= own_positions

    def realize_candidate(self, rewrite: Rewrite, entry: FrameEntry) -> None:
        check_gradability(self._slot, rewrite, entry)
        positions, head = _list_positions(entry), self._adverb.head
        if self._slot.unit.text == "enough" and head and head.index == self._adverb.index - 1 and head.upos != "VERB":
            if "adj" not in positions or not rewrite.form.endswith("ly"):
                raise MismatchError("cannot modify an adjective")
            # `large enough` gives `sufficiently large`.
            rewrite.replacements |= {head.index: rewrite.form, self._adverb.index: head.text}
        elif not positions & self._positions:
            # `afterwards` and adverbs of manner are correct, though less usual, in other positions in the clause.
            is_manner = "end" in positions and rewrite.form.endswith("ly")
            is_movable = is_manner or ("front" in positions and rewrite.form.count(" ") <= 1)
            if not (is_movable and self._positions <= {"front", "mid", "end"}):
                raise MismatchError(f"cannot stand {_POSITION_NAMES[min(self._positions)]}")
            rewrite.weight *= _UNUSUAL_POSITION_WEIGHT
        elif head and head.tag == "VBN" and "mid" not in positions and rewrite.form in DEGREE_WORDS - {"highly"}:
            raise MismatchError("cannot modify a participle")
        elif "neg" in entry.flags and "front" in self._positions:
            raise MismatchError("needs an inverted subject")

    def _find_positions(self) -> set[str]:
        """Return the positions, of which a candidate needs one."""
        adverb, parse = self._adverb, self._slot.parse
        first, last = adverb.get_subtree_bounds()
        head = adverb.head
        if head is None or head.index < adverb.index:
            is_parenthetical = parse.get_text(first - 1) == parse.get_text(last + 1) == ","
            return {"front"} if is_parenthetical else {"end"}
        subject = head.find_child("nsubj", "expl")
        if (subject and subject.index > adverb.index) or parse.get_text(last + 1) == ",":
            return {"front"}
        is_adjacent = head.index == last + 1
        if is_adjacent and (head.tag in ("JJR", "RBR") or head.text in ("too", "more", "less")):
            return {"cmp"}
        if is_adjacent and parse.get_text(head.index) != "not" and head.upos in ("ADJ", "ADV"):
            return {"adj", "mid"} if head.find_child("cop") and not self._is_degree_adverb else {"adj"}
        if parse.get_text(last + 1) in ("more", "less", "too"):
            return {"cmp"}
        if head.upos in ("VERB", "AUX") or head.find_child("cop"):
            return {"mid", "adj"} if head.tag == "VBN" and is_adjacent and self._is_degree_adverb else {"mid"}
        return {"num"} if head.upos == "NUM" or self._is_approximator else {"num", "mid"}


def _list_positions(entry: FrameEntry) -> set[str]:
    return {slot.kind for frame in entry.frames for slot in frame} | (entry.flags & {"cmp"})
