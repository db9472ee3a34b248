"""Aggregate per-item scores into metrics, with bootstrap confidence intervals and paired significance tests."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from motjuste.utils.arrays import FloatArray, IntArray

type ItemScore = tuple[float, float]
"""One item's contribution to a metric's numerator and denominator. `(0, 0)` excludes the item."""
type Metrics = Mapping[str, MetricStatistics]
type PairedStatistic = Callable[[FloatArray, FloatArray], float]

SEED = 12345
BOOTSTRAP_RESAMPLE_COUNT = 1000
RANDOMIZATION_TRIAL_COUNT = 10_000

_TRIAL_BATCH_SIZE = 100
_INTERVAL_PERCENTILES = (2.5, 97.5)
_ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True, slots=True)
class MetricStatistics:
    """One metric's numerator and denominator for each item. Every metric is a ratio of two sums, even pooled F."""

    numerators: FloatArray
    denominators: FloatArray
    group_ids: IntArray | None = None
    """Items with the same id are resampled together. With None, each item is resampled alone."""

    @property
    def percentage(self) -> float:
        return _compute_percentage(self.numerators, self.denominators)

    @property
    def item_count(self) -> int:
        """The number of items that the metric does not exclude."""
        return int(np.count_nonzero(self.denominators))

    def sum_by_group(self) -> tuple[FloatArray, FloatArray]:
        """Return the numerator and the denominator of each resampling unit: a group, or else an item."""
        if self.group_ids is None:
            return self.numerators, self.denominators
        return (
            np.bincount(self.group_ids, self.numerators).astype(float),
            np.bincount(self.group_ids, self.denominators).astype(float),
        )

    def compute_interval(self) -> tuple[float, float]:
        """Return the 95% bootstrap interval of `percentage`."""
        return compute_bootstrap_interval(_compute_percentage, *self.sum_by_group())


@dataclass(frozen=True, slots=True)
class PairedTestResult:
    """A system's difference from the baseline, in percentage points."""

    difference: float
    interval: tuple[float, float]
    p_value: float


def aggregate_item_scores(item_scores: Sequence[Mapping[str, ItemScore]], groups: Sequence[str] = ()) -> Metrics:
    """Transpose each item's scores by metric into each metric's statistics. `groups` names each item's group."""
    if not item_scores:
        return {}
    group_ids = np.unique(groups, return_inverse=True)[1] if groups else None
    metrics = {}
    for metric in item_scores[0]:
        numerators, denominators = np.array([scores[metric] for scores in item_scores], dtype=np.float64).T
        metrics[metric] = MetricStatistics(numerators, denominators, group_ids)
    return metrics


def compute_bootstrap_interval(
    statistic: PairedStatistic, first: FloatArray, second: FloatArray
) -> tuple[float, float]:
    """Return the 95% percentile bootstrap interval of `statistic`, resampling the rows of both arrays together.

    The seed is fixed, so all arrays of one length get the same resamples.
    """
    rng = np.random.default_rng(SEED)
    row_count = len(first)
    resamples = (rng.integers(row_count, size=row_count) for _ in range(BOOTSTRAP_RESAMPLE_COUNT))
    low, high = np.percentile([statistic(first[rows], second[rows]) for rows in resamples], _INTERVAL_PERCENTILES)
    return float(low), float(high)


def run_paired_test(system: MetricStatistics, baseline: MetricStatistics) -> PairedTestResult:
    """Compare two systems on the same items, by a paired bootstrap and a two-sided paired randomization test."""
    system_rows = np.column_stack(system.sum_by_group())
    baseline_rows = np.column_stack(baseline.sum_by_group())
    observed = _compute_difference(system_rows, baseline_rows)
    # Under the null hypothesis, the two systems' scores on any unit are exchangeable. Each trial swaps a random half.
    swap_deltas = (baseline_rows - system_rows)[(baseline_rows != system_rows).any(1)]
    rng = np.random.default_rng(SEED)
    extreme_count = 0
    for _ in range(RANDOMIZATION_TRIAL_COUNT // _TRIAL_BATCH_SIZE):
        is_swapped = rng.integers(2, size=(_TRIAL_BATCH_SIZE, len(swap_deltas)), dtype=np.bool_)
        shifts = is_swapped @ swap_deltas
        differences = _divide_sums(system_rows.sum(0) + shifts) - _divide_sums(baseline_rows.sum(0) - shifts)
        extreme_count += int(np.count_nonzero(abs(differences) >= abs(observed) - _ROUNDING_TOLERANCE))
    interval = compute_bootstrap_interval(_compute_difference, system_rows, baseline_rows)
    return PairedTestResult(observed, interval, (extreme_count + 1) / (RANDOMIZATION_TRIAL_COUNT + 1))


def _compute_percentage(numerators: FloatArray, denominators: FloatArray) -> float:
    return float(100 * numerators.sum() / (denominators.sum() or 1))


def _compute_difference(system_rows: FloatArray, baseline_rows: FloatArray) -> float:
    return float(_divide_sums(system_rows.sum(0)) - _divide_sums(baseline_rows.sum(0)))


def _divide_sums(sums: FloatArray) -> FloatArray:
    """Return percentages. The last axis of `sums` is (numerator, denominator)."""
    numerators, denominators = sums.T
    percentages: FloatArray = 100 * numerators / np.where(denominators > _ROUNDING_TOLERANCE, denominators, 1)
    return percentages
