"""The options and argument parsers that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any, override

import typer
from typer.core import TyperCommand

Top = Annotated[int | None, typer.Option(metavar="N", help="The maximum number of results.", show_default="10")]
Lang = Annotated[str | None, typer.Option(metavar="L", help="The language code of the text.", show_default="detected")]
Method = Annotated[str, typer.Option(metavar="M", help="The method to run.")]
EitherMethod = Annotated[
    str | None, typer.Option(metavar="M", help="A method of `suggest` or `search`. The other task uses its default.")
]
Model = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A directory from `motjuste train`. A baseline method also accepts a hub name."),
]
Index = Annotated[Path | None, typer.Option(metavar="DIR", help="An index from `motjuste index build`.")]
Prefer = Annotated[str | None, typer.Option(metavar="simpler", help="Prefer more frequent words.")]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The encoding of input files, such as cp1252.", show_default="detected"),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]

# No option name contains whitespace, but the value in `--name=value` may.
_TEXT_WITH_LEADING_DASH_PATTERN = re.compile(r"-+(?![a-z-]+=)\S*\s")


class SpreadCommand(TyperCommand):
    """A command whose repeatable options accept several values: `--data a b` means `--data a --data b`."""

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeatable_flags = {flag for option in self.params if option.multiple for flag in option.opts}
        expanded_args: list[str] = []
        current_flag = ""
        flag_has_value = False
        for arg in args:
            if arg.startswith("-"):
                current_flag = arg.partition("=")[0]
                flag_has_value = "=" in arg
            elif current_flag in repeatable_flags and flag_has_value:
                expanded_args.append(current_flag)
            else:
                flag_has_value = True
            expanded_args.append(arg)
        return super().parse_args(ctx, expanded_args)


class TextCommand(TyperCommand):
    """A command whose text argument may start with a dash, as a Markdown list item does."""

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.ignore_unknown_options = any(map(_TEXT_WITH_LEADING_DASH_PATTERN.match, args))
        return super().parse_args(ctx, args)
