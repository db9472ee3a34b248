"""Run the fine-tuned masked language model: hidden states, word probabilities and phrase frequencies."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cache, lru_cache, partial
from math import exp
from pathlib import Path

import numpy as np

from motjuste.models import runtime
from motjuste.models.mlp import Mlp
from motjuste.phrases.masked_lm.vocabulary import MaskedPhrase, PhraseTokenizer, SearchVocabulary
from motjuste.phrases.masked_lm.weights import (
    DEFAULT_VARIANT,
    GRAPH_VERSION,
    HALF_SCALE_VARIANT,
    PRUNED_VARIANT,
    SearchWeights,
    build_graphs,
)
from motjuste.utils.arrays import FloatArray, log_softmax
from motjuste.utils.cancellation import iter_cancelable

_MAX_FULL_SCALE_LENGTH = 5
"""The longest phrase for which the adapter is applied at full scale."""
_MODEL_CACHE_SIZE = 4


class MaskedModel:
    """One variant of the search model. `graph_directory` is the output of `build_graphs` for `weights`."""

    def __init__(self, weights: SearchWeights, graph_directory: Path) -> None:
        self.signature = weights.signature
        self.vocabulary = SearchVocabulary(weights.words)
        self.tokenizer = PhraseTokenizer(
            runtime.load_tokenizer(graph_directory / runtime.TOKENIZER_FILE), weights.base.architecture.mask_token
        )
        self._variant = DEFAULT_VARIANT
        self._has_pruned_variant = bool(weights.pruning_adapter)
        self._context_network = Mlp(weights.context)
        self._log_frequency_shift = weights.calibration["shift"].item() if weights.calibration else 0
        # The variants are shallow copies, so they share these caches.
        self._get_graphs = cache(partial(_load_graphs, graph_directory))
        self._get_top_k_model = cache(partial(runtime.ApproximateTopKModel, graph_directory))
        self._get_variant = cache(self._create_variant)

    def _create_variant(self, variant: str) -> MaskedModel:
        model = copy(self)
        model._variant = variant
        return model

    def get_pruned_variant(self) -> MaskedModel:
        """Return the pruned model, or this one if the weights have no pruning adapter."""
        return self._get_variant(PRUNED_VARIANT) if self._has_pruned_variant else self

    def get_variant_for_length(self, length: int) -> MaskedModel:
        """Return the model for a phrase of `length` terms.

        Fine-tuning helps on short fragments, but biases the model toward its corpus. A longer phrase does better with
        the adapter at half scale.
        """
        return self if length <= _MAX_FULL_SCALE_LENGTH else self._get_variant(HALF_SCALE_VARIANT)

    @property
    def supports_single_mask(self) -> bool:
        """Whether `predict_single_mask` is available. Only the pruned variant has its graph."""
        return self._variant == PRUNED_VARIANT

    def load(self) -> None:
        """Load the graphs for a short query with one wildcard. The others are loaded on first use."""
        if self.supports_single_mask:
            self._get_top_k_model()
        else:
            self._get_graphs(self._variant)

    def encode_phrases(self, phrases: Iterable[MaskedPhrase]) -> dict[MaskedPhrase, FloatArray]:
        """Return, for each phrase, the final hidden state of each term's first token."""
        encoder, _ = self._get_graphs(self._variant)
        inputs = [(phrase, *self.tokenizer.tokenize_phrase(phrase)) for phrase in dict.fromkeys(phrases)]
        states_by_phrase = {}
        for batch in iter_cancelable(runtime.batch_by_length(len(token_ids) for _, token_ids, _ in inputs)):
            batch_inputs = [inputs[index] for index in batch]
            outputs = encoder.encode([token_ids for _, token_ids, _ in batch_inputs])
            for (phrase, _, term_starts), (hidden_states,) in zip(batch_inputs, outputs, strict=True):
                states_by_phrase[phrase] = hidden_states[term_starts]
        return states_by_phrase

    def compute_log_probs(self, mask_states: Sequence[FloatArray]) -> FloatArray:
        """Return the log-probability of each column of the head, for the hidden state of each mask."""
        _, head = self._get_graphs(self._variant)
        return log_softmax(head.compute_logits(np.array(mask_states)))

    def predict_single_mask(
        self, phrases: Sequence[MaskedPhrase]
    ) -> Iterator[tuple[MaskedPhrase, FloatArray, FloatArray]]:
        """Yield each phrase, which has one mask, with the results of `encode_phrases` and `compute_log_probs`.

        The log-probabilities of improbable words are approximate.
        """
        tokenized = list(map(self.tokenizer.tokenize_phrase, phrases))
        input_ids = [token_ids for token_ids, _ in tokenized]
        mask_positions = [
            term_starts[phrase.index(None)] for phrase, (_, term_starts) in zip(phrases, tokenized, strict=True)
        ]
        for index, hidden_states, logits in self._get_top_k_model().predict_masks(input_ids, mask_positions):
            _, term_starts = tokenized[index]
            yield phrases[index], hidden_states.take(term_starts, 0), log_softmax(logits)

    def estimate_log_frequency(self, phrase: MaskedPhrase, hidden_states: FloatArray) -> float:
        """Estimate the log of the occurrences, per word of text, of `phrase` with any words at its masks.

        The chain rule would take a forward pass for each visible term. The context network is trained to predict its
        result, as a correction to each term's unigram log-frequency.
        """
        visible_terms = {position: term for position, term in enumerate(phrase) if term is not None}
        unigram_log_frequency = sum(map(self.vocabulary.get_log_frequency, visible_terms.values()))
        correction = 0.0
        if len(visible_terms) > 1:
            correction = float(self._context_network(hidden_states[list(visible_terms)]).sum())
        return unigram_log_frequency + correction + self._log_frequency_shift


def to_frequency_per_billion(log_frequency: float) -> float:
    """Convert the log of occurrences per word to occurrences per billion words."""
    return 1e9 * exp(log_frequency)


def _load_graphs(graph_directory: Path, variant: str) -> tuple[runtime.OnnxEncoder, runtime.OnnxHead]:
    return runtime.OnnxEncoder(graph_directory, variant), runtime.OnnxHead(graph_directory, variant)


@lru_cache(maxsize=_MODEL_CACHE_SIZE)
def load_masked_model(directory: Path, lang: str) -> MaskedModel:
    """Load the trained weights in `directory`. The first use downloads their base model and builds its graphs.

    The result is cached, so searchers with different indexes share it.
    """
    weights = SearchWeights.read(directory, lang)
    vocabulary_checksum = weights.manifest["sha256"]["words"]
    build = partial(build_graphs, weights=weights)
    return MaskedModel(weights, weights.get_or_build_graphs(build, GRAPH_VERSION, vocabulary_checksum))
