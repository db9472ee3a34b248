"""Select the words that get a column of the head, and the rarer words that only patterns can match."""

import re
from collections.abc import Callable

import numpy as np

from motjuste.phrases.masked_lm.vocabulary import SearchVocabulary
from motjuste.text.tokenization import is_word
from motjuste.training.phrases.corpus import Corpus
from motjuste.utils.arrays import Tensors, pack_words

MIN_COLUMN_COUNT = 15_000
"""A multilingual tokenizer has few single-token words of any one language, so multi-token words fill the head."""

_TRAINABLE_ROW_COUNT = 600
_EXTENDED_TRAINABLE_ROW_COUNT = 1200
"""Used if the single-token words fall short of MIN_COLUMN_COUNT by at least this many."""
_MAX_RARE_WORD_COUNT = 50_000
_MIN_TERM_COUNT = 3
_MIN_RARE_COLUMN_FREQUENCY = 1e-4
_WORD_PATTERN = re.compile(r"[^\W\d_]{2,}(?:['-][^\W\d_]+)*|[aiàyô]|i'\w+|\w+'")


def build_vocabulary(
    corpus: Corpus, is_single_token: Callable[[str], bool], previous: SearchVocabulary | None
) -> tuple[Tensors, int]:
    """Return the tensors of a `SearchVocabulary`, and how many new columns at its end have trainable embeddings.

    The columns of `previous` keep their indices, and its frequencies are averaged with those of `corpus`.
    """
    frequencies = dict(zip(corpus.terms, corpus.term_frequencies.tolist(), strict=True))
    corpus_terms = _list_frequent_terms(corpus, is_single_token)
    if previous:
        for word, frequency in zip(previous.words, np.exp(previous.log_frequencies).tolist(), strict=True):
            frequencies[word] = (frequencies.get(word, 0) + frequency) / 2
        columns = previous.words[: previous.column_count]
        column_shortfall = 0
    else:
        # The empty word is the column that all rare words share.
        columns = ["", *filter(is_single_token, corpus_terms)]
        column_shortfall = max(0, MIN_COLUMN_COUNT - len(columns))

    is_extended = column_shortfall >= _EXTENDED_TRAINABLE_ROW_COUNT
    max_trainable_count = _EXTENDED_TRAINABLE_ROW_COUNT if is_extended else _TRAINABLE_ROW_COUNT
    new_columns = _exclude_words(corpus_terms, columns)[: max(max_trainable_count, column_shortfall)]
    # Only the most frequent occur often enough to train an embedding. The rest keep the mean of their tokens'.
    trainable_columns = new_columns[:max_trainable_count]
    columns += new_columns[max_trainable_count:] + trainable_columns

    total_frequency = sum(frequency for term, frequency in frequencies.items() if term)
    column_frequency = sum(frequencies[term] for term in columns[1:])
    frequencies[""] = max(_MIN_RARE_COLUMN_FREQUENCY, total_frequency - column_frequency)
    known_words = list(dict.fromkeys(corpus_terms + (previous.words if previous else [])))
    words = columns + _exclude_words(known_words, columns)[:_MAX_RARE_WORD_COUNT]
    tensors: Tensors = {
        "words": pack_words(words),
        "width": np.array([len(columns)], np.int32),
        "log_rates": np.log([frequencies[word] for word in words]).astype(np.float16),
    }
    return tensors, len(trainable_columns)


def _list_frequent_terms(corpus: Corpus, is_single_token: Callable[[str], bool]) -> list[str]:
    """Return the corpus's well-formed words and single-token non-words, by descending frequency."""
    term_ids = np.argsort(-corpus.term_frequencies, kind="stable")
    terms = corpus.decode(term_ids[corpus.term_counts[term_ids] >= _MIN_TERM_COUNT])
    return [
        term
        for term in terms
        if _WORD_PATTERN.fullmatch(term) or (term and not is_word(term) and is_single_token(term))
    ]


def _exclude_words(words: list[str], excluded_words: list[str]) -> list[str]:
    excluded = set(excluded_words)
    return [word for word in words if word not in excluded]
