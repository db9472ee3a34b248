"""Read a target verb's complements and clitics, and reconcile them with its own frames."""

from dataclasses import replace
from itertools import combinations

from motjuste.languages.fr import elision
from motjuste.languages.fr.agreement import (
    PRONOUN_FEATURES,
    Features,
    find_antecedent,
    get_features,
)
from motjuste.languages.fr.complements import Complement, Form, find_marker, read_complements
from motjuste.languages.fr.context import TargetContext
from motjuste.languages.fr.government import keeps_marker
from motjuste.languages.fr.tags import get_agreement
from motjuste.languages.fr.verb_group import VerbGroup, get_clitic
from motjuste.languages.fr.verb_lemmas import Verb
from motjuste.languages.frames import Frame, FrameSlot, match_frame
from motjuste.languages.syntax import Word

_STATIC_PREPOSITIONS = frozenset({"à", "dans", "en", "sur", "sous", "chez", "devant", "derrière", "parmi"})
"""A phrase of place with one of these can modify almost any verb."""
_FREE_PREPOSITIONS = frozenset({"avec", "pour", "dans", "par", "en", "sur", "contre", "comme"})

_BODY_PARTS = frozenset(
    "barbe bouche bras cheveu cheville corps cou coude dent doigt dos épaule front genou jambe joue langue lèvre main "
    "menton nez œil ongle oreille peau pied poignet tête ventre visage".split()
)

_EXCESS_COST = 0.3
"""For ignoring a complement that the target's own frames lack, and that may therefore be a parsing error."""
_HIDDEN_COST = 1.0
"""For ignoring a complement that the target's frames require, and that the parse lacks."""
_ADJUNCT_COST = 0.8
"""For reading a governed phrase as an adjunct."""
_AGENT_COST = 2.0
"""For keeping `de` after a passive whose frames lack it. Few verbs introduce their agent with `de`."""


