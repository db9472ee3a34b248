import bz2
import csv
import gzip
import json
import lzma
import pickle
from compression import zstd
from decimal import Decimal

import duckdb
import pytest

from motjuste import Augmented, InputError
from motjuste.bulk import readers
from motjuste.bulk.workers import Answering, Augmenting
from motjuste.utils import text_io

ROWS = [{"id": "007", "text": 'A "big" café, so big.', "n": "1.50"}, {"id": "", "text": "An odd\ntask…", "n": "-1"}]
CSV = 'id,text,n\n007,"A ""big"" café, so big.",1.50\n,"An odd\ntask…",-1\n'
SEMICOLON_CSV = 'id;text;n\n007;"A ""big"" café, so big.";1.50\n;"An odd\ntask…";-1\n'
TSV = SEMICOLON_CSV.replace(";", "\t")
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def read_csv_rows(path, **options):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **options))


FILE_VARIANTS = {
    "clean.csv": CSV.encode(),
    "bom.CSV": CSV.encode("utf-8-sig"),
    "windows.csv": CSV.encode("cp1252"),
    "semicolons.csv": f"sep=;\n{SEMICOLON_CSV}".encode(),
    "title.csv": f"Our text, 2024,\n,,\n{CSV}\n,,\n".encode(),
    "tabs.tsv": TSV.encode(),
    "excel.txt": TSV.encode("utf-16"),
    "compressed.csv.gz": gzip.compress(CSV.encode("utf-16")),
    "compressed.tsv.bz2": bz2.compress(TSV.encode()),
    "compressed.jsonl.xz": lzma.compress(JSONL.encode()),
    "windows.jsonl": JSONL.encode("cp1252"),
    "no-suffix": JSONL.encode(),
    "compressed.csv.zst": zstd.compress(CSV.encode()),
    "lines.json": JSONL.encode(),
    "array.json": json.dumps(ROWS).encode(),
    "indented-array.json.gz": gzip.compress(json.dumps(ROWS, indent=2, ensure_ascii=False).encode("utf-16")),
    "array.txt": json.dumps(ROWS, indent=2).encode(),
}


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_encoding_separator_and_compression_are_detected(read_records, name):
    assert read_records(name, FILE_VARIANTS[name]) == ROWS


def test_plain_lines_fall_back_to_cp1252_late_in_the_file(read_records):
    data = "\r\n" + "A dog.\r\n" * 20_000 + " «\xa0Un café\xa0», dit-il.\r\n"
    assert read_records("in.txt", data.encode("cp1252"))[-2:] == [
        {"text": "A dog."},
        {"text": " «\xa0Un café\xa0», dit-il."},
    ]


def test_invalid_utf8_is_not_decoded_as_cp1252(read_records):
    assert read_records("in.txt", "Un café ".encode() + b"\xc3\nA dog.") == [
        {"text": "Un café Ã", "error": "Line 1 is not UTF-8. Save the file as UTF-8."},
        {"text": "A dog."},
    ]


def test_encoding_option_and_zstandard_output(run_cli, tmp_path, suggester):
    (tmp_path / "in.csv").write_bytes("text\nA big café.\n".encode("mac-roman"))
    assert run_cli("augment", "in.csv", "--encoding", "mac-roman", "--rate", 0, "-o", "out.csv.zst").returncode == 0
    assert zstd.decompress((tmp_path / "out.csv.zst").read_bytes()).decode().splitlines()[1] == "A big café.,[],"


def test_json_array_may_exceed_the_line_limit_but_not_its_own(read_records, monkeypatch):
    monkeypatch.setattr(text_io, "MAX_LINE_LENGTH", 50)
    assert read_records("in.json", json.dumps(ROWS)) == ROWS
    monkeypatch.setattr(readers, "MAX_JSON_ARRAY_LENGTH", 50)
    with pytest.raises(InputError, match="limit of 50 characters"):
        read_records("in.json")


def test_json_array_is_written_as_an_array_with_its_invalid_items(process_data, tmp_path):
    with pytest.raises(InputError, match="1 of 2 records failed"):
        process_data("in.json", '[{"text": "A dog.", "n": 1.50, "id": "\\ud83d"}, "A cat."]', "out.json")
    assert json.loads((tmp_path / "out.json").read_bytes(), parse_float=str) == [
        {"text": "A dog.", "n": "1.50", "id": "\ud83d", "edits": []},
        {"unparsed": '"A cat."', "error": "Item 2 is not a JSON object. Write an array of objects."},
    ]
    assert json.loads(process_data("empty.json", "[ ]", "empty-out.json").read_bytes()) == []


@pytest.mark.parametrize("output_name", ["out.jsonl", "out.csv", "out.xlsx", "out.parquet"])
@pytest.mark.parametrize(
    ("name", "header", "source"),
    [
        ("in.csv", "id,text,label\n", "2,She bought a big house, at last.,neg"),
        ("in.jsonl", "", '{"text": "A big dog.", "id": 1'),
        ("in.jsonl", "", '{"text": "A big dog.", "id": 1, "id": 2}'),
    ],
)
def test_unparsable_record_is_written_whole(process_data, read_records, name, header, source, output_name):
    with pytest.raises(InputError, match="1 of 1 records failed"):
        process_data(name, f"{header}{source}\n", output_name)
    (record,) = read_records(output_name, column="unparsed")
    assert (record["unparsed"], record["error"][:4]) == (source, "Line")


