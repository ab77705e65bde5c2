"""Decision trees as plain arrays, so that storing and using them needs no library."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tamis.native.arrays import Array, Float32s, Int32s, Int64s, Out, offsets_from_lengths
from tamis.native.kernels import kernel
from tamis.native.sparse import CSRMatrix

# Added to each share of a forest's votes, so that a class with none has finite log-odds.
_LEAST_VOTE = 0.003


class Tree(NamedTuple):
    """One item for each node. The root is first, and a node comes before its children."""

    columns: Array
    """Negative at a leaf."""
    thresholds: Array
    left: Array
    """Where a row goes if its value is at most the threshold."""
    right: Array
    leaves: CSRMatrix
    """What each node adds to the outputs."""


class Trees(NamedTuple):
    """Trees end to end."""

    shape: Int64s
    """The width of a row, the number of outputs, and 1 if the sums are shares of votes."""
    roots: Int32s
    columns: Int32s
    thresholds: Float32s
    children: Int32s
    """Left and right, in turn."""
    leaf_offsets: Int64s
    leaf_outputs: Int32s
    leaf_values: Float32s

    def sums(self, rows: CSRMatrix) -> Float32s:
        width, outputs, _ = self.shape
        sums = np.zeros(rows.height * outputs, np.float32)
        arrays: list[Any] = [*rows, *self[1:], outputs, np.zeros(width, np.float32), sums]
        _walk(*arrays)
        return sums.reshape(rows.height, outputs)

    def scores(self, rows: CSRMatrix, exclusive: bool) -> Float32s:
        """Log-odds, before calibration."""
        sums = self.sums(rows)
        if not self.shape[2]:
            return sums
        logs: Float32s = np.log(sums + np.float32(_LEAST_VOTE))
        return logs if exclusive else logs - np.log(1 - sums + np.float32(_LEAST_VOTE))

    def is_sound(self, width: int, outputs: int) -> bool:
        """Whether every walk stays within the arrays, and ends."""
        kinds = np.int64, np.int32, np.int32, np.float32, np.int32, np.int64, np.int32, np.float32
        nodes, entries = self.columns.size, self.leaf_outputs.size
        arrays: tuple[Array, ...] = self
        sizes = 3, self.roots.size, nodes, nodes, 2 * nodes, nodes + 1, entries, entries
        if any(
            a.dtype != k or a.shape != (n,) for a, k, n in zip(arrays, kinds, sizes, strict=True)
        ):
            return False
        inner = (self.columns >= 0).nonzero()[0]
        children = self.children.reshape(-1, 2)[inner]
        return bool(
            self.shape[:2].tolist() == [width, outputs]
            and ((self.roots >= 0) & (self.roots < nodes)).all()
            and (self.columns < width).all()
            and ((children > inner[:, None]) & (children < nodes)).all()
            and ((self.leaf_offsets >= 0) & (self.leaf_offsets <= entries)).all()
            and ((self.leaf_outputs >= 0) & (self.leaf_outputs < outputs)).all()
            and np.isfinite(self.leaf_values).all()
        )


def joined(trees: Sequence[Tree], width: int, outputs: int, *, votes: bool) -> Trees:
    sizes = [len(tree.columns) for tree in trees]
    roots = offsets_from_lengths(np.array(sizes))[:-1]
    columns, exact, left, right = (np.concatenate([tree[i] for tree in trees]) for i in range(4))
    # Values are float32, so rounding a threshold down sends every one the same way as before.
    thresholds = exact.astype(np.float32)
    thresholds = np.where(thresholds > exact, np.nextafter(thresholds, -np.inf), thresholds)
    return Trees(
        np.array([width, outputs, votes], np.int64),
        roots.astype(np.int32),
        columns.astype(np.int32),
        thresholds,
        (np.stack([left, right], axis=1) + roots.repeat(sizes)[:, None]).astype(np.int32).ravel(),
        offsets_from_lengths(np.concatenate([np.diff(tree.leaves.offsets) for tree in trees])),
        np.concatenate([tree.leaves.columns for tree in trees]),
        np.concatenate([tree.leaves.values for tree in trees]),
    )


@kernel
def _walk(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    roots: Int32s,
    tested: Int32s,
    thresholds: Float32s,
    children: Int32s,
    leaf_offsets: Int64s,
    leaf_outputs: Int32s,
    leaf_values: Float32s,
    outputs: int,
    dense: Out[Float32s],
    sums: Out[Float32s],
) -> None:
    for row in range(offsets.size - 1):
        for at in range(offsets[row], offsets[row + 1]):
            dense[columns[at]] = values[at]
        for root in roots:
            node = np.uint64(root)
            while tested[node] >= 0:
                # Nearly every test finds a zero and goes left, so a branch is well predicted.
                if dense[np.uint64(tested[node])] <= thresholds[node]:
                    node = np.uint64(children[node + node])
                else:
                    node = np.uint64(children[node + node + np.uint64(1)])
            for at in range(leaf_offsets[node], leaf_offsets[node + np.uint64(1)]):
                sums[row * outputs + leaf_outputs[at]] += leaf_values[at]
        for at in range(offsets[row], offsets[row + 1]):
            dense[columns[at]] = 0
