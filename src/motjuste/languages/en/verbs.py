"""Fit a candidate verb to an English slot: its complements, voice, aspect and particle."""

from dataclasses import replace
from functools import cached_property

from motjuste.languages.en.complements import (
    Complement,
    absorb_preposition,
    find_first_verb,
    is_passive,
    read_verb_complements,
)
from motjuste.languages.en.conversion import ComplementConverter
from motjuste.languages.en.rewrite import MismatchError, Rewrite
from motjuste.languages.en.words import DIRECTION_PREPOSITIONS, PREPOSITIONS
from motjuste.languages.frames import Frame, FrameEntry
from motjuste.languages.language import Slot
from motjuste.languages.lexicon import Lexicon

_OBJECT_PRONOUNS = frozenset({"it", "them", "him", "her", "me", "us", "you", "this", "that"})
_MANDATIVE_ONLY_VERBS = frozenset(
    "ask command demand desire direct mandate order prefer prescribe recommend request require urge".split()
)
_MANDATIVE_VERBS = _MANDATIVE_ONLY_VERBS | set("advise decree dictate insist propose specify stipulate suggest".split())
"""The verbs whose clause can be in the subjunctive: `requires that it be tested`."""
_BRIDGE_VERBS = frozenset(
    "admit agree assume believe bet claim decide discover doubt expect fear feel figure find guess hear hope imagine "
    "insist know learn mean notice presume promise realize reckon remember say see show suggest suppose suspect swear "
    "tell think trust understand wish".split()
) | {"find out", "make sure"}
"""The verbs after which `that` may be omitted."""
_STATE_AUXILIARIES = frozenset({"am", "is", "are", "was", "were", "'m", "'s", "'re"})
_ADJUNCT_WEIGHT = 0.6
_UNKNOWN_FRAME_WEIGHT = 0.7


