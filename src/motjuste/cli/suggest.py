"""`motjuste suggest`."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from motjuste.api import Suggester
from motjuste.api.registry import DEFAULT_METHODS
from motjuste.cli import options
from motjuste.cli.display import create_cell, print_table
from motjuste.errors import InputError
from motjuste.text.document import Document
from motjuste.text.markup.detection import MARKUPS, get_markup_by_name
from motjuste.text.targets import MAX_TEXT_LENGTH
from motjuste.types import Edit, Suggestion, Target, serialize_results

if TYPE_CHECKING:
    from rich.text import Text

_PREVIEW_CONTEXT_LENGTH = 32
_EMPTY_MESSAGE = "No suggestions."
_PATH_WITHOUT_SPACES = re.compile(r"\S*\.[A-Za-z]\w{0,9}|(?:~|\.\.?)?/\S+|(?:[A-Za-z]:|\.\.?)\\\S+")
_PATH_WITH_SPACES = re.compile(
    r"(?:(?:[^\s/\\]*[/\\])(?:[^\n/\\]*[/\\])*)?(?:[^\s/\\]+ ){0,3}[^\s/\\]+\.(?P<suffix>\w+)"
)
"""A file name of at most four words, after a directory path whose first component has no space."""
_DOCUMENT_SUFFIXES = frozenset("txt text doc docx odt rtf pdf pages epub html htm csv gz bz2 xz zst".split())


def suggest(
    text: Annotated[str, typer.Argument(help="One or more sentences, or a file of plain text or markup.")],
    word: Annotated[
        str | None, typer.Argument(help="The word or phrase to replace.", show_default="every content word")
    ] = None,
    occurrence: Annotated[int, typer.Option(metavar="N", help="Which occurrence of WORD, from 1.")] = 1,
    among: Annotated[str | None, typer.Option(metavar="A,B,C", help="Rank these candidates instead.")] = None,
    top: options.Top = None,
    pos: Annotated[
        str | None, typer.Option(help="The part of speech: NOUN, VERB, ADJ or ADV.", show_default="detected")
    ] = None,
    prefer: options.Prefer = None,
    lang: options.Lang = None,
    markup: Annotated[
        str | None,
        typer.Option(metavar="M", help=f"The markup of TEXT: {', '.join(MARKUPS)}.", show_default="detected"),
    ] = None,
    encoding: options.Encoding = None,
    method: options.Method = DEFAULT_METHODS["suggest"],
    model: options.Model = None,
    as_json: options.Json = False,
) -> None:
    """Suggest words that can replace WORD in TEXT."""
    suggester = Suggester(lang, method, model, top, prefer)
    text = _resolve_text_argument(text, markup, encoding)
    if word is None:
        if among is not None or occurrence != 1:
            raise InputError("`among` and `occurrence` need a WORD. Give it after the text.")
        targets = suggester.suggest_all(text, pos=pos)
        if as_json:
            typer.echo(json.dumps({"targets": serialize_results(targets)}))
        else:
            _print_targets(targets)
        return
    candidates = None if among is None else [part.strip() for part in among.split(",") if part.strip()]
    suggestions = suggester.suggest(text, word, occurrence=occurrence, among=candidates, pos=pos)
    if as_json:
        typer.echo(json.dumps({"suggestions": serialize_results(suggestions)}))
    else:
        _print_suggestions(text, suggestions)


def _resolve_text_argument(argument: str, markup: str | None, encoding: str | None) -> Document:
    """Return the content of the file that `argument` names, or else `argument` itself. A bare word is never a file."""
    has_separator_or_suffix = re.search(r"[/\\]|\.\w", argument)
    if has_separator_or_suffix and os.path.exists(argument):  # noqa: PTH110 (Path raises on a long text)
        from motjuste.utils.text_io import open_text

        with open_text(Path(argument), encoding) as stream:
            content = stream.read_block(MAX_TEXT_LENGTH + 1)
        if len(content) > MAX_TEXT_LENGTH:
            raise InputError(f"{argument} is longer than the limit of {MAX_TEXT_LENGTH:,} characters. Split it.")
        return Document(content, get_markup_by_name(argument) if markup is None else markup)
    if _is_path_like(argument):
        raise InputError(f"There is no file {argument}. Check the path, or pass a whole sentence.")
    if encoding is not None:
        raise InputError("`encoding` applies only to a file, and TEXT names none. Omit it, or check the path.")
    return Document(argument, markup)


def _is_path_like(argument: str) -> bool:
    """Return whether `argument` is more likely to be a path than a sentence, which may end with a file name."""
    if _PATH_WITHOUT_SPACES.fullmatch(argument):
        return True
    match = _PATH_WITH_SPACES.fullmatch(argument)
    if match is None:
        return False
    return match["suffix"].lower() in _DOCUMENT_SUFFIXES or get_markup_by_name(argument) in MARKUPS


def _print_targets(targets: list[Target]) -> None:
    """Print a row for each target. An asterisk marks a suggestion that has a caution."""
    rows = []
    for target in targets:
        words = (f"{item.word}*" if item.caution else item.word for item in target.suggestions)
        rows.append([create_cell(target.word, "bold"), create_cell(", ".join(words))])
    print_table(["Word", "Suggestions"], rows, _EMPTY_MESSAGE)
    if any(suggestion.caution for target in targets for suggestion in target.suggestions):
        typer.echo("* Other words may have to change too. Pass the word as WORD to see which.")


def _print_suggestions(text: str, suggestions: list[Suggestion]) -> None:
    rows = []
    for suggestion in suggestions:
        preview = _format_preview(text, suggestion.edit)
        if suggestion.caution:
            preview += create_cell(f" [{suggestion.caution}]", "yellow")
        rows.append([create_cell(suggestion.word, "bold"), create_cell(f"{suggestion.score:.2f}"), preview])
    print_table(["Suggestion", "Score", "In the sentence"], rows, _EMPTY_MESSAGE)


def _format_preview(text: str, edit: Edit) -> Text:
    """Return the highlighted replacement with its context, which is truncated at word boundaries."""
    context_start = edit.start - _PREVIEW_CONTEXT_LENGTH
    context_end = edit.end + _PREVIEW_CONTEXT_LENGTH
    left_context = text[max(0, context_start) : edit.start]
    right_context = text[edit.end : context_end]
    if context_start > 0:
        left_context = "..." + left_context.split(" ", 1)[-1]
    if context_end < len(text):
        right_context = right_context.rsplit(" ", 1)[0] + "..."
    return create_cell(left_context) + create_cell(edit.text, "bold green") + create_cell(right_context)
