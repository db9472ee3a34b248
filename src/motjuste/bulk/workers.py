"""Transform input records into output records, in this process, a process pool, Ray or `datasets.map`."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, override

from motjuste.api import Augmenter
from motjuste.api.requests import RESPONSE_FIELDS, RequestHandler, get_record_text, map_isolating_errors
from motjuste.errors import InputError
from motjuste.types import Record
from motjuste.utils.json_io import NumberLiteral, format_json

UNPARSED_FIELD = "unparsed"
"""The output field that holds the source of a table row or a JSON record that could not be parsed."""

_INTEGER_FIELDS = ("occurrence", "top")
# A spreadsheet may save 2 as `2.0` or `2,00`.
_INTEGER_PATTERN = re.compile(r"([0-9]{1,9})([.,]0+)?")
_SPAN_PATTERN = re.compile(r"[\[(]?([0-9]{1,9}), *([0-9]{1,9})[\])]?")


@dataclass(frozen=True, slots=True)
class UnreadableRecord:
    """An input record that could not be parsed. Its output is `fields`, which hold its source, and an `error`."""

    message: str
    fields: Record


class Worker(ABC):
    """Processes batches of records. `column` names the field that holds the text.

    The constructor validates `options`, so that they fail in the caller's process. Only `column` and `options` are
    pickled: each copy loads its own model. The class name and `options` are stored in the resume state.
    """

    result_fields: ClassVar[tuple[str, ...]]
    """The fields that the worker may add to a record."""
    fixed_result_fields: ClassVar[tuple[str, ...]]
    """Those that are columns of an output table even if no record has them."""
    default_input_columns: ClassVar[tuple[str, ...]]
    default_input_format: ClassVar[str]
    """The format of an input whose file name does not indicate one."""

    def __init__(self, column: str | None = None, **options: Any) -> None:
        self.column = column
        self.options = options
        self.text_column = column or "text"
        self.input_columns = (column,) if column else self.default_input_columns
        """An input table must have at least one of these."""

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self.column, **self.options), ()

    def __call__(self, columns: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
        """Process a batch for `datasets.map(batched=True)`.

        Results are strings, as in CSV, so that every batch has the same column types.
        """
        records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        rows = [row for outputs in self.process_records(records, is_table=True) for row in outputs]
        input_columns = {name: [row[name] for row in rows] for name in self.get_output_names(columns, is_table=True)}
        result_columns = {name: [format_cell(row.get(name)) for row in rows] for name in self.result_fields}
        return input_columns | result_columns

    def process_records(
        self, records: Sequence[Record | UnreadableRecord], *, is_table: bool = False
    ) -> list[list[Record]]:
        """Return the output records of each input record.

        With `is_table`, field names are case-insensitive, an empty cell is absent, and any value may be a string.
        """
        requests = [self._build_request(record, is_table) for record in records if isinstance(record, dict)]
        results_by_request = iter(self._process_requests(requests))
        outputs: list[list[Record]] = []
        for record in records:
            if isinstance(record, UnreadableRecord):
                outputs.append([record.fields | {"error": record.message}])
            else:
                outputs.append([self._build_output(record, result, is_table) for result in next(results_by_request)])
        return outputs

    def get_output_names(self, field_names: Collection[str], *, is_table: bool) -> list[str]:
        """Return each input field's name in the output. One that has a result's name gets the prefix `input_`."""
        output_names = []
        for name in field_names:
            if (name.lower() if is_table else name) in self.result_fields:
                # An output that was used as an input already has `input_error`.
                while name in field_names:
                    name = f"input_{name}"
            output_names.append(name)
        return output_names

    def find_text_field(self, field_names: Collection[str]) -> str | None:
        """Return the field that holds the text: an exact match of `text_column`, or else a case-insensitive one."""
        if self.text_column in field_names:
            return self.text_column
        return next((name for name in field_names if is_same_column(name, self.text_column)), None)

    @abstractmethod
    def _process_requests(self, requests: Sequence[Record]) -> list[list[Record]]:
        """Return, for each request, the result fields of each of its output records."""

    def _build_request(self, record: Record, is_table: bool) -> Record:
        """Return `record` with its cells parsed, and its text under the key `text`."""
        request = _parse_row(record) if is_table else record
        request = {key: float(value) if isinstance(value, NumberLiteral) else value for key, value in request.items()}
        text_field = self.find_text_field(record)
        text = None if text_field is None else record[text_field]
        if text == "" and request.get("query"):
            text = None
        return request | {"text": text}

    def _build_output(self, record: Record, result: Record, is_table: bool) -> Record:
        """Return the fields of `record`, followed by those of `result`, whose `text` replaces the input's text."""
        output = dict(zip(self.get_output_names(record, is_table=is_table), record.values(), strict=True))
        for key, value in result.items():
            output_key = (self.find_text_field(record) or key) if key == "text" else key
            output[output_key] = value
        return output


