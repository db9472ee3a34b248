import json
import subprocess
import sys

import pytest

from motjuste import InputError
from motjuste.bulk.workers import Answering

pytestmark = pytest.mark.usefixtures("suggester")
RECORD = {"id": "007", "text": "The café is big, so big.", "target": "big", "occurrence": 2, "top": 2}
LINE = json.dumps(RECORD, ensure_ascii=False)


@pytest.fixture(scope="module")
def worker():
    """Shared, so that its models load once."""
    return Answering()


def test_records_are_returned_in_order_with_their_results(run_cli):
    records = [RECORD, {"text": "A big dog.", "span": [2, 5], "pos": "ADJ"}, {"text": "A big dog."}]
    process = run_cli("batch", "-", "--top", 4, stdin="\n".join(map(json.dumps, records)))
    first, second, third = map(json.loads, process.stdout.splitlines())
    assert process.returncode == 0
    assert first.items() > RECORD.items()
    assert [suggestion["edit"]["start"] for suggestion in first["suggestions"]] == [20, 20]
    assert len(second["suggestions"]) == 4
    assert [target["word"] for target in third["targets"]] == ["big", "dog"]


def test_invalid_line_gets_an_error_and_the_run_continues(process_file, worker, tmp_path):
    causes_by_line = {
        "{oops": "Line 1 is not JSON",
        "[1]": "not a JSON object",
        '{"a":' * 150 + "1" + "}" * 150: "nests",
        '{"target": "big"}': "no `text`",
        '{"text": 5, "target": "big"}': "must be a string",
        '{"text": "\\ud800 big", "target": "small"}': "not in the text",
        '{"text": "big", "span": [0, 9]}': "out of range",
        '{"text": "big", "span": "big"}': "a list",
        '{"text": "big dog", "span": [0, 3], "target": "dog"}': "different words",
        '{"text": "big", "top": "many"}': "top",
    }
    (tmp_path / "in.jsonl").write_text("\n".join([*causes_by_line, LINE]), encoding="utf-8")
    with pytest.raises(InputError, match=r"10 of 11 records failed \(1, 2, 3, 4, 5, \.\.\.\)"):
        process_file("in.jsonl", "out.jsonl", worker)
    *failed_records, last_record = map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())
    for cause, record in zip(causes_by_line.values(), failed_records, strict=True):
        assert cause in record["error"]
    assert last_record["suggestions"]


def test_fields_named_like_results_are_renamed_and_never_dropped(worker):
    own_fields = {"targets": [0, 1], "error": "none", "input_error": 1, "Suggestions": "mine", "input_phrases": 2}
    ((output,),) = worker.process_records([RECORD | own_fields])
    assert len(output.pop("suggestions")) == 2
    assert output == RECORD | {
        "input_targets": [0, 1],
        "input_input_error": "none",
        "input_error": 1,
        "Suggestions": "mine",
        "input_phrases": 2,
    }


def test_region_in_a_language_tag_is_ignored(worker):
    outputs = worker.process_records([RECORD | {"lang": lang} for lang in ("en", "en-US", "EN_gb", "de-DE", "en-")])
    plain, american, british, german, truncated = (output for (output,) in outputs)
    assert plain["suggestions"] == american["suggestions"] == british["suggestions"] != []
    assert "Unknown language 'de-DE'" in german["error"]
    assert "Unknown language 'en-'" in truncated["error"]


def test_failure_summary_does_not_rewrite_a_record_field_as_a_flag(run_cli):
    process = run_cli("batch", "-", stdin=json.dumps(RECORD | {"top": 0}))
    error = json.loads(process.stdout)["error"]
    assert "`top`" in error
    assert process.returncode == 2
    assert process.stderr == f"motjuste: 1 of 1 records failed (1). Each has an `error` field. First error: {error}\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_input_encoding_and_blank_lines_do_not_affect_the_output(process_file, worker, tmp_path, encoding):
    (tmp_path / "utf8.jsonl").write_text(LINE, encoding="utf-8")
    (tmp_path / "in.jsonl").write_bytes(f"\r\n{LINE}\r\n\r\n".encode(encoding))
    expected = process_file("utf8.jsonl", "expected.jsonl", worker).read_text(encoding="utf-8")
    assert RECORD["text"] in expected
    assert process_file("in.jsonl", "out.jsonl", worker).read_text(encoding="utf-8") == expected


def test_output_is_overwritten_only_with_force_and_input_never(run_cli, tmp_path):
    for name in ("in.jsonl", "out.jsonl"):
        (tmp_path / name).write_text(LINE, encoding="utf-8")
    process = run_cli("batch", "in.jsonl", "-o", "out.jsonl")
    assert process.returncode == 2
    assert "add --force" in process.stderr
    assert run_cli("batch", "in.jsonl", "-o", "in.jsonl", "--force").returncode == 2
    assert {path.read_text(encoding="utf-8") for path in tmp_path.iterdir()} == {LINE}
    assert run_cli("batch", "in.jsonl", "-o", "out.jsonl", "--force").returncode == 0
    assert json.loads((tmp_path / "out.jsonl").read_bytes())["suggestions"]


def test_pipe_is_answered_line_by_line_and_may_close_early():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "motjuste", "batch", "-"], encoding="utf-8", **pipes) as process:
        for _ in range(2):
            print(LINE, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["suggestions"]
        process.stdout.close()
        print(LINE, file=process.stdin, flush=True)
        assert process.stderr.read() == ""


def test_invalid_record_does_not_affect_others_in_its_batch(worker):
    valid = [{"text": f"A big dog ate {count} bones."} for count in range(4)] + [{"query": "the ? dog", "top": 2}]
    invalid = [
        {"text": "Это совсем не английский текст."},
        {"query": "[ the", "top": 2},
        {"text": "A dog.", "lang": []},
    ]
    outputs = [output for (output,) in worker.process_records([*valid[:2], *invalid, *valid[2:]])]
    assert [set(output) - set(record) for output, record in zip(outputs[2:5], invalid, strict=True)] == [{"error"}] * 3
    valid_outputs = outputs[:2] + outputs[5:]
    assert all(output.get("targets") or output.get("phrases") for output in valid_outputs)
    assert valid_outputs == [worker.process_records([record])[0][0] for record in valid]
