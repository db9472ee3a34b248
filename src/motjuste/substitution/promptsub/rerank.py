"""The `promptsub-rerank` method: rank PromptSub's candidates by how little they change the sentence's encoding."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from motjuste.languages.language import Language
from motjuste.languages.lexicon import UNKNOWN_LEMMA
from motjuste.models import pretrained
from motjuste.substitution.encoding import EncodedSentence
from motjuste.substitution.method import ScoredCandidates, ScoringInput
from motjuste.substitution.promptsub.method import PromptSubMethod, load_promptsub_method
from motjuste.utils.arrays import FloatArray, IntArray

DEFAULT_RERANKER = "google-bert/bert-large-cased"
"""The paper's encoder. The variable MOTJUSTE_RERANKER names another."""

_CONTEXT_CHARACTER_COUNT = 300
"""The characters on each side of a candidate that are encoded with it."""
_SENTENCE_BATCH_SIZE = 16


class RerankedPromptSubMethod:
    """Generates candidates with `generator`, and scores them with the encoder `reranker`."""

    def __init__(self, language: Language, generator: PromptSubMethod, reranker: pretrained.PretrainedModel) -> None:
        self.signature = f"{generator.signature}+{reranker.base['name']}"
        self.tagger = generator.tagger
        self.encoders = generator.encoders
        self._lexicon = language.lexicon
        self._generator = generator
        self._reranker = reranker
        self._lock = threading.Lock()
        pretrained.cast_to_bfloat16(reranker.model)

    def score_candidates(self, sentence: EncodedSentence, inputs: Sequence[ScoringInput]) -> list[ScoredCandidates]:
        """Score the generator's candidates by cosine similarity. The generator's own scores are discarded."""
        generated = self._generator.score_candidates(sentence, inputs)
        return [
            ScoredCandidates(candidates.lemmas, self._score_lemmas(sentence.text, scoring_input, candidates.lemmas))
            for scoring_input, candidates in zip(inputs, generated, strict=True)
        ]

    def _score_lemmas(self, sentence: str, scoring_input: ScoringInput, lemmas: IntArray) -> FloatArray:
        """Compare the sentence with each candidate to the original, and to the sentence with the target's lemma."""
        start, end = scoring_input.span
        left = sentence[:start][-_CONTEXT_CHARACTER_COUNT:]
        right = sentence[end:][:_CONTEXT_CHARACTER_COUNT]
        target = scoring_input.target
        target_lemma = target.word if target.lemma == UNKNOWN_LEMMA else self._lexicon.words[target.lemma]
        references = [left + word + right for word in (sentence[start:end], target_lemma)]
        words = scoring_input.among or [self._lexicon.words[lemma] for lemma in lemmas]
        substituted = [left + word.replace("-", " ").replace("_", " ") + right for word in words]
        with self._lock:
            return self._compute_similarities(references, substituted)

    @torch.inference_mode()
    def _compute_similarities(self, references: list[str], sentences: list[str]) -> FloatArray:
        """Return the cosine of each of `sentences` with the mean of `references`, clipped to [0, 1].

        A sentence's vector is the mean of all layers' hidden states, concatenated over its tokens and its padding.
        """
        model, tokenizer = self._reranker.model, self._reranker.tokenizer
        texts = references + sentences
        encodings = tokenizer(texts, padding=True, truncation=True, split_special_tokens=True, return_tensors="pt")
        cosines = []
        for start in range(0, len(texts), _SENTENCE_BATCH_SIZE):
            rows = slice(start, start + _SENTENCE_BATCH_SIZE)
            batch = {name: tensor[rows].to(model.device) for name, tensor in encodings.items()}
            with pretrained.enable_autocast():
                hidden_states = model(**batch, output_hidden_states=True).hidden_states
            vectors = torch.stack(hidden_states).float().mean(0).flatten(1)
            if start == 0:
                reference_vector = vectors[: len(references)].mean(0)
            cosines += torch.cosine_similarity(vectors, reference_vector[None]).tolist()
        return np.array(cosines[len(references) :]).clip(0, 1)


def load_reranked_method(language: Language, model: str | Path | None) -> RerankedPromptSubMethod:
    """Load the generator as `load_promptsub_method` does, and the reranking encoder."""
    generator = load_promptsub_method(language, model)
    reranker_name = os.environ.get("MOTJUSTE_RERANKER") or DEFAULT_RERANKER
    reranker = pretrained.load_pretrained("AutoModel", reranker_name, "promptsub-rerank")
    return RerankedPromptSubMethod(language, generator, reranker)
