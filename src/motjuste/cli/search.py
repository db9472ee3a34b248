"""The `motjuste search` command."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from motjuste.api import Searcher
from motjuste.api.registry import DEFAULT_METHODS, get_method_spec, list_method_names
from motjuste.cli import options
from motjuste.cli.display import create_cell, print_table
from motjuste.types import Phrase, serialize_results

if TYPE_CHECKING:
    from rich.text import Text

_MAX_BAR_WIDTH = 12
_MIN_DISPLAYED_ESTIMATE = 0.01


def _describe_method(name: str) -> str:
    spec = get_method_spec(name)
    if spec.is_index_only:
        return f"{name} (only phrases in the index)"
    return f"{name} (baseline)" if spec.is_baseline else name


_METHOD_HELP = f"One of: {', '.join(map(_describe_method, list_method_names('search')))}."


def search(
    query: Annotated[str, typer.Argument(help="A phrase with wildcards, such as 'the ? dog'.")],
    index: options.Index = None,
    top: options.Top = None,
    lang: options.Lang = None,
    method: Annotated[str, typer.Option(metavar="M", help=_METHOD_HELP)] = DEFAULT_METHODS["search"],
    model: options.Model = None,
    as_json: options.Json = False,
) -> None:
    """Find the phrases that match the wildcards in QUERY.

    \b
    ?        one word           [ a b ]   one of these    #word    a similar word
    * or ... zero or more       { a b }   in any order    a | b    both queries
    +        one or more        colo[u]r  m...d?          \\?       a literal question mark
    """
    searcher = Searcher(index, lang, method, model, top)
    phrases = searcher.search(query)
    if as_json:
        typer.echo(json.dumps({"phrases": serialize_results(phrases)}))
        return
    numeric_columns = {"Share": [f"{phrase.share:.1%}" for phrase in phrases]}
    if index:
        numeric_columns["Count"] = ["-" if phrase.count is None else f"{phrase.count:,}" for phrase in phrases]
    if searcher.method_spec.has_estimates:
        numeric_columns["Estimate per billion"] = [_format_estimate(phrase.estimate or 0) for phrase in phrases]
    rows = [
        [_render_bar(phrase.share / phrases[0].share), *map(create_cell, values), _highlight_fillers(phrase)]
        for phrase, *values in zip(phrases, *numeric_columns.values(), strict=True)
    ]
    print_table(["", *numeric_columns, "Phrase"], rows, "No phrases.", list(numeric_columns))


def _format_estimate(estimate: float) -> str:
    """Format an estimate with two significant digits and a prefix, so that it cannot be mistaken for a count."""
    if estimate < _MIN_DISPLAYED_ESTIMATE:
        return f"<{_MIN_DISPLAYED_ESTIMATE}"
    rounded = float(f"{estimate:.2g}")
    return f"~{rounded:,.10g}"


def _render_bar(fraction: float) -> Text:
    character = "█" if sys.stdout.encoding.lower().startswith("utf") else "#"
    return create_cell(character * max(1, round(_MAX_BAR_WIDTH * fraction)), "cyan")


def _highlight_fillers(phrase: Phrase) -> Text:
    """Color the words that the operators matched or, if the output is not a terminal, put them in brackets."""
    template = "{}" if sys.stdout.isatty() else "[{}]"
    text = create_cell("")
    offset = 0
    for start, end in phrase.spans:
        if start < end:
            text += create_cell(phrase.text[offset:start]) + create_cell(
                template.format(phrase.text[start:end]), "bold green"
            )
            offset = end
    return text + create_cell(phrase.text[offset:])
