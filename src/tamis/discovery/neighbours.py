"""Exact nearest neighbours by dot product, computed by brute force in blocks."""

import numpy as np

from tamis.native.arrays import Float32s, Int32s, Matrix, Out
from tamis.native.kernels import kernel
from tamis.native.threads import map_in_order

# A block with this many products fits a core's own cache.
_BLOCK_CELLS = 500_000
_MIN_BLOCK_ROWS = 64


def nearest_neighbours(
    queries: Float32s, candidates: Float32s, k: int, threads: int | None
) -> tuple[Int32s, Float32s]:
    """Return the indices of each query's `k` best candidates, best first, and their scores."""
    block_rows = max(_BLOCK_CELLS // len(candidates), _MIN_BLOCK_ROWS)
    transposed = np.ascontiguousarray(candidates.T)

    def search_block(start: int) -> tuple[Int32s, Float32s]:
        return top_k(queries[start : start + block_rows] @ transposed, k)

    blocks = map_in_order(search_block, range(0, max(len(queries), 1), block_rows), threads)
    indices, products = zip(*blocks, strict=True)
    return np.concatenate(indices), np.concatenate(products)


def top_k(scores: Float32s, k: int) -> tuple[Int32s, Float32s]:
    """Return the columns and values of each row's `k` highest scores. Ties go to the first."""
    shape = len(scores), min(k, scores.shape[1])
    columns = np.zeros(shape, np.int32)
    values = np.full(shape, -np.inf, np.float32)
    _select_top_k(np.ascontiguousarray(scores, np.float32), columns, values)
    return columns, values


@kernel
def _select_top_k(
    scores: Matrix[Float32s], columns: Out[Matrix[Int32s]], values: Out[Matrix[Float32s]]
) -> None:
    """Fill `columns` and `values` (rows, k) by insertion sort. `values` starts as -inf."""
    last = values.shape[1] - 1
    for row in range(scores.shape[0]):
        threshold = values[row, last]
        for column in range(scores.shape[1]):
            score = scores[row, column]
            if score > threshold:
                rank = last
                while rank > 0 and values[row, rank - 1] < score:
                    values[row, rank] = values[row, rank - 1]
                    columns[row, rank] = columns[row, rank - 1]
                    rank -= 1
                values[row, rank] = score
                columns[row, rank] = column
                threshold = values[row, last]
