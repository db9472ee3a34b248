"""Look up n-grams in an index."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from motjuste.index.storage import create_damaged_index_error, load_index
from motjuste.index.tables import NgramTable, TermConstraint
from motjuste.index.vocabulary import IndexVocabulary
from motjuste.utils.arrays import IntArray

type QueryUnit = str | re.Pattern[str] | None
"""A term, a regex that a word must match in full, or None for any word. A regex must not match a newline."""

MAX_SINGLETON_LENGTH = 3
"""The longest n-grams whose table includes singletons, the n-grams that occur once.

Most longer n-grams are singletons. They are looked up in the stored text, which is far smaller than their table.
"""


class Index:
    """A memory-mapped n-gram index. It is immutable, so threads may share it.

    Terms are those of `motjuste.text.tokenization.tokenize`. A phrase of more than `max_words` terms never matches.
    """

    def __init__(self, directory: str | PathLike[str], *, verify: bool = False) -> None:
        self.directory = Path(directory).expanduser()
        self.summary, arrays = load_index(self.directory, verify=verify)
        self.max_words = self.summary.max_words
        self.word_count = self.summary.word_count
        self.size_bytes = sum(array.unchecked_values.nbytes for array in arrays.values())
        self._vocabulary = IndexVocabulary(arrays, self.summary.vocabulary_size)
        lengths = range(1, self.max_words + 1)
        self._ngram_tables = {length: NgramTable.from_ngrams(arrays, length, self._vocabulary) for length in lengths}
        self._counts = {length: arrays[f"counts{length}"] for length in lengths}
        text_lengths = lengths[MAX_SINGLETON_LENGTH:] if "text" in arrays else ()
        self._text_tables = {length: NgramTable.from_text(arrays, length, self._vocabulary) for length in text_lengths}

    def count_phrase(self, terms: Sequence[str]) -> int:
        return sum(count for _, count in self.find_matches(terms, 1))

    def find_matches(self, units: Sequence[QueryUnit], top: int) -> list[tuple[tuple[str, ...], int]]:
        """Return the `top` most frequent n-grams that match `units`, with their counts. Ties have a fixed order."""
        with self._translate_lookup_errors():
            constraints = self._encode_units(units)
            if constraints is None or top < 1:
                return []
            if all(isinstance(constraint, int) for constraint in constraints):
                top = 1
            length = len(constraints)
            table = self._ngram_tables[length]
            row_indices = _take_first(table.find_rows(constraints, in_order=True), top)
            rows = table.get_rows(row_indices)
            # The counts end at the first row with the lowest count, which all later rows share.
            counts = self._counts[length].get_items(np.minimum(row_indices, len(self._counts[length]) - 1))
            matches = list(zip(rows.tolist(), counts.tolist(), strict=True))
            if len(matches) < top and length in self._text_tables:
                singletons = self._find_singletons(constraints, rows, top - len(matches))
                matches += [(row, 1) for row in singletons.tolist()]
            return [(tuple(map(self._vocabulary.get_term, row)), count) for row, count in matches]

    def _encode_units(self, units: Sequence[QueryUnit]) -> list[TermConstraint] | None:
        """Replace terms with their ids. Return None if a term is unknown or no table has that length."""
        if not 1 <= len(units) <= self.max_words:
            return None
        term_ids = {unit: self._vocabulary.get_term_id(unit) for unit in units if isinstance(unit, str)}
        if None in term_ids.values():
            return None
        return [term_ids[unit] if isinstance(unit, str) else unit for unit in units]

    def _find_singletons(self, constraints: Sequence[TermConstraint], repeated_rows: IntArray, top: int) -> IntArray:
        """Return up to `top` matches from the stored text, excluding `repeated_rows`: all that occur more than once."""
        table = self._text_tables[len(constraints)]
        # Viewed as one byte string, a row can be found by binary search.
        row_dtype = np.dtype((np.bytes_, repeated_rows.itemsize * len(constraints)))
        repeated_keys = np.sort(repeated_rows.view(row_dtype).ravel())

        def select_singletons(row_indices: IntArray) -> IntArray:
            keys = table.get_rows(row_indices).view(row_dtype).ravel()
            is_singleton = repeated_keys.searchsorted(keys) == repeated_keys.searchsorted(keys, "right")
            singleton_indices: IntArray = row_indices[is_singleton]
            return singleton_indices

        return table.get_rows(_take_first(map(select_singletons, table.find_rows(constraints, in_order=False)), top))

    @contextmanager
    def _translate_lookup_errors(self) -> Iterator[None]:
        """Report a damaged posting that a binary search follows out of bounds, before it is verified."""
        try:
            yield
        except IndexError as error:
            raise create_damaged_index_error(self.directory, "its files are inconsistent") from error


def _take_first(batches: Iterator[IntArray], limit: int) -> IntArray:
    """Return the first `limit` values, consuming no more batches than necessary."""
    chunks: list[IntArray] = [np.empty(0, np.intp)]
    for batch in batches:
        chunks.append(batch[:limit])
        limit -= len(batch)
        if limit <= 0:
            break
    return np.concatenate(chunks)
