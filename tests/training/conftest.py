from functools import cache

import pytest
from transformers.initialization import no_init_weights

from motjuste.models import download
from motjuste.substitution.fast import vocabulary
from motjuste.training import lora

_compute_sha256_once = cache(download.compute_sha256)
_tokens_by_word_list = {}


@pytest.fixture(scope="module")
def cheap_model_loading():
    """Skip a base model's random initialization, and verify its files and tokenize the English lexicon only once."""
    load_base_model = lora._load_base_model
    tokenize_words = vocabulary.tokenize_words

    def load_without_random_initialization(*arguments):
        with no_init_weights():
            model = load_base_model(*arguments)
        model.tie_weights()
        return model

    def tokenize_words_once(tokenizer, words):
        # The English substitution models all have the same tokenizer.
        if tuple(words) not in _tokens_by_word_list:
            _tokens_by_word_list[tuple(words)] = tokenize_words(tokenizer, words)
        return _tokens_by_word_list[tuple(words)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(download, "compute_sha256", lambda path: _compute_sha256_once(path.resolve()))
        patch.setattr(vocabulary, "tokenize_words", tokenize_words_once)
        patch.setattr(lora, "_load_base_model", load_without_random_initialization)
        yield
