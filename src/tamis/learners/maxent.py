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


class Examples(NamedTuple):
    rows: CSRMatrix
    width: int
    marks: CSRMatrix
    """The outputs that are true of each row."""
    outputs: int
    exclusive: bool
    """Whether outputs share one softmax. Otherwise each has a sigmoid."""
    weights: Float32s

    @property
    def arrays(self) -> tuple[Int64s, Int32s, Float32s, Int64s, Int32s, Float32s, bool]:
        return *self.rows, self.marks.offsets, self.marks.columns, self.weights, self.exclusive


def loss_and_gradient(examples: Examples, parameters: Float64s) -> tuple[float, Float64s]:
    """The summed loss, without penalties. `parameters` is (width + 1, outputs), the bias last."""
    gradient = np.zeros(parameters.shape)
    scores = np.empty(examples.outputs)
    return _gradient(*examples.arrays, parameters.ravel(), scores, gradient.ravel()), gradient


class Descent:
    """Weights under gradient descent, kept so that a step costs only the entries of its rows.

    A weight is scale * soft(sum, threshold). L2 shrinks the one `scale`, and L1 raises the one
    `threshold` by which every sum of steps is pulled towards 0 (Xiao 2010, "Dual averaging methods
    for regularized stochastic learning and online optimization").
    """

    def __init__(self, examples: Examples, start: Float32s, batch_size: int) -> None:
        """`start` is (width + 1, outputs), and is overwritten."""
        self._examples, self._sums, self._batch_size = examples, start, batch_size
        self._penalties = np.array([1.0, 0.0])
        self._errors = np.empty(batch_size * examples.outputs, np.float32)

    def advance(self, order: Int64s, rates: Float64s, l2: float, l1: float) -> float:
        """Take a step for each batch of `order`, at its rate. The penalties are for one row.

        Returns the summed loss that the rows had when they were met.
        """
        state = self._penalties, self._errors, self._sums.ravel()
        loss = _descend(*self._examples.arrays, order, self._batch_size, rates, l2, l1, *state)
        if (scale := self._penalties[0]) < 1e-3:
            self._sums[:-1] *= np.float32(scale)
            self._penalties[:] = 1, self._penalties[1] * scale
        return loss

    def parameters(self) -> Float32s:
        scale, threshold = self._penalties.astype(np.float32)
        sums = self._sums
        weights: Float32s = (sums - sums.clip(-threshold, threshold) if threshold else sums) * scale
        weights[-1] = sums[-1]
        return weights


@inline
def _score(
    columns: Int32s, values: Float32s, table: Array, scale: Any, edge: Any, scores: Array
) -> None:
    """One row's scores: the bias, which ends `table`, plus scale * soft(table, edge) by term."""
    outputs = scores.size
    for k in range(outputs):
        scores[k] = table[table.size - outputs + k]
    if outputs == 1:
        # A loop over one output would cost several times the work inside it.
        total = scores[0]
        for at in range(columns.size):
            weight = table[np.uint64(columns[at])]
            total += values[at] * scale * (weight - min(max(weight, -edge), edge))
        scores[0] = total
        return
    for at in range(columns.size):
        value, place = values[at] * scale, columns[at] * outputs
        for k in range(outputs):
            weight = table[np.uint64(place + k)]
            scores[k] += value * (weight - min(max(weight, -edge), edge))


@inline
def _move(
    columns: Int32s, values: Float32s, errors: Array, factor: Any, of_bias: Any, table: Array
) -> None:
    """Add a row's gradient to `table`, times `factor` for the terms and `of_bias` for the bias."""
    outputs = errors.size
    for k in range(outputs):
        table[table.size - outputs + k] += of_bias * errors[k]
    if outputs == 1:
        move = factor * errors[0]
        for at in range(columns.size):
            table[np.uint64(columns[at])] += values[at] * move
        return
    for at in range(columns.size):
        value, place = values[at] * factor, columns[at] * outputs
        for k in range(outputs):
            table[np.uint64(place + k)] += value * errors[k]


@inline
def _errors(scores: Array, marks: Int32s, exclusive: bool) -> float:
    """Turn one row's scores into probability minus truth, and return its loss."""
    places = range(scores.size)
    loss, total = 0.0, 0.0 if exclusive else 1.0
    for mark in marks:
        loss -= scores[mark]
    if exclusive:
        top = scores[0]
        for k in places:
            top = max(top, scores[k])
        for k in places:
            scores[k] = np.exp(scores[k] - top)
            total += scores[k]
        share = 1 / total
        for k in places:
            scores[k] *= share
        loss += top
    else:
        for k in places:
            # log(1 + e^s) = max(s, 0) + log(1 + e^-|s|), and one log serves a product of many.
            small = np.exp(-abs(scores[k]))
            loss += max(scores[k], 0)
            scores[k] = (1 if scores[k] > 0 else small) / (1 + small)
            total *= 1 + small
            if total > 1e100:
                loss, total = loss + np.log(total), 1.0
    for mark in marks:
        scores[mark] -= 1
    return loss + np.log(total)  # type: ignore[no-any-return]


@kernel
def _gradient(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    mark_offsets: Int64s,
    marks: Int32s,
    weights: Float32s,
    exclusive: bool,
    parameters: Float64s,
    scores: Out[Float64s],
    gradient: Out[Float64s],
) -> float:
    loss = 0.0
    for row in range(weights.size):
        entries, weight = slice(offsets[row], offsets[row + 1]), np.float64(weights[row])
        _score(columns[entries], values[entries], parameters, 1.0, 0.0, scores)
        loss += weight * _errors(
            scores, marks[mark_offsets[row] : mark_offsets[row + 1]], exclusive
        )
        _move(columns[entries], values[entries], scores, weight, weight, gradient)
    return loss


@kernel
def _descend(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    mark_offsets: Int64s,
    marks: Int32s,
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
    outputs, loss = errors.size // batch_size, 0.0
    scale, threshold = penalties[0], penalties[1]
    for number in range(rates.size):
        first = number * batch_size
        size, edge = min(batch_size, order.size - first), np.float32(threshold)
        for i in range(size):
            row, scores = order[first + i], errors[i * outputs : (i + 1) * outputs]
            soon = offsets[order[min(first + i + 3, order.size - 1)]]
            prefetch(columns, soon)
            prefetch(values, soon)
            entries = slice(offsets[row], offsets[row + 1])
            _score(columns[entries], values[entries], sums, np.float32(scale), edge, scores)
            true = marks[mark_offsets[row] : mark_offsets[row + 1]]
            loss += weights[row] * _errors(scores, true, exclusive)
        for i in range(size):
            row, scores = order[first + i], errors[i * outputs : (i + 1) * outputs]
            # A short last batch is divided as a full one is, so that all rows count alike.
            move = -rates[number] * weights[row] / batch_size
            factor, of_bias = np.float32(move / scale), np.float32(move * BIAS_RATE)
            entries = slice(offsets[row], offsets[row + 1])
            _move(columns[entries], values[entries], scores, factor, of_bias, sums)
        rate = rates[number] * size / batch_size
        threshold += rate * l1 / scale
        scale /= 1 + rate * l2
    penalties[0], penalties[1] = scale, threshold
    return loss
