"""Compare the int8 graphs with transformers and peft in float32, using the shipped adapter without pruning."""

from unittest.mock import patch

import numpy as np
import pytest
import torch

from motjuste import languages
from motjuste.models import runtime
from motjuste.models.download import fetch_base_model
from motjuste.models.merging import MergedWeights
from motjuste.substitution.fast.weights import TAGGER_LAYER_COUNT, FastWeights, build_graphs
from motjuste.training.lora import get_lora_rank
from motjuste.training.substitution.adapter import SubstitutionEncoder

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cheap_model_loading")]
SENTENCES = [
    "The committee met on Tuesday to discuss the proposal, but nobody could agree.",
    "Heavy rain flooded several streets before the council opened the old canal.",
    "She wrote a short, angry letter and then quietly threw it away!",
]
SENTENCES.append(" ".join(SENTENCES))


@pytest.fixture(scope="module")
def weights():
    return FastWeights.read_for_language(languages.load_language("en"))


@pytest.fixture(scope="module")
def int8_graphs(weights, tmp_path_factory):
    """Built afresh: a cache entry could hide a change in the export code."""
    directory = tmp_path_factory.mktemp("graphs")
    merged = MergedWeights(weights.base, fetch_base_model(weights.base), weights.adapter)
    build_graphs(directory, merged, languages.load_language("en"))
    return runtime.OnnxEncoder(directory), runtime.OnnxHead(directory)


@pytest.fixture(scope="module")
def reference(weights):
    english, rank = languages.load_language("en"), get_lora_rank(weights.adapter)
    # With no CPU capabilities reported, the layers stay in float32.
    with patch("torch.cpu.get_capabilities", dict):
        encoder = SubstitutionEncoder(weights.base, english, frozen_layer_count=TAGGER_LAYER_COUNT, rank=rank, seed=0)
    encoder.load_adapter(weights.adapter)
    return encoder.cpu().eval()


@pytest.mark.parametrize("sentence", SENTENCES)
@torch.no_grad()
def test_int8_states_rankings_and_cosines_match_float32(weights, int8_graphs, reference, sentence):
    encoder, head = int8_graphs
    token_ids = reference.tokenizer.encode(f" {sentence}").ids
    column_token_ids = reference.bias_token_ids.cpu()
    expected = reference.base(torch.tensor([token_ids]), output_hidden_states=True)
    ((tagger_states, final_states),) = encoder.encode([token_ids])
    for states, layer_index in ((tagger_states, TAGGER_LAYER_COUNT), (final_states, -1)):
        assert torch.cosine_similarity(torch.tensor(states), expected.hidden_states[layer_index][0]).min() > 0.99

    logits, cosines = head.compute_logits_and_cosines(final_states[1:-1], encoder.embed_tokens(token_ids[1:-1]))
    adapter_bias = torch.tensor(weights.adapter["lm_head.bias"])
    expected_logits = (expected.logits[0, 1:-1] + adapter_bias)[:, column_token_ids].numpy()
    top_10_overlaps = [
        len(set(row.argsort()[-10:]) & set(expected_row.argsort()[-10:]))
        for row, expected_row in zip(logits, expected_logits, strict=True)
    ]
    assert np.mean(top_10_overlaps) >= 9

    unit_embeddings = torch.nn.functional.normalize(reference.token_embeddings.cpu())
    expected_cosines = unit_embeddings[token_ids[1:-1]] @ unit_embeddings[column_token_ids].T
    assert np.abs(cosines - expected_cosines.numpy()).max() < 0.02
