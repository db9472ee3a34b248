"""The options of a training run, and the work directory from which an interrupted run resumes."""

import hashlib
import json
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from motjuste.errors import InputError, MotjusteError
from motjuste.languages import DEFAULT_LANG
from motjuste.utils.filesystem import DISK_FULL_ERRNOS, acquire_lock, compute_sha256

_SETTING_TYPE_DESCRIPTIONS = {bool: "true or false", int: "a non-negative integer", float: "a non-negative number"}


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    data: Sequence[Path]
    output_directory: Path
    length: Mapping[str, int]
    """How long to train: a count of either `epochs` or `windows`."""
    lang: str = DEFAULT_LANG
    seed: int = 0
    from_scratch: bool = False
    """Whether to start from the base model, instead of the shipped weights."""
    base: str | None = None
    """The model that a baseline fine-tunes (a hub name or a directory), or the model to prune."""
    full: bool = False
    """Whether a baseline fine-tunes every weight, instead of a LoRA adapter."""
    index: Path | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    """The method's hyperparameters, unparsed. See `parse_settings`."""
    encoding: str | None = None
    """The encoding of the files of `data`, or None if it is detected."""

    @property
    def work_directory(self) -> Path:
        """Holds the checkpoints and temporary graphs until the run succeeds."""
        return self.output_directory / "unfinished"

    def validate_paths(self) -> None:
        """Raise InputError if an input path is missing, or if the run would overwrite existing files."""
        for path in self.data:
            if not path.exists():
                raise InputError(f"The `data` path {path} does not exist.")
        if self.index and not self.index.exists():
            raise InputError(f"The `index` path {self.index} does not exist.")
        output = self.output_directory
        is_occupied = output.exists() and (output.is_file() or any(output.iterdir()))
        if is_occupied and not self.work_directory.is_dir():
            raise InputError(f"{output} already exists and is not empty. Choose a new `output_directory`.")

    def parse_settings(self, **defaults: Any) -> dict[str, Any]:
        """Return `defaults` overridden by `settings`. Each value is parsed as the type of its default."""
        for key in self.settings:
            if key not in defaults:
                raise InputError(f"Unknown setting {key!r:.40}. Choose from: {', '.join(defaults)}.")
        return defaults | {key: _parse_setting(key, text, type(defaults[key])) for key, text in self.settings.items()}

    def build_manifest(self) -> dict[str, Any]:
        """Return the manifest fields that record these options, with a checksum of each input."""
        optional_fields = {
            "start": Path(self.base).name if self.base and Path(self.base).is_absolute() else self.base,
            "full": self.full,
            "index": _describe_input(self.index) if self.index else None,
            "settings": dict(self.settings),
            "encoding": self.encoding,
        }
        return {
            "lang": self.lang,
            "from": "base model" if self.from_scratch else "shipped weights",
            "seed": self.seed,
            **self.length,
            **{key: value for key, value in optional_fields.items() if value},
            "data": [_describe_input(path) for path in self.data],
        }

    @contextmanager
    def open_work_directory(self) -> Iterator[None]:
        """Create and lock `work_directory`, and delete it if the block succeeds.

        Raise InputError if it holds checkpoints that were written with different options.
        """
        self.work_directory.mkdir(parents=True, exist_ok=True)
        options = json.dumps(self.build_manifest())
        options_path = self.work_directory / "options.json"
        busy_message = f"Another process is training in {self.output_directory}. Choose a new `output_directory`."
        with acquire_lock(self.work_directory / "lock", busy_message):
            if not any(self.work_directory.glob("*.pt")):
                options_path.write_text(options)
            elif options_path.read_text() != options:
                raise InputError(
                    f"{self.output_directory} holds an unfinished run with different data or options. "
                    "Choose a new `output_directory`."
                )
            try:
                yield
            except (OSError, RuntimeError) as error:
                # `torch.save` replaces an OSError with a RuntimeError.
                cause = error if isinstance(error, OSError) else error.__context__
                if not isinstance(cause, OSError) or cause.errno not in DISK_FULL_ERRNOS:
                    raise
                raise MotjusteError(
                    f"Cannot write {cause.filename or self.output_directory}: {cause.strerror}. "
                    "Free some space, and run the same command to resume."
                ) from error
        shutil.rmtree(self.work_directory)


def _parse_setting(key: str, text: str, value_type: type) -> Any:
    if value_type is str:
        return text
    with suppress(KeyError, ValueError):
        value = {"true": True, "false": False}[text.lower()] if value_type is bool else value_type(text)
        if 0 <= value < math.inf:
            return value
    raise InputError(f"The setting `{key}` must be {_SETTING_TYPE_DESCRIPTIONS[value_type]}, not {text!r:.40}.")


def _describe_input(path: Path) -> dict[str, str]:
    """Return the name and checksum of a file or a directory tree."""
    if path.is_file():
        checksum = compute_sha256(path)
    else:
        file_checksums = [compute_sha256(file_path) for file_path in sorted(path.rglob("*")) if file_path.is_file()]
        checksum = hashlib.sha256("".join(file_checksums).encode()).hexdigest()
    return {"name": path.resolve().name, "sha256": checksum}
