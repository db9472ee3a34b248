"""Find what a word agrees with: a modifier's noun, a predicate's subject, a pronoun's antecedent."""

from collections.abc import Iterator
from typing import NamedTuple

from motjuste.languages.fr import elision
from motjuste.languages.fr.context import TargetContext
from motjuste.languages.fr.morphology import AGREEING_TAG_PREFIXES
from motjuste.languages.fr.tags import IMPERATIVE, get_agreement, get_person, get_tense
from motjuste.languages.syntax import Word


class Features(NamedTuple):
    person: str = "3"
    gender: str = ""
    """Empty if the text does not show it."""
    number: str = "s"

    @property
    def agreement(self) -> str:
        """The gender, masculine by default, and the number."""
        return (self.gender or "m") + self.number


def _index_features(texts_by_features: dict[str, str]) -> dict[str, Features]:
    return {
        text: Features(code[0], code[1].strip("?"), code[2])
        for code, texts in texts_by_features.items()
        for text in texts.split()
    }


PRONOUN_FEATURES = _index_features(
    {
        "1?s": "je j' me m' moi",
        "2?s": "tu te t' toi",
        "1?p": "nous",
        "2?p": "vous",
        "3ms": "il on le ce c' cela ça ceci tout rien personne nul quelqu'un chacun aucun un celui celui-ci celui-là "
        "lequel auquel duquel",
        "3fs": "elle la nulle chacune aucune une celle celle-ci celle-là laquelle",
        "3mp": "ils eux tous certains ceux ceux-ci ceux-là lesquels auxquels desquels",
        "3fp": "elles toutes certaines celles celles-ci celles-là lesquelles auxquelles desquelles",
        "3?s": "l' lui",
        "3?p": "les leur",
    }
)
DETERMINER_FEATURES = _index_features(
    {
        "3ms": "le un ce cet du au aucun quel",
        "3fs": "la une cette ma ta sa aucune quelle",
        "3?s": "l' mon ton son notre votre leur chaque",
        "3?p": "les des aux ces mes tes ses nos vos leurs plusieurs quelques",
    }
)
DEFINITE_ARTICLES = {"ms": "le", "fs": "la", "mp": "les", "fp": "les"}
"""By agreement. These are also the direct object pronouns."""
RELATIVE_PRONOUNS = frozenset(
    {"qui", "que", "qu'", "dont", "quoi"} | {text for text in PRONOUN_FEATURES if "quel" in text} - {"quelqu'un"}
)
REFLEXIVE_PRONOUNS = ("se", "s'")
# The reflexive pronoun of these verbs is not their direct object, so their participle does not agree.
INVARIABLE_PARTICIPLE_VERBS = frozenset(
    "accorder acheter approprier attribuer complaire demander dire écrire figurer imaginer jurer mentir nuire offrir "
    "parler permettre plaire procurer promettre rappeler reprocher ressembler rire sourire succéder téléphoner".split()
)
_SUBJECT_CONTROL_VERBS = frozenset({"promettre", "jurer", "sembler", "paraître", "menacer", "passer", "mettre"})
"""The subject of their infinitive is their own subject, although they have an object."""
_NOUN_TAGS = ("NOUN", "PROPN")
_ANTECEDENT_SALIENCE = {"nsubj": 3, "dislocated": 3, "root": 2, "obj": 2, "obl": 1}


def get_pronoun(word: Word) -> str:
    """Return the text of `word` without an enclitic's hyphen: `-t-il` gives `il`."""
    return word.text.removeprefix("-t-").removeprefix("-")


def find_determiner(context: TargetContext, noun: Word) -> Word | None:
    """Return the determiner or contraction that precedes `noun` and its adjectives, whatever the parse's arcs."""
    for word in reversed(context.parse.words[: noun.index]):
        if word.text in DETERMINER_FEATURES or word.upos == "DET":
            return word
        is_link = word.upos in ("CCONJ", "PUNCT") and word.head is not noun and word.head in noun.children
        if word.upos not in ("ADJ", "ADV", "NUM") and word.text not in '«"' and not is_link:
            break
    return None


