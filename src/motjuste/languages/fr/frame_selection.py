"""Select the frame, plain or pronominal, in which a candidate verb can take the target's complements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from motjuste.languages.fr.agreement import get_pronoun
from motjuste.languages.fr.complements import Complement, Form
from motjuste.languages.fr.context import MisfitError
from motjuste.languages.fr.government import (
    Assignment,
    assign_slots,
    describe_misfit,
    get_conversion_cost,
    keeps_marker,
)
from motjuste.languages.fr.verb_frames import VerbFrame
from motjuste.languages.fr.verb_group import VerbGroup
from motjuste.languages.fr.verb_lemmas import Verb, has_object, load_verb
from motjuste.languages.frames import Frame, FrameSlot, FrameTable

_IMPERSONAL_VERBS = frozenset(
    "advenir, apparaître, arriver, convenir, demeurer, exister, importer, manquer, paraître, rester, sembler, "
    "subsister, suffire, survenir, valoir mieux, être nécessaire, être important, être souhaitable, être urgent, "
    "se passer, se produire, se pouvoir, se trouver, s'avérer, s'ensuivre, se dérouler".split(", ")
)
"""These have impersonal uses, besides the verbs that the frame table flags as only impersonal."""
_EXISTENTIAL_VERBS = frozenset({"exister", "manquer", "subsister", "survenir", "se passer", "se dérouler"})
"""In their impersonal uses, these take only a noun phrase."""
_CLAUSAL_VERBS = frozenset(
    {"importer", "convenir", "sembler", "s'avérer", "se pouvoir"}
    | {verb for verb in _IMPERSONAL_VERBS if verb.startswith("être ")}
)
"""In their impersonal uses, these take only a clause or an infinitive."""

_REFLEXIVE_COST = 0.1
"""For inserting or deleting `se`."""
_DERIVED_USE_COST = 0.3
"""For the pronominal use of a candidate that was ranked by its plain sense, or the reverse."""
_UNLISTED_COST = 0.5
_OTHER_SENSE_COST = 0.8
_OTHER_ROLE_COST = 2.0


@dataclass(frozen=True, slots=True)
class FrameChoice:
    assignment: Assignment
    is_reflexive: bool
    has_dative_reflexive: bool = False


@dataclass(frozen=True, slots=True)
class _Use:
    """One way to use a candidate."""

    frames: tuple[Frame, ...]
    cost: float = 0
    is_reflexive: bool = False
    reflexive: Complement | None = None
    """The reflexive pronoun, if it needs a slot of its own."""


class FrameSelector:
    def __init__(self, table: FrameTable, target: Verb, group: VerbGroup, frame: VerbFrame) -> None:
        self._table, self._target, self._group, self._frame = table, target, group, frame
        subject = group.subject_word
        is_impersonal_use = False
        if subject and get_pronoun(subject) == "il" and not group.is_passive:
            has_impersonal_uses = target.head in _IMPERSONAL_VERBS or group.reflexive is not None
            is_impersonal_use = target.lemma == "suffire" or (subject.has_relation("expl") and has_impersonal_uses)
        self._is_impersonal = is_impersonal_use or "impers" in target.flags
        has_clause = any(item.form in (Form.INFINITIVE, Form.CLAUSE) for item in frame.complements)
        self._impersonal_verbs = _IMPERSONAL_VERBS - (_EXISTENTIAL_VERBS if has_clause else _CLAUSAL_VERBS)
        # `diminuer` is like `se réduire`, but `il avoue` only omits an object, and is not like `il se reconnaît`.
        omits_object = not frame.complements and any(map(has_object, target.frames)) and frame.has_personal_subject()
        self._derived_reflexive_cost = _OTHER_SENSE_COST if omits_object else _DERIVED_USE_COST

    def select_frame(self, verb: Verb) -> FrameChoice:
        """Return the cheapest frame of `verb` for the target's complements. Raise MisfitError if there is none."""
        is_passive = self._group.is_passive
        if self._is_impersonal and "impers" not in verb.flags and verb.lemma not in self._impersonal_verbs:
            raise MisfitError(f"« {verb.lemma} » is not impersonal.")
        if "impers" in verb.flags and not self._is_impersonal:
            raise MisfitError(f"« {verb.lemma} » is only impersonal.")
        if is_passive and ("nopass" in verb.flags or not verb.passive_frames):
            raise MisfitError(f"« {verb.lemma} » has no passive.")
        if choices := [choice for use in self._iter_uses(verb) if (choice := self._match_use(verb, use))]:
            return min(choices, key=lambda choice: choice.assignment.cost)
        complements = [item for item in self._frame.complements if item.head or not is_passive]
        raise MisfitError(describe_misfit(verb.lemma, complements))

    def _iter_uses(self, verb: Verb) -> Iterator[_Use]:
        frame = self._frame
        if self._group.is_passive:
            yield _Use(verb.passive_frames)
        elif frame.has_possessor:
            yield _Use(verb.frames, is_reflexive=True)
        elif self._group.reflexive:
            is_lexical = frame.is_lexical_reflexive
            cost = 0 if is_lexical and verb.is_usually_pronominal else _REFLEXIVE_COST
            yield _Use(verb.reflexive_frames, cost, is_reflexive=True)
            yield _Use(verb.frames, _REFLEXIVE_COST if is_lexical else _OTHER_SENSE_COST)
            if frame.reflexive and not verb.takes_etre and "nopass" not in verb.flags:
                cost = _DERIVED_USE_COST if is_lexical else 0
                yield _Use(verb.frames, cost, is_reflexive=True, reflexive=frame.reflexive)
        else:
            yield _Use(verb.frames)
            cost = _REFLEXIVE_COST if verb.is_pronominal else self._derived_reflexive_cost
            yield _Use(verb.reflexive_frames, cost, is_reflexive=True)

    def _match_use(self, verb: Verb, use: _Use) -> FrameChoice | None:
        complements = [use.reflexive, *self._frame.complements] if use.reflexive else self._frame.complements
        if not use.frames or not (assignment := assign_slots(complements, self._filter_frames(use))):
            return None
        slot = assignment.slots.pop(use.reflexive) if use.reflexive else None
        if use.reflexive and slot and not keeps_marker(use.reflexive, slot):
            keeps_others = all(keeps_marker(*pair) for pair in assignment.slots.items())
            if not keeps_others or not (slot.is_person or slot.kind == "dat"):
                return None
        cost = assignment.cost + use.cost + self._estimate_conversion_cost(verb, use, assignment)
        cost += self._estimate_pronominal_cost(verb, assignment) if use.is_reflexive else 0
        cost += _UNLISTED_COST if "unlisted" in verb.flags else 0
        return FrameChoice(replace(assignment, cost=cost), use.is_reflexive, slot is not None and slot.kind == "dat")

    def _filter_frames(self, use: _Use) -> Sequence[Frame]:
        """Drop the direct object of a verb that usually takes `à` or `de`, where it has another sense: `user`."""
        complements = self._frame.complements
        if use.reflexive or len(complements) != 1 or complements[0].kind != "o":
            return use.frames
        # Two verbs of transfer have the same direct object: `vendre`, `céder`.
        if _is_ditransitive(use.frames) and _is_ditransitive(self._target.frames):
            return use.frames
        slots = (frame[0] for frame in use.frames if len(frame) == 1 and frame[0].kind in ("o", "à", "de"))
        usual_slot = next(slots, None)
        if not usual_slot or usual_slot.kind == "o" or get_conversion_cost(complements[0], usual_slot) is None:
            return use.frames
        return [frame for frame in use.frames if frame != (FrameSlot("o"),)]

    def _estimate_pronominal_cost(self, verb: Verb, assignment: Assignment) -> float:
        """Return the cost of the signs that a pronominal frame has another sense."""
        frame = tuple(assignment.slots.values())
        if has_object(frame):
            if self._frame.has_possessor or (verb.is_usually_pronominal and verb.reflexive_frames[:1] == (frame,)):
                return 0
            return _DERIVED_USE_COST if self._group.reflexive else _OTHER_SENSE_COST
        # `se reposer sur` is not `reposer sur`.
        plain_frames = load_verb(self._table, verb.head).frames if verb.is_pronominal else verb.frames
        return _OTHER_SENSE_COST if frame and not verb.fixed_words and plain_frames[:1] == (frame,) else 0

    def _estimate_conversion_cost(self, verb: Verb, use: _Use, assignment: Assignment) -> float:
        """Return the cost of the signs that a rewritten complement has another role."""
        cost = 0.0
        for complement, slot in assignment.slots.items():
            if keeps_marker(complement, slot):
                continue
            # The object of a verb that is usually intransitive is its usual subject: `le prix varie`, `varier le prix`.
            is_intransitive = self._is_impersonal or (not use.is_reflexive and not verb.frames[0])
            if verb.lemma == "être" or (slot.kind == "o" and is_intransitive):
                cost += _OTHER_ROLE_COST
            if slot.kind != "o" or slot.is_person or complement.kind not in ("à", "dat"):
                continue
            # The direct object of a verb that has both objects is not the recipient: `lui écrire`, `le dire`.
            frames = (*verb.frames, *self._target.frames) if complement.is_person else verb.frames
            if _is_ditransitive(frames):
                cost += _OTHER_ROLE_COST if complement.is_person else _DERIVED_USE_COST
        return cost


def _is_ditransitive(frames: Sequence[Frame]) -> bool:
    return any({slot.kind for slot in frame} == {"o", "dat"} for frame in frames)
