"""Fit a French verb to the sentence: its form, complements, clitics, auxiliary and participle agreement."""

import re
from contextlib import suppress
from typing import override

from motjuste.languages.fr import elision
from motjuste.languages.fr.agreement import (
    DEFINITE_ARTICLES,
    INVARIABLE_PARTICIPLE_VERBS,
    Features,
    get_features,
    get_pronoun,
)
from motjuste.languages.fr.collocations import find_verb_collocation
from motjuste.languages.fr.complements import Form
from motjuste.languages.fr.context import MisfitError, Realizer, Rewrite, TargetContext
from motjuste.languages.fr.frame_selection import FrameChoice, FrameSelector
from motjuste.languages.fr.government import NEGATIONS, rewrite_complements
from motjuste.languages.fr.tags import ADVERB, IMPERATIVE, get_agreement, get_tense
from motjuste.languages.fr.units import FrenchUnit
from motjuste.languages.fr.verb_frames import VerbFrame
from motjuste.languages.fr.verb_group import REFLEXIVE_BY_PERSON, VerbGroup, get_clitic
from motjuste.languages.fr.verb_lemmas import Verb, load_verb
from motjuste.languages.syntax import Word

_PROCLITIC_RANKS = {"le": 1, "la": 1, "les": 1, "lui": 2, "leur": 2, "y": 3, "en": 4}
"""`me`, `te`, `se`, `nous` and `vous` have rank 0."""
_STRESSED_ENCLITICS = {"me": "moi", "te": "toi"}
_POSSESSIVES = {
    "1s": ("mon", "ma", "mes"),
    "2s": ("ton", "ta", "tes"),
    "3s": ("son", "sa", "ses"),
    "1p": ("notre", "notre", "nos"),
    "2p": ("votre", "votre", "vos"),
    "3p": ("leur", "leur", "leurs"),
}
_INTRANSITIVE_AVOIR_VERBS = ("monter", "descendre")
"""These can take `avoir` without an object, so they keep it if the target has it."""
_PREDICATIVE_HEADS = ("être", "rester", "tenir", "porter", "constituer", "tomber")
"""An adjective after one of these agrees with the subject: `être tenu de`, `se porter garant`."""
_INDEFINITE_ARTICLE = re.compile(r"^(?:du |de la |de l'|des )")
_PREPOSITION = re.compile(r"(?:de|à|en|au|aux|du|sur|sous|dans|par|debout)\b|d'")
_OPEN_GENDER_COST = 0.2
_BARE_PRONOMINAL_COST = 0.5
"""With no auxiliary, a pronominal verb loses its pronoun, and may be read as a passive."""


