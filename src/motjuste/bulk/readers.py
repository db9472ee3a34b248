"""Open an input in any supported format as a stream of records.

A record that cannot be parsed is yielded as an UnreadableRecord, so that the run continues. Its message is part of the
checksum in the resume state: rewording it makes an interrupted run start again.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path

from motjuste.bulk import tables
from motjuste.bulk.tables import Line, get_line_text, join_lines
from motjuste.bulk.workers import UNPARSED_FIELD, UnreadableRecord, Worker
from motjuste.errors import InputError
from motjuste.text.document import Document, DocumentExcerpt
from motjuste.text.markup.detection import get_markup_by_name, validate_markup
from motjuste.text.targets import MAX_TEXT_LENGTH
from motjuste.types import Record
from motjuste.utils.json_io import find_array_items, parse_json_object
from motjuste.utils.text_io import COMPRESSORS, LineError, LineReader, open_text, translate_read_errors

type Records = Iterator[Record | UnreadableRecord]

MAX_JSON_ARRAY_LENGTH = 1_000_000_000
"""In characters. Unlike the other text formats, a JSON array is held in memory."""

_BLOCK_LENGTH = 2**22
_JSON_OBJECT_START_PATTERN = re.compile(r'\s*\{\s*"')
_JSON_ARRAY_START_PATTERN = re.compile(r'\s*\[\s*+(\{\s*("|$)|(\]\s*)?$)')
_PADDED_SEPARATOR_PATTERN = re.compile("[,;|] ")
_SUFFIXES_BY_FORMAT = {
    "jsonl": (".jsonl", ".ndjson"),
    "json": (".json",),
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "xlsx": (".xlsx",),
    "parquet": (".parquet", ".pq"),
    "lines": (".txt",),
}


@dataclass(frozen=True)
class RecordSource:
    """An open input."""

    path: Path | None
    """None for standard input."""
    file_status: os.stat_result
    get_fraction_read: Callable[[], float | None]
    """Returns a value from 0 to 1, or None for a pipe."""
    format: str
    """A key of `_SUFFIXES_BY_FORMAT`. `json` is an array, and a *.json file that holds JSON Lines is `jsonl`."""
    records: Records
    columns: Sequence[str] = ()
    """Empty for JSON."""
    separator: str | None = None
    """Only for CSV and TSV."""
    needs_bom: bool = False
    """Whether a CSV or TSV output gets a byte order mark, without which Excel misreads UTF-8."""
    requested_encoding: str | None = None
    """None if the encoding was detected, or the format is binary."""

    @property
    def is_pipe(self) -> bool:
        return self.get_fraction_read() is None

    @property
    def is_table(self) -> bool:
        return self.format not in ("jsonl", "json")


def get_compression_suffix(path: Path | None) -> str | None:
    """Return the suffix of `path`, in lower case, if it is a key of COMPRESSORS."""
    return path.suffix.lower() if path and path.suffix.lower() in COMPRESSORS else None


def get_format_by_name(path: Path | None) -> str | None:
    """Return the format that the suffix of `path` indicates, ignoring a compression suffix."""
    if path is None:
        return None
    suffix = (path.with_suffix("") if get_compression_suffix(path) else path).suffix.lower()
    return next((format_ for format_, suffixes in _SUFFIXES_BY_FORMAT.items() if suffix in suffixes), None)


def open_source(
    path: Path | None,
    requested_format: str | None,
    worker: Worker,
    *,
    encoding: str | None = None,
    keep_blank_lines: bool = False,
) -> RecordSource:
    """Open `path`, or standard input. With `keep_blank_lines`, a blank line in the `lines` format is a record."""
    if requested_format not in (None, *_SUFFIXES_BY_FORMAT):
        raise InputError(f"Unknown format {requested_format!r:.40}. Choose from: {', '.join(_SUFFIXES_BY_FORMAT)}.")
    markup = get_markup_by_name(path.name) if path and path.suffix and not worker.column else None
    default_format = "lines" if markup else worker.default_input_format
    format_ = requested_format or get_format_by_name(path) or default_format
    if format_ in ("parquet", "xlsx"):
        return _open_binary_source(path, format_, worker)

    line_reader = LineReader(path, encoding)
    lines: Iterator[Line] = iter(line_reader)
    if not requested_format and format_ not in tables.DEFAULT_SEPARATORS:
        format_, lines = _detect_format(lines, format_, worker, has_markup=markup is not None)
    create_source = partial(
        RecordSource, path, line_reader.file_status, line_reader.get_fraction_read, format_, requested_encoding=encoding
    )
    if format_ == "jsonl":
        return create_source(_parse_json_lines(lines))
    if format_ == "lines" and markup:
        document = _DocumentReader(lines, line_reader.name, markup)
        source = create_source(document.iter_records(worker.text_column, keep_blank_lines), [worker.text_column])
        return source if source.is_pipe else replace(source, get_fraction_read=document.get_fraction_read)
    if format_ == "lines":
        return create_source(_parse_plain_lines(lines, worker.text_column, keep_blank_lines), [worker.text_column])
    if format_ == "json":
        # A regular file is read again in blocks, because a whole array is often one line, beyond a line's limit.
        array = _JsonArrayReader(_iter_blocks(path, encoding) if path and path.is_file() else lines, line_reader.name)
        source = create_source(iter(array))
        return source if source.is_pipe else replace(source, get_fraction_read=array.get_fraction_read)
    table = tables.TableReader(lines, line_reader.name, worker.input_columns, tables.DEFAULT_SEPARATORS[format_])
    needs_bom = line_reader.encoding.startswith(("utf-8-sig", "utf-16", "utf-32"))
    return create_source(iter(table), table.columns, table.separator, needs_bom)


def _detect_format(
    lines: Iterator[Line], named_format: str, worker: Worker, *, has_markup: bool
) -> tuple[str, Iterator[Line]]:
    """Detect the format from the first non-blank line, and return it with an iterator that restarts at line 1.

    The name is not enough: a pipe has none, Excel saves tab-separated files as *.txt, and *.json may be JSON Lines.
    """
    blank_line_count = 0
    first_line: Line = ""
    for line in lines:
        if isinstance(line, LineError) or line.strip():
            first_line = line
            break
        blank_line_count += 1
    lines = chain(repeat("\n", blank_line_count), [first_line] if first_line else [], lines)

    text = get_line_text(first_line)
    is_too_long = isinstance(first_line, LineError) and first_line.text is None
    # An indented object is refused once as "not an array", instead of failing line by line.
    is_one_json_value = named_format == "json" and (is_too_long or text.strip() == "{")
    if is_one_json_value or _JSON_ARRAY_START_PATTERN.match(text):
        return "json", lines
    if named_format != "lines" or _JSON_OBJECT_START_PATTERN.match(text):
        return "jsonl", lines
    if worker.column:
        return "tsv", lines
    if has_markup or not tables.may_be_header(text, worker.input_columns):
        return "lines", lines
    if "\t" not in text and _PADDED_SEPARATOR_PATTERN.search(text):
        raise InputError(
            f"Line {blank_line_count + 1}, {text.strip()[:60]!r}, may be a table's header or a text. "
            "Add `format=csv` or `format=lines`."
        )
    return "tsv", lines


def _parse_json_record(source: str, location: str, remedy: str) -> Record | UnreadableRecord:
    try:
        return parse_json_object(source, remedy, is_lossless=True)
    except InputError as error:
        return UnreadableRecord(f"{location} {error}", {UNPARSED_FIELD: source.rstrip("\r\n")})


def _parse_json_lines(lines: Iterator[Line]) -> Records:
    for line_number, line in enumerate(lines, 1):
        if isinstance(line, LineError):
            yield UnreadableRecord(str(line), {UNPARSED_FIELD: join_lines([line])})
        elif line.strip():
            yield _parse_json_record(line, f"Line {line_number}", "Write one object a line.")


def _parse_plain_lines(lines: Iterable[Line], text_field: str, keep_blank_lines: bool) -> Records:
    for line in lines:
        if isinstance(line, LineError):
            yield UnreadableRecord(str(line), {text_field: join_lines([line])})
        elif keep_blank_lines or line.strip():
            yield {text_field: line.rstrip("\r\n")}


class _DocumentReader:
    """Yields the lines of a file in a markup language. It is parsed whole, since code may span several lines."""

    def __init__(self, lines: Iterable[Line], file_name: str, markup: str) -> None:
        markup = validate_markup(markup)
        self._lines: list[Line] = []
        length = 0
        for line in lines:
            length += len(get_line_text(line))
            if length > MAX_TEXT_LENGTH or (isinstance(line, LineError) and line.text is None):
                raise InputError(
                    f"{file_name} exceeds the limit of {MAX_TEXT_LENGTH:,} characters for a {markup} document. "
                    "Split it, or name it *.txt if each line is an independent text."
                )
            self._lines.append(line)
        self._document = Document("".join(map(get_line_text, self._lines)), markup)
        self._offset = 0

    def get_fraction_read(self) -> float:
        return self._offset / max(1, len(self._document))

    def iter_records(self, text_field: str, keep_blank_lines: bool) -> Records:
        for line in self._lines:
            start = self._offset
            self._offset += len(get_line_text(line))
            for record in _parse_plain_lines([line], text_field, keep_blank_lines):
                if isinstance(record, dict):
                    span = start, start + len(record[text_field])
                    record[text_field] = DocumentExcerpt.from_span(self._document, span)
                yield record


class _JsonArrayReader:
    """Yields the items of a JSON array as records. A syntax error is raised before the first of them."""

    def __init__(self, blocks: Iterable[Line], file_name: str) -> None:
        texts = []
        length = 0
        for block in blocks:
            if isinstance(block, LineError):
                raise block
            length += len(block)
            if length > MAX_JSON_ARRAY_LENGTH:
                raise InputError(
                    f"{file_name} exceeds the limit of {MAX_JSON_ARRAY_LENGTH:,} characters for a JSON array. "
                    "Convert it to JSON Lines."
                )
            texts.append(block)
        self._text = "".join(texts)
        self._offset = 0
        try:
            self._spans = find_array_items(self._text)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{file_name} is not a JSON array, at line {error.lineno}, column {error.colno} ({error.msg}). "
                "Write one array of objects, or one object a line."
            ) from None

    def get_fraction_read(self) -> float:
        return self._offset / len(self._text)

    def __iter__(self) -> Records:
        for item_number, (start, end) in enumerate(self._spans, 1):
            self._offset = end
            yield _parse_json_record(self._text[start:end], f"Item {item_number}", "Write an array of objects.")


def _iter_blocks(path: Path, encoding: str | None) -> Iterator[str]:
    with open_text(path, encoding) as stream:
        yield from iter(partial(stream.read_block, _BLOCK_LENGTH), "")


def _open_binary_source(path: Path | None, format_: str, worker: Worker) -> RecordSource:
    with translate_read_errors(path):
        file_status = path.stat() if path else None
    if not (path and file_status and path.is_file()) or get_compression_suffix(path):
        raise InputError(
            f"An input in the {format_} format must be one regular file, not a pipe, a directory or a compressed file."
        )
    if format_ == "xlsx":
        from motjuste.bulk.workbooks import WorkbookReader

        workbook = WorkbookReader(path, worker.input_columns)
        return RecordSource(
            path, file_status, workbook.get_fraction_read, format_, iter(workbook), workbook.columns, needs_bom=True
        )
    from motjuste.bulk.parquet import ParquetReader

    reader = ParquetReader(path)
    if not tables.has_any_column(reader.columns, worker.input_columns):
        raise InputError(
            f"{path} has no column named {worker.text_column!r}. "
            f"Set `column` to one of its columns: {reader.columns!r:.200}."
        )
    return RecordSource(path, file_status, reader.get_fraction_read, format_, iter(reader), reader.columns)
