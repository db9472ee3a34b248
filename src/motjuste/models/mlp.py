"""Inference for the small multilayer perceptrons: the tagger, the rankers and the search context network."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from motjuste.errors import InputError
from motjuste.utils.arrays import FloatArray, Tensors, pack_words, unpack_words

type Features = dict[str, ArrayLike]
"""Each feature's column by name. A scalar applies to every row."""

_FEATURE_NAMES_KEY = "feature_names"
_MAX_BLOCKED_WEIGHT_COUNT = 16_000
"""An MLP whose first layer has fewer weights multiplies `_BLOCK_SIZE` rows at a time. A larger one multiplies one."""
_BLOCK_SIZE = 16


class Mlp:
    """Layer `n` has the tensors `n.weight` and `n.bias`. There is a ReLU between layers."""

    def __init__(self, tensors: Tensors) -> None:
        layer_count = sum(name.endswith(".weight") for name in tensors)
        self._layers = [
            (
                np.ascontiguousarray(tensors[f"{index}.weight"].T, np.float32),
                tensors[f"{index}.bias"].astype(np.float32),
            )
            for index in range(layer_count)
        ]
        is_small = self._layers and self._layers[0][0].size < _MAX_BLOCKED_WEIGHT_COUNT
        self._block_size = _BLOCK_SIZE if is_small else 1

    def __call__(self, inputs: FloatArray) -> FloatArray:
        # With blocks of a fixed size, a row's output does not depend on the row count. Each product is also too small
        # to wake BLAS's threads, which would then spin on the encoder's cores.
        row_count, width = inputs.shape
        blocks = np.zeros((-(-row_count // self._block_size), self._block_size, width), np.float32)
        blocks.reshape(-1, width)[:row_count] = inputs
        for index, (weight, bias) in enumerate(self._layers):
            blocks = (np.maximum(blocks, 0, out=blocks) if index else blocks) @ weight
            blocks += bias
        return blocks.reshape(-1, blocks.shape[2])[:row_count]


def stack_features(features: Features, names: Sequence[str], row_count: int) -> FloatArray:
    """Return a float32 matrix with a column for each of `names`."""
    columns = np.empty((len(names), row_count), np.float32)
    for index, name in enumerate(names):
        columns[index] = features[name]
    return columns.T


def add_feature_names(tensors: Tensors, names: Sequence[str]) -> Tensors:
    """Return an MLP's tensors with the names of its input columns, for `get_feature_names` to read."""
    return tensors | {_FEATURE_NAMES_KEY: pack_words(names)}


def get_feature_names(tensors: Tensors, available_names: Sequence[str]) -> Sequence[str]:
    """Return the names of an MLP's input columns, and raise InputError if this version cannot compute them.

    Tensors that store no names take the first of `available_names`, and empty tensors take them all.
    """
    if not tensors:
        return available_names
    width = tensors["0.weight"].shape[1]
    names = unpack_words(tensors[_FEATURE_NAMES_KEY]) if _FEATURE_NAMES_KEY in tensors else available_names[:width]
    if unknown_names := [name for name in names if name not in available_names]:
        raise InputError(
            f"The model uses the unknown feature {unknown_names[0]!r:.60}. Upgrade motjuste, or retrain it."
        )
    if len(names) != width:
        raise InputError(f"The model's ranker has {width} inputs but {len(names)} named features. Retrain it.")
    return names
