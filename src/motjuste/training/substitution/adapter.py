"""Fine-tune the encoder so that the hidden state of an unmasked word predicts its substitutes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple, cast, override

import numpy as np
import torch
from torch.nn import functional

from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.language import Language
from motjuste.languages.lexicon import UNKNOWN_LEMMA
from motjuste.models.catalog import BaseModelSpec
from motjuste.models.pretrained import enable_autocast
from motjuste.models.token_windows import TokenIds, TokenizedSentence, build_masked_pair, tokenize_word
from motjuste.substitution.fast.vocabulary import HeadVocabulary, build_output_embeddings
from motjuste.substitution.fast.weights import COSINE_WEIGHT_KEY
from motjuste.training.loop import create_batches
from motjuste.training.lora import CalibrationPass, LoraEncoder, ScaledParameter
from motjuste.training.substitution.examples import Example, LabeledTarget
from motjuste.utils.arrays import Tensors

MASKED_LOGIT = -50.0
"""Gives a negligible probability. Unlike -inf, it keeps the losses finite."""

_BATCH_SIZE = 16
_DROPOUT = 0.1
_OPPOSITE_LOSS_WEIGHT = 3.0
_INITIAL_COSINE_WEIGHT = 10
# Adam takes steps of about the same size for every parameter. These two need larger steps, so they are scaled up.
_BIAS_SCALE = 3.0
_COSINE_SCALE = 30.0
_CALIBRATION_WINDOW_COUNT = 128


@dataclass(frozen=True)
class TargetWindow[Target: (Example, LabeledTarget)]:
    """One input sequence, and the targets that share its forward pass, each with its range of tokens."""

    token_ids: TokenIds
    targets: list[tuple[slice, Target]]


class _LemmaCells(NamedTuple):
    """The cells of a (targets, columns) matrix that hold the forms of some lemmas of each target."""

    lemma_indices: torch.Tensor
    """For each cell, the index of its lemma among the concatenated lemmas of all the targets."""
    rows: torch.Tensor
    columns: torch.Tensor


class SubstitutionEncoder(LoraEncoder):
    """The trainable counterpart of the encoder and the head of `FastMethod`."""

    def __init__(
        self, base: BaseModelSpec, language: Language, *, frozen_layer_count: int, rank: int, seed: int
    ) -> None:
        super().__init__(base, frozen_layer_count=frozen_layer_count, rank=rank, dropout=_DROPOUT, seed=seed)
        head = build_output_embeddings(
            language, self.tokenizer, self.token_embeddings.cpu().numpy(), self.token_bias.cpu().numpy()
        )
        self.bias_token_ids = torch.from_numpy(head.bias_token_ids).to(self.device)
        self._bias_offsets = torch.from_numpy(head.bias_offsets).to(self.device)
        self._output_embeddings = torch.from_numpy(head.embeddings).to(self.device)
        self._output_norms = self._output_embeddings.norm(dim=1)
        self._vocabulary = HeadVocabulary(head.word_ids, language)
        self._lemma_embedding_count = len(head.embeddings) if language.has_lemma_head else 0
        # What is added to each token's bias, and the weight of the cosine. Their names are checkpoint keys.
        self.bias = torch.nn.Parameter(torch.zeros_like(self.token_bias))
        self.cosine = torch.nn.Parameter(torch.tensor([_INITIAL_COSINE_WEIGHT / _COSINE_SCALE], device=self.device))

    @override
    def iter_adapter_parameters(self) -> Iterator[ScaledParameter]:
        yield from super().iter_adapter_parameters()
        yield self.architecture.head_bias, self.bias, _BIAS_SCALE
        yield COSINE_WEIGHT_KEY, self.cosine, _COSINE_SCALE

    def create_batches(
        self, targets: Sequence[LabeledTarget], epochs: int, seed: int
    ) -> list[list[TargetWindow[LabeledTarget]]]:
        windows = self._group_by_window(targets)
        return create_batches(windows, _BATCH_SIZE, epochs, seed, [len(window.token_ids) for window in windows])

    def compute_log_probs(self, batch: Sequence[TargetWindow[LabeledTarget]]) -> torch.Tensor:
        """Return a row of log-probabilities for each target. The target's own forms are masked out."""
        targets = [target for window in batch for _, target in window.targets]
        input_embeddings = torch.stack([self._embed_target(target.analysis) for target in targets])
        queries = self._compute_queries(batch)
        with enable_autocast():
            embedding_products = functional.normalize(input_embeddings) @ self._output_embeddings.T
            query_products = queries @ self._output_embeddings.T
        bias = (self.token_bias + _BIAS_SCALE * self.bias)[self.bias_token_ids] + self._bias_offsets
        cosines = embedding_products / self._output_norms
        logits: torch.Tensor = query_products + bias + _COSINE_SCALE * self.cosine * cosines
        target_cells = self._find_lemma_cells(targets, [target.analysis.own_lemmas for target in targets])
        logits[target_cells.rows, target_cells.columns] = MASKED_LOGIT
        return logits.log_softmax(1)

    def compute_loss(self, batch: Sequence[TargetWindow[LabeledTarget]]) -> torch.Tensor:
        """Return the cross-entropy with the vote fractions, summing each lemma's forms, plus a penalty on opposites."""
        targets = [target for window in batch for _, target in window.targets]
        probs = self.compute_log_probs(batch).exp()

        vote_fractions = probs.new_tensor([value for target in targets for value in target.vote_fractions.values()])
        cells = self._find_lemma_cells(targets, [target.vote_fractions for target in targets])
        form_probs = probs[cells.rows, cells.columns]
        substitute_probs = torch.zeros_like(vote_fractions).index_add(0, cells.lemma_indices, form_probs)

        cells = self._find_lemma_cells(targets, [target.opposites for target in targets])
        opposite_probs = probs.new_zeros(len(targets)).index_add(0, cells.rows, probs[cells.rows, cells.columns])

        opposite_penalty = _OPPOSITE_LOSS_WEIGHT * (opposite_probs + 1e-4).sqrt().sum()
        log_likelihood = vote_fractions @ (substitute_probs + 1e-12).log()
        return (opposite_penalty - log_likelihood) / len(targets)

    def create_calibration_passes[Target: (Example, LabeledTarget)](
        self, targets: Sequence[Target]
    ) -> list[CalibrationPass]:
        return [partial(self._compute_queries, [window]) for window in self._select_calibration_windows(targets)]

    def compute_masked_pair_stats(self, examples: Sequence[Example]) -> Tensors:
        """Return the base model's activation statistics on the input of `MaskedLMFeatures`.

        That input is a sentence followed by a copy in which the target is masked.
        """
        mask_id = cast("int", self.tokenizer.token_to_id(self.architecture.mask_token))
        calibration_passes = []
        # A pair is twice as long as a window, so half as many are encoded.
        for window in self._select_calibration_windows(examples)[::2]:
            token_range, example = window.targets[0]
            token_ids, mask_index = build_masked_pair(window.token_ids, token_range, mask_id)
            masked_pair = TargetWindow(token_ids, [(slice(mask_index, mask_index + 1), example)])
            calibration_passes.append(partial(self._compute_queries, [masked_pair]))
        with self.disable_lora():
            return self.compute_activation_stats(calibration_passes)

    def _select_calibration_windows[Target: (Example, LabeledTarget)](
        self, targets: Sequence[Target]
    ) -> list[TargetWindow[Target]]:
        windows = self._group_by_window(targets)
        return windows[:: max(1, len(windows) // _CALIBRATION_WINDOW_COUNT)]

    def _group_by_window[Target: (Example, LabeledTarget)](
        self, targets: Sequence[Target]
    ) -> list[TargetWindow[Target]]:
        tokenize_sentence = lru_cache(1)(partial(TokenizedSentence, self.tokenizer))
        targets_by_window = defaultdict(list)
        for target in targets:
            token_ids, token_range = tokenize_sentence(target.sentence).get_window(target.span)
            targets_by_window[token_ids].append((token_range, target))
        return [TargetWindow(token_ids, window_targets) for token_ids, window_targets in targets_by_window.items()]

    def _compute_queries[Target: (Example, LabeledTarget)](self, batch: Sequence[TargetWindow[Target]]) -> torch.Tensor:
        """Mean-pool the hidden states of each target's tokens, and apply the head transform."""
        hidden_states = self.encode([window.token_ids for window in batch])
        locations = [(row, token_range) for row, window in enumerate(batch) for token_range, _ in window.targets]
        pooling_weights = hidden_states.new_zeros(len(locations), *hidden_states.shape[:2])
        for index, (row, token_range) in enumerate(locations):
            pooling_weights[index, row, token_range] = 1 / (token_range.stop - token_range.start)
        return self.apply_head_transform(pooling_weights.flatten(1) @ hidden_states.flatten(0, 1))

    def _embed_target(self, analysis: WordAnalysis) -> torch.Tensor:
        """Return the lemma's embedding if the head has one, or else the mean input embedding of the word's tokens."""
        if UNKNOWN_LEMMA < analysis.lemma < self._lemma_embedding_count:
            return self._output_embeddings[analysis.lemma]
        embedding: torch.Tensor = self.token_embeddings[tokenize_word(self.tokenizer, analysis.word)].mean(0)
        return embedding

    def _find_lemma_cells(
        self, targets: Sequence[LabeledTarget], lemmas_by_target: Sequence[Collection[int]]
    ) -> _LemmaCells:
        blocks = []
        lemma_offset = 0
        for row, (target, lemmas) in enumerate(zip(targets, lemmas_by_target, strict=True)):
            indices, columns = self._vocabulary.get_lemma_columns(np.array([*lemmas], np.intp), target.analysis.pos)
            blocks.append([indices + lemma_offset, np.full(len(columns), row), columns])
            lemma_offset += len(lemmas)
        return _LemmaCells(*torch.from_numpy(np.concatenate(blocks, axis=1)).to(self.device))
