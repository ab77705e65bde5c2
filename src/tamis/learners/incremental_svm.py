"""A two-class linear SVM that warm-starts from its last solution as labels are added.

It minimises the same objective as one lane of `svm.solve`. With one problem in place of sixteen,
its weights stay in a core's own cache, which makes it fast enough to train after every label.
"""

import numpy as np

from tamis.learners.svm import BIAS_VARIANCE
from tamis.native.arrays import Array, Bools, Float32s, Int32s, Int64s, Out
from tamis.native.kernels import kernel
from tamis.native.sparse import CSRMatrix, dot

# A few new labels need only one pass. The passes for later labels finish what it leaves undone.
_MAX_PASSES = 8
_LABELS_PER_PASS = 5


class IncrementalSVM:
    """An SVM on the labelled rows of a fixed matrix."""

    def __init__(
        self, rows: CSRMatrix, width: int, seed: int, variances: Float32s | None = None
    ) -> None:
        """`variances` holds the prior variance of each column's weight. By default all are 1."""
        self._variances = np.empty(0, np.float32) if variances is None else variances
        self._rows = rows
        self._rng = np.random.default_rng(seed)
        self._signs, self._squares, self._duals = np.zeros((3, rows.height), np.float32)
        # The bias is last.
        self._weights = np.zeros(width + 1, np.float32)

    def learn(self, labelled: Int64s, truth: Bools, costs: Array) -> Float32s:
        """Train on the `labelled` rows, and return the weights. The next call overwrites them."""
        signs = np.zeros_like(self._signs)
        signs[labelled] = np.where(truth, 1, -1)
        changed = signs != self._signs
        # The weights include any label that has since changed or gone, so training starts afresh.
        if self._signs[changed].any():
            changed = signs != 0
            self._duals[:] = 0
            self._weights[:] = 0
        self._signs = signs
        slacks = (0.5 / costs).astype(np.float32)
        for _ in range(min(1 + int(changed.sum()) // _LABELS_PER_PASS, _MAX_PASSES)):
            order = self._rng.permutation(labelled.size)
            state = self._squares, self._duals, self._weights
            _coordinate_descent_pass(
                *self._rows, labelled, order, signs, slacks, self._variances, *state
            )
        return self._weights[:-1]


@kernel
def _coordinate_descent_pass(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    labelled: Int64s,
    order: Int64s,
    signs: Float32s,
    slacks: Float32s,
    variances: Float32s,
    squares: Out[Float32s],
    duals: Out[Float32s],
    weights: Out[Float32s],
) -> None:
    """Make one pass of dual coordinate descent, in `order`.

    `labelled`, `order` and `slacks` have an item for each labelled row, and `signs`, `squares` and
    `duals` for each row. `weights` is (width + 1), with the bias last. `variances` is (width) or
    empty. A row's squared length is computed when the row is first met.
    """
    for index in order:
        row = labelled[index]
        slack = slacks[index]
        entries = range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))
        if squares[row] == 0:
            squares[row] = BIAS_VARIANCE
            for entry in entries:
                variance = variances[np.uint32(columns[entry])] if variances.size else np.float32(1)
                squares[row] += values[entry] * values[entry] * variance
        score = dot(columns, values, weights, offsets[row], offsets[row + 1]) + weights[-1]
        step = (signs[row] - score - slack * duals[row]) / (squares[row] + slack)
        change = np.float32(signs[row] * max(signs[row] * (duals[row] + step), 0) - duals[row])
        if change != 0:
            duals[row] += change
            weights[-1] += change * BIAS_VARIANCE
            for entry in entries:
                column = np.uint32(columns[entry])
                variance = variances[column] if variances.size else np.float32(1)
                weights[column] += change * values[entry] * variance
