"""Word-level tokenization: the terms that indexes, queries and training share, and the replaceable words of a text."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from motjuste.text.document import Document
from motjuste.text.normalization import COMBINING_MARKS, NormalizedSentence, normalize_characters
from motjuste.text.sentences import find_sentence_span
from motjuste.types import Span

FINAL_PUNCTUATION = frozenset(".!?")
ELISION = r"(?i:(?:[cdjlmnst]|(?:jus|lors|puis|quoi)?qu)['’](?![bcdfgj-np-tv-xz]))"
"""The pattern of an elided French word, such as the `l'` of `l'eau`, which is a separate term."""

# `\w` excludes combining marks, among them the vowel signs of Indic scripts.
_ALPHANUMERIC_RUN = rf"[^\W_]++(?:[{COMBINING_MARKS}\u0900-\u0963\u0966-\u0dff]++[^\W_]*+)*+"
_TERM = re.compile(rf"(?<!'){ELISION}|{_ALPHANUMERIC_RUN}(?:(?:['-]|(?<=\d)[.,:](?=\d)){_ALPHANUMERIC_RUN})*+|\S")
_NON_ASCII_OR_CONTROL_RUN = re.compile(r"[^\n -~]+")
_DECOMPOSED_LETTER = re.compile(rf"[A-Za-z][{COMBINING_MARKS}]+")
_NO_SPACE_BEFORE = ".,;:!?%)]}»/'"
_NO_SPACE_AFTER = "([{«/$£€#¿¡"

_WORD = re.compile(r"[^\W_]+(?:[-'][^\W_]+)*")
# Letters only, and not part of a number, an identifier, a path, a handle or a contraction. `dog's` gives `dog`,
# and `l'eau` gives `eau`.
_REPLACEABLE_WORD = re.compile(
    r"(?<![\w@#\\])(?:(?<!\w[-'.])|(?<=\b[cdjlmnstCDJLMNST]')|(?<=[qQ]u'))(?<![./]/)"
    r"[^\W\d_]{2,}+(?:-[^\W\d_]++)*+(?![\w@]|[-.]\w|\(\)|'(?!s\b)\w)"
)
_LETTER_RUN = re.compile(r"[^\W\d_]+")

_normalize_cached = lru_cache(maxsize=4096)(normalize_characters)


def normalize_lines(text: str) -> str:
    """Apply `normalize_characters`, but keep line breaks. This is fast on text that is mostly ASCII."""
    text = _NON_ASCII_OR_CONTROL_RUN.sub(lambda match: _normalize_cached(match[0]), text)
    return text if text.isascii() else _DECOMPOSED_LETTER.sub(lambda match: _normalize_cached(match[0]), text)


def tokenize_cased(text: str) -> list[str]:
    """Split `text` into terms: words, numbers and single punctuation marks."""
    return _TERM.findall(normalize_lines(text))


def tokenize(text: str) -> list[str]:
    """Split `text` into lower-case terms."""
    return [term.lower() for term in tokenize_cased(text)]


def is_word(term: str) -> bool:
    """Return whether `term` is a word or number, which can match a wildcard, and not a punctuation mark."""
    return term[:1].isalnum()


def detokenize(terms: Iterable[str]) -> str:
    """Join `terms` with conventional spacing."""
    return detokenize_with_spans(terms)[0]


def detokenize_with_spans(terms: Iterable[str]) -> tuple[str, list[Span]]:
    """Return `detokenize(terms)`, and the span of each term in it."""
    text = ""
    spans = []
    omits_space = True
    is_inside_quotes = False
    for term in terms:
        is_quote = term == '"'
        if is_quote:
            is_inside_quotes = not is_inside_quotes
        is_closing = term in _NO_SPACE_BEFORE or (is_quote and not is_inside_quotes)
        text += term if omits_space or is_closing else f" {term}"
        spans.append((len(text) - len(term), len(text)))
        is_elided = len(term) > 1 and term[-1] == "'"
        omits_space = term in _NO_SPACE_AFTER or is_elided or (is_quote and is_inside_quotes)
    return text, spans


def find_word_spans(text: str, span: Span) -> list[Span]:
    """Return the spans of the words and numbers within `span` of `text`."""
    return [match.span() for match in _WORD.finditer(text, *span)]


def iter_replaceable_words(sentence: NormalizedSentence) -> Iterator[tuple[Span, Span]]:
    """Yield the normalized span and the source span of each word that can be replaced."""
    source = sentence.source
    has_marks = any(source.iter_marks(*sentence.span))
    for match in _REPLACEABLE_WORD.finditer(sentence.text):
        source_span = sentence.to_source_span(match.span())
        # A word that is hyphenated at a line end is not listed, since its replacement would join the lines.
        if not has_marks or (source.trim_to_prose(source_span) and "\n" not in source.lf_text[slice(*source_span)]):
            yield match.span(), source_span


def iter_sentences_with_words(text: str) -> Iterator[tuple[NormalizedSentence, list[Span]]]:
    """Yield each sentence of `text`, with the normalized spans of its replaceable words."""
    document = Document.from_text(text)
    run_starts = (match.start() for match in _LETTER_RUN.finditer(document))
    # The windows on a very long sentence overlap, so a word is listed only with the window that its offset maps to.
    for sentence_span, group in groupby(run_starts, lambda start: find_sentence_span(document, (start, start + 1))):
        sentence = NormalizedSentence(document, sentence_span)
        sentence_run_starts = set(group)
        word_spans = []
        for span, source_span in iter_replaceable_words(sentence):
            # In the source, a word may start with an accent macro and not with a letter.
            first_run = _LETTER_RUN.search(document, *source_span)
            if first_run and first_run.start() in sentence_run_starts:
                word_spans.append(span)
        yield sentence, word_spans
