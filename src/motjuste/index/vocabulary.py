"""The terms of an index. Their ids are ordered by category, and then by descending frequency."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from motjuste.index.storage import BYTE_DTYPE, COUNT_DTYPE, IndexArrays, IndexWriter
from motjuste.text.tokenization import is_word
from motjuste.utils.arrays import BoolArray, IntArray

_BOUNDARY_CATEGORY, _PUNCTUATION_CATEGORY, _WORD_CATEGORY = range(3)

_MAX_INDIVIDUAL_MATCH_FRACTION = 0.02
"""Up to this fraction of the vocabulary, matching terms one by one is faster than searching all of it."""
_TERM_CACHE_SIZE = 20_000
_REGEX_CACHE_SIZE = 32


def write_vocabulary(writer: IndexWriter, terms: Sequence[str], frequencies: IntArray) -> tuple[IntArray, int]:
    """Write `terms`, of which the first is the boundary. Return the id of each, and the lowest id of a word."""
    alphabetical_order = np.array(sorted(range(len(terms)), key=terms.__getitem__))
    categories = np.array([_get_category(term) for term in terms])
    id_order = alphabetical_order[np.lexsort((-frequencies[alphabetical_order], categories[alphabetical_order]))]
    term_ids = np.argsort(id_order).astype(np.uint32)
    lines = np.frombuffer(("\n".join(terms[index] for index in id_order.tolist()) + "\n").encode(), BYTE_DTYPE)
    writer.append_values("terms", lines, BYTE_DTYPE)
    writer.append_values("term_starts", _find_line_starts(lines), COUNT_DTYPE)
    writer.append_values("alphabetical", term_ids[alphabetical_order])
    return term_ids, int(np.count_nonzero(categories != _WORD_CATEGORY))


def _get_category(term: str) -> int:
    if is_word(term):
        return _WORD_CATEGORY
    return _PUNCTUATION_CATEGORY if term else _BOUNDARY_CATEGORY


def _find_line_starts(code_units: IntArray) -> IntArray:
    return np.concatenate([[0], np.flatnonzero(code_units == ord("\n")) + 1])


class IndexVocabulary:
    """Maps between terms and ids. The terms are stored in UTF-8, one on each line, in the order of their ids."""

    def __init__(self, arrays: IndexArrays, vocabulary_size: int) -> None:
        self._lines = arrays["terms"]
        self._line_starts = arrays["term_starts"]
        self._alphabetical_ids = arrays["alphabetical"]
        self._term_count = len(self._alphabetical_ids)
        self.first_word_id = self._term_count - vocabulary_size
        self.get_term = lru_cache(_TERM_CACHE_SIZE)(self._decode_term)
        self.get_term_id = lru_cache(_TERM_CACHE_SIZE)(self._find_term_id)
        self.get_regex_mask = lru_cache(_REGEX_CACHE_SIZE)(self._compute_regex_mask)

    def _decode_term(self, term_id: int) -> str:
        start = self._line_starts.get_item(term_id)
        return str(self._lines.get_bytes(start, self._line_starts.get_item(term_id + 1) - 1), "utf-8")

    def _find_term_id(self, term: str) -> int | None:
        """Return the id of `term`, or None if it is unknown or is the boundary, which sorts first."""
        get_term_id = self._alphabetical_ids.get_item
        rank = bisect_left(range(self._term_count), term, key=lambda rank: self.get_term(get_term_id(rank)))
        is_known = 0 < rank < self._term_count and self.get_term(get_term_id(rank)) == term
        return get_term_id(rank) if is_known else None

    def match_terms(self, regex: re.Pattern[str], term_ids: IntArray) -> BoolArray:
        """Return whether `regex` matches each of the words `term_ids` in full."""
        if len(term_ids) > _MAX_INDIVIDUAL_MATCH_FRACTION * self._term_count:
            return self.get_regex_mask(regex)[term_ids]
        return np.array([regex.fullmatch(self.get_term(term_id)) is not None for term_id in term_ids.tolist()], bool)

    def _compute_regex_mask(self, regex: re.Pattern[str]) -> BoolArray:
        """Return, for every term id, whether it is a word that `regex` matches in full."""
        text, line_starts = self._decoded_lines
        # The leading newline lets the regex engine skip directly from term to term.
        line_pattern = re.compile(f"\n(?=(?:{regex.pattern})\n)", regex.flags | re.MULTILINE)
        mask = np.zeros(self._term_count, bool)
        mask[np.searchsorted(line_starts, [match.end() for match in line_pattern.finditer(text)])] = True
        mask[: self.first_word_id] = False
        return mask

    @cached_property
    def _decoded_lines(self) -> tuple[str, IntArray]:
        """All the terms as one string, and the character offset of each."""
        text = str(self._lines.get_bytes(0, len(self._lines)), "utf-8")
        return text, _find_line_starts(np.frombuffer(text.encode("utf-32-le"), "<u4"))
