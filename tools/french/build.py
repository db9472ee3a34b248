"""Compile the French lexicon from Lefff, MyThes, wordfreq and the model-written senses in data/."""

import argparse
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motjuste.languages.fr.tags import TAGS
from motjuste.languages.fr.verb_lemmas import VerbLemma
from motjuste.languages.lexicon import FRACTION_SCALE, UNKNOWN_LEMMA, LemmaFlag, Relation
from motjuste.types import PARTS_OF_SPEECH
from motjuste.utils.arrays import IntArray, Tensors
from motjuste.utils.text_io import read_text
from tools import lexicons
from tools.french.morphology import (
    LEMMA_PATTERN,
    POS_LETTERS,
    Morphology,
    get_frequency,
    normalize_spelling,
    select_spelling,
)
from tools.lexicons import ADJ, ADV, NOUN, VERB, Paradigm

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
LABELED_DATA_PATH = DATA_DIRECTORY / "fr-model-labelled.jsonl"
SENSES_PATH = DATA_DIRECTORY / "fr-model-written-senses.txt"
OFFENSIVE_WORDS_PATH = Path(__file__).with_name("offensive.toml")

# Alternative spellings: `oe` for `œ`, and the 1990 reform's `connaitre`, `gout` and `évènement`.
SPELLING_VARIANT_RULES = {"œ": "oe", "î": "i", "û": "u", r"(?<=\w)é(?=[^aeiouyéè][lrhn]?e(?:r[aeio]|m))": "è"}
NEGATIVE_PREFIX = re.compile(r"^(?:i[nmlr]|dés?|mal|mé|non[ -]|an?)(?=\w{4})")
LITERARY_TAG_PREFIXES = ("V.T", "V.J")
"""The imperfect subjunctive and the simple past."""
POS_BY_SYNSET_TYPE = {"n": NOUN, "v": VERB, "a": ADJ, "s": ADJ, "r": ADV}

# The pseudo-counts of a part of speech. A lemma in `-é` is usually also a past participle.
HEADWORD_POS_COUNT = 2
LISTED_POS_COUNT = 0.3
LISTED_PARTICIPLE_POS_COUNT = 0.1

# An unattested lemma below the minimum Zipf frequency for its kind is analyzed as a target, but is not a candidate.
MIN_WORD_ZIPF = 2.0
MIN_UNRELATED_WORD_ZIPF = 3.0
"""For a noun or adverb that is in neither the thesaurus nor a wordnet."""
PHRASE_ZIPF_DISCOUNT = 0.7
HOMOGRAPH_EXPONENT = 5
"""The frequency of an inflected form is divided by its homograph count to this power."""
SYNSET_WEIGHT = 64


class SenseEntry(NamedTuple):
    """One line of SENSES_PATH."""

    headword: str
    pos: int
    synonyms_by_sense: list[list[str]]
    antonyms: list[str]


class Synset(NamedTuple):
    pos: int
    words: list[str]


def iter_sense_entries() -> Iterator[SenseEntry]:
    for line in SENSES_PATH.read_text(encoding="utf-8").splitlines():
        headword, pos_letter, senses, antonyms = line.split("|")
        synonyms_by_sense = [sense.split(",") for sense in senses.split("/")]
        yield SenseEntry(headword, POS_LETTERS.index(pos_letter), synonyms_by_sense, antonyms.split(","))


def parse_mythes(text: str) -> dict[str, list[str]]:
    """Return the related words of each headword in a MyThes `.dat` file, whose first line is its encoding."""
    thesaurus = defaultdict(list)
    for line in normalize_spelling(text).splitlines()[1:]:
        first_field, *related_words = line.split("|")
        # A sense line starts with its part of speech in parentheses.
        if not first_field.startswith("("):
            headword = first_field
        else:
            thesaurus[headword] += related_words
    return thesaurus


def parse_wordnet(text: str) -> list[Synset]:
    """Return the synsets of an Open Multilingual Wordnet `.tab` file."""
    words_by_synset = defaultdict(list)
    for synset_id, word in re.findall(r"^(\d+-[nvasr])\t(?:\w+:)?lemma\t(.+?)\s*$", text, re.MULTILINE):
        words_by_synset[synset_id].append(normalize_spelling(word.replace("_", " ")))
    return [Synset(POS_BY_SYNSET_TYPE[synset_id[-1]], words) for synset_id, words in words_by_synset.items()]


