"""Inject LoRA into a model, and export it with the activation statistics that int8 quantization needs.

`models.merging.MergedWeights` describes the exported tensors.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import load_file
from torch.nn.functional import gelu
from torch.nn.utils.rnn import pad_sequence
from transformers.pytorch_utils import Conv1D

from motjuste.models.catalog import BaseModelSpec
from motjuste.models.download import fetch_base_model
from motjuste.models.merging import dequantize_adapter
from motjuste.models.pretrained import cast_to_bfloat16, enable_autocast, get_device
from motjuste.models.runtime import load_tokenizer
from motjuste.utils.arrays import Tensors

type ScaledParameter = tuple[str, torch.Tensor, float]
"""The name of an adapter tensor, its parameter, and the factor by which the parameter is multiplied on export."""
type CalibrationPass = Callable[[], torch.Tensor]
"""Encodes one text, and returns the inputs of the output projection."""

_LORA_SCALE = 2
"""LoRA's alpha divided by its rank."""
_MIN_ABS_MAX_IN_STDS = 4
_LONG_SEQUENCE_COUNT = 4
_LONG_SEQUENCE_LENGTH = 200


def inject_lora(model: torch.nn.Module, module_names: Sequence[str], rank: int) -> None:
    """Add LoRA matrices to the named linear layers, and freeze every other parameter of `model`."""
    is_transposed = any(isinstance(model.get_submodule(name), Conv1D) for name in module_names)
    config = LoraConfig(
        r=rank, lora_alpha=_LORA_SCALE * rank, target_modules=list(module_names), fan_in_fan_out=is_transposed
    )
    inject_adapter_in_model(config, model)
    for module in model.modules():
        if isinstance(module, LoraLayer):
            module.cast_input_dtype_enabled = False  # Autocast would only cast the input back.


def iter_lora_parameters(model: torch.nn.Module) -> Iterator[ScaledParameter]:
    """Yield the matrices that `inject_lora` added. LoRA's scale is folded into `lora_B` on export."""
    for name, parameter in model.named_parameters():
        if ".lora_" in name:
            scale = _LORA_SCALE if ".lora_B" in name else 1
            yield name.removesuffix(".default.weight"), parameter, scale


def get_lora_rank(adapter: Tensors, default: int = 1) -> int:
    return max((len(tensor) for name, tensor in adapter.items() if name.endswith(".lora_A")), default=default)


