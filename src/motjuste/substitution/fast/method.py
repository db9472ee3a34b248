"""Score candidates with the encoder's head, and rank them with an MLP over named features."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np

from motjuste.languages.language import Language
from motjuste.languages.lexicon import UNKNOWN_LEMMA
from motjuste.models import runtime
from motjuste.models.mlp import Mlp, get_feature_names, stack_features
from motjuste.substitution.encoding import FINAL_OUTPUT, EncodedSentence, SentenceEncoder, Tagger
from motjuste.substitution.fast.features import RANKER_FEATURES, Candidates, FeatureExtractor, RankerResources
from motjuste.substitution.fast.pairs import SubstitutePairs
from motjuste.substitution.fast.vocabulary import HeadVocabulary
from motjuste.substitution.fast.weights import COSINE_WEIGHT_KEY, LEMMA_EMBEDDINGS_FILE, WORD_IDS_FILE, FastWeights
from motjuste.substitution.method import ScoredCandidates, ScoringInput
from motjuste.utils.arrays import FloatArray, sigmoid

_TARGET_BATCH_SIZE = 32


class FastMethod:
    """`graph_directory` defaults to the cache entry of `weights`, and `tagger` to the one in `weights`."""

    def __init__(
        self,
        language: Language,
        weights: FastWeights,
        tagger: Tagger | None = None,
        graph_directory: Path | None = None,
    ) -> None:
        self.feature_names = get_feature_names(weights.ranker, RANKER_FEATURES)
        self.language, self.weights, self.signature = language, weights, weights.signature
        graph_directory = graph_directory or weights.get_graph_directory(language)
        self.encoder = SentenceEncoder(graph_directory)
        self.tagger = tagger or Tagger(self.encoder, weights.tagger)
        self.encoders: Sequence[SentenceEncoder] = list(dict.fromkeys([self.tagger.encoder, self.encoder]))
        self.vocabulary = HeadVocabulary(np.load(graph_directory / WORD_IDS_FILE), language)
        self._head = runtime.OnnxHead(graph_directory)
        self._cosine_weight = weights.adapter[COSINE_WEIGHT_KEY].item()
        self._ranker = Mlp(weights.ranker)
        self._resources = RankerResources(language, self.vocabulary, SubstitutePairs(weights.pairs, language.lexicon))
        self._lemma_embeddings = np.empty(0)
        if language.has_lemma_head:
            self._lemma_embeddings = np.load(graph_directory / LEMMA_EMBEDDINGS_FILE, mmap_mode="r")

    def score_candidates(self, sentence: EncodedSentence, inputs: Sequence[ScoringInput]) -> list[ScoredCandidates]:
        return [
            ScoredCandidates(candidates.lemmas, sigmoid(self.compute_ranker_logits(features)))
            for candidates, features in self.extract_features(sentence, inputs)
        ]

    def extract_features(
        self, sentence: EncodedSentence, inputs: Sequence[ScoringInput]
    ) -> Iterator[tuple[Candidates, FloatArray]]:
        """Yield each input's candidates, and their feature matrix."""
        for scoring_input, extractor in zip(inputs, self.create_extractors(sentence, inputs), strict=True):
            if scoring_input.among:
                candidates = Candidates.from_words(self.language, scoring_input.among, scoring_input.target.pos)
            else:
                candidates = extractor.generate_candidates()
            yield candidates, self.build_feature_matrix(extractor, candidates)

    def create_extractors(
        self, sentence: EncodedSentence, inputs: Sequence[ScoringInput]
    ) -> Iterator[FeatureExtractor]:
        """Run the head on each input's hidden state, and yield a feature extractor over its output."""
        for batch in batched(inputs, _TARGET_BATCH_SIZE, strict=False):
            targets = [scoring_input.target for scoring_input in batch]
            states = sentence.states[self.encoder].pool_spans([item.span for item in batch], FINAL_OUTPUT)
            embeddings = self.encoder.embed_words([target.word for target in targets])
            for index, target in enumerate(targets):
                if UNKNOWN_LEMMA < target.lemma < len(self._lemma_embeddings):
                    embeddings[index] = self._lemma_embeddings[target.lemma]
            for target, logits, cosines in zip(targets, *self.run_head(states, embeddings), strict=True):
                yield FeatureExtractor(self._resources, target, logits, cosines)

    def run_head(self, states: FloatArray, embeddings: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return every column's logit, and its cosine with the input embedding, for each target."""
        logits, cosines = self._head.compute_logits_and_cosines(states, embeddings)
        logits += self._cosine_weight * cosines
        return logits, cosines

    def build_feature_matrix(self, extractor: FeatureExtractor, candidates: Candidates) -> FloatArray:
        """Return a row for each candidate, with its features in the order that the ranker was trained on."""
        return stack_features(extractor.compute_features(candidates), self.feature_names, len(candidates.lemmas))

    def compute_ranker_logits(self, features: FloatArray) -> FloatArray:
        return self._ranker(features)[:, 0]


def load_fast_method(language: Language, directory: Path | None = None) -> FastMethod:
    """Load the model in `directory`, or the shipped one."""
    return FastMethod(language, FastWeights.read_for_language(language, directory))


def load_unpruned_fast_method(language: Language) -> FastMethod:
    """Load the shipped model without its pruning adapter."""
    return FastMethod(language, replace(FastWeights.read_for_language(language), pruning_adapter={}))
