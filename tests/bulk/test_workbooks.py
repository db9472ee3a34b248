import json
from datetime import date, datetime

import openpyxl
import pytest

from motjuste import Augmented, InputError
from motjuste.bulk import workbooks


@pytest.fixture
def save_workbook(tmp_path):
    """Save `in.xlsx`, with a sheet for each keyword. The sheet named `hidden` is hidden."""

    def save_sheets(**rows_by_sheet):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in rows_by_sheet.items():
            sheet = workbook.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "in.xlsx")

    return save_sheets


def test_sheet_with_the_text_column_is_read_with_its_types(save_workbook, read_records):
    rows = [
        ["Reviews"],
        [],
        ["id", "Text", "value"],
        ["007", "Two_x000D_\nlines", 19.9],
        [],
        [2, 42, date(2024, 1, 2)],
        [3, None, datetime(2024, 1, 2, 3, 4), "unnamed"],
        [True, "=A1 has no saved result", "#N/A"],
        [5],
    ]
    save_workbook(notes=[["Read me"]], hidden=[["text"], ["Old."]], data=rows)
    assert read_records("in.xlsx") == [
        {"id": "007", "Text": "Two\r\nlines", "value": 19.9},
        {"id": 2, "Text": "42", "value": "2024-01-02"},
        {"id": 3, "Text": "", "value": "2024-01-02T03:04:00", "column 4": "unnamed"},
        {"id": True, "Text": "=A1 has no saved result", "value": "#N/A"},
        {"id": 5, "Text": "", "value": None},
    ]


@pytest.mark.parametrize(
    ("rows_by_sheet", "cause"),
    [
        ({"train": [["text"]], "test": [["text"]]}, r"several sheets: \['train', 'test'\]"),
        ({"data": [["id", "body"], [1, "Big."]]}, "no column named 'text'.*'id body'"),
        ({"data": [["Text"], ["id", "text"], [1, "Big."]]}, "row 1 or row 2"),
        ({"data": [["type", "body"], ["text", "Big."]]}, "row 1 or row 2"),
    ],
)
def test_ambiguous_workbook_is_rejected(save_workbook, read_records, rows_by_sheet, cause):
    save_workbook(**rows_by_sheet)
    with pytest.raises(InputError, match=cause):
        read_records("in.xlsx")


def test_output_is_a_workbook_of_text_cells(process_data):
    output_path = process_data("in.jsonl", '{"text": "=A1 is big", "id": "007", "=n": 19.90, "e": "#N/A"}', "out.xlsx")
    header, row = openpyxl.load_workbook(output_path).active.iter_rows(max_col=5)
    assert {cell.data_type for cell in header + row} == {"s"}
    record = {name.value: cell.value for name, cell in zip(header, row, strict=True)}
    assert list(record.values())[:4] == ["=A1 is huge", "007", "19.90", "#N/A"]
    assert Augmented.from_json(record).undo() == "=A1 is big"


def test_control_characters_and_whitespace_round_trip(process_data, read_records):
    texts = [" a\r\nbig\x1b\x00 \U0001f600 ", "_x000D_ _x0041\r", "\ud83d"]
    process_data("in.jsonl", "\n".join(json.dumps({"text": text}) for text in texts), "out.xlsx")
    assert [Augmented.from_json(record).undo() for record in read_records("out.xlsx")] == texts


def test_numbers_of_a_workbook_stay_numbers(save_workbook, process_data):
    save_workbook(data=[["text", "a", "b", "c", "d"], ["Big.", -1, 19.9, True, "007"]])
    _, row = openpyxl.load_workbook(process_data("in.xlsx", None, "out.xlsx")).active.values
    assert row[:5] == ("Big.", -1, 19.9, True, "007")


def test_cell_over_the_limit_is_refused_and_the_results_can_be_written_as_csv(process_data, tmp_path, caplog):
    text = "\U0001f600" * 16_384
    with pytest.raises(InputError, match=r"'text' in row 2 has 32,768 characters.*rename"):
        process_data("in.txt", text, "out.xlsx")
    assert not (tmp_path / "out.xlsx").exists()
    (tmp_path / "out.xlsx.unfinished").rename(tmp_path / "out.csv.unfinished")
    with caplog.at_level("INFO"):
        assert text in process_data("in.txt", None, "out.csv").read_text(encoding="utf-8")
    assert "Resuming after 1 records" in caplog.text


def test_row_limit_counts_the_header(process_data, monkeypatch):
    monkeypatch.setattr(workbooks, "_MAX_ROW_COUNT", 3)
    assert process_data("in.txt", "a\nb\n", "out.xlsx").exists()
    with pytest.raises(InputError, match="limit of 3 rows"):
        process_data("in.txt", "a\nb\nc\n", "other.xlsx")


@pytest.mark.parametrize(("name", "cause"), [("out.xls", "Name the output"), ("out.xlsx.gz", "already compressed")])
def test_unsupported_spreadsheet_output_is_refused(process_data, name, cause):
    with pytest.raises(InputError, match=cause):
        process_data("in.txt", "a\n", name)
