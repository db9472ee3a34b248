"""Inflectional paradigms of French lemmas from Lefff, with genders from a corpus where Lefff leaves them open."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import product

from wordfreq import word_frequency

from motjuste.languages.fr.tags import AGREEMENTS, TAGS, get_agreement
from motjuste.languages.fr.verb_lemmas import VerbLemma
from tools.lexicons import ADJ, ADV, NOUN, VERB, Paradigm

LEMMA_PATTERN = re.compile(r"[a-zà-ÿœæ]+(?:(?:[ -]|')[a-zà-ÿœæ]+)*")
POS_LETTERS = "NVAR"
"""The first letter of the tags of each part of speech."""

_POS_BY_CATEGORY = {"nc": NOUN, "v": VERB, "adj": ADJ, "adv": ADV, "advneg": ADV, "clneg": ADV}
_UNCOUNTED_CATEGORIES = ("np", "auxEtre", "auxAvoir")
_FUNCTION_WORD_WEIGHT = 20
"""A function word counts as this many homographs, since it accounts for most occurrences of its form."""
_MISSING_LEFFF_LINES = (
    "si\tadv\tsi\t",
    "que\tadv\tque\t",
    "qu'\tadv\tque\t",
    "super\tadv\tsuper\t",
    "m\tnc\tmètre\tm",
)
_MIN_UNABBREVIATED_LENGTH_RATIO = 0.7

_PREPOSITION = re.compile(r"(?:(?:de|du|des|à|au|aux|en|sans|sur|sous|par|pour|hors|dans|comme) |d')")
_PRENOMINAL_ADJECTIVES = ("petit", "grand", "jeune", "bon", "bonne", "mauvais", "beau", "vieux", "haut")
_FEMININE_ADJECTIVE_SUFFIXES = {"eux": "euse", "if": "ive", "el": "elle", "e": "e", "é": "ée", "nt": "nte"}
_GENDER_BY_DETERMINER = dict.fromkeys(("le", "un", "du", "au", "ce", "cet"), "m")
_GENDER_BY_DETERMINER |= dict.fromkeys(("la", "une", "cette"), "f")
_DETERMINER_AND_NOUN = re.compile(rf"\b({'|'.join(_GENDER_BY_DETERMINER)}) (?=([a-zà-ÿœ-]+))")
_FEMININE_NOUN_SUFFIX = re.compile(r"(?:ion|té|tte|[ae]nce|ure|ie|ée|ade|ude|ine|lle|sse|ise)$")
_PERSON_SUFFIX = re.compile(r"(?:iste|logue|naute|phone|crate|iatre|phile|phobe|[nt]aire|graphe|peute)$")
# These match _PERSON_SUFFIX, but do not denote people.
_INANIMATE_NOUNS = (
    "commentaire documentaire inventaire paragraphe téléphone dictionnaire questionnaire liste piste".split()
)
# Lefff lists these with one gender or none, although they denote people of either sex.
_EPICENE_NOUNS = """adepte adulte adversaire agent ancêtre arbitre architecte athlète auteur cadre camarade chef
cinéaste collègue commissaire complice comptable concierge disciple docteur écrivain élève enfant esclave garde gosse
guide ingénieur interprète juge libraire maire malade médecin membre ministre peintre philosophe pilote poète pote prof
professeur responsable stagiaire témoin""".split()


def normalize_spelling(text: str) -> str:
    """Straighten apostrophes, and write `oe` as `œ` where it is a ligature."""
    return re.sub(r"oe(?=u|il|d[èe]m|no|soph|strog|cum)|(?<=^f)oe(?=t)", "œ", text.replace("’", "'"))


@cache
def get_frequency(form: str) -> float:
    return word_frequency(form, "fr")


def select_spelling(spellings: list[str]) -> str:
    """Return the most frequent full spelling. Lefff also lists abbreviated and elided ones: `km`, `grand'`."""
    min_length = _MIN_UNABBREVIATED_LENGTH_RATIO * max(map(len, spellings))
    return max(spellings, key=lambda form: (len(form) >= min_length and not form.endswith("'"), get_frequency(form)))


class Morphology:
    def __init__(self, lefff: str, corpus_texts: Iterable[str]) -> None:
        self.listed_paradigms: dict[tuple[str, int], Paradigm] = defaultdict(lambda: defaultdict(list))
        """Lefff's paradigms, by lemma and part of speech."""
        self.homograph_counts: Counter[str] = Counter()
        """The number of lemmas that have each form."""
        self._parse_lefff(lefff)
        self._add_feminine_epicene_forms()
        self._remove_clipped_forms()
        self.listed_paradigms = {entry: dict(paradigm) for entry, paradigm in self.listed_paradigms.items() if paradigm}
        self._gender_counts = Counter(
            (noun, _GENDER_BY_DETERMINER[determiner])
            for text in corpus_texts
            for determiner, noun in _DETERMINER_AND_NOUN.findall(text)
        )

    def build_paradigm(self, lemma: str, pos: int) -> Paradigm:
        """Return the paradigm of `lemma`, which is empty if it is unknown. A verb phrase has that of its verb alone."""
        is_phrase = " " in lemma
        if (lemma, pos) in self.listed_paradigms and not (pos == VERB and is_phrase):
            return self.listed_paradigms[lemma, pos]
        if pos == VERB:
            return self.listed_paradigms.get((VerbLemma.from_text(lemma).head, VERB), {})
        if pos == ADV:
            return {"R": [lemma]} if is_phrase or (get_frequency(lemma) and lemma.endswith("ment")) else {}
        if is_phrase:
            return self._build_phrase_paradigm(lemma, pos)
        return _build_regular_adjective_paradigm(lemma) if pos == ADJ and get_frequency(lemma) else {}

    def is_feminine(self, noun: str) -> bool:
        """Return whether the default gender of `noun` is feminine: by Lefff, then by the corpus, then by its suffix."""
        paradigm = self.build_paradigm(noun, NOUN)
        tags = [tag for tag, spellings in paradigm.items() if noun in spellings] or paradigm
        genders = {get_agreement(tag)[0] for tag in tags}
        if len(genders) == 1:
            return genders == {"f"}
        head = noun.split()[0]
        feminine_count, masculine_count = self._gender_counts[head, "f"], self._gender_counts[head, "m"]
        if feminine_count != masculine_count:
            return feminine_count > masculine_count
        return _FEMININE_NOUN_SUFFIX.search(head) is not None

    def is_person(self, noun: str) -> bool:
        """Return whether `noun` takes the gender of its referent."""
        head = noun.split()[0]
        if head in _EPICENE_NOUNS:
            return True
        paradigm = self.listed_paradigms.get((head, NOUN), {})
        if "N.ms" not in paradigm or "N.fs" not in paradigm or head in _INANIMATE_NOUNS:
            return False
        if paradigm["N.ms"] != paradigm["N.fs"] or _PERSON_SUFFIX.search(head):
            return True
        # A nominalized adjective denotes a person, unless it is nearly always feminine: `la logique`.
        is_mostly_feminine = self._gender_counts[head, "f"] > 3 * self._gender_counts[head, "m"]
        return (head, ADJ) in self.listed_paradigms and not is_mostly_feminine

    def _parse_lefff(self, lefff: str) -> None:
        participle_paradigms = defaultdict(lambda: defaultdict(list))
        counted_analyses = set()
        for line in [*lefff.splitlines(), *_MISSING_LEFFF_LINES]:
            form, category, lemma, features = map(normalize_spelling, line.split("\t"))
            is_content_word = category in _POS_BY_CATEGORY
            if category not in _UNCOUNTED_CATEGORIES and (form, lemma, is_content_word) not in counted_analyses:
                counted_analyses.add((form, lemma, is_content_word))
                self.homograph_counts[form] += 1 if is_content_word else _FUNCTION_WORD_WEIGHT
            if is_content_word and LEMMA_PATTERN.fullmatch(form.removesuffix("'")) and LEMMA_PATTERN.fullmatch(lemma):
                pos = _POS_BY_CATEGORY[category]
                # Lefff lists the adjective `assise` under the verb `asseoir`. Its lemma here is `assis`.
                is_participle = pos == ADJ and features.startswith("K")
                paradigm = participle_paradigms[lemma] if is_participle else self.listed_paradigms[lemma, pos]
                for tag in _convert_features(pos, features):
                    paradigm[tag].append(form)
        for paradigm in participle_paradigms.values():
            if "A.ms" in paradigm:
                self.listed_paradigms.setdefault((paradigm["A.ms"][0], ADJ), paradigm)

    def _add_feminine_epicene_forms(self) -> None:
        for lemma in _EPICENE_NOUNS:
            if lemma.endswith("e"):
                self.listed_paradigms[lemma, NOUN].update({"N.fs": [lemma], "N.fp": [f"{lemma}s"]})

    def _remove_clipped_forms(self) -> None:
        """Remove a noun's clippings that are lemmas themselves: `champ` is rarely short for `champagne`."""
        for (lemma, pos), paradigm in self.listed_paradigms.items():
            if pos == NOUN:
                for tag, spellings in paradigm.items():
                    paradigm[tag] = [form for form in spellings if not self._is_clipping(form, lemma)]

    def _is_clipping(self, form: str, lemma: str) -> bool:
        return 2 < len(form) < len(lemma) - 1 and (form, NOUN) in self.listed_paradigms

    def _build_phrase_paradigm(self, lemma: str, pos: int) -> Paradigm:
        """Inflect a noun or adjective phrase by making its first word and its remainder agree."""
        if pos == ADJ and _PREPOSITION.match(lemma):
            return {f"A.{agreement}": [lemma] for agreement in AGREEMENTS}
        first_word, _, remainder = lemma.partition(" ")
        # The possible parts of speech of the two parts. None is an invariable part.
        if _PREPOSITION.match(remainder):
            structures = [(pos, None)]
        elif pos == ADJ:
            structures = [(None, ADJ)] if (first_word, ADV) in self.listed_paradigms else []
        elif first_word in _PRENOMINAL_ADJECTIVES:
            structures = [(ADJ, NOUN), (NOUN, ADJ)]
        else:
            structures = [(NOUN, ADJ), (ADJ, NOUN)]
        for first_pos, remainder_pos in structures:
            first_forms = self._get_forms_by_agreement(first_word, first_pos)
            remainder_forms = self._get_forms_by_agreement(remainder, remainder_pos)
            paradigm = {
                f"{POS_LETTERS[pos]}.{agreement}": [f"{first_forms[agreement]} {remainder_forms[agreement]}"]
                for agreement in AGREEMENTS
                if agreement in first_forms and agreement in remainder_forms
            }
            if [lemma] in paradigm.values():
                return paradigm
        return {}

    def _get_forms_by_agreement(self, word: str, pos: int | None) -> dict[str, str]:
        if pos is None:
            return dict.fromkeys(AGREEMENTS, word)
        lemma = word if (word, pos) in self.listed_paradigms else self._lemmas_by_form.get((word, pos))
        paradigm = self.listed_paradigms.get((lemma, pos), {})
        return {get_agreement(tag): select_spelling(spellings) for tag, spellings in paradigm.items()}

    @cached_property
    def _lemmas_by_form(self) -> dict[tuple[str, int], str]:
        """The lemma of each (form, part of speech), for nouns and adjectives."""
        return {
            (form, pos): lemma
            for (lemma, pos), paradigm in self.listed_paradigms.items()
            if pos in (NOUN, ADJ)
            for spellings in paradigm.values()
            for form in spellings
        }