class LoraEncoder(torch.nn.Module):
    """A masked language model with LoRA on its upper layers and its head. Subclasses add an output projection.

    Backpropagation stops above the first `frozen_layer_count` layers, which have neither LoRA nor dropout.
    """

    def __init__(self, base: BaseModelSpec, *, frozen_layer_count: int, rank: int, dropout: float, seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self.base_directory = fetch_base_model(base)
        self.architecture = architecture = base.architecture
        self.tokenizer = load_tokenizer(self.base_directory / "tokenizer.json")
        self.device = get_device()
        self.base = _load_base_model(base, self.base_directory).to(self.device)

        tuned_prefixes = tuple(f"{architecture.layers}.{index}." for index in base.layers[frozen_layer_count:])
        for name, module in self.base.named_modules():
            if isinstance(module, torch.nn.Dropout):
                is_attention_dropout = re.search(r"attention(\.self)?\.dropout", name)
                module.p = dropout if name.startswith(tuned_prefixes) and not is_attention_dropout else 0
        tuned_suffixes = (architecture.query, architecture.value, architecture.ffn_up, architecture.ffn_down)
        tuned_names = [prefix + suffix for prefix in tuned_prefixes for suffix in tuned_suffixes]
        inject_lora(self.base, [*tuned_names, architecture.head_dense], rank)
        cast_to_bfloat16(self.base.get_submodule(architecture.layers))
        self.token_embeddings = self.base.get_input_embeddings().weight.detach()
        self.token_bias = self.base.get_output_embeddings().bias.detach()

    def encode(self, sequences: Sequence[Sequence[int]]) -> torch.Tensor:
        """Pad the token sequences, and return the hidden states of the last layer."""
        pad_token_id = self.base.config.pad_token_id
        rows = [torch.tensor(sequence) for sequence in sequences]
        input_ids = pad_sequence(rows, batch_first=True, padding_value=pad_token_id).to(self.device)
        with enable_autocast():
            output = self.base.base_model(input_ids, attention_mask=input_ids != pad_token_id)
        hidden_states: torch.Tensor = output.last_hidden_state
        return hidden_states.float()

    def apply_head_transform(self, hidden_states: torch.Tensor) -> torch.Tensor:
        """Apply the head's dense layer, GELU and layer norm. The results (queries) multiply the output embeddings."""
        dense = self.base.get_submodule(self.architecture.head_dense)
        layer_norm = self.base.get_submodule(self.architecture.head_norm)
        queries: torch.Tensor = layer_norm(gelu(dense(hidden_states)))
        return queries

    def iter_adapter_parameters(self) -> Iterator[ScaledParameter]:
        """Yield every trainable parameter. A subclass adds those of its output projection."""
        return iter_lora_parameters(self.base)

    @torch.no_grad()
    def load_adapter(self, adapter: Tensors) -> None:
        """Load the result of `export_adapter`. If a parameter has more rows than its tensor, the rest are unchanged."""
        adapter = dequantize_adapter(adapter)
        for name, parameter, scale in self.iter_adapter_parameters():
            parameter[: len(adapter[name])] = torch.tensor(adapter[name]) / scale

    def export_adapter(self, calibration_passes: Iterable[CalibrationPass]) -> Tensors:
        """Return the trainable parameters and the activation statistics, in float16."""
        parameters = {name: parameter * scale for name, parameter, scale in self.iter_adapter_parameters()}
        return convert_to_float16(parameters) | self.compute_activation_stats(calibration_passes)

    @contextmanager
    def disable_lora(self) -> Iterator[None]:
        lora_layers = [module for module in self.base.modules() if isinstance(module, LoraLayer)]
        for layer in lora_layers:
            layer.enable_adapters(False)
        yield
        for layer in lora_layers:
            layer.enable_adapters(True)

    @torch.no_grad()
    def compute_activation_stats(self, calibration_passes: Iterable[CalibrationPass]) -> Tensors:
        """Return each quantized layer's input statistics by channel: `mean`, `spread` (std) and `peak` (abs max)."""
        self.eval()
        architecture, stats = self.architecture, {}
        for name, inputs in self._record_layer_inputs(calibration_passes).items():
            # The start and end tokens have outlier activations, which count only toward the absolute maximum.
            is_encoder_layer = name.startswith(architecture.layers)
            typical_inputs = torch.cat([rows[1:-1] for rows in inputs] if is_encoder_layer else inputs).float()
            stats[f"{name}.mean"] = mean = typical_inputs.mean(0)
            # In RoBERTa, the name of the attention output also ends with that of `ffn_down`.
            if name.endswith(architecture.ffn_down) and not name.endswith(architecture.attention_output):
                continue
            std = typical_inputs.std(0, correction=0)
            stats[f"{name}.spread"] = std.clamp(std.median() / 2 + 1e-3)
            abs_max = (torch.cat(inputs) - mean).abs().amax(0)
            # A small calibration set, as a user's may be, underestimates the range.
            stats[f"{name}.peak"] = abs_max.maximum(_MIN_ABS_MAX_IN_STDS * std)
        return convert_to_float16(stats)

    def _record_layer_inputs(self, calibration_passes: Iterable[CalibrationPass]) -> dict[str, list[torch.Tensor]]:
        """Return, by module name, the input rows that a quantized layer receives in each forward pass."""
        architecture = self.architecture
        layer_inputs: dict[str, list[torch.Tensor]] = defaultdict(list)
        sequences: list[list[int]] = []

        def record_input(name: str, _: torch.nn.Module, args: tuple[torch.Tensor]) -> None:
            (inputs,) = args
            layer_inputs[name].append(inputs[0] if inputs.dim() == 3 else inputs)

        def record_tokens(_: torch.nn.Module, args: tuple[torch.Tensor]) -> None:
            sequences.extend(args[0].tolist())

        quantized_suffixes = (
            architecture.query,
            architecture.attention_output,
            architecture.ffn_up,
            architecture.ffn_down,
            architecture.head_dense,
        )
        with ExitStack() as hooks:
            for name, module in self.base.named_modules():
                if name.endswith(quantized_suffixes):
                    hooks.enter_context(module.register_forward_pre_hook(partial(record_input, name)))
            hooks.enter_context(self.base.get_input_embeddings().register_forward_pre_hook(record_tokens))
            layer_inputs[architecture.head_output] = [run_pass() for run_pass in calibration_passes]
            # Late positions have their own outliers, so the texts are also concatenated into a few long sequences.
            start_token, *_, end_token = sequences[0]
            token_stream = cycle([token for sequence in sequences for token in sequence[1:-1]])
            for _index in range(_LONG_SEQUENCE_COUNT):
                self.encode([[start_token, *islice(token_stream, _LONG_SEQUENCE_LENGTH), end_token]])
        return layer_inputs


def widen_activation_ranges(adapter: Tensors, other_stats: Tensors) -> Tensors:
    """Return `adapter` with each `peak` raised to also cover the activation range in `other_stats`."""
    widened = dict(adapter)
    for name in other_stats:
        if name.endswith(".peak"):
            mean_name = name.removesuffix(".peak") + ".mean"
            mean_distance = np.abs(other_stats[mean_name] - adapter[mean_name])
            widened[name] = np.maximum(adapter[name], other_stats[name] + mean_distance)
    return widened


def convert_to_float16(tensors: Mapping[str, torch.Tensor]) -> Tensors:
    return {name: tensor.detach().half().cpu().numpy() for name, tensor in tensors.items()}


def _load_base_model(base: BaseModelSpec, directory: Path) -> Any:
    """Load the transformers model, and delete the layers that `base` omits. The others keep their indices."""
    model_class = getattr(transformers, base.architecture.model_class)
    # The random initialization is overwritten, but it advances the RNG: skipping it would change seeded results.
    model = model_class(model_class.config_class.from_json_file(directory / "config.json"))
    model.load_state_dict(load_file(directory / "model.safetensors"), strict=False)
    layers = model.get_submodule(base.architecture.layers)
    for index in set(range(len(layers))) - set(base.layers):
        delattr(layers, str(index))
    return model
