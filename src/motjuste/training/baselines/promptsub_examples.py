"""Tokenize PromptSub's examples, sample their answers, and compute the training loss and validation metrics."""

import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import batched, chain
from statistics import fmean
from typing import Any

import torch

from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.language import Language
from motjuste.models.pretrained import enable_autocast
from motjuste.models.token_windows import TokenIds
from motjuste.substitution.encoding import Tagger, encode_sentences
from motjuste.substitution.fast.weights import load_tagger
from motjuste.substitution.pipeline import analyze_span, analyze_untagged_span
from motjuste.substitution.promptsub.prompts import PromptBuilder
from motjuste.substitution.promptsub.tree import Pair, compute_tree_log_probs
from motjuste.text.normalization import normalize_word
from motjuste.training.substitution.examples import Example
from motjuste.utils.progress import track_progress

SAMPLING_STRATEGIES: dict[str, Callable[[Sequence[float]], Sequence[float]]] = {
    "freq": lambda votes: votes,
    "softmax": lambda votes: [math.exp(count - votes[0]) for count in votes],
    "top": lambda votes: [1] + [0] * (len(votes) - 1),
    "uniform": lambda votes: [1] * len(votes),
}
"""Each maps descending votes to sampling weights. FreqSub is `freq` in the authors' code, `softmax` in their paper."""

_MAX_LIST_LENGTH = 10
_LIST_PROBABILITY = 0.5
_VALIDATION_BATCH_SIZE = 8
_MAX_VALIDATION_ANSWERS = 30


