"""A language's compiled lexicon: lemmas, inflected forms, senses and the relations between senses."""

from collections.abc import Sequence
from enum import IntEnum, IntFlag
from pathlib import Path

import numpy as np

from motjuste.types import PARTS_OF_SPEECH
from motjuste.utils.arrays import BoolArray, FloatArray, IntArray, unpack_words
from motjuste.utils.sparse import CsrMatrix

LEXICON_FILE = "lexicon.npz"
UNKNOWN_LEMMA = 0
"""The id of every out-of-vocabulary word. Its text is empty, and it has no forms and no relations."""

# Real numbers are stored as 8-bit integers, multiplied by these scales.
ZIPF_SCALE = 32
FRACTION_SCALE = 255
VALENCE_SCALE = 127


class Relation(IntEnum):
    """The relation from one sense to another."""

    SYNONYM = 0
    SIMILAR = 1
    BROADER = 2
    """A hypernym."""
    NARROWER = 3
    """A hyponym."""
    SIBLING = 4
    """A co-hyponym."""
    DEFINITION = 5
    """A word of the sense's definition."""
    DERIVED = 6
    """A derivative of a synonym of the root: `quickly`, `quick`, `rapid`, `rapidly`."""
    CONTRARY = 7
    """An indirect antonym."""
    ANTONYM = 8


class LemmaFlag(IntFlag):
    OFFENSIVE = 1
    INSULT = 2
    """Offensive only when it refers to a person."""
    PERSON = 4
    REGIONAL = 8
    """A regional spelling of another lemma."""
    FEMININE = 16
    """The noun's default gender is feminine."""


class ThesaurusLink(IntFlag):
    """The direction in which the thesaurus links a row's lemma to a column's."""

    FORWARD = 1
    REVERSE = 2
    MUTUAL = 3


def encode_entry[Ids: (int, IntArray)](lemmas: Ids, pos: int | Ids) -> Ids:
    """Return the id of each (lemma, part of speech) entry, which is its row in `Lexicon.senses`."""
    return len(PARTS_OF_SPEECH) * lemmas + pos


def decode_entry(entries: IntArray) -> tuple[IntArray, IntArray]:
    """Return the lemma and the part of speech of each entry."""
    return np.divmod(entries, len(PARTS_OF_SPEECH))


class Lexicon:
    """Word ids are in three ranges: candidates (lemmas that may be suggested), other lemmas, then inflected forms."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as file:
            arrays = dict(file)
        self.words = unpack_words(arrays["words"])
        self.word_ids = dict(zip(self.words, range(len(self.words)), strict=True))
        self.forms: IntArray = arrays["forms"]
        """Indexed by tag and candidate: the word id of the inflected form, or UNKNOWN_LEMMA if there is none."""
        self.candidate_count = self.forms.shape[1]
        """The end of the range of candidate ids. It counts UNKNOWN_LEMMA."""
        self.zipf: FloatArray = arrays["zipf"] / np.float32(ZIPF_SCALE)
        """Each lemma's Zipf frequency: the base-10 logarithm of its occurrences per billion words."""
        self.pos_fractions: FloatArray = arrays["shares"] / np.float32(FRACTION_SCALE)
        """Indexed by part of speech and lemma: the fraction of the lemma's occurrences."""
        self.valence: FloatArray = arrays["valence"] / np.float32(VALENCE_SCALE)
        """Each lemma's sentiment, from -1 to 1."""
        self.flags: IntArray = arrays["flags"]
        """Each lemma's LemmaFlag bits."""
        # The next three arrays are stored as offsets from each lemma's own id, which are mostly zero.
        lemma_ids = np.arange(len(self.flags))
        self.regional_spelling: IntArray = arrays["regional"] + lemma_ids
        """The id of each lemma's regional spelling, or its own id."""
        self.standard_spelling: IntArray = arrays["standard"] + lemma_ids
        """The id of each lemma's standard spelling, or its own id."""
        self.edge_lemmas: IntArray = arrays["ends"] + lemma_ids
        """Two rows: the lemmas of each phrase's first and last words. For a single word, both are the word."""
        self.prefixes: IntArray = arrays["prefixes"]
        """The first letters of each lemma, as Latin-1 bytes."""
        self.analyses = CsrMatrix.from_arrays(arrays, "analyses")
        """Word -> (lemma, tag)."""
        self.senses = CsrMatrix.from_arrays(arrays, "senses")
        """Entry (see `encode_entry`) -> (sense, its fraction of the entry's occurrences times FRACTION_SCALE)."""
        self.sense_relations = CsrMatrix.from_arrays(arrays, "links")
        """Sense -> (sense, Relation)."""
        self.sense_members = CsrMatrix.from_arrays(arrays, "members")
        """Sense -> (lemma, the sense's fraction of that lemma's occurrences times FRACTION_SCALE)."""
        self.thesaurus = CsrMatrix.from_arrays(arrays, "thesaurus")
        """Lemma -> (lemma, ThesaurusLink)."""

    def get_analyses(self, word: str) -> list[tuple[int, int]]:
        """Return every (lemma, tag) analysis of a lower-case word or phrase."""
        lemmas, tags = self.analyses.get_row(self.word_ids.get(word, UNKNOWN_LEMMA))
        return list(zip(lemmas.tolist(), tags.tolist(), strict=True))

    def get_lemma_id(self, word: str) -> int:
        """Return the id of the standard spelling of the lemma `word`, or UNKNOWN_LEMMA if `word` is not a lemma."""
        word_id = self.word_ids.get(word, UNKNOWN_LEMMA)
        return int(self.standard_spelling.item(word_id)) if word_id < len(self.standard_spelling) else UNKNOWN_LEMMA

    def get_standard_lemma(self, lemma: int) -> int:
        """Return the id of the standard spelling of `lemma`."""
        return int(self.standard_spelling.item(lemma))

    def is_candidate(self, lemma: int) -> bool:
        """Return whether `lemma` may be suggested, and so has inflected forms."""
        return bool(UNKNOWN_LEMMA < lemma < self.candidate_count)

    def get_form(self, lemma: int, tag: int) -> str:
        """Return the form of `lemma` with `tag`, or an empty string if it has none or is not a candidate."""
        return self.words[self.forms.item(tag, lemma if lemma < self.candidate_count else UNKNOWN_LEMMA)]

    def get_senses(self, lemma: int, pos: int) -> IntArray:
        return self.senses.get_row(encode_entry(lemma, pos))[0]

    def find_related_lemmas(self, entries: Sequence[int], relation: Relation) -> IntArray:
        """Return, with repeats, the lemmas of the senses that `relation` links to any sense of `entries`."""
        _, senses, _ = self.senses.gather_rows(np.array(entries, np.intp))
        _, related_senses, relations = self.sense_relations.gather_rows(senses)
        return self.sense_members.gather_rows(related_senses[relations == int(relation)])[1]

    def mask_non_candidates(self, lemmas: IntArray) -> IntArray:
        """Replace each lemma that is not a candidate with UNKNOWN_LEMMA."""
        return np.where(lemmas < self.candidate_count, lemmas, UNKNOWN_LEMMA)

    def has_flags(self, lemmas: IntArray, flags: LemmaFlag) -> BoolArray:
        """Return whether each of `lemmas` has any of `flags`."""
        mask: BoolArray = self.flags[lemmas] & int(flags) != 0
        return mask
