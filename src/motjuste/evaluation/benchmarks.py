"""The table of benchmarks. To add one, write its data set module and add its row here.

The CLI builds its help from this table, so the module imports tasks and data sets only on first use.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from motjuste.api import registry
from motjuste.errors import InputError
from motjuste.evaluation.items import Item, Predictions, Rankings
from motjuste.languages import DEFAULT_LANG


@dataclass(frozen=True)
class TaskSpec:
    """A kind of benchmark: what a system is asked, and how its answers are stored and scored."""

    method_task: registry.Task
    """The task of the methods that it runs."""
    entry_point: str
    """A class that implements `runner.Task`."""
    has_plot: bool = False


@dataclass(frozen=True, slots=True)
class PublishedResult:
    """A figure from the literature that we could verify. The manual lists the sources."""

    metric: str
    value: float
    system: str
    split: str
    """The official name, whatever the paper calls the split. A final `?` marks one that we inferred."""
    subset: str | None = None
    """The split or query length beside which the figure is shown, or None to show it beside every split."""

    def to_json(self) -> dict[str, Any]:
        return {"value": self.value, "system": self.system, "split": self.split}


@dataclass(frozen=True)
class BenchmarkSpec:
    name: str
    task: TaskSpec
    entry_point: str
    """The data set's readers and metrics, in the form that its task defines."""
    options: Mapping[str, Any]
    """The options of `runner.evaluate` that apply to it, other than `split`, with their defaults."""
    splits: tuple[str, ...] = ()
    """Empty if the data is not split. Otherwise it includes `DEFAULT_SPLIT`."""
    lang: str | None = None
    """The language of the data, or None if the `lang` option gives it."""
    training_split: str | None = None
    """The split that `motjuste train` reads, or None if the benchmark is for reporting only."""
    published: tuple[PublishedResult, ...] = ()

    def load_dataset(self) -> Any:
        return resolve_name(self.entry_point)

    def accepts_option(self, option: str) -> bool:
        if option == "split":
            return bool(self.splits)
        if option == "plot":
            return self.task.has_plot
        return option in self.options

    def validate_option(self, option: str) -> None:
        if not self.accepts_option(option):
            names = ", ".join(list_benchmark_names(option))
            raise InputError(f"`{option}` does not apply to {self.name}, only to {names}. Omit it.")

    def validate_split(self, split: str) -> None:
        if split not in self.splits:
            raise InputError(f"{self.name} has no `split` {split!r}. Choose from: {', '.join(self.splits)}.")

    def read(self, directory: Path, split: str) -> list[Item]:
        """Return the items of one split of a substitution benchmark."""
        items: list[Item] = self.load_dataset().read(directory, split)
        return items


DEFAULT_SPLIT = "test"

SUBSTITUTION = TaskSpec("suggest", "motjuste.evaluation.substitution:SubstitutionTask")
SEARCH = TaskSpec("search", "motjuste.evaluation.search:SearchTask", has_plot=True)

_WEB_1T_WORD_COUNT = 1_024_908_267_229
_SUBSTITUTION_OPTIONS: dict[str, Any] = {"no_pos": False}
_SEARCH_OPTIONS: dict[str, Any] = {"index": None, "lengths": "3,4,5,6,7,8,9", "queries": 2000}

