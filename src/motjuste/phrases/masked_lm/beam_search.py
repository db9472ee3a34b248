"""Beam search over all the patterns of a query, which unmasks one term in each step."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import heappush, heappushpop, nlargest
from itertools import batched
from math import inf
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from motjuste.phrases.masked_lm.cost import SearchCost, get_beam_width, get_literal_beam_width
from motjuste.phrases.masked_lm.masking import mask_pattern, plan_masking
from motjuste.phrases.masked_lm.model import MaskedModel
from motjuste.phrases.masked_lm.vocabulary import RARE_COLUMN, MaskedPhrase
from motjuste.phrases.patterns import Pattern, Terms
from motjuste.phrases.syntax import Wildcard
from motjuste.utils.arrays import FloatArray
from motjuste.utils.cancellation import iter_cancelable

_MAX_PREFETCH_COUNT = 32
_HEAD_BATCH_SIZE = 64
"""Each mask has a row of logits for the whole vocabulary, and onnxruntime keeps the memory of its largest batch."""

_get_score = attrgetter("score")


class _Hypothesis(NamedTuple):
    score: float
    """The log-probability of the terms unmasked so far."""
    phrase: MaskedPhrase
    masked_positions: tuple[int, ...]
    """In unmasking order."""
    pattern: Pattern
    forced_terms: Terms | None = None
    """The phrase that this hypothesis must become, however improbable."""
    has_filled_wildcard: bool = False


@dataclass(frozen=True, slots=True)
class InitialBeam:
    """The fully masked hypothesis for each of a query's patterns, with the results of the first forward pass."""

    model: MaskedModel
    hypotheses: dict[Pattern, _Hypothesis]
    hidden_states: dict[MaskedPhrase, FloatArray]
    cost: SearchCost


@dataclass(frozen=True, slots=True)
class BeamResult:
    pattern: Pattern
    log_prob: float
    """Normalized over all the phrases that match the query."""
    log_frequency: float
    """The log of the estimated occurrences per word of text."""


def initialize_beams(model: MaskedModel, queries: Sequence[Sequence[Pattern]], top: int) -> list[InitialBeam]:
    """Run the first forward pass for the patterns of all `queries` together. A single wildcard needs no other.

    Before that pass, raise InputError if the search for a query's `top` phrases would be too much work.
    """
    plans = []
    inputs_by_variant: dict[MaskedModel, list[MaskedPhrase]] = defaultdict(list)
    for patterns in queries:
        variant = model.get_variant_for_length(min((len(pattern.units) for pattern in patterns), default=0))
        orders = plan_masking(patterns, lambda term: model.vocabulary.get_column(term) == RARE_COLUMN)
        cost = SearchCost(model.tokenizer, patterns, orders)
        cost.validate_estimate(top)
        hypotheses = {
            pattern: _Hypothesis(0, mask_pattern(pattern, positions), positions, pattern)
            for pattern, positions in zip(patterns, orders, strict=True)
        }
        inputs = _get_prefetch_inputs(hypotheses.values())
        inputs_by_variant[variant] += inputs
        plans.append((variant, hypotheses, inputs, cost))
    states_by_variant = {variant: variant.encode_phrases(inputs) for variant, inputs in inputs_by_variant.items()}
    return [
        InitialBeam(variant, hypotheses, {phrase: states_by_variant[variant][phrase] for phrase in inputs}, cost)
        for variant, hypotheses, inputs, cost in plans
    ]


