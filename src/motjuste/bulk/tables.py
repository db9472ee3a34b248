"""Read and write CSV and TSV, tolerating what spreadsheets and scripts produce. Every cell is a string.

Where a row has two plausible readings, it is an error that names its line. Workbooks share the rules for a header.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TextIO

from motjuste.bulk.workers import UNPARSED_FIELD, UnreadableRecord, format_cell, is_same_column
from motjuste.errors import InputError
from motjuste.types import Record, escape_formula, unescape_formula
from motjuste.utils.text_io import MAX_LINE_LENGTH, LineError

type Line = str | LineError

DEFAULT_SEPARATORS = {"csv": ",", "tsv": "\t"}
MAX_HEADER_ROW_NUMBER = 50

_CANDIDATE_SEPARATORS = ",;\t|"
_SENTENCE_PATTERN = re.compile(r"""(?=[^\t]*[,;] )[^\t]*[.!?…]["'”’»)\s]*""")


class TableReader:
    """Yields a table's rows as records.

    The header is the first row that contains one of `expected_columns`, and it determines the separator.
    """

    def __init__(
        self, lines: Iterator[Line], file_name: str, expected_columns: Sequence[str], default_separator: str
    ) -> None:
        csv.field_size_limit(MAX_LINE_LENGTH)
        self.separator = default_separator
        self._is_padded = False
        """Whether a space follows each separator of the header. It is then not part of the next cell in any row."""
        self._numbered_lines = enumerate(lines, 1)
        self._pushed_back_lines: deque[tuple[int, Line]] = deque()
        header_cells = self._find_header(file_name, expected_columns, default_separator)
        self._header_has_separator = len(header_cells) > 1
        self._header = strip_trailing_blanks(header_cells)
        self.columns = name_columns([unescape_formula(cell) for cell in self._header], file_name)

    def __iter__(self) -> Iterator[Record | UnreadableRecord]:
        for line_number, line in iter(self._read_line, None):
            cells, row_lines = self._parse_row(line_number, line)
            try:
                if record := self._build_record(line_number, cells, row_lines):
                    yield record
            except InputError as error:
                yield UnreadableRecord(str(error), {UNPARSED_FIELD: join_lines(row_lines)})

    def _build_record(self, line_number: int, cells: list[str], row_lines: list[Line]) -> Record | None:
        """Return a row's record, or None if it is blank or repeats the header, as in concatenated files."""
        column_count = len(self.columns)
        self._validate_row_lines(line_number, row_lines, column_count)
        if column_count == 1 and len(cells) > 1 and not self._header_has_separator:
            # A single-column file may contain unquoted commas.
            cells = [join_lines(row_lines)]
        stripped_cells = strip_trailing_blanks(cells)
        if not stripped_cells or (column_count > 1 and stripped_cells == self._header):
            return None
        if len(stripped_cells) > column_count:
            # This wording is part of the resume checksum: see readers.py.
            raise InputError(
                f"Line {line_number} has {len(stripped_cells)} cells, and the header {column_count}. "
                f"Put quotes around a cell that holds {self.separator!r}."
            )
        if len(cells) < column_count:
            raise InputError(
                f"Line {line_number} has only {len(cells)} of the header's {column_count} cells. Put quotes around a "
                f"cell that holds a line break, or add {self.separator!r} for each empty cell."
            )
        return dict(zip(self.columns, map(unescape_formula, cells), strict=False))

    def _find_header(self, file_name: str, expected_columns: Sequence[str], default_separator: str) -> list[str]:
        """Consume lines up to the header, set the separator, and return the header's cells. A blank file has none."""
        title_lines: list[str] = []
        for line_number, line in islice(iter(self._read_line, None), MAX_HEADER_ROW_NUMBER):
            if isinstance(line, LineError):
                raise line
            for separator in dict.fromkeys(default_separator + _CANDIDATE_SEPARATORS):
                self.separator = separator
                self._is_padded = line.count(separator) == line.count(f"{separator} ") > 0
                cells, row_lines = self._parse_row(line_number, line)
                if has_any_column(map(unescape_formula, cells), expected_columns):
                    self._validate_row_lines(line_number, row_lines, len(cells))
                    validate_titles([*map(self._split_unquoted_line, title_lines)], cells, file_name, "line")
                    if self._is_padded or len(strip_trailing_blanks(cells)) == 1:
                        self._validate_header_is_not_title(line_number, line, file_name, expected_columns)
                    return cells
                self._push_back(line_number + 1, row_lines[1:])
            title_lines.append(line)
        if any(map(str.strip, title_lines)):
            raise create_missing_column_error(file_name, expected_columns, " ".join(title_lines))
        self.separator = default_separator
        return []

    def _validate_header_is_not_title(
        self, header_line_number: int, header_line: str, file_name: str, expected_columns: Sequence[str]
    ) -> None:
        """Raise InputError if another header follows one that may be a title: `Text`, or `Speech, text, images`."""
        next_lines = list(islice(iter(self._read_line, None), MAX_HEADER_ROW_NUMBER))
        self._pushed_back_lines.extendleft(reversed(next_lines))
        for line_number, line in next_lines:
            if line != header_line and may_be_header(get_line_text(line), expected_columns):
                raise create_ambiguous_header_error(file_name, "line", header_line_number, line_number)

    def _validate_row_lines(self, line_number: int, row_lines: list[Line], column_count: int) -> None:
        """Raise InputError if a line of the row is unreadable, or if its lines may be separate rows."""
        for line in row_lines:
            if isinstance(line, LineError):
                raise line
        if self._may_be_separate_rows(row_lines, column_count):
            raise InputError(
                f"The quotation marks on line {line_number} and line {line_number + len(row_lines) - 1} may enclose "
                "one cell, or be part of separate rows. If they are text, quote their cells and double them. "
                "Otherwise save the file as .xlsx or JSON Lines."
            )

    def _may_be_separate_rows(self, row_lines: list[Line], column_count: int) -> bool:
        """Return whether each line of a multiline row would be a complete row if its quotation marks were text."""
        # In a one-column CSV file every line would, so its quoting is trusted. TSV files often use no quoting.
        if len(row_lines) == 1 or (column_count == 1 and self.separator != "\t"):
            return False
        texts = [text for text in map(get_line_text, row_lines) if text.strip()]
        # Only a CSV writer doubles quotation marks.
        if any('""' in text for text in texts):
            return False
        return all(len(self._split_unquoted_line(text)) == column_count for text in texts)

    def _split_unquoted_line(self, line: str) -> list[str]:
        """Split `line` at each separator that is not punctuation, which a space follows."""
        if self._is_padded or self.separator == "\t":
            return line.split(self.separator)
        return re.split(f"{re.escape(self.separator)}(?! )", line)

    def _parse_row(self, line_number: int, line: Line) -> tuple[list[str], list[Line]]:
        """Return the cells and the lines of the row that starts at `line`. A quoted cell may contain line breaks.

        Many files use no quoting, so a quotation mark that starts no well-formed cell is literal, and the lines that
        were read in search of its closing mark are pushed back.
        """
        text = get_line_text(line)
        if '"' in text:
            row_lines = [line]
            with suppress(csv.Error):
                texts = self._iter_row_texts(row_lines)
                reader = csv.reader(texts, delimiter=self.separator, skipinitialspace=self._is_padded, strict=True)
                cells = next(reader)
                # Quotation marks in two rows of an unquoted TSV file can pair up by accident. No real cell has a
                # whole row's tabs on each of its lines.
                is_multicolumn_tsv = self.separator == "\t" and len(cells) > 1
                if not (is_multicolumn_tsv and self._may_be_separate_rows(row_lines, len(cells))):
                    return cells, row_lines
            self._push_back(line_number + 1, row_lines[1:])
        cells = text.rstrip("\r\n").split(self.separator)
        return [cell.lstrip(" ") for cell in cells] if self._is_padded else cells, [line]

    def _iter_row_texts(self, row_lines: list[Line]) -> Iterator[str]:
        """Yield the text of the one line in `row_lines`, then of each next line, which is appended to it."""
        yield get_line_text(row_lines[0])
        for _, line in iter(self._read_line, None):
            row_lines.append(line)
            yield get_line_text(line)

    def _read_line(self) -> tuple[int, Line] | None:
        return self._pushed_back_lines.popleft() if self._pushed_back_lines else next(self._numbered_lines, None)

    def _push_back(self, first_line_number: int, lines: list[Line]) -> None:
        self._pushed_back_lines.extendleft(reversed(list(enumerate(lines, first_line_number))))


