"""Convert a finished run's staged records to the output's format."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from motjuste.bulk import tables
from motjuste.bulk.readers import RecordSource, get_compression_suffix, get_format_by_name
from motjuste.bulk.resume import WorkDirectory
from motjuste.bulk.workers import Worker
from motjuste.types import Record
from motjuste.utils.filesystem import remove_path
from motjuste.utils.json_io import format_json, parse_number
from motjuste.utils.text_io import COMPRESSORS

_DECODER = json.JSONDecoder(parse_float=parse_number)


def convert_staged_records(directory: WorkDirectory, output_path: Path, source: RecordSource, worker: Worker) -> None:
    """Write `directory.temp_output_path`, in the format and compression that the name `output_path` indicates.

    Raise InputError, with a message that starts in lower case, if the records exceed a limit of that format.
    """
    staged_path = directory.data_path
    path = directory.temp_output_path
    rows = _iter_staged_records(staged_path)
    match output_format := get_format_by_name(output_path):
        case "json":
            # A lone surrogate's backslash escape is also its JSON escape.
            with _open_output(path, output_path, errors="backslashreplace") as file:
                _write_json_array(file, rows)
        case "csv" | "tsv":
            is_same_format = output_format == source.format and source.separator
            separator = source.separator if is_same_format else tables.DEFAULT_SEPARATORS[output_format]
            with _open_output(path, output_path, encoding="utf-8-sig" if source.needs_bom else "utf-8") as file:
                tables.write_table(file, _collect_columns(staged_path, source, worker), rows, str(separator))
        case "xlsx":
            from motjuste.bulk import workbooks

            columns = _collect_columns(staged_path, source, worker)
            workbooks.validate_size(columns, _iter_staged_records(staged_path))
            # A workbook's number has no notation, so it would change a number from a text format, such as 19.90.
            workbooks.write_workbook(path, columns, rows, keep_numbers=source.format in ("xlsx", "parquet"))
        case "parquet":
            _convert_to_parquet(directory, source, worker)
        case _:
            with _open_output(path, output_path) as file:
                _write_plain_lines(file, rows, worker)


def _open_output(path: Path, output_path: Path, encoding: str = "utf-8", errors: str = "replace") -> TextIO:
    """Open `path` with the compression of `output_path`. By default, a lone surrogate is written as `?`."""
    compression_suffix = get_compression_suffix(output_path)
    open_file = COMPRESSORS[compression_suffix].open if compression_suffix else open
    file: TextIO = open_file(path, "wt", encoding=encoding, errors=errors, newline="")
    return file


def _write_json_array(file: TextIO, rows: Iterable[Record]) -> None:
    file.write("[")
    for index, row in enumerate(rows):
        file.write(("," if index else "") + f"\n{format_json(row)}")
    file.write("\n]\n")


def _write_plain_lines(file: TextIO, rows: Iterable[Record], worker: Worker) -> None:
    # To stay aligned with the input, a line that failed is written once for each copy.
    copy_count = worker.options.get("copies", 1)
    for row in rows:
        line = f"{row.get(worker.text_column, '')}\n"
        file.write(line * copy_count if "error" in row else line)


def _convert_to_parquet(directory: WorkDirectory, source: RecordSource, worker: Worker) -> None:
    from motjuste.bulk.parquet import ParquetInput, write_parquet

    parquet_input = None
    if source.format == "parquet" and source.path:
        text_field = worker.find_text_field(source.columns)
        names = zip(worker.get_output_names(source.columns, is_table=True), source.columns, strict=True)
        parquet_input = ParquetInput(source.path, {output: name for output, name in names if name != text_field})
    columns = _collect_columns(directory.data_path, source, worker)
    work_directory = directory.conversion_directory
    work_directory.mkdir(exist_ok=True)
    try:
        write_parquet(directory.temp_output_path, directory.data_path, work_directory, columns, worker, parquet_input)
    finally:
        remove_path(work_directory)


def _collect_columns(staged_path: Path, source: RecordSource, worker: Worker) -> list[str]:
    """Return the input's fields, followed by the result fields that occur or are fixed."""
    names = dict.fromkeys(worker.get_output_names(source.columns, is_table=True))
    for row in _iter_staged_records(staged_path):
        names |= dict.fromkeys(row)
    result_columns = [name for name in worker.result_fields if name in names or name in worker.fixed_result_fields]
    return [name for name in names if name not in result_columns] + result_columns


def _iter_staged_records(staged_path: Path) -> Iterator[Record]:
    with staged_path.open("rb") as file:
        for line in file:
            yield from _DECODER.decode(line.decode())
