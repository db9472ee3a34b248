"""A source text with its markup, parsed lazily, one passage at a time.

A passage is a paragraph with the lines that are indented under it. Only the passages that a request touches are parsed.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Self, override

from motjuste.errors import InputError
from motjuste.text.markup.blocks import find_definitions, find_non_prose_blocks, get_line_prefix
from motjuste.text.markup.detection import (
    LATEX,
    MARKDOWN,
    RST,
    TYPST,
    UnsupportedMarkupError,
    detect_markup,
    validate_markup,
)
from motjuste.text.markup.literals import add_token_marks, find_literal_marks
from motjuste.text.markup.marks import BREAK, INVISIBLE, OPAQUE, OPAQUE_PLACEHOLDER, Mark, merge_marks
from motjuste.types import Span, replace_spans

_CHUNK_LENGTH = 4000
"""Passage boundaries are found and cached for each chunk of this many characters."""
_PARAGRAPH_BOUNDARY = re.compile(r"\n[ \t\r]{0,50}\n(?=\S)")
_FALLBACK_BOUNDARIES = [
    re.compile(pattern)
    for pattern in (r"(?:[.!?][ \r]*\n|\n(?=[-*+|] |\\item))(?=\S)", r"[.!?]\s+(?=[A-Z])", r"\n", r"\s", "")
]
"""A chunk with no paragraph boundary is split at the first of these patterns that matches in it."""
# Starting with a character class lets the regex engine skip ahead.
_MARKDOWN_PREFILTER = re.compile(
    r"""[`|{\\*$_@~<\]\[\n] (?: (?<=[`|{\\]) | (?<=[*$])\S | (?<=\W[_@])\S | (?<=~)~ | (?<=<)[\w/!?] | (?<=\])[(\[:]
        | (?<=\[)[\[^] | (?<=\n)\ufeff?[ \t]*+(?:[-*+]\s|[>\#]|===|---|!!!|\?\?\?) )""",
    re.VERBOSE,
)
_KNOWN_MARKDOWN_PREFILTER = re.compile(r"^(?: {4}| *\t|[:(]|///)|[\[<^]|%%|::", re.MULTILINE)
_TAB_WIDTH = 4
_ACCENTED_LETTER = re.compile("[À-ÖØ-öø-ſ]")
_ACCENT_CONTEXT_LENGTH = 1000
"""The characters on each side of an edit that show how the document writes accents."""


class Document(str):
    """A string with its `markup`: "latex", "markdown", "mdx", "rst" or "typst". If None, it is detected.

    A markup that has no parser, such as Org, raises InputError.
    """

    markup: str | None
    lf_text: str
    """The text, with LF in place of CR if its lines end in CR alone. Offsets are unchanged."""
    sentence_boundary_cache: dict[Span, list[int]]
    """The sentence boundaries of each window that `find_sentence_span` has split."""
    _passage_boundary_cache: dict[int, list[int]]

    def __new__(cls, text: str, markup: str | None = None) -> Self:
        if not isinstance(text, str):
            raise InputError(f"`text` must be a string, not {type(text).__name__}.")
        self = super().__new__(cls, text)
        self.lf_text = text if "\n" in text else text.replace("\r", "\n")
        if markup is None:
            markup = detect_markup(self.lf_text)
        self.markup = None if markup is None else validate_markup(markup)
        self.sentence_boundary_cache = {}
        self._passage_boundary_cache = {}
        return self

    @staticmethod
    def from_text(text: str) -> Document:
        """Return `text` as a Document. Recent ones are cached, so repeated requests share their parsed passages."""
        return text if isinstance(text, Document) else _get_cached_document(text)

    def iter_marks(self, start: int, end: int) -> Iterator[Mark]:
        """Yield, in order, the marks that overlap `[start:end]`."""
        passage_end = start
        while passage_end < min(end, len(self)):
            passage_start, passage_end, marks = self._get_passage(passage_end)
            first_index = bisect_right(marks, start - passage_start, key=lambda mark: mark.end)
            for mark in marks[first_index:]:
                if passage_start + mark.start >= end:
                    return
                yield mark.shift_by(passage_start)

    def trim_to_prose(self, span: Span) -> Span | None:
        """Return `span` without the invisible markup at its ends, or None if replacing it would damage a mark."""
        start, end = span
        marks = list(self.iter_marks(start, end))
        while marks and marks[0].replacement == INVISIBLE and marks[0].start <= start:
            start = marks.pop(0).end
        while marks and marks[-1].replacement == INVISIBLE and marks[-1].end >= end:
            end = marks.pop().start
        damages_mark = any(mark.hides_source or mark.start < start or mark.end > end for mark in marks)
        return None if damages_mark or not self[start:end].strip() else (start, end)

    def encode_accents(self, text: str, offset: int) -> str:
        """Write the accents of `text` as LaTeX macros, if the document uses only macros for accents near `offset`."""
        if text.isascii() or self.markup != LATEX:
            return text
        start, end = max(0, offset - _ACCENT_CONTEXT_LENGTH), offset + _ACCENT_CONTEXT_LENGTH
        if _ACCENTED_LETTER.search(self, start, end):
            return text
        if not any(_ACCENTED_LETTER.match(mark.replacement) for mark in self.iter_marks(start, end)):
            return text
        from motjuste.text.markup import latex

        return latex.encode_accents(text)

    @cached_property
    def _non_prose_blocks(self) -> list[Span]:
        return find_non_prose_blocks(self.lf_text, self.markup)

    @cached_property
    def _definitions(self) -> frozenset[str]:
        return find_definitions(self.lf_text, self.markup)

    @cached_property
    def _typst_boundaries(self) -> list[int]:
        """Typst's constructs nest, so its passages are found by its parser and not by a regex."""
        from motjuste.text.markup import typst

        return typst.find_passage_boundaries(self.lf_text)

    def _get_passage(self, offset: int) -> tuple[int, int, list[Mark]]:
        """Return the start and end of the passage that contains `offset`, and its marks, relative to its start."""
        if self.markup == TYPST:
            index = bisect_right(self._typst_boundaries, offset)
            start, end = self._typst_boundaries[index - 1 : index + 1]
            return start, end, _parse_passage(self[start:end], TYPST, frozenset())

        blocks = self._non_prose_blocks
        next_block_index = bisect_left(blocks, (offset + 1, 0))
        block_start, block_end = blocks[next_block_index - 1] if next_block_index else (0, 0)
        if offset < block_end:
            return block_start, block_end, [Mark(0, block_end - block_start, BREAK)]

        next_block_start = blocks[next_block_index][0] if next_block_index < len(blocks) else len(self)
        chunk_index = offset // _CHUNK_LENGTH
        start, end = block_end, next_block_start
        for index in range(max(0, chunk_index - 1), chunk_index + 2):
            boundaries = self._get_passage_boundaries(index)
            position = bisect_right(boundaries, offset)
            start = max([start, *boundaries[position - 1 : position]])
            end = min([end, *boundaries[position : position + 1]])
        if self.markup == MARKDOWN and start == block_end and (indent := get_line_prefix(self.lf_text, block_start)):
            return start, end, self._parse_nested_passage(self[start:end], len(indent.expandtabs(_TAB_WIDTH)))
        return start, end, _parse_passage(self[start:end], self.markup, self._definitions)

    def _parse_nested_passage(self, passage: str, indent_width: int) -> list[Mark]:
        """Parse the Markdown that follows a fenced block in a list item, where only a deeper indent means code.

        List markers of the same total width stand for the containers, which open in an earlier passage.
        """
        markers = ("+ " * (indent_width // len("+ "))).ljust(indent_width)
        prefix = f"{markers}{OPAQUE_PLACEHOLDER}\n"
        marks = (mark.shift_by(-len(prefix)) for mark in _parse_passage(prefix + passage, MARKDOWN, self._definitions))
        return [mark._replace(start=max(0, mark.start)) for mark in marks if mark.end > 0]

    def _get_passage_boundaries(self, chunk_index: int) -> list[int]:
        if chunk_index not in self._passage_boundary_cache:
            start, end = chunk_index * _CHUNK_LENGTH, (chunk_index + 1) * _CHUNK_LENGTH
            boundaries = [match.end() for match in _PARAGRAPH_BOUNDARY.finditer(self.lf_text, start, end)]
            if not boundaries and start > 0 and end < len(self):
                matches = (pattern.search(self.lf_text, start, end - 1) for pattern in _FALLBACK_BOUNDARIES)
                boundaries = [next(match.end() for match in matches if match)]
            self._passage_boundary_cache[chunk_index] = boundaries
        return self._passage_boundary_cache[chunk_index]


class DocumentExcerpt(Document):
    """A part of a document, with the marks that it has in the whole: a line of a code block stays code."""

    _marks: list[Mark]

    @classmethod
    def from_span(cls, document: Document, span: Span) -> Self:
        start, end = span
        excerpt = cls(document[start:end], document.markup)
        excerpt._marks = []
        for mark in document.iter_marks(start, end):
            clipped_start, clipped_end = max(mark.start, start), min(mark.end, end)
            is_clipped = (clipped_start, clipped_end) != (mark.start, mark.end)
            # Half of a word that is hyphenated at a line end is not a word.
            replacement = OPAQUE if is_clipped and not mark.hides_source else mark.replacement
            excerpt._marks.append(Mark(clipped_start - start, clipped_end - start, replacement))
        return excerpt

    def __getnewargs__(self) -> tuple[str, str | None]:  # type: ignore[override]
        """Pass `markup` when unpickling, since detection could refuse a line that quotes another markup."""
        return str(self), self.markup

    @override
    def _get_passage(self, offset: int) -> tuple[int, int, list[Mark]]:
        return 0, len(self), self._marks


_get_cached_document = lru_cache(maxsize=4)(Document)


def strip_markup(text: str, markup: str | None = None) -> str:
    """Return `text` with each mark replaced, and a blank line for each BREAK.

    A text whose markup has no parser is returned unchanged: the result is only read, so no code can be damaged.
    """
    marks: Iterable[Mark]
    if markup is None and len(text) < _CHUNK_LENGTH:
        marks = _parse_passage(text, None, frozenset())
    else:
        try:
            marks = Document(text, markup).iter_marks(0, len(text))
        except UnsupportedMarkupError:
            return text
    return replace_spans(text, marks).replace(BREAK, "\n\n")


@lru_cache(maxsize=256)
def _parse_passage(passage: str, markup: str | None, definitions: frozenset[str]) -> list[Mark]:
    """Return the sorted, disjoint marks of a passage."""
    text = passage.replace("\r\n", " \n").replace("\r", "\n")
    literal_marks = find_literal_marks(passage)
    markup_marks = _find_markup_marks(text, markup, definitions, literal_marks)
    return add_token_marks(text, merge_marks([*markup_marks, *literal_marks]))


def _find_markup_marks(
    text: str, markup: str | None, definitions: frozenset[str], literal_marks: list[Mark]
) -> Iterable[Mark]:
    """Run the parser for `markup`, which is imported only if the passage needs it."""
    if markup == TYPST:
        from motjuste.text.markup import typst

        return typst.find_marks(text)
    if markup == RST:
        from motjuste.text.markup import rst

        return rst.find_marks(text, definitions)
    # URLs and email addresses are masked, so that the parser does not take their characters for markup.
    masks = (
        Mark(start, end, OPAQUE_PLACEHOLDER * (end - start))
        for start, end, replacement in literal_marks
        if replacement == OPAQUE
    )
    text = replace_spans(text, masks)
    if markup == LATEX or (not markup and ("\\" in text or "%" in text) and detect_markup(text) == LATEX):
        from motjuste.text.markup import latex

        return latex.find_marks(text, definitions if markup else frozenset())
    if _MARKDOWN_PREFILTER.search(f"\n{text}") or (markup and _KNOWN_MARKDOWN_PREFILTER.search(text)):
        from motjuste.text.markup import markdown

        return markdown.find_marks(text, definitions, markup)
    return []
