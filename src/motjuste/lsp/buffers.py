"""Keep a copy of each document that the editor has open, and convert between LSP positions and offsets.

This replaces pygls's document store, which iterates over every line in Python at each keystroke, and treats a form feed
or U+2028 as a line break.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from io import StringIO
from typing import Self
from urllib.parse import urlsplit

from lsprotocol import types
from pygls.protocol import LanguageServerProtocol, lsp_method

from motjuste.text.document import Document
from motjuste.text.markup.detection import get_markup_by_name
from motjuste.types import Span

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
"""For each LSP position encoding: the Python codec that writes no byte order mark, and its bytes per code unit."""


@dataclass(frozen=True)
class Buffer:
    """An immutable version of a document, which a worker thread can read while the user types.

    A position counts the code units of `position_encoding`. An offset or a column counts code points.
    """

    uri: str
    version: int
    markup: str | None
    position_encoding: str
    lines: list[str] = field(default_factory=lambda: [""])
    """Each has its line break, except the last, which may be empty."""

    @cached_property
    def text(self) -> Document:
        return Document("".join(self.lines), self.markup)

    def apply_change(self, version: int, text: str, changed_range: types.Range | None = None) -> Self:
        """Return a buffer in which `text` replaces `changed_range`, or the whole document if there is no range."""
        first_row, last_row = 0, len(self.lines) - 1
        if changed_range:
            start, end = self._to_row_and_column(changed_range.start), self._to_row_and_column(changed_range.end)
            (first_row, start_column), (last_row, end_column) = sorted([start, end])
            text = self.lines[first_row][:start_column] + text + self.lines[last_row][end_column:]
            # A CR before the change and an LF after it become one line break, so that line is split again too.
            if first_row > 0 and self.lines[first_row - 1].endswith("\r"):
                first_row -= 1
                text = self.lines[first_row] + text
        new_lines = StringIO(text, newline="").readlines()
        includes_last_line = last_row == len(self.lines) - 1
        if includes_last_line and (not text or text.endswith(("\r", "\n"))):
            new_lines.append("")
        return replace(self, version=version, lines=self.lines[:first_row] + new_lines + self.lines[last_row + 1 :])

    def to_offset(self, position: types.Position) -> int:
        row, column = self._to_row_and_column(position)
        return self._get_line_offset(row) + column

    def to_range(self, span: Span, near: types.Position) -> types.Range:
        """Convert a span to a range. The search for its lines starts from `near`, which avoids scanning them all."""
        start, end = span
        return types.Range(self._to_position(start, near), self._to_position(end, near))

    def _to_position(self, offset: int, near: types.Position) -> types.Position:
        row = min(near.line, len(self.lines) - 1)
        column = offset - self._get_line_offset(row)
        while column < 0:
            row -= 1
            column += len(self.lines[row])
        while column >= len(self.lines[row]) and row + 1 < len(self.lines):
            column -= len(self.lines[row])
            row += 1
        line = self.lines[row]
        if line.isascii():
            return types.Position(row, column)
        codec, bytes_per_unit = _CODECS[self.position_encoding]
        return types.Position(row, len(line[:column].encode(codec, "surrogatepass")) // bytes_per_unit)

    def _to_row_and_column(self, position: types.Position) -> tuple[int, int]:
        """A position past the end of its line, or of the document, is clamped to that end."""
        if position.line >= len(self.lines):
            return len(self.lines) - 1, len(self.lines[-1])
        line = self.lines[position.line].rstrip("\r\n")
        if line.isascii():
            return position.line, min(position.character, len(line))
        codec, bytes_per_unit = _CODECS[self.position_encoding]
        encoded_prefix = line.encode(codec, "replace")[: bytes_per_unit * position.character]
        return position.line, len(encoded_prefix.decode(codec, "ignore"))

    @cached_property
    def _line_offset_cache(self) -> dict[int, int]:
        return {}

    def _get_line_offset(self, row: int) -> int:
        if row not in self._line_offset_cache:
            self._line_offset_cache[row] = sum(map(len, self.lines[:row]))
        return self._line_offset_cache[row]


class BufferSyncProtocol(LanguageServerProtocol):
    """Overrides pygls's text synchronization handlers, to update `buffers` in place of its workspace."""

    @cached_property
    def buffers(self) -> dict[str, Buffer]:
        """The current version of each open document, by URI."""
        return {}

    @lsp_method(types.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        document = params.text_document
        markup = get_markup_by_name(document.language_id) or get_markup_by_name(urlsplit(document.uri).path)
        empty_buffer = Buffer(document.uri, document.version, markup, self.workspace.position_encoding or "utf-16")
        self.buffers[document.uri] = empty_buffer.apply_change(document.version, document.text)

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        uri, version = params.text_document.uri, params.text_document.version
        if uri not in self.buffers:
            return
        for change in params.content_changes:
            changed_range = getattr(change, "range", None)  # A change of the whole document has none.
            self.buffers[uri] = self.buffers[uri].apply_change(version, change.text, changed_range)

    @lsp_method(types.TEXT_DOCUMENT_DID_CLOSE)
    def lsp_text_document__did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self.buffers.pop(params.text_document.uri, None)
