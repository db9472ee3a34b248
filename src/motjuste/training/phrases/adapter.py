"""Fine-tune a masked language model on sentence fragments, with one mask for each whole word."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import override

import numpy as np
import torch

from motjuste.models.catalog import BaseModelSpec
from motjuste.models.pretrained import enable_autocast
from motjuste.phrases.masked_lm.vocabulary import RARE_COLUMN, PhraseTokenizer, SearchVocabulary
from motjuste.phrases.masked_lm.weights import COLUMN_BIAS_KEY, MULTI_TOKEN_ROWS_KEY
from motjuste.training.loop import create_batches
from motjuste.training.lora import CalibrationPass, LoraEncoder, ScaledParameter, widen_activation_ranges
from motjuste.training.phrases.corpus import MaskedWindow
from motjuste.utils.arrays import FloatArray, IntArray, Tensors

_TUNED_LAYER_COUNT = 4
_RANK = 32
_BATCH_SIZE = 128
# Adam takes steps of about the same size for every parameter. A bias needs larger steps, and an embedding smaller ones.
_BIAS_SCALE = 3.0
_ROW_SCALE = 0.5
_INITIAL_RARE_COLUMN_BIAS = 8
_BIAS_INITIALIZATION_ITERATIONS = 3
_CALIBRATION_WINDOW_COUNT = 300


class SearchEncoder(LoraEncoder):
    """The trainable counterpart of `MaskedModel`. A column's output embedding, or row, is the mean of its tokens'.

    The rows of the last `trainable_row_count` columns also learn an offset.
    """

    def __init__(self, base: BaseModelSpec, vocabulary: SearchVocabulary, trainable_row_count: int, seed: int) -> None:
        frozen_layer_count = len(base.layers) - _TUNED_LAYER_COUNT
        super().__init__(base, frozen_layer_count=frozen_layer_count, rank=_RANK, dropout=0, seed=seed)
        self._phrase_tokenizer = PhraseTokenizer(self.tokenizer, self.architecture.mask_token)
        words = vocabulary.words[: vocabulary.column_count]
        rows = self._average_token_rows(words, self.token_embeddings)
        self.frozen_rows, self._initial_rows = torch.split(rows, [len(rows) - trainable_row_count, trainable_row_count])
        self._initial_bias = self._average_token_rows(words, self.token_bias)
        # What is added to `_initial_bias` and to `_initial_rows`. Their names are checkpoint keys.
        self.bias = torch.nn.Parameter(torch.zeros_like(self._initial_bias))
        self.long = torch.nn.Parameter(torch.zeros_like(self._initial_rows))
        # The rare words' column starts with the mask token's row, whose logit does not reflect their frequency.
        self.bias.data[RARE_COLUMN] = _INITIAL_RARE_COLUMN_BIAS / _BIAS_SCALE

    @override
    def iter_adapter_parameters(self) -> Iterator[ScaledParameter]:
        yield from super().iter_adapter_parameters()
        yield COLUMN_BIAS_KEY, self.bias, _BIAS_SCALE
        yield MULTI_TOKEN_ROWS_KEY, self.long, _ROW_SCALE

    @torch.no_grad()
    def initialize_bias(self, windows: Sequence[MaskedWindow], log_frequencies: FloatArray, first_column: int) -> None:
        """Set the bias from `first_column` on, so that each word's mean probability matches its frequency.

        The mean of a word's token embeddings is a poor predictor of its frequency.
        """
        logits = self._compute_logits_before_learned_bias(_select_calibration_windows(windows))
        expected_log_probs = logits.new_tensor(log_frequencies[first_column : logits.shape[1]])
        for _ in range(_BIAS_INITIALIZATION_ITERATIONS):
            mean_log_probs = (logits + _BIAS_SCALE * self.bias).log_softmax(1).logsumexp(0) - np.log(len(logits))
            self.bias[first_column:] += (expected_log_probs - mean_log_probs[first_column:]) / _BIAS_SCALE

    def create_batches(self, windows: Sequence[MaskedWindow], seed: int) -> list[list[MaskedWindow]]:
        # Squaring the lengths reduces the effect of the jitter, so that batches of short phrases have no padding.
        lengths = [len(self._phrase_tokenizer.tokenize_phrase(window.phrase)[0]) ** 2 for window in windows]
        return create_batches(windows, _BATCH_SIZE, epochs=1, seed=seed, lengths=lengths)

    def compute_queries(self, windows: Sequence[MaskedWindow]) -> torch.Tensor:
        """Return the input of the output projection at each mask."""
        sequences, mask_rows, mask_positions = [], [], []
        for row, window in enumerate(windows):
            token_ids, term_starts = self._phrase_tokenizer.tokenize_phrase(window.phrase)
            sequences.append(token_ids)
            for term, start in zip(window.phrase, term_starts, strict=True):
                if term is None:
                    mask_rows.append(row)
                    mask_positions.append(start)
        return self.apply_head_transform(self.encode(sequences)[mask_rows, mask_positions])

    def compute_log_probs(self, windows: Sequence[MaskedWindow]) -> torch.Tensor:
        """Return a row of log-probabilities for each mask."""
        return (self._compute_logits_before_learned_bias(windows) + _BIAS_SCALE * self.bias).log_softmax(1)

    def create_calibration_passes(self, windows: Sequence[MaskedWindow]) -> list[CalibrationPass]:
        return [partial(self.compute_queries, [window]) for window in _select_calibration_windows(windows)]

    def export_scalable_adapter(self, windows: Sequence[MaskedWindow]) -> Tensors:
        """Export the adapter with activation ranges that also hold without it, since it also runs at half scale."""
        calibration_passes = self.create_calibration_passes(windows)
        adapter = self.export_adapter(calibration_passes)
        with self.disable_lora():
            return widen_activation_ranges(adapter, self.compute_activation_stats(calibration_passes))

    def _compute_logits_before_learned_bias(self, windows: Sequence[MaskedWindow]) -> torch.Tensor:
        queries = self.compute_queries(windows)
        with enable_autocast():
            trained_rows = self._initial_rows + _ROW_SCALE * self.long
            products = torch.cat([queries @ self.frozen_rows.T, queries @ trained_rows.T], dim=1)
        return products + self._initial_bias

    def _average_token_rows(self, words: Sequence[str], table: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self._phrase_tokenizer.average_token_rows(words, table.cpu().numpy())).to(self.device)


def compute_masked_word_loss(
    log_probs: torch.Tensor, windows: Sequence[MaskedWindow], term_columns: IntArray
) -> torch.Tensor:
    """Return the cross-entropy of each mask's fillers. `term_columns` maps the corpus's term ids to head columns."""
    fillers_by_mask: list[IntArray] = []
    mask_weights = []
    for window in windows:
        filler_count, mask_count = window.filler_ids.shape
        fillers_by_mask.extend(window.filler_ids.T)
        # A window's total weight grows with the square root of its mask count, not linearly.
        mask_weights += [(filler_count * mask_count**0.5) ** -1] * mask_count
    filler_counts = [len(fillers) for fillers in fillers_by_mask]
    rows = np.arange(len(fillers_by_mask)).repeat(filler_counts)
    filler_log_probs = log_probs[rows.tolist(), term_columns[np.concatenate(fillers_by_mask)].tolist()]
    return -filler_log_probs @ filler_log_probs.new_tensor(np.repeat(mask_weights, filler_counts)) / len(windows)


def _select_calibration_windows(windows: Sequence[MaskedWindow]) -> Sequence[MaskedWindow]:
    return windows[:: max(1, len(windows) // _CALIBRATION_WINDOW_COUNT)]
