"""Run a worker over a file: read chunks, process them on a backend, and write the results in order."""

import logging
import sys
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from motjuste.api.registry import DEFAULT_METHODS, get_method_spec
from motjuste.api.validation import validate_positive_int
from motjuste.bulk.chunks import CHUNK_SIZE, ChunkReader, InputPosition
from motjuste.bulk.readers import RecordSource, get_compression_suffix, get_format_by_name, open_source
from motjuste.bulk.resume import ResumeState
from motjuste.bulk.task import ChunkTask, OrderedResults
from motjuste.bulk.workers import Augmenting, Worker
from motjuste.bulk.writers import open_writer
from motjuste.errors import InputError, require_extra
from motjuste.utils.progress import format_duration, track_task
from motjuste.utils.resources import get_cpu_count, get_memory_limit

MAX_WORKER_COUNT = 10_000

_UNSUPPORTED_SPREADSHEET_SUFFIXES = (".xls", ".xlsb", ".xlsm", ".ods", ".numbers")
_BYTES_PER_WORKER = 2**30
_COPIES_PER_FULL_CHUNK = 8
"""With a multiple of this many `copies`, chunks shrink by that multiple, so that their output stays bounded."""

_logger = logging.getLogger("motjuste")


def run_worker(
    worker: Worker,
    input_path: Path | None,
    output_path: Path | None,
    *,
    format_: str | None = None,
    encoding: str | None = None,
    force: bool = False,
    workers: int | None = None,
    ray: bool = False,
) -> None:
    """Process every record of `input_path`. If any record failed, raise InputError after writing the output.

    A path that is None or `-` is the standard stream. `format_` and `encoding` override those of the input, `force`
    allows replacing the output, `workers` is the number of processes, and `ray` runs them on Ray.
    """
    if workers is not None:
        validate_positive_int("workers", workers, MAX_WORKER_COUNT)
    if ray:
        require_extra("ray", "Running on Ray")
    input_path = None if str(input_path) == "-" else input_path
    output_path = None if str(output_path) == "-" else output_path

    # A *.txt output gets plain lines only from `augment` on plain lines, and a *.json output gets an array only from
    # an array. Otherwise each gets JSON Lines.
    output_format = get_format_by_name(output_path) or "jsonl"
    if output_format == "lines" and not isinstance(worker, Augmenting):
        output_format = "jsonl"
    open_path = partial(open_source, worker=worker, encoding=encoding, keep_blank_lines=output_format == "lines")
    source = open_path(input_path, format_)
    if output_format in ("lines", "json") and output_format != source.format:
        output_format = "jsonl"
    task = _create_task(worker, source, output_path, output_format)

    def is_piped_from_output(state: ResumeState) -> bool:
        """Return whether the existing output starts with the records that were piped in, as after `cat OUT |`."""
        if source.is_pipe and state.records:
            with suppress(InputError):
                output_reader = ChunkReader(open_path(output_path, source.format), worker_count=1)
                return output_reader.skip_records(state.records).checksum == state.records_checksum
        return False

    worker_count = workers or _get_default_worker_count(worker)
    chunk_size = CHUNK_SIZE // max(1, worker.options.get("copies", 1) // _COPIES_PER_FULL_CHUNK)
    reader = ChunkReader(source, worker_count, chunk_size)
    with open_writer(output_path, source, task, force=force, is_piped_from_output=is_piped_from_output) as writer:
        if not _skip_processed_records(reader, writer.state, output_path):
            reader = ChunkReader(open_path(input_path, format_), worker_count, chunk_size)
            writer.discard_progress()
        state = writer.state
        start_position = reader.position
        reader.start_prefetching()
        results = _run_chunks(task, reader, worker_count, is_automatic=workers is None, ray=ray)
        # A progress bar would garble records that are printed to the terminal.
        is_progress_visible = output_path is not None or not sys.stdout.isatty()
        with closing(results), track_task("Processing records", is_visible=is_progress_visible) as progress:
            for position, result in results:
                writer.write_chunk(position, result)
                status = format_progress(start_position, position, progress.elapsed_seconds, state.failed)
                progress.update(position.fraction_read, status)
        reader.raise_read_error()
    if state.failed:
        raise _create_failure_summary(state, output_format)


