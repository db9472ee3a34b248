"""Tree attention and the beam search, against plain forward passes and transformers' `generate`."""

import random

import pytest
import torch

from motjuste.substitution.promptsub.beam_search import run_beam_search, search_with_generate
from motjuste.substitution.promptsub.tree import compute_tree_log_probs, supports_tree_attention

pytestmark = pytest.mark.slow


def test_only_the_alibi_model_lacks_tree_attention(random_model):
    assert supports_tree_attention(random_model) == (random_model.config.model_type != "bloom")


@torch.no_grad()
def test_tree_log_probs_match_those_of_separate_sequences(random_model):
    rng = random.Random(0)

    def sample_token_ids(max_length):
        return rng.choices(range(3), k=rng.randint(1, max_length))

    prefixes = [sample_token_ids(5), sample_token_ids(20), []]
    groups = [[(prefix + sample_token_ids(2), sample_token_ids(4)) for _ in range(6)] for prefix in prefixes]
    log_probs, rows_by_pair = compute_tree_log_probs(random_model, groups)

    pairs = [pair for group in groups for pair in group]
    for (prompt, answer), rows in zip(pairs, rows_by_pair, strict=True):
        expected = random_model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
        torch.testing.assert_close(log_probs[rows], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("beam_count", "stop_token_ids"), [(2, {0}), (8, {0}), (8, {0, 5, 6}), (20, {0, 1})])
def test_beam_search_matches_generate(random_model, beam_count, stop_token_ids):
    rng = random.Random(beam_count)
    for banned_length in (1, 2):
        prompt = rng.choices(range(7, 24), k=rng.randint(3, 12))
        unconstrained = run_beam_search(random_model, prompt, [], stop_token_ids, beam_count)
        banned_answer = next(answer.token_ids for answer in unconstrained if len(answer.token_ids) > 2)
        arguments = (random_model, prompt, banned_answer[:banned_length], stop_token_ids, beam_count)

        actual_scores, actual_answers = zip(*run_beam_search(*arguments), strict=True)
        expected_scores, expected_answers = zip(*search_with_generate(*arguments), strict=True)
        assert actual_answers == expected_answers
        assert actual_scores == pytest.approx(expected_scores, abs=1e-4)
        assert len(actual_answers) == beam_count
        assert banned_answer not in actual_answers
