"""Read and write Parquet with DuckDB."""

import glob
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import duckdb

from motjuste.bulk.workers import Worker
from motjuste.errors import InputError, MotjusteError
from motjuste.types import Record

type ColumnType = str | list[ColumnType] | dict[str, ColumnType] | None
"""A type in the notation of DuckDB's `json_transform`: a name, `[element]` or `{field: type}`. None is unknown."""

_DUCKDB_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}
_FETCH_BATCH_SIZE = 256
_ROW_GROUP_SIZE = 20_480
_DEFAULT_MAX_OBJECT_BYTES = 2**24
_BIGINT_LIMIT = 2**63
_SAFE_INTEGER_LIMIT = 2**53
# A quoted field name or enum value is matched too, so that nothing inside it is taken for a type.
_DECIMAL_TYPE_PATTERN = re.compile(r"""'[^']*'|"[^"]*"|(?P<decimal>DECIMAL\(\d+, ?\d+\))""")


class _Digits(str):
    """A JSON number that a double would round. It is stored as a string."""


# `widen_type` also uses these two types, which DuckDB does not have.
_SAFE_INTEGER = "SAFE_INTEGER"
"""An integer that both BIGINT and DOUBLE hold exactly."""
_DIGITS = "DIGITS"
"""Numbers that neither BIGINT nor DOUBLE holds exactly."""
_STORED_TYPES = {None: "VARCHAR", _SAFE_INTEGER: "BIGINT", _DIGITS: "VARCHAR"}
_NUMERIC_TYPES = (_SAFE_INTEGER, "BIGINT", "DOUBLE", _DIGITS)
_SCALAR_TYPES = {bool: "BOOLEAN", int: _SAFE_INTEGER, float: "DOUBLE", str: "VARCHAR", _Digits: _DIGITS}
_EDIT_TYPE: dict[str, ColumnType] = {"start": "BIGINT", "end": "BIGINT", "text": "VARCHAR"}
_SUGGESTIONS_TYPE: ColumnType = [
    {"word": "VARCHAR", "lemma": "VARCHAR", "score": "DOUBLE", "edit": _EDIT_TYPE, "caution": "VARCHAR"}
]
_RESULT_TYPES: dict[str, ColumnType] = {
    "suggestions": _SUGGESTIONS_TYPE,
    "targets": [{"word": "VARCHAR", "span": ["BIGINT"], "suggestions": _SUGGESTIONS_TYPE}],
    "phrases": [
        {
            "text": "VARCHAR",
            "fillers": ["VARCHAR"],
            "share": "DOUBLE",
            "count": "BIGINT",
            "estimate": "DOUBLE",
            "spans": [["BIGINT"]],
        }
    ],
    "edits": [_EDIT_TYPE | {"original": "VARCHAR", "score": "DOUBLE"}],
    "error": "VARCHAR",
}


@dataclass(frozen=True)
class ParquetInput:
    path: Path
    copied_columns: Mapping[str, str]
    """The input name of each column that passes through, by its output name."""


