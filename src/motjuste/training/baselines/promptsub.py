"""`motjuste train promptsub`: fine-tune a causal language model to complete a prompt with substitutes."""

import logging
import math
import random
from collections.abc import Sequence
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from motjuste import languages
from motjuste.errors import InputError
from motjuste.models.pretrained import PretrainedModel, get_autocast_dtype, load_pretrained
from motjuste.substitution.promptsub.method import AUTO_CLASS, NAME
from motjuste.substitution.promptsub.prompts import PromptBuilder, PromptStyle
from motjuste.training.baselines.finetuning import make_trainable, save_finetuned_model
from motjuste.training.baselines.promptsub_examples import (
    SAMPLING_STRATEGIES,
    TokenizedExample,
    compute_answer_loss,
    compute_validation_metrics,
    tokenize_examples,
)
from motjuste.training.config import TrainingConfig
from motjuste.training.loop import create_batches, get_trainable_parameters, save_checkpoint, train_model
from motjuste.training.substitution.examples import Example, read_examples, split_by_sentence

_DEFAULT_BASE = "gpt2"
_DEFAULT_STYLE = PromptStyle(spaced=True, length_penalty=0.5)
_LORA_LEARNING_RATE = 1.5e-3
_FULL_LEARNING_RATE = 5e-5
_WEIGHT_DECAY = 0.001
_MAX_TARGET_COUNT = 10**9
_MAX_SETTING_VALUE = 1024
_DEFAULT_SETTINGS = {
    "sampling": "freq",  # A key of SAMPLING_STRATEGIES.
    "draws": 32,  # Answers sampled for each example in a batch.
    "batch": 8,
    "steady": False,  # Whether the learning rate is constant.
    "dropout": 0.0,
    "rank": 12,
    "frozen": 0.34,  # The fraction of the layers, the lowest, that get no LoRA.
    "targets": _MAX_TARGET_COUNT,  # The maximum number of training examples.
    "held_out": 0.05,  # The fraction of the sentences that is held out.
    "validation": 400,  # The maximum number of validation examples.
    "checks": 1,  # Validations in each epoch.
    "patience": 8,  # Consecutive validations without improvement before early stopping.
}
_logger = logging.getLogger("motjuste")


def train_promptsub(config: TrainingConfig) -> None:
    """Fine-tune with early stopping on held-out P@1, and save the best weights."""
    if config.index:
        raise InputError(f"`{NAME}` learns from labeled sentences, not from an index. Omit `index`.")
    settings = _parse_settings(config)
    style = PromptStyle(**{field.name: settings[field.name] for field in fields(PromptStyle)})
    language = languages.load_language(config.lang)
    training_examples, validation_examples = _read_and_split_examples(config, settings)
    pretrained = load_pretrained(AUTO_CLASS, config.base or _DEFAULT_BASE, NAME)
    model = pretrained.model
    builder = PromptBuilder(language.lexicon, style, pretrained.tokenizer, model.config)
    _prepare_model(pretrained, config, settings)
    with config.open_work_directory():
        _logger.info("Training on %d targets, and validating on %d.", len(training_examples), len(validation_examples))
        training_set = tokenize_examples(language, builder, training_examples)
        validation_set = tokenize_examples(language, builder, validation_examples)
        epochs = config.length["epochs"]
        lengths = [example.estimate_tree_size(settings["draws"]) for example in training_set]
        batches = create_batches(training_set, settings["batch"], epochs, config.seed, lengths)
        validation_steps = _get_validation_steps(len(batches), settings["checks"] * epochs)
        early_stopping = _EarlyStopping(model, validation_set, settings["patience"], config.work_directory / "best.pt")
        train_model(
            model,
            batches,
            partial(compute_answer_loss, model, settings["sampling"], settings["draws"]),
            learning_rate=settings["rate"],
            seed=config.seed,
            checkpoint_path=config.work_directory / "model.pt",
            weight_decay=_WEIGHT_DECAY,
            constant_learning_rate=settings["steady"],
            should_stop=lambda step: step in validation_steps and early_stopping.should_stop(step),
        )
        early_stopping.restore_best_weights()
        save_finetuned_model(
            pretrained, config, NAME, style=asdict(style), targets=len(training_set), curve=early_stopping.curve
        )


