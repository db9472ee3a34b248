"""Print tables in the terminal. rich is imported on first use."""

import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from rich.text import Text

_REDIRECTED_OUTPUT_WIDTH = 200
_WHITESPACE_OR_CONTROL_PATTERN = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def create_cell(text: str, style: str = "") -> Text:
    """Create a table cell in which rich markup is literal, and control and unencodable characters are replaced."""
    from rich.text import Text

    encoding = sys.stdout.encoding or "utf-8"
    printable_text = _WHITESPACE_OR_CONTROL_PATTERN.sub(" ", text).encode(encoding, "replace").decode(encoding)
    return Text.assemble((printable_text, style))


def print_table(
    headings: Sequence[str], rows: Sequence[Sequence[Text]], empty_message: str, right_aligned: Sequence[str] = ()
) -> None:
    """Print a table, or `empty_message` if it has no rows. `right_aligned` lists headings. The last column wraps."""
    from rich.console import Console
    from rich.table import Table

    if not rows:
        typer.echo(empty_message)
        return
    table = Table(box=None, header_style="dim", pad_edge=False)
    for heading in headings:
        is_right_aligned = heading in right_aligned
        table.add_column(
            heading, no_wrap=heading != headings[-1], overflow="fold", justify="right" if is_right_aligned else "left"
        )
    for row in rows:
        table.add_row(*row)
    Console(width=None if sys.stdout.isatty() else _REDIRECTED_OUTPUT_WIDTH).print(table)
