"""Logistic regression, multinomial or one class against the rest: its loss, gradient and steps.

The objective is sum_i weight_i * loss_i + l2 / 2 * |w|^2 + l1 * |w|_1, with no penalty on the bias
(Berger et al. 1996, "A maximum entropy approach to natural language processing").
"""

from typing import Any, NamedTuple

import numpy as np

from tamis.native.arrays import Array, Float32s, Float64s, Int32s, Int64s, Out
from tamis.native.kernels import inline, kernel
from tamis.native.simd import prefetch
from tamis.native.sparse import CSRMatrix

BIAS_RATE = 0.05
"""The bias is in every row, unlike any term, so it moves at this share of the learning rate."""
_MIN_SCALE = 1e-3


class Examples(NamedTuple):
    """Training rows with their labels and weights."""

    rows: CSRMatrix
    width: int
    labels: CSRMatrix
    """(rows, outputs), with an entry for each output that is true of a row."""
    outputs: int
    exclusive: bool
    """Whether outputs share one softmax. Otherwise each has a sigmoid."""
    weights: Float32s

    @property
    def arrays(self) -> tuple[Int64s, Int32s, Float32s, Int64s, Int32s, Float32s, bool]:
        """The leading arguments of the kernels."""
        return *self.rows, self.labels.offsets, self.labels.columns, self.weights, self.exclusive


def loss_and_gradient(examples: Examples, parameters: Float64s) -> tuple[float, Float64s]:
    """Return the summed loss, without penalties, and its gradient.

    `parameters` is (width + 1, outputs), with the biases last.
    """
    gradient = np.zeros(parameters.shape)
    scores = np.empty(examples.outputs)
    return _gradient(*examples.arrays, parameters.ravel(), scores, gradient.ravel()), gradient


class SGDState:
    """Weights with lazy regularisation, so that a step touches only the entries of its rows.

    A weight is scale * soft_threshold(sum of its steps, threshold). L2 shrinks the shared `scale`,
    and L1 raises the shared `threshold` (Xiao 2010, "Dual averaging methods for regularized
    stochastic learning and online optimization").
    """

    def __init__(self, examples: Examples, start: Float32s, batch_size: int) -> None:
        """`start` is (width + 1, outputs), and is overwritten."""
        self._examples = examples
        self._sums = start
        self._batch_size = batch_size
        # The scale and the threshold.
        self._penalties = np.array([1.0, 0.0])
        self._errors = np.empty(batch_size * examples.outputs, np.float32)

    def advance(self, order: Int64s, rates: Float64s, l2: float, l1: float) -> float:
        """Take a step for each batch of `order`, at its rate. The penalties are for one row.

        Returns the summed loss that the rows had when they were met.
        """
        state = self._penalties, self._errors, self._sums.ravel()
        loss = _descend(*self._examples.arrays, order, self._batch_size, rates, l2, l1, *state)
        scale = self._penalties[0]
        # A tiny scale would lose precision, so it is multiplied into the sums.
        if scale < _MIN_SCALE:
            self._sums[:-1] *= np.float32(scale)
            self._penalties[:] = 1, self._penalties[1] * scale
        return loss

    def parameters(self) -> Float32s:
        """Return the current weights, with the biases last."""
        scale, threshold = self._penalties.astype(np.float32)
        sums = self._sums
        weights: Float32s = (sums - sums.clip(-threshold, threshold) if threshold else sums) * scale
        weights[-1] = sums[-1]
        return weights


@inline
def _score(
    columns: Int32s, values: Float32s, table: Array, scale: Any, cutoff: Any, scores: Array
) -> None:
    """Write one row's scores: the bias plus its values times the regularised weights.

    `table` is (width + 1, outputs), flattened, with the biases last.
    """
    outputs = scores.size
    for k in range(outputs):
        scores[k] = table[table.size - outputs + k]
    if outputs == 1:
        # A loop over one output would cost several times the work inside it.
        total = scores[0]
        for entry in range(columns.size):
            weight = table[np.uint64(columns[entry])]
            total += values[entry] * scale * (weight - min(max(weight, -cutoff), cutoff))
        scores[0] = total
        return
    for entry in range(columns.size):
        value = values[entry] * scale
        start = columns[entry] * outputs
        for k in range(outputs):
            weight = table[np.uint64(start + k)]
            scores[k] += value * (weight - min(max(weight, -cutoff), cutoff))