@dataclass(frozen=True, slots=True)
class TokenizedExample:
    prompt: TokenIds
    answers: list[TokenIds]
    """One for each substitute, by descending votes."""
    votes: list[float]
    list_pair: Pair | None
    """The prompt and the answer that list several substitutes, if the template has that form and there are several."""
    banned_tokens: TokenIds
    """The token sequence that decoding must not generate."""

    def sample_pairs(self, strategy: str, count: int, rng: random.Random) -> Counter[Pair]:
        """Sample `count` (prompt, answer) pairs. Each is either `list_pair` or a single substitute."""
        answers = rng.choices(self.answers, SAMPLING_STRATEGIES[strategy](self.votes), k=count)
        return Counter(
            self.list_pair if self.list_pair and rng.random() < _LIST_PROBABILITY else (self.prompt, answer)
            for answer in answers
        )

    def estimate_tree_size(self, sample_count: int) -> int:
        """Estimate the token count of the prefix tree of `sample_count` sampled pairs."""
        list_length = len(self.list_pair[1]) if self.list_pair else 0
        answer_length = sum(len(answer) - 1 for answer in self.answers[: sample_count // 2 + 1])
        return len(self.prompt) + list_length + answer_length


def tokenize_examples(
    language: Language, builder: PromptBuilder, examples: Sequence[Example]
) -> list[TokenizedExample]:
    get_tagger = cache(lambda: load_tagger(language))
    encode_answer = cache(lambda *words: tuple(builder.encode_answer(words)))
    tokenized = []
    for example in track_progress(examples, "Tokenizing the prompts"):
        target = _analyze_target(language, example, get_tagger)
        words = sorted(example.votes, key=lambda word: -example.votes[word])
        list_pair = None
        if builder.style.has_lists and len(words) > 1:
            list_prompt = builder.encode_prompt(example.sentence, example.span, target, as_list=True)
            list_pair = tuple(list_prompt), encode_answer(*words[:_MAX_LIST_LENGTH])
        tokenized.append(
            TokenizedExample(
                prompt=tuple(builder.encode_prompt(example.sentence, example.span, target)),
                answers=[encode_answer(word) for word in words],
                votes=[example.votes[word] for word in words],
                list_pair=list_pair,
                banned_tokens=tuple(builder.get_banned_tokens(target)),
            )
        )
    return tokenized


def _analyze_target(language: Language, example: Example, get_tagger: Callable[[], Tagger]) -> WordAnalysis:
    """Run the tagger only if the target's lemma is ambiguous. A labeled part of speech usually determines it."""
    if example.pos is not None:
        analyses = language.lexicon.get_analyses(normalize_word(example.sentence[slice(*example.span)]))
        lemmas = {lemma for lemma, tag in analyses if language.tags.pos[tag] == example.pos}
        if len(lemmas) <= 1:
            return analyze_untagged_span(language, example.sentence, example.span, example.pos)
    tagger = get_tagger()
    (encoded,) = encode_sentences([tagger.encoder], [example.sentence])
    analysis, _ = analyze_span(language, tagger, encoded, example.span, example.pos)
    return analysis


def compute_answer_loss(
    model: Any, strategy: str, sample_count: int, batch: Sequence[TokenizedExample]
) -> torch.Tensor:
    """Return the mean cross-entropy of the sampled answers' tokens. An example's samples share one prefix tree."""
    rng = random.Random(torch.initial_seed())  # The training loop seeds torch at each step.
    samples = [example.sample_pairs(strategy, sample_count, rng) for example in batch]
    with enable_autocast():
        log_probs, rows_by_answer = compute_tree_log_probs(model, [list(pair_counts) for pair_counts in samples])
    labels = [
        (token_id, count)
        for pair_counts in samples
        for (_, answer), count in pair_counts.items()
        for token_id in answer
    ]
    token_ids, weights = torch.tensor(labels, device=log_probs.device).T
    token_log_probs = log_probs[list(chain.from_iterable(rows_by_answer)), token_ids]
    loss: torch.Tensor = -(token_log_probs * weights).sum() / weights.sum()
    return loss


@torch.no_grad()
def compute_validation_metrics(model: Any, examples: Sequence[TokenizedExample]) -> dict[str, float]:
    """Return the vote-weighted negative log-likelihood of an answer, and the P@1 of greedy decoding as a percentage.

    Greedy decoding generates an answer exactly if each of its tokens is the argmax, so teacher forcing measures both.
    """
    was_training = model.training
    model.eval()
    examples = sorted(examples, key=lambda example: example.estimate_tree_size(2 * _MAX_VALIDATION_ANSWERS))
    losses, hits = [], []
    for batch in batched(examples, _VALIDATION_BATCH_SIZE, strict=False):
        pair_groups = [
            [(example.prompt, answer) for answer in example.answers[:_MAX_VALIDATION_ANSWERS]] for example in batch
        ]
        with enable_autocast():
            log_probs, rows_by_answer = compute_tree_log_probs(model, pair_groups)
        top_two_tokens = log_probs.topk(2).indices
        remaining_rows = iter(rows_by_answer)
        for example in batch:
            answer_losses, answer_hits = [], []
            for answer in example.answers[:_MAX_VALIDATION_ANSWERS]:
                rows = next(remaining_rows)
                answer_losses.append(-log_probs[rows, list(answer)].sum().item())
                answer_hits.append(_is_greedy_output(answer, top_two_tokens[rows].tolist(), example.banned_tokens))
            losses.append(fmean(answer_losses, weights=example.votes[:_MAX_VALIDATION_ANSWERS]))
            hits.append(any(answer_hits))
    model.train(was_training)
    return {"loss": round(fmean(losses), 4), "P@1": round(100 * fmean(hits), 2)}


def _is_greedy_output(answer: TokenIds, top_two_tokens: list[list[int]], banned_tokens: TokenIds) -> bool:
    """Return whether each token is the most probable, or the second if the first would complete `banned_tokens`."""
    for index, (token_id, (first_choice, second_choice)) in enumerate(zip(answer, top_two_tokens, strict=True)):
        is_first_banned = (*answer[:index], first_choice)[-len(banned_tokens) :] == banned_tokens
        if token_id != (second_choice if is_first_banned else first_choice):
            return False
    return True
