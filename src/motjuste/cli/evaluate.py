"""`motjuste eval`. The benchmarks, splits and defaults in its help come from the table of benchmarks."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from motjuste.api.registry import DEFAULT_METHODS
from motjuste.cli import options
from motjuste.evaluation.benchmarks import BENCHMARKS, DEFAULT_SPLIT, get_benchmark_spec, list_benchmark_names


def _group_names(names_and_keys: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return, for each key, the benchmark names that have it, joined by commas."""
    groups: dict[str, list[str]] = {}
    for name, key in names_and_keys:
        groups.setdefault(key, []).append(name)
    return {key: ", ".join(names) for key, names in groups.items()}


def _describe_benchmarks() -> str:
    groups = _group_names((name, spec.task.method_task) for name, spec in BENCHMARKS.items())
    return " ".join(f"{task.capitalize()}: {names}." for task, names in groups.items())


def _describe_splits() -> str:
    groups = _group_names((name, ", ".join(spec.splits)) for name, spec in BENCHMARKS.items() if spec.splits)
    return " ".join(f"{names}: {splits}." for splits, names in groups.items())


def _describe_defaults(option: str) -> str | None:
    """Return the default of `option`, with the benchmarks that it holds for unless it holds for all."""
    names = list_benchmark_names(option)
    groups = _group_names((name, str(default)) for name in names if (default := BENCHMARKS[name].options.get(option)))
    if list(groups.values()) == [", ".join(names)]:
        return next(iter(groups))
    return "; ".join(f"{group_names}: {default}" for default, group_names in groups.items()) or None


def _create_option(option: str, description: str, **settings: Any) -> Any:
    """Declare an option that only some benchmarks accept."""
    return typer.Option(
        f"--{option.replace('_', '-')}",
        help=f"{', '.join(list_benchmark_names(option))}: {description}",
        show_default=_describe_defaults(option) or False,
        **settings,
    )


def evaluate(
    benchmark: Annotated[str, typer.Argument(help=_describe_benchmarks())],
    data: Annotated[Path, typer.Option(metavar="PATH", help="The data set's directory, or your own data file.")],
    split: Annotated[str | None, typer.Option(metavar="S", help=_describe_splits(), show_default=DEFAULT_SPLIT)] = None,
    lang: Annotated[str | None, _create_option("lang", "the language of the data.", metavar="L")] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="M...",
            help="The methods to run, each as M or M=MODEL. Several systems are tested against the first.",
            show_default="; ".join(f"{task}: {method}" for task, method in DEFAULT_METHODS.items()),
        ),
    ] = None,
    model: options.Model = None,
    answers: Annotated[
        list[Path] | None, typer.Option(metavar="FILE...", help="Score stored answers, of one system or several.")
    ] = None,
    no_pos: Annotated[bool, _create_option("no_pos", "do not give the method the gold part of speech.")] = False,
    save_answers: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Save each method's answers, for --answers.")
    ] = None,
    index: Annotated[Path | None, _create_option("index", "the index that the method uses.", metavar="DIR")] = None,
    lengths: Annotated[str | None, _create_option("lengths", "words per query.", metavar="3,5,sentence")] = None,
    queries: Annotated[int | None, _create_option("queries", "queries per length.", metavar="N", min=1)] = None,
    words: Annotated[
        int | None, _create_option("words", "the corpus size in words, by default Web 1T's.", metavar="N", min=1)
    ] = None,
    plot: Annotated[Path | None, _create_option("plot", "write a .png, .svg or .pdf plot.", metavar="FILE")] = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Score and compare methods, or any system's answer files, on a public benchmark or your own data."""
    from motjuste.evaluation import runner

    if plot:
        from motjuste.evaluation.plot import validate_plot, write_plot

        validate_plot(get_benchmark_spec(benchmark), plot)
    report = runner.evaluate(
        benchmark,
        data,
        methods=methods or (),
        model=model,
        answers=answers or (),
        save_answers=save_answers,
        split=split,
        lang=lang or None,
        no_pos=no_pos,
        index=index,
        lengths=lengths,
        queries=queries,
        words=words,
        encoding=encoding,
    )
    if as_json:
        typer.echo(json.dumps(report.to_json()))
    else:
        report.print_tables()
    # The plot comes last, so that a failure to write it does not lose the figures.
    if plot:
        write_plot(report, plot)
