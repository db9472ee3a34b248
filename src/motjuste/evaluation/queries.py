"""The items of the search task, which are phrases with one masked word, and their seeded sampling."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motjuste.evaluation.statistics import SEED
from motjuste.text.tokenization import is_word, tokenize_cased
from motjuste.types import Phrase

type QueryLength = int | Literal["sentence"]
"""The number of words in a window, the wildcard included, or a whole sentence."""
type PhraseCounts = Mapping[tuple[str, ...], int]
type SearchResults = Mapping[str, Sequence[Phrase]]
"""A system's phrases by query, best first."""

SENTENCE: Final = "sentence"

_SENTENCE_WORD_COUNTS = range(5, 41)
_QUERY_OPERATOR = re.compile(r'[?+*#{}\[\]|\\…"“”„]|\.(?=\.)')


@dataclass(frozen=True, slots=True)
class ClozeItem:
    """A phrase or sentence with one masked word, and the query that searches for that word."""

    words: tuple[str, ...]
    """The masked word is included, and so is a sentence's punctuation."""
    mask_index: int
    query: str
    grades: Mapping[str, int]
    """The relevance of each acceptable filler, in lower case, for nDCG."""

    @classmethod
    def from_window(cls, words: Sequence[str], mask_index: int, grades: Mapping[str, int]) -> ClozeItem:
        """Mask one of `words`, which must be alphabetic."""
        query = " ".join((*words[:mask_index], "?", *words[mask_index + 1 :]))
        return cls(tuple(words), mask_index, query, grades)

    @classmethod
    def from_text(cls, before: str, answer: str, after: str, grades: Mapping[str, int]) -> ClozeItem:
        """Mask the word `answer` of running text."""
        left_tokens = tokenize_cased(before)
        # The wildcard gets a space on each side, or it could be parsed as one letter of a word.
        query = " ".join((*_escape_operators(before).split(), "?", *_escape_operators(after).split()))
        return cls((*left_tokens, answer, *tokenize_cased(after)), len(left_tokens), query, grades)

    @property
    def answer(self) -> str:
        return self.words[self.mask_index]

    @property
    def phrase(self) -> str:
        """The query with no wildcard."""
        return " ".join(self.words)


@dataclass(frozen=True, slots=True)
class QuerySample:
    """The items that are sampled from a data set."""

    items_by_length: Mapping[QueryLength, Sequence[ClozeItem]]
    phrase_counts: PhraseCounts = field(default_factory=dict)
    """The true corpus counts, if the data set has them. A system's frequency estimates are then scored too."""
    notes: Sequence[str] = ()


class WindowSampler:
    """Samples runs of consecutive tokens. A window lies inside one segment, and all its tokens pass `is_allowed`."""

    def __init__(self, segments: Iterable[Sequence[str]], is_allowed: Callable[[str], bool]) -> None:
        # No window may contain the newline, so it separates the segments.
        self._tokens = [token for segment in segments for token in (*segment, "\n")]
        self._is_allowed = np.fromiter(map(is_allowed, self._tokens), bool)
        self._is_maskable = np.fromiter(map(is_maskable, self._tokens), bool)

    def sample_windows(self, length: int, count: int) -> Iterator[tuple[list[str], int]]:
        """Yield up to `count` pairs of a window and the index to mask, uniformly over all such pairs."""
        if len(self._tokens) < length:
            return
        is_valid_window = sliding_window_view(self._is_allowed, length).all(axis=1, keepdims=True)
        flat_indices = np.flatnonzero(is_valid_window & sliding_window_view(self._is_maskable, length))
        for sample_index in sample_without_replacement(range(len(flat_indices)), count):
            start, mask_index = divmod(int(flat_indices[sample_index]), length)
            yield self._tokens[start : start + length], mask_index


def is_alphabetic_word(token: str) -> bool:
    """Return whether `token` may appear in a window. `unk` is the remnant of WikiText's `<unk>`."""
    return token.isalpha() and token != "unk"


def is_maskable(token: str) -> bool:
    """Return whether `token` may be masked. Wiegmann et al. exclude names with a tagger; we exclude capitals."""
    return token.islower() and is_alphabetic_word(token)


def has_sentence_length(tokens: Iterable[str]) -> bool:
    """Return whether the number of words among `tokens` suits a sentence query."""
    return sum(1 for token in tokens if is_word(token)) in _SENTENCE_WORD_COUNTS


def sample_without_replacement[T](population: Sequence[T], count: int) -> list[T]:
    """Sample up to `count` elements uniformly. The seed is fixed, and a smaller sample is a prefix of a larger one."""
    return [population[index] for index in np.random.default_rng(SEED).permutation(len(population))[:count].tolist()]


def _escape_operators(text: str) -> str:
    return _QUERY_OPERATOR.sub(r"\\\g<0>", text)