class VerbRealizer:
    def __init__(self, lexicon: Lexicon, slot: Slot, entry: FrameEntry | None) -> None:
        """`entry` has the target's own frames."""
        self._slot = slot
        self._verb = slot.unit.words[0]
        self._converter = ComplementConverter(lexicon, slot)
        self._target_lemma = lexicon.words[slot.target.lemma]
        self._frames = absorb_preposition(self._target_lemma, entry) if entry else ()
        self.complements, self._is_known_frame = read_verb_complements(slot.parse, slot.unit.words, self._frames)
        self._is_passive = is_passive(self._verb)
        self._auxiliaries = {word.text for word in self._verb.find_children("aux")}

    @cached_property
    def allows_adjective(self) -> bool:
        """Whether the target is a participle that an adjective can replace: `they were exhausted`."""
        if self._verb.has_relation("amod"):
            return True
        has_agent = self._verb.find_child("obl:agent") is not None
        has_object = any(complement.kind == "i" for complement in self.complements)
        is_state = self._verb.upos == "ADJ" or self._auxiliaries <= _STATE_AUXILIARIES
        return self._is_passive and is_state and not has_agent and not has_object

    def realize_candidate(self, rewrite: Rewrite, lemma: str, entry: FrameEntry) -> None:
        self._check_voice_and_aspect(rewrite, lemma, entry)
        if self._verb.has_relation("amod") and not self._is_passive:
            return
        frames = absorb_preposition(lemma, entry)
        complements, slots = self._convert_complements(rewrite, frames)
        for complement, slot in zip(complements, slots, strict=False):
            is_passive_subject = self._is_passive and complement.start < 0
            if is_passive_subject and slot.kind in PREPOSITIONS and not rewrite.moved_word_count:
                raise MismatchError("has no passive")
            if slot.kind == "loc" and "static" in entry.flags and complement.kind in DIRECTION_PREPOSITIONS:
                raise MismatchError(f"does not take `{complement.kind}`")
            if slot.kind == "o" and "sep" in entry.flags:
                if lemma.endswith(f" {complement.kind}"):
                    raise MismatchError(f"has `{complement.kind}` as a particle, not as a preposition")
                self._move_particle(rewrite, complement)
            elif slot.kind == "that" and complement.kind == "that":
                self._realize_clause(rewrite, lemma, complement)

    def _check_voice_and_aspect(self, rewrite: Rewrite, lemma: str, entry: FrameEntry) -> None:
        is_copular = lemma == "be" or lemma.startswith("be ")
        if self._is_passive and ("nopass" in entry.flags or is_copular):
            raise MismatchError("has no passive")
        is_progressive = self._verb.tag == "VBG" and self._auxiliaries
        if is_progressive and "stative" in entry.flags:
            raise MismatchError("is not used in the progressive")
        if is_copular and self._auxiliaries & {"do", "does", "did"}:
            raise MismatchError("cannot follow `do`")
        if lemma == "be" and not self.complements:
            raise MismatchError("needs a complement")
        if " " in rewrite.form and self._verb.has_relation("amod", "compound"):
            raise MismatchError("cannot precede a noun")

    def _convert_complements(self, rewrite: Rewrite, frames: tuple[Frame, ...]) -> tuple[list[Complement], Frame]:
        """Return the complements that the candidate governs, and their slots."""
        governed = [complement for complement in self.complements if not complement.is_optional]
        if len(governed) == len(self.complements) and self._is_known_frame:
            return governed, self._converter.convert_complements(rewrite, governed, frames)
        attempts = [(self.complements, 1.0), (governed, _ADJUNCT_WEIGHT)]
        results, error = [], None
        for complements, weight in attempts:
            attempt = replace(rewrite, replacements={}, insertions={}, weight=rewrite.weight * weight)
            try:
                results.append(
                    (attempt, complements, self._converter.convert_complements(attempt, complements, frames))
                )
            except MismatchError as mismatch:
                error = error or mismatch
        if results:
            best, complements, slots = max(results, key=lambda result: result[0].weight)
            for name in Rewrite.__slots__:
                setattr(rewrite, name, getattr(best, name))
            return complements, slots
        if self._can_assume_same_frame(rewrite, frames):
            rewrite.weight *= _UNKNOWN_FRAME_WEIGHT
            return [], ()
        assert error
        raise error

    def _can_assume_same_frame(self, rewrite: Rewrite, frames: tuple[Frame, ...]) -> bool:
        """Return whether the parse is suspect, as it fits no frame of the target, and both share their main frame."""
        has_preposition = any(complement.kind in PREPOSITIONS for complement in self.complements)
        is_phrase = " " in rewrite.form or len(self._slot.unit.words) > 1
        return not (self._is_known_frame or has_preposition or is_phrase) and frames[:1] == self._frames[:1]

    def _move_particle(self, rewrite: Rewrite, complement: Complement) -> None:
        """Put the particle after an object pronoun, or before another complement: `put it off`."""
        head = complement.head
        if head and head.text in _OBJECT_PRONOUNS and not head.find_children("acl", "conj") and " " in rewrite.form:
            particle = rewrite.form.partition(" ")[2]
            rewrite.moved_word_count = len(particle.split())
            rewrite.insertions[head.index] = f" {particle}{rewrite.insertions.get(head.index, '')}"

    def _realize_clause(self, rewrite: Rewrite, lemma: str, complement: Complement) -> None:
        assert complement.head
        verb = find_first_verb(complement.head)
        is_subjunctive = verb.text == "be" or (verb is complement.head and verb.tag == "VB")
        if is_subjunctive and lemma not in _MANDATIVE_VERBS:
            raise MismatchError("does not take a clause in the subjunctive")
        is_mandative = is_subjunctive or verb.text == "should" or self._target_lemma in _MANDATIVE_ONLY_VERBS
        if lemma in _MANDATIVE_ONLY_VERBS and not is_mandative:
            raise MismatchError("takes a clause only in the subjunctive")
        if "wish" in (lemma, self._target_lemma):
            raise MismatchError("differs from the target in whether its clause is counterfactual")
        if not complement.markers and lemma not in _BRIDGE_VERBS:
            rewrite.insert_after(complement.start - 1, "that")
