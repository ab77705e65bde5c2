"""Sparse rows, and their product with a table of weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tamis.native.arrays import (
    Array,
    Bools,
    Float32s,
    Int32s,
    Int64s,
    Matrix,
    Out,
    offsets_from_lengths,
)
from tamis.native.kernels import inline, kernel
from tamis.native.simd import LANES, aligned_zeros, broadcast, load, prefetch, store
from tamis.native.threads import map_in_order

_AHEAD = 12

_ENTRIES_A_JOB = 1_000_000


class CSRMatrix(NamedTuple):
    """A CSR matrix without SciPy's import time and checks. A negative column is a gap."""

    offsets: Int64s
    columns: Int32s
    values: Float32s

    @property
    def height(self) -> int:
        return self.offsets.size - 1

    def row_indices(self) -> Int64s:
        """The row of each entry."""
        return np.arange(self.height).repeat(np.diff(self.offsets))

    def matmul(self, weights: Float32s) -> Float32s:
        """The product with `weights`, which is (columns, outputs)."""
        height, width = self.height, weights.shape[1]
        scores = np.zeros(height * width + LANES, np.float32)
        if weights.size:
            _multiply(*self, weights.ravel(), width, np.zeros(2 * LANES, np.float32), scores)
        return scores[: height * width].reshape(height, width)

    def matvec(self, weights: Float32s, rows: Int64s, threads: int | None = 1) -> Float32s:
        """The product of these rows with one vector. They must have no gaps."""
        found = np.empty(rows.size, np.float32)
        size = max(_ENTRIES_A_JOB * self.height // max(self.columns.size, 1), 1)
        parts = [slice(start, start + size) for start in range(0, rows.size, size)]
        list(
            map_in_order(
                lambda part: _dots(*self, weights, rows[part], found[part]), parts, threads
            )
        )
        return found

    def has_entries(self) -> Bools:
        """Whether each row has an entry that is not a gap."""
        filled = np.zeros(self.height, bool)
        _mark_filled(self.offsets, self.columns, filled)
        return filled

    def column_sums(self, lanes: Float32s, width: int, *, binary: bool) -> Float32s:
        """The transpose's product with `lanes` (rows, LANES); `binary` counts each entry as 1."""
        self.add_column_sums(lanes, sums := aligned_zeros(width), binary=binary)
        return sums

    def add_column_sums(self, lanes: Float32s, sums: Float32s, *, binary: bool) -> None:
        _sum_columns(*self, binary, lanes, sums)

    def take(self, indices: Array) -> CSRMatrix:
        starts, stops = self.offsets[indices], self.offsets[1:][indices]
        taken = _allocated(offsets_from_lengths(stops - starts))
        _copy_rows(starts, stops, *self[1:], 0, taken.offsets[:-1].copy(), *taken[1:])
        return taken

    def scale_rows_to(self, length: float) -> CSRMatrix:
        """With each row that is not empty at this Euclidean length. It works in place."""
        _stretch(self.offsets, length, self.values)
        return self

    def append_rows(self, other: CSRMatrix) -> CSRMatrix:
        """These rows and then the other's. Each must have its entries to itself."""
        return vstack([self, other])

    def drop_gaps(self) -> CSRMatrix:
        filled = self.columns >= 0
        return CSRMatrix(
            offsets_from_lengths(filled)[self.offsets], self.columns[filled], self.values[filled]
        )

    def slice_rows(self, start: int, stop: int) -> CSRMatrix:
        """Consecutive rows, which share this matrix's entries."""
        return self._replace(offsets=self.offsets[start : stop + 1])

    def select_columns(self, kept: Bools, *, in_place: bool = False) -> CSRMatrix:
        """Only the columns marked in `kept`, numbered from 0."""
        numbers = np.cumsum(kept, dtype=np.int32)
        numbers *= kept
        numbers -= 1
        new = self if in_place else _allocated(self.offsets)
        new = new._replace(offsets=np.empty_like(self.offsets))
        end = _renumber(*self, numbers, *new)
        return CSRMatrix(new.offsets, new.columns[:end], new.values[:end])

    def transpose(self, width: int) -> CSRMatrix:
        """It must have no gaps, and its entries to itself."""
        new = _allocated(offsets_from_lengths(np.bincount(self.columns, minlength=width)))
        _transpose(*self, new.offsets[:-1].copy(), *new[1:])
        return new

    def to_scipy(self, width: int) -> Any:
        from scipy.sparse import csr_array

        # SciPy widens the columns, by copying them, unless the offsets are as narrow.
        offsets = self.offsets.astype(np.int32) if self.columns.size < 2**31 else self.offsets
        return csr_array((self.values, self.columns, offsets), shape=(self.height, width))


def from_scipy(matrix: Any) -> CSRMatrix:
    columns, values = np.asarray(matrix.indices, np.int32), np.asarray(matrix.data, np.float32)
    return CSRMatrix(matrix.indptr.astype(np.int64), columns, values)


def from_dense(table: Array) -> CSRMatrix:
    """The entries of `table` that are not zero."""
    filled = table != 0
    columns = np.broadcast_to(np.arange(table.shape[1], dtype=np.int32), table.shape)[filled]
    return CSRMatrix(
        offsets_from_lengths(filled.sum(axis=1)), columns, table[filled].astype(np.float32)
    )


def vstack(parts: Sequence[CSRMatrix]) -> CSRMatrix:
    """Each must have its entries to itself."""
    offsets, columns, values = zip(*parts, strict=True)
    sizes = np.concatenate([np.diff(one) for one in offsets])
    return CSRMatrix(offsets_from_lengths(sizes), np.concatenate(columns), np.concatenate(values))


def hstack(parts: Sequence[CSRMatrix], widths: Sequence[int]) -> CSRMatrix:
    if len(parts) == 1:
        return parts[0]
    joined = _allocated(np.sum([part.offsets for part in parts], axis=0))
    places, shift = joined.offsets[:-1].copy(), 0
    for part, width in zip(parts, widths, strict=True):
        _copy_rows(part.offsets[:-1], part.offsets[1:], *part[1:], shift, places, *joined[1:])
        shift += width
    return joined


def _allocated(offsets: Int64s) -> CSRMatrix:
    return CSRMatrix(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32))