class VerbRealizer(Realizer):
    def __init__(self, context: TargetContext) -> None:
        super().__init__(context)
        unit = context.slot.unit
        listed_lemma = unit.lemma if isinstance(unit, FrenchUnit) else ""
        self._target = load_verb(context.frames, listed_lemma or context.lemma)
        self._group = VerbGroup(context, self._target)
        self._frame = VerbFrame(context, self._target, self._group)
        self._selector = FrameSelector(context.frames, self._target, self._group, self._frame)
        self._collocation = find_verb_collocation(context)

    @override
    def inflect_lemma(self, lemma: str) -> str:
        verb = load_verb(self._context.frames, lemma)
        # An intransitive verb's participle has no form with the target's agreement, and may need none.
        form = self._conjugate_verb(verb, self._group.tag) or (
            self._group.is_participle and self._conjugate_verb(verb, "V.K.ms")
        )
        return f"{form} {verb.fixed_words}".strip() if form else ""

    @override
    def build_rewrite(self, lemma: str, form: str) -> Rewrite:
        context, group = self._context, self._group
        verb = load_verb(context.frames, lemma)
        if group.subject_word and get_pronoun(group.subject_word) in ("ce", "c'") and self._target.head == "être":
            raise MisfitError("The subject « ce » needs « être ».")
        if (
            verb.head in ("aller", "venir")
            and self._context.morphology.get_tags(verb.fixed_words, "V.W")
            and group.clitics
        ):
            raise MisfitError(f"The pronoun would have to stand inside « {lemma} ».")
        choice = self._selector.select_frame(verb)
        rewrite = context.replace_unit("")
        rewrite.cost += self._collocation.get_cost(lemma)
        rewrite_complements(context, rewrite, lemma, choice.assignment, is_negated=group.is_negated)
        tag = self._adjust_auxiliary(rewrite, verb, choice) if group.is_participle else group.tag
        if not (form := self._conjugate_verb(verb, tag)):
            raise MisfitError(f"« {lemma} » has no such form.")
        rewrite.form = rewrite.words[group.word.index] = form
        if verb.fixed_words:
            self._insert_fixed_words(rewrite, verb, choice)
        self._adjust_clitics(rewrite, verb, choice)
        self._adjust_inversion(rewrite)
        return rewrite

    @override
    def replace_target(self, form: str) -> Rewrite:
        rewrite = super().replace_target(form)
        with suppress(MisfitError):
            self._adjust_inversion(rewrite)
        return rewrite

    def _conjugate_verb(self, verb: Verb, tag: str) -> str:
        get_form = self._context.morphology.get_form
        return (
            get_form(verb.lemma, tag) or get_form(verb.head, tag) or get_form(elision.join_words("se", verb.head), tag)
        )

    def _adjust_auxiliary(self, rewrite: Rewrite, verb: Verb, choice: FrameChoice) -> str:
        """Write the auxiliary that `verb` takes, and return the tag of its participle."""
        group = self._group
        if group.is_passive:
            return group.tag
        has_object = choice.assignment.has_kind("o")
        keeps_avoir = verb.head in _INTRANSITIVE_AVOIR_VERBS and group.auxiliary == "avoir"
        takes_etre = choice.is_reflexive or (verb.takes_etre and not has_object and not keeps_avoir)
        auxiliary = "être" if takes_etre else "avoir"
        if not group.auxiliary:
            # Only a verb that takes `être` has an active participle with no auxiliary: `les invités arrivés hier`.
            if not takes_etre or (choice.is_reflexive and choice.assignment.has_kind("adj")):
                raise MisfitError(f"The participle of « {verb.lemma} » needs an auxiliary.")
            rewrite.cost += _BARE_PRONOMINAL_COST if choice.is_reflexive else 0
            return group.tag
        changes_reflexive = choice.is_reflexive != (group.reflexive is not None)
        if group.shares_auxiliary and (auxiliary != group.auxiliary or changes_reflexive):
            raise MisfitError(f"« {verb.lemma} » cannot share an auxiliary with the other participle.")
        if auxiliary != group.auxiliary:
            rewrite.words[group.first_verb.index] = self._context.morphology.get_form(auxiliary, group.first_tag)
        if verb.head in ("faire", "laisser") and (verb.fixed_words.endswith("r") or choice.assignment.has_kind("inf")):
            return "V.K.ms"
        has_fixed_object = verb.fixed_words and not _PREPOSITION.match(verb.fixed_words)
        has_fixed_object = has_fixed_object and not self._has_predicative(verb)
        has_dative_reflexive = choice.has_dative_reflexive or verb.head in INVARIABLE_PARTICIPLE_VERBS
        if takes_etre and not (choice.is_reflexive and (has_object or has_fixed_object or has_dative_reflexive)):
            return f"V.K.{self._get_subject_agreement(rewrite)}"
        return f"V.K.{self._get_object_agreement(rewrite, choice)}"

    def _get_subject_agreement(self, rewrite: Rewrite) -> str:
        group, target = self._group, self._target
        is_invariable = group.reflexive and (target.fixed_words or target.head in INVARIABLE_PARTICIPLE_VERBS)
        is_invariable = is_invariable or any(item.kind == "o" for item in self._frame.complements)
        if group.auxiliary == "être" and not is_invariable:
            return get_agreement(group.tag)
        if not group.subject.gender:
            rewrite.caution = "The participle agrees with the subject: check its gender."
            rewrite.cost += _OPEN_GENDER_COST
        return group.subject.agreement

    def _get_object_agreement(self, rewrite: Rewrite, choice: FrameChoice) -> str:
        """Return the agreement of a direct object that precedes the participle, or else the masculine singular."""
        group = self._group
        for complement, slot in choice.assignment.slots.items():
            head = complement.head
            if slot.kind != "o" or (head and head.index > group.word.index):
                continue
            if head and head.text == "en" and complement.kind == "o":
                continue
            if complement.kind == "o" and group.auxiliary == "avoir":
                return get_agreement(group.tag)
            if head and complement.form is Form.CLITIC:
                return self._get_clitic_agreement(rewrite, head)
            if head:
                return self._get_relative_features(head).agreement
        return "ms"

    def _get_relative_features(self, pronoun: Word) -> Features:
        antecedent = pronoun.head.head if pronoun.text == "dont" and pronoun.head else None
        return get_features(self._context, antecedent or pronoun)

    def _get_clitic_agreement(self, rewrite: Rewrite, clitic: Word) -> str:
        features = self._frame.get_clitic_features(clitic)
        if not features.gender:
            rewrite.caution = f"The text does not show the gender of « {get_pronoun(clitic)} »: check the agreement."
            rewrite.cost += _OPEN_GENDER_COST
        return features.agreement

    def _has_predicative(self, verb: Verb) -> bool:
        first_word = verb.fixed_words.partition(" ")[0]
        is_adjective = bool(self._context.morphology.get_tags(first_word, ("A.ms", "V.K.ms")))
        return verb.head in _PREDICATIVE_HEADS and is_adjective and first_word not in ("bon", "compte", "parti")

    def _insert_fixed_words(self, rewrite: Rewrite, verb: Verb, choice: FrameChoice) -> None:
        """Write the rest of a multiword verb after its enclitics and adverbs: `ne met-il pas en place`."""
        context, group = self._context, self._group
        subject = group.subject
        possessives = dict(zip(_POSSESSIVES["3s"], _POSSESSIVES[subject.person + subject.number], strict=True))
        words = [possessives.get(word, word) for word in verb.fixed_words.split()]
        if self._has_predicative(verb):
            agreement = subject.agreement if "impers" not in verb.flags else "ms"
            feminine_form = context.morphology.change_agreement(words[0], "fs")
            if not subject.gender and group.subject_word and feminine_form != words[0]:
                rewrite.caution = f"« {words[0]} » agrees with the subject: check its gender."
            words[0] = context.morphology.change_agreement(words[0], agreement) or words[0]
        elif verb.head == "rendre" and context.morphology.get_tags(words[0], "A.") and choice.assignment.has_kind("o"):
            (head,) = (item.head for item, slot in choice.assignment.slots.items() if slot.kind == "o")
            agreement = get_features(context, head).agreement if head else subject.agreement
            words[0] = context.morphology.change_agreement(words[0], agreement) or words[0]
        text = " ".join(words)
        if group.is_negated and verb.head != "être":
            text = _INDEFINITE_ARTICLE.sub("de ", text)
        rewrite.form += f" {text}"
        last_word = group.word
        if group.first_verb is group.word and group.tag != "V.W":
            for word in context.parse.words[group.word.index + 1 :]:
                entry = context.frames.get_entry(word.text, ADVERB) if word.relation == "advmod" else None
                is_adverb = entry is not None and entry.has_slot("mid") and word.head in context.unit_words
                is_adverb = (is_adverb and not word.children) or (group.is_negated and word.text in NEGATIONS)
                if not is_adverb and word not in (*group.enclitics, group.inverted_subject):
                    break
                last_word = word
        rewrite.suffixes[last_word.index] = text

    def _adjust_clitics(self, rewrite: Rewrite, verb: Verb, choice: FrameChoice) -> None:
        group = self._group
        if group.is_participle and not group.auxiliaries:
            return
        kinds = {item.head: slot.kind for item, slot in choice.assignment.slots.items() if item.kind != slot.kind}
        pronouns = [
            self._select_clitic(rewrite, clitic, kinds.get(clitic, ""))
            for clitic in group.clitics
            if clitic is not group.reflexive and get_clitic(clitic) != self._target.adverbial_clitic
        ]
        if choice.is_reflexive:
            own_pronoun = REFLEXIVE_BY_PERSON[group.subject.person + group.subject.number]
            pronouns.append(get_clitic(group.reflexive) if group.reflexive else own_pronoun)
            pronouns += verb.adverbial_clitic.split()
        ranks = [_PROCLITIC_RANKS.get(pronoun, 0) for pronoun in pronouns]
        pronouns.sort(key=lambda pronoun: _PROCLITIC_RANKS.get(pronoun, 0))
        is_changed = sorted(pronouns) != sorted(map(get_clitic, group.clitics))
        if not is_changed:
            self._adjust_imperative_s(rewrite, pronouns)
            return
        if len(set(ranks)) < len(ranks) or {0, 2} <= set(ranks):
            raise MisfitError(f"The pronouns that « {verb.lemma} » needs cannot be combined.")
        if group.takes_enclitics:
            self._write_enclitics(rewrite, pronouns)
            return
        for clitic in group.proclitics:
            rewrite.words[clitic.index] = pronouns.pop(0) if pronouns else ""
        if pronouns:
            rewrite.prefixes[group.first_verb.index] = " ".join(pronouns)
            if not group.proclitics and not group.auxiliaries:
                for pronoun in reversed(pronouns):
                    rewrite.form = elision.join_words(pronoun, rewrite.form)

    def _select_clitic(self, rewrite: Rewrite, clitic: Word, kind: str) -> str:
        """Return the pronoun for `clitic` in a slot of `kind`, which is empty if the slot is unchanged."""
        group, text = self._group, get_clitic(clitic)
        if text in REFLEXIVE_BY_PERSON.values() or (text != "l'" and kind in ("", "loc")):
            return text
        if kind in ("à", "de"):
            return "y" if kind == "à" else "en"
        features = self._frame.get_clitic_features(clitic)
        if kind == "dat":
            return "leur" if features.number == "p" else "lui"
        first_verb = rewrite.words.get(group.first_verb.index, group.first_verb.text)
        is_elided = elision.starts_with_vowel_sound(first_verb) and not group.takes_enclitics
        if features.number == "s" and not features.gender and not is_elided:
            rewrite.caution = f"« {text} » has become « le »; write « la » if it stands for a feminine noun."
            rewrite.cost += _OPEN_GENDER_COST
        return DEFINITE_ARTICLES[features.agreement]

    def _write_enclitics(self, rewrite: Rewrite, pronouns: list[str]) -> None:
        """Write the pronouns of an affirmative imperative: `donne-le-moi`, `va-t'en`."""
        group = self._group
        pronouns.sort(key=lambda pronoun: _PROCLITIC_RANKS.get(pronoun, 2))
        self._adjust_imperative_s(rewrite, pronouns)
        text = ""
        for pronoun, next_pronoun in zip(pronouns, [*pronouns[1:], ""], strict=False):
            form = elision.select_form(pronoun, next_pronoun)
            text += ("" if elision.is_elided(text) else "-") + _STRESSED_ENCLITICS.get(form, form)
        rewrite.words |= dict.fromkeys((clitic.index for clitic in group.enclitics), "")
        rewrite.words[group.word.index] += text
        if not group.enclitics:
            verb_form, _, fixed_words = rewrite.form.partition(" ")
            rewrite.form = f"{verb_form}{text} {fixed_words}".strip()

    def _adjust_imperative_s(self, rewrite: Rewrite, pronouns: list[str]) -> None:
        """Add the `s` of `manges-en`."""
        index = self._group.word.index
        is_before_vowel = self._group.takes_enclitics and pronouns[:1] in (["en"], ["y"])
        if is_before_vowel and rewrite.words[index].endswith(("e", "a")):
            rewrite.words[index] += "s"

    def _adjust_inversion(self, rewrite: Rewrite) -> None:
        """Insert or delete the `t` before an inverted subject: `dit-il`, `pense-t-il`."""
        group = self._group
        if not (subject := group.inverted_subject) or get_tense(group.first_tag) == IMPERATIVE:
            return
        pronoun = get_pronoun(subject)
        form = rewrite.words.get(group.first_verb.index, group.first_verb.text)
        if pronoun == "je" and group.tag == "V.P.1s" and form not in ("dis", "fais", "dois", "sais", "vais", "vois"):
            raise MisfitError(f"« {form} » cannot precede « -je ».")
        if pronoun in ("il", "elle", "on"):
            rewrite.words[subject.index] = f"-{pronoun}" if form[-1] in "td" else f"-t-{pronoun}"
