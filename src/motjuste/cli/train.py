"""`motjuste train`."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

import typer

from motjuste import languages
from motjuste.api.registry import DEFAULT_METHODS, METHODS, TRAINERS, TrainerSpec
from motjuste.api.validation import resolve_model_name
from motjuste.cli import options
from motjuste.errors import InputError, require_extra
from motjuste.utils.terminal import escape_for_terminal


def train(
    method: Annotated[
        str,
        typer.Argument(
            help="Substitution: fast, best, promptsub or parser. Search: search, mlm or cdlm. Pruning: slim."
        ),
    ],
    data: Annotated[
        list[Path],
        typer.Option(metavar="PATH...", help="Substitution: labeled .jsonl, benchmarks, treebanks. Search: text."),
    ],
    output_directory: Annotated[
        Path, typer.Option("-o", "--out", metavar="DIR", help="A new directory, for --model to load.")
    ],
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start from the base model, not from the shipped weights.")
    ] = False,
    epochs: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, help="Substitution: passes over the data.", show_default="3; promptsub 1; parser 14"
        ),
    ] = None,
    windows: Annotated[
        int | None,
        typer.Option(min=100, max=10**7, help="Search, slim: the number of phrases to sample.", show_default="20000"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="The same seed gives the same weights.")] = 0,
    lang: Annotated[
        str | None, typer.Option(metavar="L", help="The language of the data.", show_default=languages.DEFAULT_LANG)
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Baselines: a hub name or directory. Slim: fast, search or a directory."),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Baselines: fine-tune every weight, not LoRA.")] = False,
    index: options.Index = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE...", help="Baselines, slim: hyperparameters.")
    ] = None,
    encoding: options.Encoding = None,
) -> None:
    """Train a method's weights. After an interruption, the same command resumes."""
    from motjuste.training.config import TrainingConfig
    from motjuste.utils.text_io import resolve_encoding, use_encoding

    if not (trainer := TRAINERS.get(method)):
        raise InputError(f"Unknown method {method!r:.40}. Choose from: {', '.join(TRAINERS)}.")
    _reject_unsupported_options(trainer, base=base, full=full, index=index, settings=settings)
    requested_length = epochs if trainer.length_unit == "epochs" else windows
    config = TrainingConfig(
        data=data,
        output_directory=output_directory,
        length={trainer.length_unit: requested_length or trainer.default_length},
        base=None if base is None else str(resolve_model_name(base)),
        lang=languages.validate_language_code(lang or languages.DEFAULT_LANG),
        seed=seed,
        from_scratch=from_scratch or trainer.always_from_scratch,
        full=full,
        index=index,
        settings=_split_assignments(settings or []),
        encoding=None if encoding is None else resolve_encoding(encoding),
    )
    config.validate_paths()
    require_extra("train", "Training")
    with use_encoding(config.encoding):
        resolve_name(trainer.entry_point)(config)
    needs_method_flag = method in METHODS and method not in DEFAULT_METHODS.values()
    method_flag = f"--method {method} " if needs_method_flag else ""
    typer.echo(escape_for_terminal(f"Trained. Use it with: {method_flag}--model {output_directory}"), err=True)


def _reject_unsupported_options(trainer: TrainerSpec, **values: object) -> None:
    for name, value in values.items():
        if value and name not in trainer.options:
            supporting_trainers = ", ".join(spec.name for spec in TRAINERS.values() if name in spec.options)
            raise InputError(f"`{name}` does not apply to {trainer.name}, only to {supporting_trainers}.")


def _split_assignments(assignments: list[str]) -> dict[str, str]:
    settings = {}
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise InputError(f"`settings` takes KEY=VALUE, not {assignment!r:.40}.")
        settings[key] = value
    return settings
