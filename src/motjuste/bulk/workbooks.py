"""Read and write Excel workbooks (.xlsx) with openpyxl."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, datetime, time, timedelta
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell

from motjuste.bulk import tables
from motjuste.bulk.workers import format_cell
from motjuste.errors import InputError
from motjuste.types import Record, escape_formula
from motjuste.utils.json_io import NumberLiteral

_MAX_ROW_COUNT = 1_048_576
_MAX_COLUMN_COUNT = 16_384
_MAX_CELL_LENGTH = 32_767
"""In UTF-16 code units. openpyxl silently truncates a longer string."""
_NUMBER_LIMIT = 10**15
"""Excel keeps 15 significant digits, so a larger number is written as text."""

# A workbook stores a character that XML would reject or normalize as `_x000D_`, and escapes the `_` of a lookalike.
_UNSAFE_CHARACTER_PATTERN = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_CHARACTER_ESCAPE_PATTERN = re.compile("_x([0-9A-Fa-f]{4})_")

# openpyxl warns about each style and extension that it cannot keep, and only values are read here.
warnings.filterwarnings("ignore", module="openpyxl")


class WorkbookReader:
    """Yields the rows of the one visible sheet whose header has one of `expected_columns`, as records of JSON values.

    A formula gives its saved result, and a date or time its ISO 8601 form. An empty cell is None.
    """

    def __init__(self, path: Path, expected_columns: Sequence[str]) -> None:
        self._path = path
        self._expected_columns = expected_columns
        self._row_count = 0
        self._rows_read = 0
        with ExitStack() as stack, self._translate_errors():
            file = stack.enter_context(path.open("rb"))
            # openpyxl gives either the formulas or their results.
            self._value_workbook, self._formula_workbook = (
                openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)
                for data_only in (True, False)
            )
            self._rows, self._header = self._find_table()
            self.columns = tables.name_columns(self._header, str(path))
            self._exit_stack = stack.pop_all()

    def get_fraction_read(self) -> float:
        return self._rows_read / max(1, self._row_count, self._rows_read)

    def __iter__(self) -> Iterator[Record]:
        text_columns = [name for name in self.columns if tables.has_any_column([name], self._expected_columns)]
        with self._exit_stack, self._translate_errors():
            for values in self._rows:
                self._rows_read += 1
                cells = tables.strip_trailing_blanks([*map(format_cell, values)])
                if not cells or (len(cells) > 1 and cells == self._header):
                    continue
                columns = self.columns
                if len(cells) > len(columns):
                    columns = tables.name_columns(columns + [""] * (len(cells) - len(columns)), str(self._path))
                record = dict(zip_longest(columns, values[: len(columns)]))
                # A spreadsheet stores the text `42` as a number.
                yield record | {name: format_cell(record[name]) for name in text_columns}

    def _find_table(self) -> tuple[Iterator[list[Any]], list[str]]:
        """Return the rows below the header, and the header. A blank workbook has neither."""
        tables_by_sheet = {}
        first_text = ""
        for sheet in self._value_workbook.worksheets:
            if sheet.sheet_state != "visible":
                continue
            row_count = sheet.max_row or 0
            rows = self._iter_rows(sheet.title)
            title_rows: list[list[str]] = []
            for values in islice(rows, tables.MAX_HEADER_ROW_NUMBER):
                cells = tables.strip_trailing_blanks([*map(format_cell, values)])
                if tables.has_any_column(cells, self._expected_columns):
                    if len(cells) == 1:
                        self._validate_header_is_not_title(sheet.title, len(title_rows) + 1)
                    tables.validate_titles(title_rows, cells, str(self._path), "row")
                    tables_by_sheet[sheet.title] = rows, cells
                    self._row_count = row_count - len(title_rows) - 1
                    break
                title_rows.append(cells)
                first_text = first_text or " ".join(cells)
        if len(tables_by_sheet) > 1:
            raise InputError(
                f"{self._path} has a text column in several sheets: {[*tables_by_sheet]!r:.200}. Hide all but one."
            )
        if first_text and not tables_by_sheet:
            raise tables.create_missing_column_error(str(self._path), self._expected_columns, first_text)
        return next(iter(tables_by_sheet.values()), (iter(()), []))

    def _validate_header_is_not_title(self, sheet_name: str, header_row_number: int) -> None:
        """Raise InputError if a header of several columns follows the one-column header, which may be its title."""
        numbered_rows = enumerate(self._iter_rows(sheet_name), 1)
        for row_number, values in islice(numbered_rows, header_row_number, tables.MAX_HEADER_ROW_NUMBER):
            cells = tables.strip_trailing_blanks([*map(format_cell, values)])
            if len(cells) > 1 and tables.has_any_column(cells, self._expected_columns):
                raise tables.create_ambiguous_header_error(str(self._path), "row", header_row_number, row_number)

    def _iter_rows(self, sheet_name: str) -> Iterator[list[Any]]:
        sheets: list[Any] = [self._value_workbook[sheet_name], self._formula_workbook[sheet_name]]
        for sheet in sheets:
            # Some programs declare a wrong range, outside which openpyxl would read nothing.
            sheet.reset_dimensions()
        for value_cells, formula_cells in zip(*(sheet.iter_rows() for sheet in sheets), strict=True):
            yield [*map(_get_cell_value, value_cells, formula_cells, strict=True)]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # openpyxl has no exception class for a damaged file.
            raise InputError(
                f"Cannot read {self._path} as a workbook: {error}. Save it as .xlsx, without a password."
            ) from error


def _get_cell_value(value_cell: Any, formula_cell: Any) -> Any:
    """Return a cell's value as JSON. A formula that has no saved result, as a script leaves it, gives its source."""
    value = value_cell.value
    # The type `str` marks a formula whose result is a string, which may be empty.
    if value is None and value_cell.data_type != "str":
        value = getattr(formula_cell.value, "text", formula_cell.value)
    match value:
        case str():
            return _CHARACTER_ESCAPE_PATTERN.sub(lambda match: chr(int(match[1], 16)), value)
        case datetime() if value.time() == time.min and "h" not in value_cell.number_format.lower():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case timedelta():
            return str(value)
        case _:
            return value if isinstance(value, int | float) else None


