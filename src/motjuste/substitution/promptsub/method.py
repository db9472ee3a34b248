"""The `promptsub` method: generate candidates by beam search, or score the user's own as answers to the prompt."""

import threading
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import torch

from motjuste import languages
from motjuste.errors import InputError
from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.language import Language
from motjuste.languages.lexicon import UNKNOWN_LEMMA
from motjuste.models import pretrained
from motjuste.substitution.encoding import EncodedSentence, SentenceEncoder
from motjuste.substitution.fast.weights import load_tagger
from motjuste.substitution.method import ScoredCandidates, ScoringInput
from motjuste.substitution.promptsub.beam_search import run_beam_search
from motjuste.substitution.promptsub.prompts import PromptBuilder, PromptStyle
from motjuste.substitution.promptsub.tree import compute_tree_log_probs

NAME = "promptsub"
AUTO_CLASS = "AutoModelForCausalLM"

_CANDIDATE_BATCH_SIZE = 64


class PromptSubMethod:
    """Scores substitutes with a causal language model. It runs in float32: bfloat16 would reorder close beams."""

    def __init__(self, language: Language, checkpoint: pretrained.PretrainedModel) -> None:
        self.signature = checkpoint.signature
        self.model = checkpoint.model
        # The paper is given each target's part of speech and lemma. Here they come from the shipped tagger.
        self.tagger = load_tagger(language)
        self.encoders: Sequence[SentenceEncoder] = [self.tagger.encoder]
        self._language = language
        self._lock = threading.Lock()
        pretrained.prepack_linear_layers(self.model)
        try:
            style = PromptStyle(**checkpoint.manifest.get("style", {}))
        except TypeError as error:
            raise InputError(
                'The "style" field of the model\'s manifest is damaged. Copy the model again, or retrain it.'
            ) from error
        self.prompt_builder = PromptBuilder(language.lexicon, style, checkpoint.tokenizer, self.model.config)
        self.length_penalty = style.length_penalty
        self.stop_token_ids = {self.prompt_builder.eos_token_id}
        if not checkpoint.manifest:
            # An untuned model does not end the text after its answer, so the closing quote also stops it.
            vocabulary = checkpoint.tokenizer.get_vocab()
            self.stop_token_ids |= {token_id for token, token_id in vocabulary.items() if '"' in token}

    def score_candidates(self, sentence: EncodedSentence, inputs: Sequence[ScoringInput]) -> list[ScoredCandidates]:
        """Score each candidate's answer. With a length penalty of 1, that is its tokens' geometric mean probability."""
        with self._lock:
            return [self._score_input(sentence.text, scoring_input) for scoring_input in inputs]

    def _score_input(self, sentence: str, scoring_input: ScoringInput) -> ScoredCandidates:
        prompt = self.prompt_builder.encode_prompt(sentence, scoring_input.span, scoring_input.target)
        if scoring_input.among:
            return self._score_user_candidates(prompt, scoring_input.target, scoring_input.among)
        return self._generate_candidates(prompt, scoring_input.target)

    def _generate_candidates(self, prompt: list[int], target: WordAnalysis) -> ScoredCandidates:
        """Run the beam search, and return each valid lemma with the score of its best answer."""
        banned_sequence = self.prompt_builder.get_banned_tokens(target)
        answers = run_beam_search(
            self.model, prompt, banned_sequence, self.stop_token_ids, length_penalty=self.length_penalty
        )
        scores_by_lemma: dict[int, float] = {}
        for answer in answers:
            lemma = self._lemmatize_substitute(self.prompt_builder.decode_substitute(answer.token_ids), target)
            if lemma != UNKNOWN_LEMMA:
                scores_by_lemma.setdefault(lemma, answer.score)
        return ScoredCandidates(np.array(list(scores_by_lemma), np.intp), np.exp(list(scores_by_lemma.values())))

    def _lemmatize_substitute(self, word: str, target: WordAnalysis) -> int:
        """Return the lemma of `word`, or UNKNOWN_LEMMA if it has no sense with the target's part of speech.

        The target's own lemma passes, and the pipeline removes it later.
        """
        lexicon = self._language.lexicon
        lemma = self._language.lemmatize_candidate(word, target.pos)
        has_sense = lemma < lexicon.candidate_count and len(lexicon.get_senses(lemma, target.pos)) > 0
        return lemma if has_sense else UNKNOWN_LEMMA

    @torch.inference_mode()
    def _score_user_candidates(self, prompt: list[int], target: WordAnalysis, words: Sequence[str]) -> ScoredCandidates:
        """Give each of `words` the score that the beam search would give to its lemma."""
        lemmas = [self._language.lemmatize_candidate(word, target.pos) for word in words]
        answers = [
            self._encode_answer(word.strip() if lemma == UNKNOWN_LEMMA else self._language.lexicon.words[lemma])
            for word, lemma in zip(words, lemmas, strict=True)
        ]
        scores = []
        for batch in batched(answers, _CANDIDATE_BATCH_SIZE, strict=False):
            log_probs, rows_by_answer = compute_tree_log_probs(self.model, [[(prompt, answer) for answer in batch]])
            for rows, answer in zip(rows_by_answer, batch, strict=True):
                scores.append(log_probs[rows, answer].sum().item() / len(answer) ** self.length_penalty)
        return ScoredCandidates(np.array(lemmas, np.intp), np.exp(scores))

    def _encode_answer(self, substitute: str) -> list[int]:
        """Return the tokens of an answer up to and including its first stop token, where a beam would end."""
        token_ids = self.prompt_builder.encode_answer([substitute])
        for index, token_id in enumerate(token_ids):
            if token_id in self.stop_token_ids:
                return token_ids[: index + 1]
        return token_ids


def load_promptsub_method(language: Language, model: str | Path | None) -> PromptSubMethod:
    """Load `model`, or the language's shipped adapter."""
    shipped_directory = languages.get_data_directory(language.code) / NAME
    if model is None and not shipped_directory.is_dir():
        raise InputError(
            f"No {NAME} adapter ships for `lang={language.code}`. Set `model` to a causal language model, "
            f"such as gpt2, or to a directory from `motjuste train {NAME}`."
        )
    return PromptSubMethod(language, pretrained.load_pretrained(AUTO_CLASS, model or shipped_directory, NAME))
