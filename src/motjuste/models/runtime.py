"""Run the graphs of a cache entry with onnxruntime."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import batched
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from motjuste.utils.arrays import FloatArray, get_top_k_superset, l2_normalize
from motjuste.utils.resources import get_cpu_count

# The files of a cache entry, which `onnx_export` writes.
TOKENIZER_FILE = "tokenizer.json"
EMBEDDINGS_FILE = "embeddings.npy"
POSITIONS_FILE = "positions.npy"
ENCODER_FILE = "encoder.onnx"
HEAD_FILE = "head.onnx"
TOP_K_GRAPH_FILE = "screen.onnx"
RESCORING_EMBEDDINGS_FILE = "screen-rows.npy"
RESCORING_SCALE_AND_BIAS_FILE = "screen-lines.npy"

_MAX_BATCH_TOKENS = 320
_MAX_BATCH_SIZE = 32
_RESCORED_LOGIT_COUNT = 192
_ERROR_LOG_LEVEL = 3
_SPIN_DURATION_KEY = "session.intra_op.spin_duration_us"
_REDUCED_SPIN_MICROSECONDS = "50"
_TOP_K_SPIN_MICROSECONDS = "1000"

_max_thread_count = 8
"""One sentence is too little work for more threads."""
_session_config = {"session.force_spinning_stop": "1"}
"""Without this entry, a session's idle threads keep spinning on the cores that the next session needs."""
_is_memory_arena_enabled = True


def reduce_thread_spinning() -> None:
    """Make the idle threads of later sessions sleep sooner. Concurrent requests gain, and a single one loses 5%."""
    _session_config[_SPIN_DURATION_KEY] = _REDUCED_SPIN_MICROSECONDS


def disable_memory_arena() -> None:
    """Make later sessions free their tensors. An arena keeps the memory of its peak for the life of the session."""
    global _is_memory_arena_enabled
    _is_memory_arena_enabled = False


def get_thread_count() -> int:
    """Return the number of threads for one forward pass."""
    return min(get_cpu_count(), _max_thread_count)


def limit_threads(max_thread_count: int) -> None:
    """Limit the threads of the sessions that this process creates from now on. A pool's worker should pass 1."""
    global _max_thread_count
    _max_thread_count = max_thread_count


