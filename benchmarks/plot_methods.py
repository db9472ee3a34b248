"""Time each method, and plot the given scores against its latency. Needs the `train` and `plot` extras.

python benchmarks/plot_methods.py CORPUS PLOT.svg "LS07 best" fast=25.2 dropout=17.5 "WikiText MRR" hybrid=0.4

Each metric is the title of a panel, and the scores after it come from `motjuste eval`. A method may be METHOD:MODEL.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import matplotlib
from common import (
    add_corpus_argument,
    compare_latencies,
    create_parser,
    describe_machine,
    iter_sentences,
    target_longest_word,
)
from matplotlib.figure import Figure

from motjuste import Searcher, Suggester
from motjuste.api.registry import DEFAULT_METHODS, get_method_spec
from motjuste.types import Span

REQUEST_COUNT = 16
QUERY_COUNT = 120
ROUND_COUNT = 4
PANEL_INCHES = 3.2
DEFAULT_METHOD_COLOR = "#b2182b"
OTHER_METHOD_COLOR = "#2166ac"

type ScoresByMetric = dict[str, dict[str, float]]
"""For each metric, the score of each method."""


def create_query(sentence: str) -> str:
    words = [word.strip(",;") for word in sentence.lower().split()]
    return " ".join([*words[2:4], "?", *words[5:7]])


def call_suggest(suggester: Suggester, request: tuple[str, Span]) -> None:
    suggester.suggest(*request)


def time_methods(names: Iterable[str], corpus: Path) -> dict[str, float]:
    """Return each method's median latency. Each has its own instance, so none benefits from another's cache."""
    suggesters: dict[str, Callable[[Any], object]] = {}
    searchers: dict[str, Callable[[Any], object]] = {}
    for name in names:
        method, _, model = name.partition(":")
        if get_method_spec(method).task == "suggest":
            suggesters[name] = partial(call_suggest, Suggester("en", method, model or None))
        else:
            searchers[name] = Searcher(lang="en", method=method, model=model or None).search
    sentences = iter_sentences(corpus)
    requests = list(map(target_longest_word, islice(sentences, REQUEST_COUNT)))
    queries = list(map(create_query, islice(sentences, QUERY_COUNT)))
    return compare_latencies(suggesters, requests, ROUND_COUNT) | compare_latencies(searchers, queries, ROUND_COUNT)


def save_plot(scores_by_metric: ScoresByMetric, latencies: dict[str, float], path: Path) -> None:
    figure = Figure(figsize=(PANEL_INCHES * len(scores_by_metric), PANEL_INCHES), layout="constrained")
    (panels,) = figure.subplots(1, len(scores_by_metric), squeeze=False)
    for axes, (metric, scores) in zip(panels, scores_by_metric.items(), strict=True):
        for method, score in scores.items():
            color = DEFAULT_METHOD_COLOR if method in DEFAULT_METHODS.values() else OTHER_METHOD_COLOR
            axes.plot(latencies[method], score, "o", color=color)
            label_offset = (0, -14 if score == min(scores.values()) else 6)
            axes.annotate(method, (latencies[method], score), label_offset, textcoords="offset points", ha="center")
        panel_latencies = [latencies[method] for method in scores]
        axes.set(title=metric, xscale="log", xlabel="Milliseconds per query")
        axes.set(xlim=(min(panel_latencies) / 4, max(panel_latencies) * 4), ylim=(0, 1.2 * max(scores.values())))
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter="")
    # Text is not converted to paths, which keeps an SVG file small. The salt and the date make it reproducible.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "motjuste"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = create_parser(__doc__)
    add_corpus_argument(parser)
    parser.add_argument("plot", type=Path, help="the image file to write")
    parser.add_argument("scores", nargs="+", help="METRIC METHOD=SCORE..., once for each panel")
    arguments = parser.parse_args()
    scores_by_metric: ScoresByMetric = {}
    for argument in arguments.scores:
        name, _, score = argument.partition("=")
        if not score:
            panel_scores = scores_by_metric[name] = {}
        elif scores_by_metric:
            panel_scores[name] = float(score)
        else:
            parser.error(f"expected a metric's name before {argument}")
    method_names = dict.fromkeys(name for scores in scores_by_metric.values() for name in scores)
    latencies = time_methods(method_names, arguments.corpus)
    print(describe_machine())
    for name, latency in latencies.items():
        print(f"{name}: {latency:.1f} ms")
    save_plot(scores_by_metric, latencies, arguments.plot)


if __name__ == "__main__":
    main()