def get_features(context: TargetContext, word: Word) -> Features:
    """Return the person, gender and number of a noun, a pronoun, or the implicit subject of an imperative."""
    text = get_pronoun(word)
    if text in ("qui", "que", "qu'") and (antecedent := find_relative_antecedent(word)):
        return get_phrase_features(context, antecedent)
    if word.upos not in _NOUN_TAGS and text in PRONOUN_FEATURES:
        return PRONOUN_FEATURES[text]
    if word.upos == "VERB":
        is_imperative = get_tense(word.tag) == IMPERATIVE
        return Features(word.tag[-2], "", word.tag[-1]) if is_imperative else Features("3", "m")
    if (word.upos == "ADV" or text == "plupart") and (noun := word.find_child("nmod", "obl")):
        return get_features(context, noun)
    determiner = find_determiner(context, word)
    features = DETERMINER_FEATURES.get(determiner.text) if determiner else None
    if features and features.gender:
        return features
    tags = context.morphology.get_tags(text, "A." if word.upos == "ADJ" else "N.")
    if not tags or (word.upos == "PROPN" and not features):
        return features or Features()
    agreeing_tags = [tag for tag in tags if features is None or tag.endswith(features.number)]
    gender, number = tuple(get_agreement(context.select_tag(word, agreeing_tags or tags)))
    return Features("3", gender, number)


def find_conjuncts(word: Word) -> list[Word]:
    """Return all the nominals that are coordinated with `word`, including `word`."""
    first = word.head if word.relation == "conj" and word.head else word
    return [first, *(child for child in first.find_children("conj") if child.upos in (*_NOUN_TAGS, "PRON"))]


def get_phrase_features(context: TargetContext, word: Word) -> Features:
    """Return the features of the phrase that `word` heads, which is plural if it is coordinated with `et`."""
    conjuncts = find_conjuncts(word)
    if word is not conjuncts[0] or not any(child.text == "et" for other in conjuncts for child in other.children):
        return get_features(context, word)
    persons, genders, _ = zip(*(get_features(context, other) for other in conjuncts), strict=True)
    return Features(min(persons), "m" if "m" in genders else min(genders), "p")


def find_subject(context: TargetContext, predicate: Word) -> Word | None:
    """Return the subject of `predicate`, which may belong to a governing verb, or the imperative that stands for it."""
    for word in iter_ancestors(predicate):
        if subject := word.find_child("nsubj", "expl:subj", "csubj"):
            return subject
        if get_tense(word.tag) == IMPERATIVE and word.upos == "VERB":
            return word
        if word.head is None:
            break
        if word.relation in ("acl", "amod") and word.tag != "V.W":
            return word.head
        if word.relation == "xcomp" and (controller := _find_controlling_object(context, word, word.head)):
            return controller
        if not word.has_relation("conj", "xcomp", "advcl", "cop", "aux") and word.tag != "V.W" and word.upos == "VERB":
            break
    return None


def iter_ancestors(word: Word | None) -> Iterator[Word]:
    """Yield `word`, then each word above it."""
    while word:
        yield word
        word = word.head


def _find_controlling_object(context: TargetContext, predicate: Word, verb: Word) -> Word | None:
    if not _SUBJECT_CONTROL_VERBS.isdisjoint(context.morphology.get_lemmas(verb.text, "V.")):
        return None
    is_infinitive = predicate.upos == "VERB" or predicate.find_child("cop") is not None
    for child in verb.children:
        is_dative = child.relation == "iobj" or (child.relation == "obl:arg" and get_case(child) == "à")
        is_object = child.relation == "obj" or (is_infinitive and is_dative)
        if is_object and child.text not in (*REFLEXIVE_PRONOUNS, "en", "y"):
            return child
    return None


def get_case(word: Word) -> str:
    """Return the preposition that introduces `word`, or ""."""
    case = word.find_child("case")
    return elision.get_preposition(case.text) if case else ""


def find_relative_antecedent(pronoun: Word) -> Word | None:
    clause = next((word for word in iter_ancestors(pronoun.head) if word.has_relation("acl", "advcl:cleft")), None)
    return clause.head if clause and clause.head and clause.head.index < pronoun.index else None


def find_antecedent(context: TargetContext, pronoun: Word, features: Features) -> Word | None:
    """Return the most salient earlier nominal with `features`. An empty gender or number matches any."""
    best_word, best_salience = None, 0
    for word in context.parse.words[: pronoun.index]:
        is_pronoun = get_pronoun(word) in ("il", "elle", "ils", "elles") and word.relation != "expl:subj"
        # Two arguments of one verb do not corefer, nor does a noun with the subject of its relative clause.
        is_dislocated = any(other.text == "," for other in context.parse.words[word.index : pronoun.index])
        is_bound = word.head is pronoun.head and not is_dislocated
        is_bound |= pronoun.head in word.find_children("acl")
        # The same holds where the pronoun is the implicit subject: `gardant son rythme, il gagne`.
        is_bound |= word.head is not None and word.head.upos == "VERB" and find_subject(context, word.head) is pronoun
        if not (is_pronoun or word.upos in _NOUN_TAGS) or (is_bound and not pronoun.text.startswith(("ce", "mien"))):
            continue
        _, gender, number = get_features(context, word)
        if (gender and features.gender not in ("", gender)) or features.number not in ("", number):
            continue
        # A bare noun is seldom referred to: `un verre de vin`.
        if word.upos == "NOUN" and not find_determiner(context, word):
            continue
        salience = _ANTECEDENT_SALIENCE.get(word.relation.partition(":")[0], 0)
        if salience >= best_salience:
            best_word, best_salience = word, salience
    return best_word


