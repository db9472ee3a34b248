"""The result of an evaluation, as JSON and as tables."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, ClassVar, NamedTuple

from rich.console import Console
from rich.table import Column, Table

from motjuste.evaluation.benchmarks import BenchmarkSpec, PublishedResult
from motjuste.evaluation.statistics import (
    BOOTSTRAP_RESAMPLE_COUNT,
    RANDOMIZATION_TRIAL_COUNT,
    SEED,
    Metrics,
    MetricStatistics,
    run_paired_test,
)
from motjuste.utils.terminal import escape_for_terminal

_PIPED_OUTPUT_WIDTH = 200


class ComparisonRow(NamedTuple):
    """A figure on which systems are compared."""

    statistics: MetricStatistics
    published: Sequence[PublishedResult]


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One system's metrics, shown as one table. A task with more to show extends this class."""

    item_noun: ClassVar[str] = "items"

    item_count: int
    metrics: Metrics
    settings: Mapping[str, object]
    """The signature's fields that identify the task's options and the system."""
    published: Sequence[PublishedResult] = ()
    notes: Sequence[str] = ()
    uses_fractions: bool = False
    """Whether the metrics are quoted as fractions, not as percentages."""

    @property
    def decimal_count(self) -> int:
        return 4 if self.uses_fractions else 2

    def round_percentage(self, percentage: float) -> float:
        """Convert to the quoted unit, rounding half up to a hundredth of a point as the SemEval scorer does."""
        return math.floor(percentage * 100 + 0.5) / (10_000 if self.uses_fractions else 100)

    def get_comparison_rows(self) -> dict[str, ComparisonRow]:
        return {
            metric: ComparisonRow(statistics, [result for result in self.published if result.metric == metric])
            for metric, statistics in self.metrics.items()
        }

    def to_json(self) -> dict[str, Any]:
        """Return the fields of the report's JSON that hold figures."""
        metrics = {
            metric: {
                "value": self.round_percentage(statistics.percentage),
                "interval": [self.round_percentage(bound) for bound in statistics.compute_interval()],
                "items": statistics.item_count,
                "published": published[0].to_json() if published else None,
            }
            for metric, (statistics, published) in self.get_comparison_rows().items()
        }
        return {"metrics": metrics}

    def build_tables(self) -> list[Table]:
        table = create_table("Metric", "Score", "95% interval", "Items")
        if self.published:
            table.add_column("Published")
        for metric, figure in self.to_json()["metrics"].items():
            value, low, high = (f"{number:.{self.decimal_count}f}" for number in (figure["value"], *figure["interval"]))
            cells = [value, f"{low}-{high}", f"{figure['items']:,}"]
            if published := figure["published"]:
                cells.append("{value:<5} {system} ({split})".format_map(published))
            table.add_row(metric, *cells)
        return [table]

    def get_legend(self) -> list[str]:
        """Return the lines that explain the tables."""
        return ["Published: the best figure we could verify, with its split (? if inferred)."] if self.published else []


