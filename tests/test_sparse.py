import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from motjuste.utils.sparse import CsrMatrix

ROW_COUNT = 6
ROWS = st.integers(0, ROW_COUNT - 1)
CELLS = st.dictionaries(st.tuples(ROWS, st.integers(0, 2**16 - 1)), st.integers(0, 255), min_size=1)


@given(CELLS, st.lists(ROWS))
def test_gather_rows_returns_cells_after_serialization_round_trip(cells, requested_rows):
    rows, columns = np.array(list(cells)).T
    values = np.array(list(cells.values()), np.uint8)
    matrix = CsrMatrix.from_coordinates(ROW_COUNT, rows, columns.astype(np.uint16), values)
    restored = CsrMatrix.from_arrays(matrix.to_arrays("matrix"), "matrix")

    arrays = restored.gather_rows(np.array(requested_rows, np.intp))

    expected = [
        (index, column, value)
        for index, requested_row in enumerate(requested_rows)
        for (row, column), value in sorted(cells.items())
        if row == requested_row
    ]
    assert list(zip(*(array.tolist() for array in arrays), strict=True)) == expected
