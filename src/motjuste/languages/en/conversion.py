"""Rewrite the complements of an English target for a candidate's frame: `capable of doing` gives `able to do`."""

from collections.abc import Sequence
from math import exp

import numpy as np

from motjuste.languages.en.complements import Complement, find_first_verb, is_reflexive
from motjuste.languages.en.rewrite import MismatchError, Rewrite
from motjuste.languages.en.tags import NOUN, TAGS
from motjuste.languages.en.words import DIRECTION_PREPOSITIONS, PREPOSITIONS
from motjuste.languages.frames import Frame, FrameSlot, match_frame
from motjuste.languages.language import Slot
from motjuste.languages.lexicon import LemmaFlag, Lexicon

# A candidate's weight is exp(-cost). The more a conversion may change the sense, the more it costs.
_SAFE_COST, _USUAL_COST, _RISKY_COST = 0.15, 0.4, 1.0

_FREE_COST = 0.05
"""This covers the cost of rank in a candidate's first three frames, which should not reorder the method's list."""

_CLAUSE_COSTS = {
    ("bare", "inf"): _SAFE_COST,
    ("inf", "bare"): _SAFE_COST,
    ("quote", "that"): _RISKY_COST,
}
_RELATED_PREPOSITIONS = (
    {"about", "on", "upon", "over", "of", "at"},
    {"on", "upon", "in", "into"},
    {"to", "toward", "towards", "for"},
    {"to", "with"},
    {"to", "against"},
    {"for", "of"},
    {"from", "of"},
)
_PERSONAL_PRONOUNS = frozenset(
    "me you him her us them who whom someone somebody anyone anybody everyone everybody myself yourself himself "
    "herself ourselves themselves".split()
)
_DESCRIPTIONS = {
    "o": "a direct object",
    "i": "an indirect object",
    "inf": "an infinitive",
    "bare": "an infinitive",
    "tough": "an infinitive",
    "it-inf": "an infinitive",
    "ing": "a gerund",
    "that": "a clause",
    "it-that": "a clause",
    "wh": "an indirect question",
    "quote": "direct speech",
    "adj": "an adjective",
    "np": "a predicative noun",
    "loc": "a phrase of place",
}


