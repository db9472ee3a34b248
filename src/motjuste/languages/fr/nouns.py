"""Fit a French noun to the sentence: its gender and number, its article, and its complements."""

import re
from functools import cached_property
from typing import override

from motjuste.languages.fr import elision
from motjuste.languages.fr.agreement import DETERMINER_FEATURES, Features, find_determiner
from motjuste.languages.fr.collocations import find_noun_collocation
from motjuste.languages.fr.complements import Complement, Form, read_complements
from motjuste.languages.fr.context import MisfitError, Realizer, Rewrite, TargetContext
from motjuste.languages.fr.gender import GenderChange, change_gender
from motjuste.languages.fr.government import assign_slots, describe_misfit, keeps_marker, rewrite_complements
from motjuste.languages.fr.tags import get_agreement
from motjuste.languages.frames import FrameEntry, FrameSlot
from motjuste.languages.lexicon import LemmaFlag
from motjuste.languages.syntax import Word

_QUANTIFIERS = frozenset("beaucoup peu trop assez tant autant davantage plus moins tellement combien".split())
_FREE_PREPOSITIONS = frozenset({"pour", "sur", "contre", "entre", "avec", "dans", "envers", "en", "vers"})
"""These can follow a noun that does not govern them."""
_UNGOVERNED_COST = 0.4
_COUNTABILITY_COST = 3.0
_INDEFINITE_COST = 0.6
_PLURAL_ONLY_COST = 1.5
_DOUBTFUL_COST = 0.4
_PLURAL_ENDING = re.compile(r"[sxz]\b")


