"""File locks, atomic writes and checksums."""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from motjuste.errors import InputError

DISK_FULL_ERRNOS = frozenset({errno.ENOSPC, errno.EDQUOT, errno.EFBIG})


@contextmanager
def acquire_lock(lock_path: Path, busy_message: str | None = None) -> Iterator[None]:
    """Hold an exclusive lock on `lock_path` against other processes and threads.

    If it is held, raise InputError with `busy_message` or, without one, wait. A waiting lock is reentrant.
    """
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(lock_path, is_singleton=busy_message is None).acquire(blocking=busy_message is None)
    except Timeout:
        raise InputError(busy_message) from None
    with lock:
        yield


@contextmanager
def write_atomically(path: Path, temp_path: Path | None = None) -> Iterator[Path]:
    """Yield a path at which to create a file or a directory. On success, flush it to disk and rename it to `path`.

    `temp_path` has a fixed name, so that the next write deletes what a killed process left. The caller must therefore
    hold a lock if writers can be concurrent.
    """
    temp_path = temp_path or path.with_name(f".{path.name}.tmp")
    remove_path(temp_path)
    try:
        yield temp_path
        sync_to_disk(temp_path)
        temp_path.replace(path)
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS:
            # A failed write has no file name of its own.
            error.filename = str(path)
        raise
    finally:
        remove_path(temp_path)


def sync_to_disk(path: Path) -> None:
    """Call fsync on a file, or on each file of a directory."""
    for file_path in path.iterdir() if path.is_dir() else [path]:
        with file_path.open("r+b") as file:
            os.fsync(file)


def remove_path(path: Path) -> None:
    """Delete a file, a symbolic link or a directory tree, if it exists."""
    if path.is_dir(follow_symlinks=False):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
