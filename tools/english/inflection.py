"""Inflectional paradigms of English lemmas. Every form is listed in a dictionary or attested in wordfreq.

In a paradigm, the first spelling of each tag is the one to generate. If it is empty, the others are only recognized.
"""

import csv
import gzip
import re
from importlib.metadata import distribution

from wordfreq import zipf_frequency

from tools.lexicons import ADJ, ADV, NOUN, POS_IDS, VERB, Paradigm

_LEMMINFLECT_COLUMNS = {
    "noun": (NOUN, ["NNS"]),
    "verb": (VERB, ["VBD", "VBN", "VBG", "VBZ"]),
    "adj": (ADJ, ["JJR", "JJS"]),
    "adv": (ADV, ["RBR", "RBS"]),
}
_POSITIVE_TAGS = {ADJ: "JJ", ADV: "RB"}
_REGULAR_SUFFIXES = {"NNS": "s", "VBZ": "s", "VBD": "ed", "VBN": "ed", "VBG": "ing"}
_BE_FORMS = {
    "VB": "be",
    "VBZ": "is",
    "VBD": "was",
    "VBD.PL": "were",
    "VBP": "are",
    "VBP.1": "am",
    "VBN": "been",
    "VBG": "being",
}
_INVARIANT_NOUNS = (
    "aircraft barracks cod corps crossroads data deer fish headquarters means media offspring salmon series "
    "sheep spacecraft species trout"
).split()
_PLURAL_ONLY_NOUNS = (
    "alms annals arrears backwoods bacteria badlands blinders cattle clergy crosshairs doldrums dregs eaves elves "
    "entrails environs faeces feces fifties forceps forties heartstrings innards jeans jitters knickers livestock "
    "men nineties oodles outskirts pajamas people personnel pliers police smithereens specs suds sunglasses "
    "sweatpants teeth thirties trunks tweezers twenties underpants undies"
).split()
_SINGULAR_ONLY_NOUNS = ["news"]
_UNGRADABLE_WORDS = "dead due fore fun just like live main mod own prime real right worth wrong".split()
# Comparatives and superlatives that are also adjectives or adverbs in the positive degree.
_LEXICALIZED_DEGREES = "earlier elder farther further later latest lesser lower".split()
# `lemma:form` pairs for each tag, where LemmInflect's first form is missing or belongs to a rarer sense.
_PREFERRED_FORM_LISTS = {
    "NNS": "person:people brother:brothers penny:pennies staff:staffs index:indexes genius:geniuses "
    "die:dice medium:media datum:data cow:cows base:bases colon:colons maximum:maximums",
    "VBD": "forecast:forecast broadcast:broadcast cost:cost fit:fit quit:quit bet:bet wed:wed bid:bid "
    "light:lit speed:sped shine:shone wake:woke awake:awoke weave:wove slay:slew spit:spat kneel:knelt "
    "input:input output:output rid:rid shed:shed thrust:thrust wind:wound sting:stung cast:cast "
    "program:programmed",
    "VBN": "bear:borne get:gotten strike:struck beat:beaten bite:bitten hide:hidden forget:forgotten "
    "wake:woken awake:awoken weave:woven slay:slain drink:drunk sink:sunk shrink:shrunk "
    "saw:sawed shave:shaved thrive:thrived spring:sprung run:run program:programmed",
    "VBG": "program:programming",
    "JJR": "little:smaller far:farther old:older late:later ill:worse many:more much:more",
    "JJS": "little:smallest far:farthest old:oldest late:latest ill:worst many:most much:most",
    "RBR": "badly:worse little:less much:more far:further",
    "RBS": "badly:worst little:least much:most far:furthest",
}
_PREFERRED_FORMS = {
    (lemma, tag): form
    for tag, pairs in _PREFERRED_FORM_LISTS.items()
    for lemma, form in (pair.split(":") for pair in pairs.split())
}
_MAX_SINGULAR_TO_PLURAL_RATIO = 80
"""A noun whose plural is rarer than this is a mass noun, unless LemmInflect lists it as countable."""
_MIN_DEGREE_ZIPF = 1.3
_MAX_DEGREE_ZIPF_DROP = 1.9
"""For a long word, how much rarer than the lemma its inflected degrees may be."""


def get_zipf(word: str) -> float:
    return zipf_frequency(word, "en")