def _build_regular_adjective_paradigm(lemma: str) -> Paradigm:
    for suffix, feminine_suffix in _FEMININE_ADJECTIVE_SUFFIXES.items():
        if lemma.endswith(suffix):
            feminine = lemma.removesuffix(suffix) + feminine_suffix
            plural = lemma if suffix == "eux" else f"{lemma}s"
            return {"A.ms": [lemma], "A.mp": [plural], "A.fs": [feminine], "A.fp": [f"{feminine}s"]}
    return {}


def _convert_features(pos: int, features: str) -> list[str]:
    """Expand a Lefff feature string, which merges a form's analyses (`PS13s`) and omits unconstrained features."""
    if pos == ADV:
        return ["R"]
    tenses = re.sub("[^A-Z]", "", features)
    persons = re.sub("[^123]", "", features)
    genders = re.sub("[^mf]", "", features)
    numbers = re.sub("[^sp]", "", features) or "sp"
    agreements = [gender + number for gender, number in product(genders or "mf", numbers)]
    if pos != VERB:
        return [f"{POS_LETTERS[pos]}.{agreement}" for agreement in agreements]
    if tenses == "K":
        return [f"V.K.{agreement}" for agreement in agreements] if genders else ["V.K.ms"]
    if tenses in ("W", "G"):
        return [f"V.{tenses}"]
    tags = (f"V.{tense}.{person}{number}" for tense, person, number in product(tenses, persons, numbers))
    return [tag for tag in tags if tag in TAGS.ids]
