"""Train and calibrate `MaskedModel.estimate_log_frequency`, the estimate of how often a phrase occurs.

The chain rule gives a phrase's probability with one forward pass for each visible term. The context network, an MLP,
is trained to predict that result from a single pass.
"""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import smooth_l1_loss
from torch.nn.utils.rnn import pad_sequence

from motjuste.phrases.masked_lm.model import MaskedModel
from motjuste.phrases.masked_lm.vocabulary import MaskedPhrase
from motjuste.training.loop import create_batches, train_model
from motjuste.training.mlp import TrainableMlp
from motjuste.training.phrases.corpus import Corpus
from motjuste.utils.arrays import FloatArray, Tensors
from motjuste.utils.progress import track_progress

_MAX_PHRASE_LENGTH = 7
_CORRUPTION_PROBABILITY = 0.35
_ENCODING_BATCH_SIZE = 32

_LAYER_SIZES = (128, 1)
_DROPOUT = 0.1
_BATCH_SIZE = 64
_EPOCHS = 10
_LEARNING_RATE = 1e-3
_WEIGHT_DECAY = 1

_CALIBRATION_NGRAM_LENGTHS = (2, 3)
_MIN_EXPECTED_COUNT = 20
"""Calibration uses only the n-grams that the model expects more than this many times in the corpus."""


def train_context_network(
    model: MaskedModel, phrases: Sequence[MaskedPhrase], sample_count: int, seed: int, checkpoint_path: Path
) -> Tensors:
    """Train the MLP to map a term's hidden state to its chain-rule log-probability minus its log-frequency."""
    sampled_phrases = _sample_phrases(phrases, sample_count, np.random.default_rng(seed))
    term_states, log_ratios = [], []
    phrase_batches = list(batched(sampled_phrases, _ENCODING_BATCH_SIZE, strict=False))
    for batch in track_progress(phrase_batches, "Applying the chain rule"):
        states_by_phrase = model.encode_phrases(batch)
        for phrase, log_probs in zip(batch, _compute_chain_rule_log_probs(model, batch), strict=True):
            visible_terms = _get_visible_terms(phrase)
            log_frequencies = [model.vocabulary.get_log_frequency(term) for term in visible_terms.values()]
            term_states.append(torch.from_numpy(states_by_phrase[phrase][list(visible_terms)]))
            log_ratios.append(torch.from_numpy(log_probs) - torch.tensor(log_frequencies))
    mlp = TrainableMlp(torch.cat(term_states), _LAYER_SIZES, dropout=_DROPOUT, seed=seed)
    inputs = pad_sequence(term_states, batch_first=True)
    labels = pad_sequence(log_ratios, batch_first=True)
    is_padding = ~inputs.any(2)

    def compute_loss(rows: list[int]) -> torch.Tensor:
        predictions = mlp(inputs[rows])[..., 0].masked_fill(is_padding[rows], 0)
        phrase_loss = smooth_l1_loss(predictions.sum(1), labels[rows].sum(1))
        return phrase_loss + smooth_l1_loss(predictions, labels[rows])

    train_model(
        mlp,
        create_batches(range(sample_count), _BATCH_SIZE, _EPOCHS, seed),
        compute_loss,
        learning_rate=_LEARNING_RATE,
        seed=seed,
        checkpoint_path=checkpoint_path,
        weight_decay=_WEIGHT_DECAY,
    )
    return mlp.export_tensors()


def calibrate_estimates(model: MaskedModel, corpus: Corpus, sample_count: int, seed: int) -> Tensors:
    """Return the `shift`: the median of a frequent n-gram's log-frequency in `corpus` less the model's estimate."""
    rng = np.random.default_rng([seed, 1])
    residuals = []
    for length in _CALIBRATION_NGRAM_LENGTHS:
        ngrams = corpus.sample_ngrams(length, sample_count, rng)
        ngrams = ngrams[corpus.is_word[ngrams].all(1)]
        _, match_weights = corpus.sample_matches(ngrams, range(length), sample_count=1, rng=rng)
        log_frequencies = np.log(match_weights / corpus.total_word_weight)
        term_log_probs = _compute_chain_rule_log_probs(model, [corpus.decode(ngram) for ngram in ngrams])
        estimates = np.array([log_probs.sum() for log_probs in term_log_probs])
        # Selecting by the observed count would be biased toward n-grams that are overrepresented in this corpus.
        is_frequent = estimates > np.log(_MIN_EXPECTED_COUNT / len(corpus.term_ids))
        residuals += (log_frequencies - estimates)[is_frequent].tolist()
    return {"shift": np.array([np.median(residuals) if residuals else 0], np.float32)}


def _compute_chain_rule_log_probs(model: MaskedModel, phrases: Sequence[MaskedPhrase]) -> list[FloatArray]:
    """Return, for each phrase, the log-probability of each visible term given only the visible terms before it."""
    masked_inputs = [
        (phrase[:index] + (None,) * (len(phrase) - index), index)
        for phrase in phrases
        for index in _get_visible_terms(phrase)
    ]
    states_by_phrase = model.encode_phrases(masked for masked, _ in masked_inputs)
    rows = iter(model.compute_log_probs([states_by_phrase[masked][index] for masked, index in masked_inputs]))
    results: list[FloatArray] = []
    for phrase in phrases:
        log_probs = [model.vocabulary.get_log_prob(next(rows), term) for term in _get_visible_terms(phrase).values()]
        results.append(np.array(log_probs, np.float32))
    return results


def _sample_phrases(phrases: Sequence[MaskedPhrase], count: int, rng: np.random.Generator) -> list[MaskedPhrase]:
    """Sample short phrases with several visible terms. Corrupt some, since a queried phrase may never occur."""
    eligible = [
        phrase for phrase in phrases if len(phrase) <= _MAX_PHRASE_LENGTH and len(_get_visible_terms(phrase)) > 1
    ]
    sampled = [eligible[index] for index in rng.integers(len(eligible), size=count)]
    return [
        _corrupt_phrase(phrase, sampled[index - 1], rng) if rng.random() < _CORRUPTION_PROBABILITY else phrase
        for index, phrase in enumerate(sampled)
    ]


def _corrupt_phrase(phrase: MaskedPhrase, other_phrase: MaskedPhrase, rng: np.random.Generator) -> MaskedPhrase:
    """Replace a random visible term with the first visible term of `other_phrase`."""
    terms = list(phrase)
    terms[rng.choice(list(_get_visible_terms(phrase)))] = next(filter(None, other_phrase))
    return tuple(terms)


def _get_visible_terms(phrase: MaskedPhrase) -> dict[int, str]:
    return {index: term for index, term in enumerate(phrase) if term is not None}
