"""Ridge regression with the kernel exp(2 (x.y - 1)), for vectors of unit length.

Past `_MOST_ROWS_A_PART` rows, the solutions of random parts are averaged (Zhang et al. 2013,
"Divide and conquer kernel ridge regression"), so time grows in line with the rows.
"""

import numpy as np

from tamis.native.arrays import Array, Float32s

_SHARPNESS, _RIDGE = 2, 0.5
_MOST_ROWS_A_PART, _ROWS_AT_ONCE = 11_000, 512


def solve(vectors: Float32s, targets: Float32s, weights: Float32s, seed: int) -> Float32s:
    """Coefficients (rows, outputs) with which `scores` approaches `targets`."""
    from scipy.linalg import cho_factor, cho_solve

    count = -(-len(vectors) // _MOST_ROWS_A_PART)
    coefficients = np.zeros_like(targets)
    for part in np.array_split(np.random.default_rng(seed).permutation(len(vectors)), count):
        gram = _kernel(vectors[part], vectors[part])
        gram[np.diag_indices(part.size)] += _RIDGE / count / weights[part].clip(1e-6, 100)
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        coefficients[part] = cho_solve(factor, targets[part], check_finite=False) / count
    return coefficients


def scores(vectors: Float32s, known: Float32s, coefficients: Float32s) -> Float32s:
    parts = np.array_split(vectors, len(vectors) // _ROWS_AT_ONCE + 1)
    return np.concatenate([_kernel(part, known) @ coefficients for part in parts])


def _kernel(first: Float32s, second: Float32s) -> Array:
    products = (first * np.float32(_SHARPNESS)) @ second.T
    products -= _SHARPNESS
    return np.asarray(np.exp(products, out=products))
