"""Sparse rows, and their product with a table of weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tamis.native.arrays import Array, Bools, Float32s, Grid, Int32s, Int64s, Out, offsets_of
from tamis.native.kernels import kernel
from tamis.native.lanes import LANES, aligned_zeros, load, spread, store


class Rows(NamedTuple):
    """A CSR matrix without SciPy's import time and checks. A negative column is a gap."""

    offsets: Int64s
    columns: Int32s
    values: Float32s

    @property
    def height(self) -> int:
        return self.offsets.size - 1

    def times(self, weights: Float32s) -> Float32s:
        """The product with `weights`, which is (columns, outputs)."""
        scores = np.empty((self.height, weights.shape[1]), np.float32)
        _multiply(*self, weights, scores)
        return scores

    def filled(self) -> Bools:
        """Whether each row has an entry that is not a gap."""
        filled = np.zeros(self.height, bool)
        _mark_filled(self.offsets, self.columns, filled)
        return filled

    def column_sums(self, lanes: Float32s, width: int, *, binary: bool) -> Float32s:
        """The transpose's product with `lanes` (rows, LANES); `binary` counts each entry as 1."""
        sums = aligned_zeros(width)
        _sum_columns(*self, binary, lanes, sums)
        return sums

    def take(self, indices: Array) -> Rows:
        starts = self.offsets[indices]
        offsets = offsets_of(self.offsets[1:][indices] - starts)
        taken = Rows(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32))
        _copy_rows(starts, self.columns, self.values, *taken)
        return taken

    def renumbered(self, numbers: Int32s) -> Rows:
        """Column j becomes `numbers[j]`, or is dropped where that is negative."""
        new = Rows(*map(np.empty_like, self))  # type: ignore[arg-type]
        end = _renumber(*self, numbers, *new)
        return Rows(new.offsets, new.columns[:end], new.values[:end])

    def to_scipy(self, width: int) -> Any:
        from scipy.sparse import csr_array

        # SciPy widens the columns, by copying them, unless the offsets are as narrow.
        offsets = self.offsets.astype(np.int32) if self.columns.size < 2**31 else self.offsets
        return csr_array((self.values, self.columns, offsets), shape=(self.height, width))


def from_scipy(matrix: Any) -> Rows:
    return Rows(matrix.indptr.astype(np.int64), np.asarray(matrix.indices, np.int32), matrix.data)


def side_by_side(parts: Sequence[Rows], widths: Sequence[int]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    from scipy.sparse import hstack

    return from_scipy(hstack(list(map(Rows.to_scipy, parts, widths)), format="csr"))


@kernel
def _multiply(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    weights: Grid[Float32s],
    scores: Out[Grid[Float32s]],
) -> None:
    """scores[i, k] = sum of value * weights[column, k] over row i, in the row's own order."""
    width = weights.shape[1]
    for row in range(offsets.size - 1):
        entries = range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))
        if width < LANES:
            for k in range(width):
                total = np.float32(0)
                for at in entries:
                    if columns[at] >= 0:
                        total += values[at] * weights[columns[at], k]
                scores[row, k] = total
            continue
        for block in range(0, width, LANES):
            # The last block steps back to fit, and writes a few outputs twice.
            k = min(block, width - LANES)
            totals = spread(0)
            for at in entries:
                if columns[at] >= 0:
                    totals = totals + spread(values[at]) * load(weights, columns[at] * width + k)
            store(scores, row * width + k, totals)


@kernel
def _mark_filled(offsets: Int64s, columns: Int32s, filled: Out[Bools]) -> None:
    for row in range(filled.size):
        for at in range(offsets[row], offsets[row + 1]):
            if columns[at] >= 0:
                filled[row] = True
                break


@kernel
def _sum_columns(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    binary: bool,
    lanes: Grid[Float32s],
    sums: Out[Grid[Float32s]],
) -> None:
    for row in range(offsets.size - 1):
        factors = load(lanes, row * LANES)
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            place = columns[at] * LANES
            term = factors if binary else factors * spread(values[at])
            store(sums, place, load(sums, place) + term)


@kernel
def _copy_rows(
    starts: Int64s,
    columns: Int32s,
    values: Float32s,
    new_offsets: Int64s,
    new_columns: Out[Int32s],
    new_values: Out[Float32s],
) -> None:
    for row in range(starts.size):
        for i in range(new_offsets[row + 1] - new_offsets[row]):
            source, target = np.uint64(starts[row] + i), np.uint64(new_offsets[row] + i)
            new_columns[target], new_values[target] = columns[source], values[source]


@kernel
def _renumber(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    numbers: Int32s,
    new_offsets: Out[Int64s],
    new_columns: Out[Int32s],
    new_values: Out[Float32s],
) -> int:
    end = new_offsets[0] = 0
    for row in range(offsets.size - 1):
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            number = numbers[columns[at]]
            new_columns[end], new_values[end] = number, values[at]
            end += number >= 0
        new_offsets[row + 1] = end
    return end
