"""Hold training text as one array of term ids, and sample masked windows from it."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motjuste.errors import InputError
from motjuste.index.running_text import tokenize_running_text
from motjuste.index.sources import CorpusFiles
from motjuste.phrases.masked_lm.vocabulary import MaskedPhrase
from motjuste.text.tokenization import FINAL_PUNCTUATION
from motjuste.utils.arrays import IntArray

_BOUNDARY_ID = 0
"""The id of the empty term, which separates sentences."""
_MIN_TERM_COUNT = 200
_MAX_TERM_COUNT = 50_000_000
_SOURCE_SIZE_EXPONENT = 0.2
"""A source is sampled in proportion to this power of its size, so that a small one still contributes."""
_NON_WORD_KEEP_PROBABILITY = 0.1
"""For an n-gram that has a number or punctuation. Most queries have only words."""
_OVERSAMPLING_FACTOR = 30
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

_WINDOW_LENGTH_FRACTIONS = {
    1: 0.002, 2: 0.03, 3: 0.47, 4: 0.12, 5: 0.22, 6: 0.06, 7: 0.04, 8: 0.02, 9: 0.01, 11: 0.005, 14: 0.003,
}  # fmt: skip
"""Most windows are short fragments, which a masked language model treats as complete sentences until fine-tuned."""
_MIN_SENTENCE_LENGTH = 4
_MAX_SENTENCE_LENGTH = 32
_FILLER_SAMPLE_COUNT = 24
_ISOLATED_MASK_PROBABILITY = 0.84
_MAX_SHORT_WINDOW_LENGTH = 9
_TERMS_PER_ISOLATED_MASK = 7
_MAX_MASKED_SPAN_LENGTH = 7


class Corpus:
    """The concatenated text of `paths`. A term is a word, a number or a punctuation mark."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.terms, sources = _read_sources(paths)
        self.term_ids: IntArray = np.concatenate(sources)
        """By position: an index into `terms`."""
        sizes = np.array([len(source) for source in sources])
        source_weights = sizes ** (_SOURCE_SIZE_EXPONENT - 1) / (sizes**_SOURCE_SIZE_EXPONENT).sum()
        self._position_weights = np.repeat(source_weights, sizes)
        self._cumulative_weights = self._position_weights.cumsum()
        ends_sentence = np.array([not term or term in FINAL_PUNCTUATION for term in self.terms])
        self._is_sentence_end = ends_sentence[self.term_ids]
        self.is_word = np.array([any(map(str.isalpha, term)) for term in self.terms])
        """By term id."""
        self.total_word_weight = self._position_weights[self.is_word[self.term_ids]].sum()
        """The sampling probability of all the positions that hold a word."""
        self.term_frequencies = np.bincount(self.term_ids, self._position_weights) / self.total_word_weight
        """By term id: its weighted occurrences per word."""
        self.term_counts = np.bincount(self.term_ids)

    def sample_ngrams(self, length: int, max_count: int, rng: np.random.Generator) -> IntArray:
        """Return rows of `length` term ids, none of which crosses the end of a sentence."""
        starts = self._cumulative_weights.searchsorted(rng.random(_OVERSAMPLING_FACTOR * max_count))
        starts = starts.clip(0, len(self.term_ids) - length)
        ngrams: IntArray = sliding_window_view(self.term_ids, length)[starts]
        is_within_sentence = ~sliding_window_view(self._is_sentence_end, length)[starts].any(1)
        is_accepted = self.is_word[ngrams].all(1) | (rng.random(len(ngrams)) < _NON_WORD_KEEP_PROBABILITY)
        ngrams = ngrams[is_within_sentence & is_accepted]
        return ngrams[:max_count]

    def sample_sentences(self, count: int, rng: np.random.Generator) -> list[IntArray]:
        """Return short sentences that end in final punctuation, which is included."""
        boundaries = np.flatnonzero(self.term_ids == _BOUNDARY_ID)
        starts, ends = boundaries[:-1] + 1, boundaries[1:]
        lengths = ends - starts
        has_eligible_length = (lengths >= _MIN_SENTENCE_LENGTH) & (lengths <= _MAX_SENTENCE_LENGTH)
        weights = np.where(has_eligible_length & self._is_sentence_end[ends - 1], self._position_weights[starts], 0)
        if not weights.any():
            return []
        indices = rng.choice(len(starts), count, p=weights / weights.sum())
        return [self.term_ids[starts[index] : ends[index]] for index in indices]

    def sample_matches(
        self, ngrams: IntArray, visible_indices: Sequence[int], sample_count: int, rng: np.random.Generator
    ) -> tuple[IntArray, IntArray]:
        """For each of `ngrams`, sample the corpus's n-grams that have the same terms at `visible_indices`.

        Return the samples, of shape (n-grams, `sample_count`, length), and the total weight of each one's matches.
        """
        length = ngrams.shape[1]
        corpus_ngrams = sliding_window_view(self.term_ids, length)
        may_match = np.ones(len(corpus_ngrams), np.bool_)
        for index in range(length):
            may_match &= ~self._is_sentence_end[index : index + len(corpus_ngrams)]
            if index in visible_indices:
                may_match &= np.isin(np.arange(len(self.terms)), ngrams[:, index])[corpus_ngrams[:, index]]
        # Sorted by hash, the matches of each n-gram are one interval of the cumulative weights.
        starts = np.flatnonzero(may_match)
        hashes = _hash_ngrams(corpus_ngrams[starts], visible_indices)
        order = hashes.argsort(kind="stable")
        starts, hashes = starts[order], hashes[order]
        cumulative_weights = np.concatenate([[0], self._position_weights[starts].cumsum()])
        query_hashes = _hash_ngrams(ngrams, visible_indices)
        lower_bounds = cumulative_weights[hashes.searchsorted(query_hashes), None]
        match_weights = cumulative_weights[hashes.searchsorted(query_hashes, "right"), None] - lower_bounds
        # Systematic sampling has a lower variance than independent samples.
        offsets = np.arange(sample_count) + rng.uniform(0.01, 0.99, (len(ngrams), 1))
        points = lower_bounds + match_weights * offsets / sample_count
        return corpus_ngrams[starts[cumulative_weights.searchsorted(points) - 1]], match_weights[:, 0]

    def decode(self, term_ids: IntArray) -> tuple[str, ...]:
        return tuple(self.terms[term_id] for term_id in term_ids.tolist())


