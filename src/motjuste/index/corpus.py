"""Read a corpus once, and spool it to disk as integers, so that each n-gram length can be counted separately."""

import logging
from abc import ABC, abstractmethod
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motjuste.errors import InputError
from motjuste.index.count_files import list_typed_forms, parse_count_file
from motjuste.index.running_text import BOUNDARY_TERM, tokenize_running_text
from motjuste.index.sources import CorpusFiles
from motjuste.index.storage import BOUNDARY_ID, IndexWriter
from motjuste.index.vocabulary import write_vocabulary
from motjuste.text.tokenization import is_word
from motjuste.utils.arrays import IntArray

BATCH_SIZE = 1 << 20

_MAX_SPOOL_LENGTH = 2**32 - 1
"""Postings are unsigned 32-bit integers."""
_UINT32_TYPECODE = "I"
_INT64_TYPECODE = "q"

_logger = logging.getLogger("motjuste")


class _Spool:
    """An append-only array of integers, in a temporary file."""

    def __init__(self, path: Path, typecode: str) -> None:
        self._path = path
        self._buffer = array(typecode)
        self._length = 0

    def append_values(self, values: Iterable[int]) -> None:
        self._buffer.extend(values)
        if len(self._buffer) > BATCH_SIZE:
            self._flush()

    def iter_batches(self, size: int, overlap: int = 0) -> Iterator[IntArray]:
        """Yield consecutive batches of `size` values, each followed by the next `overlap` values."""
        self._flush()
        for start in range(0, self._length - overlap, size):
            yield np.fromfile(self._path, self._buffer.typecode, size + overlap, offset=start * self._buffer.itemsize)

    def _flush(self) -> None:
        with self._path.open("ab") as file:
            self._buffer.tofile(file)
        self._length += len(self._buffer)
        if self._length > _MAX_SPOOL_LENGTH:
            raise InputError(f"The corpus has more than {_MAX_SPOOL_LENGTH:,} terms. Index it in parts.")
        del self._buffer[:]


class Corpus(ABC):
    """A spooled corpus. The spools hold temporary ids, because the final ones depend on each term's frequency."""

    term_ids: IntArray
    """The final id for each temporary id."""
    first_word_id: int
    word_count: int
    """The size of the corpus, excluding punctuation."""

    def __init__(self) -> None:
        # An unknown term gets the next free id.
        self._temp_ids: dict[str, int] = defaultdict(count(BOUNDARY_ID + 1).__next__, {BOUNDARY_TERM: BOUNDARY_ID})

    @abstractmethod
    def iter_ngram_batches(self, length: int) -> Iterator[tuple[IntArray, IntArray | None]]:
        """Yield batches of n-grams as rows of term ids, with their counts, or None if each row is one occurrence."""

    def _spool_terms(self, spool: _Spool, terms: Iterable[str]) -> None:
        spool.append_values(map(self._temp_ids.__getitem__, terms))

    def _finalize_vocabulary(self, spools: Iterable[_Spool], writer: IndexWriter) -> int:
        """Write the vocabulary, and set `term_ids` and `first_word_id`. Return the number of words in `spools`."""
        frequencies = np.zeros(len(self._temp_ids), np.int64)
        for spool in spools:
            for batch in spool.iter_batches(BATCH_SIZE):
                frequencies += np.bincount(batch, minlength=len(frequencies))
        terms = list(self._temp_ids)
        self._temp_ids.clear()
        self.term_ids, self.first_word_id = write_vocabulary(writer, terms, frequencies)
        return int(frequencies[self.term_ids >= self.first_word_id].sum())


class TextCorpus(Corpus):
    """Running text, as one sequence of terms and sentence boundaries."""

    def __init__(self, files: CorpusFiles, max_words: int, writer: IndexWriter, temp_directory: Path) -> None:
        super().__init__()
        self._text = _Spool(temp_directory / "text", _UINT32_TYPECODE)
        # With padding at both ends, every window around a term lies within the text.
        padding = [BOUNDARY_ID] * max_words
        self._text.append_values(padding)
        for _, blocks in files.read():
            for terms in tokenize_running_text(blocks):
                self._spool_terms(self._text, terms)
        self._text.append_values(padding)
        self.word_count = self._finalize_vocabulary([self._text], writer)

    def iter_window_batches(self, length: int) -> Iterator[IntArray]:
        """Yield batches of sliding windows, one for each offset in the text. A window may contain boundaries."""
        for batch in self._text.iter_batches(BATCH_SIZE, overlap=length - 1):
            yield sliding_window_view(self.term_ids[batch], length)

    def iter_ngram_batches(self, length: int) -> Iterator[tuple[IntArray, None]]:
        for windows in self.iter_window_batches(length):
            is_within_sentence = np.logical_and.reduce([column != BOUNDARY_ID for column in windows.T])
            yield windows[is_within_sentence], None


class CountFileCorpus(Corpus):
    """The n-grams of count files, grouped by length."""

    def __init__(self, files: CorpusFiles, max_words: int, writer: IndexWriter, temp_directory: Path) -> None:
        super().__init__()
        lengths = range(1, max_words + 1)
        self._ngrams = {length: _Spool(temp_directory / f"ngrams{length}", _UINT32_TYPECODE) for length in lengths}
        self._counts = {length: _Spool(temp_directory / f"counts{length}", _INT64_TYPECODE) for length in lengths}
        skipped_count = 0
        word_counts_by_length: Counter[int] = Counter()
        for path, blocks in files.read():
            for source_terms, ngram_count in parse_count_file(path, blocks):
                if is_word(source_terms[0]):
                    word_counts_by_length[len(source_terms)] += ngram_count
                typed_forms = [terms for terms in list_typed_forms(source_terms) if len(terms) <= max_words]
                if not typed_forms:
                    skipped_count += 1
                for terms in typed_forms:
                    self._spool_terms(self._ngrams[len(terms)], terms)
                    self._counts[len(terms)].append_values([ngram_count])
        # Count files may have no unigrams. Their shortest n-grams then give the best estimate of the word count.
        self.word_count = word_counts_by_length[min(word_counts_by_length, default=1)]
        if skipped_count:
            _logger.warning("Skipped %d phrases of more than %d terms. See `max_words`.", skipped_count, max_words)
        self._finalize_vocabulary(self._ngrams.values(), writer)

    def iter_ngram_batches(self, length: int) -> Iterator[tuple[IntArray, IntArray]]:
        id_batches = self._ngrams[length].iter_batches(BATCH_SIZE * length)
        count_batches = self._counts[length].iter_batches(BATCH_SIZE)
        for temp_ids, counts in zip(id_batches, count_batches, strict=True):
            yield self.term_ids[temp_ids].reshape(-1, length), counts
