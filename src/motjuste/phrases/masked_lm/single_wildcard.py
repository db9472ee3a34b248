"""The fast path for the most common query, a short phrase with one `?`: one forward pass and no beam search."""

from collections.abc import Sequence
from math import exp

from motjuste.phrases.masked_lm.masking import mask_pattern
from motjuste.phrases.masked_lm.model import MaskedModel, to_frequency_per_billion
from motjuste.phrases.masked_lm.vocabulary import MaskedPhrase
from motjuste.phrases.patterns import Pattern, PatternMatch
from motjuste.phrases.syntax import Wildcard

type Filler = tuple[str, float, float]
"""A word, its probability at the mask, and the phrase's estimated occurrences per billion words."""

_MAX_TOP = 30
"""Beyond this rank, the approximate top-k head would miss words."""


def get_fast_path_input(model: MaskedModel, patterns: Sequence[Pattern], top: int) -> MaskedPhrase | None:
    """Return the masked phrase for a query's `patterns`, or None if the query needs beam search."""
    if len(patterns) != 1 or top > _MAX_TOP:
        return None
    (pattern,) = patterns
    if len(pattern.operator_spans) != 1 or not model.get_variant_for_length(len(pattern.units)).supports_single_mask:
        return None
    ((start, end),) = pattern.operator_spans
    return mask_pattern(pattern, (start,)) if pattern.units[start:end] == (Wildcard(),) else None


def predict_fillers(model: MaskedModel, phrases: Sequence[MaskedPhrase], top: int) -> dict[MaskedPhrase, list[Filler]]:
    """Return the `top` most probable fillers for each phrase."""
    fillers_by_phrase = {}
    for phrase, hidden_states, log_probs in model.predict_single_mask(phrases):
        context_log_frequency = model.estimate_log_frequency(phrase, hidden_states)
        fillers_by_phrase[phrase] = [
            (word, exp(log_prob), to_frequency_per_billion(log_prob + context_log_frequency))
            for word, log_prob in model.vocabulary.get_top_words(log_probs, None, top)
        ]
    return fillers_by_phrase


def create_matches(pattern: Pattern, phrase: MaskedPhrase, fillers: Sequence[Filler]) -> list[PatternMatch]:
    """Substitute each filler for the mask of `phrase`, which is the input for `pattern`."""
    mask_position = phrase.index(None)
    prefix = tuple(map(str, phrase[:mask_position]))
    suffix = tuple(map(str, phrase[mask_position + 1 :]))
    return [
        PatternMatch(pattern, (*prefix, word, *suffix), probability, count=None, estimate=estimate)
        for word, probability, estimate in fillers
    ]