def _get_prefetch_inputs(hypotheses: Collection[_Hypothesis]) -> list[MaskedPhrase]:
    """Return the inputs of the first forward pass.

    Unmasking a literal term does not depend on a prediction, so the inputs of those steps can join the first batch.
    If there are many, pruning between steps saves more.
    """
    prefetch_inputs: dict[MaskedPhrase, None] = {}
    if len(hypotheses) <= _MAX_PREFETCH_COUNT:
        for hypothesis in hypotheses:
            for step, position in enumerate(hypothesis.masked_positions):
                prefetch_inputs[mask_pattern(hypothesis.pattern, hypothesis.masked_positions[step:])] = None
                if isinstance(hypothesis.pattern.units[position], Wildcard):
                    break
    if 0 < len(prefetch_inputs) <= _MAX_PREFETCH_COUNT:
        return list(prefetch_inputs)
    return [hypothesis.phrase for hypothesis in hypotheses]


def run_beam_search(beam: InitialBeam, top: int, forced_phrases: Mapping[Terms, Pattern]) -> dict[Terms, BeamResult]:
    """Return the `top` most probable phrases, and also score `forced_phrases`."""
    model = beam.model
    hidden_states = beam.hidden_states
    initial_phrases = dict.fromkeys(hypothesis.phrase for hypothesis in beam.hypotheses.values())
    log_frequencies = [model.estimate_log_frequency(phrase, hidden_states[phrase]) for phrase in initial_phrases]
    context_log_frequency = sum(log_frequencies) / len(log_frequencies)
    hypotheses = list(beam.hypotheses.values())
    hypotheses += [beam.hypotheses[pattern]._replace(forced_terms=terms) for terms, pattern in forced_phrases.items()]
    top_results: list[_Hypothesis] = []
    forced_results: list[_Hypothesis] = []
    # Each pattern adds the probability of its literal terms. Summed over all fillers, a wildcard's is taken as 1.
    log_normalizer = -inf
    while hypotheses:
        log_normalizer = _add_probabilities(log_normalizer, filter(_is_before_first_wildcard, hypotheses))
        unfinished: list[_Hypothesis] = []
        finished: list[_Hypothesis] = []
        for hypothesis in _extend_hypotheses(model, hidden_states, hypotheses, top):
            if hypothesis.masked_positions:
                unfinished.append(hypothesis)
            elif hypothesis.forced_terms:
                forced_results.append(hypothesis)
            else:
                finished.append(hypothesis)
        literal_results = (hypothesis for hypothesis in finished if not hypothesis.has_filled_wildcard)
        log_normalizer = _add_probabilities(log_normalizer, literal_results)
        top_results = nlargest(top, top_results + finished, key=_get_score)
        min_score = top_results[-1].score if len(top_results) == top else -inf
        hypotheses = _prune_hypotheses(unfinished, top, min_score)
        phrases = dict.fromkeys(hypothesis.phrase for hypothesis in hypotheses)
        new_phrases = [phrase for phrase in phrases if phrase not in beam.hidden_states]
        beam.cost.add_phrases(new_phrases)
        hidden_states = beam.hidden_states | model.encode_phrases(new_phrases)
    # If two patterns give the same phrase, the higher score comes last and overwrites the other.
    return {
        tuple(map(str, hypothesis.phrase)): BeamResult(
            hypothesis.pattern,
            log_prob=min(hypothesis.score - log_normalizer, 0),
            log_frequency=hypothesis.score + context_log_frequency,
        )
        for hypothesis in sorted(top_results + forced_results, key=_get_score)
    }


def _add_probabilities(log_total: float, hypotheses: Iterable[_Hypothesis]) -> float:
    """Add the probabilities of `hypotheses` to a total, in log space."""
    scores = [hypothesis.score for hypothesis in hypotheses]
    return float(np.logaddexp.reduce([log_total, *scores])) if scores else log_total


def _is_before_first_wildcard(hypothesis: _Hypothesis) -> bool:
    """Return whether the next step is the first in which the model chooses a word for `hypothesis`."""
    if hypothesis.forced_terms or hypothesis.has_filled_wildcard:
        return False
    return isinstance(hypothesis.pattern.units[hypothesis.masked_positions[0]], Wildcard)