def batch_by_length(lengths: Iterable[int], max_batch_tokens: int = _MAX_BATCH_TOKENS) -> Iterator[list[int]]:
    """Yield batches of indices into `lengths`, such that a batch's sequences have equal length.

    Such a batch needs no padding, so no sequence affects the result of another.
    """
    indices_by_length = defaultdict(list)
    for index, length in enumerate(lengths):
        indices_by_length[length].append(index)
    for length, indices in indices_by_length.items():
        batch_size = min(max(1, max_batch_tokens // length), _MAX_BATCH_SIZE)
        yield from map(list, batched(indices, batch_size, strict=False))


def load_tokenizer(path: Path) -> Tokenizer:
    return configure_tokenizer(Tokenizer.from_file(str(path)))


def configure_tokenizer(tokenizer: Tokenizer) -> Tokenizer:
    """Disable padding and truncation, and treat a `<mask>` or `</s>` in the user's text as plain text."""
    tokenizer.encode_special_tokens = True
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def create_session(
    graph_path: Path, thread_count: int, config: Mapping[str, str] = _session_config
) -> onnxruntime.InferenceSession:
    """Load a graph on the CPU, as it is: `onnx_graph` has already fused its operators."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = _is_memory_arena_enabled
    options.log_severity_level = _ERROR_LOG_LEVEL
    for key, value in config.items():
        options.add_session_config_entry(key, value)
    return onnxruntime.InferenceSession(graph_path, options, providers=["CPUExecutionProvider"])


class _EmbeddingLayer:
    """The word and position embeddings of a cache entry. They are looked up in numpy, outside the graphs."""

    def __init__(self, directory: Path) -> None:
        # Memory-mapped, so that only the rows in use are read from disk.
        self._word_embeddings = np.asarray(np.load(directory / EMBEDDINGS_FILE, mmap_mode="r"))
        self._position_embeddings = np.load(directory / POSITIONS_FILE)

    def embed_tokens(self, token_ids: Sequence[int] | Sequence[Sequence[int]]) -> FloatArray:
        """Return the word embedding of each token, in float32."""
        embeddings: FloatArray = self._word_embeddings.take(token_ids, 0).astype(np.float32)
        return embeddings

    def _embed_batches(self, sequences: Sequence[Sequence[int]]) -> Iterator[tuple[list[int], FloatArray]]:
        """Yield the indices into `sequences` of each batch, and its word plus position embeddings."""
        for indices in batch_by_length(map(len, sequences)):
            word_embeddings = self.embed_tokens([sequences[index] for index in indices])
            yield indices, word_embeddings + self._position_embeddings[: word_embeddings.shape[1]]


class OnnxEncoder(_EmbeddingLayer):
    """The encoder of a cache entry. It may be called from several threads."""

    def __init__(self, directory: Path, variant: str = "") -> None:
        super().__init__(directory)
        self._graph_path = directory / (variant + ENCODER_FILE)
        self._session = create_session(self._graph_path, get_thread_count())

    @cached_property
    def _single_threaded_session(self) -> onnxruntime.InferenceSession:
        return self._session if get_thread_count() == 1 else create_session(self._graph_path, 1)

    def encode(self, sequences: Sequence[Sequence[int]], single_threaded: bool = False) -> list[Sequence[FloatArray]]:
        """Return each sequence's hidden states: a (tokens, hidden_size) array for each output layer of the graph.

        `single_threaded` is faster when every core has its own caller. It loads a second copy of the weights.
        """
        session = self._single_threaded_session if single_threaded else self._session
        hidden_states: dict[int, Sequence[FloatArray]] = {}
        for indices, embeddings in self._embed_batches(sequences):
            outputs_by_layer = session.run(None, {"embeddings": embeddings})
            outputs_by_sequence = zip(*outputs_by_layer, strict=True)
            hidden_states.update(zip(indices, outputs_by_sequence, strict=True))
        return [hidden_states[index] for index in range(len(sequences))]


class OnnxHead:
    """The masked-LM head of a cache entry. Its columns are the rows of the output embeddings that were exported."""

    def __init__(self, directory: Path, variant: str = "") -> None:
        self._session = create_session(directory / (variant + HEAD_FILE), get_thread_count())

    def compute_logits(self, states: FloatArray) -> FloatArray:
        """Return every column's logit for each row of `states`."""
        logits: FloatArray = self._session.run(None, {"states": states})[0]
        return logits

    def compute_logits_and_cosines(self, states: FloatArray, embeddings: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return every column's logit for each row of `states`, and its cosine with each row of `embeddings`.

        The head must have been exported with `cosines`.
        """
        logits, cosines = self._session.run(None, {"states": states, "embeddings": l2_normalize(embeddings)})
        return logits, cosines


class ApproximateTopKModel(_EmbeddingLayer):
    """An encoder and a low-rank head in one graph, for sequences with one mask. The top logits are then rescored.

    The low-rank head reads a sixth of the weights that the full head reads.
    """

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        # No other session runs after this one, so its threads may spin briefly while they wait for the next query.
        config = {_SPIN_DURATION_KEY: _session_config.get(_SPIN_DURATION_KEY, _TOP_K_SPIN_MICROSECONDS)}
        self._session = create_session(directory / TOP_K_GRAPH_FILE, get_thread_count(), config)
        self._output_embeddings = np.asarray(np.load(directory / RESCORING_EMBEDDINGS_FILE, mmap_mode="r"))
        self._scale_and_bias = np.load(directory / RESCORING_SCALE_AND_BIAS_FILE)

    def predict_masks(
        self, sequences: Sequence[Sequence[int]], mask_positions: Sequence[int]
    ) -> Iterator[tuple[int, FloatArray, FloatArray]]:
        """Yield, in any order, each sequence's index, its hidden states and the logits at its mask.

        The highest logits are rescored at full rank. The others are approximate.
        """
        for indices, embeddings in self._embed_batches(sequences):
            one_hot_masks = np.zeros((len(indices), 1, embeddings.shape[1]), np.float32)
            for row, index in enumerate(indices):
                one_hot_masks[row, 0, mask_positions[index]] = 1
            states, queries, batch_logits = self._session.run(None, {"embeddings": embeddings, "gap": one_hot_masks})
            for row, index in enumerate(indices):
                logits = batch_logits[row, 0]
                self._rescore_top_logits(logits, queries[row])
                yield index, states[row], logits

    def _rescore_top_logits(self, logits: FloatArray, query: FloatArray) -> None:
        """Replace the highest of the approximate `logits`, in place, with their full-rank values."""
        columns = get_top_k_superset(logits, _RESCORED_LOGIT_COUNT)
        output_embeddings = self._output_embeddings.take(columns, 0).astype(np.float32)
        scale_and_bias = self._scale_and_bias.take(columns, 0)
        logits[columns] = np.vecdot(output_embeddings, query) * scale_and_bias[:, 0] + scale_and_bias[:, 1]
