"""The trainable counterpart of `models.mlp`, for the tagger, the rankers and the search context network."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch.nn import functional

from motjuste.utils.arrays import Tensors

MIN_FEATURE_STD = 0.05
"""Standardization divides by at least this, so that a nearly constant feature is not amplified."""


class TrainableMlp(torch.nn.Module):
    """An MLP that standardizes its inputs with the statistics of `sample_inputs`, and applies dropout to them."""

    def __init__(self, sample_inputs: torch.Tensor, layer_sizes: Sequence[int], *, dropout: float, seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self._input_mean = sample_inputs.mean(0)
        input_std = sample_inputs.std(0)
        # A feature that is constant in training must have no effect at inference.
        self._input_scale = torch.where(input_std > 0, 1 / input_std.clamp(MIN_FEATURE_STD), 0)
        self._dropout = dropout
        shapes = pairwise([sample_inputs.shape[1], *layer_sizes])
        self.layers = torch.nn.ModuleList(torch.nn.Linear(*shape) for shape in shapes)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        activations = functional.dropout((inputs - self._input_mean) * self._input_scale, self._dropout, self.training)
        for index, layer in enumerate(self.layers):
            activations = layer(activations.relu() if index else activations)
        return activations

    def export_tensors(self, output_scale: float = 1, output_shift: float = 0) -> Tensors:
        """Return the tensors for `Mlp`, with the standardization and an affine map of the output folded in."""
        tensors = {name: tensor.clone() for name, tensor in self.layers.state_dict().items()}
        tensors["0.weight"] *= self._input_scale
        tensors["0.bias"] -= tensors["0.weight"] @ self._input_mean
        last_index = len(self.layers) - 1
        tensors[f"{last_index}.weight"] *= output_scale
        tensors[f"{last_index}.bias"] = tensors[f"{last_index}.bias"] * output_scale + output_shift
        return {name: tensor.numpy() for name, tensor in tensors.items()}
