"""Write the ONNX graphs and arrays of a cache entry, which `runtime` loads.

An entry may hold several graphs over the same embeddings. `variant` is the prefix of such a graph's file name.
"""

import shutil
from pathlib import Path

import numpy as np

from motjuste.models import runtime
from motjuste.models.merging import MergedWeights
from motjuste.models.onnx_graph import build_approximate_top_k_graph, build_encoder_graph, build_head_graph
from motjuste.models.quantization import INT8_MAX
from motjuste.utils.arrays import FloatArray


def export_encoder(directory: Path, merged: MergedWeights, output_layers: tuple[int, ...]) -> None:
    """Write the tokenizer, the word and position embeddings, and the encoder graph."""
    shutil.copyfile(merged.tokenizer_path, directory / runtime.TOKENIZER_FILE)
    np.save(directory / runtime.EMBEDDINGS_FILE, merged.get_word_embeddings().astype(np.float16))
    np.save(directory / runtime.POSITIONS_FILE, merged.get_position_embeddings())
    export_encoder_graph(directory, merged, output_layers)


def export_encoder_graph(
    directory: Path, merged: MergedWeights, output_layers: tuple[int, ...], variant: str = ""
) -> None:
    """Write the graph that `OnnxEncoder` runs. See `build_encoder_graph`."""
    graph = build_encoder_graph(merged, output_layers)
    (directory / (variant + runtime.ENCODER_FILE)).write_bytes(graph.SerializeToString())


def export_head(
    directory: Path,
    merged: MergedWeights,
    output_embeddings: FloatArray,
    output_bias: FloatArray,
    cosines: bool = False,
    variant: str = "",
) -> None:
    """Write the graph that `OnnxHead` runs. See `build_head_graph`."""
    graph = build_head_graph(merged, output_embeddings, output_bias, cosines)
    (directory / (variant + runtime.HEAD_FILE)).write_bytes(graph.SerializeToString())


def export_approximate_top_k(
    directory: Path,
    merged: MergedWeights,
    output_embeddings: FloatArray,
    output_bias: FloatArray,
    projections: tuple[FloatArray, FloatArray],
) -> None:
    """Write the graph that `ApproximateTopKModel` runs, and the int8 output layer with which it rescores.

    `projections` holds the query's and the words' low-rank projections. See `build_approximate_top_k_graph`.
    """
    # The mean embedding shifts every logit equally, so it would only waste a dimension of the projection.
    centered_embeddings = output_embeddings - output_embeddings.mean(0)
    graph = build_approximate_top_k_graph(merged, centered_embeddings, output_bias, *projections)
    (directory / runtime.TOP_K_GRAPH_FILE).write_bytes(graph.SerializeToString())

    scales = np.abs(centered_embeddings).max(1) / INT8_MAX
    rounded_embeddings = np.rint(centered_embeddings / scales[:, None])
    mean_query = merged.get_input_mean(merged.architecture.head_output)
    corrected_bias = output_bias + centered_embeddings @ mean_query - rounded_embeddings @ mean_query * scales
    np.save(directory / runtime.RESCORING_EMBEDDINGS_FILE, rounded_embeddings.astype(np.int8))
    np.save(directory / runtime.RESCORING_SCALE_AND_BIAS_FILE, np.stack([scales, corrected_bias], 1))
