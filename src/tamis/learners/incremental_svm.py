"""One two-class SVM on some rows of a matrix, which goes on from where it was as rows are added.

It minimises what a lane of `svm.solve` does. With one problem in place of sixteen, its weights stay
in a core's own cache, which makes it fast enough to train after every label.
"""

import numpy as np

from tamis.learners.svm import BIAS_VARIANCE
from tamis.native.arrays import Array, Bools, Float32s, Int32s, Int64s, Out
from tamis.native.kernels import kernel
from tamis.native.sparse import CSRMatrix, dot

# A few new labels need one pass. What that leaves undone, the passes of later labels do.
_MOST_PASSES, _LABELS_A_PASS = 8, 5


class IncrementalSVM:
    def __init__(
        self, rows: CSRMatrix, width: int, seed: int, variances: Float32s | None = None
    ) -> None:
        """`variances` has one for each column's weight. They are 1 unless given."""
        self._variances = np.empty(0, np.float32) if variances is None else variances
        self._rows, self._rng = rows, np.random.default_rng(seed)
        self._signs, self._squares, self._duals = np.zeros((3, rows.height), np.float32)
        # The bias is last.
        self._weights = np.zeros(width + 1, np.float32)

    def learn(self, known: Int64s, truth: Bools, costs: Array) -> Float32s:
        """The weights that follow from `truth` at the rows `known`. The next call changes them."""
        signs = np.zeros_like(self._signs)
        signs[known] = np.where(truth, 1, -1)
        changed = signs != self._signs
        # A label that has changed or gone is in the weights, so they start again.
        if self._signs[changed].any():
            changed, self._duals[:], self._weights[:] = signs != 0, 0, 0
        self._signs, slacks = signs, (0.5 / costs).astype(np.float32)
        for _ in range(min(1 + int(changed.sum()) // _LABELS_A_PASS, _MOST_PASSES)):
            order = self._rng.permutation(known.size)
            state = self._squares, self._duals, self._weights
            _sweep(*self._rows, known, order, signs, slacks, self._variances, *state)
        return self._weights[:-1]


@kernel
def _sweep(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    known: Int64s,
    order: Int64s,
    signs: Float32s,
    slacks: Float32s,
    variances: Float32s,
    squares: Out[Float32s],
    duals: Out[Float32s],
    weights: Out[Float32s],
) -> None:
    """One pass of dual coordinate descent. A row's squared length is found when it is first met."""
    for place in order:
        row, slack = known[place], slacks[place]
        entries = range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))
        if squares[row] == 0:
            squares[row] = BIAS_VARIANCE
            for at in entries:
                variance = variances[np.uint32(columns[at])] if variances.size else np.float32(1)
                squares[row] += values[at] * values[at] * variance
        score = dot(columns, values, weights, offsets[row], offsets[row + 1]) + weights[-1]
        step = (signs[row] - score - slack * duals[row]) / (squares[row] + slack)
        change = np.float32(signs[row] * max(signs[row] * (duals[row] + step), 0) - duals[row])
        if change != 0:
            duals[row] += change
            weights[-1] += change * BIAS_VARIANCE
            for at in entries:
                column = np.uint32(columns[at])
                variance = variances[column] if variances.size else np.float32(1)
                weights[column] += change * values[at] * variance
