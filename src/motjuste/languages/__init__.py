"""Language discovery. Each language is a subpackage, named by its code, whose `language` module defines `LANGUAGE`."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from motjuste.errors import InputError

if TYPE_CHECKING:
    from motjuste.languages.language import Language

DEFAULT_LANG = "en"

_LANGUAGE_TAG_PATTERN = re.compile(r"(?P<code>[a-z]+)(?:[-_][a-z0-9]{2,8})*")


@cache
def list_language_codes() -> list[str]:
    return sorted(path.parent.name for path in Path(__file__).parent.glob("*/language.py"))


def validate_language_code(code: object) -> str:
    """Return the supported language that `code` names, or raise InputError. `EN`, `en-US` and `en_GB` mean `en`."""
    match = _LANGUAGE_TAG_PATTERN.fullmatch(code.lower()) if isinstance(code, str) else None
    if match is None or match["code"] not in list_language_codes():
        raise InputError(f"Unknown language {code!r}. Choose from: {', '.join(list_language_codes())}.")
    return match["code"]


def get_data_directory(code: str) -> Path:
    """Return the directory that contains a language's lexicon, and a subdirectory of weights for each method."""
    return Path(__file__).parent / code / "data"


@cache
def load_language(code: str) -> Language:
    code = validate_language_code(code)
    module = import_module(f"{__name__}.{code}.language")
    language: Language = module.LANGUAGE(code)
    return language