class VerbFrame:
    """The target verb's complements, reconciled with its own frames."""

    def __init__(self, context: TargetContext, verb: Verb, group: VerbGroup) -> None:
        self._context, self._verb, self._group = context, verb, group
        self._plain_frames = verb.passive_frames if group.is_passive else verb.frames
        frames = (*verb.reflexive_frames, *verb.frames) if group.reflexive else self._plain_frames
        kinds = list(dict.fromkeys(slot.kind for frame in frames for slot in frame))
        self.complements = self._read_complements(kinds)
        self.reflexive: Complement | None = None
        """The reflexive pronoun as a complement, if the target can be read as a plain verb: `se laver`."""
        self.is_lexical_reflexive = False
        objects = [item.head.text for item in self.complements if item.kind == "o" and item.head]
        lemmas = (lemma for text in objects for lemma in context.morphology.get_lemmas(text, "N."))
        self.has_possessor = group.reflexive is not None and not _BODY_PARTS.isdisjoint(lemmas)
        """Whether the reflexive pronoun is the possessor of the object, and so stays: `se laver les mains`."""
        if group.reflexive and not self.has_possessor:
            self._read_reflexive()
        else:
            self._reconcile_complements(self.complements, self._plain_frames)

    def get_clitic_features(self, clitic: Word) -> Features:
        """Return the features of an object pronoun, from its form, an agreeing participle, or its antecedent."""
        group, text = self._group, get_clitic(clitic)
        features = PRONOUN_FEATURES.get(text, Features(number=""))
        if features.gender:
            return features
        is_object = any(item.head is clitic and item.kind == "o" for item in self.complements)
        if is_object and group.auxiliary == "avoir":
            gender, number = tuple(get_agreement(group.tag))
            return Features(features.person, gender, number if text == "vous" else features.number)
        if features.person == "3" and (antecedent := find_antecedent(self._context, clitic, features)):
            antecedent_features = get_features(self._context, antecedent)
            if text not in ("lui", "leur") or self._is_person(antecedent):
                return antecedent_features
        return features._replace(number=features.number or "s")

    def _is_person(self, word: Word) -> bool:
        return word.upos in ("PROPN", "PRON") or self._context.morphology.is_person(word.text)

    def _read_complements(self, kinds: list[str]) -> list[Complement]:
        context, group = self._context, self._group
        word, parse = group.word, context.parse
        excluded = [*group.clitics, *filter(None, [group.inverted_subject])]
        complements = read_complements(context, kinds, excluded)
        if group.is_passive:
            complements = [item for item in complements if item.kind != "o"]
            for item in complements:
                # `de` may introduce the agent: `entouré de vignes`.
                if item.kind == "de":
                    item.form, item.omission_cost = Form.FROZEN, _AGENT_COST
            complements.insert(0, Complement("o", Form.FROZEN, is_person=self.has_personal_subject()))
        if word.relation == "cop" and (predicate := word.head):
            kind = "loc" if find_marker(predicate) else "adj" if predicate.upos in ("ADJ", "VERB") else "np"
            complements.append(Complement(kind, Form.FROZEN, predicate))
        has_object = any(item.kind == "o" for item in complements)
        relative = word.find_child("mark")
        has_infinitive = any(item.form is Form.INFINITIVE for item in complements)
        if not has_object and not has_infinitive and "o" in kinds and not group.is_passive:
            previous_word = parse.get_word(word.index - 1)
            if word.relation == "acl:relcl" and relative and relative.text in ("que", "qu'"):
                complements.append(Complement("o", Form.RELATIVE, relative))
            elif previous_word and previous_word.text in ("tout", "rien") and group.auxiliary != "être":
                complements.append(Complement("o", Form.FROZEN, previous_word))
            elif noun := self._find_unattached_object():
                complements.append(Complement("o", Form.FROZEN, noun, omission_cost=_HIDDEN_COST))
        if "par" in kinds and not group.is_passive and (phrase := self._find_unattached_par_phrase(complements)):
            complements.append(Complement("par", Form.FROZEN, phrase, omission_cost=2 * _HIDDEN_COST))
        # The parser may attach `dont` to the subject: `le voisin dont tout le monde se méfie`.
        subject = word.find_child("nsubj")
        dont = next((child for child in subject.children if child.text == "dont"), None) if subject else None
        if dont and kinds[:1] == ["de"] and all(item.kind != "de" for item in complements):
            complements.append(Complement("de", Form.FROZEN, dont, omission_cost=_HIDDEN_COST))
        for clitic in group.clitics:
            if clitic is not group.reflexive and (complement := self._read_clitic(clitic, kinds, complements)):
                complements.append(complement)
        is_incise = word.relation == "parataxis:insert" or (word.relation == "parataxis" and group.inverted_subject)
        introduces_quote = parse.get_text(context.unit_words[-1].index + 1) == ":"
        if "quote" in kinds and (is_incise or introduces_quote) and all(item.kind != "quote" for item in complements):
            complements = [item for item in complements if item.kind != "o"] + [Complement("quote", Form.FROZEN)]
        # Coordinated verbs may share a complement, and a causative's clitics precede `faire`.
        is_shared = word.relation == "conj" and word.head is not None and word.index - word.head.index <= 2
        has_partitive_object = has_object and any(get_clitic(clitic) == "en" for clitic in group.clitics)
        if is_shared or has_partitive_object or word.find_child("aux:caus"):
            complements = [
                replace(item, form=Form.FROZEN) if item.form is Form.PHRASE else item for item in complements
            ]
        return complements

    def _find_unattached_object(self) -> Word | None:
        """Return a noun phrase that directly follows the verb, if the parse gives it no other function."""
        determiner = self._context.parse.get_word(self._context.unit_words[-1].index + 1)
        noun = determiner.head if determiner and determiner.relation == "det" else None
        return noun if noun and not noun.has_relation("nsubj", "obl", "xcomp") else None

    def _find_unattached_par_phrase(self, complements: list[Complement]) -> Word | None:
        """Return a phrase with `par` that follows the object and is not yet a complement: `remplacer X par Y`."""
        if not any(item.kind == "o" for item in complements) or any(item.kind == "par" for item in complements):
            return None
        for word in self._context.parse.words[self._context.unit_words[-1].index + 1 :]:
            if word.upos == "VERB" or word.text in (",", ";", ":"):
                break
            if word.text == "par" and word.relation == "case":
                return None if word.head and word.head.text == "exemple" else word.head
        return None

    def has_personal_subject(self) -> bool:
        subject = self._group.subject_word
        return subject is not None and self._is_person(subject)

    def _read_clitic(self, clitic: Word, kinds: list[str], complements: list[Complement]) -> Complement | None:
        text = get_clitic(clitic)
        if text == self._verb.adverbial_clitic:
            return None
        has_object = any(item.kind == "o" for item in complements)
        if text in ("le", "la", "l'", "les"):
            antecedent = find_antecedent(self._context, clitic, PRONOUN_FEATURES[text])
            has_personal_object = any(FrameSlot("o", is_person=True) in frame for frame in self._verb.frames)
            is_person = has_personal_object or (antecedent is not None and self._is_person(antecedent))
            return Complement("o", Form.CLITIC, clitic, is_person=is_person)
        if text == "y":
            is_locative = "à" not in kinds and "dat" not in kinds
            omission_cost = None if not is_locative else _EXCESS_COST if "loc" in kinds else 0
            return Complement("loc" if is_locative else "à", Form.CLITIC, clitic, omission_cost=omission_cost)
        if text == "en":
            if "de" in kinds and not has_object:
                return Complement("de", Form.CLITIC, clitic)
            # Otherwise `en` is a partitive object, or the complement of the object: `en connaît la cause`.
            return None if has_object and not clitic.has_relation("iobj") else Complement("o", Form.FROZEN, clitic)
        is_dative = text in ("lui", "leur") or has_object or "o" not in kinds
        if not is_dative:
            has_direct_clitic = any(get_clitic(other) in ("le", "la", "l'", "les") for other in self._group.clitics)
            is_dative = has_direct_clitic or self._prefers_dative(complements, self._plain_frames)
        return Complement("dat" if is_dative else "o", Form.CLITIC, clitic, is_person=True)

    def _prefers_dative(self, complements: list[Complement], frames: tuple[Frame, ...]) -> bool:
        """Return whether the first of `frames` that fits a pronoun such as `me` beside `complements` has `dat`."""
        required_kinds = {item.kind for item in complements if item.omission_cost is None}
        for frame in sorted(frames, key=lambda frame: len(frame) != len(required_kinds) + 1):
            kinds = {slot.kind for slot in frame}
            if required_kinds <= kinds and (remaining_kinds := kinds - required_kinds) & {"o", "dat"}:
                return "dat" in remaining_kinds
        return any(item.kind == "o" for item in complements)

    def _read_reflexive(self) -> None:
        verb, complements = self._verb, self.complements
        kind = "dat" if self._prefers_dative(complements, verb.frames) else "o"
        reflexive = Complement(kind, Form.CLITIC, self._group.reflexive, is_person=True)
        required = [item for item in complements if item.omission_cost is None]
        is_plain = match_frame([reflexive, *required], verb.frames, _get_identity_cost) is not None
        is_lexical = match_frame(required, verb.reflexive_frames, _get_identity_cost) is not None
        self.is_lexical_reflexive = is_lexical or (bool(verb.reflexive_frames) and not is_plain)
        if self.is_lexical_reflexive:
            self._reconcile_complements(complements, verb.reflexive_frames)
        else:
            all_complements = [reflexive, *complements]
            self._reconcile_complements(all_complements, verb.frames)
            self.complements = all_complements[1:]
            reflexive.omission_cost = None
        if is_plain or not self.is_lexical_reflexive:
            self.reflexive = reflexive

    def _reconcile_complements(self, complements: list[Complement], frames: tuple[Frame, ...]) -> None:
        """Mark the complements that the target's own `frames` lack, and add those that they require."""
        for count in range(len(complements), -1, -1):
            # A direct object is less likely to be a parsing error than a prepositional phrase is.
            subsets = combinations(complements, count)
            for subset in sorted(subsets, key=lambda subset: all(item.kind != "o" for item in subset)):
                match = match_frame(subset, frames, _get_identity_cost)
                hidden_slots = () if match else _find_hidden_slots(subset, frames)
                if not match and not hidden_slots:
                    continue
                for complement, slot in zip(subset, match.slots, strict=True) if match else ():
                    _apply_slot(complement, slot, has_shorter_frame=any(len(frame) < count for frame in frames))
                    # The target cannot omit it, so it is an argument, whatever the parser's relation.
                    others = [item for item in subset if item is not complement]
                    if complement.form is Form.PHRASE and not match_frame(others, frames, _get_identity_cost):
                        is_free = complement.is_locative or complement.kind in ("avec", "pour", "dans")
                        complement.omission_cost = _ADJUNCT_COST if is_free else None
                    elif slot.kind == "par" or (complement.omission_cost == _AGENT_COST and slot.kind == "de"):
                        complement.omission_cost = None
                for complement in complements:
                    is_direct = (
                        complement.kind in ("o", "inf", "à-inf", "de-inf", "ind", "subj") or not complement.marker
                    )
                    if complement not in subset and complement.omission_cost is None:
                        complement.omission_cost = 2 * _HIDDEN_COST if is_direct else _EXCESS_COST
                        is_verbal = complement.form in (Form.INFINITIVE, Form.CLAUSE)
                        complement.form = complement.form if is_verbal else Form.FROZEN
                complements += [Complement(slot.kind, Form.FROZEN, omission_cost=_HIDDEN_COST) for slot in hidden_slots]
                return


