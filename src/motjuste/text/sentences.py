"""Sentence splitting. Finding the sentence around a span takes constant time in the length of the text."""

import re
from bisect import bisect_left, bisect_right

from motjuste.text.document import Document
from motjuste.text.markup.marks import BREAK, Mark
from motjuste.types import Span, replace_spans

_WINDOW_STRIDE = 2000
"""Windows are aligned to multiples of this, so that nearby spans share cached boundaries."""
_WINDOW_MARGIN = 1000
_PADDING = "\u2060"
"""WORD JOINER: pads a mark's replacement to the length of its source. `_SENTENCE_BOUNDARY` skips it."""

_SENTENCE_BOUNDARY = re.compile(
    r"""(?=[.!?…\u2029\n\#<]) (?: (?P<terminator>[.!?…])
        \u2060*+ (?:["'’”»)\]*_]\u2060*+){0,4} (?P<whitespace>\s{1,50}) (?=(?:\u2060++\s*+)*+[^\sa-zà-ÿ])
    | \u2029+
    | \n [^\S\n]{0,50} (?: \n | (?=(?:[-*+•>|]|\#{1,6}|\d{1,3}[.)])\s|\\item\b) )
    | ^\#{1,6}\ [^\n]{0,300}\n
    | </(?:p|li|h[1-6]|td|th|div|title)> )""",
    re.VERBOSE | re.MULTILINE,
)
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:[A-Z]|[a-z]\.[a-z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Gen|Gov|Sen|Rep|Rev|Capt|Lt|Col|Sgt|Inc|Corp|Co|Ltd"
    r"|Figs?|Eqs?|Sec|Vol|vs|cf|al|pp?|approx|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\Z"
)
_MAX_ABBREVIATION_LENGTH = 6


def find_sentence_span(text: str, span: Span) -> Span:
    """Return the span of the sentence that contains `span`. A very long one is truncated to a window around it."""
    document = Document.from_text(text)
    aligned_start = span[0] // _WINDOW_STRIDE * _WINDOW_STRIDE
    window_start = max(0, aligned_start - _WINDOW_MARGIN)
    window_end = min(len(text), max(aligned_start + _WINDOW_STRIDE + _WINDOW_MARGIN, span[1]))
    window = window_start, window_end
    if not (boundaries := document.sentence_boundary_cache.get(window)):
        boundaries = find_sentence_boundaries(_mask_markup(document, *window))
        document.sentence_boundary_cache[window] = boundaries
    start = boundaries[bisect_right(boundaries, span[0] - window_start) - 1]
    end = boundaries[bisect_left(boundaries, span[1] - window_start)]
    return window_start + start, window_start + end


def find_sentence_boundaries(text: str) -> list[int]:
    """Return the start offset of each sentence, followed by `len(text)`."""
    matches = (match for match in _SENTENCE_BOUNDARY.finditer(text) if not _follows_abbreviation(text, match))
    return [0, *(match.end() for match in matches), len(text)]


def _mask_markup(document: Document, start: int, end: int) -> str:
    """Return `document[start:end]` with each mark replaced, and padded so that offsets are unchanged."""
    padded_marks = []
    for mark in document.iter_marks(start, end):
        mark_start, mark_end = max(start, mark.start), min(end, mark.end)
        length = mark_end - mark_start
        padding = BREAK if mark.replacement == BREAK else _PADDING
        padded_marks.append(Mark(mark_start, mark_end, mark.replacement[:length].ljust(length, padding)))
    return replace_spans(document.lf_text, padded_marks, start, end)


def _follows_abbreviation(text: str, boundary: re.Match[str]) -> bool:
    if boundary["terminator"] != "." or boundary["whitespace"].count("\n") > 1:
        return False
    period_offset = boundary.start()
    return _ABBREVIATION.search(text, max(0, period_offset - _MAX_ABBREVIATION_LENGTH), period_offset) is not None
