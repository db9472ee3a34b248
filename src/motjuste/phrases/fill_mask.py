"""What the `mlm` and `cdlm` baselines (Wiegmann et al., 2022) share: fill one `?` with the top tokens at a mask."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

import torch
from tokenizers import Tokenizer

from motjuste import languages
from motjuste.errors import InputError
from motjuste.index import Index
from motjuste.models.pretrained import cast_to_bfloat16, enable_autocast, load_pretrained
from motjuste.models.runtime import batch_by_length
from motjuste.phrases.counts import get_index_count
from motjuste.phrases.masked_lm.masking import MAX_PATTERN_LENGTH
from motjuste.phrases.masked_lm.vocabulary import MaskedPhrase, PhraseTokenizer
from motjuste.phrases.patterns import Pattern, PatternMatch, SynonymFinder, expand_query
from motjuste.phrases.syntax import Literal, Query, Wildcard

_MAX_BATCH_TOKENS = 512
_MODEL_CACHE_SIZE = 2


class FillMaskModel(ABC):
    """A transformers model, split before its output layer, which is most of the cost and is needed at few positions."""

    method: ClassVar[str]
    auto_class: ClassVar[str]
    """The name of the transformers class that loads the model."""

    def __init__(self, model: str | Path) -> None:
        self.pretrained = load_pretrained(self.auto_class, model, self.method)
        self.model = self.pretrained.model
        self.head = self.model.get_output_embeddings()
        mask_token = self.pretrained.tokenizer.mask_token
        tokenizer = self.pretrained.tokenizer.backend_tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        has_start_and_end_tokens = len(tokenizer.encode("")) == 2
        if mask_token is None or not has_start_and_end_tokens:
            raise InputError(
                f"`{self.method}` needs a model that fills a mask, such as BERT or BART, and {model} does not. "
                "Choose another."
            )
        self.phrase_tokenizer = PhraseTokenizer(tokenizer, mask_token)
        self.token_ids_by_word = _find_single_token_words(tokenizer)
        """The candidate fillers."""

    @abstractmethod
    def compute_mask_states(self, input_ids: torch.Tensor, mask_positions: torch.Tensor) -> torch.Tensor:
        """Return the input of `head` at the mask position of each row."""

    def tokenize_pattern(self, pattern: Pattern) -> tuple[list[int], int]:
        """Return the token ids of a pattern with one wildcard, and the position of its mask."""
        # Fine-tuned models, which have a manifest, were trained on lower-case text.
        units = pattern.units if self.pretrained.manifest else pattern.cased_terms
        phrase: MaskedPhrase = tuple(unit if isinstance(unit, str) and unit else None for unit in units)
        token_ids, term_starts = self.phrase_tokenizer.tokenize_phrase(phrase)
        return token_ids, term_starts[phrase.index(None)]

    def get_pattern(self, query: Query) -> Pattern:
        """Return the only pattern of `query`. Raise InputError unless its only operator is one `?`."""
        operators = [node for nodes in query.sequences for node in nodes if not isinstance(node, Literal)]
        if len(query.sequences) > 1 or operators != [Wildcard()]:
            raise query.question_mark_error or InputError(
                f"`{self.method}` accepts only a query with exactly one ? and no other operator, such as `the ? dog`. "
                "For other queries, use `method=hybrid`."
            )
        (pattern,) = expand_query(query, max_star_length=0, max_words=None, find_synonyms=lambda *_: ())
        if len(pattern.units) > MAX_PATTERN_LENGTH:
            raise InputError(
                f"`{self.method}` accepts up to {MAX_PATTERN_LENGTH} words, not {len(pattern.units)}. "
                "Shorten the query."
            )
        return pattern


def _find_single_token_words(tokenizer: Tokenizer) -> dict[str, int]:
    """Return the token id of each lower-case word that is a single token after a space."""
    token_texts = tokenizer.decode_batch([[token_id] for token_id in range(tokenizer.get_vocab_size())])
    words = [text for text in dict.fromkeys(map(str.strip, token_texts)) if text.isalpha() and text.islower()]
    encodings = tokenizer.encode_batch_fast([f" {word}" for word in words], add_special_tokens=False)
    return {word: encoding.ids[0] for word, encoding in zip(words, encodings, strict=True) if len(encoding) == 1}


class FillMaskMethod:
    """The search method of a `FillMaskModel`. An index adds counts to the results, and does not change them."""

    def __init__(
        self, model_class: type[FillMaskModel], lang: str, model: str | Path | None, index: Index | None
    ) -> None:
        method = model_class.method
        shipped_directory = languages.get_data_directory(lang) / method
        if model is None and not shipped_directory.is_dir():
            base_model = languages.load_language(lang).baseline_models.get(method)
            example = f", such as {base_model}" if base_model else ""
            raise InputError(
                f"`{method}` has no tuned weights for `lang={lang}`. Set `model` to a directory from "
                f"`motjuste train {method}`, or to a hub model to run untuned{example}."
            )
        self._model, self._head_weight, self._head_bias = _load_model(model_class, model or shipped_directory)
        model_lang = self._model.pretrained.manifest.get("lang", lang)
        if model_lang != lang:
            raise InputError(f"The model in {model} was trained with `lang={model_lang}`. Omit `lang={lang}`.")
        self.signature = self._model.pretrained.signature
        self._words = list(self._model.token_ids_by_word)
        self._index = index

    def search(self, queries: Sequence[Query], find_synonyms: SynonymFinder, top: int) -> list[list[PatternMatch]]:
        patterns = list(map(self._model.get_pattern, queries))
        inputs = [(pattern, *self._model.tokenize_pattern(pattern)) for pattern in dict.fromkeys(patterns)]
        matches_by_pattern: dict[Pattern, list[PatternMatch]] = {}
        for batch in batch_by_length((len(token_ids) for _, token_ids, _ in inputs), _MAX_BATCH_TOKENS):
            batch_patterns, input_ids, mask_positions = zip(*(inputs[index] for index in batch), strict=True)
            top_k = self._compute_probabilities(input_ids, mask_positions).topk(min(top, len(self._words)))
            rows = zip(batch_patterns, top_k.indices.tolist(), top_k.values.tolist(), strict=True)
            for pattern, word_indices, probabilities in rows:
                matches_by_pattern[pattern] = [
                    self._create_match(pattern, self._words[word_index], probability)
                    for word_index, probability in zip(word_indices, probabilities, strict=True)
                ]
        return [matches_by_pattern[pattern] for pattern in patterns]

    @torch.inference_mode()
    def _compute_probabilities(self, input_ids: Sequence[list[int]], mask_positions: Sequence[int]) -> torch.Tensor:
        """Return, for each row, the distribution over the candidate fillers at its mask."""
        device = self._head_weight.device
        with enable_autocast():
            states = self._model.compute_mask_states(
                torch.tensor(input_ids, device=device), torch.tensor(mask_positions, device=device)
            )
        # The head runs in float32, because many logits would tie in bfloat16.
        return torch.nn.functional.linear(states.float(), self._head_weight, self._head_bias).softmax(1)

    def _create_match(self, pattern: Pattern, filler: str, probability: float) -> PatternMatch:
        terms = tuple(unit if isinstance(unit, str) else filler for unit in pattern.units)
        return PatternMatch(pattern, terms, probability, get_index_count(self._index, pattern, terms), estimate=None)


@lru_cache(maxsize=_MODEL_CACHE_SIZE)
def _load_model(
    model_class: type[FillMaskModel], name_or_path: str | Path
) -> tuple[FillMaskModel, torch.Tensor, torch.Tensor | None]:
    """Return a model for inference, with the weight and bias of its head for the candidate fillers."""
    model = model_class(name_or_path)
    token_ids = list(model.token_ids_by_word.values())
    weight = model.head.weight[token_ids]
    bias = None if model.head.bias is None else model.head.bias[token_ids]
    cast_to_bfloat16(model.model)
    return model, weight, bias
