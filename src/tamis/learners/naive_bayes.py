"""Naive Bayes log-count ratios, for `LANES` two-class problems at once."""

from collections.abc import Iterable

import numpy as np

from tamis.learners.svm import Block
from tamis.native.arrays import Bools, Float32s
from tamis.native.simd import aligned_zeros


def log_ratios(
    blocks: Iterable[Block],
    width: int,
    smoothing: float,
    *,
    binary: bool,
    against_rest: bool = True,
) -> tuple[Float32s, Bools]:
    """Return log(p / |p|) - log(q / |q|), and whether each column was seen, as (width, LANES).

    p and q are a column's smoothed sums over a lane's positive and negative rows (Wang and Manning
    2012, "Baselines and bigrams"). A sign of 0 leaves a row out of a lane. Unless
    `against_rest`, q is 1 in every column, so that the lanes of all classes can share a softmax.
    """
    positive = aligned_zeros(width)
    negative = aligned_zeros(width)
    for rows, signs, weights in blocks:
        weighted = signs * weights[:, None]
        rows.add_column_sums(np.maximum(weighted, 0), positive, binary=binary)
        rows.add_column_sums(np.maximum(-weighted, 0), negative, binary=binary)
    seen = (positive > 0) | (negative > 0)
    positive += smoothing
    negative += smoothing
    if not against_rest:
        negative.fill(1)
    balance = np.einsum("jl->l", negative) / np.einsum("jl->l", positive)
    positive /= negative
    positive *= balance
    return np.log(positive, out=positive), seen
