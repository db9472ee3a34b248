"""The reranker's features. Each group encodes the sentence again, with the target masked or replaced."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import cast

import numpy as np

from motjuste.languages.language import Language
from motjuste.models import runtime
from motjuste.models.catalog import BASE_MODELS
from motjuste.models.merging import MergedWeights
from motjuste.models.mlp import Features
from motjuste.models.token_windows import (
    SubstitutedContexts,
    TokenizedSentence,
    build_masked_pair,
    tokenize_word,
    tokenize_words,
)
from motjuste.models.weights import TrainedWeights, get_or_build_graphs
from motjuste.substitution.encoding import FINAL_OUTPUT, TAGGER_OUTPUT
from motjuste.substitution.fast.method import FastMethod
from motjuste.substitution.method import ScoringInput
from motjuste.types import Span
from motjuste.utils.arrays import FloatArray, IntArray, l2_normalize, log_softmax, softmax

RERANKER_FEATURES = tuple(
    """first_stage_logit is_single_token paired_target_log_probability masked_target_log_probability
    paired_single_token_log_probability masked_single_token_log_probability
    paired_first_token_log_probability masked_first_token_log_probability
    paired_mean_log_probability masked_mean_log_probability
    sentence_distance word_distance context_distance isolated_word_distance
    isolated_word_similarity context_similarity_gain log_context_token_count log_word_token_count""".split()
)
REVERSE_SUBSTITUTION_FEATURES = tuple(
    """reverse_log_probability substitute_overlap
    final_layer_distance tagger_layer_distance tagger_layer_context_distance""".split()
)
"""These follow RERANKER_FEATURES in a language that has a larger first-stage model."""

_GRAPH_VERSION = 1
"""Part of the cache keys. Increment it when a `_build_*` function writes different files."""
_TOKEN_IDS_FILE = "tokens.npy"
_MIN_LOG_PROBABILITY = -20.0
_TARGET_CACHE_SIZE = 64
_SIMILARITY_CONTEXT_TOKENS, _REVERSE_CONTEXT_TOKENS = 9, 7


class MaskedLMFeatures:
    """The log-probability of each candidate at the masked target, from the untuned base model of `weights`.

    The "paired" input is the sentence followed by its masked copy, which favors words like the target. The "masked"
    input is that copy alone, which favors any word that suits the context.
    """

    def __init__(self, language: Language, weights: TrainedWeights) -> None:
        build_entry = partial(_build_masked_lm_graphs, language=language)
        directory = weights.get_or_build_graphs(build_entry, _GRAPH_VERSION, language.lexicon_checksum, name="untuned")
        self._tokenizer = runtime.load_tokenizer(directory / runtime.TOKENIZER_FILE)
        self._encoder, self._head = runtime.OnnxEncoder(directory), runtime.OnnxHead(directory)
        self._mask_id = cast("int", self._tokenizer.token_to_id(weights.base.architecture.mask_token))
        token_ids = np.load(directory / _TOKEN_IDS_FILE)
        self._token_columns = np.full(self._tokenizer.get_vocab_size(), len(token_ids))
        self._token_columns[token_ids] = np.arange(len(token_ids))
        self._predict_cached = lru_cache(_TARGET_CACHE_SIZE)(self._predict_mask)

    def compute_features(self, sentence: str, span: Span, words: Sequence[str]) -> Features:
        log_probs, target_log_probs = self._predict_cached(sentence, span)
        columns = [self._token_columns[tokenize_word(self._tokenizer, word) or [self._mask_id]] for word in words]
        is_single_token = np.array([len(word_columns) == 1 for word_columns in columns])
        first_token = log_probs[:, [word_columns[0] for word_columns in columns]]
        mean = np.array([log_probs[:, word_columns].mean(1) for word_columns in columns]).T
        features: Features = {"is_single_token": is_single_token}
        for row, name in enumerate(("paired", "masked")):
            features[f"{name}_target_log_probability"] = target_log_probs[row]
            features[f"{name}_single_token_log_probability"] = np.where(is_single_token, first_token[row], 0)
            features[f"{name}_first_token_log_probability"] = first_token[row]
            features[f"{name}_mean_log_probability"] = mean[row]
        return features

    def _predict_mask(self, sentence: str, span: Span) -> tuple[FloatArray, FloatArray]:
        """Return, for the paired and the masked input, each column's log-probability and the target's."""
        window, target = TokenizedSentence(self._tokenizer, sentence).get_window(span)
        pair, mask_index = build_masked_pair(window, target, self._mask_id)
        copy_start = pair.index(pair[-1]) + 2
        (paired_states,), (masked_states,) = self._encoder.encode([pair, (pair[0], *pair[copy_start:])])
        mask_states = np.array([paired_states[mask_index], masked_states[mask_index - copy_start + 1]])
        log_probs = log_softmax(self._head.compute_logits(mask_states)).clip(_MIN_LOG_PROBABILITY)
        log_probs = np.pad(log_probs, ((0, 0), (0, 1)), constant_values=_MIN_LOG_PROBABILITY)
        target_log_probs = log_probs[:, self._token_columns[window[target.start]]]
        # In the paired input the target takes most of the probability, so the rest is renormalized without it.
        log_probs[0] -= np.log(1.0001 - np.exp(target_log_probs[0]))
        return log_probs, target_log_probs


def _build_masked_lm_graphs(directory: Path, merged: MergedWeights, language: Language) -> None:
    """Write the untuned encoder, and a head restricted to the tokens of the language's frequent words."""
    from motjuste.models.onnx_export import export_encoder, export_head

    untuned, lexicon = merged.scale_adapter(0), language.lexicon
    forms = np.unique(lexicon.forms[:, lexicon.zipf[: lexicon.candidate_count] > 2])
    form_tokens = tokenize_words(
        runtime.load_tokenizer(untuned.tokenizer_path), [lexicon.words[form] for form in forms]
    )
    token_ids = np.unique(list(chain.from_iterable(form_tokens)))
    np.save(directory / _TOKEN_IDS_FILE, token_ids)
    export_encoder(directory, untuned, (len(untuned.base.layers),))
    bias = untuned.get_base_tensor(untuned.architecture.head_bias)
    export_head(directory, untuned, untuned.get_word_embeddings()[token_ids], bias[token_ids])


