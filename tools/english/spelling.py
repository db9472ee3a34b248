"""Rules that identify spelling variants of one lemma."""

import re

# Each pattern with its replacement. They overgenerate, so they are applied only to words that share a synset.
_BRITISH_TO_AMERICAN = [
    (r"(?<=\w\w)our", "or"),
    (r"(?<=\w[a-z][iy])s(?=e|ing|ation|able)", "z"),
    (r"(?<=[tbgc])re(?=$|[ -])", "er"),
    (r"(?<=\w[aeio])ll(?=ed|ing|er|or|ous|ery|en)", "l"),
    (r"(?<=fulfi)l(?!l)|(?<=enro)l(?!l)|(?<=insti)l$|(?<=^ski)l(?=ful)|(?<=^wi)l(?=ful)", "ll"),
    (r"(?<=\w)[ao]e(?=\w\w)", "e"),
    (r"(?<=def|off|lic|ret)ence", "ense"),
    (r"(?<=dg)ement", "ment"),
    (r"gramme", "gram"),
    (r"grey", "gray"),
    (r"mould", "mold"),
    (r"sceptic", "skeptic"),
    (r"plough", "plow"),
    (r"^practise", "practice"),
    (r"^cosy", "cozy"),
    (r"^enquir", "inquir"),
    (r"^ageing", "aging"),
    (r"^artefact", "artifact"),
    (r"^aeroplane", "airplane"),
    (r"^manoeuvre", "maneuver"),
    (r"^jewellery", "jewelry"),
]


def generate_american_spellings(word: str) -> set[str]:
    """Return the possible American spellings of `word`, other than `word` itself."""
    return {re.sub(pattern, replacement, word) for pattern, replacement in _BRITISH_TO_AMERICAN} - {word}


def get_variant_key(word: str) -> str:
    """Return a key that free variants share: `well-known` and `well known`, `likeable` and `likable`."""
    return re.sub(r"[ -]|(?<=\w\w)e(?=able)|(?<=\wlog)ue$", "", word)
