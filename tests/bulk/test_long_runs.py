import gzip
import json
import subprocess
import sys
import time
import zlib

import psutil
import pytest

from motjuste import Augmented, InputError, MotjusteError, augment
from motjuste.bulk import process_pool, runner, writers
from motjuste.bulk.chunks import CHUNK_SIZE, ChunkReader, InputPosition
from motjuste.bulk.readers import RecordSource, open_source
from motjuste.bulk.task import ChunkTask, dispatch_chunks
from motjuste.bulk.workers import Augmenting

pytestmark = pytest.mark.usefixtures("suggester")
MOTJUSTE_COMMAND = [sys.executable, "-m", "motjuste"]
AUGMENT_OPTIONS = ["--rate", "0.5", "--min-score", "0.2"]
AUGMENT_COMMAND = [*MOTJUSTE_COMMAND, "augment", "in.jsonl", *AUGMENT_OPTIONS]
TIMEOUT_SECONDS = 120


def wait_until(condition):
    """Poll `condition`, and return its first true result."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def find_worker_processes(process):
    return [child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline())]


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start_reader(numbers, worker_count, chunk_size=CHUNK_SIZE):
    """Return a reader of one record for each number. Each has a size of 200."""
    records = ({"text": f"{number:100}"} for number in numbers)
    reader = ChunkReader(RecordSource(None, None, lambda: 0.0, "jsonl", records), worker_count, chunk_size)
    reader.start_prefetching()
    return reader


@pytest.fixture
def interrupt_run(process_file, monkeypatch):
    """Interrupt a run in its third chunk. Return a list of chunk lengths, to which later runs also append."""
    chunk_lengths = []
    run_chunk = ChunkTask.run

    def run_or_interrupt(task, chunk):
        chunk_lengths.append(len(chunk))
        if len(chunk_lengths) == 3:
            raise KeyboardInterrupt
        return run_chunk(task, chunk)

    def run(output_name):
        monkeypatch.setattr(ChunkTask, "run", run_or_interrupt)
        monkeypatch.setattr(writers, "_CHECKPOINT_INTERVAL_SECONDS", 0)
        with pytest.raises(KeyboardInterrupt):
            process_file("in.jsonl", output_name)
        return chunk_lengths

    return run


def test_augment_command_writes_one_record_per_copy(run_cli):
    text = "The enormous task needed a big truck."
    stdin = json.dumps({"id": "007", "body": text}) + '\n{"id": 2}\n'
    options = "--column body --copies 2 --seed 3 --keep truck,x --keep big --prefer simpler".split()
    process = run_cli("augment", "-", *AUGMENT_OPTIONS, *options, stdin=stdin)
    *copies, failed_record = map(json.loads, process.stdout.splitlines())
    expected = augment(text, rate=0.5, min_score=0.2, copies=2, seed=3, keep=["truck", "big"], prefer="simpler")
    assert [Augmented.from_json(copy, "body") for copy in copies] == expected
    assert list(copies[0]) == ["id", "body", "edits"]
    assert list(failed_record) == ["id", "error"]
    assert process.returncode == 2
    assert process.stderr.startswith("motjuste: 1 of 2 records failed (2).")


@pytest.mark.parametrize(
    ("output_name", "data_name"),
    [("out.jsonl", "out.jsonl"), ("out.jsonl.gz", "out.jsonl.gz"), ("out.csv", "out.csv.unfinished/records.jsonl")],
)
def test_resumed_run_processes_only_the_remaining_records(
    process_file, write_input_records, interrupt_run, tmp_path, output_name, data_name
):
    write_input_records(12, padding_length=CHUNK_SIZE // 3)
    expected = process_file("in.jsonl", f"expected-{output_name}").read_bytes()
    chunk_lengths = interrupt_run(output_name)
    with (tmp_path / data_name).open("ab") as file:
        file.write(b'{"truncated line')
    decompress = gzip.decompress if output_name.endswith(".gz") else bytes
    assert decompress(process_file("in.jsonl", output_name).read_bytes()) == decompress(expected)
    # Only the interrupted chunk ran twice.
    assert sum(chunk_lengths) - chunk_lengths[2] == 12
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", output_name, f"expected-{output_name}"}
    with pytest.raises(InputError, match="already exists"):
        process_file("in.jsonl", output_name)


def test_resume_is_refused_if_options_output_or_input_changed(
    process_file, write_input_records, interrupt_run, tmp_path
):
    write_input_records(12, padding_length=CHUNK_SIZE // 3)
    interrupt_run("out.jsonl")
    input_path = tmp_path / "in.jsonl"
    output_path = tmp_path / "out.jsonl"
    partial_output = output_path.read_bytes()
    with pytest.raises(InputError, match="options"):
        process_file("in.jsonl", "out.jsonl", Augmenting(rate=0.5, min_score=0.2, seed=1))
    output_path.write_bytes(partial_output.upper())
    with pytest.raises(InputError, match="partial output has changed"):
        process_file("in.jsonl", "out.jsonl")
    output_path.write_bytes(partial_output)
    input_path.write_text(input_path.read_text().replace('"id": 11', '"id": 99'))
    with pytest.raises(InputError, match="input has changed"):
        process_file("in.jsonl", "out.jsonl")
    assert output_path.read_bytes() == partial_output
    assert len(process_file("in.jsonl", "out.jsonl", force=True).read_text().splitlines()) == 12


@pytest.mark.parametrize(
    ("name", "data", "expected_checksum"),
    [
        ("in.jsonl", b"{oops\n", 998422806),
        ("in.jsonl", b"[1]\n", 1373435557),
        ("in.jsonl", b"[" * 150 + b"]" * 150, 213840258),
        ("in.txt", b"caf\xc3\xa9 \xc3\n", 730677372),
        ("in.csv", b"text,n\nWell, yes,1\n", 296136345),
        ("in.jsonl", b'{"a": [19.90, 1e400, NaN]}', zlib.crc32(b"{'a': [19.9, inf, nan]}")),
    ],
    ids=["invalid-json", "not-an-object", "too-deep", "invalid-utf8", "too-many-cells", "number-literals"],
)
def test_record_checksum_matches_released_resume_states(tmp_path, name, data, expected_checksum):
    """The checksum covers the error message, so rewording one would invalidate users' interrupted runs."""
    (tmp_path / name).write_bytes(data)
    position = ChunkReader(open_source(tmp_path / name, None, Augmenting()), worker_count=1).skip_records(1)
    assert position.checksum == expected_checksum


