"""The output vocabulary of the search model, and the tokenizer for its masked input."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import batched
from typing import cast

import numpy as np
from tokenizers import Tokenizer

from motjuste.models.token_windows import tokenize_word
from motjuste.text.tokenization import detokenize, is_word
from motjuste.utils.arrays import FloatArray, IntArray, Tensors, get_top_k_indices, unpack_words
from motjuste.utils.cancellation import iter_cancelable

RARE_COLUMN = 0
"""The column of the head that is shared by all the words without a column of their own."""

type MaskedPhrase = tuple[str | None, ...]
"""The terms of a phrase, with None for each mask."""

_MAX_TOKENS_PER_TERM = 5
_REGEX_CACHE_SIZE = 64
_TERM_CACHE_SIZE = 50_000
_WORDS_PER_CHUNK = 5000


class SearchVocabulary:
    """The words that the model can predict, with their unigram log-frequencies.

    The first `column_count` words are the columns of the head, and the rest are rare words. The word at `RARE_COLUMN`
    is the empty string, and its frequency is the total of all the words without a column.
    """

    def __init__(self, tensors: Tensors) -> None:
        self.words = unpack_words(tensors["words"])
        self.word_ids = dict(zip(self.words, range(len(self.words)), strict=True))
        self.column_count: int = tensors["width"].item()
        self.log_frequencies: FloatArray = tensors["log_rates"].astype(np.float32)
        self._unknown_log_frequency = float(self.log_frequencies.min()) - 1
        # Added to log-probabilities, this excludes the columns that cannot fill a wildcard, such as punctuation.
        self._non_word_penalties = np.array(
            [0 if is_word(word) else -np.inf for word in self.words[: self.column_count]], np.float32
        )
        self._get_matching_ids = lru_cache(_REGEX_CACHE_SIZE)(self._find_matching_ids)

    def get_column(self, term: str) -> int:
        word_id = self.word_ids.get(term, RARE_COLUMN)
        return word_id if word_id < self.column_count else RARE_COLUMN

    def get_log_frequency(self, term: str) -> float:
        word_id = self.word_ids.get(term)
        return self._unknown_log_frequency if word_id is None else float(self.log_frequencies[word_id])

    def get_log_prob(self, column_log_probs: FloatArray, term: str) -> float:
        """Return the log-probability of `term`. Rare words divide that of their column in proportion to frequency."""
        column = self.get_column(term)
        log_prob = float(column_log_probs[column])
        if column == RARE_COLUMN:
            log_prob += self.get_log_frequency(term) - float(self.log_frequencies[RARE_COLUMN])
        return log_prob

    def get_top_words(
        self, column_log_probs: FloatArray, regex: re.Pattern[str] | None, count: int
    ) -> list[tuple[str, float]]:
        """Return the `count` most probable words, with their log-probabilities.

        With `regex`, the candidates are the words that match it, including rare ones.
        """
        if regex is None:
            log_probs = column_log_probs + self._non_word_penalties
            top_indices = get_top_k_indices(log_probs, count)
            top_word_ids = top_indices
        else:
            word_ids = self._get_matching_ids(regex)
            rare_log_probs = (
                column_log_probs[RARE_COLUMN] + self.log_frequencies[word_ids] - self.log_frequencies[RARE_COLUMN]
            )
            has_column = word_ids < self.column_count
            log_probs = np.where(has_column, column_log_probs.take(word_ids, mode="clip"), rare_log_probs)
            top_indices = get_top_k_indices(log_probs, count)
            top_word_ids = word_ids[top_indices]
        return [
            (self.words[word_id], log_prob)
            for word_id, log_prob in zip(top_word_ids.tolist(), log_probs[top_indices].tolist(), strict=True)
        ]

    def _find_matching_ids(self, regex: re.Pattern[str]) -> IntArray:
        words = (word for chunk in iter_cancelable(self._word_chunks) for word in regex.findall(chunk))
        return np.array([self.word_ids[word] for word in words if is_word(word)], np.intp)

    @cached_property
    def _word_chunks(self) -> list[str]:
        """The words, one on each line. A regex holds the GIL until the end of its chunk."""
        return ["\n".join(words) for words in batched(self.words, _WORDS_PER_CHUNK, strict=False)]


class PhraseTokenizer:
    """Converts masked phrases to token ids. A masked term is one mask token, however many tokens the term has."""

    def __init__(self, tokenizer: Tokenizer, mask_token: str) -> None:
        self._tokenizer = tokenizer
        self._start_token_id, self._end_token_id = tokenizer.encode("").ids
        self._mask_token_ids = [cast("int", tokenizer.token_to_id(mask_token))]
        self.tokenize_term = lru_cache(_TERM_CACHE_SIZE)(self._tokenize_term)

    def _tokenize_term(self, term: str) -> list[int]:
        """Return the first tokens of `term`, or a mask if it has none."""
        return tokenize_word(self._tokenizer, term)[:_MAX_TOKENS_PER_TERM] or self._mask_token_ids

    def tokenize_phrase(self, phrase: MaskedPhrase) -> tuple[list[int], list[int]]:
        """Return the token ids of `phrase`, and the position of each term's first token."""
        token_ids = [self._start_token_id]
        term_starts = []
        for previous_term, term in zip((None, *phrase), phrase, strict=False):
            term_starts.append(len(token_ids))
            token_ids += self._mask_token_ids if term is None else self._tokenize_in_context(previous_term, term)
        return [*token_ids, self._end_token_id], term_starts

    def _tokenize_in_context(self, previous_term: str | None, term: str) -> Sequence[int]:
        """Tokenize a term that may have no space before it, as in `l'eau` or `oui,`, which can change its tokens."""
        if previous_term and (previous_term.endswith("'") or not is_word(term)):
            previous_ids = self.tokenize_term(previous_term)
            joined_ids = self.tokenize_term(detokenize([previous_term, term]))
            split_index = len(previous_ids)
            if split_index < len(joined_ids) < _MAX_TOKENS_PER_TERM and joined_ids[:split_index] == previous_ids:
                return joined_ids[split_index:]
        return self.tokenize_term(term)

    def average_token_rows(self, words: Sequence[str], table: FloatArray) -> FloatArray:
        """Return, for each word, the mean of its tokens' rows in `table`, such as the base model's embeddings."""
        return np.array([table[self.tokenize_term(word)].mean(0) for word in words])
