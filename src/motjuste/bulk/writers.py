"""Write chunk results to the output.

JSON Lines are appended to the output file directly, unless that would overwrite an earlier output. The other formats
need every record to determine their columns, so they are staged as JSON in the work directory, and converted at the
end.
"""

import errno
import filecmp
import math
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from motjuste.bulk.chunks import InputPosition
from motjuste.bulk.conversion import convert_staged_records
from motjuste.bulk.readers import RecordSource
from motjuste.bulk.resume import ResumeState, WorkDirectory, create_initial_state, is_nonempty_file
from motjuste.bulk.task import ChunkResult, ChunkTask
from motjuste.errors import InputError, MotjusteError
from motjuste.utils.filesystem import remove_path, sync_to_disk, write_atomically
from motjuste.utils.text_io import COMPRESSORS

_CHECKPOINT_INTERVAL_SECONDS = 1


class OutputWriter:
    """Appends chunk results to `file`, and tracks them in `state`. Checkpoints require `work_directory`."""

    def __init__(
        self, file: BinaryIO, name: object, state: ResumeState, work_directory: WorkDirectory | None = None
    ) -> None:
        self.state = state
        self._file = file
        self._name = name
        self._work_directory = work_directory
        self._last_checkpoint_time = -math.inf

    def write_chunk(self, end_position: InputPosition, result: ChunkResult) -> None:
        with self.translate_write_errors():
            if not self.state.records:
                # Data without a state would look like a finished output if the run were killed.
                self.save_checkpoint()
            self._file.write(result.data)
            self._file.flush()
            self.state.add_chunk(end_position, result)
            if time.monotonic() - self._last_checkpoint_time > _CHECKPOINT_INTERVAL_SECONDS:
                self.save_checkpoint()
                self._last_checkpoint_time = time.monotonic()

    def save_checkpoint(self) -> None:
        """Flush the data to disk, and then the state that describes it."""
        if self._work_directory:
            self._file.flush()
            os.fsync(self._file)
            self._work_directory.save_state(self.state)

    def discard_progress(self) -> None:
        """Start the output again, from the first record."""
        self.state = ResumeState(self.state.input, self.state.options)
        with self.translate_write_errors():
            self.save_checkpoint()
            self._file.truncate(0)

    @contextmanager
    def translate_write_errors(self) -> Iterator[None]:
        """Re-raise an OSError, such as a full disk, with the output's name and whether the run can resume."""
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            # The file still buffers what it could not write, and would fail again when it is closed later.
            with suppress(OSError):
                self._file.close()
            message = f"Cannot write {self._name}: {error.strerror or error}."
            if self._work_directory:
                message += " Correct that, then run the same command again to resume."
            raise MotjusteError(message) from error


def open_writer(
    output_path: Path | None,
    source: RecordSource,
    task: ChunkTask,
    *,
    force: bool,
    is_piped_from_output: Callable[[ResumeState], bool],
) -> AbstractContextManager[OutputWriter]:
    """Open `output_path`, or standard output. Only a run that writes to a regular file can be resumed.

    `is_piped_from_output` is called with the final state, before an existing output is replaced.
    """
    file_status = None
    with suppress(OSError):
        file_status = output_path.stat() if output_path else os.fstat(sys.stdout.fileno())
    is_regular_file = file_status is None or stat.S_ISREG(file_status.st_mode)
    if file_status and is_regular_file and os.path.samestat(file_status, source.file_status):
        raise InputError(f"{output_path or 'Standard output'} is the input. Write to another file.")
    if output_path is None:
        return nullcontext(OutputWriter(sys.stdout.buffer, "standard output", ResumeState()))
    if is_regular_file:
        return _open_resumable_writer(output_path, source, task, force, is_piped_from_output)
    if task.is_staged:
        raise InputError(f"Cannot write {output_path}: it is not a regular file. Choose another output path.")
    with _translate_open_errors(output_path):
        return nullcontext(OutputWriter(output_path.open("wb"), output_path, ResumeState()))


@contextmanager
def _open_resumable_writer(
    output_path: Path,
    source: RecordSource,
    task: ChunkTask,
    force: bool,
    is_piped_from_output: Callable[[ResumeState], bool],
) -> Iterator[OutputWriter]:
    """Yield a writer that continues an interrupted run, if there is one. On success, finalize the output file."""
    initial_state = create_initial_state(source, task.worker)
    directory = WorkDirectory(output_path, is_staged=task.is_staged)
    final_path = directory.resolved_output_path
    with ExitStack() as stack:
        with _translate_open_errors(output_path):
            stack.enter_context(directory.hold_lock())
        saved_state = directory.load_state(initial_state, force=force)
        is_output_partial = saved_state is not None and directory.data_path == final_path
        if is_nonempty_file(final_path) and not (force or is_output_partial):
            raise InputError(f"{output_path} already exists. Choose another output path, or add `force`.")

        with _translate_open_errors(output_path):
            if saved_state is None:
                directory.reset_progress()
            file = directory.data_path.open("ab")
        writer = OutputWriter(file, output_path, saved_state or initial_state, directory)
        with file:
            # Discard what was written after the last checkpoint.
            file.truncate(writer.state.size)
            yield writer
            with writer.translate_write_errors():
                if task.compression_suffix and not writer.state.size:
                    # An empty file is not valid compressed data.
                    file.write(COMPRESSORS[task.compression_suffix].compress(b""))
                writer.save_checkpoint()

        remedy = f"To keep the results, rename {directory.path} to NEW.unfinished, and run again with the output NEW."
        with writer.translate_write_errors():
            new_path = directory.temp_output_path if task.is_staged else directory.data_path
            if task.is_staged:
                stack.callback(remove_path, new_path)
                try:
                    convert_staged_records(directory, output_path, source, task.worker)
                except InputError as error:
                    raise InputError(f"Cannot write {output_path}: {error} Write CSV instead. {remedy}") from None
                sync_to_disk(new_path)
            if new_path != final_path:
                if is_nonempty_file(final_path):
                    if is_piped_from_output(writer.state) and not filecmp.cmp(new_path, final_path, shallow=False):
                        raise InputError(f"{output_path} is the input of the pipe, so it was not replaced. {remedy}")
                    shutil.copymode(final_path, new_path)
                _publish_output(new_path, final_path)
        directory.delete_state()


def _publish_output(new_path: Path, final_path: Path) -> None:
    """Rename `new_path` to `final_path`, or copy it where a mount prevents that. After a failure it still exists."""
    try:
        new_path.replace(final_path)
    except OSError as error:
        if error.errno == errno.EXDEV:
            # The work directory is a mount point, or a link to another file system.
            with write_atomically(final_path) as temp_path:
                shutil.copy(new_path, temp_path)
        elif error.errno == errno.EBUSY:
            # The output is a mount point, such as a file that is shared with a container.
            shutil.copyfile(new_path, final_path)
            sync_to_disk(final_path)
        else:
            raise


@contextmanager
def _translate_open_errors(output_path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {output_path}: {error.strerror}. Choose another output path.") from error
