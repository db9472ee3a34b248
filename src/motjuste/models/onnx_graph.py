"""Build the int8 ONNX graphs of an encoder and its masked-LM head, directly from the weights and without torch.

The graphs are part of the cache's format. After any change to their bytes, increment `weights._GRAPH_VERSION`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from motjuste.models.merging import MergedWeights
from motjuste.models.quantization import (
    MIN_SCALE,
    ActivationStats,
    QuantizedLinear,
    quantize_with_smoothing,
    quantize_without_smoothing,
)
from motjuste.utils.arrays import FloatArray

_CONTRIB_DOMAIN = "com.microsoft"
"""The domain of onnxruntime's fused operators."""
_OPSET_VERSION = 21
_IR_VERSION = 10

_UINT8_MAX = 255
_UNIT_SCALE = np.float32(1)
_SYMMETRIC_ZERO_POINT = np.uint8(128)
_GELU_ZERO_POINT = np.uint8(16)
"""Leaves 16 of the uint8 values for GELU's negative outputs."""
_GELU_NEGATIVE_RANGE = 0.17
"""The magnitude of GELU's minimum."""
_MIN_GELU_ROW_MAX = np.float32(_GELU_NEGATIVE_RANGE * (_UINT8_MAX - int(_GELU_ZERO_POINT)) / int(_GELU_ZERO_POINT))
"""The smallest row maximum for which GELU's minimum is not clipped."""
_WHITENED_ABS_MAX = 5
"""The range, in standard deviations, that is assumed for a whitened channel."""


