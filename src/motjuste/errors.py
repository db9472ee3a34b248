"""The exception classes. A message names the bad value and the remedy.

A message writes a parameter in backticks, as `max_words` or `method=hybrid`. The CLI rewrites those as its own flags,
and is the only layer that turns an exception into an exit status.
"""

from importlib.util import find_spec


class MotjusteError(Exception):
    """A failure that the caller can act on."""


class InputError(MotjusteError, ValueError):
    """The text, an option or a file that the caller gave is invalid."""


class ModelError(MotjusteError):
    """A model cannot be downloaded, built or loaded."""


_EXTRA_MODULES = {
    "train": ("torch", "transformers", "peft"),
    "web": ("fastapi", "uvicorn"),
    "lsp": ("pygls",),
    "ray": ("ray",),
    "plot": ("matplotlib",),
}


def require_extra(extra: str, feature: str) -> None:
    """Raise MotjusteError, with the install command, if the optional dependencies that `feature` needs are missing."""
    if not all(map(find_spec, _EXTRA_MODULES[extra])):
        raise MotjusteError(
            f'{feature} needs the "{extra}" extra. In a clone of motjuste, run: pip install ".[{extra}]"'
        )