class ComplementConverter:
    """Converts complements for the candidates of one slot."""

    def __init__(self, lexicon: Lexicon, slot: Slot) -> None:
        self._lexicon = lexicon
        self._parse = slot.parse
        self._unit_words = slot.unit.words
        self.end = slot.parse.find_words(slot.unit.span)[-1].index
        """The index of the last word of the target, not counting a particle that follows an object."""

    def convert_complements(
        self, rewrite: Rewrite, complements: Sequence[Complement], frames: Sequence[Frame]
    ) -> Frame:
        """Add to `rewrite` the changes that put `complements` in the nearest of `frames`. Return their slots."""
        final_word = rewrite.form.rpartition(" ")[2] if " " in rewrite.form else ""
        usual_slots = next((frame for frame in frames if len(frame) == len(complements)), ())
        # A verb that usually stands alone may change its sense with a nominal complement: `rise to the rate`.
        if len(complements) == 1 and complements[0].kind not in ("inf", "ing") and usual_slots not in frames[:1]:
            usual_slots = ()

        def get_cost(complement: Complement, slot: FrameSlot) -> float | None:
            cost = self._get_cost(
                complement,
                slot,
                is_usual=slot in usual_slots,
                is_lexical=slot.kind == final_word,
                follows_recipient=complements[0].kind == "i",
            )
            # A phrase that may be an adjunct, or one of two, is less likely to keep its role in a new form.
            is_uncertain = complement.is_optional or (len(complements) > 1 and complement.kind in PREPOSITIONS)
            return cost + _SAFE_COST if cost and is_uncertain and complement.kind != "as" else cost

        match = match_frame(complements, frames, get_cost)
        if match is None:
            raise MismatchError(_describe_mismatch(complements))
        pairs = list(zip(complements, match.slots, strict=True))
        changes = [(complement, slot) for complement, slot in pairs if _needs_change(complement, slot)]
        if changes and match.slots != match.frame and not all(slot.kind in PREPOSITIONS for slot in match.slots):
            raise MismatchError("takes its complements in another order")
        if any(_get_marker(slot.kind) == final_word != "" for slot in match.slots):
            rewrite.moved_word_count = 1
        first_start = next((complement.start for complement in complements if complement.start >= 0), -1)
        for complement, slot in pairs:
            if (complement, slot) in changes:
                self._rewrite_complement(rewrite, complement, slot.kind, is_first=complement.start == first_start)
            else:
                rewrite.replacements |= {
                    word.index: word.text for word in complement.markers if word in self._unit_words
                }
        rewrite.weight *= exp(-max(0, match.cost - _FREE_COST))
        return match.slots

    def _get_cost(
        self, complement: Complement, slot: FrameSlot, *, is_usual: bool, is_lexical: bool, follows_recipient: bool
    ) -> float | None:
        """Return the cost of rewriting `complement` for `slot`, or None if that is impossible.

        A usual slot is in the candidate's most frequent frame. A lexical one is the last word of its lemma.
        An object that follows a recipient can take `with`: `give her a pen`, `provide her with a pen`.
        """
        source, target = complement.kind, slot.kind
        lacks_person = slot.is_person and not self._may_be_person(complement)
        if source == target or (target == "self" and is_reflexive(complement)):
            return _USUAL_COST if lacks_person else 0
        if lacks_person:
            return None
        if target == "loc":
            return 0 if complement.is_locative else _RISKY_COST if source in DIRECTION_PREPOSITIONS else None
        if (source, target) in _CLAUSE_COSTS:
            return _CLAUSE_COSTS[source, target]
        if source in ("i", "o") and target in ("i", "o"):
            is_recipient = slot.is_person if target == "o" else complement.head is not None
            return _USUAL_COST if is_recipient and self._may_be_person(complement) else None
        if {source, target} == {"inf", "ing"} or (source in ("adj", "np") and target == "as"):
            return _USUAL_COST if is_usual else _RISKY_COST
        if source in ("o", "inf", "ing"):
            if target not in PREPOSITIONS:
                return None
            if source == "inf" and target in ("of", "in") and is_usual:
                return _SAFE_COST
            if target == "with" and follows_recipient:
                return _SAFE_COST
            return (0 if source == "o" else _RISKY_COST) if is_lexical else _USUAL_COST * 2 if is_usual else None
        if source not in PREPOSITIONS:
            return None
        return self._get_preposition_cost(complement, slot, is_usual=is_usual or is_lexical)

    def _get_preposition_cost(self, complement: Complement, slot: FrameSlot, *, is_usual: bool) -> float | None:
        source, target, head = complement.kind, slot.kind, complement.head
        if source == "as":
            return _SAFE_COST if head and target == ("adj" if head.upos in ("ADJ", "VERB") else "np") else None
        if complement.is_locative:
            is_goal = source in ("at", "in", "into", "to") and (target == "o" or target in PREPOSITIONS)
            return _RISKY_COST if is_goal and is_usual else None
        if target in PREPOSITIONS:
            if target == "as" or (complement.is_person and not slot.is_person and not is_usual):
                return None
            is_related = any(source in group and target in group for group in _RELATED_PREPOSITIONS)
            if is_usual:
                return _SAFE_COST if is_related else _USUAL_COST
            return _RISKY_COST if is_related else None
        if target in (("ing", "inf") if complement.is_gerund else ("o",)):
            return _SAFE_COST if is_usual and complement.is_person == slot.is_person else _RISKY_COST
        return None

    def _may_be_person(self, complement: Complement) -> bool:
        head = complement.head
        if complement.is_person or complement.kind == "i" or head is None or head.upos == "PROPN":
            return True
        lemmas = [lemma for lemma, tag in self._lexicon.get_analyses(head.text) if TAGS.pos[tag] == NOUN]
        return head.text in _PERSONAL_PRONOUNS or bool(
            self._lexicon.has_flags(np.array(lemmas, np.intp), LemmaFlag.PERSON).any()
        )

    def _rewrite_complement(self, rewrite: Rewrite, complement: Complement, kind: str, *, is_first: bool) -> None:
        marker, start = _get_marker(kind), complement.start
        intervening = [word for word in self._parse.words[self.end + 1 : max(start, 0)] if word not in self._unit_words]
        if any(word.has_relation("conj") and word.head in self._unit_words for word in intervening):
            raise MismatchError("cannot share the complement of the word that it is coordinated with")
        if is_first and not marker and intervening and complement.markers:
            # Nothing may separate a verb from its object: `depends largely on` gives `largely requires`.
            if len(intervening) > 1 or not intervening[0].text.endswith("ly"):
                raise MismatchError("must be followed directly by its complement")
            rewrite.weight *= exp(-_USUAL_COST)
            rewrite.prefix, rewrite.replacements[intervening[0].index] = intervening[0].text, ""
        if complement.markers:
            if marker and self._parse.get_text(start - 1) in ("not", "never"):
                raise MismatchError("cannot take a negated infinitive")
            rewrite.replacements |= {word.index: marker for word in complement.markers}
        elif marker:
            previous = start - 1 if complement.head else self.end
            while previous > self.end and self._parse.words[previous].upos == "PUNCT":
                previous -= 1
            rewrite.insert_after(previous, marker)
        needs_gerund = kind == "ing" or kind in PREPOSITIONS
        is_nonfinite = complement.is_gerund or complement.kind in ("inf", "bare")
        if complement.head and is_nonfinite and needs_gerund != complement.is_gerund:
            self._reinflect_clause(rewrite, complement, "VBG" if needs_gerund else "VB")

    def _reinflect_clause(self, rewrite: Rewrite, complement: Complement, tag: str) -> None:
        """Give `tag` to the first verb of the complement, and to those of the conjuncts that share its subject."""
        assert complement.head
        if complement.head.find_child("nsubj"):
            raise MismatchError("cannot take a non-finite clause that has its own subject")
        first_verb = find_first_verb(complement.head)
        conjuncts = [word for word in complement.head.find_children("conj") if not word.find_child("nsubj")]
        verbs = [verb for verb in map(find_first_verb, conjuncts) if verb.tag == first_verb.tag]
        source_tag = TAGS.ids["VB" if tag == "VBG" else "VBG"]
        for verb in (first_verb, *verbs):
            lemmas = (lemma for lemma, listed_tag in self._lexicon.get_analyses(verb.text) if listed_tag == source_tag)
            lemma = max(lemmas, key=self._lexicon.zipf.item, default=0)
            if not (form := self._lexicon.get_form(lemma, TAGS.ids[tag])):
                raise MismatchError(f"needs another form of `{verb.text}`")
            rewrite.replacements[verb.index] = form


def _get_marker(kind: str) -> str:
    """Return the word that introduces a complement of `kind`, or an empty string."""
    return "to" if kind == "inf" else kind if kind in PREPOSITIONS else ""


def _needs_change(complement: Complement, slot: FrameSlot) -> bool:
    return slot.kind not in (complement.kind, "loc", "self") and complement.kind != "quote"


def _describe_mismatch(complements: Sequence[Complement]) -> str:
    descriptions = [_DESCRIPTIONS.get(complement.kind, f"`{complement.kind}`") for complement in complements]
    return f"does not take {' with '.join(descriptions)}" if descriptions else "needs a complement"
