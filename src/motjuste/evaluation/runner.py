"""Run one evaluation: read a benchmark, collect each system's predictions, and score them."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol

from motjuste import languages
from motjuste.api import validation
from motjuste.api.registry import DEFAULT_METHODS, MethodSpec, get_method_spec
from motjuste.errors import InputError
from motjuste.evaluation.benchmarks import DEFAULT_SPLIT, BenchmarkSpec, get_benchmark_spec
from motjuste.evaluation.files import validate_output_path
from motjuste.evaluation.report import Report, Scores
from motjuste.utils.text_io import use_encoding

type StrPath = str | os.PathLike[str]

_WHOLE_DATASET_SPLIT = "all"


class Task[Predictions](Protocol):
    """Everything that differs between kinds of benchmark. An instance holds one split of one benchmark.

    Its constructor reads the data. It takes the `BenchmarkSpec` and the data's path, then `split`, `lang` and the
    spec's other options by keyword.
    """

    split: str
    """The name to report, which may be more specific than the requested one."""

    def create_system(self, method: str, model: str | None) -> Any:
        """Return the object that runs `method`, with a `load` method and a `signature`, without loading its model."""

    def run_system(self, system: Any, method: MethodSpec | None) -> Predictions:
        """Run `system` on every item. `method` is None for a system that the caller built."""

    def write_answers(self, path: Path, predictions: Predictions) -> None:
        """Save `predictions` in a format that `read_answers` accepts."""

    def read_answers(self, paths: Sequence[Path]) -> Sequence[tuple[Sequence[Path], Predictions]]:
        """Group answer files by system, and return each system's paths with its predictions."""

    def score(self, predictions: Predictions, source: Mapping[str, str]) -> Scores:
        """Compute the metrics. `source` is the signature's `method` or `answers` field."""


@dataclass(frozen=True, slots=True)
class _MethodRun:
    spec: MethodSpec
    model: str | None


def evaluate(
    benchmark: str,
    data: StrPath,
    *,
    methods: Sequence[str] = (),
    model: str | None = None,
    systems: Mapping[str, Any] | None = None,
    answers: Sequence[StrPath] = (),
    save_answers: StrPath | None = None,
    split: str | None = None,
    lang: str | None = None,
    no_pos: bool = False,
    index: StrPath | None = None,
    lengths: str | Sequence[int | str] | None = None,
    queries: int | None = None,
    words: int | None = None,
    encoding: str | None = None,
) -> Report:
    """Score one or more systems on the benchmark whose files are at `data`. Each is tested against the first.

    The systems, in this order, are given by the following. Without any, the task's default method runs.

    - `methods`: entries such as "fast", "fast,dropout" or "dropout=MODEL". `model` serves those that name none.
    - `systems`: your own objects by name, each with a `signature` and a `suggest_many` or `search_many` method.
    - `answers`: files of stored answers, such as those that `save_answers` writes.

    The parameters from `split` on are the options of `motjuste eval`. A benchmark's `BenchmarkSpec` lists those that
    apply to it, with their defaults. `encoding` is that of the files of `data` and `answers`, by default detected.
    """
    spec = get_benchmark_spec(benchmark)
    options = _resolve_options(
        spec, split=split, lang=lang, no_pos=no_pos or None, index=index, lengths=lengths, queries=queries, words=words
    )
    methods = validation.validate_string_list("methods", methods)
    systems = systems or {}
    if isinstance(answers, str | os.PathLike):
        raise InputError(f"`answers` must be a list of paths, not the one path {str(answers)!r}.")
    if not methods and not systems:
        if not answers:
            methods = [DEFAULT_METHODS[spec.task.method_task]]
        elif model or no_pos or save_answers:
            raise InputError("`answers` runs no method. Add `methods`, or omit `model`, `no_pos` and `save_answers`.")
    runs = _parse_methods(spec, methods, model)
    if duplicates := runs.keys() & systems.keys():
        raise InputError(f"`systems` repeats {min(duplicates)!r:.200}, which is in `methods`. Rename it.")
    save_paths = _resolve_save_paths(Path(save_answers), [*runs, *systems]) if save_answers else {}

    with use_encoding(encoding):
        task: Task[Any] = resolve_name(spec.task.entry_point)(spec, Path(data), **options)
        method_systems = {name: task.create_system(run.spec.name, run.model) for name, run in runs.items()}
        # Files are scored and models are loaded before any system runs, so that bad input is reported at once.
        file_scores = _score_answer_files(task, list(map(Path, answers)), [*runs, *systems]) if answers else {}
    for system in method_systems.values():
        system.load()

    scores = {}
    for name, system in {**method_systems, **systems}.items():
        predictions = task.run_system(system, runs[name].spec if name in runs else None)
        if save_paths:
            task.write_answers(save_paths[name], predictions)
        scores[name] = task.score(predictions, {"method": system.signature})
    return Report(spec, task.split, scores | file_scores)


