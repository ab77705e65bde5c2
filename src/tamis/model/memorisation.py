"""Undo what a model has memorised of rows whose labels were only guesses.

A linear model on words can fit any label that it is given. A row that was trained on under a
guessed label therefore comes back with that label, and with a confidence that nothing supports.
The remedy is to move the weights of the row's rarest terms, which new rows seldom have, until the
row scores what a model that never saw it gives.
"""

import numpy as np

from tamis.native.arrays import Array, Float32s
from tamis.native.sparse import Rows

# A term's weight may move in proportion to its document frequency to the power of minus this.
_RARITY = 4
# Keeps a row that has only common terms from moving those.
_RIDGE = 0.003
_STEPS = 12


def rare_term_correction(rows: Rows, frequencies: Array, residuals: Float32s) -> Float32s:
    """Weights (terms, outputs) that add `residuals` (rows, outputs) to the scores of `rows`.

    This is ridge regression in which a weight's prior variance falls steeply with its term's
    document frequency. Its dual is solved by preconditioned conjugate gradients.
    """
    rarest = frequencies[frequencies > 0].min(initial=frequencies.max(initial=1))
    variances = (rarest / np.maximum(frequencies, rarest)).astype(np.float32)[:, None] ** _RARITY
    columns = rows.transposed(frequencies.size)
    diagonal = rows._replace(values=rows.values**2).times(variances) + np.float32(_RIDGE)

    duals, left = np.zeros_like(residuals), residuals.copy()
    direction = left / diagonal
    size = _dots(left, direction)
    for _ in range(_STEPS):
        effect = rows.times(variances * columns.times(direction)) + np.float32(_RIDGE) * direction
        step = size / _dots(direction, effect)
        duals += step * direction
        left -= step * effect
        scaled = left / diagonal
        previous, size = size, _dots(left, scaled)
        direction = scaled + size / previous * direction
    return variances * columns.times(duals)


def _dots(first: Float32s, second: Float32s) -> Float32s:
    """One for each output. None is 0, so that an output that is solved stays as it is."""
    sums = np.einsum("nk,nk->k", first, second, dtype=np.float64)
    return np.asarray(sums + 1e-20, np.float32)