class Answering(Worker):
    """The worker of `motjuste batch`. Its options are `index`, `lang`, `method`, `model`, `top` and `prefer`."""

    result_fields = RESPONSE_FIELDS
    fixed_result_fields = ("error",)
    default_input_columns = ("text", "query")
    default_input_format = "jsonl"

    def __init__(self, column: str | None = None, **options: Any) -> None:
        super().__init__(column, **options)
        self._handler = RequestHandler(**options)

    @override
    def _process_requests(self, requests: Sequence[Record]) -> list[list[Record]]:
        return [[response] for response in self._handler.answer_records(requests)]


class Augmenting(Worker):
    """The worker of `motjuste augment`. Its options are those of `Augmenter`."""

    result_fields = fixed_result_fields = ("edits", "error")
    default_input_columns = ("text",)
    default_input_format = "lines"

    def __init__(self, column: str | None = None, **options: Any) -> None:
        super().__init__(column, **options)
        self._augmenter = Augmenter(**options)

    @override
    def _process_requests(self, requests: Sequence[Record]) -> list[list[Record]]:
        # Requests with the same `lang` share a call. It may be any JSON value, which has no hash.
        requests_by_lang: defaultdict[str, dict[int, Record]] = defaultdict(dict)
        for index, request in enumerate(requests):
            requests_by_lang[repr(request.get("lang"))][index] = request
        results: dict[int, list[Record]] = {}
        for group in requests_by_lang.values():
            group_results = map_isolating_errors(self._augment_group, list(group.values()))
            for index, result in zip(group, group_results, strict=True):
                results[index] = [{"error": str(result)}] if isinstance(result, InputError) else result
        return [results[index] for index in range(len(requests))]

    def _augment_group(self, requests: Sequence[Record]) -> list[list[Record]]:
        """Return the augmented copies of each request. All have the same `lang`."""
        if any(request["text"] is None for request in requests):
            raise InputError(f"The record has no `{self.text_column}`. Name the text field with the `column` option.")
        copies_by_text = self._augmenter.augment_many(map(get_record_text, requests), lang=requests[0].get("lang"))
        return [[copy.to_json() for copy in copies] for copies in copies_by_text]


def is_same_column(first_name: str, second_name: str) -> bool:
    """Compare two column names, ignoring case and surrounding whitespace."""
    return first_name.strip().casefold() == second_name.strip().casefold()


def format_cell(value: object) -> str:
    """Serialize a value for a table: a string as it is, None as an empty cell, and anything else as JSON."""
    if value is None:
        return ""
    # A cell that is only NaN need not be JSON.
    return value if isinstance(value, str) else format_json(value, allow_nan=isinstance(value, float))


def _parse_row(row: Record) -> Record:
    cells = {name.strip().lower(): cell for name, cell in row.items()}
    return {field: _parse_cell(field, cell) for field, cell in cells.items()}


def _parse_cell(field: str, cell: object) -> object:
    """Convert a cell to the JSON type of `field`. An invalid value stays a string, which request validation rejects."""
    if field in _INTEGER_FIELDS and isinstance(cell, float):
        # pandas casts an integer column to float if a value is missing.
        cell = "" if math.isnan(cell) else str(cell)
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    if field in _INTEGER_FIELDS and (match := _INTEGER_PATTERN.fullmatch(text)):
        return int(match[1])
    if field == "span" and (match := _SPAN_PATTERN.fullmatch(text)):
        return [int(match[1]), int(match[2])]
    if field == "among" and text:
        with suppress(ValueError, RecursionError):
            return json.loads(text)
        return [word.strip() for word in text.split(",")]
    return text or None