def _resolve_options(spec: BenchmarkSpec, **arguments: Any) -> dict[str, Any]:
    """Validate the `arguments` that are not None, add the defaults, and return the task's keyword arguments."""
    explicit_options = {name: value for name, value in arguments.items() if value is not None}
    for name in explicit_options:
        spec.validate_option(name)
    default_split = DEFAULT_SPLIT if spec.splits else _WHOLE_DATASET_SPLIT
    options: dict[str, Any] = {"split": default_split, "lang": spec.lang, **spec.options, **explicit_options}
    if spec.splits:
        spec.validate_split(options["split"])
    if options["lang"] is None:
        raise InputError(f"{spec.name} requires the language of the data, such as `lang={languages.DEFAULT_LANG}`.")
    return options | {"lang": languages.validate_language_code(options["lang"])}


def _parse_methods(spec: BenchmarkSpec, methods: Sequence[str], default_model: str | None) -> dict[str, _MethodRun]:
    """Return each run under its name in the report, which is METHOD or METHOD=MODEL."""
    # An entry with a model is not split, because a model's path may contain commas.
    names = [name.strip() for entry in methods for name in ([entry] if "=" in entry else entry.split(",")) if name]
    if methods and not names:
        raise InputError(f"`methods` names no method: {' '.join(methods)!r:.40}.")
    if default_model and all("=" in name for name in names):
        raise InputError("`model` is unused, because every system has its own model. Omit it.")
    runs = {}
    for name in names:
        if name in runs:
            raise InputError(f"`methods` repeats {name!r:.200}. List each system once.")
        method, separator, model = name.partition("=")
        runs[name] = _MethodRun(get_method_spec(method, spec.task.method_task), model if separator else default_model)
    return runs


def _resolve_save_paths(save_answers: Path, system_names: Sequence[str]) -> dict[str, Path]:
    """Return each system's answer file. With several systems, its name goes before the suffix of `save_answers`."""
    paths: dict[str, Path] = {}
    for name in system_names:
        path = save_answers
        if len(system_names) > 1:
            slug = re.sub(r"[^A-Za-z0-9.]+", "-", name)
            path = save_answers.parent / f"{save_answers.stem}.{slug}{save_answers.suffix}"
        if path in paths.values():
            raise InputError(f"`save_answers` would write {path} for both {name!r:.200} and another system.")
        validate_output_path("save_answers", path)
        paths[name] = path
    return paths


def _score_answer_files(task: Task[Any], paths: Sequence[Path], reserved_names: Collection[str]) -> dict[str, Scores]:
    """Score stored answers. A system is named by its files, with their directories if the name is ambiguous."""
    stored_systems = task.read_answers(paths)
    short_names = ["+".join(path.name for path in system_paths) for system_paths, _ in stored_systems]
    name_counts = Counter([*short_names, *reserved_names])
    scores = {}
    for short_name, (system_paths, predictions) in zip(short_names, stored_systems, strict=True):
        long_name = "+".join(f"{path.parent}/{path.name}" for path in system_paths)
        name = short_name if name_counts[short_name] == 1 else long_name
        scores[name] = task.score(predictions, {"answers": short_name})
    return scores
