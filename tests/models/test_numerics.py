"""Top-k selection, adapter quantization and batching, on synthetic inputs."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from motjuste.models.merging import dequantize_adapter, quantize_adapter
from motjuste.models.runtime import batch_by_length
from motjuste.utils.arrays import get_top_k_indices


@given(size=st.integers(0, 3000), k=st.integers(1, 40), max_value=st.integers(2, 10_000), seed=st.integers(0, 99))
def test_top_k_indices_match_a_stable_sort(size, k, max_value, seed):
    values = np.random.default_rng(seed).integers(max_value, size=size).astype(np.float32)
    assert get_top_k_indices(values, k).tolist() == np.argsort(-values, kind="stable")[:k].tolist()


def test_adapter_quantization_is_accurate_and_idempotent():
    std = 0.02
    lora_a = np.random.default_rng(0).normal(0, std, (8, 768)).astype(np.float16)
    adapter = {"m.lora_A": lora_a, "m.lora_B": np.zeros_like(lora_a.T), "m.rows": np.arange(3, dtype=np.int16)}
    quantized = quantize_adapter(adapter)
    assert quantized["m.lora_A"].dtype == np.int8

    restored = dequantize_adapter(quantize_adapter(quantized))
    assert np.array_equal(restored["m.lora_A"], dequantize_adapter(quantized)["m.lora_A"])
    assert (restored["m.lora_A"] - lora_a).std() < 0.04 * std
    assert not restored["m.lora_B"].any()
    assert restored["m.rows"].dtype == np.int16


def test_batches_have_one_length_and_respect_the_token_limit():
    batches = batch_by_length([4, 5, 4, 4, 20, 20], max_batch_tokens=10)
    assert list(batches) == [[0, 2], [3], [1], [4], [5]]
