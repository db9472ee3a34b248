"""CSV and TSV: each file gives the rows that a person sees in it, or an error that names the line."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motjuste import Augmented, InputError
from motjuste.bulk import tables
from motjuste.types import escape_formula, unescape_formula

FORMULA_TEXTS = ["@bob it was a big task.", "- A big task.", "=A1 is big", "'=big", " +big", "\tbig", "-e5", "'@x"]


@pytest.mark.parametrize(
    ("name", "data", "expected_rows"),
    [
        ("in.csv", 'id,"score\n(1-5)",text\n1,4,Big.\n', [{"id": "1", "score\n(1-5)": "4", "text": "Big."}]),
        ("in.csv", 'text;"score\r\n(1-5)"\r\nBig.;4\r\n', [{"text": "Big.", "score\r\n(1-5)": "4"}]),
        (
            "in.csv",
            'id, text\n1, "Big, at last."\n2, Odd.\n',
            [{"id": "1", "text": "Big, at last."}, {"id": "2", "text": "Odd."}],
        ),
        ("in.csv", "id, text\nid, text\n1, Big.\n", [{"id": "1", "text": "Big."}]),
        ("in.csv", "id,text\n1, Big.\n", [{"id": "1", "text": " Big."}]),
        ("in.csv", 'id,text\n1,"Big.\nWell, yes."\n', [{"id": "1", "text": "Big.\nWell, yes."}]),
        ("in.csv", 'id,text\n1,"Big.\n2,Odd.\n', [{"id": "1", "text": '"Big.'}, {"id": "2", "text": "Odd."}]),
        ("in.csv", "Reviews, 2024\nid,text\n1,text\n", [{"id": "1", "text": "text"}]),
        ("in.csv", "Exported,2024\n\nid,text\n1,Big.\n", [{"id": "1", "text": "Big."}]),
        (
            "in.csv",
            'text\nCall, text, or write.\n"Two\nlines"\n',
            [{"text": "Call, text, or write."}, {"text": "Two\nlines"}],
        ),
        ("in.txt", "Call, text, or email us.\nBig.\n", [{"text": "Call, text, or email us."}, {"text": "Big."}]),
        ("in.txt", "Text, call or email us!\n", [{"text": "Text, call or email us!"}]),
        ("in.txt", "text\tGood, or bad?\nBig.\tgood\n", [{"text": "Big.", "Good, or bad?": "good"}]),
    ],
)
def test_unambiguous_file_gives_its_rows(read_records, name, data, expected_rows):
    assert read_records(name, data) == expected_rows


def test_unquoted_tsv_loses_no_rows(read_records):
    texts = ['"Open', 'shut"', '"Hello," he said.', '"Never shut', "Last"]
    records = read_records("in.tsv", "text\tn\n" + "".join(f"{text}\t1\n" for text in texts))
    assert [record["text"] for record in records] == texts


@pytest.mark.parametrize(
    ("name", "header", "row", "cause"),
    [
        ("in.csv", "id,text,label", "1,Big, at last.,neg", "Line 2 has 4 cells"),
        ("in.csv", "id,text,label", "1,It was an enormous", "Line 2 has only 2"),
        ("in.csv", "id,text,label", '1,"Big.,pos\n2,Well, yes.,neg\n\n3,It measures 55",pos', "line 2 and line 5"),
        ("in.tsv", "text", '"It was big, he said.\nOdd.\nThe answer was quick."', "line 2 and line 4"),
    ],
)
def test_ambiguous_row_fails_whole_and_the_next_row_is_read(read_records, name, header, row, cause):
    failed_record, next_record = read_records(name, f"{header}\n{row}\n{header.replace('text', 'Next.')}\n")
    assert cause in failed_record["error"]
    assert failed_record["unparsed"] == row
    assert next_record["text"] == "Next."


def test_undecodable_line_in_a_quoted_cell_fails_only_its_row(read_records):
    assert read_records("in.csv", b'id,text\n1,"Big\ncaf\xc3\xa9 \xa35\nat last"\n2,Odd.\n') == [
        {"unparsed": '1,"Big\ncafé £5\nat last"', "error": "Line 3 is not UTF-8. Save the file as UTF-8."},
        {"id": "2", "text": "Odd."},
    ]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("in.csv", "Text\nid,text,label\n1,Big.,pos\n", "line 1 or line 2"),
        ("in.csv", "Text;;\n\nid;text;label\n1;Big.;pos\n", "line 1 or line 3"),
        ("in.csv", "Speech, text, and images\nid,text,label\n1,Big.,pos\n", "line 1 or line 2"),
        ("in.csv", "id,type,body\n1,text,Big.\n", "line 1 or line 2"),
        ("in.csv", 'text,"label\nBig.,55"\n', "line 1 and line 2"),
        ("in.txt", "\nCall, text, email\nBig.\n", "Line 2.*`format=lines`"),
    ],
)
def test_ambiguous_header_is_rejected_with_its_line(read_records, name, data, cause):
    with pytest.raises(InputError, match=cause):
        read_records(name, data)


@given(st.lists(st.tuples(*[st.text("a\",;\r\n '=", min_size=1)] * 2), min_size=1), st.sampled_from(",;\t"))
def test_written_table_round_trips(cell_pairs, separator):
    rows = [{"n": first, "text": second, "edits": "[]", "error": ""} for first, second in cell_pairs]
    file = io.StringIO(newline="")
    tables.write_table(file, list(rows[0]), rows, separator)
    file.seek(0)
    assert list(tables.TableReader(file, "file", ["text"], ",")) == rows


@given(st.text("'=-+@ \t1.ea"))
def test_formula_escaping_is_reversible(text):
    assert unescape_formula(escape_formula(text)) == text


def test_every_written_cell_is_escaped_except_numbers(process_data):
    output_path = process_data("in.csv", "text,=name,n\n- 1,@SUM(A1),-1.5\n'tis,+1+1,+3%\n", "out.csv")
    assert output_path.read_text().splitlines() == [
        "text,'=name,n,edits,error",
        "'- 1,'@SUM(A1),-1.5,[],",
        "'tis,'+1+1,+3%,[],",
    ]


@pytest.mark.parametrize("output_name", ["out.csv", "out.xlsx", "out.parquet", "out.jsonl"])
def test_reader_restores_escaped_cells(process_data, read_records, output_name):
    process_data("in.jsonl", "\n".join(json.dumps({"text": text, "=a": text}) for text in FORMULA_TEXTS), output_name)
    records = read_records(output_name)
    assert [record["=a"] for record in records] == FORMULA_TEXTS
    assert [record["text"] for record in records] == [text.replace("big", "huge") for text in FORMULA_TEXTS]


def test_undo_restores_escaped_texts(process_data):
    output_path = process_data("in.jsonl", "\n".join(json.dumps({"text": text}) for text in FORMULA_TEXTS), "out.csv")
    rows = list(csv.DictReader(output_path.read_text().splitlines()))
    assert all(row["text"].startswith("'") for row in rows)
    assert [Augmented.from_json(row).undo() for row in rows] == FORMULA_TEXTS


def test_from_json_checks_the_edits_against_the_text():
    edits = json.dumps([{"start": 2, "end": 5, "text": "huge", "original": "big"}])
    # A workbook and `datasets.map` give `edits` as a string, and an unescaped text.
    assert Augmented.from_json({"text": "'=huge", "edits": edits}).undo() == "'=big"
    assert Augmented.from_json({"text": "A dog", "edits": "[]", "error": float("nan")}).error is None
    with pytest.raises(InputError, match="do not match"):
        Augmented.from_json({"text": "The huge dog", "edits": edits})
    with pytest.raises(InputError, match="may have no `edits`"):
        Augmented.from_json({"text": "A dog", "edits": "", "error": "Failed."})
