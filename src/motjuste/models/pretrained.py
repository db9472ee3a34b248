"""Load a transformers model, with a trained adapter merged in, and run it in torch. The baseline methods use this."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from motjuste.errors import InputError
from motjuste.models import download, weights
from motjuste.utils.arrays import Tensors
from motjuste.utils.filesystem import compute_sha256

LINEAR_LAYER_TYPES = (torch.nn.Linear, Conv1D)
"""GPT-2's Conv1D is a linear layer with a transposed weight."""

_MAX_PREPACKED_PARAMETER_COUNT = 10**9


@dataclass(frozen=True)
class PretrainedModel:
    """A transformers model in evaluation mode, with its tokenizer and its provenance."""

    model: Any
    tokenizer: Any
    manifest: dict[str, Any]
    """Empty for an untuned model."""
    signature: str
    """Identifies the method and its weights."""
    base: Mapping[str, Any] = field(default_factory=dict)
    """The base model as a manifest records it: `name`, and `repository` and `revision`, or `folder` and `sha256`."""
    adapter: Tensors = field(default_factory=dict)
    """The tensors that were merged into the base model: LoRA matrices, and parameters that replace the base's."""


def load_pretrained(auto_class: str, model_name: str | Path, method: str) -> PretrainedModel:
    """Load a model for `method` with the transformers class called `auto_class`.

    `model_name` is a hub name, a transformers directory, or a directory that `motjuste train` wrote for `method`.
    """
    path = Path(model_name)
    manifest: dict[str, Any] = {}
    adapter: Tensors = {}
    if weights.is_trained_model(path):
        manifest, adapter = weights.read_adapter(path, method)
        base = manifest["base"]
        base_directory = _locate_base_model(base, path)
    elif isinstance(model_name, Path) or path.is_dir():
        base = _describe_local_model(path)
        base_directory = path
    else:
        base_directory, repository, revision = download.fetch_model(model_name)
        base = {"name": repository.rpartition("/")[2], "repository": repository, "revision": revision}
    model, tokenizer = _load_model_and_tokenizer(auto_class, base_directory, base["name"], method)
    try:
        _merge_adapter(model, adapter)
    except (AttributeError, KeyError, RuntimeError) as error:
        raise InputError(
            f"The adapter in {model_name} does not match the parameters of {base['name']}. Retrain it."
        ) from error
    version = manifest["sha256"]["adapter"][: weights.SIGNATURE_DIGEST_LENGTH] if manifest else "untuned"
    signature = f"{method}:{base['name']}:{version}"
    return PretrainedModel(model.to(get_device()).eval(), tokenizer, manifest, signature, base, adapter)


def get_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def enable_autocast() -> torch.autocast:
    """Return a context in which the calling thread computes in bfloat16, if the device supports it natively."""
    return torch.autocast(get_device().type, torch.bfloat16, enabled=_has_bfloat16())


def get_autocast_dtype() -> torch.dtype:
    """Return the dtype of matrix products under `enable_autocast`."""
    return torch.bfloat16 if _has_bfloat16() else torch.float32


def cast_to_bfloat16(model: torch.nn.Module) -> None:
    """Store the linear layers in bfloat16, if the device supports it. They then run only under `enable_autocast`.

    This saves a cast on every call. Trainable weights, and those tied to an embedding layer, keep their dtype.
    """
    if not _has_bfloat16():
        return
    embedding_ids = {id(module.weight) for module in model.modules() if isinstance(module, torch.nn.Embedding)}
    for module in model.modules():
        if isinstance(module, LINEAR_LAYER_TYPES):
            is_tied = id(module.weight) in embedding_ids
            if not module.weight.requires_grad and not is_tied:
                module.bfloat16()


def prepack_linear_layers(model: Any) -> None:
    """Run float32 linear layers with oneDNN, on a prepacked copy of their weights. They can then not be trained.

    On a few dozen rows this is over twice as fast as torch's default. A large model is skipped, to save memory.
    """
    is_x86 = model.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    has_onednn = is_x86 and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    if not has_onednn or model.num_parameters() > _MAX_PREPACKED_PARAMETER_COUNT:
        return
    for module in model.modules():
        if type(module) in LINEAR_LAYER_TYPES:
            weight = module.weight.T if type(module) is Conv1D else module.weight
            module.forward = partial(
                _run_prepacked_linear, torch.ops.mkldnn._reorder_linear_weight(weight), module.bias
            )


