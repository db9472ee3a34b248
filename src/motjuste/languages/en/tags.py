"""The English tagset: Penn Treebank tags for content words, and four coarse tags for other words.

VBP.1 (`am`) and VBD.PL (`were`) add the agreement that only `be` marks.
"""

from collections.abc import Mapping

from motjuste.languages.analysis import Tagset
from motjuste.types import PARTS_OF_SPEECH

TAGS = Tagset(
    inflections={
        "NOUN": ("NN", "NNS"),
        "VERB": ("VB", "VBZ", "VBD", "VBN", "VBG", "VBP", "VBP.1", "VBD.PL"),
        "ADJ": ("JJ", "JJR", "JJS"),
        "ADV": ("RB", "RBR", "RBS"),
    },
    other_tags=("NAME", "AUX", "DET", "OTHER"),
    # `the city/urban centre`; `they were exhausted/weary`; `a broken/faulty lamp`.
    cross_pos_tags={"NN": ("JJ",), "VBN": ("JJ",), "VBG": ("JJ",), "JJ": ("NN",)},
)
NOUN, VERB, ADJ, ADV = map(PARTS_OF_SPEECH.index, ("NOUN", "VERB", "ADJ", "ADV"))
GRADABLE_TAGS = ("JJ", "RB")
DEGREE_SUFFIXES = {"more": "R", "most": "S"}
"""The suffix that makes one of GRADABLE_TAGS comparative or superlative."""

_OTHER_TAG_BY_UPOS = {"PROPN": "NAME", "DET": "DET"}


def convert_treebank_tag(upos: str, xpos: str, features: Mapping[str, str], relation: str) -> str:
    """Return the tag for a word's Universal Dependencies annotation."""
    if (upos == "AUX" and relation.startswith("aux")) or xpos == "MD":
        return "AUX"
    if xpos == "PRP$":
        return "DET"
    if upos not in (*TAGS.inflections, "AUX") or xpos not in TAGS.names:
        return _OTHER_TAG_BY_UPOS.get(upos, "OTHER")
    takes_plural_form = features.get("Number") == "Plur" or features.get("Person") == "2"
    if xpos == "VBD" and takes_plural_form:
        return "VBD.PL"
    if xpos == "VBP" and not takes_plural_form and features.get("Person") == "1":
        return "VBP.1"
    return xpos
