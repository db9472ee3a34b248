"""Locate a data set's files, and write the files that an evaluation produces."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from motjuste.errors import InputError


def find_data_file(directory: Path, *patterns: str) -> Path:
    """Return the first file in `directory` that matches a glob, trying `patterns` in order."""
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory; expected the directory that contains {patterns[0]}.")
    for pattern in patterns:
        if matches := sorted(directory.glob(pattern)):
            return matches[0]
    raise InputError(f"{directory} has no {' or '.join(patterns)}; expected the directory of the data set's files.")


def create_corrupt_data_error(problem: str) -> InputError:
    return InputError(f"{problem}. Download the data set again.")


def validate_output_path(parameter: str, path: Path) -> None:
    """Reject a `path` that cannot be written. Call it before the systems run, which can take minutes."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}. `{parameter}` must be a file in an existing directory.")


@contextmanager
def translate_write_errors(parameter: str, path: Path) -> Iterator[None]:
    """Raise InputError if the block fails to write `path`, the value of `parameter`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path for `{parameter}`.") from error
