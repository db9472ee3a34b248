"""The training loop. It is seeded, reports progress, and resumes from its checkpoint after an interruption."""

import random
import time
from collections.abc import Callable, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import torch

from motjuste.utils.filesystem import write_atomically
from motjuste.utils.progress import track_progress

_WARMUP_FRACTION = 0.05
_MAX_GRADIENT_NORM = 1.0
_CHECKPOINT_INTERVAL_SECONDS = 30
_SEED_STRIDE = 1_000_003
"""Keeps apart the per-step seeds of runs with consecutive seeds."""
_LENGTH_JITTER_RANGE = (0.9, 1.1)


def train_model[Batch](
    model: torch.nn.Module,
    batches: Sequence[Batch],
    compute_loss: Callable[[Batch], torch.Tensor],
    *,
    learning_rate: float,
    seed: int,
    checkpoint_path: Path,
    weight_decay: float = 0.01,
    constant_learning_rate: bool = False,
    should_stop: Callable[[int], bool] = lambda _: False,
) -> None:
    """Take one AdamW step for each batch, with linear warmup and decay unless `constant_learning_rate` is set.

    Each step is seeded separately, so a resumed run ends with the same weights as an uninterrupted one. The checkpoint
    stores parameters by name: renaming a trainable attribute of `model` breaks the resumption of existing runs.
    `should_stop` receives the number of completed steps. The stem of `checkpoint_path` labels the progress bar.
    """
    parameters = get_trainable_parameters(model)
    optimizer = torch.optim.AdamW(parameters.values(), learning_rate, weight_decay=weight_decay)
    first_step = 0
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, weights_only=True)
        model.load_state_dict(checkpoint["weights"], strict=False)
        optimizer.load_state_dict(checkpoint["optimiser"])
        first_step = checkpoint["done"]
    last_save_time = time.monotonic()
    model.train()
    for step in track_progress(range(first_step, len(batches)), f"Training the {checkpoint_path.stem}"):
        torch.manual_seed(seed * _SEED_STRIDE + step)
        if not constant_learning_rate:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * _compute_schedule_factor(step, len(batches))
        compute_loss(batches[step]).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(parameters.values(), _MAX_GRADIENT_NORM)
        optimizer.step()
        optimizer.zero_grad()
        completed_steps = step + 1
        if should_stop(completed_steps):
            break
        if completed_steps == len(batches) or time.monotonic() - last_save_time > _CHECKPOINT_INTERVAL_SECONDS:
            checkpoint = {"weights": parameters, "optimiser": optimizer.state_dict(), "done": completed_steps}
            save_checkpoint(checkpoint, checkpoint_path)
            last_save_time = time.monotonic()
    model.eval()


def get_trainable_parameters(model: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def save_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    """Replace `path` atomically, so that a killed process leaves the previous checkpoint or the new one."""
    with write_atomically(path) as temp_path, temp_path.open("wb") as file:
        torch.save(checkpoint, file)


def create_batches[Example](
    examples: Sequence[Example], batch_size: int, epochs: int, seed: int, lengths: Sequence[int] = ()
) -> list[list[Example]]:
    """Return shuffled batches for every epoch. With `lengths`, batch examples of similar length to reduce padding."""
    rng = random.Random(seed)
    lengths = lengths or [1] * len(examples)
    batches = []
    for _ in range(epochs):
        sort_keys = [length * rng.uniform(*_LENGTH_JITTER_RANGE) for length in lengths]
        ordered = [examples[index] for index in sorted(range(len(examples)), key=sort_keys.__getitem__)]
        epoch_batches = [list(batch) for batch in batched(ordered, batch_size, strict=False)]
        batches += rng.sample(epoch_batches, len(epoch_batches))
    return batches


def _compute_schedule_factor(step: int, step_count: int) -> float:
    warmup_factor = (step + 1) / (_WARMUP_FRACTION * step_count)
    return min(warmup_factor, 1 - step / step_count)
