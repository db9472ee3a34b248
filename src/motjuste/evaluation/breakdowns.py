"""The detailed scores of the search task: metrics by group of queries, and the accuracy of frequency estimates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

import numpy as np
from rich.table import Table

from motjuste.evaluation.benchmarks import PublishedResult
from motjuste.evaluation.queries import ClozeItem, PhraseCounts, SearchResults
from motjuste.evaluation.report import ComparisonRow, Scores, create_table
from motjuste.evaluation.statistics import (
    ItemScore,
    Metrics,
    PairedStatistic,
    aggregate_item_scores,
    compute_bootstrap_interval,
)
from motjuste.index import Index
from motjuste.languages.language import Language
from motjuste.phrases.patterns import strip_final_punctuation
from motjuste.text.tokenization import is_word
from motjuste.utils.arrays import FloatArray

type Figures = dict[str, dict[str, Any]]
"""Each metric's `value`, `interval` and `items`."""

BREAKDOWN_TITLES = {"length": "Length", "class": "Word class", "position": "Gap position", "observed": "In the index"}

_WORD_CLASSES = ("NOUN_S", "NOUN_M", "VERB_AUX_S", "VERB_AUX_M", "ADJ_ADV", "DET_PRON", "STOP", "OTHER")
_MASK_POSITIONS = ("first", "inside", "last")
_INDEX_STATUSES = ("observed", "unobserved")
_BILLION = 1e9


@dataclass(frozen=True, slots=True)
class FrequencyPairs:
    """The log10 of occurrences per billion words, estimated and true, for each phrase that has an estimate."""

    log_estimates: FloatArray
    log_true_frequencies: FloatArray
    query_count: int
    """It includes the queries that got no estimate."""


@dataclass(frozen=True, kw_only=True)
class SearchScores(Scores):
    """One system's search metrics, with a table for each breakdown."""

    item_noun = "one-gap queries"

    breakdowns: Mapping[str, Mapping[str, Metrics]]
    """By a key of `BREAKDOWN_TITLES`, then by group."""
    frequencies: Mapping[str, Mapping[str, FrequencyPairs]]
    """By query form, then by length."""
    uses_fractions: bool = True

    @property
    def published_by_length(self) -> dict[str, list[PublishedResult]]:
        results: dict[str, list[PublishedResult]] = {}
        for result in self.published:
            results.setdefault(str(result.subset), []).append(result)
        return results

    @cached_property
    def figures(self) -> dict[str, Any]:
        """Cached, because the intervals take seconds and both the tables and the plot need them."""
        return {
            "metrics": _summarize_metrics(self.metrics),
            "by": {
                breakdown: {group: _summarize_metrics(metrics) for group, metrics in groups.items()}
                for breakdown, groups in self.breakdowns.items()
            },
            "frequencies": {
                form: {length: _summarize_frequencies(pairs) for length, pairs in pairs_by_length.items()}
                for form, pairs_by_length in self.frequencies.items()
            },
        }

    @override
    def get_comparison_rows(self) -> dict[str, ComparisonRow]:
        """Return each metric at each length, and then over all lengths if there are several."""
        metrics_by_length = dict(self.breakdowns.get("length", {}))
        if len(metrics_by_length) > 1:
            metrics_by_length["all"] = self.metrics
        rows = {}
        for metric in self.metrics:
            for length, metrics in metrics_by_length.items():
                published = [result for result in self.published if (result.metric, result.subset) == (metric, length)]
                rows[f"{metric}, {length}"] = ComparisonRow(metrics[metric], published)
        return rows

    @override
    def to_json(self) -> dict[str, Any]:
        published = {
            length: [result.to_json() for result in results] for length, results in self.published_by_length.items()
        }
        return {**self.figures, "published": published}

    @override
    def build_tables(self) -> list[Table]:
        tables = []
        for breakdown, rows in self.figures["by"].items():
            if breakdown == "length" and len(rows) > 1:
                rows = rows | {"all": self.figures["metrics"]}
            published = self.published_by_length if breakdown == "length" else {}
            tables.append(_build_table(BREAKDOWN_TITLES[breakdown], rows, published, decimal_count=3))
        for form, rows in self.figures["frequencies"].items():
            tables.append(_build_table(form.capitalize(), rows, {}, decimal_count=2))
        return tables

    @override
    def get_legend(self) -> list[str]:
        legend = ["In brackets: the 95% interval."]
        if self.published:
            legend.append("Published: MRR of Wiegmann et al.'s DistilBERT, untuned / tuned, on their own queries.")
        return legend


def compute_breakdowns(
    items_by_length: Mapping[str, Sequence[ClozeItem]],
    item_scores: Sequence[Mapping[str, ItemScore]],
    language: Language,
    index: Index | None,
) -> dict[str, dict[str, Metrics]]:
    """Aggregate `item_scores`, which are in the order of the items, by each breakdown that labels any item."""
    items = [item for items in items_by_length.values() for item in items]
    groups_and_labels: dict[str, tuple[Sequence[str], Sequence[str | None]]] = {
        "length": (list(items_by_length), [length for length, items in items_by_length.items() for _ in items]),
        "class": (_WORD_CLASSES, [get_answer_class(item, language) for item in items]),
        "position": (_MASK_POSITIONS, [get_mask_position(item) for item in items]),
        "observed": (_INDEX_STATUSES, [_get_index_status(item, index) for item in items]),
    }
    breakdowns: dict[str, dict[str, Metrics]] = {}
    for breakdown, (groups, labels) in groups_and_labels.items():
        for group in groups:
            if group_scores := [scores for scores, label in zip(item_scores, labels, strict=True) if label == group]:
                breakdowns.setdefault(breakdown, {})[group] = aggregate_item_scores(group_scores)
    return breakdowns


