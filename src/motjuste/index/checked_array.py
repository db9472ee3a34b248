"""A memory-mapped array that verifies the checksum of each block when it is first read."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motjuste.utils.arrays import IntArray

BLOCK_BYTES = 4096
"""One page of memory, so that verification reads no more of the disk than a lookup does."""


def compute_block_crcs(data: memoryview) -> list[int]:
    return [zlib.crc32(data[start : start + BLOCK_BYTES]) for start in range(0, len(data), BLOCK_BYTES)]


class CheckedArray:
    """A one-dimensional array whose blocks of `block_bytes`, a power of two, have the checksums `crcs`.

    A read raises `create_error()` if it touches a damaged block. Threads may share the array.
    """

    def __init__(
        self, values: NDArray[Any], crcs: IntArray, block_bytes: int, create_error: Callable[[], Exception]
    ) -> None:
        self.unchecked_values = values
        self._crcs = crcs
        self._create_error = create_error
        self._block_shift = (block_bytes // values.itemsize).bit_length() - 1
        """An index shifted right by this is the index of its block."""
        self._is_verified = bytearray(len(crcs))
        self._is_verified_array = np.frombuffer(self._is_verified, bool)
        # Indexing a single item is several times faster in a memoryview than in an array.
        self._value_view = values.data

    def __len__(self) -> int:
        return len(self._value_view)

    def get_item(self, index: int) -> int:
        if not self._is_verified[block_index := index >> self._block_shift]:
            self._verify_block(block_index)
        return self._value_view[index]

    def get_slice(self, start: int, stop: int) -> NDArray[Any]:
        self._verify_range(start, stop)
        return self.unchecked_values[start:stop]

    def get_bytes(self, start: int, stop: int) -> memoryview:
        """Return the same items as `get_slice`, without the overhead of NumPy."""
        self._verify_range(start, stop)
        return self._value_view[start:stop]

    def get_items(self, indices: IntArray) -> NDArray[Any]:
        block_indices = indices >> self._block_shift
        is_verified = self._is_verified_array.take(block_indices)
        if not is_verified.all():
            for block_index in set(block_indices[~is_verified].tolist()):
                self._verify_block(block_index)
        items: NDArray[Any] = self.unchecked_values.take(indices)
        return items

    def _verify_range(self, start: int, stop: int) -> None:
        block_index = start >> self._block_shift
        end_block_index = ((stop - 1) >> self._block_shift) + 1
        while (block_index := self._is_verified.find(False, block_index, end_block_index)) >= 0:
            self._verify_block(block_index)

    def _verify_block(self, block_index: int) -> None:
        block = self._value_view[block_index << self._block_shift : (block_index + 1) << self._block_shift]
        if zlib.crc32(block) != self._crcs.item(block_index):
            raise self._create_error()
        self._is_verified[block_index] = True
