"""Marks: the spans of a source text that normalization replaces, such as markup, URLs and HTML entities."""

from collections.abc import Iterable
from typing import NamedTuple

INVISIBLE = ""
"""Replaces markup that is not rendered: emphasis delimiters, a label, a comment."""
OPAQUE = "\ufffc"
"""Replaces non-prose that takes the position of a word: inline code, a formula, a URL."""
BREAK = "\u2029"
"""Replaces markup that ends a sentence: a code block, the start or end of a heading."""
OPAQUE_PLACEHOLDER = "X"
"""The letter that a model or a parser receives in place of opaque content."""


class Mark(NamedTuple):
    start: int
    end: int
    replacement: str
    """INVISIBLE, OPAQUE, BREAK, or the characters that the source encodes, such as `&` for `&amp;`."""

    @property
    def hides_source(self) -> bool:
        return self.replacement in (INVISIBLE, OPAQUE, BREAK)

    def shift_by(self, offset: int) -> Mark:
        return Mark(self.start + offset, self.end + offset, self.replacement)


def merge_marks(marks: Iterable[Mark]) -> list[Mark]:
    """Sort `marks` and remove overlaps. The earlier mark has priority, then the longer one; the other is clipped."""
    merged: list[Mark] = []
    previous_end = 0
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end)):
        if mark.end > max(previous_end, mark.start):
            merged.append(mark if mark.start >= previous_end else mark._replace(start=previous_end))
            previous_end = mark.end
    return merged


def build_braces_pattern(max_depth: int) -> str:
    """Return a pattern for balanced braces within one sentence or block.

    A match fails beyond `max_depth`, so a search of a text with many unclosed braces takes linear time.
    """
    pattern = rf"\{{[^{{}}{BREAK}]*+\}}"
    for _ in range(max_depth - 1):
        pattern = rf"\{{(?:[^{{}}{BREAK}]++|{pattern})*+\}}"
    return pattern
