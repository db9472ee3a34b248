"""Choose which positions of a query's patterns to mask, and the order in which to unmask them.

By the chain rule, a phrase's probability is that of its visible terms, times that of each masked term given those
unmasked before it. All the patterns of a query keep the same terms visible, so their results are comparable even if
their lengths differ.
"""

from collections.abc import Callable, Collection, Sequence

from motjuste.errors import InputError
from motjuste.phrases.masked_lm.vocabulary import MaskedPhrase
from motjuste.phrases.patterns import Pattern, Unit
from motjuste.phrases.syntax import Wildcard

MAX_PATTERN_LENGTH = 100
MAX_WILDCARD_COUNT = 10

_CONTEXT_MARGIN = 2
"""How many terms to mask on each side of an operator whose alternatives the model cannot compare directly."""
_MAX_FULLY_MASKED_LENGTH = 9
"""In a longer pattern without operators, only the last term is masked."""


def plan_masking(patterns: Sequence[Pattern], is_rare: Callable[[str], bool]) -> list[tuple[int, ...]]:
    """Return the masked positions of each pattern, in unmasking order."""
    for pattern in patterns:
        _validate_pattern_size(pattern)
    operator_units = [
        unit for pattern in patterns for start, end in pattern.operator_spans for unit in pattern.units[start:end]
    ]
    has_rare_alternative = any(isinstance(unit, str) and is_rare(unit) for unit in operator_units)
    operator_lengths = {tuple(end - start for start, end in pattern.operator_spans) for pattern in patterns}
    # The model can predict neither a rare word nor the length of a filler, but it can score the neighboring terms
    # given either.
    margin = _CONTEXT_MARGIN if has_rare_alternative or len(operator_lengths) > 1 else 0
    masked_positions = [_select_masked_positions(pattern, margin) for pattern in patterns]
    visible_sequences = {
        tuple(unit for position, unit in enumerate(pattern.units) if position not in positions)
        for pattern, positions in zip(patterns, masked_positions, strict=True)
    }
    if len(visible_sequences) > 1:
        masked_positions = [set(range(len(pattern.units))) for pattern in patterns]
    return [
        _sort_masked_positions(pattern.units, positions, is_rare)
        for pattern, positions in zip(patterns, masked_positions, strict=True)
    ]


def mask_pattern(pattern: Pattern, positions: Collection[int]) -> MaskedPhrase:
    """Return the terms of `pattern` with a mask at `positions`, which must include all its wildcards."""
    return tuple(None if position in positions else str(unit) for position, unit in enumerate(pattern.units))


def _validate_pattern_size(pattern: Pattern) -> None:
    wildcard_count = sum(isinstance(unit, Wildcard) for unit in pattern.units)
    if len(pattern.units) > MAX_PATTERN_LENGTH or wildcard_count > MAX_WILDCARD_COUNT:
        raise InputError(
            f"The model accepts up to {MAX_PATTERN_LENGTH} words and {MAX_WILDCARD_COUNT} wildcards, with each star "
            "at its maximum length. Shorten the query."
        )


def _select_masked_positions(pattern: Pattern, margin: int) -> set[int]:
    """Return the positions within `margin` of an operator or, if there are none, those that score a literal phrase."""
    length = len(pattern.units)
    operator_positions = {
        position
        for start, end in pattern.operator_spans
        for position in range(max(0, start - margin), min(length, end + margin))
    }
    if operator_positions:
        return operator_positions
    return set(range(length)) if length <= _MAX_FULLY_MASKED_LENGTH else {length - 1}


def _sort_masked_positions(
    units: Sequence[Unit], positions: set[int], is_rare: Callable[[str], bool]
) -> tuple[int, ...]:
    """Order by type: rare terms, other terms, regex wildcards, and other wildcards.

    Terms are unmasked from left to right, and wildcards outward from the first unit that is not a plain `?`.
    """
    anchor_position = next((position for position, unit in enumerate(units) if unit != Wildcard()), 0)

    def get_sort_key(position: int) -> tuple[int, int]:
        unit = units[position]
        if isinstance(unit, str):
            return (0 if is_rare(unit) else 1), position
        return (2 if unit.regex else 3), abs(position - anchor_position)

    # The inner sort breaks ties from left to right.
    return tuple(sorted(sorted(positions), key=get_sort_key))