class SentenceSimilarityFeatures:
    """How far each candidate moves a sentence encoder's embeddings from those of the original."""

    def __init__(self, language: Language) -> None:
        base = BASE_MODELS[language.sentence_encoder]
        directory = get_or_build_graphs(base, {}, "meaning", _build_sentence_encoder_graph, _GRAPH_VERSION)
        self._tokenizer = runtime.load_tokenizer(directory / runtime.TOKENIZER_FILE)
        self._encoder = runtime.OnnxEncoder(directory)

    def compute_features(self, sentence: str, span: Span, words: Sequence[str]) -> Features:
        # In each array below, row 0 is for the target and the other rows are for `words`.
        contexts = SubstitutedContexts(self._tokenizer, sentence, span, words, _SIMILARITY_CONTEXT_TOKENS)
        in_context = [states for (states,) in self._encoder.encode(contexts.sequences)]
        isolated = self._encoder.encode([(contexts.before[0], *word, contexts.after[-1]) for word in contexts.words])
        sentences = l2_normalize(np.array([states.mean(0) for states in in_context]))
        context_words = l2_normalize(np.array([contexts.get_context_states(states).mean(0) for states in in_context]))
        substitutes = l2_normalize(np.array([contexts.pool_word_states(states) for states in in_context]))
        isolated_words = l2_normalize(np.array([states.mean(0) for (states,) in isolated]))
        context_similarity = (isolated_words * context_words[0]).sum(1)
        return {
            "sentence_distance": _to_log_distance(_compare_with_first(sentences)),
            "word_distance": _to_log_distance(_compare_with_first(substitutes)),
            "context_distance": _to_log_distance(_compare_with_first(context_words)),
            "isolated_word_distance": _to_log_distance(_compare_with_first(isolated_words)),
            "isolated_word_similarity": (isolated_words[1:] * substitutes[0]).sum(1),
            "context_similarity_gain": context_similarity[1:] - context_similarity[0],
            "log_context_token_count": np.log(len(contexts.before) + len(contexts.after)),
            "log_word_token_count": np.log(list(map(len, contexts.words[1:]))),
        }


def _build_sentence_encoder_graph(directory: Path, merged: MergedWeights) -> None:
    from motjuste.models.onnx_export import export_encoder

    export_encoder(directory, merged, (len(merged.base.layers),))


def compute_reverse_substitution_features(
    method: FastMethod, sentence: str, scoring_input: ScoringInput, lemmas: IntArray, words: Sequence[str]
) -> Features:
    """Run `method` with each candidate as the target. A true synonym predicts the original word as its substitute."""
    encoder, target = method.encoder, scoring_input.target
    contexts = SubstitutedContexts(encoder.tokenizer, sentence, scoring_input.span, words, _REVERSE_CONTEXT_TOKENS)
    outputs = encoder.graph.encode(contexts.sequences)
    tagger_states = np.array([contexts.pool_word_states(output[TAGGER_OUTPUT]) for output in outputs])
    final_states = np.array([contexts.pool_word_states(output[FINAL_OUTPUT]) for output in outputs])
    context_states = np.array([contexts.get_context_states(output[TAGGER_OUTPUT])[1:] for output in outputs])
    logits, _ = method.run_head(final_states, encoder.embed_words([target.word, *words]))
    # No word may be its own substitute.
    _, target_columns = method.vocabulary.get_lemma_columns(np.array([*target.own_lemmas], np.intp), target.pos)
    candidate_indices, candidate_columns = method.vocabulary.get_lemma_columns(lemmas, target.pos)
    logits[0, target_columns] = logits[candidate_indices + 1, candidate_columns] = -np.inf
    probs = softmax(logits)
    return {
        "reverse_log_probability": np.log(probs[1:, target_columns].sum(1) + 1e-4),
        "substitute_overlap": np.sqrt(probs[1:] * probs[0]).sum(1),
        "final_layer_distance": _to_log_distance(_compare_with_first(l2_normalize(final_states))),
        "tagger_layer_distance": _to_log_distance(_compare_with_first(l2_normalize(tagger_states))),
        "tagger_layer_context_distance": _to_log_distance(_compare_with_first(l2_normalize(context_states)).mean(1)),
    }


def _compare_with_first(unit_vectors: FloatArray) -> FloatArray:
    """Return the cosine of `unit_vectors[1:]` with `unit_vectors[0]`."""
    cosines: FloatArray = (unit_vectors[1:] * unit_vectors[0]).sum(-1)
    return cosines


def _to_log_distance(cosines: FloatArray) -> FloatArray:
    distances: FloatArray = np.log(1.0005 - cosines)
    return distances