def _read_sources(paths: Sequence[Path]) -> tuple[list[str], list[IntArray]]:
    """Return the distinct terms, and the term ids of each path's text."""
    ids_by_term: dict[str, int] = defaultdict(itertools.count(_BOUNDARY_ID + 1).__next__, {"": _BOUNDARY_ID})
    sources: list[IntArray] = []
    term_count = 0
    for path in paths:
        chunks = [np.array([_BOUNDARY_ID], np.int32)]
        for _, blocks in CorpusFiles([path], are_counts=False).read():
            for terms in tokenize_running_text(blocks):
                chunks.append(np.fromiter(map(ids_by_term.__getitem__, terms), np.int32))
                term_count += len(terms)
                if term_count > _MAX_TERM_COUNT:
                    raise InputError(f"`data` has more than the maximum of {_MAX_TERM_COUNT:,} words. Give a subset.")
        sources.append(np.concatenate(chunks))
    if term_count < _MIN_TERM_COUNT:
        raise InputError(f"`data` has fewer than the minimum of {_MIN_TERM_COUNT} words. Give more text.")
    return list(ids_by_term), sources


def _hash_ngrams(ngrams: IntArray, indices: Sequence[int]) -> IntArray:
    """Hash the terms at `indices` of each row."""
    hashes = np.zeros(len(ngrams), np.uint64)
    for index in indices:
        hashes = hashes * _HASH_MULTIPLIER + ngrams[:, index].astype(np.uint64)
    return hashes


@dataclass(frozen=True, slots=True)
class MaskedWindow:
    phrase: MaskedPhrase
    filler_ids: IntArray
    """Term ids, with a row for each sampled occurrence of `phrase` in the corpus and a column for each mask."""


def sample_masked_windows(
    corpus: Corpus,
    count: int,
    rng: np.random.Generator,
    length_fractions: Mapping[int, float] = _WINDOW_LENGTH_FRACTIONS,
) -> list[MaskedWindow]:
    """Sample about `count` windows. Complete sentences make up the fraction that `length_fractions` leaves."""
    ngrams: list[IntArray] = []
    for length, fraction in length_fractions.items():
        ngrams.extend(corpus.sample_ngrams(length, round(fraction * count), rng))
    sentence_fraction = 1 - sum(length_fractions.values())
    ngrams += corpus.sample_sentences(round(sentence_fraction * count), rng)
    ngrams_by_shape = defaultdict(list)
    for ngram in ngrams:
        ngrams_by_shape[len(ngram), _sample_mask_indices(len(ngram), rng)].append(ngram)

    windows = []
    for (length, mask_indices), group in ngrams_by_shape.items():
        visible_indices = [index for index in range(length) if index not in mask_indices]
        # A short context recurs in the corpus, and its distribution of fillers is a better label than one filler.
        is_short_context = length <= 3 or (length == 4 and len(mask_indices) == 1)
        if visible_indices and is_short_context:
            occurrences, _ = corpus.sample_matches(np.array(group), visible_indices, _FILLER_SAMPLE_COUNT, rng)
        else:
            occurrences = np.array(group)[:, None]
        for ngram, ngram_occurrences in zip(group, occurrences, strict=True):
            phrase = tuple(None if index in mask_indices else term for index, term in enumerate(corpus.decode(ngram)))
            windows.append(MaskedWindow(phrase, ngram_occurrences[:, list(mask_indices)]))
    return windows


def _sample_mask_indices(length: int, rng: np.random.Generator) -> tuple[int, ...]:
    """Imitate queries: usually isolated masks, or else any number in a short window, or a span in a long one."""
    is_isolated = length == 1 or rng.random() < _ISOLATED_MASK_PROBABILITY
    if length <= _MAX_SHORT_WINDOW_LENGTH:
        mask_count = 1 if is_isolated else rng.integers(2, length + 1)
        indices = rng.choice(length, mask_count, replace=False)
    elif is_isolated:
        indices = rng.choice(length - 1, length // _TERMS_PER_ISOLATED_MASK, replace=False)
    else:
        mask_count = rng.integers(2, _MAX_MASKED_SPAN_LENGTH + 1)
        indices = rng.integers(length - mask_count) + np.arange(mask_count)
    return tuple(sorted(indices.tolist()))
