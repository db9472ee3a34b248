"""The on-disk format of an index: raw little-endian arrays, and a JSON manifest that lists them with checksums.

The array files of one build share a random prefix. They can therefore be moved next to those of an older build, and
replacing the manifest then switches builds atomically.

The array `block_crcs` has a checksum for each block of every other array, so that a lookup verifies only what it reads.
It is optional. In an index without it, each array is one block, which is verified whole when a lookup first reads it.
"""

import json
import mmap
import os
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motjuste.errors import InputError, MotjusteError
from motjuste.index.checked_array import BLOCK_BYTES, CheckedArray, compute_block_crcs
from motjuste.utils.filesystem import acquire_lock, remove_path, sync_to_disk, write_atomically

MANIFEST_FILE = "index.json"
FORMAT_NAME = "motjuste-index"
FORMAT_VERSION = 1

BOUNDARY_ID = 0
"""The term id that separates sentences. Punctuation marks have the next ids, and words have the rest."""

ID_DTYPE = "<u4"
COUNT_DTYPE = "<i8"
BYTE_DTYPE = "|u1"

type IndexArrays = Mapping[str, CheckedArray]

_BLOCK_CRCS_ARRAY = "block_crcs"
_WHOLE_FILE_BLOCK_BYTES = 2**62
_ARRAY_FILE_PATTERN = re.compile(r"[0-9a-f]{16}\.\w+\.bin")
_PARTIAL_CRC_BYTES = 4096
"""How many bytes at each end of an array file are checked whenever an index is opened."""

# The keys are part of the stored format, and of the output of `motjuste index info --json`.
_SUMMARY_KEYS_BY_FIELD = {
    "source_type": "source",
    "file_count": "files",
    "word_count": "words",
    "vocabulary_size": "vocabulary",
    "max_words": "most_words",
    "min_count": "min_count",
    "ngram_counts": "phrases",
}


@dataclass(frozen=True, slots=True)
class IndexSummary:
    """The statistics and build options of an index."""

    source_type: str
    """Either "text" or "counts"."""
    file_count: int
    word_count: int
    vocabulary_size: int
    """The number of distinct words, excluding punctuation."""
    max_words: int
    min_count: int
    ngram_counts: list[int]
    """The number of distinct unigrams, bigrams, and so on."""

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        return cls(**{field: values[key] for field, key in _SUMMARY_KEYS_BY_FIELD.items()})

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, field) for field, key in _SUMMARY_KEYS_BY_FIELD.items()}


