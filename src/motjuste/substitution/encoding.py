"""The encode step: one forward pass over a sentence, whose hidden states the tagger and the method then share."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from motjuste.languages.syntax import Parse
from motjuste.models import runtime
from motjuste.models.mlp import Mlp
from motjuste.models.token_windows import TokenIds, TokenizedSentence, tokenize_word
from motjuste.types import Span
from motjuste.utils.arrays import FloatArray, Tensors, softmax

TAGGER_OUTPUT, FINAL_OUTPUT = 0, 1
"""The outputs of the encoder graph: the hidden states of the tagger's layer, and of the last layer."""

_STATE_CACHE_SIZE = 128
_WINDOW_CACHE_SIZE = 32
"""The states of one window take over 1 MB."""
_SENTENCE_TOKEN_CACHE_SIZE = 1024
_WORD_TOKEN_CACHE_SIZE = 20_000


@dataclass(frozen=True, slots=True)
class HiddenStates:
    """One encoder's output for one sentence."""

    tokens: TokenizedSentence
    outputs: Sequence[FloatArray] | None
    """None if the sentence is longer than one window. `encode_window` then encodes the window around each span."""
    encode_window: Callable[[TokenIds], Sequence[FloatArray]]

    def pool_spans(self, spans: Sequence[Span], output: int) -> FloatArray:
        """Return the mean hidden state of each span's tokens, from TAGGER_OUTPUT or FINAL_OUTPUT."""
        rows = []
        for window, token_range in map(self.tokens.get_window, spans):
            outputs = self.outputs or self.encode_window(window)
            rows.append(_average_rows(outputs[output][token_range]))
        return np.array(rows)


class SentenceEncoder:
    """A tokenizer and an encoder graph. It caches recent sentences, and may be called from several threads."""

    def __init__(self, graph_directory: Path) -> None:
        self.tokenizer = runtime.load_tokenizer(graph_directory / runtime.TOKENIZER_FILE)
        self.graph = runtime.OnnxEncoder(graph_directory)
        self._tokenize_sentence = lru_cache(_SENTENCE_TOKEN_CACHE_SIZE)(partial(TokenizedSentence, self.tokenizer))
        self._tokenize_word = lru_cache(_WORD_TOKEN_CACHE_SIZE)(partial(tokenize_word, self.tokenizer))
        self._encode_window = lru_cache(_WINDOW_CACHE_SIZE)(partial(_encode_window, self.graph))
        self._cached_outputs: OrderedDict[TokenIds, Sequence[FloatArray]] = OrderedDict()
        self._cache_lock = threading.Lock()

    def batch_sentences(self, sentences: Iterable[str]) -> Iterator[list[int]]:
        """Yield lists of indices into `sentences`. The sentences of one list can share a forward pass."""
        return runtime.batch_by_length(len(self._tokenize_sentence(sentence)) for sentence in sentences)

    def encode(self, sentences: Sequence[str], *, single_threaded: bool = False) -> list[HiddenStates]:
        """Run the forward pass for the uncached sentences. See `OnnxEncoder.encode` for `single_threaded`."""
        tokenized = [self._tokenize_sentence(sentence) for sentence in sentences]
        windows = dict.fromkeys(tokens.full_window for tokens in tokenized if tokens.full_window)
        with self._cache_lock:
            outputs = {window: self._cached_outputs[window] for window in windows if window in self._cached_outputs}
        uncached = [window for window in windows if window not in outputs]
        outputs.update(zip(uncached, self.graph.encode(uncached, single_threaded), strict=True))
        self._update_cache(outputs)
        return [
            HiddenStates(tokens, outputs.get(tokens.full_window or ()), self._encode_window) for tokens in tokenized
        ]

    def embed_words(self, words: Sequence[str]) -> FloatArray:
        """Return the mean input embedding of each word's tokens."""
        return np.array([_average_rows(self.graph.embed_tokens(self._tokenize_word(word))) for word in words])

    def _update_cache(self, outputs: Mapping[TokenIds, Sequence[FloatArray]]) -> None:
        with self._cache_lock:
            for window in outputs:
                self._cached_outputs[window] = outputs[window]
                self._cached_outputs.move_to_end(window)
            while len(self._cached_outputs) > _STATE_CACHE_SIZE:
                self._cached_outputs.popitem(last=False)


@dataclass(frozen=True, slots=True)
class EncodedSentence:
    """A normalized sentence, with its hidden states from each encoder that the pipeline uses."""

    text: str
    states: Mapping[SentenceEncoder, HiddenStates]
    parses: dict[int, Parse] = field(default_factory=dict)
    """Filled by the parser: the parse of each segment, by the index of its first word."""


def encode_sentences(
    encoders: Iterable[SentenceEncoder], sentences: Sequence[str], *, single_threaded: bool = False
) -> list[EncodedSentence]:
    """Run each encoder over all of `sentences`."""
    states = {encoder: encoder.encode(sentences, single_threaded=single_threaded) for encoder in encoders}
    return [
        EncodedSentence(sentence, {encoder: states[encoder][index] for encoder in states})
        for index, sentence in enumerate(sentences)
    ]


class Tagger:
    """A part-of-speech and inflection tagger: an MLP over the hidden states of `encoder`."""

    def __init__(self, encoder: SentenceEncoder, tensors: Tensors) -> None:
        self.encoder = encoder
        self._mlp = Mlp(tensors)

    def predict_tags(self, sentence: EncodedSentence, spans: Sequence[Span]) -> FloatArray:
        """Return a row for each span, with the probability of each tag."""
        return softmax(self._mlp(sentence.states[self.encoder].pool_spans(spans, TAGGER_OUTPUT)))


def _encode_window(graph: runtime.OnnxEncoder, window: TokenIds) -> Sequence[FloatArray]:
    return graph.encode([window])[0]


def _average_rows(rows: FloatArray) -> FloatArray:
    mean: FloatArray = rows[0] if len(rows) == 1 else rows.mean(0)
    return mean