class GraphBuilder:
    """Collects ONNX nodes and initializers. A value in the graph is referred to by its name."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._initializers: list[TensorProto] = []

    def add_node(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output's name. Each input is a value's name, or a constant."""
        output_name = f"{op_type}{len(self._nodes)}"
        input_names = [value if isinstance(value, str) else self._add_initializer(value) for value in inputs]
        self._nodes.append(helper.make_node(op_type, input_names, [output_name], **attributes))
        return output_name

    def add_split(self, input_name: str, output_count: int, axis: int) -> list[str]:
        """Split a value into equal parts, and return their names."""
        output_names = [f"{input_name}.{index}" for index in range(output_count)]
        self._nodes.append(helper.make_node("Split", [input_name], output_names, axis=axis, num_outputs=output_count))
        return output_names

    def build_model(self, input_shapes: Mapping[str, Sequence[str | int]], output_names: list[str]) -> ModelProto:
        """Return the model, with float32 inputs and outputs. A string in a shape names a dynamic axis."""
        graph = helper.make_graph(
            self._nodes,
            "motjuste",
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in input_shapes.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in output_names],
            self._initializers,
        )
        opsets = [helper.make_opsetid("", _OPSET_VERSION), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def _add_initializer(self, value: Any) -> str:
        name = f"constant{len(self._initializers)}"
        self._initializers.append(numpy_helper.from_array(np.asarray(value), name))
        return name


@dataclass(frozen=True)
class _FloatLinear:
    """A float32 layer, for a model that has no activation statistics to quantize with."""

    weight: FloatArray
    bias: FloatArray
    input_center = np.float32(0)
    input_scale = np.float32(1)


type _Linear = QuantizedLinear | _FloatLinear


@dataclass(frozen=True)
class _PendingLayerNorm:
    """A LayerNorm that is not in the graph yet, because the next layer's input scaling will be folded into it."""

    input_name: str
    module: str


class _TransformerGraphBuilder(GraphBuilder):
    """Adds the blocks of a transformer with the weights of `merged`. Each `add_*` method returns its output."""

    def __init__(self, merged: MergedWeights) -> None:
        super().__init__()
        self._merged = merged
        self._architecture = merged.architecture
        self.hidden_size = len(merged.get_tensor(f"{merged.architecture.embeddings}.LayerNorm.bias"))

    def add_encoder(self, embeddings: str, output_layers: tuple[int, ...]) -> list[str]:
        """Add the transformer layers, and return the hidden states after each of `output_layers`, counted from 1."""
        layer_outputs = [_PendingLayerNorm(embeddings, f"{self._architecture.embeddings}.LayerNorm")]
        for layer_index in self._merged.base.layers[: max(output_layers)]:
            prefix = f"{self._architecture.layers}.{layer_index}."
            attention_output = self._add_attention_block(layer_outputs[-1], prefix)
            layer_outputs.append(self._add_feed_forward_block(attention_output, prefix))
        return [self._add_layer_norm(layer_outputs[layer]) for layer in output_layers]

    def add_head_transform(self, hidden_states: str) -> str:
        """Add the head's dense layer, GELU and LayerNorm. The result is the query for the output embeddings."""
        dense = self._architecture.head_dense
        product, bias = self.add_dynamic_quantized_matmul(
            hidden_states, self._merged.get_input_stats(dense), *self._get_weight_and_bias(dense)
        )
        activations = self.add_node("BiasGelu", product, bias, domain=_CONTRIB_DOMAIN)
        return self._add_layer_norm(_PendingLayerNorm(activations, self._architecture.head_norm))

    def add_dynamic_quantized_linear(
        self, inputs: str, input_stats: ActivationStats, weight: FloatArray, bias: FloatArray
    ) -> str:
        """Add `add_dynamic_quantized_matmul`'s nodes, and then the bias."""
        return self.add_node("Add", *self.add_dynamic_quantized_matmul(inputs, input_stats, weight, bias))

    def add_dynamic_quantized_matmul(
        self, inputs: str, input_stats: ActivationStats, weight: FloatArray, bias: FloatArray
    ) -> tuple[str, FloatArray]:
        """Add an int8 matmul that scales each input row at run time, so that a row may have any magnitude.

        Return the product, and the corrected bias that the caller must add.
        """
        layer = quantize_with_smoothing(weight, bias, input_stats)
        smoothed = self.add_node("Mul", self.add_node("Sub", inputs, layer.input_center), layer.input_scale)
        abs_max = self.add_node("ReduceMax", self.add_node("Abs", smoothed), [-1])
        row_max = self.add_node("Add", abs_max, np.float32(MIN_SCALE))
        return self._add_row_scaled_matmul(smoothed, layer, row_max, _SYMMETRIC_ZERO_POINT), layer.bias

    def _add_attention_block(self, block_input: _PendingLayerNorm, prefix: str) -> _PendingLayerNorm:
        """Add self-attention and its residual connection, for the layer whose module names start with `prefix`."""
        architecture = self._architecture
        output_module = prefix + architecture.attention_output
        output_layer = self._create_linear(output_module, *self._get_weight_and_bias(output_module))
        qkv_modules = [prefix + name for name in (architecture.query, architecture.key, architecture.value)]
        qkv_weight, qkv_bias = self._get_weight_and_bias(*qkv_modules)
        attention_size = len(qkv_bias) // len(qkv_modules)
        # Attention takes a weighted mean of the values, so the output layer's input scaling can be folded into them.
        value_rows = slice(2 * attention_size, None)
        qkv_weight[value_rows] *= np.reshape(output_layer.input_scale, (-1, 1))
        qkv_bias[value_rows] = (qkv_bias[value_rows] - output_layer.input_center) * output_layer.input_scale
        qkv_layer = self._create_linear(prefix + architecture.query, qkv_weight, qkv_bias)
        # Pruning may have removed heads.
        head_count = self._merged.base.attention_head_count * attention_size // self.hidden_size

        normalized = self._add_layer_norm(block_input, qkv_layer)
        qkv = self.add_split(self._add_linear(normalized, qkv_layer), len(qkv_modules), axis=-1)
        context = self.add_node("MultiHeadAttention", *qkv, num_heads=head_count, domain=_CONTRIB_DOMAIN)
        output = self._add_linear(context, output_layer, extra_bias=qkv_layer.input_center)
        return _PendingLayerNorm(
            self._add_residual(output, normalized, qkv_layer), prefix + architecture.attention_norm
        )

    def _add_feed_forward_block(self, block_input: _PendingLayerNorm, prefix: str) -> _PendingLayerNorm:
        """Add the feed-forward network and its residual connection."""
        architecture = self._architecture
        up_module, down_module = prefix + architecture.ffn_up, prefix + architecture.ffn_down
        up_layer = self._create_linear(up_module, *self._get_weight_and_bias(up_module))
        normalized = self._add_layer_norm(block_input, up_layer)
        activations = self.add_node("Gelu", self._add_linear(normalized, up_layer), domain=_CONTRIB_DOMAIN)
        down_weight, down_bias = self._get_weight_and_bias(down_module)
        if self._merged.has_activation_stats:
            # GELU's maximum varies too much between tokens for a static scale.
            down_layer = quantize_without_smoothing(down_weight, down_bias, self._merged.get_input_mean(down_module))
            row_max = self.add_node("Clip", self.add_node("ReduceMax", activations, [-1]), _MIN_GELU_ROW_MAX)
            product = self._add_row_scaled_matmul(activations, down_layer, row_max, _GELU_ZERO_POINT)
            output = self.add_node("Add", product, down_layer.bias + up_layer.input_center)
        else:
            output = self._add_linear(activations, _FloatLinear(down_weight, down_bias))
        return _PendingLayerNorm(self._add_residual(output, normalized, up_layer), prefix + architecture.output_norm)

    def _add_residual(self, block_output: str, normalized: str, first_layer: _Linear) -> str:
        """Add the block's input to its output, undoing the input scaling that `normalized` has for `first_layer`.

        The caller has already restored `first_layer.input_center`, in the bias of `block_output`.
        """
        return self.add_node("Add", block_output, self.add_node("Mul", normalized, 1 / first_layer.input_scale))

    def _add_layer_norm(self, layer_norm: _PendingLayerNorm, next_layer: _Linear | None = None) -> str:
        """Add a LayerNorm. The input scaling of `next_layer` is folded into its parameters, and so costs nothing."""
        weight, bias = self._get_weight_and_bias(layer_norm.module)
        if next_layer:
            weight = weight * next_layer.input_scale
            bias = (bias - next_layer.input_center) * next_layer.input_scale
        epsilon = self._architecture.layer_norm_epsilon
        return self.add_node("LayerNormalization", layer_norm.input_name, weight, bias, epsilon=epsilon)

    def _add_linear(self, inputs: str, layer: _Linear, extra_bias: FloatArray | np.float32 | int = 0) -> str:
        """Add a layer with static quantization, or in float32. `inputs` must be centered and scaled for it already."""
        bias = layer.bias + extra_bias
        if isinstance(layer, _FloatLinear):
            return self.add_node("Add", self.add_node("MatMul", inputs, layer.weight.T), bias)
        quantized = self.add_node("QuantizeLinear", inputs, _UNIT_SCALE, _SYMMETRIC_ZERO_POINT)
        no_weight_zero_point = ""
        operands = (quantized, layer.weight, _UNIT_SCALE, layer.weight_scale, _SYMMETRIC_ZERO_POINT)
        return self.add_node("MatMulIntegerToFloat", *operands, no_weight_zero_point, bias, domain=_CONTRIB_DOMAIN)

    def _add_row_scaled_matmul(self, inputs: str, layer: QuantizedLinear, row_max: str, zero_point: np.uint8) -> str:
        """Add an int8 matmul, without the bias, that maps each row's `row_max` to the top of the uint8 range."""
        scale = np.float32(1 / (_UINT8_MAX - zero_point))
        quantized = self.add_node("QuantizeLinear", self.add_node("Div", inputs, row_max), scale, zero_point)
        operands = (quantized, layer.weight, scale, layer.weight_scale, zero_point)
        product = self.add_node("MatMulIntegerToFloat", *operands, domain=_CONTRIB_DOMAIN)
        return self.add_node("Mul", product, row_max)

    def _create_linear(self, module: str, weight: FloatArray, bias: FloatArray) -> _Linear:
        """Quantize a layer with the input statistics of `module`, or keep it in float32 if the model has none."""
        if not self._merged.has_activation_stats:
            return _FloatLinear(weight, bias)
        return quantize_with_smoothing(weight, bias, self._merged.get_input_stats(module))

    def _get_weight_and_bias(self, *modules: str) -> tuple[FloatArray, FloatArray]:
        """Return a module's parameters. Those of several modules with the same input are concatenated by output."""
        weights = [self._merged.get_tensor(f"{module}.weight") for module in modules]
        biases = [self._merged.get_tensor(f"{module}.bias") for module in modules]
        return np.concatenate(weights), np.concatenate(biases)


def build_encoder_graph(merged: MergedWeights, output_layers: tuple[int, ...]) -> ModelProto:
    """Build a graph from `embeddings` (word plus position) to the hidden states after each of `output_layers`."""
    builder = _TransformerGraphBuilder(merged)
    hidden_states = builder.add_encoder("embeddings", output_layers)
    return builder.build_model({"embeddings": ["texts", "tokens", builder.hidden_size]}, hidden_states)


def build_head_graph(
    merged: MergedWeights, output_embeddings: FloatArray, output_bias: FloatArray, with_cosines: bool
) -> ModelProto:
    """Build a graph from hidden `states` to a logit for each row of `output_embeddings`.

    If `with_cosines`, it also takes L2-normalized `embeddings`, and returns their cosines with those rows.
    """
    builder = _TransformerGraphBuilder(merged)
    query_stats = merged.get_input_stats(merged.architecture.head_output)
    queries = builder.add_head_transform("states")
    input_shape = ["targets", output_embeddings.shape[1]]
    if not with_cosines:
        logits = builder.add_dynamic_quantized_linear(queries, query_stats, output_embeddings, output_bias)
        return builder.build_model({"states": input_shape}, [logits])
    # One matmul serves both outputs. It subtracts the mean query from its input, so that mean is first added to the
    # embeddings, where it cancels.
    stacked = builder.add_node("Concat", queries, builder.add_node("Add", "embeddings", query_stats.mean), axis=0)
    products, bias = builder.add_dynamic_quantized_matmul(stacked, query_stats, output_embeddings, output_bias)
    query_products, embedding_products = builder.add_split(products, 2, axis=0)
    logits = builder.add_node("Add", query_products, bias)
    cosines = builder.add_node("Div", embedding_products, np.linalg.norm(output_embeddings, axis=1))
    return builder.build_model({"states": input_shape, "embeddings": input_shape}, [logits, cosines])


def build_approximate_top_k_graph(
    merged: MergedWeights,
    output_embeddings: FloatArray,
    output_bias: FloatArray,
    query_projection: FloatArray,
    word_projection: FloatArray,
) -> ModelProto:
    """Build an encoder and a low-rank head in one graph, for sequences with one mask.

    Its inputs are `embeddings` and `gap`, a one-hot row that selects each sequence's mask. Its outputs are the final
    hidden states, the mask's query, and approximate logits: the products of the projected query and projected words.
    """
    builder = _TransformerGraphBuilder(merged)
    query_stats = merged.get_input_stats(merged.architecture.head_output)
    (hidden_states,) = builder.add_encoder("embeddings", (len(merged.base.layers),))
    queries = builder.add_head_transform(builder.add_node("MatMul", "gap", hidden_states))
    # The projection centers and whitens the queries. The mean query's logits move into the bias.
    projected_queries = builder.add_dynamic_quantized_linear(
        queries, query_stats, query_projection.T, -query_stats.mean @ query_projection
    )
    ones = np.ones(query_projection.shape[1], np.float32)
    whitened_stats = ActivationStats(mean=np.zeros_like(ones), std=ones, abs_max=_WHITENED_ABS_MAX * ones)
    approximate_logits = builder.add_dynamic_quantized_linear(
        projected_queries,
        whitened_stats,
        output_embeddings @ word_projection,
        output_bias + output_embeddings @ query_stats.mean,
    )
    input_shapes: dict[str, list[str | int]] = {
        "embeddings": ["texts", "tokens", builder.hidden_size],
        "gap": ["texts", 1, "tokens"],
    }
    return builder.build_model(input_shapes, [hidden_states, queries, approximate_logits])