@pytest.mark.slow
def test_killed_run_on_a_pipe_resumes(process_file, write_input_records, run_cli, tmp_path):
    write_input_records(6, padding_length=0)
    stdin = (tmp_path / "in.jsonl").read_text()
    arguments = ["augment", "-", "-o", "out.jsonl", *AUGMENT_OPTIONS]
    state_path = tmp_path / "out.jsonl.unfinished/state.json"
    with subprocess.Popen([*MOTJUSTE_COMMAND, *arguments], stdin=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        for line in stdin.splitlines()[:2]:
            print(line, file=process.stdin, flush=True)
        wait_until(lambda: state_path.exists() and json.loads(state_path.read_text())["records"])
        assert "Another run" in run_cli(*arguments, stdin=stdin).stderr
        process.kill()
    assert "input has changed" in run_cli(*arguments, stdin=stdin.replace("clerk", "nurse")).stderr
    assert "Resuming after" in run_cli(*arguments, stdin=stdin).stderr
    assert (tmp_path / "out.jsonl").read_bytes() == process_file("in.jsonl", "expected.jsonl").read_bytes()


@pytest.mark.slow
def test_pool_output_is_unchanged_after_parent_and_worker_are_killed(process_file, write_input_records, tmp_path):
    write_input_records(100, padding_length=10_000)
    expected = process_file("in.jsonl", "expected.jsonl").read_bytes()
    command = [*AUGMENT_COMMAND, "-o", "out.jsonl", "--workers", "2"]
    output_path = tmp_path / "out.jsonl"
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_until(lambda: output_path.exists() and output_path.stat().st_size)
        workers = find_worker_processes(process)
        process.kill()
    assert len(workers) == 2
    assert output_path.stat().st_size < len(expected)
    wait_until(lambda: all(map(has_exited, workers)))
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_until(lambda: find_worker_processes(process))[0].kill()
    assert (process.returncode, output_path.read_bytes()) == (0, expected)


def test_pool_exits_silently_when_stdout_is_closed(write_input_records, tmp_path):
    write_input_records(100, padding_length=10_000)
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*AUGMENT_COMMAND, "--workers", "2"], cwd=tmp_path, **pipes) as process:
        assert json.loads(process.stdout.readline())["id"] == 0
        process.stdout.close()
        assert process.stderr.read() == b""


def test_prefetching_is_bounded():
    numbers = iter(range(100_000))
    reader = start_reader(numbers, worker_count=2)
    assert reader.has_multiple_chunks()
    assert [int(record["text"]) for record in reader.read_chunk(2)] == list(range(320))
    # This waits until the buffer is full again.
    assert reader.has_multiple_chunks()
    assert next(numbers) < 1000


def test_dispatch_is_ordered_and_bounds_the_pending_chunks():
    submitted_chunks = []

    def submit_chunk(chunk):
        submitted_chunks.append(chunk)
        return chunk

    reader = start_reader(range(20), worker_count=2, chunk_size=200)
    results = dispatch_chunks(reader, 2, submit=submit_chunk, is_finished=lambda _: False, get_result=list)
    first_result = next(results)
    assert len(submitted_chunks) == 6
    assert [(position.record_count, int(record["text"])) for position, (record,) in [first_result, *results]] == [
        (number + 1, number) for number in range(20)
    ]


def test_dispatch_raises_an_error_that_a_worker_returns():
    reader = start_reader(range(1), worker_count=1)
    results = dispatch_chunks(reader, 1, submit=list, is_finished=bool, get_result=lambda _: MotjusteError("No model."))
    with pytest.raises(MotjusteError, match="No model"):
        next(results)


def test_progress_rate_excludes_records_from_before_the_resume():
    status = runner.format_progress(InputPosition(5000, 0, 0.5), InputPosition(6000, 0, 0.6), 20, 3)
    assert status == "6,000 records, 50 a second, 60%, 0:01:20 left, 3 failed"


def test_progress_of_a_pipe_has_no_percentage():
    assert runner.format_progress(InputPosition(), InputPosition(100), 2, 0) == "100 records, 50 a second"


@pytest.mark.parametrize(
    ("record_count", "memory_limit", "expected_pool_sizes"), [(3, None, []), (60, None, [4]), (60, 2 * 2**30, [2])]
)
def test_only_a_long_input_starts_a_pool_within_the_resource_limits(
    process_file, write_input_records, monkeypatch, record_count, memory_limit, expected_pool_sizes
):
    pool_sizes = []

    def record_pool_size(task, reader, worker_count):
        pool_sizes.append(worker_count)
        return []

    monkeypatch.setattr(runner, "get_cpu_count", lambda: 4)
    monkeypatch.setattr(runner, "get_memory_limit", lambda: memory_limit)
    monkeypatch.setattr(process_pool, "run_chunks", record_pool_size)
    write_input_records(record_count)
    process_file("in.jsonl", "out.jsonl", workers=None)
    assert pool_sizes == expected_pool_sizes
