"""The paper's beam search: no sampling, early stopping, and length-normalized scores."""

from collections.abc import Collection, Iterator, Sequence
from inspect import signature
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache, GenerationConfig

from motjuste.substitution.promptsub.prompts import MAX_NEW_TOKENS
from motjuste.substitution.promptsub.tree import PrefixTree, build_tree_inputs, supports_tree_attention

BEAM_COUNT = 50


class ScoredAnswer(NamedTuple):
    """A finished hypothesis."""

    score: float
    """The log-probability, divided by `len(token_ids) ** length_penalty`."""
    token_ids: list[int]


class _Hypothesis(NamedTuple):
    """An unfinished answer."""

    log_prob: float
    token_ids: list[int]
    node: int
    """The prefix tree's node for its last token."""


@torch.inference_mode()
def run_beam_search(
    model: Any,
    prompt: Sequence[int],
    banned_sequence: Sequence[int],
    stop_token_ids: Collection[int],
    beam_count: int = BEAM_COUNT,
    length_penalty: float = 1,
) -> list[ScoredAnswer]:
    """Return the `beam_count` best continuations of `prompt` that do not complete `banned_sequence`, best first.

    The result equals that of `search_with_generate`. But all the hypotheses extend one prefix tree, so no token is
    encoded twice, and the key-value cache is never copied or reordered.
    """
    if not supports_tree_attention(model):
        return search_with_generate(model, prompt, banned_sequence, stop_token_ids, beam_count, length_penalty)
    cache_argument = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"
    cache_options = {cache_argument: DynamicCache(), "use_cache": True}
    tree = PrefixTree()
    cached_node_count = 0
    hypotheses = [_Hypothesis(0.0, [], tree.add_sequence(prompt))]
    answers: list[ScoredAnswer] = []
    for length in range(1, MAX_NEW_TOKENS + 1):
        inputs = build_tree_inputs(model, [tree], cached_node_count)
        logits = model(**inputs, **cache_options, logits_to_keep=len(hypotheses)).logits
        cached_node_count = len(tree.token_ids)
        log_probs = _score_extensions(logits[0, -len(hypotheses) :], hypotheses, prompt, banned_sequence)

        # Each parent has one extension for each stop token, so this many always include `beam_count` unfinished ones.
        extension_count = beam_count + len(stop_token_ids) * len(hypotheses)
        parents = hypotheses
        hypotheses = []
        for rank, (log_prob, parent_index, token_id) in enumerate(_iter_top_cells(log_probs, extension_count)):
            parent = parents[parent_index]
            token_ids = [*parent.token_ids, token_id]
            if token_id not in stop_token_ids and length < MAX_NEW_TOKENS:
                hypotheses.append(_Hypothesis(log_prob, token_ids, tree.add_sequence([token_id], parent.node)))
            elif rank < beam_count:
                answers.append(ScoredAnswer(log_prob / length**length_penalty, token_ids))
            if len(hypotheses) == beam_count:
                break
        if len(answers) >= beam_count:
            break
    return sorted(answers, reverse=True)[:beam_count]


def _score_extensions(
    logits: torch.Tensor, hypotheses: Sequence[_Hypothesis], prompt: Sequence[int], banned_sequence: Sequence[int]
) -> torch.Tensor:
    """Return the log-probability of each hypothesis (row) followed by each token (column), or -inf if it is banned."""
    log_probs = logits.log_softmax(-1, dtype=torch.float32)
    log_probs += log_probs.new_tensor([hypothesis.log_prob for hypothesis in hypotheses])[:, None]
    if banned_sequence:
        last_banned_id = banned_sequence[-1]
        for row, hypothesis in enumerate(hypotheses):
            extended = [*prompt, *hypothesis.token_ids, last_banned_id]
            if extended[-len(banned_sequence) :] == list(banned_sequence):
                log_probs[row, last_banned_id] = -torch.inf
    return log_probs


def _iter_top_cells(matrix: torch.Tensor, count: int) -> Iterator[tuple[float, int, int]]:
    """Yield the value, row and column of the `count` highest cells, highest first."""
    # They all lie in the `count` columns with the highest maxima, so only those columns are searched.
    top_columns = matrix.amax(0).topk(min(count, matrix.shape[1])).indices
    values, flat_indices = matrix[:, top_columns].flatten().topk(min(count, matrix.numel()))
    rows = flat_indices // len(top_columns)
    columns = top_columns[flat_indices % len(top_columns)]
    return zip(values.tolist(), rows.tolist(), columns.tolist(), strict=True)


@torch.inference_mode()
def search_with_generate(
    model: Any,
    prompt: Sequence[int],
    banned_sequence: Sequence[int],
    stop_token_ids: Collection[int],
    beam_count: int = BEAM_COUNT,
    length_penalty: float = 1,
) -> list[ScoredAnswer]:
    """Run the beam search with transformers' `generate`, which gives each beam its own copy of the prompt."""
    # Replace the checkpoint's config. Its settings, such as a repetition penalty, would otherwise act as defaults.
    model.generation_config = GenerationConfig(
        num_beams=beam_count,
        num_return_sequences=beam_count,
        max_new_tokens=MAX_NEW_TOKENS,
        early_stopping=True,
        length_penalty=length_penalty,
        bad_words_ids=[list(banned_sequence)] if banned_sequence else None,
        eos_token_id=sorted(stop_token_ids),
        pad_token_id=min(stop_token_ids),
        output_scores=True,
        return_dict_in_generate=True,
    )
    input_ids = torch.tensor([prompt], device=model.device)
    output = model.generate(input_ids, attention_mask=torch.ones_like(input_ids))
    padded_answers = output.sequences[:, len(prompt) :].tolist()
    lengths = (output.beam_indices >= 0).count_nonzero(1).tolist()
    return [
        ScoredAnswer(score, token_ids[:length])
        for score, token_ids, length in zip(output.sequences_scores.tolist(), padded_answers, lengths, strict=True)
    ]
