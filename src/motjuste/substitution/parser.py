"""A biaffine dependency parser (Dozat and Manning 2017) over the hidden states that the tagger reads.

It needs no encoder of its own. No adapter changes those states, so the shipped parser serves every trained model.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from motjuste import languages
from motjuste.languages.language import Language
from motjuste.languages.syntax import Parse, Word
from motjuste.models import cache, runtime
from motjuste.models.weights import TrainedWeights
from motjuste.substitution.encoding import TAGGER_OUTPUT, EncodedSentence, SentenceEncoder
from motjuste.types import Span
from motjuste.utils.arrays import FloatArray, IntArray, Tensors, softmax, unpack_words

LSTM_LAYER_COUNT = 2

_SEGMENT_STRIDE = 50
_SEGMENT_LENGTH = 3 * _SEGMENT_STRIDE
"""In words. A longer sentence is parsed in overlapping segments."""
_GRAPH_FILE = "parser.onnx"
_GRAPH_VERSION = 1
"""Part of the cache key. Increment it when `_export_graph` writes different bytes."""


@dataclass(frozen=True)
class ParserWeights(TrainedWeights):
    kind = "parser"

    parser: Tensors
    """The parameters of `training.substitution.parser.ParserNetwork`, and the names of its output classes."""


class DependencyParser:
    def __init__(self, language: Language, weights: ParserWeights | None = None) -> None:
        weights = weights or ParserWeights.read(languages.get_data_directory(language.code) / "parser", language.code)
        tensors = weights.parser
        self._split_words = lru_cache(maxsize=16)(language.split_words)
        self._tag_names = language.tags.names
        self._upos_names = unpack_words(tensors["upos_names"])
        self._relation_names = unpack_words(tensors["relation_names"])
        self._relation_weight = np.ascontiguousarray(tensors["relation_output.weight"].T, np.float32)
        self._relation_bias = tensors["relation_output.bias"].astype(np.float32)
        entry_name = f"parser-{_GRAPH_VERSION}{weights.manifest['sha256']['parser'][:15]}"
        directory = cache.get_or_build_entry(weights.base.name, entry_name, lambda path: _export_graph(path, tensors))
        # The graph is too small to gain from a second thread.
        self._session = runtime.create_session(directory / _GRAPH_FILE, 1)

    def parse_around(self, sentence: EncodedSentence, encoder: SentenceEncoder, span: Span) -> Parse:
        """Return the parse of `sentence` or, if it has very many words, of the segment around `span`."""
        spans = self._split_words(sentence.text)
        aligned_start = (bisect_left(spans, (span[0], 0)) // _SEGMENT_STRIDE - 1) * _SEGMENT_STRIDE
        start = max(0, min(aligned_start, len(spans) - _SEGMENT_LENGTH))
        if start not in sentence.parses:
            spans = spans[start : start + _SEGMENT_LENGTH]
            states = sentence.states[encoder].pool_spans(spans, TAGGER_OUTPUT)
            sentence.parses[start] = self.parse(sentence.text, spans, states)
        return sentence.parses[start]

    def parse(self, text: str, spans: Sequence[Span], states: FloatArray) -> Parse:
        """Parse the words at `spans` of `text`. `states` has each word's mean hidden state."""
        outputs = self._session.run(None, {"states": states[:, None]})
        arc_logits, dependent_vectors, head_vectors, upos_logits, tag_logits = outputs
        heads = decode_heads(arc_logits)
        relation_logits = np.maximum(dependent_vectors + head_vectors[heads], 0) @ self._relation_weight
        classes = (upos_logits.argmax(1), tag_logits.argmax(1), (relation_logits + self._relation_bias).argmax(1))
        words = [
            Word(index, text[start:end].lower(), (start, end), self._upos_names[upos], self._tag_names[tag], "root")
            for index, ((start, end), upos, tag) in enumerate(zip(spans, *classes[:2], strict=True))
        ]
        for word, head, relation in zip(words, heads.tolist(), classes[2].tolist(), strict=True):
            if head != word.index:
                word.head, word.relation = words[head], self._relation_names[relation]
                words[head].children.append(word)
        return Parse(words, softmax(tag_logits))


@lru_cache
def load_parser(language: Language) -> DependencyParser:
    """Load the language's shipped parser, which all its pipelines share."""
    return DependencyParser(language)


def decode_heads(arc_logits: FloatArray) -> IntArray:
    """Return each word's head, given a score for each (dependent, head) pair. A root is its own head.

    Each word takes its best head. A cycle is then broken at the word that loses least by attaching outside it.
    """
    logits = arc_logits.copy()
    while True:
        heads: IntArray = logits.argmax(1)
        cycle = _find_cycle(heads.tolist())
        if not cycle:
            return heads
        alternatives = logits[cycle]
        best_logits = alternatives.max(1)
        alternatives[range(len(cycle)), heads[cycle]] = -np.inf
        dependent = cycle[int((best_logits - alternatives.max(1)).argmin())]
        logits[dependent, heads[dependent]] = -np.inf


def _find_cycle(heads: Sequence[int]) -> list[int]:
    """Return the words of a cycle other than a root's loop, or an empty list."""
    visited_from: dict[int, int] = {}
    for start in range(len(heads)):
        index, path = start, []
        while index not in visited_from:
            visited_from[index] = start
            path.append(index)
            index = heads[index]
        if visited_from[index] == start and heads[index] != index:
            return path[path.index(index) :]
    return []


def _export_graph(directory: Path, tensors: Tensors) -> None:
    from motjuste.models.onnx_graph import GraphBuilder

    builder = GraphBuilder()
    parameters = {name: tensor.astype(np.float32) for name, tensor in tensors.items()}

    def add_linear(inputs: str, name: str) -> str:
        product = builder.add_node("MatMul", inputs, parameters[f"{name}.weight"].T)
        return builder.add_node("Add", product, parameters[f"{name}.bias"])

    def stack_directions(name: str) -> FloatArray:
        # torch orders the gates input, forget, cell, output. ONNX orders them input, output, forget, cell.
        gates = (np.split(parameters[f"lstm.{name}{suffix}"], 4) for suffix in ("", "_reverse"))
        return np.stack([np.concatenate([parts[0], parts[3], parts[1], parts[2]]) for parts in gates])

    width = len(parameters["projection.bias"])
    projected = hidden = builder.add_node("Relu", add_linear("states", "projection"))
    for layer in range(LSTM_LAYER_COUNT):
        weights = [stack_directions(f"weight_{part}_l{layer}") for part in ("ih", "hh")]
        bias = np.concatenate([stack_directions(f"bias_{part}_l{layer}") for part in ("ih", "hh")], 1)
        hidden = builder.add_node("LSTM", hidden, *weights, bias, direction="bidirectional", hidden_size=width // 2)
        hidden = builder.add_node("Reshape", hidden, np.array([-1, 1, width]))
    hidden = builder.add_node("Reshape", builder.add_node("Add", hidden, projected), np.array([-1, width]))
    queries = add_linear(builder.add_node("Relu", add_linear(hidden, "arc_dependent")), "arc_bilinear")
    keys = builder.add_node("Transpose", builder.add_node("Relu", add_linear(hidden, "arc_head")))
    outputs = [add_linear(hidden, name) for name in ("relation_dependent", "relation_head", "upos", "tag")]
    input_shape: list[str | int] = ["words", 1, parameters["projection.weight"].shape[1]]
    model = builder.build_model({"states": input_shape}, [builder.add_node("MatMul", queries, keys), *outputs])
    (directory / _GRAPH_FILE).write_bytes(model.SerializeToString())