class _EarlyStopping:
    """Stores the learning curve and the best weights in `path`, so that a resumed run stops at the same step."""

    def __init__(
        self, model: Any, examples: Sequence[TokenizedExample], max_stale_validations: int, path: Path
    ) -> None:
        self._model = model
        self._examples = examples
        self._max_stale_validations = max_stale_validations
        self._path = path
        state = torch.load(path, weights_only=True) if path.exists() else {"curve": [], "weights": {}}
        self.curve: list[dict[str, float]] = state["curve"]
        self._best_weights: dict[str, torch.Tensor] = state["weights"]

    def should_stop(self, step: int) -> bool:
        # A resumed run may repeat steps that were validated after its last checkpoint.
        if all(point["step"] < step for point in self.curve):
            self._run_validation(step)
        best_step = self._get_best_step(step)
        stale_points = [point for point in self.curve if best_step < point["step"] <= step]
        return len(stale_points) >= self._max_stale_validations

    def restore_best_weights(self) -> None:
        self._model.load_state_dict(self._best_weights, strict=False)

    def _run_validation(self, step: int) -> None:
        point = {"step": step, **compute_validation_metrics(self._model, self._examples)}
        if not math.isfinite(point["loss"]):
            raise InputError("Training diverged. Lower the setting `rate`, and choose a new `output_directory`.")
        _logger.info("Step %(step)d: held-out loss %(loss).3f, P@1 %(P@1).1f.", point)
        self.curve.append(point)
        if self._get_best_step(step) == step:
            parameters = get_trainable_parameters(self._model)
            self._best_weights = {name: value.detach().to("cpu", copy=True) for name, value in parameters.items()}
        save_checkpoint({"curve": self.curve, "weights": self._best_weights}, self._path)

    def _get_best_step(self, last_step: int) -> float:
        points = [point for point in self.curve if point["step"] <= last_step]
        return max(points, key=lambda point: (point["P@1"], -point["loss"]))["step"]


def _parse_settings(config: TrainingConfig) -> dict[str, Any]:
    learning_rate = _FULL_LEARNING_RATE if config.full else _LORA_LEARNING_RATE
    settings = config.parse_settings(**asdict(_DEFAULT_STYLE), rate=learning_rate, **_DEFAULT_SETTINGS)
    if (strategy := settings["sampling"]) not in SAMPLING_STRATEGIES:
        raise InputError(f"Unknown sampling {strategy!r:.40}. Choose from: {', '.join(SAMPLING_STRATEGIES)}.")
    for key in ("rate", "draws", "batch", "rank", "targets", "validation", "checks", "patience"):
        maximum = _MAX_TARGET_COUNT if key in ("targets", "validation") else _MAX_SETTING_VALUE
        if not 0 < settings[key] <= maximum:
            raise InputError(f"The setting `{key}` must be above 0 and at most {maximum:,}, not {settings[key]}.")
    for key in ("dropout", "frozen", "held_out"):
        if settings[key] >= 1:
            raise InputError(f"The setting `{key}` is a fraction, so it must be below 1, not {settings[key]}.")
    return settings


def _read_and_split_examples(config: TrainingConfig, settings: dict[str, Any]) -> tuple[list[Example], list[Example]]:
    """Return samples of the training and validation examples. Validation uses only judged ones, if there are any."""
    examples = [example for path in config.data for example in read_examples(path)]
    training, held_out = split_by_sentence(examples, settings["held_out"], config.seed)
    if not training:
        raise InputError("`data` has too few sentences with substitutes for both a training and a validation split.")
    validation = [example for example in held_out if example.acceptance_rates] or held_out
    rng = random.Random(config.seed)
    return (
        rng.sample(training, min(len(training), settings["targets"])),
        rng.sample(validation, min(len(validation), settings["validation"])),
    )


def _get_validation_steps(step_count: int, validation_count: int) -> set[int]:
    """Return evenly spaced step counts, the last of which is `step_count`."""
    validation_count = min(validation_count, step_count)
    return {math.ceil(step_count * (index + 1) / validation_count) for index in range(validation_count)}


def _prepare_model(pretrained: PretrainedModel, config: TrainingConfig, settings: dict[str, Any]) -> None:
    model = pretrained.model
    frozen_layer_count = int(settings["frozen"] * model.config.get_text_config().num_hidden_layers)
    make_trainable(pretrained, config, rank=settings["rank"], frozen_layer_count=frozen_layer_count)
    _center_logits(model)
    if model.device.type == "cpu":
        model.set_attn_implementation("eager")  # The fused kernel's backward pass is slow on short sequences.
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = settings["dropout"]


def _center_logits(model: Any) -> None:
    """Subtract the mean output embedding. GPT-2's logits are near -100, where bfloat16 has a resolution of 0.5."""
    # Softmax is invariant to the shift, but soft-capping is not.
    if getattr(model.config.get_text_config(), "final_logit_softcapping", None):
        return
    head = model.get_output_embeddings()
    if head.weight.requires_grad:
        head.forward = lambda states: functional.linear(states, head.weight - head.weight.mean(0), head.bias)
    else:
        centered_weight = (head.weight - head.weight.mean(0)).to(get_autocast_dtype())
        head.forward = lambda states: functional.linear(states, centered_weight, head.bias)
