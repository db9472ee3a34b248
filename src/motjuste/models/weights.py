"""Read and write a trained model's directory: a manifest, and a safetensors file for each part.

The models that ship with a language and those that `motjuste train` writes have the same format.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from safetensors import numpy as safetensors

from motjuste.errors import InputError
from motjuste.models import cache
from motjuste.models.catalog import BASE_MODELS, BaseModelSpec
from motjuste.models.merging import MergedWeights, quantize_adapter
from motjuste.utils.arrays import Tensors
from motjuste.utils.filesystem import write_atomically
from motjuste.utils.progress import track_task

type EntryBuilder = Callable[[Path, MergedWeights], None]
"""Writes the files of a cache entry into an empty directory."""

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
SIGNATURE_DIGEST_LENGTH = 8

_GRAPH_VERSION = 3
"""Part of every cache key. Increment it when `onnx_graph` or `onnx_export` writes different bytes."""
_CACHE_KEY_LENGTH = 16


@dataclass(frozen=True)
class TrainedWeights:
    """A trained model over a pinned base model. A method's subclass adds a `Tensors` field for each further part."""

    kind: ClassVar[str]
    """The name that `motjuste train` takes, which the manifest stores as `method`."""
    base: BaseModelSpec
    manifest: dict[str, Any]
    adapter: Tensors
    pruning_adapter: Tensors = field(metadata={"file_stem": "slim"})
    """Empty, or a second adapter from `motjuste train slim`, which prunes the tuned model."""

    @classmethod
    def create_empty(cls, base: BaseModelSpec) -> Self:
        """Return weights with no tensors, from which training starts."""
        return cls(base, {}, **{field_name: {} for field_name in cls._get_file_stems()})

    @classmethod
    def read(cls, directory: Path, lang: str) -> Self:
        """Read and verify the model in `directory`, which must be of this `kind` and for `lang`."""
        with _open_manifest(directory) as manifest:
            if (manifest["method"], manifest["lang"]) != (cls.kind, lang):
                raise InputError(
                    f"The model in {directory} is from `train {manifest['method']} --lang {manifest['lang']}`; "
                    f"expected one from `train {cls.kind} --lang {lang}`."
                )
            parts = {
                field_name: _read_tensors(directory, stem, manifest)
                for field_name, stem in cls._get_file_stems().items()
            }
            layers = tuple(map(int, manifest["base"]["layers"]))
            return cls(replace(BASE_MODELS[manifest["base"]["name"]], layers=layers), manifest, **parts)

    def write(self, directory: Path) -> None:
        """Write the model to `directory`, with its LoRA matrices as int8."""
        base = {key: getattr(self.base, key) for key in ("name", "repository", "revision", "layers")}
        parts = {
            stem: quantize_adapter(getattr(self, field_name)) for field_name, stem in self._get_file_stems().items()
        }
        write_model(directory, {"method": self.kind, **self.manifest, "base": base}, parts)

    @property
    def signature(self) -> str:
        """Identifies the method and its weights."""
        digest = _hash_repr(self.manifest.get("sha256"))[:SIGNATURE_DIGEST_LENGTH]
        return f"{self.kind}:{self.base.name}:{digest}"

    def get_or_build_graphs(self, build_entry: EntryBuilder, *key_parts: object, name: str = "") -> Path:
        """Call the function `get_or_build_graphs` for these weights. `name` defaults to `kind`."""
        return get_or_build_graphs(
            self.base, self.adapter, name or self.kind, build_entry, _hash_tensors(self.pruning_adapter), *key_parts
        )

    @classmethod
    def _get_file_stems(cls) -> dict[str, str]:
        """Map each tensor field to the stem of its file. The stems are part of the model format."""
        tensor_fields = (spec for spec in fields(cls) if spec.name not in ("base", "manifest"))
        return {spec.name: spec.metadata.get("file_stem", spec.name) for spec in tensor_fields}


def get_or_build_graphs(
    base: BaseModelSpec, adapter: Tensors, name: str, build_entry: EntryBuilder, *key_parts: object
) -> Path:
    """Return the cache entry `<name>-<key>`. If it is missing, download `base`, merge `adapter` and build the entry.

    `key_parts` must identify everything else that `build_entry` reads. Their `repr` goes into the key.
    """

    def fetch_and_build(directory: Path) -> None:
        from motjuste.models.download import fetch_base_model

        with track_task(f"Preparing {base.name}"):
            build_entry(directory, MergedWeights(base, fetch_base_model(base), adapter))

    key = _hash_repr((_GRAPH_VERSION, base.checksums, base.layers, _hash_tensors(adapter), key_parts))
    return cache.get_or_build_entry(base.name, f"{name}-{key[:_CACHE_KEY_LENGTH]}", fetch_and_build)


def write_model(directory: Path, manifest_fields: Mapping[str, Any], parts: Mapping[str, Tensors]) -> None:
    """Write each of `parts` as `<stem>.safetensors`, and then a manifest with their checksums.

    The manifest is written last and atomically, because it is what marks a directory as a finished model.
    """
    directory.mkdir(parents=True, exist_ok=True)
    checksums = {}
    for stem, tensors in parts.items():
        content = safetensors.save(tensors)
        (directory / f"{stem}.safetensors").write_bytes(content)
        checksums[stem] = hashlib.sha256(content).hexdigest()
    manifest = {"format": FORMAT_VERSION, **manifest_fields, "sha256": checksums}
    with write_atomically(directory / MANIFEST_FILE) as temp_path:
        temp_path.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def is_trained_model(directory: Path) -> bool:
    """Return whether `directory` has a manifest, which a plain transformers directory lacks."""
    return (directory / MANIFEST_FILE).is_file()


def read_adapter(directory: Path, method: str) -> tuple[dict[str, Any], Tensors]:
    """Return the manifest and the adapter of a model that was trained for the baseline `method`."""
    with _open_manifest(directory) as manifest:
        if manifest["method"] != method:
            raise InputError(
                f"The model in {directory} is from `train {manifest['method']}`, so the {method} method cannot use it. "
                "Choose another model."
            )
        # A missing or malformed `base` must raise here, where it is reported as a damaged manifest.
        manifest["base"] = dict(manifest["base"])
        return manifest, _read_tensors(directory, "adapter", manifest)


def read_manifest_field(directory: Path, key: Literal["method", "lang"]) -> str:
    with _open_manifest(directory) as manifest:
        return str(manifest[key])


@contextmanager
def _open_manifest(directory: Path) -> Iterator[dict[str, Any]]:
    """Yield the manifest, and raise a read or parse error in the block as an InputError that names `directory`."""
    try:
        manifest = json.loads((directory / MANIFEST_FILE).read_bytes())
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(f"The model in {directory} is from a newer motjuste. Upgrade motjuste to use it.")
        yield manifest
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"The model in {directory} is damaged or incomplete ({error}). Copy it again, or retrain it."
        ) from error


def _read_tensors(directory: Path, stem: str, manifest: Mapping[str, Any]) -> Tensors:
    """Read one part's safetensors file, and verify it against the manifest's checksum."""
    expected_checksum = manifest["sha256"][stem]
    path = directory / f"{stem}.safetensors"
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != expected_checksum:
        raise ValueError(f"{path.name} does not match its checksum")
    return safetensors.load(content)


def _hash_tensors(tensors: Tensors) -> str:
    return hashlib.sha256(b"".join(tensors[name].tobytes() for name in sorted(tensors))).hexdigest()


def _hash_repr(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
