"""Propagate a noun's change of gender to every word of the sentence that agrees with it."""

from dataclasses import dataclass, field

from motjuste.languages.fr import elision
from motjuste.languages.fr.agreement import (
    DETERMINER_FEATURES,
    PRONOUN_FEATURES,
    RELATIVE_PRONOUNS,
    Features,
    find_antecedent,
    find_conjuncts,
    find_controller,
    find_determiner,
    find_relative_antecedent,
    find_subject,
    get_case,
    get_features,
    get_pronoun,
)
from motjuste.languages.fr.constructions import FORMS_OF_TOUT
from motjuste.languages.fr.context import TargetContext
from motjuste.languages.fr.morphology import AGREEING_TAG_PREFIXES
from motjuste.languages.fr.tags import get_agreement
from motjuste.languages.syntax import Word


def _index_pairs(pairs: str) -> dict[str, dict[str, str]]:
    """Map each form of `masculine/feminine` pairs to its form in each gender."""
    forms = [dict(zip("mf", pair.replace("_", " ").split("/"), strict=True)) for pair in pairs.split()]
    return {text: forms_by_gender for forms_by_gender in forms for text in forms_by_gender.values()}


_DETERMINERS = _index_pairs(
    "le/la un/une ce/cette mon/ma ton/ta son/sa aucun/aucune nul/nulle quel/quelle tel/telle tout/toute "
    "certain/certaine maint/mainte ledit/ladite quels/quelles tels/telles tous/toutes certains/certaines "
    "maints/maintes divers/diverses différents/différentes lesdits/lesdites du/de_la au/à_la"
)
_PRONOUNS = _index_pairs(
    "il/elle eux/elles ils/elles le/la un/une uns/unes aucun/aucune chacun/chacune certains/certaines tous/toutes "
    "quelques-uns/quelques-unes celui/celle ceux/celles celui-ci/celle-ci celui-là/celle-là ceux-ci/celles-ci "
    "ceux-là/celles-là lequel/laquelle lesquels/lesquelles auquel/à_laquelle auxquels/auxquelles duquel/de_laquelle "
    "desquels/desquelles lui-même/elle-même eux-mêmes/elles-mêmes mien/mienne tien/tienne sien/sienne "
    "miens/miennes tiens/tiennes siens/siennes quel/quelle quels/quelles"
)
_STRESSED_PRONOUNS = {"il": "lui", "ils": "eux"}
_PARTITIVE_PRONOUNS = ("un", "aucun", "chacun", "certain", "quelques-un", "lequel", "laquelle", "lesquel")
"""The prefixes of pronouns that take the gender of their complement: `l'une des raisons`."""
_NUMBERLESS_PRONOUNS = ("cel", "ceux", "mien", "tien", "sien", "nôtre", "vôtre")
"""The prefixes of pronouns that take only the gender of their antecedent."""
_IMPERSONAL_FOLLOWERS = frozenset({"y", "faut", "fallait", "faudra", "faudrait", "pleut", "vaut", "suffit"})
_MAX_CHAIN_LENGTH = 8

_DISTANT_COST = 0.1
_ANAPHORA_COST = 0.5
"""For a pronoun, whose antecedent is a guess."""
_DOUBT_COST = 0.5
"""For a word that may agree with the noun although the parse says that it does not."""


@dataclass(slots=True)
class GenderChange:
    words: dict[int, str] = field(default_factory=dict)
    cost: float = 0
    unresolved_word: str = ""
    """An agreeing word whose form in the new gender is unknown."""


def change_gender(context: TargetContext, noun: Word, features: Features) -> GenderChange:
    """Return the changes that `noun`, which has `features`, needs in the opposite gender."""
    return _GenderPropagator(context, noun, features).propagate_gender()


def inflect_adverb_tout(context: TargetContext, index: int, form: str, agreement: str) -> dict[int, str]:
    """Return the change to an adverb `tout` before the adjective `form` at `index`: `toute petite`, `tout émue`."""
    word = context.parse.get_word(index - 1)
    if not word or word.upos != "ADV" or word.text not in FORMS_OF_TOUT:
        return {}
    is_variable = agreement[0] == "f" and not elision.starts_with_vowel_sound(form)
    return {word.index: {"fs": "toute", "fp": "toutes"}[agreement] if is_variable else "tout"}