class ParquetReader:
    """Yields a file's rows as records of JSON values."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._table = _format_table_function("read_parquet", path)
        self._rows_read = 0
        with self._translate_errors():
            self._connection = _connect_duckdb()
            schema = self._connection.execute(f"DESCRIBE FROM {self._table}").fetchall()
            self._row_count: int = self._connection.execute(f"SELECT count(*) FROM {self._table}").fetchall()[0][0]
        self._sql_types = {name: sql_type for name, sql_type, *_ in schema}
        self.columns = list(self._sql_types)

    def get_fraction_read(self) -> float:
        return self._rows_read / max(1, self._row_count)

    def __iter__(self) -> Iterator[Record]:
        expressions = (_format_lossless_column(name, sql_type) for name, sql_type in self._sql_types.items())
        with self._translate_errors():
            self._connection.execute(f"SELECT json_array({', '.join(expressions)}) FROM {self._table}")
            while rows := self._connection.fetchmany(_FETCH_BATCH_SIZE):
                for (row_json,) in rows:
                    self._rows_read += 1
                    yield dict(zip(self.columns, json.loads(row_json), strict=True))

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            raise InputError(f"Cannot read {self._path} as Parquet: {str(error).splitlines()[0]}") from error


def _format_lossless_column(name: str, sql_type: str) -> str:
    """Return the SQL that selects a column, with every decimal in it as a string. A JSON number would be rounded."""
    lossless_type = _DECIMAL_TYPE_PATTERN.sub(lambda match: "VARCHAR" if match["decimal"] else match[0], sql_type)
    return _quote_identifier(name) + ("" if lossless_type == sql_type else f"::{lossless_type}")


def write_parquet(
    path: Path,
    staged_path: Path,
    work_directory: Path,
    columns: Sequence[str],
    worker: Worker,
    parquet_input: ParquetInput | None,
) -> None:
    """Convert `staged_path`, which has a JSON list of output records for each input record, to a Parquet file.

    The columns that pass through from `parquet_input` are joined by row number instead of being read from JSON, so
    that they keep their types. Temporary files go to `work_directory`.
    """
    copied_columns = parquet_input.copied_columns if parquet_input else {}
    input_columns = [name for name in columns if name not in worker.result_fields]
    untyped_columns = [name for name in input_columns if name not in copied_columns]
    json_path = work_directory / "records.jsonl"
    column_types = _prepare_records(staged_path, json_path, untyped_columns)
    column_types |= {name: _RESULT_TYPES[name] for name in worker.result_fields}
    # DuckDB's column names are case-insensitive, so it would rename the result `error` after a field `Error`.
    output_names = dict(zip(input_columns, worker.get_output_names(input_columns, is_table=True), strict=True))

    aliases = {name: f"c{index}" for index, name in enumerate(copied_columns)}
    max_object_size = max(_DEFAULT_MAX_OBJECT_BYTES, 2 * _get_max_line_length(json_path))
    staged_table = _format_table_function("read_ndjson_objects", json_path, f"maximum_object_size = {max_object_size}")
    row_expressions = ["unnest(staged.json::JSON[]) AS record"]
    row_expressions += (f"source.{_quote_identifier(copied_columns[name])} AS {aliases[name]}" for name in aliases)
    rows_query = f"SELECT {', '.join(row_expressions)} FROM {staged_table} AS staged"
    if parquet_input and copied_columns:
        rows_query += f" POSITIONAL JOIN {_format_table_function('read_parquet', parquet_input.path)} AS source"

    column_expressions = []
    for name in columns:
        expression = aliases.get(name) or _format_field_extraction(name, column_types[name])
        # A table's first column may be unnamed, which SQL does not allow.
        column_expressions.append(f"{expression} AS {_quote_identifier(output_names.get(name, name) or 'column 1')}")
    query = f"SELECT {', '.join(column_expressions)} FROM ({rows_query})"

    try:
        with _connect_duckdb() as connection:
            connection.execute(f"SET temp_directory = {_quote_string(str(work_directory / 'spill'))}")
            connection.execute(
                f"COPY ({query}) TO {_quote_string(str(path))} (FORMAT parquet, ROW_GROUP_SIZE {_ROW_GROUP_SIZE})"
            )
    except duckdb.IOException as error:
        raise OSError(str(error).splitlines()[0]) from error
    except duckdb.Error as error:
        raise MotjusteError(
            f"Cannot write Parquet: {str(error).splitlines()[0]} The results are in {staged_path}."
        ) from error


def _prepare_records(staged_path: Path, json_path: Path, columns: Sequence[str]) -> dict[str, ColumnType]:
    """Copy the staged records to `json_path` in a form that DuckDB reads exactly, and return the types of `columns`."""
    column_types: dict[str, ColumnType] = dict.fromkeys(columns)
    decoder = json.JSONDecoder(parse_float=_parse_double)
    encoder = json.JSONEncoder(ensure_ascii=False)
    # A lone surrogate has no UTF-8 encoding, and becomes `?`.
    with staged_path.open("rb") as lines, json_path.open("w", encoding="utf-8", errors="replace") as file:
        for line in lines:
            records = decoder.decode(line.decode())
            for record in records:
                for name in record.keys() & column_types.keys():
                    column_types[name] = widen_type(column_types[name], record[name])
            file.write(encoder.encode(records) + "\n")
    return column_types


def _parse_double(literal: str) -> float | _Digits:
    value = float(literal)
    if repr(value) == literal:
        return value
    with suppress(InvalidOperation):
        # C programs print a double with 17 significant digits.
        if Decimal(literal) in (Decimal(repr(value)), Decimal(f"{value:.17g}")):
            return value
    return _Digits(literal)


def widen_type(column_type: ColumnType, value: Any) -> ColumnType:
    """Return the narrowest type that holds both the JSON `value` and every value of `column_type`.

    DuckDB's own inference is not used, because it parses strings as dates.
    """
    if value is None:
        return column_type
    if isinstance(value, list) and isinstance(list_type := column_type or [None], list):
        (element_type,) = list_type
        for element in value:
            element_type = widen_type(element_type, element)
        return [element_type]
    if isinstance(value, dict) and isinstance(field_types := column_type or {}, dict):
        return field_types | {key: widen_type(field_types.get(key), field) for key, field in value.items()}

    value_type = _SCALAR_TYPES.get(type(value), "JSON")
    if isinstance(value, int) and abs(value) > _SAFE_INTEGER_LIMIT:
        value_type = "BIGINT" if -_BIGINT_LIMIT <= value < _BIGINT_LIMIT else "JSON"
    if column_type in (None, value_type):
        return value_type
    if column_type not in _NUMERIC_TYPES or value_type not in _NUMERIC_TYPES:
        return "JSON"
    if value_type == _SAFE_INTEGER:
        return column_type
    return value_type if column_type == _SAFE_INTEGER else _DIGITS


def _finalize_type(column_type: ColumnType) -> ColumnType:
    """Return the type that DuckDB stores. A struct that it would reject becomes JSON."""
    if isinstance(column_type, list):
        return [_finalize_type(column_type[0])]
    if isinstance(column_type, dict):
        # A struct needs at least one field, and names that are non-empty and distinct in lower case.
        valid_names = {key.lower() for key in column_type if key}
        if not column_type or len(valid_names) < len(column_type):
            return "JSON"
        return {key: _finalize_type(field_type) for key, field_type in column_type.items()}
    return _STORED_TYPES.get(column_type, column_type)


def _format_field_extraction(field: str, column_type: ColumnType) -> str:
    """Return the SQL expression that extracts `field` from the JSON column `record`, as `column_type`."""
    json_pointer = "/" + field.replace("~", "~0").replace("/", "~1")
    structure = json.dumps(_finalize_type(column_type))
    return f"json_transform(record -> {_quote_string(json_pointer)}, {_quote_string(structure)})"


def _format_table_function(function: str, path: Path, *options: str) -> str:
    """Return the SQL call that reads exactly the file `path`.

    By default, DuckDB interprets a name as a glob or a URL, and a directory such as `a=1` as a Hive partition column.
    """
    arguments = [_quote_string(glob.escape(str(path.absolute()))), "hive_partitioning = false", *options]
    return f"{function}({', '.join(arguments)})"


def _connect_duckdb() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_DUCKDB_CONFIG)
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def _get_max_line_length(path: Path) -> int:
    with path.open("rb") as file:
        return max(map(len, file), default=0)


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _quote_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
