"""Normalize a sentence for a model, and map offsets between it and the source text."""

import re
import unicodedata
from bisect import bisect_left, bisect_right

from motjuste.text.document import Document
from motjuste.text.markup.marks import BREAK, OPAQUE, OPAQUE_PLACEHOLDER
from motjuste.types import Span

COMBINING_MARKS = "\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"
"""The code point ranges of combining marks, for use inside a regex character class."""

_NEEDS_NORMALIZATION = re.compile(rf"(?P<space>\s+)|.[{COMBINING_MARKS}]+|[^ -~]")
_ASCII_PUNCTUATION = str.maketrans("‘’ʼ´‛′“”‐‑", "''''''\"\"--")
_MARK_PLACEHOLDERS = {OPAQUE: OPAQUE_PLACEHOLDER, BREAK: " "}
_FORMAT_CATEGORY = "Cf"
_SPACE_CATEGORIES = ("So", "Sk", "Cc", "Cs")
"""The Unicode categories that become spaces: symbols such as emoji, control characters and surrogates."""
_UPPERCASE_LETTER = "[A-ZÀ-ÖØ-ÞŒŸ]"
_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f]")


def normalize_characters(text: str) -> str:
    """Apply NFKC, straighten quotes and hyphens, drop invisible characters, and replace symbols with spaces."""
    if text.isascii() and text.isprintable():
        return text
    characters = [
        " " if category in _SPACE_CATEGORIES else character
        for character in text.translate(_ASCII_PUNCTUATION)
        if (category := unicodedata.category(character)) != _FORMAT_CATEGORY
    ]
    return _VARIATION_SELECTOR.sub("", unicodedata.normalize("NFKC", "".join(characters)))


def normalize_word(word: str) -> str:
    """Return the lexicon key of a word or phrase: normalized, in lower case, with single spaces."""
    return " ".join(normalize_characters(word).lower().split())


class NormalizedSentence:
    """The `span` of `source` with markup removed, characters normalized and whitespace collapsed."""

    def __init__(self, source: str, span: Span) -> None:
        self.source = Document.from_text(source)
        self.span = span
        self._characters: list[str] = []
        # For each normalized character, the span of the source that it comes from.
        self._source_starts: list[int] = []
        self._source_ends: list[int] = []
        offset, end = span
        for mark in self.source.iter_marks(offset, end):
            self._append_normalized(offset, mark.start)
            replacement = _MARK_PLACEHOLDERS.get(mark.replacement) or normalize_characters(mark.replacement)
            self._append_replacement(replacement, mark.start, mark.end)
            offset = mark.end
        self._append_normalized(offset, end)
        self.cased_text = "".join(self._characters).rstrip()
        """`text` in the case of the source."""
        self.is_all_caps = self.cased_text.isupper()
        self.text = _lowercase_all_caps(self.cased_text)
        """The model's input."""

    def to_normalized_span(self, span: Span) -> Span:
        """Map a span of `source` to the span of `text` that comes from it."""
        start = bisect_right(self._source_ends, span[0])
        return start, min(bisect_left(self._source_starts, span[1]), len(self.text))

    def to_source_span(self, span: Span) -> Span:
        """Map a non-empty span of `text` to the span of `source` that it comes from."""
        return self._source_starts[span[0]], self._source_ends[span[1] - 1]

    def _append_normalized(self, start: int, end: int) -> None:
        """Append `source[start:end]`, which contains no marks."""
        offset = start
        for match in _NEEDS_NORMALIZATION.finditer(self.source, start, end):
            self._append_verbatim(offset, match.start())
            replacement = " " if match.lastgroup == "space" else normalize_characters(match[0])
            self._append_replacement(replacement, *match.span())
            offset = match.end()
        self._append_verbatim(offset, end)

    def _append_verbatim(self, start: int, end: int) -> None:
        self._characters += self.source[start:end]
        self._source_starts += range(start, end)
        self._source_ends += range(start + 1, end + 1)

    def _append_replacement(self, replacement: str, start: int, end: int) -> None:
        """Append `replacement` for `source[start:end]`, without a leading or repeated space."""
        for character in replacement:
            if character != " " or (self._characters and self._characters[-1] != " "):
                self._characters.append(character)
                self._source_starts.append(start)
                self._source_ends.append(end)


def _lowercase_all_caps(text: str) -> str:
    """Lowercase all-caps words, which a model encodes badly. In mixed-case text, short ones are kept as acronyms."""
    if text.isupper():
        pattern = rf"\b{_UPPERCASE_LETTER}{{2,}}\b|(?<=[\s'])[AÀY]\b|(?<=\s)[CDJLMNST](?=')|(?<=\w')[DMST]\b"
    else:
        pattern = rf"\b{_UPPERCASE_LETTER}{{4,}}\b"
    return re.sub(pattern, lambda match: match[0].capitalize() if match.start() == 0 else match[0].lower(), text)
