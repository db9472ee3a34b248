"""Validate the options that the public classes take. Every interface goes through these functions."""

import os
import re
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Literal

from motjuste import languages
from motjuste.api.registry import MethodSpec
from motjuste.errors import InputError
from motjuste.models.catalog import BASE_MODELS
from motjuste.text.targets import MAX_TARGET_LENGTH
from motjuste.types import PARTS_OF_SPEECH

DEFAULT_TOP = 10
MAX_CANDIDATE_COUNT = 1000

_HUB_NAME_PATTERN = r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}"


def resolve_model(model: str | os.PathLike[str] | None, method: MethodSpec) -> str | Path | None:
    """Return a directory as an absolute path. Only a baseline also accepts a hub name, which stays a string."""
    if model is None or method.is_baseline:
        return resolve_model_name(model)
    directory = Path(model).expanduser().absolute()
    if not directory.is_dir():
        cause = f"{model} is only a base model" if model in BASE_MODELS else f"Unknown model {str(model)!r:.200}"
        raise InputError(f"{cause}. `model` must be a directory that `motjuste train` wrote.")
    return directory


def resolve_model_name(model: str | os.PathLike[str] | None) -> str | Path | None:
    """Return a directory as an absolute path, and a hub name as a string."""
    if model is None:
        return None
    if isinstance(model, str) and re.fullmatch(_HUB_NAME_PATTERN, model) and not Path(model).exists():
        return model
    if not str(model) or not Path(model).expanduser().is_dir():
        raise InputError(f"Unknown model {str(model)!r:.200}; expected a directory or a hub name.")
    return Path(model).expanduser().absolute()


def read_trained_model_field(model: str | Path | None, key: Literal["method", "lang"]) -> str | None:
    """Return a field of a trained model's manifest, or None for a hub name or a transformers directory."""
    if not isinstance(model, Path):
        return None
    from motjuste.models.weights import is_trained_model, read_manifest_field

    is_transformers_directory = not is_trained_model(model) and (model / "config.json").exists()
    return None if is_transformers_directory else read_manifest_field(model, key)


def resolve_language(lang: object, model: str | Path | None = None) -> str | None:
    """Return the code in `lang`, or else a trained model's language, or else None for automatic detection."""
    if lang is None:
        lang = read_trained_model_field(model, "lang")
    return None if lang is None else languages.validate_language_code(lang)


def validate_prefer(prefer: object) -> bool:
    """Return whether `prefer` asks for simpler words."""
    if prefer not in (None, "simpler"):
        raise InputError(f"Unknown preference {prefer!r:.40}. `prefer` accepts only 'simpler'.")
    return prefer is not None


def validate_pos(pos: object) -> str | None:
    if pos is None:
        return None
    if not isinstance(pos, str) or pos.upper() not in PARTS_OF_SPEECH:
        raise InputError(f"Unknown part of speech {pos!r:.40}. Choose from: {', '.join(PARTS_OF_SPEECH)}.")
    return pos.upper()


def validate_among(among: object) -> list[str]:
    """Return the distinct candidates in `among`."""
    words = list(among) if isinstance(among, Iterable) and not isinstance(among, str) else []
    if not words or not all(
        isinstance(word, str) and word.strip() and len(word) <= MAX_TARGET_LENGTH for word in words
    ):
        raise InputError(f"`among` must list words or phrases, each of 1 to {MAX_TARGET_LENGTH} characters.")
    if len(words) > MAX_CANDIDATE_COUNT:
        raise InputError(f"`among` lists {len(words):,} candidates; the limit is {MAX_CANDIDATE_COUNT:,}.")
    return list(dict.fromkeys(words))


def validate_string_list(name: str, values: Iterable[str]) -> list[str]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"`{name}` must be a list of strings, not one {type(values).__name__}.")
    return list(values)


def validate_positive_int(name: str, value: object, maximum: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"`{name}` must be a whole number from 1 up, not {value!r:.40}.")
    if maximum and int(value) > maximum:
        raise InputError(f"The limit for `{name}` is {maximum:,}, not {value!r:.40}.")
    return min(int(value), 2**31)


def validate_fraction(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"`{name}` must be a number from 0 to 1, not {value!r:.40}.")
    return float(value)