class _GenderPropagator:
    def __init__(self, context: TargetContext, noun: Word, features: Features) -> None:
        self._context, self._noun, self._features = context, noun, features
        self._new_gender = "f" if features.gender == "m" else "m"
        first_word = context.unit_words[0]
        determiner = find_determiner(context, first_word)
        start = determiner.index if determiner else first_word.index
        if determiner and context.parse.get_text(start - 1) in FORMS_OF_TOUT:
            start -= 1
        self._premodifiers = context.parse.words[start : first_word.index]

    def propagate_gender(self) -> GenderChange:
        context, change = self._context, GenderChange()
        last_local_index = context.unit_words[-1].index
        for word in context.parse.words:
            if word in context.unit_words or not self._can_agree(word):
                continue
            cost = self._trace_to_noun(word)
            if cost is None and word.index < self._noun.index:
                continue
            form = self._inflect_word(word)
            if cost is None:
                if form != word.text and self._is_doubtful(word):
                    change.cost = max(change.cost, _DOUBT_COST)
                continue
            is_local = word in self._premodifiers or word.index <= last_local_index + 2
            last_local_index = max(last_local_index, word.index) if is_local else last_local_index
            if not form:
                change.unresolved_word = word.text
            elif form != word.text:
                change.words[word.index] = form
                change.words |= inflect_adverb_tout(context, word.index, form, self._get_new_agreement(word))
                change.cost = max(change.cost, cost, 0 if is_local else _DISTANT_COST)
        return change

    def _can_agree(self, word: Word) -> bool:
        if word in self._premodifiers:
            return word.upos not in ("ADV", "CCONJ", "PUNCT")
        if word.upos in ("DET", "PRON", "NUM") or word.text in RELATIVE_PRONOUNS:
            return True
        is_participle = word.tag.startswith("V.K") and word.text != "été"
        return word.upos == "ADJ" or is_participle or word.text in _PRONOUNS

    def _trace_to_noun(self, word: Word) -> float | None:
        """Return the cost of the chain of agreement from `word` to the noun, or None if the chain ends elsewhere."""
        if word in self._premodifiers:
            return 0
        cost, is_plural = 0.0, self._get_new_agreement(word).endswith("p")
        for _ in range(_MAX_CHAIN_LENGTH):
            controller, step_cost = self._find_source(word)
            if controller is None:
                return None
            cost = max(cost, step_cost)
            conjuncts = find_conjuncts(controller) if controller.upos in ("NOUN", "PROPN") else [controller]
            agrees_with_all = self._features.number == "s" or (word.relation != "amod" and controller is conjuncts[0])
            if self._noun in conjuncts and len(conjuncts) > 1 and is_plural and agrees_with_all:
                # The agreement of coordinated nouns is feminine only if they all are.
                others = (get_features(self._context, other) for other in conjuncts if other is not self._noun)
                return cost if all(features.gender == "f" for features in others) else None
            if controller in self._context.unit_words:
                return cost
            if controller.upos in ("NOUN", "PROPN") and controller.text not in _PRONOUNS:
                return None
            word = controller
        return None

    def _find_source(self, word: Word) -> tuple[Word | None, float]:
        """Return the word from which `word` takes its gender, and the cost of relying on that."""
        context, text = self._context, get_pronoun(word)
        if text in ("le", "la") and context.parse.get_text(word.index + 1) in ("plus", "moins", "mieux"):
            following_words = context.parse.words[word.index + 2 :]
            adjective = next((other for other in following_words if other.upos != "ADV"), None)
            return (adjective if adjective and adjective.tag.startswith(AGREEING_TAG_PREFIXES) else None), 0
        if word.has_relation("det", "nummod") or word.relation == "fixed":
            return word.head, 0
        complement = next((child for child in word.find_children("nmod", "obl") if _is_partitive(child)), None)
        is_nominal = word.upos == "ADJ" and word.relation != "amod" and word.find_child("det")
        if complement and (text.startswith(_PARTITIVE_PRONOUNS) or is_nominal):
            return complement, 0
        if text in RELATIVE_PRONOUNS:
            return find_relative_antecedent(word), 0
        if text.startswith(_NUMBERLESS_PRONOUNS) and word.upos != "VERB":
            return self._find_demonstrative_source(word)
        if word.upos != "PRON" and text not in PRONOUN_FEATURES:
            return self._find_modifier_source(word), 0
        if word.head and word.text.startswith("-") and (subject := word.head.find_child("nsubj")) not in (None, word):
            return subject, 0
        if text in ("tous", "toutes", "chacun", "chacune") or "-même" in text:
            is_floating = word.head is not None and not word.has_relation("nsubj", "obj")
            return (word.head if word.head is self._noun else find_subject(context, word) if is_floating else None), 0
        if text in ("un", "une") and word.find_child("cop"):
            return None, 0
        following_texts = {context.parse.get_text(word.index + offset) for offset in (1, 2)}
        is_impersonal = text == "il" and (word.has_relation("expl") or following_texts & _IMPERSONAL_FOLLOWERS)
        if text in ("il", "elle", "ils", "elles", "eux", "le", "la", "l'", "les") and not is_impersonal:
            return find_antecedent(context, word, PRONOUN_FEATURES[text]), _ANAPHORA_COST
        return None, 0

    def _find_demonstrative_source(self, word: Word) -> tuple[Word | None, float]:
        features = get_features(self._context, word)
        # `celui qui` often means a person, with no antecedent.
        is_generic = self._context.parse.get_text(word.index + 1) == "qui" and not word.find_child("cop")
        if is_generic:
            return None, 0
        subject = word.find_child("nsubj")
        if subject and subject.upos == "NOUN" and get_features(self._context, subject).gender == features.gender:
            return subject, 0
        return find_antecedent(self._context, word, features._replace(number="")), _ANAPHORA_COST / 2

    def _find_modifier_source(self, word: Word) -> Word | None:
        """Return the parse's controller or, if the form of `word` contradicts it, the nearest noun that it fits."""
        context = self._context
        controller = find_controller(context, word)
        agreements = self._get_agreements(word)
        # A participle that is not in the masculine singular agrees with something.
        if not agreements or (controller is None and ("ms" in agreements or word.upos != "VERB")):
            return controller
        if controller:
            _, gender, number = get_features(context, controller)
            is_coordinated = len(find_conjuncts(controller)) > 1
            if is_coordinated or any(other[1] == number and gender in ("", other[0]) for other in agreements):
                return controller
        nouns = (other for other in reversed(context.parse.words[: word.index]) if other.upos == "NOUN")
        return next((noun for noun in nouns if get_features(context, noun).agreement in agreements), None)

    def _is_doubtful(self, word: Word) -> bool:
        """Return whether `word` has the noun's agreement, and no adjacent noun or own subject explains that."""
        if word.upos not in ("ADJ", "VERB") or self._features.agreement not in self._get_agreements(word):
            return False
        controller = find_controller(self._context, word)
        if controller is None:
            return self._features.agreement != "ms" or not word.find_child("aux")
        if controller.head is word:
            return False
        between = self._context.parse.words[controller.index + 1 : word.index]
        return any(other.upos not in ("ADJ", "ADV", "CCONJ") for other in between)

    def _get_agreements(self, word: Word) -> list[str]:
        return list(map(get_agreement, self._context.morphology.get_tags(word.text, AGREEING_TAG_PREFIXES)))

    def _get_new_agreement(self, word: Word) -> str:
        if features := PRONOUN_FEATURES.get(get_pronoun(word)):
            return self._new_gender + features.number
        numbers = {agreement[1] for agreement in self._get_agreements(word) if agreement[0] == self._features.gender}
        if len(numbers) == 1:
            return self._new_gender + numbers.pop()
        # `précieux` does not mark number, and has its own in `le plus précieux des métaux`.
        determiner = word.find_child("det")
        features = DETERMINER_FEATURES.get(determiner.text) if determiner else None
        return self._new_gender + (features or self._features).number

    def _inflect_word(self, word: Word) -> str:
        """Return `word` in the new gender, or "" if that form is unknown."""
        text = get_pronoun(word)
        full_form = elision.get_full_form(text)
        is_determiner = word in self._premodifiers or word.upos == "DET"
        if forms := (_DETERMINERS if is_determiner else _PRONOUNS).get(full_form):
            form = forms[self._new_gender]
            if not word.has_relation("nsubj", "expl"):
                form = _STRESSED_PRONOUNS.get(form, form)
            return word.text.removesuffix(text) + form
        if word.upos not in ("ADJ", "VERB"):
            return word.text
        form = self._context.morphology.change_agreement(word.text, self._get_new_agreement(word))
        return form or ("" if word.text.isalpha() else word.text)


def _is_partitive(noun: Word) -> bool:
    """Return whether `noun` is the plural complement in `l'une des raisons` or `la plus simple de ces méthodes`."""
    return get_case(noun) == "de" and noun.tag.endswith("p")
