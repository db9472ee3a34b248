"""The model cache. Each base model has a directory, which holds its download and the entries built from it.

An entry is a directory of ONNX graphs and arrays. It is built under a lock and published by an atomic rename, so a
reader never sees a partial one.
"""

import json
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from motjuste.errors import ModelError
from motjuste.utils.filesystem import acquire_lock, compute_sha256, remove_path, write_atomically

_INVENTORY_FILE = "inventory.json"
"""Maps each file of an entry to its size, its modification time in nanoseconds and its SHA-256."""
_TEMP_DIRECTORY_NAME = "draft"
"""Shared by all of a model's entries, so that building any of them deletes what a killed process left."""
_logger = logging.getLogger("motjuste")


def get_cache_directory() -> Path:
    """Return MOTJUSTE_HOME or, if it is unset, the platform's cache directory for motjuste."""
    return Path(os.environ.get("MOTJUSTE_HOME") or user_cache_path("motjuste")).expanduser().absolute()


def get_model_directory(model_name: str) -> Path:
    return get_cache_directory() / "models" / model_name


def get_or_build_entry(model_name: str, entry_name: str, build_entry: Callable[[Path], None]) -> Path:
    """Return an entry's directory. If it is missing or damaged, first call `build_entry` on an empty directory."""
    directory = get_model_directory(model_name) / entry_name
    if _is_valid_entry(directory):
        return directory
    with lock_model(model_name):
        # Another process may have built it while this one waited for the lock.
        if _is_valid_entry(directory):
            return directory
        if directory.exists():
            _logger.warning("The cached model in %s is damaged. Rebuilding it.", directory)
            remove_path(directory)
        with write_atomically(directory, directory.with_name(_TEMP_DIRECTORY_NAME)) as temp_directory:
            temp_directory.mkdir(parents=True)
            build_entry(temp_directory)
            _write_inventory(temp_directory)
    return directory


def list_entries(model_name: str) -> list[Path]:
    """Return the directories of a model's valid entries."""
    inventory_paths = get_model_directory(model_name).glob(f"*/{_INVENTORY_FILE}")
    return [path.parent for path in inventory_paths if _is_valid_entry(path.parent)]


def list_cached_models() -> list[str]:
    """Return the name of each model that has a directory in the cache."""
    return sorted(path.name for path in (get_cache_directory() / "models").glob("*/"))


def get_disk_usage(model_name: str) -> int:
    """Return the size in bytes of a model's download and entries."""
    return sum(path.lstat().st_size for path in get_model_directory(model_name).rglob("*") if not path.is_dir())


def remove_model(model_name: str) -> None:
    """Delete a model's download and entries, if there are any."""
    directory = get_model_directory(model_name)
    if directory.exists():
        with lock_model(model_name):
            shutil.rmtree(directory)


@contextmanager
def lock_model(model_name: str) -> Iterator[None]:
    """Hold a reentrant lock on a model's directory, and raise any OSError from the block as a ModelError."""
    directory = get_model_directory(model_name)
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with acquire_lock(Path(f"{directory}.lock")):
            yield
    except OSError as error:
        raise ModelError(
            f"Cannot write the model cache in {get_cache_directory()}: {error.strerror or error}. "
            "Free disk space there, or set MOTJUSTE_HOME to another directory."
        ) from error


def _write_inventory(directory: Path) -> None:
    inventory = {}
    for path in directory.iterdir():
        file_status = path.stat()
        inventory[path.name] = (file_status.st_size, file_status.st_mtime_ns, compute_sha256(path))
    (directory / _INVENTORY_FILE).write_text(json.dumps(inventory))


def _is_valid_entry(directory: Path) -> bool:
    """Return whether an entry's files match its inventory.

    Hashing every file at every start would be slow, so only a file whose modification time has changed is hashed.
    """
    try:
        inventory = json.loads((directory / _INVENTORY_FILE).read_bytes())
        for file_name, (size, mtime_ns, checksum) in inventory.items():
            path = directory / file_name
            file_status = path.stat()
            if file_status.st_size != size:
                return False
            if file_status.st_mtime_ns != mtime_ns and compute_sha256(path) != checksum:
                return False
    except OSError, ValueError, TypeError, AttributeError:
        return False
    return bool(inventory)
