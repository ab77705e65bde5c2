"""Each row's nearest rows of another table, exactly, by products of blocks."""

import numpy as np

from tamis.native.arrays import Float32s, Int32s, Matrix, Out
from tamis.native.kernels import kernel
from tamis.native.threads import map_in_order

# A block of products this large stays in a core's own cache.
_CELLS_AT_ONCE, _FEWEST_ROWS = 500_000, 64


def nearest_neighbours(
    rows: Float32s, others: Float32s, count: int, threads: int | None
) -> tuple[Int32s, Float32s]:
    """The places in `others` with the highest dot products, the best first, and those products."""
    size = max(_CELLS_AT_ONCE // len(others), _FEWEST_ROWS)
    columns = np.ascontiguousarray(others.T)

    def block(start: int) -> tuple[Int32s, Float32s]:
        return top_k(rows[start : start + size] @ columns, count)

    blocks = map_in_order(block, range(0, max(len(rows), 1), size), threads)
    places, products = zip(*blocks, strict=True)
    return np.concatenate(places), np.concatenate(products)


def top_k(table: Float32s, count: int) -> tuple[Int32s, Float32s]:
    """Each row's highest cells and their columns. Of equal ones, the first wins."""
    shape = len(table), min(count, table.shape[1])
    places, values = np.zeros(shape, np.int32), np.full(shape, -np.inf, np.float32)
    _insert(np.ascontiguousarray(table, np.float32), places, values)
    return places, values


@kernel
def _insert(
    table: Matrix[Float32s], places: Out[Matrix[Int32s]], values: Out[Matrix[Float32s]]
) -> None:
    last = values.shape[1] - 1
    for row in range(table.shape[0]):
        least = values[row, last]
        for column in range(table.shape[1]):
            value = table[row, column]
            if value > least:
                at = last
                while at > 0 and values[row, at - 1] < value:
                    values[row, at], places[row, at] = values[row, at - 1], places[row, at - 1]
                    at -= 1
                values[row, at], places[row, at] = value, column
                least = values[row, last]