def _extend_hypotheses(
    model: MaskedModel, hidden_states: Mapping[MaskedPhrase, FloatArray], hypotheses: Sequence[_Hypothesis], top: int
) -> Iterator[_Hypothesis]:
    """Unmask the next position of each hypothesis: with its term or, for a wildcard, with each of the top words.

    A filler is skipped if enough earlier ones score at least as high, so that the output is not quadratic in `top`.
    """
    unfinished_scores = _TopScores(get_beam_width(top))
    finished_scores = _TopScores(top)
    for hypothesis, log_probs in iter_cancelable(_iter_log_probs(model, hidden_states, hypotheses)):
        score, phrase, masked_positions, pattern, forced_terms, has_filled_wildcard = hypothesis
        position = masked_positions[0]
        remaining_positions = masked_positions[1:]
        unit = (forced_terms or pattern.units)[position]
        top_scores = unfinished_scores if remaining_positions else finished_scores
        if isinstance(unit, Wildcard):
            candidates = model.vocabulary.get_top_words(log_probs, unit.regex, top_scores.capacity)
            has_filled_wildcard = True
        else:
            candidates = [(unit, model.vocabulary.get_log_prob(log_probs, unit))]
        for term, log_prob in candidates:
            if has_filled_wildcard and not top_scores.add_score(score + log_prob):
                break
            new_phrase = (*phrase[:position], term, *phrase[position + 1 :])
            yield _Hypothesis(
                score + log_prob, new_phrase, remaining_positions, pattern, forced_terms, has_filled_wildcard
            )


def _iter_log_probs(
    model: MaskedModel, hidden_states: Mapping[MaskedPhrase, FloatArray], hypotheses: Sequence[_Hypothesis]
) -> Iterator[tuple[_Hypothesis, FloatArray]]:
    """Yield each hypothesis with the log-probabilities at its next mask."""
    for batch in batched(hypotheses, _HEAD_BATCH_SIZE, strict=False):
        masks = [(hypothesis.phrase, hypothesis.masked_positions[0]) for hypothesis in batch]
        states_by_mask = {(phrase, position): hidden_states[phrase][position] for phrase, position in masks}
        log_probs = model.compute_log_probs(list(states_by_mask.values()))
        log_probs_by_mask = dict(zip(states_by_mask, log_probs, strict=True))
        yield from zip(batch, map(log_probs_by_mask.__getitem__, masks), strict=True)


class _TopScores:
    """A min-heap of the `capacity` highest scores so far."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._heap: list[float] = []

    def add_score(self, score: float) -> bool:
        """Return whether `score` is now among the highest. A tie goes to the earlier one."""
        if len(self._heap) < self.capacity:
            heappush(self._heap, score)
            return True
        return heappushpop(self._heap, score) < score


def _prune_hypotheses(hypotheses: Iterable[_Hypothesis], top: int, min_score: float) -> list[_Hypothesis]:
    """Keep the forced hypotheses, and the best of the others.

    Scores only decrease, so a hypothesis at or below `min_score` cannot become a result. Hypotheses that have filled a
    wildcard and those that have only literal terms are pruned in separate beams.
    """
    forced: list[_Hypothesis] = []
    with_fillers: list[_Hypothesis] = []
    literal: list[_Hypothesis] = []
    for hypothesis in hypotheses:
        if hypothesis.forced_terms:
            forced.append(hypothesis)
        elif hypothesis.score > min_score:
            (with_fillers if hypothesis.has_filled_wildcard else literal).append(hypothesis)
    # Hypotheses with the same phrase so far share a forward pass, so they take one slot in the beam.
    ranked_phrases = dict.fromkeys(hypothesis.phrase for hypothesis in sorted(literal, key=_get_score, reverse=True))
    top_phrases = set(list(ranked_phrases)[: get_literal_beam_width(top)])
    return [
        *forced,
        *nlargest(get_beam_width(top), with_fillers, key=_get_score),
        *(hypothesis for hypothesis in literal if hypothesis.phrase in top_phrases),
    ]
