"""The beam widths of a search, and the limit on its work.

Work is counted in tokens encoded. Unlike a timeout, that accepts the same queries on every machine.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf

from motjuste.errors import InputError
from motjuste.phrases.masked_lm.masking import mask_pattern
from motjuste.phrases.masked_lm.vocabulary import MaskedPhrase, PhraseTokenizer
from motjuste.phrases.patterns import Pattern
from motjuste.phrases.syntax import Wildcard
from motjuste.utils.cancellation import iter_cancelable

MAX_ESTIMATED_TOKENS = 20_000
"""A query whose estimate is higher is refused before its first forward pass."""
MAX_ENCODED_TOKENS = 2 * MAX_ESTIMATED_TOKENS
"""Stops a search that exceeds its estimate, which cannot foresee the scores or the phrases that an index adds."""

_MIN_BEAM_WIDTH = 8
_MIN_LITERAL_BEAM_WIDTH = 24
_SURVIVAL_RATE = 0.5
"""The estimated fraction of a beam that each step keeps, once there are results for a hypothesis to fall below."""
_REMEDY = "Shorten the query, or use fewer operators."


def get_beam_width(top: int) -> int:
    """Return the width for hypotheses that have filled a wildcard."""
    return _MIN_BEAM_WIDTH + top // 2


def get_literal_beam_width(top: int) -> int:
    """Return the width for the other hypotheses: the alternatives that the query itself lists."""
    return max(top, _MIN_LITERAL_BEAM_WIDTH)


@dataclass(slots=True)
class _StepInputs:
    """What one step of a search may encode, before pruning."""

    literal_phrase_ids: dict[object, int] = field(default_factory=dict)
    """An ID for each distinct phrase that has no filler yet."""
    has_fillers: bool = False
    max_token_count: int = 0


class SearchCost:
    """The work for one query. `orders` has the masked positions of each pattern, in unmasking order."""

    def __init__(
        self, tokenizer: PhraseTokenizer, patterns: Sequence[Pattern], orders: Sequence[tuple[int, ...]]
    ) -> None:
        self._tokenizer = tokenizer
        self._encoded_token_count = 0
        self._steps: dict[int, _StepInputs] = defaultdict(_StepInputs)
        self._first_result_step = inf
        """The first step after a pattern with a wildcard has finished, and has filled the list of results."""
        for pattern, order in iter_cancelable(zip(patterns, orders, strict=True)):
            self._add_pattern(pattern, order)

    def validate_estimate(self, top: int) -> None:
        """Raise InputError, with the highest `top` that is allowed, if the estimate is over the limit."""
        token_count = self.estimate_tokens(top)
        if token_count > MAX_ESTIMATED_TOKENS:
            max_top = bisect_right(range(1, top), MAX_ESTIMATED_TOKENS, key=self.estimate_tokens)
            remedy = f"Set `top` to {max_top} or less, or shorten the query." if max_top else _REMEDY
            raise InputError(
                f"The search would encode about {token_count:,} tokens; the limit is {MAX_ESTIMATED_TOKENS:,}. {remedy}"
            )

    def estimate_tokens(self, top: int) -> int:
        token_count = 0.0
        for step, inputs in self._steps.items():
            phrase_count = len(inputs.literal_phrase_ids)
            if step > 0:
                phrase_count = min(phrase_count, get_literal_beam_width(top))
            if inputs.has_fillers:
                phrase_count += get_beam_width(top)
            survival_fraction = _SURVIVAL_RATE ** max(0, step - self._first_result_step)
            token_count += phrase_count * inputs.max_token_count * survival_fraction
        return round(token_count)

    def add_phrases(self, phrases: Iterable[MaskedPhrase]) -> None:
        """Count `phrases`, which are about to be encoded. Raise InputError if the total is over the limit."""
        self._encoded_token_count += sum(map(self._count_tokens, phrases))
        if self._encoded_token_count > MAX_ENCODED_TOKENS:
            raise InputError(
                f"The search would encode over {MAX_ENCODED_TOKENS:,} tokens. Lower `top`, or shorten the query."
            )

    def _add_pattern(self, pattern: Pattern, order: Sequence[int]) -> None:
        wildcard_positions = [position for position in order if isinstance(pattern.units[position], Wildcard)]
        token_count = self._count_tokens(mask_pattern(pattern, wildcard_positions))
        if wildcard_positions:
            self._first_result_step = min(self._first_result_step, len(order))
        # After the first step, a phrase is identified by its predecessor's ID and the term that was unmasked.
        phrase_key: object = mask_pattern(pattern, set(order))
        has_fillers = False
        for step, position in enumerate(order):
            inputs = self._steps[step]
            inputs.max_token_count = max(inputs.max_token_count, token_count)
            if has_fillers:
                inputs.has_fillers = True
            else:
                phrase_id = inputs.literal_phrase_ids.setdefault(phrase_key, len(inputs.literal_phrase_ids))
                phrase_key = (phrase_id, position, pattern.units[position])
                has_fillers = position in wildcard_positions

    def _count_tokens(self, phrase: MaskedPhrase) -> int:
        """Approximate the length of `phrase` from its terms' cached tokens, plus the start and end tokens."""
        return 2 + sum(1 if term is None else len(self._tokenizer.tokenize_term(term)) for term in phrase)