def get_line_text(line: Line) -> str:
    """Return a line with its line ending, or the best decoding of an unreadable one."""
    return line if isinstance(line, str) else line.text or ""


def join_lines(lines: Iterable[Line]) -> str:
    """Return the text of `lines`, without the last line ending."""
    return "".join(map(get_line_text, lines)).rstrip("\r\n")


def has_any_column(columns: Iterable[str], expected_columns: Sequence[str]) -> bool:
    return any(is_same_column(name, expected) for name in columns for expected in expected_columns)


def may_be_header(line: str, expected_columns: Sequence[str]) -> bool:
    """Return whether `line` has several cells, of which one is in `expected_columns`, and is not a sentence."""
    csv.field_size_limit(MAX_LINE_LENGTH)
    rows = (next(csv.reader([line], delimiter=sep, skipinitialspace=True), []) for sep in _CANDIDATE_SEPARATORS)
    names_column = any(len(cells) > 1 and has_any_column(cells, expected_columns) for cells in rows)
    return names_column and not _SENTENCE_PATTERN.fullmatch(line)


def validate_titles(title_rows: Sequence[list[str]], header_cells: list[str], file_name: str, unit: str) -> None:
    """Raise InputError if a row above the header is as wide as it, with no blank row in between.

    The supposed header may then be a data row with the value `text`. `unit` is `line` or `row`.
    """
    column_count = len(strip_trailing_blanks(header_cells))
    for row_number, cells in reversed(list(enumerate(title_rows, 1))):
        cell_count = len(strip_trailing_blanks(cells))
        if not cell_count:
            return
        if cell_count >= column_count > 1:
            raise create_ambiguous_header_error(file_name, unit, row_number, len(title_rows) + 1)


