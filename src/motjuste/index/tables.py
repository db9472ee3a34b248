"""Find the rows of an n-gram table that match a constraint at each position.

For each position, a table has a posting list for each term: the rows with that term there, sorted by the next term.
A lookup scans the shortest list that its constraints allow, in growing batches, and filters on the other positions.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from motjuste.index.checked_array import CheckedArray
from motjuste.index.storage import IndexArrays
from motjuste.index.vocabulary import IndexVocabulary
from motjuste.utils.arrays import IntArray

type TermConstraint = int | re.Pattern[str] | None
"""A term id, a regex that a word must match in full, or None for any word."""

_INITIAL_BATCH_SIZE = 512
_MAX_BATCH_SIZE = 1 << 17
_BATCH_GROWTH_FACTOR = 4
_MAX_REGEX_POSTING_FRACTION = 0.02
"""If the words that match a regex are in more of the rows than this, a table scan beats merging their lists."""


@dataclass(frozen=True, slots=True)
class _PostingLists:
    """The posting lists of one position. That of a term is `postings[starts[term_id] : starts[term_id + 1]]`."""

    postings: CheckedArray
    starts: CheckedArray
    term_ids: CheckedArray
    next_term_slice: slice
    """`term_ids[next_term_slice][posting]` is the id of the term by which the list of `posting` is sorted."""
    next_position: int | None
    """The position of that term, or None if it is outside the row."""
    row_offset: int = 0
    """A posting minus this is a row index."""

    def get_range(self, term_id: int) -> range:
        """Return the indices in `postings` of the list of `term_id`."""
        return range(self.starts.get_item(term_id), self.starts.get_item(term_id + 1))

    def find_bigram_range(self, term_id: int, next_term_id: int) -> range:
        """Return the part of `get_range(term_id)` in which the next term is `next_term_id`."""
        term_range = self.get_range(term_id)
        postings = self.postings.unchecked_values.data
        get_next_term_id = self.term_ids.unchecked_values[self.next_term_slice].item
        start = bisect_left(postings, next_term_id, term_range.start, term_range.stop, key=get_next_term_id)
        stop = bisect_right(postings, next_term_id, start, term_range.stop, key=get_next_term_id)
        # A binary search that damage has misled ends beside a damaged item, so only those items need verifying.
        for index in (start - 1, start, stop - 1, stop):
            if index in term_range:
                posting = self.postings.get_item(index)
                self.term_ids.get_item(self.next_term_slice.start + posting * self.next_term_slice.step)
        return range(start, stop)

    def concatenate_postings(self, term_ids: IntArray) -> IntArray | None:
        """Return the postings of all of `term_ids`, or None if there are so many that a table scan is faster."""
        starts = self.starts.get_items(term_ids).astype(np.intp)
        ends = self.starts.get_items(term_ids + 1).astype(np.intp)
        sizes = ends - starts
        if sizes.sum() > _MAX_REGEX_POSTING_FRACTION * len(self.postings):
            return None
        # A vectorized concatenation of range(start, end) for each list.
        indices: IntArray = np.repeat(ends - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        return self.postings.get_items(indices)


class _PostingScan(NamedTuple):
    """Candidate rows for a lookup."""

    postings: IntArray | range
    """The postings or, so that only the shortest list is read, their indices in `lists.postings`."""
    lists: _PostingLists
    satisfied_positions: set[int]
    """The positions whose constraints every candidate satisfies."""

    def read_postings(self) -> IntArray:
        if isinstance(self.postings, range):
            return self.lists.postings.get_slice(self.postings.start, self.postings.stop)
        return self.postings


@dataclass(frozen=True, slots=True)
class NgramTable:
    """N-grams of one length, as rows of term ids, with the posting lists of each position."""

    term_ids: CheckedArray
    row_stride: int
    """Row `index` starts at `term_ids[index * row_stride]`."""
    posting_lists: Sequence[_PostingLists]
    vocabulary: IndexVocabulary

    @classmethod
    def from_ngrams(cls, arrays: IndexArrays, length: int, vocabulary: IndexVocabulary) -> Self:
        """Return the table of distinct n-grams, most frequent first.

        The next position after the last is the first, so that the terms around any one wildcard are adjacent.
        """
        term_ids = arrays[f"phrases{length}"]
        posting_lists = []
        for position in range(length):
            name = f"phrases{length}_by{position}"
            next_position = (position + 1) % length
            next_terms = slice(next_position, None, length)
            posting_lists.append(
                _PostingLists(arrays[name], arrays[f"{name}_starts"], term_ids, next_terms, next_position)
            )
        return cls(term_ids, length, posting_lists, vocabulary)

    @classmethod
    def from_text(cls, arrays: IndexArrays, length: int, vocabulary: IndexVocabulary) -> Self:
        """Return the table of all sliding windows over the stored text. Its postings are offsets in the text."""
        text = arrays["text"]
        next_terms = slice(1, None, 1)
        posting_lists = []
        for position in range(length):
            next_position = position + 1 if position + 1 < length else None
            posting_lists.append(
                _PostingLists(arrays["text_by"], arrays["text_by_starts"], text, next_terms, next_position, position)
            )
        return cls(text, 1, posting_lists, vocabulary)

    def get_rows(self, row_indices: IntArray) -> IntArray:
        """Return the term ids of each of the rows."""
        return self.term_ids.get_items(row_indices[:, None] * self.row_stride + np.arange(len(self.posting_lists)))

    def find_rows(self, constraints: Sequence[TermConstraint], *, in_order: bool) -> Iterator[IntArray]:
        """Yield batches of the indices of the matching rows. With `in_order`, the indices are ascending."""
        scan = min(self._iter_posting_scans(constraints), key=lambda scan: len(scan.postings), default=None)
        postings = scan.read_postings() if scan else None
        row_offset = scan.lists.row_offset if scan else 0
        satisfied_positions = scan.satisfied_positions if scan else set()
        filter_positions = sorted(
            set(range(len(constraints))) - satisfied_positions,
            key=lambda position: _get_filter_priority(constraints[position]),
        )
        for batch in self._iter_batches(postings, in_order):
            row_indices: IntArray = batch.astype(np.intp) - row_offset
            for position in filter_positions:
                row_indices = self._filter_rows(row_indices, position, constraints[position])
            if len(row_indices):
                yield row_indices

    def _iter_posting_scans(self, constraints: Sequence[TermConstraint]) -> Iterator[_PostingScan]:
        """Yield each list of postings that is certain to include all the matching rows."""
        term_ids = {position: term_id for position, term_id in enumerate(constraints) if isinstance(term_id, int)}
        for position, (constraint, lists) in enumerate(zip(constraints, self.posting_lists, strict=True)):
            if isinstance(constraint, int):
                if lists.next_position is not None and lists.next_position in term_ids:
                    bigram_range = lists.find_bigram_range(constraint, term_ids[lists.next_position])
                    yield _PostingScan(bigram_range, lists, {position, lists.next_position})
                else:
                    yield _PostingScan(lists.get_range(constraint), lists, {position})
            elif constraint is not None and not term_ids:
                postings = lists.concatenate_postings(np.flatnonzero(self.vocabulary.get_regex_mask(constraint)))
                if postings is not None:
                    yield _PostingScan(postings, lists, {position})

    def _iter_batches(self, postings: IntArray | None, in_order: bool) -> Iterator[IntArray]:
        """Yield growing batches of `postings` or, if it is None, of all row indices."""
        row_count = (len(self.term_ids) - len(self.posting_lists)) // self.row_stride + 1
        candidate_count = row_count if postings is None else len(postings)
        start = 0
        batch_size = _INITIAL_BATCH_SIZE
        while start < candidate_count:
            end = min(start + batch_size, candidate_count)
            if postings is None:
                yield np.arange(start, end)
            elif in_order and start == 0:
                # Most lookups end within the first batch, so the rest is sorted only on demand.
                postings = np.partition(postings, end - 1)
                yield np.sort(postings[:end])
                postings[end:].sort()
            else:
                yield postings[start:end]
            start = end
            batch_size = min(batch_size * _BATCH_GROWTH_FACTOR, _MAX_BATCH_SIZE)

    def _filter_rows(self, row_indices: IntArray, position: int, constraint: TermConstraint) -> IntArray:
        term_ids = self.term_ids.get_items(row_indices * self.row_stride + position)
        if isinstance(constraint, int):
            is_match = term_ids == constraint
        else:
            is_match = term_ids >= self.vocabulary.first_word_id
            if constraint is not None:
                is_match &= self.vocabulary.match_terms(constraint, term_ids)
        matching_indices: IntArray = row_indices[is_match]
        return matching_indices


def _get_filter_priority(constraint: TermConstraint) -> tuple[int, int]:
    """Return a sort key. Rare terms, whose ids are high, reject the most rows, and regexes are the slowest to test."""
    if isinstance(constraint, int):
        return 0, -constraint
    return (1, 0) if constraint is None else (2, 0)
