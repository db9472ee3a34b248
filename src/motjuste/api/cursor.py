"""Find the replaceable word or the `?` wildcard at an editor's cursor."""

import re
from dataclasses import dataclass

from motjuste import languages
from motjuste.languages.detection import detect_sentence_language
from motjuste.text.document import Document
from motjuste.text.normalization import NormalizedSentence
from motjuste.text.sentences import find_sentence_span
from motjuste.text.tokenization import is_word, iter_replaceable_words, tokenize_cased
from motjuste.types import Edit, Span

_CONTEXT_TOKEN_COUNT = 12
_PLACEHOLDER = "0"
"""Replaces the wildcard during sentence splitting, where a question mark would end the sentence."""
_STANDALONE_PLACEHOLDER = re.compile(rf"(?<![^\s(\[\"'«]){_PLACEHOLDER}(?![^\s.,;:!?)\]\"»])")
_SENTENCE_CONTINUATION = re.compile(r" ?[a-zà-ÿ.,;]")


def find_word_at(text: str, offset: int, lang: str | None = None) -> Span | None:
    """Return the span of the prose word that contains or ends at `offset`, as `suggest_all` would list it."""
    sentence = NormalizedSentence(text, find_sentence_span(text, (max(0, offset - 1), min(len(text), offset + 1))))
    for (start, end), (source_start, source_end) in iter_replaceable_words(sentence):
        if source_start <= offset <= source_end:
            word = sentence.text[start:end].lower()
            if "-" in word and (lang := lang or detect_sentence_language(sentence)):
                end -= len(word) - len(languages.load_language(lang).strip_enclitics(word))
            return sentence.to_source_span((start, end))
    return None


@dataclass(frozen=True, slots=True)
class CursorWildcard:
    """A `?` that stands where a word could."""

    query: str
    lang: str | None
    may_be_question: bool
    """Whether it may be a real question mark, in a language that puts a space before one."""
    _sentence: NormalizedSentence
    _offset: int

    def create_edit(self, word: str) -> Edit:
        """Return the edit that replaces the wildcard with `word`."""
        sentence = self._sentence
        start, end = sentence.to_source_span((self._offset, self._offset + 1))
        if not any(map(str.isalnum, sentence.text[: self._offset])):
            word = word[:1].upper() + word[1:]
        # An elided word joins the next one.
        if word.endswith("'") and sentence.source.startswith(" ", end):
            end += 1
        return Edit(start, end, sentence.source.encode_accents(word, start))


def find_wildcard_at(document: Document, offset: int, lang: str | None = None) -> CursorWildcard | None:
    """Return the wildcard that ends or starts at `offset`, with the sentence around it as a query."""
    start = document.find("?", max(0, offset - 1), offset + 1)
    if start < 0:
        return None
    span = (start, start + 1)
    document = Document(f"{document[:start]}{_PLACEHOLDER}{document[start + 1 :]}", document.markup)
    sentence = NormalizedSentence(document, find_sentence_span(document, span))
    position = sentence.to_normalized_span(span)[0]
    if not document.trim_to_prose(span) or not _STANDALONE_PLACEHOLDER.match(sentence.text, position):
        return None
    left = tokenize_cased(sentence.text[:position])[-_CONTEXT_TOKEN_COUNT:]
    right = tokenize_cased(sentence.text[position + 1 :])[:_CONTEXT_TOKEN_COUNT]
    if not any(map(is_word, left + right)):
        return None
    lang = lang or detect_sentence_language(sentence)
    has_spaced_question_mark = lang is not None and languages.load_language(lang).has_spaced_question_mark
    may_be_question = has_spaced_question_mark and not _SENTENCE_CONTINUATION.match(sentence.text, position + 1)
    query = " ".join([*map(_escape_token, left), "?", *map(_escape_token, right)])
    return CursorWildcard(query, lang, may_be_question, sentence, position)


def _escape_token(token: str) -> str:
    return token if is_word(token) else f"\\{token}"
