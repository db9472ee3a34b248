"""Make a transformers model trainable, and save what it learned in the format that `load_pretrained` merges."""

import re
from typing import Any

import numpy as np
import torch

from motjuste.errors import InputError
from motjuste.models.pretrained import LINEAR_LAYER_TYPES, PretrainedModel, cast_to_bfloat16
from motjuste.models.weights import write_model
from motjuste.training.config import TrainingConfig
from motjuste.training.loop import get_trainable_parameters
from motjuste.training.lora import convert_to_float16, inject_lora, iter_lora_parameters

_LAYER_NAME_PATTERN = re.compile(r"\D+\.\d+")
"""The name of a transformer layer, such as `transformer.h.3`."""
_LAYER_INDEX_PATTERN = re.compile(r"\.(\d+)\.")


def make_trainable(pretrained: PretrainedModel, config: TrainingConfig, *, rank: int, frozen_layer_count: int) -> None:
    """Unfreeze every weight if `config.full`, or else add LoRA to every linear layer but the output projection.

    LoRA skips the first `frozen_layer_count` layers of each stack, so backpropagation stops above them. The model must
    then run under `enable_autocast`.
    """
    model = pretrained.model
    torch.manual_seed(config.seed)
    if config.full:
        model.requires_grad_(True)
        return
    if rank < 1:
        raise InputError(f"The setting `rank` must be at least 1, not {rank}.")
    module_names = [
        name
        for name, module in model.named_modules()
        if isinstance(module, LINEAR_LAYER_TYPES)
        and module is not model.get_output_embeddings()
        and not _is_in_frozen_layer(name, frozen_layer_count)
    ]
    if not module_names:
        raise InputError(
            f"With {frozen_layer_count} frozen layers, LoRA has none to train. Lower the setting `frozen`."
        )
    try:
        inject_lora(model, module_names, rank)
    except ValueError as error:
        raise InputError(f"peft cannot add LoRA to {pretrained.base['name']}. Fine-tune it with `full`.") from error
    for name, module in model.named_modules():
        if _LAYER_NAME_PATTERN.fullmatch(name):
            cast_to_bfloat16(module)


def save_finetuned_model(
    pretrained: PretrainedModel, config: TrainingConfig, method: str, **manifest_fields: Any
) -> None:
    """Write LoRA in float16 or, if `config.full`, every weight in float32, on top of any adapter that was merged."""
    adapter = dict(pretrained.adapter)
    if config.full:
        for name, parameter in get_trainable_parameters(pretrained.model).items():
            adapter[name] = parameter.detach().cpu().float().contiguous().numpy()
            # The weight already includes any LoRA product that was merged into it.
            module_name = name.removesuffix(".weight")
            adapter.pop(f"{module_name}.lora_A", None)
            adapter.pop(f"{module_name}.lora_B", None)
    else:
        matrices = {name: parameter * scale for name, parameter, scale in iter_lora_parameters(pretrained.model)}
        for name, matrix in convert_to_float16(matrices).items():
            # The sum of two LoRA products is one whose matrices are concatenated along the rank axis.
            rank_axis = 1 if name.endswith(".lora_B") else 0
            adapter[name] = np.concatenate([adapter[name], matrix], rank_axis) if name in adapter else matrix
    manifest = {"method": method, "base": dict(pretrained.base), **config.build_manifest(), **manifest_fields}
    write_model(config.output_directory, manifest, {"adapter": adapter})


def _is_in_frozen_layer(module_name: str, frozen_layer_count: int) -> bool:
    match = _LAYER_INDEX_PATTERN.search(module_name)
    return match is not None and int(match[1]) < frozen_layer_count