def find_controller(context: TargetContext, word: Word) -> Word | None:
    """Return the word that an adjective, a participle or a determiner agrees with, or None if it is invariable."""
    morphology = context.morphology
    auxiliaries = [morphology.get_auxiliary(child.text) for child in word.find_children("aux", "cop")]
    is_reflexive = any(child.text in REFLEXIVE_PRONOUNS for child in word.children)
    direct_objects = [child for child in word.children if _is_direct_object(child, word)]
    has_indirect_reflexive = is_reflexive and (
        direct_objects
        or not INVARIABLE_PARTICIPLE_VERBS.isdisjoint(morphology.get_lemmas(word.text, "V.K"))
        or word.text in ("fait", "laissé")
    )
    if auxiliaries[-1:] == ["avoir"] or has_indirect_reflexive:
        if any(child.tag == "V.W" for child in word.find_children("xcomp")):
            return None
        return next((child for child in direct_objects if child.index < word.index and child.text != "en"), None)
    if word.head and not auxiliaries and not word.find_child("nsubj"):
        if word.has_relation("det", "amod", "nummod", "nmod", "appos"):
            return word.head
        if word.relation == "conj" and word.head.tag.startswith(AGREEING_TAG_PREFIXES):
            return find_controller(context, word.head)
    return find_subject(context, word)


def _is_direct_object(word: Word, verb: Word) -> bool:
    """This excludes `se`, and includes what parsers often take for a conjunction or a subject."""
    if word.relation == "mark":
        return word.text in ("que", "qu'") and verb.relation == "acl:relcl" and not verb.find_child("obj")
    if word.relation == "nsubj" and any(child.text.startswith("quel") for child in word.find_children("det")):
        return any(child.text in ("-je", "-tu", "-nous", "-vous", "-t-on", "-on") for child in verb.children)
    return word.relation == "obj" and word.text not in REFLEXIVE_PRONOUNS


def resolve_agreement(context: TargetContext, word: Word, text: str, tag: str) -> str:
    """Return the agreement of the adjective or participle `text`, whose form may not mark it: `facile`, `pris`."""
    agreements = set(map(get_agreement, context.morphology.get_tags(text, tag.removesuffix(get_agreement(tag)))))
    # An invariable adjective may be listed only in the masculine singular: `la cuisine thaï`.
    if agreements == {"ms"} and word.relation == "amod" and word.head and word.head.index == word.index - 1:
        return get_features(context, word.head).agreement
    if len(agreements) == 1:
        return agreements.pop()
    determiner = context.parse.get_word(word.index - 1)
    features = DETERMINER_FEATURES.get(determiner.text) if determiner and determiner.upos == "DET" else None
    if features and features.gender and features.agreement in agreements:
        return features.agreement
    if not (controller := find_controller(context, word)):
        return get_agreement(tag)
    person, gender, number = get_features(context, controller)
    if word.relation != "amod":
        person, gender, number = get_phrase_features(context, controller)
    tag_gender, tag_number = tuple(get_agreement(tag))
    if get_pronoun(controller) in ("vous", "on"):
        number = tag_number
    if not gender and person != "3":
        tag_gender = find_speaker_gender(context, controller) or "m"
    agreement = (gender or tag_gender) + number
    return agreement if agreement in agreements or not agreements else get_agreement(tag)


def find_speaker_gender(context: TargetContext, pronoun: Word) -> str:
    """Return the gender that the words agreeing with `je`, `tu`, `nous` or `vous` show, or "" if none does."""
    for word in context.parse.words:
        genders = {get_agreement(tag)[0] for tag in context.morphology.get_tags(word.text, AGREEING_TAG_PREFIXES)}
        if len(genders) == 1 and word.tag.startswith(AGREEING_TAG_PREFIXES) and word.text != "été":
            controller = find_controller(context, word)
            if controller and PRONOUN_FEATURES.get(get_pronoun(controller)) == get_features(context, pronoun):
                return genders.pop()
    return ""


def get_verb_features(tag: str) -> Features:
    person, number = tuple(get_person(tag))
    return Features(person, "", number)