class NounRealizer(Realizer):
    def __init__(self, context: TargetContext) -> None:
        super().__init__(context)
        self._determiner = find_determiner(context, context.unit_words[0])
        self._features = self._read_features()
        self._is_person = context.morphology.has_flag(context.lemma, LemmaFlag.PERSON)
        self._entry = context.get_entry(context.lemma)
        self._complements = self._read_complements()
        self._needs_mass_noun = "mass" in self._entry.flags and self._is_partitive()
        self._collocation = find_noun_collocation(context, self._determiner, self._features.number)

    @override
    def inflect_lemma(self, lemma: str) -> str:
        number = self._features.number
        form = self._context.morphology.get_form(lemma, f"N.{self._select_gender(lemma)}{number}")
        # The lexicon lists some nouns as invariable that are not: `des humain`.
        return form if number == "s" or " " in form or _PLURAL_ENDING.search(form) else ""

    @override
    def build_rewrite(self, lemma: str, form: str) -> Rewrite:
        context = self._context
        entry = context.get_entry(lemma)
        rewrite = context.replace_unit(form)
        rewrite.gender = self._select_gender(lemma)
        if rewrite.gender != self._features.gender:
            change = self._gender_change
            if change.unresolved_word:
                raise MisfitError(f"« {lemma} » has another gender, and « {change.unresolved_word} » must agree.")
            rewrite.words |= change.words
            rewrite.cost += change.cost
            rewrite.changes_gender = True
        if self._needs_mass_noun and "mass" not in entry.flags:
            self._replace_partitive(rewrite)
        rewrite.cost += self._estimate_cost(lemma, entry)
        if self._complements:
            self._rewrite_complements(rewrite, lemma, entry)
        return rewrite

    def _replace_partitive(self, rewrite: Rewrite) -> None:
        """Give a count noun the indefinite article, if the target has an article: `du temps`, `un moment`."""
        determiner = self._determiner
        if determiner is None or determiner.text not in ("du", "la", "l'", "quelque"):
            rewrite.cost += _COUNTABILITY_COST
            return
        if determiner.text in ("la", "l'"):
            rewrite.words[determiner.index - 1] = ""
        rewrite.words[determiner.index] = "une" if rewrite.gender == "f" else "un"
        rewrite.cost += _INDEFINITE_COST

    def _estimate_cost(self, lemma: str, entry: FrameEntry) -> float:
        """Return the cost of the signs that `lemma` is not idiomatic with the target's article and preposition."""
        head, is_plural = self._context.head, self._features.number == "p"
        cost = self._collocation.get_cost(lemma)
        if "plural" in entry.flags and not is_plural:
            cost += _PLURAL_ONLY_COST
        # A compound's plural is irregular, and a noun that directly follows another may be an adjective or a name.
        previous_word = self._context.parse.get_word(head.index - 1)
        if (is_plural and "-" in lemma) or (previous_word and previous_word.upos in ("NOUN", "PROPN")):
            cost += _DOUBTFUL_COST
        return cost

    def _read_features(self) -> Features:
        context = self._context
        gender, number = tuple(get_agreement(context.tag))
        features = DETERMINER_FEATURES.get(self._determiner.text) if self._determiner else None
        if features is None:
            return Features("3", gender, number)
        tags = context.morphology.get_tags(context.slot.target.word, "N.")
        # `prix` does not mark number, and `élève` does not mark gender.
        number = features.number if not tags or any(tag.endswith(features.number) for tag in tags) else number
        is_before_consonant = self._determiner and not elision.starts_with_vowel_sound(
            context.parse.get_text(self._determiner.index + 1)
        )
        if self._determiner and self._determiner.text in ("mon", "ton", "son") and is_before_consonant:
            gender = "m"
        return Features("3", features.gender or gender, number)

    def _select_gender(self, lemma: str) -> str:
        """Return the noun's own gender or, for a person, that person's if the noun has the form."""
        morphology, features = self._context.morphology, self._features
        is_person = self._is_person and morphology.has_flag(lemma, LemmaFlag.PERSON)
        if is_person and morphology.get_form(lemma, f"N.{features.agreement}"):
            return features.gender
        return "f" if morphology.has_flag(lemma, LemmaFlag.FEMININE) else "m"

    def _is_partitive(self) -> bool:
        """Return whether the noun is read as a mass: `du courage`, `beaucoup de courage`."""
        parse, determiner = self._context.parse, self._determiner
        if self._features.number != "s":
            return False
        if determiner and determiner.text == "quelque":
            return True
        if determiner and determiner.text in ("du", "la", "l'"):
            article = determiner if determiner.text == "du" else parse.get_word(determiner.index - 1)
            return article is not None and article.text in ("du", "de") and self._is_direct(article)
        index = self._context.unit_words[0].index
        return parse.get_text(index - 1) in ("de", "d'") and parse.get_text(index - 2) in _QUANTIFIERS

    def _is_direct(self, article: Word) -> bool:
        """Return whether the `du` or `de` at `article` is an article, and not a preposition."""
        previous_word = self._context.parse.get_word(article.index - 1)
        follows_preposition = previous_word is not None and previous_word.text in ("avec", "par", "pour", "dans", "sur")
        return follows_preposition or article.upos == "DET" or self._context.head.has_relation("obj")

    def _read_complements(self) -> list[Complement]:
        """Return the complements that the target governs, other than `de` and a noun, which any noun can take."""
        slots = [slot for frame in self._entry.frames for slot in frame if slot.kind != "de"]
        if not slots:
            return []
        complements = read_complements(self._context, [slot.kind for slot in slots])
        return [item for item in complements if any(keeps_marker(item, slot) for slot in slots)][:1]

    def _rewrite_complements(self, rewrite: Rewrite, lemma: str, entry: FrameEntry) -> None:
        (complement,) = self._complements
        frames = [frame for frame in entry.frames if frame and frame[0].kind != "de"]
        if (
            any(keeps_marker(complement, slot) for frame in frames for slot in frame)
            and complement.form is not Form.CLAUSE
        ):
            return
        assignment = assign_slots([complement], frames)
        if assignment and assignment.slots:
            rewrite_complements(self._context, rewrite, lemma, assignment)
            return
        if complement.kind == "à-inf" and self._context.head.has_relation("obj", "nsubj", "root"):
            rewrite.cost += _UNGOVERNED_COST
        elif complement.kind in (*_FREE_PREPOSITIONS, "de-inf", "pour-inf"):
            rewrite.cost += _UNGOVERNED_COST * (3 if complement.kind == "de-inf" else 1)
        elif complement.kind == "à" and self._is_next(complement):
            assignment = assign_slots([complement], [(FrameSlot("de"),)])
            if assignment is None:
                raise MisfitError(describe_misfit(lemma, [complement]))
            rewrite_complements(self._context, rewrite, lemma, assignment)
            rewrite.cost += 3 * _UNGOVERNED_COST
        else:
            raise MisfitError(describe_misfit(lemma, [complement]))

    def _is_next(self, complement: Complement) -> bool:
        """Return whether only adjectives separate the noun from `complement`."""
        start = self._context.unit_words[-1].index + 1
        between = self._context.parse.words[start : complement.marker.index if complement.marker else start]
        return all(word.upos in ("ADJ", "ADV") for word in between)

    @cached_property
    def _gender_change(self) -> GenderChange:
        return change_gender(self._context, self._context.head, self._features)
