"""Tokenize a sentence, and build the token sequences that an encoder takes for a target span."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

import numpy as np
from tokenizers import Tokenizer

from motjuste.types import Span
from motjuste.utils.arrays import FloatArray

type TokenIds = tuple[int, ...]

_WINDOW_STRIDE = 64
"""The step between windows, and the least context that one has on each side of the target's first token."""
_WINDOW_SIZE = 3 * _WINDOW_STRIDE
"""A longer sentence is encoded in windows."""
_MAX_WINDOW_SIZE = 500
"""A window grows to cover a long target, but stays below the encoders' 512 positions."""
_MAX_TARGET_TOKENS = _MAX_WINDOW_SIZE - 2 * _WINDOW_STRIDE
_MAX_WORD_TOKENS = 16
_PAIR_CONTEXT_TOKENS = 16


class TokenizedSentence:
    """A sentence's token ids, with their character offsets. Its `len` includes the two special tokens."""

    def __init__(self, tokenizer: Tokenizer, sentence: str) -> None:
        # With a leading space, the first word has the tokens that it would have anywhere else.
        encoding = tokenizer.encode(f" {sentence}")
        self._bos_id, *self._token_ids, self._eos_id = encoding.ids
        offsets = encoding.offsets[1:-1]
        self._start_offsets = [start - 1 for start, _ in offsets]
        self._end_offsets = [end - 1 for _, end in offsets]
        self.full_window: TokenIds | None = tuple(encoding.ids) if len(self._token_ids) <= _WINDOW_SIZE else None
        """The window for every span, or None if the sentence is longer than one window."""

    def __len__(self) -> int:
        return len(self._token_ids) + 2

    def get_window(self, span: Span) -> tuple[TokenIds, slice]:
        """Return the tokens to encode for a character span, special tokens included, and the span's slice of them.

        Nearby spans get the same window, and so can share a forward pass.
        """
        target_start = bisect_right(self._end_offsets, span[0])
        target_end = bisect_left(self._start_offsets, span[1])
        target_end = min(max(target_end, target_start + 1), target_start + _MAX_TARGET_TOKENS)
        aligned_start = (target_start // _WINDOW_STRIDE - 1) * _WINDOW_STRIDE
        window_start = max(0, min(aligned_start, len(self._token_ids) - _WINDOW_SIZE))
        window_end = max(window_start + _WINDOW_SIZE, target_end)
        window = self.full_window or (self._bos_id, *self._token_ids[window_start:window_end], self._eos_id)
        shift = 1 - window_start  # The window opens with a special token.
        return window, slice(target_start + shift, target_end + shift)


class SubstitutedContexts:
    """The context of a span, `context_size` tokens on each side, around the original word and each of `words`."""

    def __init__(
        self, tokenizer: Tokenizer, sentence: str, span: Span, words: Sequence[str], context_size: int
    ) -> None:
        window, target = TokenizedSentence(tokenizer, sentence).get_window(span)
        left, right = _get_context_tokens(window, target, context_size)
        bos_id, eos_id = window[0], window[-1]
        self.before = (bos_id, *left)
        self.after = (*right, eos_id)
        # Pooling needs at least one token, and some tokenizers drop a word that holds only control characters.
        substitutes = [tokenize_word(tokenizer, word) or [eos_id] for word in words]
        self.words = [token_ids[:_MAX_WORD_TOKENS] for token_ids in (window[target], *substitutes)]
        """The tokens of the original word, and then of each substitute."""
        self.sequences = [(*self.before, *token_ids, *self.after) for token_ids in self.words]

    def pool_word_states(self, states: FloatArray) -> FloatArray:
        """Return the mean of one sequence's hidden states over its word's tokens."""
        mean: FloatArray = states[len(self.before) : -len(self.after)].mean(0)
        return mean

    def get_context_states(self, states: FloatArray) -> FloatArray:
        """Return one sequence's hidden states without its word's tokens."""
        return np.concatenate([states[: len(self.before)], states[-len(self.after) :]])


def build_masked_pair(window: TokenIds, target: slice, mask_id: int) -> tuple[TokenIds, int]:
    """Return a sentence pair, the target in its context and then a copy with it masked, and the mask's index."""
    left, right = _get_context_tokens(window, target, _PAIR_CONTEXT_TOKENS)
    bos_id, eos_id = window[0], window[-1]
    original = (*left, *window[target][:_MAX_WORD_TOKENS], *right)
    before_mask = (bos_id, *original, eos_id, eos_id, *left)
    return (*before_mask, mask_id, *right, eos_id), len(before_mask)


def tokenize_word(tokenizer: Tokenizer, word: str) -> list[int]:
    """Return the token ids that `word` has after a space, without special tokens."""
    token_ids: list[int] = tokenizer.encode(f" {word}", add_special_tokens=False).ids
    return token_ids


def tokenize_words(tokenizer: Tokenizer, words: Iterable[str]) -> list[list[int]]:
    """Return `tokenize_word` of each word, from one parallel batch."""
    encodings = tokenizer.encode_batch([f" {word}" for word in words], add_special_tokens=False)
    return [encoding.ids for encoding in encodings]


def _get_context_tokens(window: TokenIds, target: slice, context_size: int) -> tuple[TokenIds, TokenIds]:
    """Return up to `context_size` tokens from each side of `target`, without the window's special tokens."""
    return window[1 : target.start][-context_size:], window[target.stop : -1][:context_size]
