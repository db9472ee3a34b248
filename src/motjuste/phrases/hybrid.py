"""The `hybrid` method: a masked language model, interpolated with index counts that back off to shorter contexts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import product
from math import exp

from motjuste.index import Index
from motjuste.phrases.counts import find_index_matches, get_index_count, is_within_max_words
from motjuste.phrases.masked_lm.beam_search import InitialBeam, initialize_beams, run_beam_search
from motjuste.phrases.masked_lm.model import MaskedModel, to_frequency_per_billion
from motjuste.phrases.masked_lm.single_wildcard import create_matches, get_fast_path_input, predict_fillers
from motjuste.phrases.patterns import (
    Pattern,
    PatternMatch,
    SynonymFinder,
    Terms,
    Unit,
    expand_query,
    strip_final_punctuation,
)
from motjuste.phrases.syntax import Query, Wildcard
from motjuste.text.tokenization import tokenize
from motjuste.utils.cancellation import iter_cancelable

_MAX_STAR_LENGTH = 3
_PATTERN_BATCH_SIZE = 256
_MAX_MATCHES_PER_CONTEXT = 200
_MAX_BACKOFF_WORDS = 3

# The interpolation parameters were tuned on WikiText's validation split.
_MAX_CONTEXT_WEIGHT = 1.4
"""The total weight of the matches of a very frequent context. The model's probabilities have a total weight of 1."""
_SMOOTHING_COUNT = 15.0
"""A context that occurs this often has half of the maximum weight."""
_BACKOFF_FACTOR = 0.2
"""Multiplies a context's weight for each word of the query that it drops."""
_COUNT_DISCOUNT = 0.5
"""Subtracted from each count, because a single occurrence may be noise."""
_AGREEMENT_FACTOR = 1.4
"""Multiplies a phrase's weight for each context in which it occurs."""


@dataclass(frozen=True)
class HybridMethod:
    model: MaskedModel
    index: Index | None

    @property
    def signature(self) -> str:
        return self.model.signature.replace("search", "hybrid", 1)

    def search(self, queries: Sequence[Query], find_synonyms: SynonymFinder, top: int) -> Iterator[list[PatternMatch]]:
        batch: list[list[Pattern]] = []
        pattern_count = 0
        for query_number, query in enumerate(queries, 1):
            patterns = expand_query(
                query, max_star_length=_MAX_STAR_LENGTH, max_words=None, find_synonyms=find_synonyms
            )
            pattern_count += len(patterns)
            if patterns and query.question_mark_error and self._is_question_mark_literal(query, patterns[0]):
                # An empty result makes the caller raise the error.
                patterns = []
            batch.append(patterns)
            if pattern_count >= _PATTERN_BATCH_SIZE or query_number == len(queries):
                yield from self._search_batch(batch, top)
                batch = []
                pattern_count = 0

    def _search_batch(self, batch: Sequence[Sequence[Pattern]], top: int) -> Iterator[list[PatternMatch]]:
        """Yield the matches for each query's patterns. The queries share forward passes."""
        fast_inputs = [None if self.index else get_fast_path_input(self.model, patterns, top) for patterns in batch]
        fast_phrases = [phrase for phrase in fast_inputs if phrase]
        fillers_by_phrase = predict_fillers(self.model, fast_phrases, top) if fast_phrases else {}
        beam_queries = [patterns for patterns, phrase in zip(batch, fast_inputs, strict=True) if not phrase]
        beams = iter(initialize_beams(self.model, beam_queries, top))
        for patterns, phrase in zip(batch, fast_inputs, strict=True):
            if phrase:
                yield create_matches(patterns[0], phrase, fillers_by_phrase[phrase])
            else:
                beam = next(beams)
                yield _search_interpolated(beam, self.index, top) if patterns else []

    def _is_question_mark_literal(self, query: Query, pattern: Pattern) -> bool:
        """Return whether a final `word?` is more probable as `word` than with any additional letter."""
        *prefix, last_unit = pattern.units
        if not prefix or not isinstance(last_unit, Wildcard) or any(isinstance(unit, Wildcard) for unit in prefix):
            return False
        *_, last_word, _question_mark = tokenize(query.text)
        literal_terms = (*map(str, prefix), last_word)
        (beam,) = initialize_beams(self.model, [[pattern]], top=1)
        results = run_beam_search(beam, top=1, forced_phrases={literal_terms: pattern})
        return max(results, key=lambda terms: results[terms].log_frequency) == literal_terms


@dataclass(frozen=True, slots=True)
class _IndexScores:
    """The phrases that an index proposes for a query, over all its backoff contexts."""

    weights: dict[Terms, float] = field(default_factory=lambda: defaultdict(float))
    patterns: dict[Terms, Pattern] = field(default_factory=dict)
    context_counts: Counter[Terms] = field(default_factory=Counter)
    """The number of contexts in which each phrase's fillers occur."""