def validate_size(columns: Sequence[str], rows: Iterable[Record]) -> None:
    """Raise InputError if the header and `rows` exceed a limit of the format."""
    if len(columns) > _MAX_COLUMN_COUNT:
        raise InputError(f"it needs {len(columns):,} columns, and a workbook's limit is {_MAX_COLUMN_COUNT:,}.")
    for row_number, row in enumerate(chain([dict(zip(columns, columns, strict=True))], rows), 1):
        if row_number > _MAX_ROW_COUNT:
            raise InputError(f"it needs more than a workbook's limit of {_MAX_ROW_COUNT:,} rows.")
        for name, value in row.items():
            length = len(_escape_characters(format_cell(value)).encode("utf-16-le")) // 2
            if length > _MAX_CELL_LENGTH:
                raise InputError(
                    f"{name!r:.40} in row {row_number:,} has {length:,} characters, and a workbook's limit for a cell "
                    f"is {_MAX_CELL_LENGTH:,}."
                )


def write_workbook(path: Path, columns: Sequence[str], rows: Iterable[Record], *, keep_numbers: bool) -> None:
    """Write one sheet, in which no cell is a formula. With `keep_numbers`, numbers and booleans are not text."""
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("Sheet1")
    try:
        sheet.append([_create_cell(sheet, name, keep_numbers=False) for name in columns])
        for row in rows:
            sheet.append([_create_cell(sheet, row.get(name), keep_numbers=keep_numbers) for name in columns])
        workbook.save(path)
    finally:
        # After a failed write, the sheet's XML writer would print a traceback when it is garbage collected.
        with suppress(Exception):
            sheet.close()


def _create_cell(sheet: Any, value: object, *, keep_numbers: bool) -> object:
    text = format_cell(value)
    if not text:
        return None
    if keep_numbers and isinstance(value, bool):
        return value
    cell = WriteOnlyCell(sheet, _escape_characters(text))
    # openpyxl would infer a formula from `=`, and would round a float to 16 digits.
    is_number = keep_numbers and isinstance(value, int | float | NumberLiteral) and abs(float(value)) < _NUMBER_LIMIT
    cell.data_type = "n" if is_number else "s"
    if escape_formula(text) != text:
        # This style keeps the cell as text even when it is edited.
        cell.quotePrefix = True
    return cell


def _escape_characters(text: str) -> str:
    return _UNSAFE_CHARACTER_PATTERN.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