def convert_to_zipf(frequency: float) -> float:
    return math.log10(1 + 1e9 * frequency)


def compute_rank_weight(rank: int) -> float:
    """Return the weight of the sense or synonym at `rank`, counting from 0."""
    return FRACTION_SCALE / (1 + rank / 2)


class LexiconBuilder:
    def __init__(self, morphology: Morphology, thesaurus: dict[str, list[str]], synsets: list[Synset]) -> None:
        self.morphology = morphology
        self.thesaurus = thesaurus
        self.synsets = synsets
        self.sense_entries = list(iter_sense_entries())
        self.noun_headwords = {entry.headword for entry in self.sense_entries if entry.pos == NOUN}

        attested_counts = self._count_attested_entries()
        synset_entries = {(word, synset.pos) for synset in synsets for word in synset.words}
        self.paradigms: dict[str, Paradigm] = defaultdict(dict)
        self.pos_counts = defaultdict(lexicons.create_pos_counts)
        for lemma, pos in sorted({*morphology.listed_paradigms, *attested_counts, *synset_entries}):
            if LEMMA_PATTERN.fullmatch(lemma) and (paradigm := morphology.build_paradigm(lemma, pos)):
                self.paradigms[lemma] |= paradigm
                pseudo_count = LISTED_PARTICIPLE_POS_COUNT if lemma.endswith("é") else LISTED_POS_COUNT
                self.pos_counts[lemma][pos] = attested_counts[lemma, pos] + pseudo_count
        self.zipf = {lemma: self._compute_lemma_zipf(lemma) for lemma in self.pos_counts}

        related_words = {*thesaurus, *chain.from_iterable(thesaurus.values()), *(word for word, _ in synset_entries)}
        candidates = {lemma for lemma in self.pos_counts if self._is_candidate(lemma, lemma in related_words)}
        self.lemmas, self.candidate_count = lexicons.order_lemmas(self.pos_counts, candidates)
        self.lemma_ids = {lemma: lemma_id for lemma_id, lemma in enumerate(self.lemmas)}

    def build_arrays(self) -> Tensors:
        lemma_count = len(self.lemmas)
        return (
            self._build_word_arrays()
            | self._build_sense_graph().to_arrays(lemma_count)
            | lexicons.encode_thesaurus(self.thesaurus, self._get_lemma_id, lemma_count, self.candidate_count)
        )

    def _count_attested_entries(self) -> Counter[tuple[str, int]]:
        """Count each (lemma, part of speech) in the model-written senses and the training set."""
        counts = Counter()
        for entry in self.sense_entries:
            counts[entry.headword, entry.pos] += HEADWORD_POS_COUNT
            counts.update((word, entry.pos) for word in chain.from_iterable(entry.synonyms_by_sense))
        for record in map(json.loads, LABELED_DATA_PATH.read_text(encoding="utf-8").splitlines()):
            counts.update((word, PARTS_OF_SPEECH.index(record["pos"])) for word in record["substitutes"])
        return counts

    def _compute_lemma_zipf(self, lemma: str) -> float:
        """Sum the frequencies of the forms of `lemma`. That of a homograph, such as `porte`, is divided."""
        if not lemma.isalpha():
            zipf = convert_to_zipf(get_frequency(lemma))
            return zipf * PHRASE_ZIPF_DISCOUNT if " " in lemma or "'" in lemma else zipf
        homograph_counts = self.morphology.homograph_counts
        frequencies = (
            get_frequency(form) / max(homograph_counts[form], 1) ** (1 if form == lemma else HOMOGRAPH_EXPONENT)
            for form in set(chain.from_iterable(self.paradigms[lemma].values()))
        )
        return convert_to_zipf(sum(frequencies))

    def _is_candidate(self, lemma: str, has_relations: bool) -> bool:
        counts = self.pos_counts[lemma]
        is_attested = counts.max() > 1
        if is_attested:
            return True
        # A neighboring adjective or participle needs its forms in order to agree, and only candidates have forms.
        min_zipf = MIN_WORD_ZIPF if has_relations or counts[ADJ] or counts[VERB] else MIN_UNRELATED_WORD_ZIPF
        return len(lemma) > 2 and self.zipf[lemma] >= min_zipf

    def _get_lemma_id(self, word: str) -> int:
        return self.lemma_ids.get(word, UNKNOWN_LEMMA)

    def _is_candidate_id(self, lemma_id: int) -> bool:
        return UNKNOWN_LEMMA < lemma_id < self.candidate_count

    def _get_candidate_ids(self, words: Iterable[str], pos: int) -> list[int]:
        return [
            self.lemma_ids[word]
            for word in words
            if self._is_candidate_id(self._get_lemma_id(word)) and self.pos_counts[word][pos]
        ]

    def _list_analyzed_spellings(self, lemma: str, tag: str) -> list[str]:
        """Return the spellings that are analyzed as `lemma` with `tag`."""
        paradigm = self.paradigms[lemma]
        # A verb phrase is listed only in the infinitive.
        if tag.startswith("V.") and VerbLemma.from_text(lemma).head != lemma:
            return [lemma] if tag == "V.W" else []
        is_unattested = not self.zipf[lemma] and not self._is_candidate_id(self.lemma_ids[lemma])
        if is_unattested and tag.startswith(LITERARY_TAG_PREFIXES):
            return []
        # `seconde` is primarily a noun itself, and not the feminine of `second`.
        if tag.startswith("N.f"):
            feminine = paradigm.get("N.fs", [lemma])[0]
            if feminine != lemma and feminine in self.noun_headwords:
                return []
        return paradigm[tag]

    def _build_word_arrays(self) -> Tensors:
        analyses = set()
        for lemma, paradigm in self.paradigms.items():
            for tag in paradigm:
                spellings = self._list_analyzed_spellings(lemma, tag)
                variants = {
                    re.sub(pattern, replacement, form)
                    for form in spellings
                    for pattern, replacement in SPELLING_VARIANT_RULES.items()
                }
                unlisted_variants = [form for form in variants if form not in self.morphology.homograph_counts]
                analyses |= {(form, self.lemma_ids[lemma], TAGS.ids[tag]) for form in spellings + unlisted_variants}
        words = self.lemmas + sorted({form for form, _, _ in analyses} - set(self.lemmas))
        word_ids = {word: word_id for word_id, word in enumerate(words)}

        forms = np.zeros((TAGS.content_tag_count, self.candidate_count), np.int32)
        for lemma_id, lemma in enumerate(self.lemmas[1 : self.candidate_count], 1):
            for tag, spellings in self.paradigms[lemma].items():
                form = lemma if lemma in spellings else select_spelling(spellings)
                forms[TAGS.ids[tag], lemma_id] = word_ids.get(form, UNKNOWN_LEMMA)
        analysis_cells = [(word_ids[form], lemma_id, tag_id) for form, lemma_id, tag_id in analyses]
        return {
            **lexicons.encode_lemmas(words, self.lemmas, self._get_lemma_id, self.zipf, self.pos_counts),
            "forms": forms,
            "valence": np.zeros(len(self.lemmas), np.int8),
            "regional": np.zeros(len(self.lemmas), np.int8),
            "flags": self._build_flags(),
            **lexicons.encode_matrix("analyses", len(words), analysis_cells, np.int32),
        }

    def _build_flags(self) -> IntArray:
        word_lists = lexicons.read_word_lists(OFFENSIVE_WORDS_PATH)
        flags = np.zeros(len(self.lemmas), np.uint8)
        for lemma_id, lemma in enumerate(self.lemmas[1:], 1):
            is_noun = self.pos_counts[lemma][NOUN] > 0
            is_person = lemma in word_lists["about_people"] or (is_noun and self.morphology.is_person(lemma))
            flags[lemma_id] = lexicons.combine_flags(
                {
                    LemmaFlag.OFFENSIVE: word_lists["always"].intersection(re.split("[ '-]", lemma)),
                    LemmaFlag.INSULT: lemma in word_lists["for_people"],
                    LemmaFlag.PERSON: is_person,
                    LemmaFlag.FEMININE: is_noun and self.morphology.is_feminine(lemma),
                }
            )
        return flags

    def _build_sense_graph(self) -> lexicons.SenseGraph:
        """Add the headwords' senses, a sense for each lemma's antonyms, and the wordnet's synsets."""
        graph = lexicons.SenseGraph()
        first_senses = {}
        for entry in self.sense_entries:
            lemma_id = self._get_lemma_id(entry.headword)
            for sense_rank, synonyms in enumerate(entry.synonyms_by_sense):
                headword_weights = {lemma_id: compute_rank_weight(sense_rank)}
                synonym_ids = self._get_candidate_ids(synonyms, entry.pos)
                synonym_weights = {synonym_id: compute_rank_weight(rank) for rank, synonym_id in enumerate(synonym_ids)}
                sense = graph.add_relation_set(headword_weights, entry.pos, Relation.SYNONYM, synonym_weights)
                first_senses.setdefault((lemma_id, entry.pos), sense)
                # An inverse sense leads from the synonyms back to the headword, and to each other.
                inverse_members = headword_weights if self._is_candidate_id(lemma_id) else {}
                inverse_sense = graph.add_relation_set(synonym_weights, entry.pos, Relation.BROADER, inverse_members)
                graph.relations.append((inverse_sense, sense, Relation.SIMILAR))

        for (lemma_id, pos), antonym_ids in sorted(self._find_antonyms().items()):
            antonym_weights = dict.fromkeys(filter(self._is_candidate_id, antonym_ids), FRACTION_SCALE)
            sense = graph.add_relation_set({lemma_id: FRACTION_SCALE}, pos, Relation.ANTONYM, antonym_weights)
            for antonym_id in antonym_ids:
                if (antonym_id, pos) in first_senses:
                    graph.relations.append((sense, first_senses[antonym_id, pos], Relation.CONTRARY))

        for synset in self.synsets:
            weights = dict.fromkeys(self._get_candidate_ids(synset.words, synset.pos), SYNSET_WEIGHT)
            graph.add_relation_set(weights, synset.pos, Relation.SIMILAR, weights)
        return graph

    def _find_antonyms(self) -> dict[tuple[int, int], set[int]]:
        """Return the antonyms of each (lemma id, part of speech): listed ones, and those with a negative prefix."""
        pairs = [(entry.headword, antonym, entry.pos) for entry in self.sense_entries for antonym in entry.antonyms]
        for lemma, counts in self.pos_counts.items():
            stem = NEGATIVE_PREFIX.sub("", lemma)
            if stem != lemma and stem in self.pos_counts and stem not in self.thesaurus.get(lemma, ()):
                pairs += [(lemma, stem, pos) for pos in (ADJ, ADV) if counts[pos] and self.pos_counts[stem][pos]]
        antonyms = defaultdict(set)
        for word, antonym, pos in pairs:
            lemma_id, antonym_id = self._get_lemma_id(word), self._get_lemma_id(antonym)
            antonyms[lemma_id, pos].add(antonym_id)
            antonyms[antonym_id, pos].add(lemma_id)
        return antonyms


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.french.build", description=__doc__)
    parser.add_argument("lefff", type=Path, help="lefff-3.4.mlex")
    parser.add_argument("mythes", type=Path, help="thes_fr.dat")
    parser.add_argument("texts", type=Path, nargs="+", help="corpus files, whose determiners give nouns' genders")
    parser.add_argument("--wordnet", type=Path, action="append", default=[], help="an Open Multilingual Wordnet .tab")
    arguments = parser.parse_args()
    builder = LexiconBuilder(
        Morphology(read_text(arguments.lefff), (read_text(path).lower() for path in arguments.texts)),
        parse_mythes(read_text(arguments.mythes)),
        [synset for path in arguments.wordnet for synset in parse_wordnet(read_text(path))],
    )
    paths = [arguments.lefff, arguments.mythes, *arguments.texts, *arguments.wordnet, SENSES_PATH, LABELED_DATA_PATH]
    sources = {"wordfreq": version("wordfreq"), "files": [path.name for path in paths]}
    lexicons.save_lexicon("fr", builder.build_arrays(), sources)


if __name__ == "__main__":
    main()