@inline
def _add_gradient(
    columns: Int32s, values: Float32s, errors: Array, factor: Any, bias_factor: Any, table: Array
) -> None:
    """Add a row's gradient to `table`, scaled by one factor for terms and one for biases."""
    outputs = errors.size
    for k in range(outputs):
        table[table.size - outputs + k] += bias_factor * errors[k]
    if outputs == 1:
        move = factor * errors[0]
        for entry in range(columns.size):
            table[np.uint64(columns[entry])] += values[entry] * move
        return
    for entry in range(columns.size):
        value = values[entry] * factor
        start = columns[entry] * outputs
        for k in range(outputs):
            table[np.uint64(start + k)] += value * errors[k]


@inline
def _to_errors(scores: Array, labels: Int32s, exclusive: bool) -> float:
    """Turn one row's scores into probability minus truth, and return its loss."""
    outputs = range(scores.size)
    loss = 0.0
    total = 0.0 if exclusive else 1.0
    for label in labels:
        loss -= scores[label]
    if exclusive:
        largest = scores[0]
        for k in outputs:
            largest = max(largest, scores[k])
        for k in outputs:
            scores[k] = np.exp(scores[k] - largest)
            total += scores[k]
        share = 1 / total
        for k in outputs:
            scores[k] *= share
        loss += largest
    else:
        for k in outputs:
            # log(1 + e^s) = max(s, 0) + log(1 + e^-|s|), and one log serves a product of many.
            small = np.exp(-abs(scores[k]))
            loss += max(scores[k], 0)
            scores[k] = (1 if scores[k] > 0 else small) / (1 + small)
            total *= 1 + small
            if total > 1e100:
                loss += np.log(total)
                total = 1.0
    for label in labels:
        scores[label] -= 1
    return loss + np.log(total)  # type: ignore[no-any-return]


@kernel
def _gradient(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    label_offsets: Int64s,
    labels: Int32s,
    weights: Float32s,
    exclusive: bool,
    parameters: Float64s,
    scores: Out[Float64s],
    gradient: Out[Float64s],
) -> float:
    """Add up the gradient, and return the loss.

    `parameters` and `gradient` are (width + 1, outputs), flattened. `scores` is (outputs).
    """
    loss = 0.0
    for row in range(weights.size):
        entries = slice(offsets[row], offsets[row + 1])
        weight = np.float64(weights[row])
        _score(columns[entries], values[entries], parameters, 1.0, 0.0, scores)
        loss += weight * _to_errors(
            scores, labels[label_offsets[row] : label_offsets[row + 1]], exclusive
        )
        _add_gradient(columns[entries], values[entries], scores, weight, weight, gradient)
    return loss


@kernel
def _descend(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    label_offsets: Int64s,
    labels: Int32s,
    weights: Float32s,
    exclusive: bool,
    order: Int64s,
    batch_size: int,
    rates: Float64s,
    l2: float,
    l1: float,
    penalties: Out[Float64s],
    errors: Out[Float32s],
    sums: Out[Float32s],
) -> float:
    """Take one step for each of `rates`, on the next `batch_size` rows of `order`.

    `sums` is (width + 1, outputs) and `errors` is (batch_size, outputs), both flattened.
    `penalties` holds the scale and the threshold. Returns the summed loss.
    """
    outputs = errors.size // batch_size
    loss = 0.0
    scale = penalties[0]
    threshold = penalties[1]
    for number in range(rates.size):
        first = number * batch_size
        size = min(batch_size, order.size - first)
        cutoff = np.float32(threshold)
        for i in range(size):
            row = order[first + i]
            scores = errors[i * outputs : (i + 1) * outputs]
            upcoming = offsets[order[min(first + i + 3, order.size - 1)]]
            prefetch(columns, upcoming)
            prefetch(values, upcoming)
            entries = slice(offsets[row], offsets[row + 1])
            _score(columns[entries], values[entries], sums, np.float32(scale), cutoff, scores)
            row_labels = labels[label_offsets[row] : label_offsets[row + 1]]
            loss += weights[row] * _to_errors(scores, row_labels, exclusive)
        for i in range(size):
            row = order[first + i]
            scores = errors[i * outputs : (i + 1) * outputs]
            # A short last batch is divided as a full one is, so that all rows count alike.
            move = -rates[number] * weights[row] / batch_size
            factor = np.float32(move / scale)
            bias_factor = np.float32(move * BIAS_RATE)
            entries = slice(offsets[row], offsets[row + 1])
            _add_gradient(columns[entries], values[entries], scores, factor, bias_factor, sums)
        rate = rates[number] * size / batch_size
        threshold += rate * l1 / scale
        scale /= 1 + rate * l2
    penalties[0] = scale
    penalties[1] = threshold
    return loss
