"""Analyze a verb's group: its auxiliaries, clitics, subject, voice, and the tense of an ambiguous form."""

import re
from collections.abc import Sequence

from motjuste.languages.fr import elision
from motjuste.languages.fr.agreement import (
    PRONOUN_FEATURES,
    Features,
    find_subject,
    get_phrase_features,
    get_pronoun,
    get_verb_features,
    resolve_agreement,
)
from motjuste.languages.fr.complements import find_first_verb
from motjuste.languages.fr.constructions import CLAUSE_STARTS
from motjuste.languages.fr.context import TargetContext
from motjuste.languages.fr.government import NEGATIONS
from motjuste.languages.fr.tags import ADJECTIVE, FINITE_TAGS, IMPERATIVE, SUBJUNCTIVE_TENSES, get_person, get_tense
from motjuste.languages.fr.verb_lemmas import Verb, load_verb
from motjuste.languages.syntax import Word

CLITICS = frozenset("le la l' les lui leur y en me m' te t' se s' nous vous".split())
REFLEXIVE_BY_PERSON = {"1s": "me", "2s": "te", "1p": "nous", "2p": "vous", "3s": "se", "3p": "se"}

_SUBJECT_PRONOUNS = frozenset("je j' tu il elle on nous vous ils elles ce c' cela ça".split())
_ENCLITIC_FORMS = {"moi": "me", "toi": "te"}
_SUBJUNCTIVE_CONJUNCTION = re.compile(
    r"\b(?:pour|afin|bien|avant|sans|pourvu|condition|moins|(?:à|de) ce|quoi|sorte|peur|attendant|façon) qu[e']\Z"
    r"|\bquoiqu[e']\Z"
)
_SUBJUNCTIVE_NOUNS = ("temps", "peur", "besoin", "envie", "dommage", "mieux", "hâte")
_PAST_MARKER = re.compile(r"\b(?:1\d{3}|20\d\d|soudain|aussitôt|lendemain|jadis)\b")


def get_clitic(word: Word) -> str:
    """Return the proclitic full form of an object pronoun: `-moi` and `m'` give `me`. `l'` is left as it is."""
    text = get_pronoun(word)
    return text if text == "l'" else _ENCLITIC_FORMS.get(text) or elision.get_full_form(text)


