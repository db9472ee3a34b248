"""Merge adapters into a base model's weights, in numpy, and store their LoRA matrices as int8.

Modules have their names in transformers. For a module `m`, an adapter may hold these tensors:

| Key | Meaning |
|---|---|
| `m.lora_A`, `m.lora_B` | `lora_B @ lora_A` is added to the weight. `quantize_adapter` describes their storage |
| `m.bias` | Added to the bias |
| `m.mean`, `m.spread`, `m.peak` | The input's `ActivationStats`, for quantization. `ffn_down` has only `m.mean` |
| `m.rows`, `m.columns` | The outputs and inputs that pruning keeps. The other tensors then cover only those |
"""

from copy import copy
from pathlib import Path

import numpy as np
from safetensors import safe_open

from motjuste.models.catalog import BaseModelSpec
from motjuste.models.quantization import INT8_MAX, MIN_SCALE, ActivationStats
from motjuste.utils.arrays import FloatArray, Tensors

_LORA_SUFFIXES = (".lora_A", ".lora_B")
_INDEX_SUFFIXES = (".rows", ".columns")
_SCALE_SUFFIX = ".step"
_QUANTIZATION_LEVELS_PER_STD = 10


class MergedWeights:
    """The weights of the base model in `directory`, with `adapter` applied. Each tensor is merged on request."""

    def __init__(self, base: BaseModelSpec, directory: Path, adapter: Tensors) -> None:
        self.base = base
        self.architecture = base.architecture
        self.tokenizer_path = directory / "tokenizer.json"
        self.has_activation_stats = bool(adapter)
        self._base_file = safe_open(directory / "model.safetensors", "numpy")
        self._adapter = dequantize_adapter(adapter)
        self._get_parent_tensor = self.get_base_tensor
        """Returns a tensor as it is before `_adapter` is applied."""

    def get_base_tensor(self, name: str) -> FloatArray:
        """Return a parameter of the base model, with no adapter applied."""
        tensor: FloatArray = self._base_file.get_tensor(name)
        return tensor

    def get_tensor(self, name: str) -> FloatArray:
        """Return a parameter, pruned and with the adapter's delta added."""
        tensor = self._get_parent_tensor(name)
        module, _, parameter = name.rpartition(".")
        is_weight = parameter == "weight"
        if (rows := self._adapter.get(f"{module}.rows")) is not None:
            tensor = tensor[rows]
        if is_weight and (columns := self._adapter.get(f"{module}.columns")) is not None:
            tensor = tensor.take(columns, 1)
        if name in self._adapter:
            tensor += self._adapter[name]
        if is_weight and f"{module}.lora_A" in self._adapter:
            tensor += self._adapter[f"{module}.lora_B"] @ self._adapter[f"{module}.lora_A"]
        return tensor

    def scale_adapter(self, scale: float) -> MergedWeights:
        """Return a copy in which each LoRA delta is multiplied by `scale`."""
        scaled = copy(self)
        scaled._adapter = {
            name: tensor * scale if ".lora_B" in name else tensor for name, tensor in self._adapter.items()
        }
        return scaled

    def stack_adapter(self, adapter: Tensors) -> MergedWeights:
        """Return these weights with a second adapter applied after the first. An empty `adapter` changes nothing."""
        if not adapter:
            return self
        stacked = copy(self)
        stacked._adapter = dequantize_adapter(adapter)
        stacked._get_parent_tensor = self.get_tensor
        return stacked

    def get_input_stats(self, module: str) -> ActivationStats:
        return ActivationStats(
            mean=self.get_input_mean(module),
            std=self._adapter[f"{module}.spread"],
            abs_max=self._adapter[f"{module}.peak"],
        )

    def get_input_mean(self, module: str) -> FloatArray:
        return self._adapter[f"{module}.mean"]

    def get_word_embeddings(self) -> FloatArray:
        return self.get_tensor(f"{self.architecture.embeddings}.word_embeddings.weight")

    def get_position_embeddings(self) -> FloatArray:
        """Return a row for each token index from 0: its position embedding, plus token type 0's if there is one."""
        prefix = self.architecture.embeddings
        embeddings = self.get_tensor(f"{prefix}.position_embeddings.weight")[self.architecture.first_position :]
        token_type_name = f"{prefix}.token_type_embeddings.weight"
        if token_type_name in self._base_file.keys():  # noqa: SIM118
            embeddings += self.get_tensor(token_type_name)[0]
        return embeddings


def quantize_adapter(adapter: Tensors) -> Tensors:
    """Store each float LoRA matrix as int8, with its scale under `<name>.step`. The error is about 3% of its std."""
    quantized = dict(adapter)
    for name, tensor in adapter.items():
        if name.endswith(_LORA_SUFFIXES) and name + _SCALE_SUFFIX not in adapter:
            matrix = tensor.astype(np.float32)
            scale = np.max(
                [matrix.std() / _QUANTIZATION_LEVELS_PER_STD, np.abs(matrix).max() / INT8_MAX, np.float32(MIN_SCALE)]
            )
            quantized[name] = np.rint(matrix / scale).astype(np.int8)
            quantized[name + _SCALE_SUFFIX] = np.array([scale], np.float32)
    return quantized


def dequantize_adapter(adapter: Tensors) -> Tensors:
    """Invert `quantize_adapter`. Every tensor but the row and column indices is returned in float32."""
    dequantized = {}
    for name, tensor in adapter.items():
        if name.endswith(_INDEX_SUFFIXES):
            dequantized[name] = tensor
        elif not name.endswith(_SCALE_SUFFIX):
            dequantized[name] = tensor.astype(np.float32) * adapter.get(name + _SCALE_SUFFIX, 1)
    return dequantized
