"""`motjuste train mlm` and `motjuste train cdlm`: fine-tune the models of Wiegmann et al. 2022 on n-grams."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import DataCollatorForLanguageModeling

from motjuste.errors import InputError
from motjuste.index import Index
from motjuste.languages import load_language
from motjuste.models.pretrained import cast_to_bfloat16, enable_autocast
from motjuste.phrases import cdlm
from motjuste.phrases.fill_mask import FillMaskModel
from motjuste.phrases.masked_lm.vocabulary import MaskedPhrase
from motjuste.phrases.mlm import MlmModel
from motjuste.training.baselines.finetuning import make_trainable, save_finetuned_model
from motjuste.training.config import TrainingConfig
from motjuste.training.loop import create_batches, train_model
from motjuste.training.phrases.corpus import Corpus
from motjuste.utils.progress import track_progress

type RankedFillers = list[tuple[str, int]]
"""Words with their counts, by descending count."""

_IGNORE_INDEX = -100
"""The label of a position that has no loss."""
_MIN_NGRAM_LENGTH = 3
_MAX_NGRAM_LENGTH = 9
_MAX_INDEX_QUERY_LENGTH = 5
# How many times as many n-grams, or index matches, are requested as are needed after filtering.
_NGRAM_OVERSAMPLING_FACTOR = 2
_MATCH_OVERSAMPLING_FACTOR = 3
_FULL_LEARNING_RATE = 2e-5
"""The paper's."""
_LORA_LEARNING_RATE = 2e-3
_LOSS_SAMPLE_SIZE = 256
_logger = logging.getLogger("motjuste")


@dataclass(frozen=True, slots=True)
class _CdlmExample:
    query_ids: list[int]
    prefix_ids: list[int]
    """The decoder's input before the result list."""
    result_ids: list[int]