def _run_prepacked_linear(weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _has_bfloat16() -> bool:
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16", False))


def _describe_local_model(directory: Path) -> dict[str, Any]:
    """Return the manifest's `base` record for a transformers directory, with a checksum of all its weights."""
    _validate_model_directory(directory, str(directory))
    digest = hashlib.sha256()
    for path in sorted(directory.glob("model*.safetensors")):
        digest.update(bytes.fromhex(compute_sha256(path)))
    directory = directory.resolve()
    return {"name": directory.name, "folder": str(directory), "sha256": digest.hexdigest()}


def _locate_base_model(base: dict[str, Any], adapter_directory: Path) -> Path:
    """Return the directory of exactly the weights that a manifest's `base` record describes."""
    match base:
        case {"name": str(), "repository": str(repository), "revision": str(revision)}:
            directory, _, _ = download.fetch_model(repository, revision)
            return directory
        case {"folder": str(recorded_path)}:
            directory = Path(recorded_path)
            if download.is_complete_model(directory) and _describe_local_model(directory) == base:
                return directory
    raise InputError(
        f"The base model of {adapter_directory} has moved or changed. "
        f"Restore the one that its {weights.MANIFEST_FILE} names, or retrain it."
    )


def _validate_model_directory(directory: Path, model_name: str) -> None:
    if not download.is_complete_model(directory):
        raise InputError(
            f"{model_name} is not a complete model; expected config.json, a tokenizer and model.safetensors "
            f"(pickled weights are never loaded), or the {weights.MANIFEST_FILE} that `motjuste train` writes."
        )


def _load_model_and_tokenizer(auto_class: str, directory: Path, model_name: str, method: str) -> tuple[Any, Any]:
    """Load a frozen float32 model from local safetensors files, and check that it suits `auto_class`."""
    _validate_model_directory(directory, model_name)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options = {"local_files_only": True, "trust_remote_code": False}
    try:
        model, loading_info = getattr(transformers, auto_class).from_pretrained(
            directory, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **options
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(directory, **options)
    except Exception as error:  # The errors of transformers, tokenizers and safetensors share no narrower class.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The {method} method cannot load {model_name} with {auto_class} ({cause:.120}). Choose another model."
        ) from error
    if missing_keys := sorted(key for key in loading_info["missing_keys"] if "pooler" not in key):
        raise InputError(
            f"{model_name} lacks weights that the {method} method needs, such as {missing_keys[0]}. "
            "Choose another model."
        )
    is_masked_lm = type(model.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if auto_class == "AutoModelForCausalLM" and is_masked_lm and not getattr(model.config, "is_decoder", False):
        raise InputError(
            f"{model_name} is a masked language model, and the {method} method needs a causal one, such as gpt2."
        )
    _fuse_gelu_activations(model)
    return model.requires_grad_(False), tokenizer


def _fuse_gelu_activations(model: torch.nn.Module) -> None:
    """Replace transformers' tanh approximation of GELU, which is eight operations, with torch's single kernel."""
    for name, module in list(model.named_modules()):
        if isinstance(module, NewGELUActivation):
            model.set_submodule(name, torch.nn.GELU("tanh"))


def _merge_adapter(model: torch.nn.Module, adapter: Tensors) -> None:
    """Overwrite the parameters that `adapter` holds in full, and then add each LoRA delta to its module's weight."""
    for name, tensor in adapter.items():
        if ".lora_" not in name:
            model.get_parameter(name).copy_(torch.tensor(tensor))
    for module_name in (name.removesuffix(".lora_A") for name in adapter if name.endswith(".lora_A")):
        lora_a = torch.tensor(adapter[f"{module_name}.lora_A"]).float()
        lora_b = torch.tensor(adapter[f"{module_name}.lora_B"]).float()
        delta = lora_b @ lora_a
        is_transposed = isinstance(model.get_submodule(module_name), Conv1D)
        model.get_parameter(f"{module_name}.weight").add_(delta.T if is_transposed else delta)
