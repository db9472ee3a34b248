"""The French tagset, which uses Lefff's letters.

N.<agreement>, A.<agreement>   noun, adjective: N.fs is a feminine singular noun
V.<tense>.<person>             finite verb: V.P.3s is the third person singular of the present
V.W, V.G, V.K.<agreement>      infinitive, present participle, past participle
R                              adverb
"""

from collections.abc import Mapping
from itertools import product

from motjuste.languages.analysis import Tagset
from motjuste.types import PARTS_OF_SPEECH

NOUN, VERB, ADJECTIVE, ADVERB = map(PARTS_OF_SPEECH.index, ("NOUN", "VERB", "ADJ", "ADV"))
AGREEMENTS = ("ms", "mp", "fs", "fp")
"""Gender, then number."""
PERSONS = ("1s", "2s", "3s", "1p", "2p", "3p")
"""Person, then number."""
_TENSES = "PIJFCST"
"""Present, imperfect, simple past, future, conditional, present subjunctive and imperfect subjunctive."""
SUBJUNCTIVE_TENSES = ("S", "T")
IMPERATIVE = "Y"
FINITE_TAGS = (*(f"V.{tense}.{person}" for tense in _TENSES for person in PERSONS), "V.Y.2s", "V.Y.1p", "V.Y.2p")

TAGS = Tagset(
    inflections={
        "NOUN": [f"N.{agreement}" for agreement in AGREEMENTS],
        "VERB": ["V.W", "V.G", *(f"V.K.{agreement}" for agreement in AGREEMENTS), *FINITE_TAGS],
        "ADJ": [f"A.{agreement}" for agreement in AGREEMENTS],
        "ADV": ["R"],
    },
    other_tags=("NAME", "AUX", "DET", "OTHER"),
    cross_pos_tags={},
)

_UNINFLECTED_TAG_BY_UPOS = {"PROPN": "NAME", "DET": "DET", "ADV": "R"}
_TENSE_BY_FEATURES = {
    ("Ind", "Pres"): "P",
    ("Ind", "Imp"): "I",
    ("Ind", "Past"): "J",
    ("Ind", "Fut"): "F",
    ("Cnd", "Pres"): "C",
    ("Sub", "Pres"): "S",
    ("Sub", "Imp"): "T",
    ("Imp", "Pres"): IMPERATIVE,
}
"""Keyed by the Universal Dependencies features Mood and Tense."""


def get_agreement(tag: str) -> str:
    """Return the element of AGREEMENTS in the tag of a noun, an adjective or a past participle."""
    return tag[-2:]


def get_person(tag: str) -> str:
    """Return the element of PERSONS in the tag of a finite verb."""
    return tag[-2:]


def get_tense(tag: str) -> str:
    """Return the letter for tense and mood in the tag of a verb."""
    return tag[2:3]


def convert_treebank_tags(upos: str, features: Mapping[str, str], relation: str) -> list[str]:
    """Return the tags that are consistent with a word's Universal Dependencies annotation.

    Treebanks omit a gender or number that the form does not mark, so there may be several.
    """
    if upos == "AUX" and relation.startswith("aux"):
        return ["AUX"]
    if upos not in ("NOUN", "ADJ", "VERB", "AUX"):
        return [_UNINFLECTED_TAG_BY_UPOS.get(upos, "OTHER")]
    genders = features.get("Gender", "")[:1].lower() or "mf"
    numbers = features.get("Number", "")[:1].lower() or "sp"
    agreements = [gender + number for gender, number in product(genders, numbers)]
    if upos in ("NOUN", "ADJ"):
        tags = [f"{upos[0]}.{agreement}" for agreement in agreements]
    elif features.get("VerbForm") == "Inf":
        tags = ["V.W"]
    elif features.get("VerbForm") == "Part":
        tags = ["V.G"] if features.get("Tense") == "Pres" else [f"V.K.{agreement}" for agreement in agreements]
    else:
        mood_and_tense = features.get("Mood", ""), features.get("Tense", "Pres")
        tenses = _TENSE_BY_FEATURES.get(mood_and_tense, _TENSES + IMPERATIVE)
        persons = features.get("Person", "123")
        tags = [f"V.{tense}.{person}{number}" for tense, person, number in product(tenses, persons, numbers)]
    return [tag for tag in tags if tag in TAGS.ids] or ["OTHER"]