def get_answer_class(item: ClozeItem, language: Language) -> str | None:
    """Return the masked word's class, or None if `language` has no classes.

    A noun or verb gets the suffix _S if it is the single one in the query, and _M if there are multiple.
    """
    word_class = language.get_word_class(item.answer)
    if word_class is None or word_class in _WORD_CLASSES:
        return word_class
    query_classes = [language.get_word_class(word.lower()) for word in item.words]
    return f"{word_class}_M" if query_classes.count(word_class) > 1 else f"{word_class}_S"


def get_mask_position(item: ClozeItem) -> str:
    """Return whether the masked word is the first, the last or inside, ignoring punctuation."""
    if not any(map(is_word, item.words[: item.mask_index])):
        return "first"
    return "inside" if any(map(is_word, item.words[item.mask_index + 1 :])) else "last"


def fits_index(item: ClozeItem, index: Index) -> bool:
    """Return whether `index` stores phrases as long as the item's."""
    return len(_get_index_terms(item)) <= index.max_words


def pair_frequencies(
    queries: Sequence[tuple[str, ClozeItem]], results: SearchResults, counts: PhraseCounts, corpus_word_count: int
) -> FrequencyPairs:
    """Find each item's phrase in the results of its query, and pair its estimate with its true frequency."""
    pairs = []
    for query, item in queries:
        estimates = (phrase.estimate for phrase in results.get(query, ()) if phrase.text.lower() == item.phrase)
        if estimate := next(estimates, None):
            pairs.append((estimate, _BILLION * counts[item.words] / corpus_word_count))
    log_estimates, log_true_frequencies = np.log10(np.reshape(pairs, (-1, 2))).T
    return FrequencyPairs(log_estimates, log_true_frequencies, len(queries))


def compute_spearman(first: FloatArray, second: FloatArray) -> float:
    """Return Spearman's rank correlation, or 0 if either array is constant."""
    first_ranks = _compute_centered_ranks(first)
    second_ranks = _compute_centered_ranks(second)
    norm = math.sqrt((first_ranks @ first_ranks) * (second_ranks @ second_ranks))
    return float(first_ranks @ second_ranks / (norm or 1))


_FREQUENCY_METRICS: dict[str, PairedStatistic] = {
    "Spearman": compute_spearman,
    "absolute error": lambda log_estimates, log_truths: float(np.median(np.abs(log_estimates - log_truths))),
    "signed error": lambda log_estimates, log_truths: float(np.median(log_estimates - log_truths)),
}


def _compute_centered_ranks(values: FloatArray) -> FloatArray:
    """Return ranks with a mean of zero. Tied values get their mean rank."""
    _, unique_indices, tie_counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: FloatArray = (tie_counts.cumsum() - tie_counts / 2)[unique_indices] - len(values) / 2
    return ranks


def _get_index_status(item: ClozeItem, index: Index | None) -> str | None:
    """Return whether `index` contains the item's phrase, or None if it cannot tell."""
    if index is None or not fits_index(item, index):
        return None
    return "observed" if index.count_phrase(_get_index_terms(item)) else "unobserved"


def _get_index_terms(item: ClozeItem) -> Sequence[str]:
    terms = [word.lower() for word in item.words]
    return terms[: len(strip_final_punctuation(terms))]


def _summarize_metrics(metrics: Metrics) -> Figures:
    """Return the metrics as fractions, not as percentages."""
    return {
        metric: _create_figure(
            statistics.percentage / 100, [bound / 100 for bound in statistics.compute_interval()], statistics.item_count
        )
        for metric, statistics in metrics.items()
    }


def _summarize_frequencies(pairs: FrequencyPairs) -> Figures:
    arrays = pairs.log_estimates, pairs.log_true_frequencies
    figures = {}
    for metric, statistic in _FREQUENCY_METRICS.items():
        interval = compute_bootstrap_interval(statistic, *arrays)
        figure = _create_figure(statistic(*arrays), interval, len(pairs.log_estimates))
        figures[metric] = figure | {"asked": pairs.query_count}
    return figures


def _create_figure(value: float, interval: Sequence[float], item_count: int) -> dict[str, Any]:
    return {"value": round(value, 4), "interval": [round(bound, 4) for bound in interval], "items": item_count}


def _build_table(
    title: str, rows: Mapping[str, Figures], published: Mapping[str, Sequence[PublishedResult]], decimal_count: int
) -> Table:
    metric_names = list(next(iter(rows.values())))
    table = create_table(title, "Items", *metric_names)
    if published:
        table.add_column("Published")
    for label, figures in rows.items():
        first_figure = figures[metric_names[0]]
        counts = "/".join(f"{first_figure[key]:,}" for key in ("items", "asked") if key in first_figure)
        cells = [_format_figure(figure, decimal_count) for figure in figures.values()]
        if label in published:
            cells.append(" / ".join(f"{result.value:.2f}" for result in published[label]))
        table.add_row(label, counts, *cells)
    return table


def _format_figure(figure: Mapping[str, Any], decimal_count: int) -> str:
    value, low, high = (f"{number:.{decimal_count}f}" for number in (figure["value"], *figure["interval"]))
    return f"{value} [{low},{high}]"