def _get_identity_cost(complement: Complement, slot: FrameSlot) -> float | None:
    if not keeps_marker(complement, slot):
        return None
    return 0.1 if slot.kind == "loc" or (slot.is_person or slot.kind == "dat") > complement.is_person else 0


def _find_hidden_slots(complements: tuple[Complement, ...], frames: tuple[Frame, ...]) -> tuple[FrameSlot, ...]:
    """Return the one further slot of the first of `frames` that has room for all `complements`, if there is one."""
    for frame in frames:
        for index, slot in enumerate(frame):
            if match_frame(complements, [frame[:index] + frame[index + 1 :]], _get_identity_cost):
                return (slot,)
    return ()


def _apply_slot(complement: Complement, slot: FrameSlot, *, has_shorter_frame: bool) -> None:
    """Complete `complement` with what the target's own `slot` says about it."""
    is_thing_clitic = complement.head is not None and elision.get_full_form(complement.head.text) in ("y", "en")
    complement.is_person |= (slot.is_person or slot.kind == "dat") and not is_thing_clitic
    complement.is_locative |= slot.kind == "loc"
    is_free = complement.kind in (_STATIC_PREPOSITIONS if complement.is_locative else _FREE_PREPOSITIONS)
    if is_free and has_shorter_frame and complement.omission_cost is None and complement.form is not Form.RELATIVE:
        complement.omission_cost = _ADJUNCT_COST