def read_lemminflect() -> dict[tuple[str, int], Paradigm]:
    """Return the inflected forms that LemmInflect lists for each lower-case lemma and part of speech."""
    paradigms = {}
    path = distribution("lemminflect").locate_file("lemminflect/resources/infl_lu.csv.gz")
    with gzip.open(str(path), "rt") as file:
        for lemma, category, *columns in csv.reader(file):
            if category in _LEMMINFLECT_COLUMNS and lemma.islower():
                pos, tags = _LEMMINFLECT_COLUMNS[category]
                spellings = [column.split("/") if column else [] for column in columns]
                paradigms[lemma, pos] = dict(zip(tags, spellings, strict=False))
    return paradigms


class ParadigmBuilder:
    def __init__(self, irregular_forms: dict[tuple[str, int], list[str]]) -> None:
        self.listed_paradigms = read_lemminflect()
        self._irregular_forms = irregular_forms
        self._degree_tags: dict[tuple[str, int], str] = {}
        """The tag of each (form, part of speech) that is a commonly used comparative or superlative."""
        for lemma, pos in self.listed_paradigms:
            if pos in _POSITIVE_TAGS:
                for tag, spellings in self._build_degree_paradigm(lemma, pos).items():
                    if tag != _POSITIVE_TAGS[pos] and spellings and spellings[0]:
                        self._degree_tags |= {(form, pos): tag for form in spellings}

    def build_paradigm(self, lemma: str, pos: int, pos_fraction: float) -> Paradigm:
        """Return the paradigm of `lemma`. `pos_fraction` is the fraction of its occurrences that have `pos`."""
        if tag := self._degree_tags.get((lemma, pos)):
            tags = [tag, _POSITIVE_TAGS[pos]] if lemma in _LEXICALIZED_DEGREES else [tag]
            return {tag: [lemma] for tag in tags}
        if pos in _POSITIVE_TAGS:
            return self._build_degree_paradigm(lemma, pos)
        prefix, head, suffix = _split_at_head(lemma, pos)
        paradigm = self._build_verb_paradigm(head) if pos == VERB else self._build_noun_paradigm(head, pos_fraction)
        return {
            tag: [prefix + form + suffix if form else "" for form in spellings] for tag, spellings in paradigm.items()
        }

    def _list_spellings(self, lemma: str, pos: int, tag: str) -> list[str]:
        """Return the spellings of one form: the preferred one, LemmInflect's, then other attested ones."""
        spellings = list(self.listed_paradigms.get((lemma, pos), {}).get(tag, []))
        if pos == NOUN or (pos == VERB and (lemma, pos) not in self.listed_paradigms):
            suffix = _REGULAR_SUFFIXES[tag]
            guesses = [
                form for form in self._irregular_forms.get((lemma, pos), ()) if pos == NOUN or form.endswith(suffix)
            ]
            if suffix != "s":
                guesses.append(lemma + lemma[-1] + suffix)
            guesses.append(_add_regular_suffix(lemma, suffix))
            attested_forms = [form for form in guesses if form.isalpha() and get_zipf(form)]
            spellings += sorted(attested_forms, key=get_zipf, reverse=True)
        # LemmInflect includes the forms of other spellings: `overshoot` lists `over shot`.
        spellings = [form for form in spellings if re.sub("[a-z]", "", form) == re.sub("[a-z]", "", lemma)]
        if (lemma, tag) in _PREFERRED_FORMS:
            spellings.insert(0, _PREFERRED_FORMS[lemma, tag])
        return list(dict.fromkeys(spellings))

    def _build_verb_paradigm(self, lemma: str) -> Paradigm:
        if lemma == "be":
            return {tag: [form] for tag, form in _BE_FORMS.items()}
        paradigm = {tag: self._list_spellings(lemma, VERB, tag) for tag in ("VBZ", "VBD", "VBN", "VBG")}
        past_forms, participles = paradigm["VBD"], paradigm["VBN"]
        # Only a participle with its own vowel or an -n differs from the past: `sung`, `shown`, but not `learnt`.
        is_distinct = participles and participles[0] not in past_forms and not participles[0].endswith(("t", "ed"))
        if not is_distinct and (lemma, "VBN") not in _PREFERRED_FORMS:
            paradigm["VBN"] = list(dict.fromkeys(past_forms + participles))
        return paradigm | {"VBD.PL": past_forms} | {tag: [lemma] for tag in ("VB", "VBP", "VBP.1")}

    def _build_noun_paradigm(self, lemma: str, pos_fraction: float) -> Paradigm:
        if lemma in _INVARIANT_NOUNS:
            return {"NN": [lemma], "NNS": [lemma]}
        spellings = self._list_spellings(lemma, NOUN, "NNS")
        plurals = [form for form in spellings if form != lemma]
        if (lemma, "NNS") not in _PREFERRED_FORMS:
            plurals.sort(key=get_zipf, reverse=True)
        # LemmInflect lists `informations`, but it is too rare to generate. It lists a mass noun as its own plural too.
        is_countable = False
        if plurals and (plural_zipf := get_zipf(plurals[0])):
            is_listed_as_countable = (lemma, NOUN) in self.listed_paradigms and lemma not in spellings
            plural_ratio = 10 ** (plural_zipf - get_zipf(lemma))
            is_countable = is_listed_as_countable or plural_ratio > pos_fraction / _MAX_SINGULAR_TO_PLURAL_RATIO
        is_plural = self._has_plural_suffix(lemma) and not is_countable and lemma not in _SINGULAR_ONLY_NOUNS
        if is_plural or lemma in _PLURAL_ONLY_NOUNS:
            # `politics` and `physics` take a singular verb; `earnings` never does.
            return {"NN": [lemma] if lemma.endswith("ics") else ["", lemma], "NNS": [lemma, *plurals]}
        return {"NN": [lemma], "NNS": plurals if is_countable else ["", *plurals]}

    def _has_plural_suffix(self, lemma: str) -> bool:
        stems = {lemma[:-1], lemma.removesuffix("es"), re.sub("ies$", "y", lemma)} - {lemma}
        has_stem = any((stem, pos) in self.listed_paradigms for stem in stems for pos in POS_IDS)
        return lemma.endswith("ings") or (has_stem and re.search("[^su]s$", lemma) is not None)

    def _build_degree_paradigm(self, lemma: str, pos: int) -> Paradigm:
        positive_tag = _POSITIVE_TAGS[pos]
        degrees = {
            tag: self._list_spellings(lemma, pos, tag) if lemma.isalpha() else []
            for tag in (f"{positive_tag}R", f"{positive_tag}S")
        }
        # A longer word needs more frequent forms: `more common` is standard, although `commoner` exists.
        syllable_count = len(re.findall("[aeiouy]+", re.sub("(?<=..)(e|y|le|ow)$", "", lemma)))
        threshold = _MIN_DEGREE_ZIPF
        if syllable_count > 1:
            threshold = max(threshold, get_zipf(lemma) - _MAX_DEGREE_ZIPF_DROP)
        is_frequent = all(spellings and get_zipf(spellings[0]) > threshold for spellings in degrees.values())
        if not is_frequent or lemma in _UNGRADABLE_WORDS:
            degrees = {tag: ["", *spellings] for tag, spellings in degrees.items()}
        return {positive_tag: [lemma]} | degrees


def _split_at_head(lemma: str, pos: int) -> tuple[str, str, str]:
    """Split a phrase into the word that is inflected, and the text before and after it."""
    if pos == NOUN and re.search("[ -](up|down|in|out|on|off|by|over|back|through)$", lemma):
        return "", lemma, ""
    if pos == VERB:
        match = re.fullmatch(r"((?:[^ ]*-)?)([^ -]+)(.*)", lemma)
    else:
        match = re.fullmatch(r"(.*?)([^ -]+)([ -](?:of|in|for|at|on|to|by)[ -].*|)", lemma)
    return (match[1], match[2], match[3]) if match else ("", lemma, "")


def _add_regular_suffix(lemma: str, suffix: str) -> str:
    if re.search(r"[^aeiou]y$", lemma) and suffix != "ing":
        return lemma[:-1] + ("ies" if suffix == "s" else "i" + suffix)
    if suffix == "s":
        return lemma + ("es" if re.search(r"(s|x|z|ch|sh)$", lemma) else "s")
    keeps_final_e = suffix == "ing" and lemma.endswith("ee")
    return (lemma if keeps_final_e else lemma.removesuffix("e")) + suffix