def _search_interpolated(beam: InitialBeam, index: Index | None, top: int) -> list[PatternMatch]:
    """Rank the model's best phrases together with the index's, which the model is forced to score."""
    index_scores = _compute_index_scores(index, list(beam.hypotheses)) if index else _IndexScores()
    top_index_phrases = nlargest(top, index_scores.weights, key=index_scores.weights.__getitem__)
    results = run_beam_search(beam, top, {terms: index_scores.patterns[terms] for terms in top_index_phrases})
    weights = {}
    for terms, result in results.items():
        agreement = _AGREEMENT_FACTOR ** index_scores.context_counts[terms]
        weights[terms] = (exp(result.log_prob) + index_scores.weights.get(terms, 0)) * agreement
    matches = []
    top_phrases = nlargest(top, weights, key=lambda terms: (weights[terms], results[terms].log_prob))
    for terms in iter_cancelable(top_phrases):
        result = results[terms]
        count = get_index_count(index, result.pattern, terms)
        estimate = to_frequency_per_billion(result.log_frequency)
        matches.append(PatternMatch(result.pattern, terms, weights[terms], count, estimate))
    return matches


def _compute_index_scores(index: Index, patterns: Sequence[Pattern]) -> _IndexScores:
    """Sum each phrase's discounted relative frequency over the backoff contexts of `patterns`."""
    scores = _IndexScores()
    for left_trim, right_trim, backoff_word_count in _iter_backoff_contexts(patterns, index.max_words):
        patterns_by_trimmed = {
            Pattern(pattern.units[left_trim : len(pattern.units) - right_trim], (), ()): pattern for pattern in patterns
        }
        trimmed_patterns = [pattern for pattern in patterns_by_trimmed if is_within_max_words(index, pattern)]
        matches = find_index_matches(index, trimmed_patterns, _MAX_MATCHES_PER_CONTEXT)
        context_frequency = sum(match.frequency for match in matches)
        weight = _MAX_CONTEXT_WEIGHT * _BACKOFF_FACTOR**backoff_word_count / (context_frequency + _SMOOTHING_COUNT)
        # The trimmed terms are the same in all the patterns.
        units = patterns[0].units
        prefix = tuple(map(str, units[:left_trim]))
        suffix = tuple(map(str, units[len(units) - right_trim :]))
        for trimmed_pattern, trimmed_terms, count in matches:
            terms = prefix + trimmed_terms + suffix
            scores.weights[terms] += weight * (count - _COUNT_DISCOUNT)
            scores.context_counts[terms] += 1
            if terms not in scores.patterns:
                scores.patterns[terms] = patterns_by_trimmed[trimmed_pattern]
    return scores


def _iter_backoff_contexts(patterns: Sequence[Pattern], max_words: int) -> Iterator[tuple[int, int, int]]:
    """Yield the number of terms to trim from the left and from the right, and the number of context words lost.

    The context is the prefix and suffix that all the patterns share. The loss is relative to the longest context that
    fits in `max_words`.
    """
    unit_sequences = [pattern.units for pattern in patterns]
    lengths = set(map(len, unit_sequences))
    prefix_length = _count_common_prefix_terms(unit_sequences)
    if prefix_length == max(lengths):
        # The query is one literal phrase, so there are no fillers to propose.
        return
    common_suffix_length = _count_common_prefix_terms([units[::-1] for units in unit_sequences])
    suffix_length = min(common_suffix_length, min(lengths) - prefix_length)
    final_punctuation_count = len(unit_sequences[0]) - len(strip_final_punctuation(unit_sequences[0]))
    suffix_word_count = max(0, suffix_length - final_punctuation_count)
    min_filler_length = min(lengths) - prefix_length - suffix_length
    max_context_length = min(prefix_length + suffix_word_count, max_words - min_filler_length)
    # Without a word on each side, the shorter of two patterns would always be the more frequent.
    min_side_length = 1 if len(lengths) > 1 else 0
    left_lengths = range(min(min_side_length, prefix_length), prefix_length + 1)
    right_lengths = range(min(min_side_length, suffix_word_count), suffix_word_count + 1)
    for left_length, right_length in product(left_lengths, right_lengths):
        context_length = left_length + right_length
        backoff_word_count = max_context_length - context_length
        # The empty context is used only if there is no other.
        if 0 <= backoff_word_count <= _MAX_BACKOFF_WORDS and (context_length > 0 or max_context_length == 0):
            yield prefix_length - left_length, suffix_length - right_length, backoff_word_count


def _count_common_prefix_terms(unit_sequences: Sequence[Sequence[Unit]]) -> int:
    """Return the length of the longest common prefix that has no wildcard."""
    term_count = 0
    for units in zip(*unit_sequences, strict=False):
        if len(set(units)) > 1 or isinstance(units[0], Wildcard):
            break
        term_count += 1
    return term_count
