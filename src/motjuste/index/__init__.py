"""An n-gram index with exact counts. `motjuste.index.build` writes one, and `Index` reads it."""

from motjuste.index.reader import Index

__all__ = ["Index"]
