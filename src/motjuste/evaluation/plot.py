"""Plot the report of a search benchmark. matplotlib comes from the `plot` extra, so it is imported on first use."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from motjuste.errors import InputError, require_extra
from motjuste.evaluation.benchmarks import BenchmarkSpec, PublishedResult
from motjuste.evaluation.breakdowns import BREAKDOWN_TITLES, Figures, FrequencyPairs, SearchScores
from motjuste.evaluation.files import translate_write_errors, validate_output_path
from motjuste.evaluation.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
_FREQUENCY_TITLES = {"whole": "Frequency: asked whole", "gap": "Frequency: found in a gap"}
_PANEL_WIDTH_INCHES = 4.6
_PANEL_HEIGHT_INCHES = 3.8
_CAPTION_HEIGHT_INCHES = 0.5
_DOTS_PER_INCH = 120
_BAR_GROUP_HEIGHT = 0.7
"""The fraction of a row that the bars of all systems occupy together."""
_PUBLISHED_MARKERS = ("o", "x")
_PUBLISHED_COLOR = "#b2182b"


def validate_plot(benchmark: BenchmarkSpec, path: Path) -> None:
    """Raise the errors that `write_plot` can foresee. Call it before an evaluation, which can take minutes."""
    benchmark.validate_option("plot")
    if path.suffix.lower() not in _IMAGE_SUFFIXES:
        raise InputError(f"`plot` cannot be {path}. Its suffix must be one of: {', '.join(_IMAGE_SUFFIXES)}.")
    validate_output_path("plot", path)
    require_extra("plot", "Plotting")


def write_plot(report: Report, path: Path) -> None:
    """Draw a bar chart for each breakdown, and a scatter plot of frequencies for each system and query form."""
    validate_plot(report.benchmark, path)
    from matplotlib.figure import Figure

    scores_by_system = cast("Mapping[str, SearchScores]", report.scores)
    baseline = scores_by_system[report.baseline_name]
    scatter_plots = {
        f"{_FREQUENCY_TITLES[form]}\n{name}": pairs_by_length
        for name, scores in scores_by_system.items()
        for form, pairs_by_length in scores.frequencies.items()
    }
    panels = [*baseline.breakdowns, *scatter_plots]
    column_count = 2 if len(panels) in (1, 2, 4) else 3
    row_count = max(1, math.ceil(len(panels) / column_count))
    size = _PANEL_WIDTH_INCHES * column_count, _PANEL_HEIGHT_INCHES * row_count + _CAPTION_HEIGHT_INCHES
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(report.title)
    signatures = "\n".join(report.get_signature(name).replace("|", " | ") for name in scores_by_system)
    figure.supxlabel(signatures, wrap=True, fontsize="x-small", parse_math=False)
    for panel_number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(row_count, column_count, panel_number)
        if panel in scatter_plots:
            _draw_frequencies(axes, panel, scatter_plots[panel])
        else:
            groups_by_system = {name: scores.figures["by"][panel] for name, scores in scores_by_system.items()}
            published = baseline.published_by_length if panel == "length" else {}
            _draw_breakdown(axes, BREAKDOWN_TITLES[panel], groups_by_system, published)
    with translate_write_errors("plot", path):
        figure.savefig(path, dpi=_DOTS_PER_INCH)


def _draw_breakdown(
    axes: Axes,
    title: str,
    groups_by_system: Mapping[str, Mapping[str, Figures]],
    published_by_group: Mapping[str, Sequence[PublishedResult]],
) -> None:
    """Draw each system's MRR in each group as a horizontal bar, with its interval."""
    bar_height = _BAR_GROUP_HEIGHT / len(groups_by_system)
    for system_index, (name, groups) in enumerate(groups_by_system.items()):
        mrr_figures = [figures["MRR"] for figures in groups.values()]
        centers = [row - _BAR_GROUP_HEIGHT / 2 + (system_index + 0.5) * bar_height for row in range(len(groups))]
        # matplotlib would parse text between dollar signs as mathematics.
        label = name.replace("$", r"\$")
        axes.barh(centers, [figure["value"] for figure in mrr_figures], bar_height, alpha=0.5, label=label)
        lows, highs = zip(*(figure["interval"] for figure in mrr_figures), strict=True)
        axes.hlines(centers, lows, highs, color="black")
    # Every system has the same groups.
    groups = next(iter(groups_by_system.values()))
    axes.set_yticks(range(len(groups)), [f"{group} ({figures['MRR']['items']:,})" for group, figures in groups.items()])
    published_rows = [list(groups).index(group) for group in published_by_group]
    published_by_system = zip(*published_by_group.values(), strict=True)
    for marker, results in zip(_PUBLISHED_MARKERS, published_by_system, strict=False):
        values = [result.value for result in results]
        label = f"Published: {results[0].system}"
        axes.plot(values, published_rows, marker, color=_PUBLISHED_COLOR, fillstyle="none", label=label)
    if published_by_group or len(groups_by_system) > 1:
        axes.legend(fontsize="x-small")
    axes.set(title=title, xlabel="MRR, with its 95% interval", xlim=(0, 1))
    axes.invert_yaxis()


def _draw_frequencies(axes: Axes, title: str, pairs_by_length: Mapping[str, FrequencyPairs]) -> None:
    """Draw estimated against true frequencies on log axes, with the diagonal of perfect estimates."""
    for length, pairs in pairs_by_length.items():
        points = 10**pairs.log_true_frequencies, 10**pairs.log_estimates
        axes.loglog(*points, ".", markersize=4, alpha=0.5, color=f"C{length}", label=length, rasterized=True)
    limits = axes.get_xlim()
    axes.plot(limits, limits, color="black", linewidth=1)
    axes.legend(title="Length", fontsize="x-small", markerscale=2.5, loc="lower right")
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="Counted, per billion words", ylabel="Estimated, per billion words")
