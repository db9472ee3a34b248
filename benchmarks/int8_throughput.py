"""Compare the encoder's int8 throughput with this processor's peak, measured on one large matrix product."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
from common import create_parser, describe_machine, time_calls

from motjuste import languages
from motjuste.models import runtime
from motjuste.models.onnx_graph import GraphBuilder
from motjuste.substitution.fast.method import load_fast_method

MATRIX_SIZE = 1536
HIDDEN_SIZE = 768
SEQUENCE_LENGTH = 30
BATCH_SIZES = (1, 10)
TOKEN_ID_RANGE = (4, 20_000)
REPEAT_COUNT = 100


def compute_gigaops(multiply_add_count: int, seconds: list[float]) -> float:
    """Return the billions of operations per second at the median of `seconds`."""
    return 2 * multiply_add_count / statistics.median(seconds) / 1e9


def measure_peak_gigaops() -> float:
    """Time a square matrix product whose weights fit in the CPU cache."""
    shape = (MATRIX_SIZE, MATRIX_SIZE)
    scale = np.float32(1)
    zero_point = np.uint8(128)
    graph = GraphBuilder()
    quantized = graph.add_node("QuantizeLinear", "input", scale, zero_point)
    product = graph.add_node(
        "MatMulIntegerToFloat", quantized, np.ones(shape, np.int8), scale, scale, zero_point, domain="com.microsoft"
    )
    with tempfile.TemporaryDirectory() as temp_directory:
        path = Path(temp_directory, "product.onnx")
        path.write_bytes(graph.build_model({"input": shape}, [product]).SerializeToString())
        session = runtime.create_session(path, runtime.get_thread_count())
    matrices = [np.ones(shape, np.float32)] * REPEAT_COUNT
    return compute_gigaops(MATRIX_SIZE**3, time_calls(lambda matrix: session.run(None, {"input": matrix}), matrices))


def main() -> None:
    create_parser(__doc__).parse_args()
    method = load_fast_method(languages.load_language("en"))
    # In each of a layer's six matrices, every row or column that pruning kept has HIDDEN_SIZE weights.
    weight_count = HIDDEN_SIZE * sum(
        len(indices) for name, indices in method.weights.pruning_adapter.items() if name.endswith((".rows", ".columns"))
    )
    peak_gigaops = measure_peak_gigaops()
    print(f"{describe_machine()}\nOne large matrix product: {peak_gigaops:,.0f} billion operations per second")
    for batch_size in BATCH_SIZES:
        batches = np.random.default_rng(0).integers(*TOKEN_ID_RANGE, (REPEAT_COUNT, batch_size, SEQUENCE_LENGTH))
        seconds = time_calls(method.encoder.graph.encode, batches.tolist())
        gigaops = compute_gigaops(weight_count * SEQUENCE_LENGTH * batch_size, seconds)
        print(f"The encoder, on {batch_size} x {SEQUENCE_LENGTH} tokens: {gigaops:,.0f} ({gigaops / peak_gigaops:.0%})")


if __name__ == "__main__":
    main()
