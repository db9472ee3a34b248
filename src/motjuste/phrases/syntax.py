"""The syntax tree of a query, its size limits, and the error for an invalid query."""

import re
from dataclasses import dataclass

from motjuste.errors import InputError

MAX_QUERY_LENGTH = 2000
MAX_PATTERN_COUNT = 1000
MAX_ORDER_SET_SIZE = 6
MAX_OPTIONAL_LETTER_COUNT = 6
MAX_SYNONYM_OPERATOR_COUNT = 20
"""Each `#word` is a request to the substitution model."""
MAX_WORD_PATTERN_COUNT = 2**MAX_OPTIONAL_LETTER_COUNT
"""A word pattern with a regex scans the vocabulary once for each combination of its optional letters."""

_EXCERPT_RADIUS = 60
"""How many characters of the query an error shows on each side of its offset."""


class QueryError(InputError):
    """An invalid query. Its string has three lines: `message`, the query, and a caret under `offset`."""

    def __init__(self, message: str, query: str, offset: int) -> None:
        super().__init__(message, query, offset)
        self.message = message
        self.query = query
        self.offset = offset

    def __str__(self) -> str:
        from rich.cells import cell_len

        start = max(0, self.offset - _EXCERPT_RADIUS)
        end = self.offset + _EXCERPT_RADIUS
        excerpt = "".join(character if character.isprintable() else " " for character in self.query[start:end])
        indent = " " * cell_len(excerpt[: self.offset - start])
        return f"{self.message}\n{excerpt}\n{indent}^"


@dataclass(frozen=True, slots=True)
class Literal:
    """Terms that match themselves. They keep the case that they have in the query."""

    terms: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Wildcard:
    """`?` or `m...d?`: any one word, or a word that `regex` matches in full.

    The regex is anchored to lines, so `findall` extracts its matches from a newline-separated vocabulary.
    """

    regex: re.Pattern[str] | None = None


@dataclass(frozen=True, slots=True)
class Spellings:
    """`colo[u]r`: a word pattern with so few matches that they are enumerated."""

    variants: tuple[Literal, ...]


@dataclass(frozen=True, slots=True)
class Star:
    """`*` or `+`: any sequence of at least `min_length` words."""

    min_length: int


@dataclass(frozen=True, slots=True)
class Synonyms:
    """`#word`: the word, or one of its substitutes."""

    word: Literal


type SetEntry = tuple[Literal | Wildcard | Spellings, ...]


@dataclass(frozen=True, slots=True)
class OptionSet:
    """`[ a b ]`: exactly one of the entries. An empty entry makes the set optional."""

    entries: tuple[SetEntry, ...]


@dataclass(frozen=True, slots=True)
class OrderSet:
    """`{ a b }`: all the entries, in any order."""

    entries: tuple[SetEntry, ...]


type QueryNode = Literal | Wildcard | Spellings | Star | Synonyms | OptionSet | OrderSet


@dataclass(frozen=True, slots=True)
class Query:
    """A parsed query."""

    text: str
    sequences: tuple[tuple[QueryNode, ...], ...]
    """The alternatives that `|` separates."""
    question_mark_error: QueryError | None = None
    """Set if the query ends in `word?`, a word pattern that may have been meant as punctuation.

    The caller raises it if the query has no results.
    """
