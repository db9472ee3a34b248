"""NumPy type aliases, word list serialization, top-k selection and activation functions."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.integer[Any]]
FloatArray = NDArray[np.floating[Any]]
BoolArray = NDArray[np.bool_]
Tensors = dict[str, NDArray[Any]]

_NORM_EPSILON = np.float32(1e-9)
_POOL_SIZE = 16
"""The number of values that `get_top_k_superset` max-pools into one."""
_MIN_POOLS_PER_RESULT = 4


def pack_words(words: Iterable[str]) -> NDArray[np.uint8]:
    """Encode `words` as newline-separated UTF-8, so that they can be stored as a tensor."""
    return np.frombuffer("\n".join(words).encode(), np.uint8)


def unpack_words(packed: NDArray[np.uint8]) -> list[str]:
    """Invert `pack_words`."""
    return packed.tobytes().decode().split("\n")


def l2_normalize(rows: FloatArray) -> FloatArray:
    normalized: FloatArray = rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + _NORM_EPSILON)
    return normalized


def get_top_k_superset(values: FloatArray, k: int) -> IntArray:
    """Return, in ascending order, the indices of the `k` highest values and possibly of a few more."""
    # The k-th highest pooled maximum is a lower bound on the k-th highest value, and is much faster to find.
    maxima = values
    if len(values) > _MIN_POOLS_PER_RESULT * _POOL_SIZE * k:
        maxima = values[: len(values) // _POOL_SIZE * _POOL_SIZE].reshape(_POOL_SIZE, -1).max(0)
    threshold = np.partition(maxima, -k)[-k] if len(maxima) > k else -np.inf
    return (values >= threshold).nonzero()[0]


def get_top_k_indices(values: FloatArray, k: int) -> IntArray:
    """Return the indices of the `k` highest values, highest first. Ties go to the lower index."""
    indices = get_top_k_superset(values, k)
    top_indices: IntArray = indices[(-values[indices]).argsort(kind="stable")[:k]]
    return top_indices


def sigmoid(logits: FloatArray) -> FloatArray:
    probabilities: FloatArray = 1 / (1 + np.exp(-logits.astype(np.float64)))
    return probabilities


def log_softmax(logits: FloatArray) -> FloatArray:
    """Compute the log-softmax over the last axis, in place."""
    logits -= logits.max(-1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(-1, keepdims=True))
    return logits


def softmax(logits: FloatArray) -> FloatArray:
    exponentials = np.exp(logits - logits.max(-1, keepdims=True))
    probabilities: FloatArray = exponentials / exponentials.sum(-1, keepdims=True)
    return probabilities
