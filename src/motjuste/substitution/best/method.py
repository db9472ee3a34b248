"""Rank with a first-stage `FastMethod`, then rerank its top candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from motjuste.languages.language import Language
from motjuste.models.mlp import Mlp, get_feature_names, stack_features
from motjuste.substitution.best.features import (
    RERANKER_FEATURES,
    REVERSE_SUBSTITUTION_FEATURES,
    MaskedLMFeatures,
    SentenceSimilarityFeatures,
    compute_reverse_substitution_features,
)
from motjuste.substitution.encoding import EncodedSentence
from motjuste.substitution.fast.method import FastMethod, load_unpruned_fast_method
from motjuste.substitution.fast.weights import FastWeights
from motjuste.substitution.filters import get_blocked_mask
from motjuste.substitution.method import ScoredCandidates, ScoringInput
from motjuste.utils.arrays import FloatArray, IntArray, Tensors, sigmoid

FIRST_STAGE_WEIGHT_KEY = "first"
"""In the reranker's tensors: the coefficient of the first-stage logit, which is added to the MLP's output."""
ACCEPTANCE_KEY = "acceptance"
"""In the reranker's tensors: the weights and bias of a logistic regression on human judgements, if any."""

_RERANKED_CANDIDATE_COUNT = 30
_SMALL_MODEL_WEIGHT = 0.35
"""The weight of `fast`'s logits in the ensemble with the larger model's, chosen on LS07's trial set."""


@dataclass(frozen=True)
class BestWeights(FastWeights):
    """`tagger` is empty. In a language with no larger model, so is every part but `reranker`."""

    kind = "best"

    reranker: Tensors = field(metadata={"file_stem": "checker"})


@dataclass(frozen=True, slots=True)
class RerankerInput:
    """One target's first-stage result."""

    lemmas: IntArray
    logits: FloatArray
    top_indices: IntArray
    """The indices into `lemmas` of the candidates to rerank."""
    features: FloatArray
    """A row for each of those: `BestMethod.feature_names`, then the first stage's own features."""


class BestMethod:
    """In a language with no larger model, `first_stage` is `small`. Training passes an empty `reranker`."""

    def __init__(
        self,
        first_stage: FastMethod,
        small: FastMethod,
        reranker: Tensors,
        signature: str,
        small_model_weight: float = _SMALL_MODEL_WEIGHT,
    ) -> None:
        self.signature, self.tagger, self.encoders = signature, first_stage.tagger, first_stage.encoders
        self._first_stage, self._language = first_stage, first_stage.language
        self._small = None if small is first_stage else small
        self._small_model_weight = small_model_weight
        available_features = RERANKER_FEATURES + REVERSE_SUBSTITUTION_FEATURES if self._small else RERANKER_FEATURES
        self.feature_names = get_feature_names(reranker, available_features)
        self._reranker_tensors, self._reranker_mlp = reranker, Mlp(reranker)
        self._masked_lm = MaskedLMFeatures(self._language, first_stage.weights)
        self._similarity = SentenceSimilarityFeatures(self._language)

    def score_candidates(self, sentence: EncodedSentence, inputs: Sequence[ScoringInput]) -> list[ScoredCandidates]:
        results = []
        for item in self.extract_features(sentence, inputs):
            logits = item.logits
            if len(item.top_indices):
                reranked = self._compute_reranker_logits(item.features)
                # The other candidates keep their order, below the reranked ones.
                logits = logits - np.maximum(0, logits[item.top_indices].min() - reranked.min() + 1e-3)
                logits[item.top_indices] = reranked
            results.append(ScoredCandidates(item.lemmas, sigmoid(logits)))
        return results

    def extract_features(self, sentence: EncodedSentence, inputs: Sequence[ScoringInput]) -> Iterator[RerankerInput]:
        """Run the first stage on each input, and compute the reranker's features for its top candidates."""
        first_results = self._first_stage.extract_features(sentence, inputs)
        for scoring_input, (candidates, first_features) in zip(inputs, first_results, strict=True):
            lemmas, logits = candidates.lemmas, self._first_stage.compute_ranker_logits(first_features)
            if self._small and self._small_model_weight:
                (extractor,) = self._small.create_extractors(sentence, [scoring_input])
                small_logits = self._small.compute_ranker_logits(
                    self._small.build_feature_matrix(extractor, candidates)
                )
                logits += self._small_model_weight * (small_logits - logits)
            top_indices = np.argsort(-logits, kind="stable")
            if not scoring_input.among:
                is_blocked = get_blocked_mask(self._language.lexicon, scoring_input.target, lemmas[top_indices])
                top_indices = top_indices[~is_blocked][:_RERANKED_CANDIDATE_COUNT]
            features = first_features[top_indices]
            if len(top_indices):
                in_context = self._compute_context_features(sentence.text, scoring_input, lemmas, logits, top_indices)
                features = np.ascontiguousarray(np.hstack([in_context, features]))
            yield RerankerInput(lemmas, logits, top_indices, features)

    def _compute_context_features(
        self, sentence: str, scoring_input: ScoringInput, lemmas: IntArray, logits: FloatArray, indices: IntArray
    ) -> FloatArray:
        lexicon, span, among = self._language.lexicon, scoring_input.span, scoring_input.among
        words = [
            lexicon.get_form(lemma, scoring_input.target.tag)
            or (among[index].strip() if among else lexicon.words[lemma])
            for index, lemma in zip(indices.tolist(), lemmas[indices].tolist(), strict=True)
        ]
        features = {
            "first_stage_logit": logits[indices],
            **self._masked_lm.compute_features(*self._language.neutralize_article(sentence, span), words),
            **self._similarity.compute_features(sentence, span, words),
        }
        if self._small:
            features |= compute_reverse_substitution_features(
                self._small, sentence, scoring_input, lemmas[indices], words
            )
        return stack_features(features, self.feature_names, len(words))

    def _compute_reranker_logits(self, features: FloatArray) -> FloatArray:
        """The MLP picks the word that people think of first. The acceptance regression, if any, orders the rest."""
        tensors, first_stage_logits = self._reranker_tensors, features[:, self.feature_names.index("first_stage_logit")]
        mlp_logits = self._reranker_mlp(features[:, : len(self.feature_names)])[:, 0]
        elicitation_logits: FloatArray = tensors[FIRST_STAGE_WEIGHT_KEY] * first_stage_logits + mlp_logits
        if (coefficients := tensors.get(ACCEPTANCE_KEY)) is None:
            return elicitation_logits
        acceptance_logits: FloatArray = (features * coefficients[:-1]).sum(1) + coefficients[-1]
        if (top_index := elicitation_logits.argmax()) != acceptance_logits.argmax():
            acceptance_logits[top_index] = acceptance_logits.max() + 1e-3
        return acceptance_logits


def load_first_stage(small: FastMethod, weights: BestWeights | None = None) -> FastMethod:
    """Return the larger model of `weights` or of the shipped `best`, or `small` if it has none."""
    weights = weights or BestWeights.read_for_language(small.language)
    return FastMethod(small.language, weights, small.tagger) if weights.adapter else small


def load_best_method(language: Language, directory: Path | None = None) -> BestMethod:
    """Load the model in `directory`, or the shipped one."""
    weights = BestWeights.read_for_language(language, directory)
    small = load_unpruned_fast_method(language)
    return BestMethod(
        load_first_stage(small, weights), small, weights.reranker, f"{weights.signature}+{small.signature}"
    )