def name_columns(header_cells: list[str], file_name: str) -> list[str]:
    """Return a distinct name for each cell of a header."""
    # Only the first column may stay unnamed, because that is how pandas writes its index.
    columns = [cell if cell or number == 1 else f"column {number}" for number, cell in enumerate(header_cells, 1)]
    if duplicates := [name for name, count in Counter(columns).items() if count > 1]:
        raise InputError(f"{file_name} has two columns named {duplicates[0]!r:.40}. Rename one of them.")
    return columns


def create_missing_column_error(file_name: str, expected_columns: Sequence[str], first_text: str) -> InputError:
    return InputError(
        f"{file_name} has no column named {' or '.join(map(repr, expected_columns))}: it starts with "
        f"{' '.join(first_text.split())[:60]!r}. Name the text column with `column`, or add a header."
    )


def create_ambiguous_header_error(file_name: str, unit: str, first_number: int, second_number: int) -> InputError:
    return InputError(
        f"The header of {file_name} may be {unit} {first_number} or {unit} {second_number}. If it is {unit} "
        f"{second_number}, delete what is above it. Otherwise give the text column a distinct name, and set `column`."
    )


def strip_trailing_blanks(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def write_table(file: TextIO, columns: Sequence[str], rows: Iterable[Record], separator: str) -> None:
    """Write a header and `rows`. Every cell that a spreadsheet would evaluate is escaped."""
    writer = csv.writer(file, delimiter=separator)
    writer.writerow(map(escape_formula, columns))
    writer.writerows([escape_formula(format_cell(row.get(name))) for name in columns] for row in rows)
