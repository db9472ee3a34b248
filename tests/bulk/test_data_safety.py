"""A run that fails or is interrupted destroys nothing, and loses or repeats no record when it resumes."""

import errno
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from motjuste import InputError, MotjusteError
from motjuste.bulk import runner, writers
from motjuste.bulk.task import ChunkTask

RECORD_COUNT = 200
LINES = "".join(
    json.dumps({"id": index, "text": "A big café."}, ensure_ascii=False) + "\n" for index in range(RECORD_COUNT)
)


@pytest.fixture(autouse=True)
def use_small_chunks(monkeypatch, caplog):
    monkeypatch.setattr(runner, "CHUNK_SIZE", 1000)
    monkeypatch.setattr(writers, "_CHECKPOINT_INTERVAL_SECONDS", 0)
    caplog.set_level("INFO")


@contextmanager
def expect_interruption():
    """Interrupt the run in the block at the chunk that has record 50."""
    run_chunk = ChunkTask.run

    def run_or_interrupt(task, chunk):
        if any(record["id"] == 50 for record in chunk):
            raise KeyboardInterrupt
        return run_chunk(task, chunk)

    with pytest.MonkeyPatch.context() as monkeypatch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        monkeypatch.setattr(ChunkTask, "run", run_or_interrupt)
        yield


@contextmanager
def limit_file_size(byte_count):
    """Make a write past `byte_count` fail, as on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def open_pipe(data):
    """Yield the path of a pipe that holds `data`."""
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor, "rb"):
        with os.fdopen(write_descriptor, "wb") as file:
            file.write(data)
        yield f"/dev/fd/{read_descriptor}"


def get_ids(records):
    return [int(record["id"]) for record in records]


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.zst", "out.csv"])
def test_force_keeps_the_old_output_until_the_new_one_is_complete(process_data, read_records, tmp_path, caplog, name):
    output_path = tmp_path / name
    output_path.write_text("old")
    output_path.chmod(0o600)
    with expect_interruption():
        process_data("in.jsonl", LINES, name, force=True)
    with pytest.raises(InputError, match="already exists"):
        process_data("in.jsonl", None, name)
    assert output_path.read_text() == "old"
    process_data("in.jsonl", None, name, force=True)
    assert "Resuming after" in caplog.text
    assert get_ids(read_records(name)) == list(range(RECORD_COUNT))
    assert output_path.stat().st_mode & 0o777 == 0o600
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", name}


@pytest.mark.parametrize(
    ("name", "data"),
    [("y.jsonl", LINES), ("y.txt", "A big dog.\n\n"), ("y.csv", "id,text\n1,big\n")],
    ids=["jsonl", "txt", "csv"],
)
def test_force_does_not_replace_the_file_that_is_piped_in(process_data, tmp_path, name, data):
    (tmp_path / name).write_bytes(data.encode())
    with open_pipe(data.encode()) as pipe_path, pytest.raises(InputError, match="is the input of the pipe"):
        process_data(pipe_path, None, name, force=True)
    assert (tmp_path / name).read_bytes() == data.encode()


@pytest.mark.parametrize(("text", "expected"), [("A big dog.\n", "A huge dog.\n"), ("A dog.\n", "A dog.\n")])
def test_force_replaces_the_earlier_output_of_a_pipe(process_data, text, expected):
    for _ in range(2):
        with open_pipe(text.encode()) as pipe_path:
            assert process_data(pipe_path, None, "out.txt", force=True).read_text() == expected


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_full_disk_names_the_output_and_the_run_resumes(process_data, read_records, tmp_path, caplog, name):
    (tmp_path / "in.jsonl").write_bytes(LINES.encode())
    with limit_file_size(5000), pytest.raises(MotjusteError, match=f"Cannot write .*{name}: .* again to resume"):
        process_data("in.jsonl", None, name)
    process_data("in.jsonl", None, name)
    assert "Resuming after" in caplog.text
    assert get_ids(read_records(name)) == list(range(RECORD_COUNT))


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_full_disk_during_conversion_keeps_every_result(process_data, read_records, monkeypatch, caplog, name):
    convert = writers.convert_staged_records

    def convert_on_full_disk(*arguments):
        with limit_file_size(1000):
            convert(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(writers, "convert_staged_records", convert_on_full_disk)
        with pytest.raises(MotjusteError, match=f"Cannot write .*{name}: .* again to resume"):
            process_data("in.jsonl", LINES, name)
    process_data("in.jsonl", None, name)
    assert f"Resuming after {RECORD_COUNT} records" in caplog.text
    assert get_ids(read_records(name)) == list(range(RECORD_COUNT))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="The system has no /dev/full.")
def test_full_standard_output_gives_one_message():
    with Path("/dev/full").open("wb") as file:
        command = [sys.executable, "-m", "motjuste", "batch", "-"]
        process = subprocess.run(command, input="{}", stdout=file, stderr=subprocess.PIPE, text=True)
    assert process.stderr == "motjuste: Cannot write standard output: No space left on device.\n"
    assert process.returncode == 1


def test_run_with_another_encoding_does_not_resume(process_data):
    with expect_interruption():
        process_data("in.jsonl", LINES, "out.jsonl", encoding="latin-1")
    with pytest.raises(InputError, match="options or the model have changed"):
        process_data("in.jsonl", None, "out.jsonl")


def test_run_starts_again_if_the_same_file_was_read_as_different_records(process_data, read_records, tmp_path, caplog):
    with expect_interruption():
        process_data("in.jsonl", LINES, "out.jsonl")
    state_path = tmp_path / "out.jsonl.unfinished" / "state.json"
    state_path.write_text(json.dumps(json.loads(state_path.read_text()) | {"records_checksum": 0}))
    process_data("in.jsonl", None, "out.jsonl")
    assert "Starting again" in caplog.text
    assert get_ids(read_records("out.jsonl")) == list(range(RECORD_COUNT))


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("error_number", [errno.EXDEV, errno.EBUSY], ids=["other-file-system", "mounted-file"])
def test_output_is_copied_if_a_mount_prevents_renaming(
    process_data, read_records, tmp_path, monkeypatch, name, error_number
):
    output_path = tmp_path / name
    output_path.write_text("old")
    replace_path = Path.replace

    def replace_within_directory(path, target):
        if path.parent != target.parent:
            raise OSError(error_number, os.strerror(error_number))
        return replace_path(path, target)

    monkeypatch.setattr(Path, "replace", replace_within_directory)
    process_data("in.jsonl", LINES, name, force=True)
    assert get_ids(read_records(name)) == list(range(RECORD_COUNT))
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", name}