def test_undecodable_line_keeps_its_text_in_plain_line_output(process_data, tmp_path):
    with pytest.raises(InputError, match=r"1 of 2 records failed \(1\)"):
        process_data("in.txt", b"A big caf\xc3\xa9 at \xa35.\nA big dog.\n", "out.txt")
    assert (tmp_path / "out.txt").read_text(encoding="utf-8") == "A big café at £5.\nA huge dog.\n"


NUMBERS = '"price": 19.90, "amount": 12345678901234567.89, "huge": 1e400, "id": 12345678901234567890, "all": [1E3]'


def test_json_numbers_keep_their_digits(process_data):
    line = f'{{"text": "A dog.", {NUMBERS}}}'
    assert NUMBERS in process_data("in.jsonl", line, "out.jsonl").read_text()
    assert (
        "A dog.,19.90,12345678901234567.89,1e400,12345678901234567890,[1E3],"
        in process_data("in.jsonl", line, "out.csv").read_text()
    )


def test_nan_and_infinity_are_written_as_null(process_data):
    output_path = process_data("in.jsonl", '{"text": "", "a": NaN, "b": [-Infinity]}', "out.jsonl")
    assert output_path.read_text() == '{"text": "", "a": null, "b": [null], "edits": []}\n'


def test_parquet_output_rounds_no_json_number(process_data):
    lines = (
        f'{{"text": "", {NUMBERS}, "mixed": 9007199254740993}}\n{{"text": "", "price": 2, "amount": 1.5, "mixed": 0.5}}'
    )
    table = duckdb.read_parquet(str(process_data("in.jsonl", lines, "out.parquet")))
    assert table.select("price, amount, huge, id, mixed").fetchall() == [
        (19.9, "12345678901234567.89", "1e400", "12345678901234567890", "9007199254740993"),
        (2.0, "1.5", None, None, "0.5"),
    ]


def test_parquet_output_keeps_fields_named_like_results(process_data):
    record = {"text": "\ud83d", "targets": [0, 1], "Error": "none", "edits": "mine"}
    table = duckdb.read_parquet(str(process_data("in.jsonl", json.dumps(record), "out.parquet")))
    assert table.columns == ["text", "targets", "input_Error", "input_edits", "edits", "error"]
    assert table.fetchall() == [("?", [0, 1], "none", "mine", [], None)]


def test_nested_parquet_decimals_keep_their_digits(process_data, tmp_path):
    digits = "12345678901234567.89"
    columns = f"'' AS text, [{{'DECIMAL(2,1)': {digits}}}] AS items, MAP {{'a': 19.90}} AS prices, 'nan'::DOUBLE AS n"
    duckdb.sql(f"COPY (SELECT {columns}) TO '{tmp_path}/in.parquet'")
    record = json.loads(process_data("in.parquet", None, "out.jsonl").read_bytes())
    assert (record["items"], record["prices"], record["n"]) == ([{"DECIMAL(2,1)": digits}], {"a": "19.90"}, None)
    table = duckdb.read_parquet(str(process_data("in.parquet", None, "out.parquet")))
    assert table.select("items").fetchall() == [([{"DECIMAL(2,1)": Decimal(digits)}],)]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("in.csv", "id,body\n1,A dog.", "no column named 'text'.*`column`"),
        ("in.csv", "text,n,n\n", "two columns named 'n'"),
        ("in.docx", b"PK\x03\x04....", "Save it as CSV"),
        ("in.xlsx", "text\n", "as a workbook"),
        ("in.json", '[\n{"text": "a"}\n{"text": "b"}]', "line 2, column 14"),
        ("in.json", '[\n{"text": "a"},\n]', "line 3, column 1"),
        ("in.json", '[{"text": "a"}]\n[{"text": "b"}]', "line 2.*Extra data"),
        ("in.json", '{\n "data": [{"text": "a"}]\n}', "not a JSON array, at line 1"),
        ("in.parquet", "text\n", "as Parquet"),
        ("in.jsonl.gz", gzip.compress(JSONL.encode())[:-9], "Cannot read"),
    ],
)
def test_unreadable_file_is_rejected_with_its_cause(read_records, name, data, cause):
    with pytest.raises(InputError, match=cause):
        read_records(name, data)


