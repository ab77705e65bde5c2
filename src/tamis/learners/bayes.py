"""Naive Bayes log-count ratios, for `LANES` two-class problems at once."""

import numpy as np

from tamis.native.arrays import Float32s
from tamis.native.sparse import Rows


def log_ratios(
    rows: Rows,
    width: int,
    signs: Float32s,
    weights: Float32s,
    smoothing: float,
    *,
    binary: bool,
    against_rest: bool = True,
) -> tuple[Float32s, Float32s]:
    """log(p / |p|) - log(q / |q|), and p + q before smoothing. Both are (width, LANES).

    p and q are a column's smoothed sums over a lane's positive and negative rows (Wang and Manning
    2012, "Baselines and bigrams"). `signs` is (rows, LANES); 0 leaves a row out of a lane. Unless
    `against_rest`, q is 1 in every column, so that the lanes of all classes can share a softmax.
    """
    weighted = signs * weights[:, None]
    positive = rows.column_sums(np.maximum(weighted, 0), width, binary=binary)
    negative = rows.column_sums(np.maximum(-weighted, 0), width, binary=binary)
    seen = positive + negative
    positive += smoothing
    negative += smoothing
    if not against_rest:
        negative.fill(1)
    balance = np.einsum("jl->l", negative) / np.einsum("jl->l", positive)
    positive /= negative
    positive *= balance
    return np.log(positive, out=positive), seen
