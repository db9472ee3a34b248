"""A compressed sparse row matrix, with vectorized access to many rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from motjuste.utils.arrays import IntArray, Tensors


@dataclass(frozen=True, slots=True)
class CsrMatrix:
    """Row `r` has the cells `row_starts[r]:row_starts[r + 1]` of `columns` and `values`."""

    row_starts: IntArray
    columns: IntArray
    values: NDArray[Any]

    @classmethod
    def from_coordinates(cls, row_count: int, rows: IntArray, columns: IntArray, values: NDArray[Any]) -> Self:
        """Build a matrix from cells in coordinate format, in any order."""
        order = np.lexsort((columns, rows))
        return cls(_compute_row_starts(np.bincount(rows, minlength=row_count)), columns[order], values[order])

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], name: str) -> Self:
        """Invert `to_arrays`."""
        deltas = arrays[f"{name}.steps"]
        columns = np.cumsum(deltas, dtype=deltas.dtype)
        return cls(_compute_row_starts(arrays[f"{name}.sizes"]), columns, arrays[f"{name}.values"])

    def to_arrays(self, name: str) -> Tensors:
        """Serialize under the prefix `name`. Columns are delta-encoded, modulo their dtype, to compress well."""
        return {
            f"{name}.sizes": np.diff(self.row_starts).astype(np.uint16),
            f"{name}.steps": np.diff(self.columns, prepend=self.columns.dtype.type(0)),
            f"{name}.values": self.values,
        }

    def get_row(self, row: int) -> tuple[IntArray, NDArray[Any]]:
        """Return the columns and the values of the cells in `row`."""
        cells = slice(self.row_starts[row], self.row_starts[row + 1])
        return self.columns[cells], self.values[cells]

    def get_cell_indices(self, rows: IntArray) -> tuple[IntArray, IntArray]:
        """Return the concatenated cell indices of `rows`, and the number of cells in each row."""
        row_ends = self.row_starts[1:][rows]
        row_sizes = row_ends - self.row_starts[rows]
        cell_indices = (row_ends - row_sizes.cumsum()).repeat(row_sizes)
        cell_indices += np.arange(len(cell_indices))
        return cell_indices, row_sizes

    def gather_rows(self, rows: IntArray) -> tuple[IntArray, IntArray, NDArray[Any]]:
        """Return, for each cell of `rows`, the index of its row in `rows`, its column and its value."""
        cell_indices, row_sizes = self.get_cell_indices(rows)
        row_indices = np.arange(len(rows)).repeat(row_sizes)
        return row_indices, self.columns.take(cell_indices).astype(np.intp), self.values.take(cell_indices)


def _compute_row_starts(row_sizes: IntArray) -> IntArray:
    return np.concatenate([[0], np.cumsum(row_sizes, dtype=np.intp)])
