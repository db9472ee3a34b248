"""Array encoding for every language's lexicon builder. `motjuste.languages.lexicon.Lexicon` describes the arrays."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from motjuste.languages import get_data_directory
from motjuste.languages.lexicon import (
    FRACTION_SCALE,
    LEXICON_FILE,
    UNKNOWN_LEMMA,
    ZIPF_SCALE,
    LemmaFlag,
    Relation,
    ThesaurusLink,
    encode_entry,
)
from motjuste.types import PARTS_OF_SPEECH
from motjuste.utils.arrays import FloatArray, Tensors, pack_words
from motjuste.utils.sparse import CsrMatrix

POS_IDS = range(len(PARTS_OF_SPEECH))
NOUN, VERB, ADJ, ADV = POS_IDS
PREFIX_LENGTH = 6
CANDIDATE_DTYPE = np.uint16

type Paradigm = dict[str, list[str]]
"""The spellings of a lemma's form for each tag."""


@dataclass
class SenseGraph:
    """The cells of `Lexicon.senses`, `sense_relations` and `sense_members`. Weights are out of FRACTION_SCALE."""

    sense_count: int = 0
    entry_weights: dict[tuple[int, int], int] = field(default_factory=dict)
    """Keyed by entry and sense."""
    relations: list[tuple[int, int, Relation]] = field(default_factory=list)
    member_weights: dict[tuple[int, int], int] = field(default_factory=dict)
    """Keyed by sense and lemma."""

    def add_sense(self, member_weights: Mapping[int, float]) -> int:
        """Add a sense with the given member lemmas, and return its id."""
        sense = self.sense_count
        self.sense_count += 1
        self.member_weights |= {(sense, lemma): round(weight) for lemma, weight in member_weights.items()}
        return sense

    def add_relation_set(
        self, source_weights: Mapping[int, float], pos: int, relation: Relation, member_weights: Mapping[int, float]
    ) -> int:
        """Relate the source lemmas to the member lemmas, through a new sense that links to itself. Return its id."""
        sense = self.add_sense(member_weights)
        for lemma, weight in source_weights.items():
            if lemma != UNKNOWN_LEMMA:
                self.entry_weights[encode_entry(lemma, pos), sense] = round(weight)
        self.relations.append((sense, sense, relation))
        return sense

    def to_arrays(self, lemma_count: int) -> Tensors:
        entry_count = encode_entry(lemma_count, 0)
        return (
            encode_matrix("senses", entry_count, _iter_cells(self.entry_weights), np.int32)
            | encode_matrix("links", self.sense_count, self.relations, np.int32)
            | encode_matrix("members", self.sense_count, _iter_cells(self.member_weights), CANDIDATE_DTYPE)
        )


def create_pos_counts() -> FloatArray:
    return np.zeros(len(PARTS_OF_SPEECH))


def order_lemmas(lemmas: Iterable[str], candidates: set[str]) -> tuple[list[str], int]:
    """Return the lemmas in id order (UNKNOWN_LEMMA, the candidates, the others), and `Lexicon.candidate_count`."""
    candidate_count = len(candidates) + 1
    assert candidate_count <= np.iinfo(CANDIDATE_DTYPE).max
    return ["", *sorted(candidates), *sorted(set(lemmas) - candidates)], candidate_count


def read_word_lists(path: Path) -> dict[str, set[str]]:
    """Read a TOML file whose values are whitespace-separated words."""
    return {name: set(words.split()) for name, words in tomllib.loads(path.read_text(encoding="utf-8")).items()}


def combine_flags(conditions: Mapping[LemmaFlag, object]) -> LemmaFlag:
    """Return the union of the flags whose condition is true."""
    return LemmaFlag(sum(flag for flag, condition in conditions.items() if condition))


def encode_matrix(name: str, row_count: int, cells: Iterable[tuple[int, int, int]], column_dtype: type) -> Tensors:
    """Serialize (row, column, value) cells as a CsrMatrix with uint8 values."""
    rows, columns, values = np.array(sorted(cells)).T
    matrix = CsrMatrix.from_coordinates(row_count, rows, columns.astype(column_dtype), values.astype(np.uint8))
    return matrix.to_arrays(name)


def encode_lemmas(
    words: Sequence[str],
    lemmas: Sequence[str],
    get_lemma_id: Callable[[str], int],
    zipf: Mapping[str, float],
    pos_counts: Mapping[str, FloatArray],
) -> Tensors:
    """Return the word list, and the per-lemma arrays that are computed in the same way for every language."""
    counts = np.array([create_pos_counts(), *(pos_counts[lemma] for lemma in lemmas[1:])]).T
    pos_fractions = np.ceil(FRACTION_SCALE * counts / np.maximum(counts.sum(0), 1e-9)).clip(0, FRACTION_SCALE)
    phrases = [re.split("[ -]", lemma) for lemma in lemmas]
    edge_lemmas = [[get_lemma_id(phrase[index]) for phrase in phrases] for index in (0, -1)]
    lemma_ids = np.arange(len(lemmas), dtype=np.int32)
    prefixes = np.array([lemma.encode("latin-1", "replace") for lemma in lemmas], f"S{PREFIX_LENGTH}")
    return {
        "words": pack_words(words),
        "zipf": np.array([ZIPF_SCALE * zipf.get(lemma, 0) for lemma in lemmas], np.uint8),
        "shares": pos_fractions.astype(np.uint8),
        "standard": np.array(list(map(get_lemma_id, lemmas)), np.int32) - lemma_ids,
        "ends": np.array(edge_lemmas, np.int32) - lemma_ids,
        "prefixes": prefixes.view(np.uint8).reshape(-1, PREFIX_LENGTH),
    }


def encode_thesaurus(
    thesaurus: Mapping[str, Iterable[str]], get_lemma_id: Callable[[str], int], lemma_count: int, candidate_count: int
) -> Tensors:
    """Encode `thesaurus`, which maps a headword to its related words. Only links to candidates are stored."""
    links: defaultdict[tuple[int, int], int] = defaultdict(int)
    for headword, related_words in thesaurus.items():
        if (lemma := get_lemma_id(headword)) == UNKNOWN_LEMMA:
            continue
        for related_lemma in set(map(get_lemma_id, related_words)) - {UNKNOWN_LEMMA, lemma}:
            links[lemma, related_lemma] |= ThesaurusLink.FORWARD.value
            links[related_lemma, lemma] |= ThesaurusLink.REVERSE.value
    cells = ((row, column, link) for row, column, link in _iter_cells(links) if column < candidate_count)
    return encode_matrix("thesaurus", lemma_count, cells, CANDIDATE_DTYPE)


def save_lexicon(code: str, arrays: Tensors, sources: Mapping[str, object]) -> None:
    """Write the lexicon to the language's data directory, with a JSON file that records its sources and sizes."""
    path = get_data_directory(code) / LEXICON_FILE
    np.savez_compressed(path, **arrays)
    # The counts exclude UNKNOWN_LEMMA.
    sizes = {"lemmas": len(arrays["zipf"]) - 1, "offered": arrays["forms"].shape[1] - 1}
    path.with_suffix(".json").write_text(json.dumps({"format": 1, "sources": sources, **sizes}, indent=2) + "\n")


def _iter_cells(values: Mapping[tuple[int, int], int]) -> Iterable[tuple[int, int, int]]:
    return ((row, column, value) for (row, column), value in values.items())