class VerbGroup:
    def __init__(self, context: TargetContext, verb: Verb) -> None:
        self._context = context
        self.word = word = context.unit_words[0]
        morphology = context.morphology
        participle_tags = morphology.get_tags(word.text, "V.K") or self._read_misspelled_participle()
        self.auxiliaries = self._find_auxiliaries(word) if participle_tags else []
        self.tag = participle_tags[0] if self.auxiliaries and not context.tag.startswith("V.K") else context.tag
        self.first_verb = self.auxiliaries[0] if self.auxiliaries else word
        """The word that carries the tense and the clitics."""
        self.first_tag = self.tag
        if self.auxiliaries:
            self.first_tag = context.select_tag(self.first_verb, morphology.get_tags(self.first_verb.text, "V."))

        self.proclitics = self._find_proclitics()
        self.enclitics = self._find_enclitics()
        start = self.proclitics[0].index if self.proclitics else self.first_verb.index
        self.is_negated = self._is_negated(start)
        self._previous_index = start - 1 - (context.parse.get_text(start - 1) in ("ne", "n'"))
        self.subject_word = self._find_subject_pronoun()
        if not self.subject_word and (subject := find_subject(context, word)) not in self.enclitics:
            self.subject_word = subject
        self.inverted_subject = self.subject_word if self.subject_word in self.enclitics else None
        self.proclitics = [clitic for clitic in self.proclitics if clitic is not self.subject_word]
        self.enclitics = [clitic for clitic in self.enclitics if clitic is not self.subject_word]
        self.subject = get_phrase_features(context, self.subject_word) if self.subject_word else Features()
        if self.first_tag in FINITE_TAGS:
            self.first_tag = self._disambiguate_tag(verb)
            self.subject = get_verb_features(self.first_tag)._replace(gender=self.subject.gender)
            self.tag = self.tag if self.auxiliaries else self.first_tag
        self.reflexive = self._find_reflexive(verb)

        self.shares_auxiliary = False
        """Whether a coordinated participle has the same auxiliary, which therefore cannot change."""
        auxiliaries = self.auxiliaries
        if self.is_participle:
            if not auxiliaries and word.relation == "conj" and word.head and word.head.tag.startswith("V.K"):
                auxiliaries = self._find_auxiliaries(word.head)
            conjuncts = (other for other in word.find_children("conj") if other.tag.startswith("V.K"))
            has_bare_conjunct = any(not other.find_child("aux", "cop") for other in conjuncts)
            self.shares_auxiliary = bool(auxiliaries) and (has_bare_conjunct or not self.auxiliaries)
        self.auxiliary = morphology.get_auxiliary(auxiliaries[-1].text) if auxiliaries else ""
        is_active = self.auxiliary == "avoir" or self.reflexive is not None or verb.takes_etre
        has_agent = word.find_child("obl:agent") is not None or len(auxiliaries) > 1
        self.is_passive = self.is_participle and (not is_active or (has_agent and self.auxiliary != "avoir"))
        if self.is_participle and self.auxiliary != "avoir":
            self.tag = f"V.K.{resolve_agreement(context, word, word.text, self.tag)}"

    @property
    def is_participle(self) -> bool:
        return self.tag.startswith("V.K")

    @property
    def takes_enclitics(self) -> bool:
        has_ne = self._context.parse.get_text(self._previous_index + 1) in ("ne", "n'")
        return get_tense(self.first_tag) == IMPERATIVE and not has_ne

    @property
    def clitics(self) -> list[Word]:
        return [*self.proclitics, *self.enclitics]

    def _read_misspelled_participle(self) -> list[str]:
        """Return the participle's tag for a homophone that follows an auxiliary: `ont réunit`, `s'est sacrifier`."""
        previous_words = reversed(self._context.parse.words[: self.word.index])
        word = next((word for word in previous_words if word.upos != "ADV"), None)
        # `a` may itself be a misspelled `à`.
        if not word or word not in self.word.find_children("aux") or (word.text, self.word.text[-1]) == ("a", "r"):
            return []
        return ["V.K.ms"] if self._context.morphology.get_auxiliary(word.text) else []

    def _find_auxiliaries(self, participle: Word) -> list[Word]:
        get_auxiliary = self._context.morphology.get_auxiliary
        auxiliaries = [child for child in participle.find_children("aux", "cop") if child.index < participle.index]
        if auxiliaries := [auxiliary for auxiliary in auxiliaries if get_auxiliary(auxiliary.text)]:
            return auxiliaries
        if not self._context.tag.startswith("V.K"):
            return []
        for word in reversed(self._context.parse.words[: participle.index]):
            if get_auxiliary(word.text) and word.upos in ("AUX", "VERB"):
                auxiliaries.insert(0, word)
            elif word.upos != "ADV" and word.text not in ("tout", "tous", "rien") and word.text[0] != "-":
                break
        return auxiliaries

    def _find_proclitics(self) -> list[Word]:
        if self.first_tag.startswith("V.K"):
            return []
        words = self._context.parse.words
        start = self.first_verb.index
        while start and words[start - 1].text in CLITICS:
            word = words[start - 1]
            # The `en` of a gerund is a preposition, and `lui` in `pour lui est` is its complement.
            is_object_of_preposition = self.first_tag in FINITE_TAGS and word.find_child("case")
            if (word.text == "en" and self.first_tag == "V.G" and word.upos != "PRON") or is_object_of_preposition:
                break
            start -= 1
        return list(words[start : self.first_verb.index])

    def _find_enclitics(self) -> list[Word]:
        enclitics: list[Word] = []
        for word in self._context.parse.words[self.first_verb.index + 1 :]:
            is_enclitic = word.text[0] == "-" and word.text[1:2].isalpha()
            if not is_enclitic and not (enclitics and elision.is_elided(enclitics[-1].text)):
                break
            enclitics.append(word)
        return enclitics

    def _is_negated(self, start: int) -> bool:
        parse = self._context.parse
        previous_texts = {parse.get_text(start - 1), parse.get_text(start - 2)}
        following_texts = {word.text for word in parse.words[self.first_verb.index + 1 :][:3]}
        return bool(previous_texts & {"ne", "n'"} and (previous_texts | following_texts) & NEGATIONS)

    def _find_subject_pronoun(self) -> Word | None:
        """Return a subject pronoun next to a finite verb, which is more reliable than the parse."""
        if self.first_tag not in FINITE_TAGS:
            return None
        context = self._context
        tags = context.morphology.get_tags(self.first_verb.text, FINITE_TAGS)
        previous_word = context.parse.get_word(self._previous_index)
        pronoun = get_pronoun(self.enclitics[0]) if self.enclitics else ""
        is_object = pronoun in ("nous", "vous") and not self.proclitics and self._has_object_enclitic(tags)
        if pronoun in _SUBJECT_PRONOUNS and not is_object:
            return self.enclitics[0]
        if previous_word and previous_word.text in _SUBJECT_PRONOUNS and not previous_word.find_child("case"):
            return previous_word
        first_clitic = self.proclitics[0] if self.proclitics else None
        if first_clitic and first_clitic.text in ("nous", "vous") and first_clitic.index == self._previous_index + 1:
            person, _, number = PRONOUN_FEATURES[first_clitic.text]
            if person + number in map(get_person, tags) and context.parse.get_text(self._previous_index) != "qui":
                return first_clitic
        return None

    def _has_object_enclitic(self, tags: Sequence[str]) -> bool:
        """Return whether the `-nous` or `-vous` after the verb is an object: `asseyez-vous`, `suivez-nous`."""
        person, _, number = PRONOUN_FEATURES[get_pronoun(self.enclitics[0])]
        if person + number not in map(get_person, tags):
            return True
        following_words = self._context.parse.words[self.word.index :]
        terminator = next((word.text for word in following_words if word.text in ".!?"), "")
        is_question = terminator == "?" or self._context.parse.get_text(self._previous_index) in ("aussi", "peut-être")
        return not is_question and not self.auxiliaries and IMPERATIVE in map(get_tense, tags)

    def _find_reflexive(self, verb: Verb) -> Word | None:
        own_pronoun = REFLEXIVE_BY_PERSON[self.subject.person + self.subject.number]
        for clitic in self.clitics:
            text = get_clitic(clitic)
            if text in ("se", own_pronoun):
                return clitic
            # An infinitive may have no subject to compare with: `merci de vous inscrire`.
            is_lexical = not verb.frames or clitic.relation == "expl:pv"
            if text in REFLEXIVE_BY_PERSON.values() and self.first_tag not in FINITE_TAGS and is_lexical:
                self.subject = PRONOUN_FEATURES[text]
                return clitic
        return None

    def _disambiguate_tag(self, verb: Verb) -> str:
        """Choose among the listed tags of the finite verb. A form such as `parle` has five."""
        context, predicted_tag = self._context, self.first_tag
        analyses = context.morphology.get_analyses(self.first_verb.text, FINITE_TAGS)
        tags = [tag for tag, lemma in analyses if lemma == verb.head] or [tag for tag, _ in analyses]
        if len(tags) <= 1:
            return tags[0] if tags else predicted_tag
        subject = self.subject_word
        is_pronoun = subject is not None and get_pronoun(subject) in _SUBJECT_PRONOUNS
        starts_clause = context.parse.get_text(self._previous_index) in CLAUSE_STARTS
        has_subject = is_pronoun or (subject is not None and subject.upos != "VERB" and not starts_clause)
        expects_imperative = bool(self.enclitics) or (not has_subject and (starts_clause or subject is not None))
        expects_subjunctive = not self.inverted_subject and self._expects_subjunctive()
        tenses = set(map(get_tense, tags))
        expected_tense = "J" if {"P", "J"} <= tenses and self._is_past_narrative(predicted_tag) else "P"

        def get_priority(tag: str) -> tuple[bool, ...]:
            """Return the criteria that `tag` meets, most important first."""
            tense, person = get_tense(tag), get_person(tag)
            return (
                (tense == IMPERATIVE) == expects_imperative,
                has_subject and person[0] == self.subject.person,
                (tense in SUBJUNCTIVE_TENSES) == expects_subjunctive,
                tense == expected_tense,
                tag == predicted_tag,
                person == "3s",
            )

        return max(tags, key=get_priority)

    def _expects_subjunctive(self) -> bool:
        context, clause = self._context, self.word
        while clause.head and (
            clause.has_relation("cop") or (clause.relation == "conj" and not clause.find_child("mark"))
        ):
            clause = clause.head
        if clause.relation == "acl:relcl":
            return False
        markers = (word for marker in clause.find_children("mark") for word in marker.iter_subtree())
        conjunction = next((word for word in markers if word.text.endswith(("que", "qu'"))), None)
        if conjunction is None:
            return False
        if _SUBJUNCTIVE_CONJUNCTION.search(context.slot.sentence.text[: conjunction.span[1]].lower()):
            return True
        if conjunction.text not in ("que", "qu'"):
            return False
        if conjunction.index == 0 or context.parse.get_text(conjunction.index - 1) in _SUBJUNCTIVE_NOUNS:
            return True
        previous_words = reversed(context.parse.words[: conjunction.index])
        adjacent_governor = next((word for word in previous_words if word.upos in ("VERB", "ADJ", "NOUN")), None)
        for governor in (clause.head if clause.has_relation("ccomp", "csubj") else None, adjacent_governor):
            if governor and (moods := self._get_governed_moods(governor)):
                is_ambiguous = len(set(moods)) > 1 and moods[0] == "ind"
                return get_tense(self.first_tag) in SUBJUNCTIVE_TENSES if is_ambiguous else moods[0] == "subj"
        return False

    def _get_governed_moods(self, word: Word) -> list[str]:
        """Return the mood of each clause in the frames of `word`."""
        context = self._context
        frames = []
        for lemma in context.morphology.get_lemmas(word.text, "V.")[:1] if word.upos == "VERB" else ():
            verb = load_verb(context.frames, lemma)
            frames += [*verb.frames, *verb.reflexive_frames]
        for lemma in context.morphology.get_lemmas(word.text, "A.")[:1]:
            entry = context.frames.get_entry(lemma, ADJECTIVE)
            frames += entry.frames if entry else ()
        kinds = (slot.kind.removeprefix("il-") for frame in frames for slot in frame)
        return [kind for kind in kinds if kind in ("ind", "subj")]

    def _is_past_narrative(self, predicted_tag: str) -> bool:
        """Return whether a form such as `finit` is a simple past, judging by the sentence's other verbs."""
        context = self._context
        other_tenses = [
            set(map(get_tense, context.morphology.get_tags(verb.text, FINITE_TAGS)))
            for verb in context.parse.words
            if verb.upos in ("VERB", "AUX") and verb is not self.first_verb and find_first_verb(verb) is verb
        ]
        if {"J"} in other_tenses:
            return True
        has_present = any("P" in tenses and "J" not in tenses for tenses in other_tenses)
        has_past_marker = {"I"} in other_tenses or _PAST_MARKER.search(context.slot.sentence.text.lower()) is not None
        is_incise = self.inverted_subject is not None and self.word.has_relation("parataxis")
        return get_tense(predicted_tag) == "J" and (is_incise or (has_past_marker and not has_present))
