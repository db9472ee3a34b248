"""Find the passages and the marks of a Typst text.

Code is never prose, its strings included. The content blocks within it, such as `caption: [A dot]`, are.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from motjuste.text.markup import typst_lexer
from motjuste.text.markup.marks import BREAK, INVISIBLE, OPAQUE, Mark
from motjuste.types import Span

MAX_PASSAGE_LENGTH = 100_000
"""A construct that is longer than this counts as unclosed."""
MAX_UNCLOSED_COUNT = 20
"""Each unclosed construct hides its paragraph. After this many, the rest of the document is hidden."""
MAX_NESTING_DEPTH = 120
"""In lexer states, of which a call with a content block takes two. Deeper content is hidden."""

_MAX_PARAGRAPH_LENGTH = 4000
_PARAGRAPH_BOUNDARY = re.compile(r"\n[ \t\r]*+\n(?=\S)")
_LINE_BOUNDARY = re.compile(r"\n(?=\S)")
_LINE_END = re.compile(r"[ \t]*+(?:<[\w:.-]++>[ \t]*+)?(?:\n|\Z)")
_OPENER = re.compile(r"[#$`]|/\*")
_PASSAGE_CACHE_SIZE = 200_000
_passage_cache: dict[int, tuple[int, int]] = {}
"""By the hash of a paragraph: the length and the hash of the passage that it starts. Hashes keep the cache small."""

_SHORTHANDS = {"\\": " ", "~": " ", "--": "–", "---": "—", "-?": "\xad", "...": "..."}
_INVISIBLE_CONSTRUCT = re.compile(r"/\*|#(?:cite|label|index|[hv]\()")
_BLOCK_CONSTRUCT = re.compile(
    r"#(?:[({]|(?:let|set|show|if|for|while|context"
    r"|footnote|figure|heading|title|block|align|table|grid|list|enum|terms|place|todo)\b)"
)


def find_passage_boundaries(text: str) -> list[int]:
    """Return 0, each offset at which parsing can restart because no construct is open, and `len(text)`.

    Results are cached by paragraph, so after a keystroke only the changed passage is parsed.
    """
    if len(_passage_cache) > _PASSAGE_CACHE_SIZE:
        _passage_cache.clear()
    candidates = [0, *_iter_paragraph_ends(text)]
    candidate_set = set(candidates)
    boundaries = [0]
    unclosed_count = 0
    for start, paragraph_end in pairwise(candidates):
        if start < boundaries[-1]:
            continue
        key = hash(text[start:paragraph_end])
        length, passage_hash = _passage_cache.get(key, (0, None))
        end = start + length
        if passage_hash == key or (end in candidate_set and hash(text[start:end]) == passage_hash):
            boundaries.append(end)
            continue
        if end := _find_passage_end(text, start, paragraph_end, candidate_set):
            _passage_cache[key] = end - start, hash(text[start:end])
        else:
            unclosed_count += 1
            end = paragraph_end if unclosed_count < MAX_UNCLOSED_COUNT else len(text)
        boundaries.append(end)
    return boundaries


def find_marks(text: str) -> list[Mark]:
    """Return the marks of the passage `text`, which may overlap and are not sorted."""
    collector = _MarkCollector(text)
    is_closed = False
    if len(text) <= MAX_PASSAGE_LENGTH:
        for start, end, token_type, states in typst_lexer.iter_tokens(text):
            collector.add_token(start, end, token_type, states)
            is_closed = len(states) == 1
    return collector.marks if is_closed else [Mark(0, len(text), BREAK)]


def _iter_paragraph_ends(text: str) -> Iterator[int]:
    """Yield the end of each paragraph, and of each line within a very long one."""
    start = 0
    for end in [*(match.end() for match in _PARAGRAPH_BOUNDARY.finditer(text)), len(text)]:
        if end - start > _MAX_PARAGRAPH_LENGTH:
            yield from (match.end() for match in _LINE_BOUNDARY.finditer(text, start, end))
        yield end
        start = end


def _find_passage_end(text: str, start: int, paragraph_end: int, candidates: set[int]) -> int:
    """Return the first of `candidates` after `start` at which no construct is open, or 0 if there is none."""
    if not _OPENER.search(text, start, paragraph_end):
        return paragraph_end
    for offset, _, _, states in typst_lexer.iter_tokens(text[start : start + MAX_PASSAGE_LENGTH]):
        if offset and len(states) == 1 and start + offset in candidates:
            return start + offset
    return 0


@dataclass
class _Construct:
    """An expression, formula or block comment that is embedded in prose."""

    depth: int
    """The number of lexer states around it."""
    code_spans: list[Span] = field(default_factory=list)
    """Its content blocks lie between these."""

    def add_code(self, start: int, end: int) -> None:
        if self.code_spans and self.code_spans[-1][1] == start:
            start, _ = self.code_spans.pop()
        self.code_spans.append((start, end))


class _MarkCollector:
    def __init__(self, text: str) -> None:
        self.marks: list[Mark] = []
        self._text = text
        self._open_constructs: list[_Construct] = []
        self._is_in_term = False

    def add_token(self, start: int, end: int, token_type: Any, states: list[str]) -> None:
        """Process the next result of `typst_lexer.iter_tokens`."""
        while self._open_constructs and len(states) <= self._open_constructs[-1].depth:
            self._mark_construct(self._open_constructs.pop().code_spans)
        is_in_prose = (
            len(states) <= MAX_NESTING_DEPTH
            and states[-1] in typst_lexer.MARKUP_STATES
            and typst_lexer.NON_PROSE_STATES.isdisjoint(states)
        )
        if is_in_prose and token_type is not typst_lexer.CODE:
            self._mark_markup_token(start, end, token_type)
            return
        if is_in_prose and self._text[start] != "]":
            self._open_constructs.append(_Construct(len(states)))
        self._open_constructs[-1].add_code(start, end)

    def _mark_markup_token(self, start: int, end: int, token_type: Any) -> None:
        source = self._text[start:end]
        if token_type is typst_lexer.HIDDEN:
            self.marks.append(Mark(start, end, INVISIBLE))
        elif token_type is typst_lexer.LITERAL:
            self.marks.append(Mark(start, end, BREAK if self._fills_lines(start, end) else OPAQUE))
        elif token_type is typst_lexer.ESCAPE:
            self.marks.append(Mark(start, end, _decode_escape(source)))
        elif token_type is typst_lexer.SHORTHAND:
            self.marks.append(Mark(start, end, _SHORTHANDS[source]))
        elif token_type is typst_lexer.ITEM_MARKER:
            self._mark_item(start, end)
        elif source == ":" and self._is_in_term:
            self._is_in_term = False
            self.marks.append(Mark(start, end, BREAK))

    def _mark_item(self, start: int, end: int) -> None:
        """Mark the marker at `[start:end]`, and the end of its item. Only a heading cannot continue on later lines."""
        marker = self._text[start:end].lstrip()
        indent_width = end - start - len(marker)
        self._is_in_term = marker == "/"
        self.marks.append(Mark(start, end, BREAK))
        item_end = r"\n" if marker.startswith("=") else rf"\n(?![ \t]{{{indent_width + 1}}})"
        if match := re.compile(item_end).search(self._text, end):
            self.marks.append(Mark(*match.span(), BREAK))

    def _mark_construct(self, code_spans: list[Span]) -> None:
        start, end = code_spans[0]
        content_count = len(code_spans) - 1
        if content_count:
            is_inline = content_count == 1 and not _BLOCK_CONSTRUCT.match(self._text, start)
            replacement = INVISIBLE if is_inline else BREAK
        elif self._text[start] != "/" and self._fills_lines(start, end):
            replacement = BREAK
        else:
            replacement = INVISIBLE if _INVISIBLE_CONSTRUCT.match(self._text, start) else OPAQUE
        self.marks += (Mark(*span, replacement) for span in code_spans)

    def _fills_lines(self, start: int, end: int) -> bool:
        """Return whether a span starts a line and ends one, apart from a label."""
        line_start = self._text.rfind("\n", 0, start) + 1
        return not self._text[line_start:start].strip() and _LINE_END.match(self._text, end) is not None


def _decode_escape(source: str) -> str:
    r"""Return the character that `\#` or `\u{e9}` stands for."""
    if not source.startswith("\\u{"):
        return source[1:]
    code_point = int(source[len("\\u{") : -1], 16)
    return chr(code_point) if code_point <= sys.maxunicode else OPAQUE