@kernel
def _multiply(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    weights: Float32s,
    width: int,
    tail: Out[Float32s],
    scores: Out[Float32s],
) -> None:
    """scores[i, k] = sum of value * weights[column, k] over row i, in the row's own order.

    Lanes past a row's last output hold junk, which the next row overwrites. The last weights are
    read from a padded copy, so that no load runs off the table.
    """
    edge = max(weights.size - LANES, 0)
    for i in range(weights.size - edge):
        tail[i] = weights[edge + i]
    last = np.uint64(max(columns.size - 1, 0))
    for row in range(offsets.size - 1):
        entries = range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))
        for k in range(0, width, LANES):
            total, totals = np.float32(0), broadcast(0)
            for at in entries:
                prefetch(weights, columns[min(at + np.uint64(_AHEAD), last)] * width + k)
                # A gap adds nothing times the first row, which is cheaper than a branch.
                value = values[at] * np.float32(columns[at] >= 0)
                place = max(columns[at], 0) * width + k
                if width == 1:
                    total += value * weights[np.uint64(place)]
                elif place < edge:
                    totals = totals + broadcast(value) * load(weights, place)
                else:
                    totals = totals + broadcast(value) * load(tail, place - edge)
            store(scores, row * width + k, broadcast(total) if width == 1 else totals)


@inline
def dot(columns: Int32s, values: Float32s, weights: Float32s, start: int, stop: int) -> np.float32:
    """Four sums at once, since each addition would otherwise wait for the one before."""
    a = b = c = d = np.float32(0)
    for at in range(start, stop - 3, 4):
        a += values[np.uint64(at)] * weights[np.uint32(columns[np.uint64(at)])]
        b += values[np.uint64(at + 1)] * weights[np.uint32(columns[np.uint64(at + 1)])]
        c += values[np.uint64(at + 2)] * weights[np.uint32(columns[np.uint64(at + 2)])]
        d += values[np.uint64(at + 3)] * weights[np.uint32(columns[np.uint64(at + 3)])]
    for at in range(stop - (stop - start) % 4, stop):
        a += values[at] * weights[columns[at]]
    return (a + b) + (c + d)


@kernel
def _dots(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    weights: Float32s,
    rows: Int64s,
    found: Out[Float32s],
) -> None:
    for place, row in enumerate(rows):
        found[place] = dot(columns, values, weights, offsets[row], offsets[row + 1])


@kernel
def _stretch(offsets: Int64s, length: float, values: Out[Float32s]) -> None:
    for row in range(offsets.size - 1):
        entries, squares = range(offsets[row], offsets[row + 1]), 1e-30
        for at in entries:
            squares += values[at] * values[at]
        factor = length / np.sqrt(squares)
        for at in entries:
            values[at] *= factor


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
    lanes: Matrix[Float32s],
    sums: Out[Matrix[Float32s]],
) -> None:
    for row in range(offsets.size - 1):
        factors = load(lanes, row * LANES)
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            place = columns[at] * LANES
            term = factors if binary else factors * broadcast(values[at])
            store(sums, place, load(sums, place) + term)


@kernel
def _copy_rows(
    starts: Int64s,
    stops: Int64s,
    columns: Int32s,
    values: Float32s,
    shift: int,
    places: Out[Int64s],
    new_columns: Out[Int32s],
    new_values: Out[Float32s],
) -> None:
    """Copy each row's entries to its place, moving the place on. Columns grow by `shift`."""
    for row in range(starts.size):
        for i in range(stops[row] - starts[row]):
            source, target = np.uint64(starts[row] + i), np.uint64(places[row] + i)
            new_columns[target], new_values[target] = columns[source] + shift, values[source]
        places[row] += stops[row] - starts[row]


@kernel
def _transpose(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    places: Out[Int64s],
    new_columns: Out[Int32s],
    new_values: Out[Float32s],
) -> None:
    """`places` starts as where each new row does."""
    for row in range(offsets.size - 1):
        for at in range(offsets[row], offsets[row + 1]):
            place = places[columns[at]]
            new_columns[place], new_values[place] = row, values[at]
            places[columns[at]] += 1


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
            prefetch(numbers, columns[min(at + np.uint64(_AHEAD), np.uint64(columns.size - 1))])
            number = numbers[columns[at]]
            new_columns[end], new_values[end] = number, values[at]
            end += number >= 0
        new_offsets[row + 1] = end
    return end
