"""File names in messages, warnings and reports, and the `--encoding` option."""

import json
import sys

import pytest

from motjuste.cli import format_error
from motjuste.errors import InputError
from motjuste.evaluation.runner import evaluate
from motjuste.index import Index

HOSTILE_NAME = "a\x1b[2J\x9b\n\u202eb"
ESCAPED_NAME = r"a\x1b[2J\x9b\n\u202eb"
RECORD = {"text": "Un café énorme.", "target": "énorme", "substitutes": ["géant"]}

requires_posix_names = pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids these file names")


def test_error_and_its_notes_have_no_control_characters():
    error = InputError(f"Cannot read {HOSTILE_NAME}.")
    error.add_note(HOSTILE_NAME)
    assert format_error(error, []) == f"motjuste: Cannot read {ESCAPED_NAME}. {ESCAPED_NAME}"


@requires_posix_names
def test_index_build_escapes_names_and_warns_with_flags(run_cli, tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / f".{HOSTILE_NAME}`counts`").touch()
    (tmp_path / "corpus" / "counts.tsv").write_text("café\t5\nun café\t3\n", encoding="mac-roman")
    output = f"{HOSTILE_NAME}索引"
    arguments = ["corpus", "-o", output, "--counts", "--max-words", 1, "--encoding", "mac-roman"]
    result = run_cli("index", "build", *arguments, env={"PYTHONIOENCODING": "cp1252"})
    assert result.stdout == f"Indexed 5 words and 1 distinct phrases in {ESCAPED_NAME}\\u7d22\\u5f15.\n"
    assert result.stderr.splitlines() == [
        f"Skipped as hidden: corpus/.{ESCAPED_NAME}`counts`.",
        "Skipped 1 phrases of more than 1 terms. See --max-words.",
    ]
    assert Index(tmp_path / output).count_phrase(["café"]) == 5


@requires_posix_names
def test_evaluation_report_escapes_names(tmp_path, capsys):
    (tmp_path / HOSTILE_NAME).write_text(json.dumps(RECORD))
    answer_paths = [tmp_path / f"{HOSTILE_NAME}{suffix}.json" for suffix in "12"]
    for path in answer_paths:
        path.write_text(json.dumps({"substitutes": {"1": [["géant", 1]]}}))
    evaluate("labelled", tmp_path / HOSTILE_NAME, answers=answer_paths).print_tables()
    output = capsys.readouterr().out
    assert f"{ESCAPED_NAME}2.json" in output
    assert not set(output) & set("\x1b\x9b\u202e")


def test_encoding_applies_to_evaluation_data_and_answers(run_cli, tmp_path):
    (tmp_path / "data.jsonl").write_text(json.dumps(RECORD, ensure_ascii=False), encoding="cp850")
    (tmp_path / "a.oot").write_text("énorme.a 1 ::: géant\n", encoding="cp850")
    with pytest.raises(InputError, match=r"data\.jsonl is not UTF-8: line 1 .* set `encoding`"):
        evaluate("labelled", tmp_path / "data.jsonl", answers=[tmp_path / "a.oot"])
    result = run_cli("eval", "labelled", "--data", "data.jsonl", "--answers", "a.oot", "--encoding", "cp850", "--json")
    assert json.loads(result.stdout)["metrics"]["P@1"]["value"] == 1
