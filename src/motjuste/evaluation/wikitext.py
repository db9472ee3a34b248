"""WikiText (Merity, Xiong, Bradbury and Socher 2016): pre-tokenized Wikipedia articles."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from motjuste.evaluation.detokenization import detokenize_english
from motjuste.evaluation.files import find_data_file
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
from motjuste.text.tokenization import FINAL_PUNCTUATION
from motjuste.utils.text_io import read_text

_HEADING = re.compile(r"\s*= .* =\s*")
_WORD_INTERNAL_SPLIT = re.compile(r" @([-.,])@ | (?=['’][^\W\d_]|n['’]t\b)")


def sample_items(directory: Path, split: str, lengths: Sequence[QueryLength], count: int) -> QuerySample:
    """Sample uniformly over every pair of a window or sentence and a lower-case word in it."""
    lines = read_text(find_data_file(directory, f"wiki.{split}.raw*", f"wiki.{split}.tokens*")).splitlines()
    # `red @-@ tipped` and `don 't` are each rejoined into one token, so that no window starts or ends inside them.
    paragraphs = [_WORD_INTERNAL_SPLIT.sub(r"\1", line).split() for line in lines if not _HEADING.fullmatch(line)]
    sampler = WindowSampler(paragraphs, is_alphabetic_word)
    items_by_length: dict[QueryLength, list[ClozeItem]] = {}
    for length in lengths:
        if length == SENTENCE:
            items_by_length[length] = list(_sample_sentence_items(paragraphs, count))
        else:
            items_by_length[length] = [
                ClozeItem.from_window(words, mask_index, {words[mask_index]: 1})
                for words, mask_index in sampler.sample_windows(length, count)
            ]
    return QuerySample(items_by_length)


def _sample_sentence_items(paragraphs: list[list[str]], count: int) -> Iterator[ClozeItem]:
    population = [
        (tokens, mask_index)
        for paragraph in paragraphs
        for tokens in _split_sentences(paragraph)
        if has_sentence_length(tokens) and not any("<unk>" in token for token in tokens)
        for mask_index, token in enumerate(tokens)
        if is_maskable(token)
    ]
    for tokens, mask_index in sample_without_replacement(population, count):
        answer = tokens[mask_index]
        text, (start, end) = detokenize_english(
            " ".join(tokens[:mask_index]), answer, " ".join(tokens[mask_index + 1 :])
        )
        yield ClozeItem.from_text(text[:start], answer, text[end:], {answer: 1})


def _split_sentences(tokens: list[str]) -> Iterator[list[str]]:
    """Yield each run of tokens that ends in final punctuation, with the quote or parenthesis that closes it."""
    start = 0
    for index, token in enumerate(tokens):
        if token not in FINAL_PUNCTUATION:
            continue
        end = index + 1
        is_in_quotation = tokens[start:end].count('"') % 2 == 1
        closing_tokens = ('"', ")") if is_in_quotation else (")",)
        if end < len(tokens) and tokens[end] in closing_tokens:
            end += 1
        sentence_continues = end < len(tokens) and (tokens[end][0].islower() or tokens[end] in ".,;:!?")
        if not sentence_continues:
            yield tokens[start:end]
            start = end


DATASET = SearchDataset(sample_items)