BENCHMARKS = {
    spec.name: spec
    for spec in [
        BenchmarkSpec(
            "ls07",
            SUBSTITUTION,
            "motjuste.evaluation.ls07:DATASET",
            _SUBSTITUTION_OPTIONS,
            splits=("trial", "test", "all"),
            lang="en",
            training_split="trial",
            published=(
                PublishedResult("best", 23.31, "CILex3", "test?"),
                PublishedResult("best-mode", 40.98, "CILex3", "test?"),
                PublishedResult("oot", 56.32, "CILex3", "test?"),
                PublishedResult("oot-mode", 74.88, "CILex3", "test?"),
                PublishedResult("P@1", 55.96, "CILex3", "test?"),
                PublishedResult("P@3", 38.5, "CILex3", "test?"),
                PublishedResult("R@10", 47.51, "XLNet+embs", "all"),
                PublishedResult("GAP", 64.97, "Wada 2022", "all"),
            ),
        ),
        BenchmarkSpec(
            "coinco",
            SUBSTITUTION,
            "motjuste.evaluation.coinco:DATASET",
            _SUBSTITUTION_OPTIONS,
            splits=("dev", "test", "all"),
            lang="en",
            training_split="dev",
            # ParaLS's "test" set of 10,027 items is the official dev split, and PromptSub reports in the same table.
            published=(
                PublishedResult("best", 16.8, "ParaLS*", "dev"),
                PublishedResult("best-mode", 35.8, "CILex3", "unknown"),
                PublishedResult("oot", 48.3, "ParaLS*", "dev"),
                PublishedResult("oot-mode", 75.0, "ParaLS*", "dev"),
                PublishedResult("P@1", 59.5, "PromptSub+", "dev?"),
                PublishedResult("P@3", 42.49, "CILex3", "unknown"),
                PublishedResult("R@10", 35.12, "XLNet+embs", "unknown"),
                PublishedResult("GAP", 58.0, "LexSubCon", "unknown"),
            ),
        ),
        BenchmarkSpec(
            "swords",
            SUBSTITUTION,
            "motjuste.evaluation.swords:DATASET",
            _SUBSTITUTION_OPTIONS,
            splits=("dev", "test"),
            lang="en",
            training_split="dev",
            published=(
                PublishedResult("F@10 lenient acceptable", 34.3, "Wordtune", "test"),
                PublishedResult("F@10 lenient conceivable", 65.84, "Wada 2022", "test"),
                PublishedResult("F@10 strict acceptable", 24.9, "ParaLS*", "test"),
                PublishedResult("F@10 strict conceivable", 47.6, "PromptSub+", "test"),
                PublishedResult("GAP", 62.93, "Wada 2022", "test"),
            ),
        ),
        BenchmarkSpec(
            "semdis",
            SUBSTITUTION,
            "motjuste.evaluation.semdis:DATASET",
            _SUBSTITUTION_OPTIONS,
            splits=("v1", "v2", "test"),
            lang="fr",
            published=(
                PublishedResult("BEST normalised", 0.29, "Desalle 2014", "v1", subset="v1"),
                PublishedResult("OOT normalised", 0.41, "Desalle 2014", "v1", subset="v1"),
                PublishedResult("BEST normalised", 0.48, "Desalle 2014", "v2", subset="v2"),
                PublishedResult("OOT normalised", 0.38, "Desalle 2014", "v2", subset="v2"),
            ),
        ),
        BenchmarkSpec(
            "labelled",
            SUBSTITUTION,
            "motjuste.evaluation.labelled:DATASET",
            _SUBSTITUTION_OPTIONS | {"lang": DEFAULT_LANG},
        ),
        # The published search figures are on all of Wiegmann et al.'s own queries of a length.
        BenchmarkSpec(
            "wikitext",
            SEARCH,
            "motjuste.evaluation.wikitext:DATASET",
            _SEARCH_OPTIONS,
            splits=("valid", "test"),
            lang="en",
            published=(
                PublishedResult("MRR", 0.14, "DistilBERT", "test?", subset="3"),
                PublishedResult("MRR", 0.29, "DistilBERT, tuned", "test?", subset="3"),
                PublishedResult("MRR", 0.28, "DistilBERT", "test?", subset="5"),
                PublishedResult("MRR", 0.35, "DistilBERT, tuned", "test?", subset="5"),
            ),
        ),
        BenchmarkSpec(
            "cloth",
            SEARCH,
            "motjuste.evaluation.cloth:DATASET",
            _SEARCH_OPTIONS,
            splits=("valid", "test"),
            lang="en",
            published=(
                PublishedResult("MRR", 0.06, "DistilBERT", "test?", subset="3"),
                PublishedResult("MRR", 0.05, "DistilBERT, tuned", "test?", subset="3"),
                PublishedResult("MRR", 0.15, "DistilBERT", "test?", subset="5"),
                PublishedResult("MRR", 0.08, "DistilBERT, tuned", "test?", subset="5"),
            ),
        ),
        BenchmarkSpec(
            "counts",
            SEARCH,
            "motjuste.evaluation.counts:DATASET",
            _SEARCH_OPTIONS | {"lengths": "1,2,3,4,5", "words": _WEB_1T_WORD_COUNT},
            lang="en",
        ),
        BenchmarkSpec("text", SEARCH, "motjuste.evaluation.text:DATASET", _SEARCH_OPTIONS | {"lang": None}),
    ]
}


def list_benchmark_names(option: str | None = None) -> list[str]:
    """Return the names of all benchmarks, or of those that accept `option`."""
    return [name for name, spec in BENCHMARKS.items() if option is None or spec.accepts_option(option)]


def get_benchmark_spec(name: str, task: TaskSpec | None = None) -> BenchmarkSpec:
    """Return the benchmark called `name`. With `task`, a benchmark of another task is unknown."""
    names = [spec.name for spec in BENCHMARKS.values() if task in (None, spec.task)]
    if name not in names:
        raise InputError(f"Unknown benchmark {name!r:.40}. Choose from: {', '.join(names)}.")
    return BENCHMARKS[name]


def detect_training_benchmark(directory: Path) -> str | None:
    """Return the name of the benchmark whose files are in `directory`, among those that have a training split."""
    for spec in BENCHMARKS.values():
        if spec.training_split and any(any(directory.glob(pattern)) for pattern in spec.load_dataset().file_patterns):
            return spec.name
    return None


def score(name: str, items: Sequence[Item], ranked: Rankings) -> dict[str, float]:
    """Return a substitution benchmark's metrics other than GAP, as percentages.

    `ranked` maps each item's id to lemmas, best first.
    """
    dataset = get_benchmark_spec(name, SUBSTITUTION).load_dataset()
    metrics = dataset.compute_metrics(items, dataset.normalize_predictions(items, Predictions(ranked)))
    return {metric: statistics.percentage for metric, statistics in metrics.items()}