def test_csv_output_preserves_columns_separator_and_bom(process_file, tmp_path):
    (tmp_path / "in.csv").write_text(SEMICOLON_CSV.replace("text;n", "BODY;edits"), encoding="utf-8-sig")
    output_path = process_file("in.csv", "out.csv", Augmenting("body", copies=2, min_score=0.1))
    rows = read_csv_rows(output_path, delimiter=";")
    assert output_path.read_bytes().startswith(b"\xef\xbb\xbfid;BODY;input_edits;edits;error\r\n")
    restored_rows = [
        {"id": row["id"], "text": Augmented.from_json(row, "BODY").undo(), "n": row["input_edits"]} for row in rows
    ]
    assert restored_rows == [ROWS[0], ROWS[0], ROWS[1], ROWS[1]]
    assert all(json.loads(row["edits"]) for row in rows)


def test_batch_parses_request_options_from_cells(process_file, tmp_path, suggester):
    text = "A big dog and a big cat."
    rows = [f"{text},big,2.0,,2,,", f'{text},,,"[2, 5]",,"huge, tall",', ",,,,1,,the ? dog"]
    (tmp_path / "in.csv").write_text("\n".join(["Text,Target,Occurrence,span,top,among,query", *rows]))
    lines = gzip.decompress(process_file("in.csv", "out.jsonl.gz", Answering()).read_bytes()).splitlines()
    first, second, third = map(json.loads, lines)
    expected = suggester.suggest(text, "big", occurrence=2, top=2)
    assert len(expected) == 2
    assert first["suggestions"] == [suggestion.to_json() for suggestion in expected]
    assert first["Occurrence"] == "2.0"
    assert {suggestion["word"] for suggestion in second["suggestions"]} == {"huge", "tall"}
    assert len(third["phrases"]) == 1


def test_parquet_output_preserves_input_column_types(process_file, tmp_path):
    # DuckDB must not read this path as a Hive partition or a glob.
    input_path = tmp_path / "part=1" / "in[1].parquet"
    input_path.parent.mkdir()
    typed_columns = (
        "'007' AS id, 1.10::DECIMAL(30, 20) AS price, TIMESTAMP_NS '2024-01-02 03:04:05.123456789' AS created, "
    )
    typed_columns += "'\\xff'::BLOB AS raw, [{'a': 1::TINYINT}] AS nested, n"
    texts = "(VALUES (1, 'An enormous task.'), (2, NULL), (3, 'A big house.')) AS t(n, text)"
    duckdb.sql(f"COPY (SELECT {typed_columns}, text FROM {texts}) TO '{tmp_path}/in.parquet'")
    input_path.write_bytes((tmp_path / "in.parquet").read_bytes())
    with pytest.raises(InputError, match=r"1 of 3 records failed \(2\)"):
        process_file(input_path, "out.parquet", Augmenting(copies=2, min_score=0.1))
    input_table, output_table = (duckdb.read_parquet(str(tmp_path / name)) for name in ("in.parquet", "out.parquet"))
    assert (output_table.columns, output_table.types[:-2]) == (
        [*input_table.columns, "edits", "error"],
        input_table.types,
    )
    first, second, third = input_table.select("COLUMNS(* EXCLUDE text)::VARCHAR").fetchall()
    assert (
        output_table.select("COLUMNS(* EXCLUDE (text, edits, error))::VARCHAR").fetchall()
        == [first] * 2 + [second] + [third] * 2
    )
    text, edits = output_table.select("text, edits").fetchall()[0]
    assert Augmented.from_json({"text": text, "edits": edits}).undo() == "An enormous task." != text


def test_json_values_are_unchanged_in_parquet(process_file, tmp_path, suggester):
    records = [
        {"text": "A big dog.", "day": "2024-01-02", "id": 2**62 + 1},
        {"text": "A dog.", "id": -1, "tags": ["a"]},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    output_path = process_file("in.jsonl", "out.parquet", Answering())
    rows = duckdb.read_parquet(str(output_path)).select("day, id, tags, targets").fetchall()
    assert [row[:3] for row in rows] == [("2024-01-02", 2**62 + 1, None), (None, -1, ["a"])]
    assert rows[0][3] == [target.to_json() for target in suggester.suggest_all("A big dog.")] != []


def test_plain_line_output_is_aligned_with_the_input(process_file, tmp_path):
    (tmp_path / "in.txt").write_text("\nAn enormous task.\n\n42\n")
    blank, changed, *rest = process_file("in.txt", "out.txt").read_text().splitlines()
    assert (blank, rest) == ("", ["", "42"])
    assert changed not in ("", "An enormous task.")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx", "out.jsonl", "out.jsonl.zst"])
def test_empty_input_creates_an_output_and_no_work_directory(process_data, tmp_path, name):
    process_data("in.jsonl", "", name)
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", name}


def test_pickled_worker_maps_a_batch_of_columns(suggester):
    worker = pickle.loads(pickle.dumps(Augmenting("body", copies=2, min_score=0.1)))
    columns = worker({"body": ["An enormous task.", "Это не английский и не французский текст."], "label": [0, 1]})
    assert (list(columns), columns["label"]) == (["body", "label", "edits", "error"], [0, 0, 1])
    assert [bool(error) for error in columns["error"]] == [False, False, True]
    assert (
        Augmented.from_json({key: values[0] for key, values in columns.items()}, "body").undo() == "An enormous task."
    )
