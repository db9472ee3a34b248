"""Quantize a linear layer to int8. A transformer's activations have a few outlier channels, which need smoothing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motjuste.utils.arrays import FloatArray

INT8_MAX = 127
MIN_SCALE = 1e-12
"""Prevents a division by zero when every value is zero."""

_RANGE_QUANTILE = 0.95
_RANGE_MARGIN = 1.1
"""The int8 range covers this multiple of the `_RANGE_QUANTILE` quantile of the smoothed channels' maxima."""


@dataclass(frozen=True)
class ActivationStats:
    """Statistics of each input channel of a layer, measured on calibration text."""

    mean: FloatArray
    std: FloatArray
    abs_max: FloatArray
    """The largest absolute deviation from `mean`."""


@dataclass(frozen=True)
class QuantizedLinear:
    """Approximates a float layer as `((x - input_center) * input_scale) @ weight * weight_scale + bias`."""

    input_center: FloatArray
    input_scale: FloatArray
    weight: NDArray[np.int8]
    """(inputs, outputs): the transpose of the float layer's shape."""
    weight_scale: FloatArray
    """One for each output."""
    bias: FloatArray


def quantize_with_smoothing(weight: FloatArray, bias: FloatArray, input_stats: ActivationStats) -> QuantizedLinear:
    """Quantize a layer with a static `input_scale` that brings each centered input channel into the int8 range."""
    # SmoothQuant (Xiao et al. 2023), with alpha = 0.5: an outlier channel moves half of its magnitude to the weights.
    weight_rms = np.sqrt(np.square(weight).mean(0))
    smoothing = np.sqrt(weight_rms / input_stats.std)
    abs_max = np.maximum(input_stats.abs_max, input_stats.std)
    smoothed_range = np.float32(_RANGE_MARGIN * np.quantile(abs_max * smoothing, _RANGE_QUANTILE))
    # A channel that would still exceed the range is scaled down further, so that it is not clipped.
    input_scale = INT8_MAX * np.minimum(smoothing / smoothed_range, 1 / abs_max)
    return _quantize_weight(weight, bias, input_stats.mean, input_scale, input_stats.mean)


def quantize_without_smoothing(weight: FloatArray, bias: FloatArray, input_mean: FloatArray) -> QuantizedLinear:
    """Quantize a layer whose input is neither centered nor scaled. `input_mean` serves only the bias correction."""
    return _quantize_weight(weight, bias, np.zeros_like(input_mean), np.ones_like(input_mean), input_mean)


def _quantize_weight(
    weight: FloatArray, bias: FloatArray, input_center: FloatArray, input_scale: FloatArray, input_mean: FloatArray
) -> QuantizedLinear:
    scaled_weight = weight / input_scale
    # Without VNNI, x86 adds the products of two adjacent inputs in a saturating int16. The uint8 inputs reach 255, so
    # the sum stays in range if no two adjacent int8 weights add up to more than 128.
    pair_abs_max = np.abs(scaled_weight[:, 0::2] + scaled_weight[:, 1::2]).max(1)
    abs_max = np.maximum(pair_abs_max, np.abs(scaled_weight).max(1))
    weight_scale = np.maximum(abs_max, MIN_SCALE) / INT8_MAX
    rounded_weight = np.rint(scaled_weight / weight_scale[:, None])
    # Bias correction: the quantized layer gives the float layer's output for the mean input.
    quantized_mean_output = rounded_weight @ ((input_mean - input_center) * input_scale) * weight_scale
    corrected_bias = bias + weight @ input_mean - quantized_mean_output
    int8_weight = np.ascontiguousarray(rounded_weight.astype(np.int8).T)
    return QuantizedLinear(input_center, input_scale, int8_weight, weight_scale, corrected_bias)