class IndexWriter:
    """Writes the arrays of a new index incrementally, so that none has to fit in memory."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._build_id = os.urandom(8).hex()
        self._array_entries: dict[str, dict[str, Any]] = {}

    def append_values(self, array_name: str, values: ArrayLike, dtype: str = ID_DTYPE) -> None:
        empty_entry = {"file": f"{self._build_id}.{array_name}.bin", "type": dtype, "bytes": 0, "crc": 0}
        entry = self._array_entries.setdefault(array_name, empty_entry)
        data = np.asarray(values, dtype).tobytes()
        with (self._directory / entry["file"]).open("ab") as file:
            file.write(data)
        entry["bytes"] += len(data)
        entry["crc"] = zlib.crc32(data, entry["crc"])

    def write_manifest(self, summary: IndexSummary) -> None:
        """Complete the index, and flush all its files to disk."""
        block_count = 0
        for entry in list(self._array_entries.values()):
            block_crcs = compute_block_crcs(memoryview(_map_file(self._directory / entry["file"])))
            self.append_values(_BLOCK_CRCS_ARRAY, block_crcs)
            entry["blocks"] = [block_count, block_count + len(block_crcs)]
            block_count += len(block_crcs)
        for entry in self._array_entries.values():
            entry["crc_of_ends"] = _compute_partial_crc(_map_file(self._directory / entry["file"]))
        contents = {"summary": summary.to_json(), "arrays": self._array_entries}
        manifest = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "crc": _compute_json_crc(contents), **contents}
        (self._directory / MANIFEST_FILE).write_text(json.dumps(manifest, indent=1))
        sync_to_disk(self._directory)


@contextmanager
def open_atomic_writer(output: Path) -> Iterator[tuple[IndexWriter, Path]]:
    """Yield a writer and a directory for temporary files. `output` changes only if the block succeeds."""
    output_directory = output.resolve()
    work_directory = output_directory.parent / f".{output_directory.name}.building"
    with ExitStack() as stack:
        try:
            if not _is_replaceable(output_directory):
                raise InputError(f"{output} exists and is not an index. Set `output` to a new or empty directory.")
            work_directory.mkdir(parents=True, exist_ok=True)
            busy_message = f"Another build is writing {output}. Wait for it, or set `output` to another directory."
            stack.enter_context(acquire_lock(work_directory / "lock", busy_message))
        except OSError as error:
            raise InputError(f"Cannot write {output}: {error.strerror}. Set `output` to another directory.") from error
        stack.callback(shutil.rmtree, work_directory, ignore_errors=True)
        staging_directory = work_directory / "staging"
        temp_directory = work_directory / "temp"
        try:
            for directory in (staging_directory, temp_directory):
                # A killed build may have left it behind.
                remove_path(directory)
                directory.mkdir()
            yield IndexWriter(staging_directory), temp_directory
            _publish_index(staging_directory, output_directory)
        except OSError as error:
            raise MotjusteError(
                f"Cannot write {output}: {error.strerror or error}. An older index there is unchanged. "
                f"Free some space in {output_directory.parent} or set `output` to another disk, and build again."
            ) from error


def _is_replaceable(path: Path) -> bool:
    """Return whether `path` is absent, an index or an empty directory."""
    return not path.exists() or is_index(path) or (path.is_dir() and not any(path.iterdir()))


def _publish_index(staging_directory: Path, output_directory: Path) -> None:
    """Move a new index into `output_directory`, manifest last, and delete the old arrays. Other files are kept."""
    output_directory.mkdir(exist_ok=True)
    old_array_paths = [path for path in output_directory.iterdir() if _ARRAY_FILE_PATTERN.fullmatch(path.name)]
    # `move` copies if `output_directory` is a mount point, so the manifest takes a second step, which is atomic.
    for path in staging_directory.glob("*.bin"):
        path.move_into(output_directory)
    with write_atomically(output_directory / MANIFEST_FILE) as temp_path:
        (staging_directory / MANIFEST_FILE).move(temp_path)
    for path in old_array_paths:
        # Windows cannot delete a file that a running server has mapped. The next build deletes it.
        with suppress(PermissionError):
            path.unlink()


def is_index(directory: Path) -> bool:
    """Return whether `directory` is an index, even a damaged one or one in another version of the format."""
    if not directory.is_dir():
        return False
    has_arrays = any(_ARRAY_FILE_PATTERN.fullmatch(path.name) for path in directory.iterdir())
    return has_arrays or _read_manifest(directory).get("format") == FORMAT_NAME


def load_index(directory: Path, *, verify: bool = False) -> tuple[IndexSummary, IndexArrays]:
    """Memory-map the arrays of an index. With `verify`, check every byte now, and not only when it is read."""
    if not is_index(directory):
        reason = "is not an index" if directory.exists() else "does not exist"
        raise InputError(f"{directory} {reason}. Create an index with `motjuste index build SOURCE -o DIR`.")
    manifest = _read_manifest(directory)
    version = manifest.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"The index {directory} has a newer format (version {version}) than this motjuste reads "
            f"({FORMAT_VERSION}). Upgrade motjuste, or rebuild the index."
        )
    contents = {key: manifest.get(key) for key in ("summary", "arrays")}
    if version != FORMAT_VERSION or manifest.get("crc") != _compute_json_crc(contents):
        raise create_damaged_index_error(directory, f"{MANIFEST_FILE} is missing or has been modified")
    entries = manifest["arrays"]
    values = {name: _load_array(directory, entry, verify) for name, entry in entries.items()}
    arrays = {}
    for name, entry in entries.items():
        create_error = partial(_create_checksum_error, directory, entry["file"])
        if "blocks" in entry:
            block_crcs = values[_BLOCK_CRCS_ARRAY][slice(*entry["blocks"])]
            arrays[name] = CheckedArray(values[name], block_crcs, BLOCK_BYTES, create_error)
        else:
            arrays[name] = CheckedArray(values[name], np.array([entry["crc"]]), _WHOLE_FILE_BLOCK_BYTES, create_error)
    return IndexSummary.from_json(manifest["summary"]), arrays


def create_damaged_index_error(directory: Path, reason: str) -> InputError:
    return InputError(f"The index {directory} is damaged: {reason}. Rebuild it with `motjuste index build`.")


def _create_checksum_error(directory: Path, file_name: str) -> InputError:
    return create_damaged_index_error(directory, f"{file_name} does not match its checksum")


def _read_manifest(directory: Path) -> dict[str, Any]:
    """Return the manifest, or an empty dict if it is missing or is not a JSON object."""
    try:
        manifest = json.loads((directory / MANIFEST_FILE).read_bytes())
    except FileNotFoundError, IsADirectoryError, ValueError:
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _load_array(directory: Path, entry: dict[str, Any], verify: bool) -> NDArray[Any]:
    file_name = entry["file"]
    try:
        data = _map_file(directory / file_name)
    except FileNotFoundError:
        raise create_damaged_index_error(directory, f"{file_name} is missing") from None
    if len(data) != entry["bytes"]:
        raise create_damaged_index_error(directory, f"{file_name} has {len(data):,} bytes, not {entry['bytes']:,}")
    if _compute_partial_crc(data) != entry["crc_of_ends"] or (verify and zlib.crc32(data) != entry["crc"]):
        raise _create_checksum_error(directory, file_name)
    array: NDArray[Any] = np.frombuffer(data, entry["type"])
    return array


def _map_file(path: Path) -> mmap.mmap | bytes:
    """Memory-map a file for reading. An empty file cannot be mapped, and gives empty bytes."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""


def _compute_partial_crc(data: mmap.mmap | bytes) -> int:
    return zlib.crc32(data[:_PARTIAL_CRC_BYTES] + data[-_PARTIAL_CRC_BYTES:])


def _compute_json_crc(contents: object) -> int:
    return zlib.crc32(json.dumps(contents, sort_keys=True).encode())
