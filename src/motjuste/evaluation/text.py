"""A user's own running text, in any language, tokenized as an index tokenizes it."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from motjuste.errors import InputError
from motjuste.evaluation.queries import (
    SENTENCE,
    ClozeItem,
    QueryLength,
    QuerySample,
    WindowSampler,
    has_sentence_length,
    is_alphabetic_word,
    is_maskable,
    sample_without_replacement,
)
from motjuste.evaluation.search import SearchDataset
from motjuste.index.sources import CorpusFiles
from motjuste.text.sentences import find_sentence_span
from motjuste.text.tokenization import FINAL_PUNCTUATION, detokenize, tokenize_cased

_MAX_CORPUS_CHARACTERS = 50_000_000
# These exclude tables and horizontal rules, which are not sentences and would exceed the limits of a query.
_MAX_SENTENCE_TOKENS = 80
_MAX_SENTENCE_CHARACTERS = 800
_MAX_WINDOW_TOKEN_LENGTH = 80
_MAX_TOKENS_AFTER_FINAL_PUNCTUATION = 2


def sample_items(path: Path, _split: str, lengths: Sequence[QueryLength], count: int) -> QuerySample:
    """Sample uniformly over every pair of a window or sentence and a lower-case word in it."""
    sentences = [tokens for text in _read_documents(path) for tokens in _tokenize_sentences(text)]
    sampler = WindowSampler(sentences, _is_allowed_in_window)
    items_by_length = {}
    for length in lengths:
        samples = _sample_sentences(sentences, count) if length == SENTENCE else sampler.sample_windows(length, count)
        items_by_length[length] = [_create_item(tokens, mask_index) for tokens, mask_index in samples]
    return QuerySample(items_by_length)


def _create_item(tokens: list[str], mask_index: int) -> ClozeItem:
    answer = tokens[mask_index]
    before = detokenize(tokens[:mask_index])
    after = detokenize(tokens[mask_index + 1 :])
    return ClozeItem.from_text(before, answer, after, {answer: 1})


def _is_allowed_in_window(token: str) -> bool:
    """Also accept an elided word such as `l'`, although it is never masked."""
    return is_alphabetic_word(token.removesuffix("'")) and len(token) <= _MAX_WINDOW_TOKEN_LENGTH


def _read_documents(path: Path) -> Iterator[str]:
    character_count = 0
    for _, blocks in CorpusFiles([path], are_counts=False).read():
        document_blocks = []
        for block in blocks:
            character_count += len(block)
            if character_count > _MAX_CORPUS_CHARACTERS:
                raise InputError(f"`data` path {path} has over {_MAX_CORPUS_CHARACTERS:,} characters. Use a subset.")
            document_blocks.append(block)
        yield "".join(document_blocks)


def _tokenize_sentences(text: str) -> Iterator[list[str]]:
    start = 0
    while start < len(text):
        _, end = find_sentence_span(text, (start, start + 1))
        # Interning stores each distinct token once, however large the corpus is.
        yield list(map(sys.intern, tokenize_cased(text[start:end])))
        start = end


def _sample_sentences(sentences: Sequence[list[str]], count: int) -> Iterator[tuple[list[str], int]]:
    """Yield pairs of a complete sentence and the index to mask, without listing all such pairs."""
    sentences = list(filter(_is_complete_sentence, sentences))
    offsets = np.cumsum([0, *(len(_list_maskable_indices(tokens)) for tokens in sentences)])
    for flat_index in sample_without_replacement(range(offsets[-1]), count):
        sentence_index = int(offsets.searchsorted(flat_index, "right")) - 1
        tokens = sentences[sentence_index]
        yield tokens, _list_maskable_indices(tokens)[flat_index - offsets[sentence_index]]


def _list_maskable_indices(tokens: list[str]) -> list[int]:
    return [index for index, token in enumerate(tokens) if is_maskable(token)]


def _is_complete_sentence(tokens: list[str]) -> bool:
    if len(tokens) > _MAX_SENTENCE_TOKENS or sum(map(len, tokens)) > _MAX_SENTENCE_CHARACTERS:
        return False
    last_tokens = tokens[-1 - _MAX_TOKENS_AFTER_FINAL_PUNCTUATION :]
    return has_sentence_length(tokens) and not FINAL_PUNCTUATION.isdisjoint(last_tokens)


DATASET = SearchDataset(sample_items)
