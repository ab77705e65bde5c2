"""Decision trees as plain arrays, so that storing and using them needs no library."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tamis.native.arrays import Array, Float32s, Int32s, Int64s, Out, offsets_from_lengths
from tamis.native.kernels import kernel
from tamis.native.sparse import CSRMatrix

# Added to each share of a forest's votes, so that a class with none has finite log-odds.
_VOTE_SMOOTHING = 0.003


class Tree(NamedTuple):
    """One tree. Each array has an item for each node, and a node comes before its children."""

    columns: Array
    """The column that the node tests. It is negative at a leaf."""
    thresholds: Array
    left: Array
    """Where a row goes if its value is at most the threshold."""
    right: Array
    leaves: CSRMatrix
    """What each node adds to the outputs."""


class Trees(NamedTuple):
    """An ensemble, with all nodes end to end. The fields' names are stored in model files."""

    shape: Int64s
    """The width of a row, the number of outputs, and 1 if the sums are shares of votes."""
    roots: Int32s
    columns: Int32s
    thresholds: Float32s
    children: Int32s
    """The left and then the right child of each node."""
    leaf_offsets: Int64s
    leaf_outputs: Int32s
    leaf_values: Float32s

    def sums(self, rows: CSRMatrix) -> Float32s:
        """Return the sum of the leaves that each row reaches, (rows, outputs)."""
        width, outputs, _ = self.shape
        sums = np.zeros(rows.height * outputs, np.float32)
        arrays: list[Any] = [*rows, *self[1:], outputs, np.zeros(width, np.float32), sums]
        _sum_leaves(*arrays)
        return sums.reshape(rows.height, outputs)

    def scores(self, rows: CSRMatrix, exclusive: bool) -> Float32s:
        """Return the log-odds before calibration, (rows, outputs)."""
        sums = self.sums(rows)
        if not self.shape[2]:
            return sums
        logs: Float32s = np.log(sums + np.float32(_VOTE_SMOOTHING))
        return logs if exclusive else logs - np.log(1 - sums + np.float32(_VOTE_SMOOTHING))

    def reorder_columns(self, order: Int64s) -> "Trees":
        """Return the trees for a matrix whose column i is the old column `order[i]`."""
        # The last item is for the leaves, whose column is -1.
        new_columns = np.append(order.argsort(), -1).astype(np.int32)
        return self._replace(columns=new_columns[np.maximum(self.columns, -1)])

    def is_valid(self, width: int, outputs: int) -> bool:
        """Return whether every path through the trees stays within the arrays, and ends."""
        n_nodes = self.columns.size
        n_entries = self.leaf_outputs.size
        expected: list[tuple[Array, type, int]] = [
            (self.shape, np.int64, 3),
            (self.roots, np.int32, self.roots.size),
            (self.columns, np.int32, n_nodes),
            (self.thresholds, np.float32, n_nodes),
            (self.children, np.int32, 2 * n_nodes),
            (self.leaf_offsets, np.int64, n_nodes + 1),
            (self.leaf_outputs, np.int32, n_entries),
            (self.leaf_values, np.float32, n_entries),
        ]
        if any(array.dtype != dtype or array.shape != (size,) for array, dtype, size in expected):
            return False
        inner = (self.columns >= 0).nonzero()[0]
        children = self.children.reshape(-1, 2)[inner]
        return bool(
            self.shape[:2].tolist() == [width, outputs]
            and ((self.roots >= 0) & (self.roots < n_nodes)).all()
            and (self.columns < width).all()
            and ((children > inner[:, None]) & (children < n_nodes)).all()
            and ((self.leaf_offsets >= 0) & (self.leaf_offsets <= n_entries)).all()
            and ((self.leaf_outputs >= 0) & (self.leaf_outputs < outputs)).all()
            and np.isfinite(self.leaf_values).all()
        )


def concat_trees(trees: Sequence[Tree], width: int, outputs: int, *, votes: bool) -> Trees:
    """Join trees into an ensemble. With `votes`, their sums are shares of votes, not log-odds."""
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
def _sum_leaves(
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
    """Add the leaves that each row reaches to `sums`, which is (rows, outputs), flattened.

    `dense` is (width) and all zeros. Each row is written into it, and then cleared again.
    """
    for row in range(offsets.size - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            dense[columns[entry]] = values[entry]
        for root in roots:
            node = np.uint64(root)
            while tested[node] >= 0:
                # Nearly every test finds a zero and goes left, so a branch is well predicted.
                if dense[np.uint64(tested[node])] <= thresholds[node]:
                    node = np.uint64(children[node + node])
                else:
                    node = np.uint64(children[node + node + np.uint64(1)])
            for entry in range(leaf_offsets[node], leaf_offsets[node + np.uint64(1)]):
                sums[row * outputs + leaf_outputs[entry]] += leaf_values[entry]
        for entry in range(offsets[row], offsets[row + 1]):
            dense[columns[entry]] = 0
