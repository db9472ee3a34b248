from itertools import product

import numpy as np
import pytest

from motjuste.evaluation.statistics import MetricStatistics, run_paired_test


def create_statistics(numerators, denominators=None, group_ids=None):
    numerators = np.array(numerators, float)
    denominators = np.ones_like(numerators) if denominators is None else np.array(denominators, float)
    return MetricStatistics(numerators, denominators, group_ids)


def test_bootstrap_interval_is_deterministic_and_near_the_normal_approximation():
    statistics = create_statistics([0, 1] * 200)
    assert statistics.compute_interval() == statistics.compute_interval()
    assert statistics.compute_interval() == pytest.approx((45.1, 54.9), abs=0.7)


def test_p_value_matches_the_exact_test_when_denominators_differ():
    rng = np.random.default_rng(3)
    denominators = rng.integers(8, 20, (2, 10))
    numerators = rng.binomial(denominators, [[0.5], [0.35]])

    def compute_percentage(system_indices):
        return 100 * np.choose(system_indices, numerators).sum() / np.choose(system_indices, denominators).sum()

    assignments = np.array(list(product((0, 1), repeat=10)))
    differences = np.array([compute_percentage(indices) - compute_percentage(1 - indices) for indices in assignments])
    exact_p_value = np.mean(abs(differences) >= abs(differences[0]) - 1e-9)
    result = run_paired_test(*map(create_statistics, numerators, denominators, strict=True))
    assert 0.005 < exact_p_value < 0.5
    assert result.difference == pytest.approx(differences[0])
    assert result.p_value == pytest.approx(exact_p_value, abs=0.01)


def test_paired_test_detects_a_constant_difference_despite_overlapping_intervals():
    numerators = np.random.default_rng(0).random(100) * 0.9
    baseline = create_statistics(numerators)
    system = create_statistics(numerators + 0.01)
    result = run_paired_test(system, baseline)
    assert system.compute_interval()[0] < baseline.percentage
    assert (result.interval, result.p_value) == (pytest.approx((1, 1)), 1 / 10_001)
    assert run_paired_test(baseline, baseline).p_value == 1


def test_paired_test_swaps_the_items_of_a_group_together():
    group_ids = np.arange(3).repeat(10)
    system = create_statistics([1] * 30, group_ids=group_ids)
    baseline = create_statistics([0] * 30, group_ids=group_ids)
    assert run_paired_test(system, baseline).p_value == pytest.approx(0.25, abs=0.02)
