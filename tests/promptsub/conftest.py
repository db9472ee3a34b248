"""Tiny, randomly initialized causal language models."""

import pytest
import torch
import transformers

from motjuste.models import download

TINY_CONFIGS = {
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 192},
    "llama": {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 2},
}
"""By model type: learned position embeddings, rotary embeddings, and ALiBi, which does not support tree attention."""


def create_tiny_model(model_type, vocab_size, initializer_range):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=vocab_size,
        initializer_range=initializer_range,
        bos_token_id=0,
        eos_token_id=0,
        **TINY_CONFIGS[model_type],
    )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@pytest.fixture(params=TINY_CONFIGS)
def random_model(request):
    """A model of each type. Its vocabulary is so small that beams often reach a stop token or a banned sequence."""
    return create_tiny_model(request.param, vocab_size=24, initializer_range=0.3)


@pytest.fixture(scope="session")
def gpt2_tokenizer():
    directory, _, _ = download.fetch_model("gpt2")
    return transformers.AutoTokenizer.from_pretrained(directory)


@pytest.fixture(scope="session")
def tiny_bases(tmp_path_factory, gpt2_tokenizer):
    """A transformers directory for each model type, with a tokenizer that is trained on the tests' words."""
    corpus = 'The team fixed the bug today. at position in the sentence, " glitch", " defect", " repair", " mend".'
    tokenizer = gpt2_tokenizer.train_new_from_iterator([corpus] * 3, vocab_size=400, show_progress=False)
    directories = {model_type: tmp_path_factory.mktemp(model_type) for model_type in TINY_CONFIGS}
    for model_type, directory in directories.items():
        create_tiny_model(model_type, len(tokenizer), initializer_range=0.2).save_pretrained(directory)
        tokenizer.save_pretrained(directory)
    return directories