def train_mlm(config: TrainingConfig) -> None:
    """Fine-tune a masked language model on n-grams, with its pre-training objective."""
    index = Index(config.index) if config.index else None
    baseline = MlmModel(config.base or load_language(config.lang).base_models["search"])
    settings = _parse_settings(config, baseline, rank=6, batch=128, masked=0.3)
    if settings["masked"] > 1:
        raise InputError(f"The setting `masked` is a fraction, so it cannot be above 1; got {settings['masked']}.")
    ngrams = _sample_ngrams(config, _MAX_INDEX_QUERY_LENGTH if index else _MAX_NGRAM_LENGTH)
    if index:
        # The paper's variant: one word of each n-gram is replaced by the index's top filler.
        results = find_ranked_fillers(index, ngrams, baseline.token_ids_by_word, max_fillers=1, seed=config.seed)
        ngrams = [tuple(word or top_filler for word in query) for query, [(top_filler, _)] in results]
    examples = [baseline.phrase_tokenizer.tokenize_phrase(ngram)[0] for ngram in ngrams]
    collator = DataCollatorForLanguageModeling(baseline.pretrained.tokenizer, mlm_probability=settings["masked"])

    def encode_batch(batch: Sequence[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = collator([{"input_ids": token_ids} for token_ids in batch]).to(baseline.model.device)
        return baseline.compute_hidden_states(inputs["input_ids"], inputs["attention_mask"]), inputs["labels"]

    _finetune_and_save(config, baseline, settings, examples, [len(example) for example in examples], encode_batch)


def train_cdlm(config: TrainingConfig) -> None:
    """Fine-tune a sequence-to-sequence model to generate a query's result list: each word, then its grade."""
    if not config.index:
        raise InputError("`train cdlm` learns an index's result lists. Give `index`; see `motjuste index build`.")
    base = config.base or load_language(config.lang).baseline_models.get(cdlm.Reader.method)
    if not base:
        raise InputError(f"`cdlm` has no default base model for `lang={config.lang}`. Name one with `base`.")
    index = Index(config.index)
    baseline = cdlm.Reader(base)
    settings = _parse_settings(config, baseline, rank=5, batch=32, results=10, grade2=10, grade3=100, lead=True)
    ngrams = _sample_ngrams(config, max(_MIN_NGRAM_LENGTH, min(_MAX_INDEX_QUERY_LENGTH, index.max_words)))
    results = find_ranked_fillers(index, ngrams, baseline.token_ids_by_word, settings["results"], config.seed)
    examples = [_create_cdlm_example(baseline, query, fillers, settings) for query, fillers in results]
    pad_token_id = baseline.pretrained.tokenizer.pad_token_id

    def pad_rows(rows: Iterable[list[int]], padding_value: int) -> torch.Tensor:
        tensors = [torch.tensor(row) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=padding_value).to(baseline.model.device)

    def encode_batch(batch: Sequence[_CdlmExample]) -> tuple[torch.Tensor, torch.Tensor]:
        input_ids = pad_rows((example.query_ids for example in batch), pad_token_id)
        decoder_ids = pad_rows((example.prefix_ids + example.result_ids[:-1] for example in batch), pad_token_id)
        label_rows = ([_IGNORE_INDEX] * len(example.prefix_ids) + example.result_ids for example in batch)
        hidden_states = baseline.compute_hidden_states(input_ids, decoder_ids, input_ids != pad_token_id)
        return hidden_states, pad_rows(label_rows, _IGNORE_INDEX)

    lengths = [len(example.prefix_ids) + len(example.result_ids) for example in examples]
    _finetune_and_save(config, baseline, settings, examples, lengths, encode_batch)


def find_ranked_fillers(
    index: Index, ngrams: Sequence[tuple[str, ...]], vocabulary: Collection[str], max_fillers: int, seed: int
) -> list[tuple[MaskedPhrase, RankedFillers]]:
    """Mask one `vocabulary` word of each n-gram, and return the queries for which `index` has `vocabulary` fillers."""
    rng = np.random.default_rng([seed, 1])
    find_matches = cache(index.find_matches)
    results = []
    for ngram in track_progress(ngrams, "Searching the index"):
        maskable_indices = [position for position, word in enumerate(ngram) if word in vocabulary]
        if not maskable_indices:
            continue
        mask_index = maskable_indices[rng.integers(len(maskable_indices))]
        query = (*ngram[:mask_index], None, *ngram[mask_index + 1 :])
        matches = find_matches(query, _MATCH_OVERSAMPLING_FACTOR * max_fillers)
        if fillers := [(terms[mask_index], count) for terms, count in matches if terms[mask_index] in vocabulary]:
            results.append((query, fillers[:max_fillers]))
    if not results:
        raise InputError(f"The index {index.directory} matches no query from `data`. Build one from the same text.")
    return results


def _parse_settings(config: TrainingConfig, baseline: FillMaskModel, **defaults: Any) -> dict[str, Any]:
    learning_rate = _FULL_LEARNING_RATE if config.full else _LORA_LEARNING_RATE
    frozen_layer_count = baseline.model.config.num_hidden_layers // 3
    settings = config.parse_settings(**defaults, rate=learning_rate, frozen=frozen_layer_count)
    for key in ("batch", "rate", "masked", "results"):
        if settings.get(key) == 0:
            raise InputError(f"The setting `{key}` must be above 0.")
    return settings


def _sample_ngrams(config: TrainingConfig, max_length: int) -> list[tuple[str, ...]]:
    """Return shuffled n-grams of alphabetic words. Each length's count is inversely proportional to it."""
    corpus = Corpus(config.data)
    rng = np.random.default_rng(config.seed)
    is_alphabetic = np.array([term.isalpha() for term in corpus.terms])
    lengths = range(_MIN_NGRAM_LENGTH, max_length + 1)
    normalizer = sum(1 / length for length in lengths)
    ngrams = []
    for length in lengths:
        count = round(config.length["windows"] / length / normalizer)
        rows = corpus.sample_ngrams(length, _NGRAM_OVERSAMPLING_FACTOR * count, rng)
        ngrams += [corpus.decode(row) for row in rows[is_alphabetic[rows].all(1)][:count]]
    if not ngrams:
        raise InputError(f"`data` has no sentences of {_MIN_NGRAM_LENGTH} or more words; expected running text.")
    return [ngrams[position] for position in rng.permutation(len(ngrams))]


def _create_cdlm_example(
    baseline: cdlm.Reader, query: MaskedPhrase, fillers: RankedFillers, settings: dict[str, Any]
) -> _CdlmExample:
    query_ids, term_starts = baseline.phrase_tokenizer.tokenize_phrase(query)
    result_ids = []
    for word, count in fillers:
        grade_ids = baseline.phrase_tokenizer.tokenize_term(str(_get_grade(count, settings)))
        result_ids += [baseline.token_ids_by_word[word], *grade_ids]
    prefix_ids = cdlm.get_decoder_prefix(query_ids, term_starts[query.index(None)], settings["lead"])
    eos_token_id = query_ids[-1]
    # The limit includes the start and end tokens.
    return _CdlmExample(query_ids, prefix_ids, [*result_ids[: cdlm.MAX_GENERATED_TOKENS - 2], eos_token_id])


def _get_grade(count: int, settings: dict[str, Any]) -> int:
    """Return the relevance grade, from 1 to 3, of a filler that occurs `count` times."""
    if count >= settings["grade3"]:
        return 3
    return 2 if count >= settings["grade2"] else 1


def _finetune_and_save[Example](
    config: TrainingConfig,
    baseline: FillMaskModel,
    settings: dict[str, Any],
    examples: Sequence[Example],
    lengths: Sequence[int],
    encode_batch: Callable[[Sequence[Example]], tuple[torch.Tensor, torch.Tensor]],
) -> None:
    """Train for one epoch, and write the model. `encode_batch` returns each position's head input and label."""
    make_trainable(baseline.pretrained, config, rank=settings["rank"], frozen_layer_count=settings["frozen"])
    # The fused attention kernel is several times slower on sequences this short.
    baseline.model.set_attn_implementation("eager")
    # `cast_to_bfloat16` must not change the input embeddings, whose weights the head shares, so it gets a copy.
    head = baseline.head if config.full else deepcopy(baseline.head)
    cast_to_bfloat16(head)

    def compute_loss(batch: Sequence[Example]) -> torch.Tensor:
        # In a single epoch, dropout only slows convergence.
        baseline.model.eval()
        with enable_autocast():
            hidden_states, labels = encode_batch(batch)
            has_label = labels != _IGNORE_INDEX
            logits = head(hidden_states[has_label]).float()
        return cross_entropy(logits, labels[has_label], reduction="sum") / max(1, len(logits))

    @torch.no_grad()
    def compute_sample_loss() -> float:
        torch.manual_seed(config.seed)
        return round(compute_loss(examples[:_LOSS_SAMPLE_SIZE]).item(), 3)

    with config.open_work_directory():
        loss_before = compute_sample_loss()
        train_model(
            baseline.model,
            create_batches(examples, settings["batch"], epochs=1, seed=config.seed, lengths=lengths),
            compute_loss,
            learning_rate=settings["rate"],
            seed=config.seed,
            checkpoint_path=config.work_directory / "adapter.pt",
        )
        loss_after = compute_sample_loss()
        loss = {"before": loss_before, "after": loss_after}
        save_finetuned_model(
            baseline.pretrained, config, baseline.method, settings=settings, examples=len(examples), loss=loss
        )
    _logger.info("The loss on a sample of the examples went from %s to %s.", loss_before, loss_after)
