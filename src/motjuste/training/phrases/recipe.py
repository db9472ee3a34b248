"""`motjuste train search`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motjuste import languages
from motjuste.errors import InputError
from motjuste.models.catalog import BASE_MODELS
from motjuste.models.download import fetch_base_model
from motjuste.models.merging import MergedWeights
from motjuste.models.runtime import load_tokenizer
from motjuste.models.token_windows import tokenize_word
from motjuste.phrases.masked_lm.model import MaskedModel
from motjuste.phrases.masked_lm.vocabulary import SearchVocabulary
from motjuste.phrases.masked_lm.weights import MULTI_TOKEN_ROWS_KEY, SearchWeights, build_graphs
from motjuste.training.config import TrainingConfig
from motjuste.training.loop import train_model
from motjuste.training.lora import widen_activation_ranges
from motjuste.training.phrases.adapter import SearchEncoder, compute_masked_word_loss
from motjuste.training.phrases.corpus import Corpus, MaskedWindow, sample_masked_windows
from motjuste.training.phrases.frequency import calibrate_estimates, train_context_network
from motjuste.training.phrases.vocabulary import MIN_COLUMN_COUNT, build_vocabulary

_INITIAL_LEARNING_RATE = 1.5e-3
_CONTINUED_LEARNING_RATE = 4e-4
_MIN_SENTENCE_LENGTH = 5
"""A corpus with no window of this length is a list of words or phrases, not running text."""
_WINDOWS_PER_CONTEXT_SAMPLE = 30
_CALIBRATION_NGRAM_COUNT = 600


def train_search(config: TrainingConfig) -> None:
    """Train the vocabulary and the adapter, and from scratch the context network, then calibrate the estimates."""
    weights = _create_initial_weights(config)
    corpus = Corpus(config.data)
    windows = sample_masked_windows(corpus, config.length["windows"], np.random.default_rng(config.seed))
    if all(len(window.phrase) < _MIN_SENTENCE_LENGTH for window in windows):
        raise InputError(f"`data` has no sentences of {_MIN_SENTENCE_LENGTH} or more words; expected running text.")
    with config.open_work_directory():
        weights, merged = _train_adapter(config, weights, corpus, windows)
        graph_directory = config.work_directory / "graphs"
        graph_directory.mkdir(exist_ok=True)
        build_graphs(graph_directory, merged, weights)
        model = MaskedModel(weights, graph_directory)
        if config.from_scratch:
            phrases = [window.phrase for window in windows]
            sample_count = len(windows) // _WINDOWS_PER_CONTEXT_SAMPLE
            checkpoint_path = config.work_directory / "context.pt"
            context = train_context_network(model, phrases, sample_count, config.seed, checkpoint_path)
            weights = replace(weights, context=context)
        calibration = calibrate_estimates(model, corpus, min(_CALIBRATION_NGRAM_COUNT, len(windows)), config.seed)
        replace(weights, calibration=calibration, manifest=config.build_manifest()).write(config.output_directory)


def _create_initial_weights(config: TrainingConfig) -> SearchWeights:
    if config.from_scratch:
        return SearchWeights.create_empty(BASE_MODELS[languages.load_language(config.lang).base_models["search"]])
    shipped_weights = SearchWeights.read(languages.get_data_directory(config.lang) / SearchWeights.kind, config.lang)
    return replace(shipped_weights, pruning_adapter={})


def _train_adapter(
    config: TrainingConfig, initial_weights: SearchWeights, corpus: Corpus, windows: Sequence[MaskedWindow]
) -> tuple[SearchWeights, MergedWeights]:
    """Return the weights with their new vocabulary and adapter, and the base model with that adapter merged in."""
    base = initial_weights.base
    tokenizer = load_tokenizer(fetch_base_model(base) / "tokenizer.json")
    previous_vocabulary = None if config.from_scratch else SearchVocabulary(initial_weights.words)
    vocabulary_tensors, new_row_count = build_vocabulary(
        corpus, lambda word: len(tokenize_word(tokenizer, word)) == 1, previous_vocabulary
    )
    vocabulary = SearchVocabulary(vocabulary_tensors)
    previous_row_count = len(initial_weights.adapter.get(MULTI_TOKEN_ROWS_KEY, ()))
    encoder = SearchEncoder(base, vocabulary, previous_row_count + new_row_count, config.seed)
    if previous_vocabulary:
        encoder.load_adapter(initial_weights.adapter)
        encoder.initialize_bias(windows, vocabulary.log_frequencies, first_column=previous_vocabulary.column_count)
    elif vocabulary.column_count <= MIN_COLUMN_COUNT:
        encoder.initialize_bias(windows, vocabulary.log_frequencies, first_column=0)

    term_columns = np.array([vocabulary.get_column(term) for term in corpus.terms])
    train_model(
        encoder,
        encoder.create_batches(windows, config.seed),
        lambda batch: compute_masked_word_loss(encoder.compute_log_probs(batch), batch, term_columns),
        learning_rate=_INITIAL_LEARNING_RATE if config.from_scratch else _CONTINUED_LEARNING_RATE,
        seed=config.seed,
        checkpoint_path=config.work_directory / "adapter.pt",
    )
    adapter = widen_activation_ranges(encoder.export_scalable_adapter(windows), initial_weights.adapter)
    weights = replace(initial_weights, adapter=adapter, words=vocabulary_tensors)
    return weights, MergedWeights(base, encoder.base_directory, adapter)