@dataclass(frozen=True)
class Report:
    """Every system's scores on one split of a benchmark. With several systems, the output is their comparison."""

    benchmark: BenchmarkSpec
    split: str
    scores: Mapping[str, Scores]
    """By system name. The first system is the baseline."""

    @property
    def baseline_name(self) -> str:
        return next(iter(self.scores))

    @property
    def title(self) -> str:
        baseline = self.scores[self.baseline_name]
        split = f", {self.split} split" if self.benchmark.splits else ""
        return f"{self.benchmark.name}{split}, {baseline.item_count:,} {baseline.item_noun}"

    def get_signature(self, system_name: str) -> str:
        """Return the settings that are needed to reproduce a system's figures, as one line."""
        fields = {
            **self._get_header(),
            **self.scores[system_name].settings,
            "bs": BOOTSTRAP_RESAMPLE_COUNT,
            "seed": SEED,
            "version": version("motjuste"),
        }
        return "|".join(f"{name}:{value}" for name, value in fields.items())

    def to_json(self) -> dict[str, Any]:
        """Return what `motjuste eval --json` prints."""
        systems = {
            name: {
                **self._get_header(),
                **scores.to_json(),
                "notes": list(scores.notes),
                "signature": self.get_signature(name),
            }
            for name, scores in self.scores.items()
        }
        if len(systems) == 1:
            return systems[self.baseline_name]
        comparison = self._compare_systems()
        return {**self._get_header(), "baseline": self.baseline_name, "comparison": comparison, "systems": systems}

    def print_tables(self) -> None:
        """Print the tables to standard output, followed by each system's notes and signature."""
        if len(self.scores) == 1:
            scores = self.scores[self.baseline_name]
            tables = scores.build_tables()
            footer = [*scores.get_legend(), *scores.notes, self.get_signature(self.baseline_name)]
        else:
            tables = [self._build_comparison_table()]
            footer = list(self._iter_comparison_footer())
        # File and model names come from the user, so rich must not interpret them as markup.
        width = None if sys.stdout.isatty() else _PIPED_OUTPUT_WIDTH
        console = Console(markup=False, emoji=False, highlight=False, width=width)
        for block in (self.title, *tables):
            console.print(block)
            console.print()
        for line in footer:
            console.print(escape_for_terminal(line), soft_wrap=True)

    def _get_header(self) -> dict[str, Any]:
        item_count = self.scores[self.baseline_name].item_count
        return {"benchmark": self.benchmark.name, "split": self.split, "items": item_count}

    def _compare_systems(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Return the figures by metric, then by system. A metric that the baseline lacks is not tested."""
        baseline_rows = self.scores[self.baseline_name].get_comparison_rows()
        figures: dict[str, dict[str, dict[str, Any]]] = {}
        for name, scores in self.scores.items():
            for metric, row in scores.get_comparison_rows().items():
                figure: dict[str, Any] = {"value": scores.round_percentage(row.statistics.percentage)}
                if name != self.baseline_name and metric in baseline_rows:
                    test = run_paired_test(row.statistics, baseline_rows[metric].statistics)
                    figure["difference"] = scores.round_percentage(test.difference)
                    figure["interval"] = [scores.round_percentage(bound) for bound in test.interval]
                    figure["p"] = round(test.p_value, 4)
                figures.setdefault(metric, {})[name] = figure
        return figures

    def _build_comparison_table(self) -> Table:
        headers = ("Score", "Difference [95% interval]", "p")
        figure_columns = (Column(header, justify="right", no_wrap=True) for header in headers)
        table = Table("Metric", Column("System", overflow="fold"), *figure_columns, box=None, pad_edge=False)
        published = {
            metric: row.published
            for scores in self.scores.values()
            for metric, row in scores.get_comparison_rows().items()
        }
        for metric, figures in self._compare_systems().items():
            for row_index, (name, figure) in enumerate(figures.items()):
                cells = _format_comparison_cells(figure, self.scores[name].decimal_count)
                table.add_row(metric if row_index == 0 else "", escape_for_terminal(name), *cells)
            for result in published[metric]:
                table.add_row("", f"{result.system} ({result.split})", str(result.value), "published", style="dim")
        return table

    def _iter_comparison_footer(self) -> Iterator[str]:
        yield (
            f"Difference: from {self.baseline_name}. "
            f"p: two-sided paired randomisation, {RANDOMIZATION_TRIAL_COUNT:,} trials, uncorrected."
        )
        for name, scores in self.scores.items():
            for line in (*scores.notes, self.get_signature(name)):
                yield f"{name}: {line}"


def create_table(label_header: str, *figure_headers: str) -> Table:
    """Return a borderless table with a column of labels, then right-aligned columns of figures."""
    figure_columns = (Column(header, justify="right") for header in figure_headers)
    return Table(label_header, *figure_columns, box=None, pad_edge=False)


def _format_comparison_cells(figure: Mapping[str, Any], decimal_count: int) -> list[str]:
    score = f"{figure['value']:.{decimal_count}f}"
    if "p" not in figure:
        return [score]
    difference, low, high = (f"{number:+.{decimal_count}f}" for number in (figure["difference"], *figure["interval"]))
    return [score, f"{difference} [{low},{high}]", f"{figure['p']:.4f}"]
