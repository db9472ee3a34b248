"""The command line. Commands import heavy modules only when they run, so that `--help` is quick."""

import gc
import io
import logging
import re
import sys
from collections.abc import Sequence
from typing import Annotated, Any, override

import typer

import motjuste
from motjuste.cli import augment, batch, evaluate, index, lsp, models, search, serve, suggest, train
from motjuste.cli.options import SpreadCommand, TextCommand
from motjuste.errors import InputError, MotjusteError
from motjuste.utils.terminal import escape_for_terminal

_INPUT_ERROR_STATUS = 2
_PARAMETER_PATTERN = re.compile(r"`(?P<name>\w+)(?:=(?P<value>[^`]+))?`")

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(cls=TextCommand)(suggest.suggest)
app.command(cls=TextCommand)(search.search)
app.command()(batch.batch)
app.command()(augment.augment)
app.command()(serve.serve)
app.command()(lsp.lsp)
app.command("eval", cls=SpreadCommand)(evaluate.evaluate)
app.command(cls=SpreadCommand)(train.train)
app.add_typer(index.app, name="index")
app.add_typer(models.app, name="models")


def _show_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"motjuste {motjuste.__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """An offline word finder: substitutes for a word in context, and phrases that match a wildcard query."""


def replace_parameters_with_flags(message: str, arguments: Sequence[str]) -> str:
    """Rewrite `max_words` as --max-words and `method=fast` as --method fast, for the command that `arguments` run.

    A name that is not an option of that command is left unchanged.
    """
    if not _PARAMETER_PATTERN.search(message):
        return message
    command: Any = typer.main.get_command(app)
    for argument in arguments:
        command = getattr(command, "commands", {}).get(argument, command)
    options = (parameter for parameter in command.params if parameter.param_type_name == "option")
    long_flags = {option.name.rstrip("_"): max(option.opts, key=len) for option in options}

    def replace_match(match: re.Match[str]) -> str:
        flag: str | None = long_flags.get(match["name"])
        if flag is None:
            return match[0]
        return f"{flag} {match['value']}" if match["value"] else flag

    return _PARAMETER_PATTERN.sub(replace_match, message)


def format_error(error: Exception, arguments: Sequence[str]) -> str:
    """Return `error` as one line that names flags. Its notes quote data, and are appended verbatim."""
    message = replace_parameters_with_flags(str(error), arguments)
    return escape_for_terminal(" ".join(["motjuste:", message, *getattr(error, "__notes__", ())]))


class _LogFormatter(logging.Formatter):
    """Formats a warning like an error: with flags for parameters, and without control characters."""

    @override
    def format(self, record: logging.LogRecord) -> str:
        # The arguments quote data, so only the template is rewritten.
        template = replace_parameters_with_flags(str(record.msg), sys.argv[1:])
        message = super().format(logging.makeLogRecord(vars(record) | {"msg": template}))
        # An error may include a stack trace, which keeps its line breaks.
        lines = message.split("\n") if record.levelno >= logging.ERROR else [message]
        return "\n".join(map(escape_for_terminal, lines))


def main() -> None:
    """Run a command, and convert an expected exception to a message and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Like standard error, escape a character that the console's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(_LogFormatter())
    logger = logging.getLogger("motjuste")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="motjuste")
    except (MotjusteError, OSError) as error:
        typer.echo(format_error(error, sys.argv[1:]), err=True)
        sys.exit(_INPUT_ERROR_STATUS if isinstance(error, InputError) else 1)
    finally:
        # Exit sooner, by excluding every object from the interpreter's final garbage collection.
        gc.freeze()
