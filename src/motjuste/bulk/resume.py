"""The work directory `OUT.unfinished`, whose checkpoint lets an interrupted run resume.

Its file names, the fields of `ResumeState` and the way in which each is computed are a stored format.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import motjuste
from motjuste.bulk.chunks import InputPosition
from motjuste.bulk.readers import RecordSource
from motjuste.bulk.task import ChunkResult
from motjuste.bulk.workers import Worker
from motjuste.errors import InputError
from motjuste.utils.filesystem import acquire_lock, compute_sha256, remove_path, write_atomically
from motjuste.utils.text_io import resolve_encoding

_STATE_VERSION = 1
_MAX_STORED_FAILURES = 5
_CHECKSUM_BLOCK_BYTES = 2**20


@dataclass
class ResumeState:
    """The content of `state.json`: what identifies a run, and how much of its output is on disk."""

    input: str = ""
    """The SHA-256 of the input file. It is empty for a pipe, of which only `records_checksum` can be verified."""
    options: str = ""
    """Everything else that determines the output, as JSON."""
    records: int = 0
    """The number of input records processed."""
    records_checksum: int = 0
    """Their `InputPosition.checksum`."""
    size: int = 0
    """The number of bytes written."""
    checksum: int = 0
    """Their CRC-32."""
    failed: int = 0
    """The number of records that failed."""
    failures: list[tuple[int, str]] = field(default_factory=list)
    """The record number, from 1, and the error message of the first few."""
    version: int = _STATE_VERSION

    def add_chunk(self, end_position: InputPosition, result: ChunkResult) -> None:
        """Account for a chunk whose output has been written."""
        self.failed += len(result.errors)
        self.failures += [(self.records + index + 1, message) for index, message in result.errors.items()]
        del self.failures[_MAX_STORED_FAILURES:]
        self.records = end_position.record_count
        self.records_checksum = end_position.checksum
        self.size += len(result.data)
        self.checksum = zlib.crc32(result.data, self.checksum)


def create_initial_state(source: RecordSource, worker: Worker) -> ResumeState:
    """Return the state of a run that has written nothing. The worker count and the backend do not affect it."""
    input_hash = "" if source.path is None or source.is_pipe else compute_sha256(source.path)
    directories = [Path(name).expanduser() for key in ("model", "index") if (name := worker.options.get(key))]
    file_versions = sorted(
        (path.name, path.stat().st_size, path.stat().st_mtime_ns)
        for directory in directories
        for path in directory.glob("*.*")
    )
    options = [motjuste.__version__, type(worker).__name__, worker.column, worker.options, source.format, file_versions]
    if source.requested_encoding:
        options.append(resolve_encoding(source.requested_encoding))
    return ResumeState(input=input_hash, options=json.dumps(options, default=str))


class WorkDirectory:
    """The directory beside `output_path` that holds a run's lock and its state.

    It also holds the records if `is_staged`, or if they will replace an existing output.
    """

    def __init__(self, output_path: Path, *, is_staged: bool) -> None:
        self._output_path = output_path
        self._is_staged = is_staged
        self.resolved_output_path = output_path.resolve()
        self.path = self.resolved_output_path.with_name(f"{self.resolved_output_path.name}.unfinished")
        self._lock_path = self.path / "lock"
        self._state_path = self.path / "state.json"
        self._temp_state_path = self.path / "next.json"
        self._staged_path = self.path / "records.jsonl"
        self._replacement_path = self.path / "replacement"
        self.temp_output_path = self.path / "draft"
        self.conversion_directory = self.path / "conversion"

    @property
    def data_path(self) -> Path:
        """The file to which chunk results are appended."""
        if self._is_staged:
            return self._staged_path
        return self._replacement_path if self._replacement_path.exists() else self.resolved_output_path

    @contextmanager
    def hold_lock(self) -> Iterator[None]:
        """Create the directory and lock it. On exit, delete it unless there is progress to resume from."""
        self.path.mkdir(exist_ok=True)
        busy_message = f"Another run is writing {self._output_path}. Wait for it, or choose another output path."
        try:
            with acquire_lock(self._lock_path, busy_message):
                try:
                    yield
                finally:
                    if not self._has_progress():
                        self._delete_files()
        finally:
            with suppress(OSError):
                self.path.rmdir()

    def load_state(self, initial_state: ResumeState, *, force: bool) -> ResumeState | None:
        """Return the state to resume from, or None to start from the beginning.

        A saved state that does not match `initial_state` or the written data is an error, unless `force` is set.
        """
        if not self._has_progress():
            return None
        try:
            state = ResumeState(**json.loads(self._state_path.read_bytes()))
        except ValueError, TypeError:
            state = None
        if state is None or state.version != initial_state.version:
            cause = f"{self._state_path.name} is corrupt or has an unsupported version"
        elif state.input != initial_state.input:
            cause = "the input has changed"
        elif state.options != initial_state.options:
            cause = "the options or the model have changed"
        elif _compute_prefix_checksum(self.data_path, state.size) != state.checksum:
            cause = "the partial output has changed"
        else:
            return state
        if force:
            return None
        raise InputError(
            f"Cannot resume the run that was writing {self._output_path}: {cause}. To restart, add `force`."
        )

    def reset_progress(self) -> None:
        """Discard an earlier run's progress. If there is an output, direct the new records to another file."""
        self.delete_state()
        self._replacement_path.unlink(missing_ok=True)
        if not self._is_staged and is_nonempty_file(self.resolved_output_path):
            self._replacement_path.touch()

    def save_state(self, state: ResumeState) -> None:
        with write_atomically(self._state_path, self._temp_state_path) as temp_path:
            temp_path.write_text(json.dumps(asdict(state)))

    def delete_state(self) -> None:
        self._state_path.unlink(missing_ok=True)

    def _has_progress(self) -> bool:
        return self._state_path.exists() and is_nonempty_file(self.data_path)

    def _delete_files(self) -> None:
        state_paths = (self._state_path, self._temp_state_path)
        data_paths = (self._staged_path, self._replacement_path, self.temp_output_path, self.conversion_directory)
        for path in (*state_paths, *data_paths, self._lock_path):
            with suppress(OSError):
                remove_path(path)


def is_nonempty_file(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _compute_prefix_checksum(path: Path, byte_count: int) -> int | None:
    """Return the CRC-32 of the first `byte_count` bytes of `path`, or None if the file is shorter."""
    checksum = 0
    remaining_bytes = byte_count
    with path.open("rb") as file:
        while block := file.read(min(remaining_bytes, _CHECKSUM_BLOCK_BYTES)):
            checksum = zlib.crc32(block, checksum)
            remaining_bytes -= len(block)
    return None if remaining_bytes else checksum
