"""Validate a text, and resolve a target (a word, a phrase or a span) to a span of it."""

import operator
import re
from collections.abc import Iterator

from motjuste.errors import InputError
from motjuste.text.document import Document
from motjuste.text.normalization import COMBINING_MARKS, NormalizedSentence, normalize_word
from motjuste.types import Span

MAX_TEXT_LENGTH = 10_000_000
MAX_TARGET_LENGTH = 200

_WORD_CHARACTER = rf"(?:[^\W_]|[{COMBINING_MARKS}])"


def validate_text(text: object) -> None:
    """Raise InputError unless `text` is a non-blank string of at most MAX_TEXT_LENGTH characters."""
    if not isinstance(text, str):
        raise InputError(f"`text` must be a string, not {type(text).__name__}.")
    if not text or text.isspace():
        raise InputError("`text` is empty. Give the sentence that contains the word.")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"`text` has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}. Split it.")


def locate_target(text: str, target: object, occurrence: int = 1) -> Span:
    """Return the span of `target` in `text`, without surrounding whitespace. `target` is a string or a span."""
    validate_text(text)
    if isinstance(target, str):
        start, end = _find_occurrence(text, target.strip(), occurrence)
    else:
        start, end = _validate_span(text, target)
    _validate_target_length(end - start)
    target_text = text[start:end]
    if target_text.isspace():
        raise InputError(f"The span [{start}, {end}] contains only whitespace. Give the span of a word.")
    return end - len(target_text.lstrip()), start + len(target_text.rstrip())


def _validate_target_length(length: int) -> None:
    if length > MAX_TARGET_LENGTH:
        raise InputError(
            f"`target` has {length:,} characters; the limit is {MAX_TARGET_LENGTH}. Choose a word or phrase."
        )


def _validate_span(text: str, span: object) -> Span:
    try:
        if not isinstance(span, list | tuple) or any(isinstance(offset, bool) for offset in span):
            raise TypeError
        start, end = map(operator.index, span)
    except TypeError, ValueError:
        raise InputError("`target` must be a word, or a span of two integers: start and end.") from None
    if not 0 <= start < end <= len(text):
        raise InputError(f"The span [{start}, {end}] is out of range: expected 0 <= start < end <= {len(text)}.")
    return start, end


def _find_occurrence(text: str, word: str, occurrence: int) -> Span:
    """Return the span of the `occurrence`-th match of `word` outside markup, counting from 1."""
    _validate_target_length(len(word))
    if not word:
        raise InputError("`target` is empty. Give a word of the text.")
    document = Document.from_text(text)
    match_count = 0
    for iter_matches in (_iter_exact_matches, _iter_normalized_matches):
        for match_count, span in enumerate(filter(document.trim_to_prose, iter_matches(document, word)), 1):
            if match_count == occurrence:
                return span
    if match_count:
        raise InputError(f"{word!r} has no occurrence {occurrence} in the text. Choose from 1 to {match_count}.")
    if any(_iter_exact_matches(text, word)):
        raise InputError(
            f"{word!r} is in markup, code or part of a word, which is never replaced. Choose a word of prose."
        )
    raise InputError(f"{word!r} is not in the text. Give a whole word or phrase, as it is written there.")


def _iter_exact_matches(text: str, word: str) -> Iterator[Span]:
    """Yield the verbatim occurrences of `word` that are not part of a longer word."""
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        adjacent_characters = text[max(0, start - 1) : start] + text[end : end + 1]
        if re.search(_WORD_CHARACTER, adjacent_characters):
            start = text.find(word, start + 1)
        else:
            yield start, end
            start = text.find(word, end)


def _iter_normalized_matches(text: str, word: str) -> Iterator[Span]:
    """Yield the occurrences of `word`, ignoring case, whitespace, apostrophe style and Unicode normalization form."""
    if normalized_word := normalize_word(word):
        normalized = NormalizedSentence(text, (0, len(text)))
        pattern = rf"(?<!{_WORD_CHARACTER}){re.escape(normalized_word)}(?!{_WORD_CHARACTER})"
        for match in re.finditer(pattern, normalized.text, re.IGNORECASE):
            yield normalized.to_source_span(match.span())