def format_progress(start: InputPosition, position: InputPosition, elapsed_seconds: float, failure_count: int) -> str:
    """Return a status line. The rate and the remaining time count only the records after `start`, where it resumed."""
    records_per_second = (position.record_count - start.record_count) / elapsed_seconds
    parts = [f"{position.record_count:,} records", f"{records_per_second:,.0f} a second"]
    fraction_read = position.fraction_read or 0
    fraction_since_start = fraction_read - (start.fraction_read or 0)
    if fraction_since_start > 0:
        remaining_seconds = elapsed_seconds * max(0, 1 - fraction_read) / fraction_since_start
        parts += [f"{fraction_read:.0%}", f"{format_duration(remaining_seconds)} left"]
    if failure_count:
        parts.append(f"{failure_count:,} failed")
    return ", ".join(parts)


def _create_task(worker: Worker, source: RecordSource, output_path: Path | None, output_format: str) -> ChunkTask:
    if output_path and output_path.suffix.lower() in _UNSUPPORTED_SPREADSHEET_SUFFIXES:
        raise InputError(f"Cannot write the {output_path.suffix} format. Name the output *.xlsx or *.csv.")
    compression_suffix = get_compression_suffix(output_path)
    if compression_suffix and output_format in ("parquet", "xlsx"):
        raise InputError(
            f"The {output_format} format is already compressed. Remove {compression_suffix} from the output path."
        )
    is_staged = output_format != "jsonl"
    return ChunkTask(
        worker,
        is_table=source.is_table,
        is_staged=is_staged,
        # Staged records are compressed when they are converted.
        compression_suffix=None if is_staged else compression_suffix,
    )


def _get_default_worker_count(worker: Worker) -> int:
    """Return the number of processes that the CPU and memory limits allow."""
    # A baseline method may run on a GPU, and uses every core from one process.
    if get_method_spec(worker.options.get("method") or DEFAULT_METHODS["suggest"]).is_baseline:
        return 1
    memory_limit = get_memory_limit()
    if memory_limit is None:
        return get_cpu_count()
    return max(1, min(get_cpu_count(), memory_limit // _BYTES_PER_WORKER))


def _skip_processed_records(reader: ChunkReader, state: ResumeState, output_path: Path | None) -> bool:
    """Advance `reader` past the records that `state` counts. Return False if the run has to start again."""
    if reader.skip_records(state.records).checksum == state.records_checksum:
        if state.records:
            _logger.info("Resuming after %s records.", f"{state.records:,}")
        return True
    if not state.input:
        # A pipe cannot be rewound, so even with `force` it is too late to restart.
        raise InputError(
            f"Cannot resume the run that was writing {output_path}: the input has changed. "
            f"To restart, delete {output_path}.unfinished and add `force`."
        )
    # The file's hash matches, so another version's reader wrote the state.
    _logger.info("Starting again, because the interrupted run read the same input as different records.")
    return False


def _run_chunks(
    task: ChunkTask, reader: ChunkReader, worker_count: int, *, is_automatic: bool, ray: bool
) -> OrderedResults:
    """Run `task` on every chunk: on Ray, in this process or in a process pool.

    `is_automatic` means that the caller did not choose `worker_count`. Chunks then run in this process until the
    input has a backlog, because starting workers takes longer than processing a short input.
    """
    if ray:
        from motjuste.bulk import ray_backend

        yield from ray_backend.run_chunks(task, reader, worker_count, use_all_cpus=is_automatic)
        return
    while worker_count == 1 or (is_automatic and not reader.has_multiple_chunks()):
        if not (chunk := reader.read_chunk(worker_count=1)):
            return
        yield reader.position, task.run(chunk)
    from motjuste.bulk import process_pool

    yield from process_pool.run_chunks(task, reader, worker_count)


def _create_failure_summary(state: ResumeState, output_format: str) -> InputError:
    record_numbers = [f"{record_number:,}" for record_number, _ in state.failures]
    if state.failed > len(state.failures):
        record_numbers.append("...")
    outcome = "is written unchanged" if output_format == "lines" else "has an `error` field"
    error = InputError(
        f"{state.failed:,} of {state.records:,} records failed ({', '.join(record_numbers)}). Each {outcome}."
    )
    # In a record's error, `top` is a field of the record. The CLI does not rewrite a note's names as flags.
    _, first_message = state.failures[0]
    error.add_note(f"First error: {first_message}")
    return error
