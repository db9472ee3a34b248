"""The pruned int8 graphs that serve requests, against transformers in float32.

The reference is merged here from the stored tensors, without `MergedWeights`. It keeps the base model's shapes, and
represents a pruned head or neuron by zeros.
"""

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

from motjuste import languages
from motjuste.models import download
from motjuste.models.token_windows import tokenize_words
from motjuste.phrases.masked_lm.model import load_masked_model
from motjuste.phrases.masked_lm.weights import COLUMN_BIAS_KEY, MULTI_TOKEN_ROWS_KEY, SearchWeights
from motjuste.substitution.encoding import FINAL_OUTPUT, TAGGER_OUTPUT
from motjuste.substitution.fast.method import load_fast_method
from motjuste.substitution.fast.weights import TAGGER_LAYER_COUNT

pytestmark = pytest.mark.slow
SENTENCES = {
    "en": [
        "The committee met on Tuesday to discuss the proposal, but nobody could agree.",
        "Heavy rain flooded several streets before the council opened the old canal.",
        "She wrote a short, angry letter and then quietly threw it away!",
    ],
    "fr": [
        "Le comité s'est réuni mardi pour examiner la proposition, sans parvenir à un accord.",
        "De fortes pluies ont inondé plusieurs rues avant l'ouverture du vieux canal.",
    ],
}
MASKED_PHRASES = [("a", "cup", "of", None), ("depends", None, "the", "weather"), (None, "the", "other", "hand")]
MIN_COSINE = 0.99
MIN_TOP_TEN_OVERLAP = 9


@torch.no_grad()
def merge_adapter(model, adapter_path):
    tensors = load_file(adapter_path)

    def dequantize_matrix(name):
        return tensors[name].float() * tensors.get(f"{name}.step", 1)

    for name, module in model.named_modules():
        if not isinstance(module, torch.nn.Linear) or f"{name}.lora_A" not in tensors:
            continue
        rows = tensors.get(f"{name}.rows", torch.arange(module.out_features)).long()
        columns = tensors.get(f"{name}.columns", torch.arange(module.in_features)).long()
        delta = dequantize_matrix(f"{name}.lora_B") @ dequantize_matrix(f"{name}.lora_A")
        weight = torch.zeros_like(module.weight)
        weight[rows[:, None], columns] = module.weight[rows[:, None], columns] + delta
        module.weight.copy_(weight)
        module.bias[rows] += tensors.get(f"{name}.bias", 0)


def load_reference_model(weights, model_directory):
    assert any(name.endswith(".columns") for name in weights.pruning_adapter), "The served model is not pruned."
    base = weights.base
    model = transformers.AutoModelForMaskedLM.from_pretrained(download.fetch_base_model(base), dtype=torch.float32)
    for file_stem in ("adapter", "slim"):
        merge_adapter(model, model_directory / f"{file_stem}.safetensors")
    layers = model.get_submodule(base.architecture.layers)
    model.set_submodule(base.architecture.layers, torch.nn.ModuleList(layers[index] for index in base.layers))
    return model.eval().requires_grad_(False)


def assert_states_match(actual_states, expected_states):
    assert torch.cosine_similarity(torch.tensor(actual_states), expected_states).min() > MIN_COSINE


def count_top_ten_overlap(actual_logits, expected_logits):
    return len(set(actual_logits.argsort()[-10:].tolist()) & set(expected_logits.argsort()[-10:].tolist()))


def compute_head_overlaps(method, token_ids, final_states, reference_logits):
    """Return, for each token but the special ones, the top-ten overlap of the served head with the reference's."""
    word_columns = method.vocabulary.word_columns
    word_ids = np.flatnonzero(word_columns < method.vocabulary.column_count)
    words = [method.language.lexicon.words[word_id] for word_id in word_ids]
    first_token_ids = [word_token_ids[0] for word_token_ids in tokenize_words(method.encoder.tokenizer, words)]
    bias = torch.tensor(method.weights.adapter["lm_head.bias"])
    expected_logits = (reference_logits[1:-1] + bias)[:, first_token_ids]
    embeddings = method.encoder.graph.embed_tokens(token_ids[1:-1])
    logits, _ = method._head.compute_logits_and_cosines(final_states[1:-1], embeddings)
    return list(map(count_top_ten_overlap, logits[:, word_columns[word_ids]], expected_logits, strict=True))


@pytest.mark.parametrize("lang", ["en", "fr"])
def test_substitution_graphs_match_float32(lang):
    language = languages.load_language(lang)
    method = load_fast_method(language)
    reference = load_reference_model(method.weights, languages.get_data_directory(lang) / "fast")
    # The columns of a lemma head are not rows of the base model, so the reference has no logits for them.
    has_comparable_head = not language.has_lemma_head
    overlaps = []
    for sentence in [*SENTENCES[lang], " ".join(SENTENCES[lang])]:
        token_ids = method.encoder.tokenizer.encode(f" {sentence}").ids
        expected = reference(torch.tensor([token_ids]), output_hidden_states=True)
        (states,) = method.encoder.graph.encode([token_ids])
        assert_states_match(states[TAGGER_OUTPUT], expected.hidden_states[TAGGER_LAYER_COUNT][0])
        assert_states_match(states[FINAL_OUTPUT], expected.hidden_states[-1][0])
        if has_comparable_head:
            overlaps += compute_head_overlaps(method, token_ids, states[FINAL_OUTPUT], expected.logits[0])
    if has_comparable_head:
        assert np.mean(overlaps) >= MIN_TOP_TEN_OVERLAP


def test_search_graphs_match_float32():
    model_directory = languages.get_data_directory("en") / "search"
    weights = SearchWeights.read(model_directory, "en")
    model = load_masked_model(model_directory, "en").get_pruned_variant()
    reference = load_reference_model(weights, model_directory)
    single_token_column_count = model.vocabulary.column_count - len(weights.adapter[MULTI_TOKEN_ROWS_KEY])
    # Only a word of one ASCII token has the base model's own row in the head.
    token_ids_by_column = {
        column: token_ids[0]
        for column, word in enumerate(model.vocabulary.words[:single_token_column_count])
        if word.isascii() and word and len(token_ids := model.tokenizer.tokenize_term(word)) == 1
    }
    columns = list(token_ids_by_column)
    for phrase in MASKED_PHRASES:
        token_ids, term_starts = model.tokenizer.tokenize_phrase(phrase)
        mask_index = phrase.index(None)
        expected = reference(torch.tensor([token_ids]), output_hidden_states=True)
        expected_logits = expected.logits[0, term_starts[mask_index], list(token_ids_by_column.values())].numpy()
        expected_logits += weights.adapter[COLUMN_BIAS_KEY][columns]

        full_head_states = model.encode_phrases([phrase])[phrase]
        (full_head_log_probs,) = model.compute_log_probs([full_head_states[mask_index]])
        ((_, top_k_states, top_k_log_probs),) = model.predict_single_mask([phrase])
        for states, log_probs in [(full_head_states, full_head_log_probs), (top_k_states, top_k_log_probs)]:
            assert_states_match(states, expected.hidden_states[-1][0, term_starts])
            assert count_top_ten_overlap(log_probs[columns], expected_logits) >= MIN_TOP_TEN_OVERLAP
