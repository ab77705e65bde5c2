"""Ridge regression with the kernel exp(2 (x.y - 1)), for vectors of unit length.

The solution is sought among the sums of a linear function and of kernels at a few landmarks
(Williams and Seeger 2001, "Using the Nyström method to speed up kernel machines").
"""

import numpy as np

from tamis.native.arrays import Array, Float32s

_SHARPNESS, _RIDGE = 2, 0.5
_ROWS_AT_ONCE = 1_024
# Keeps the system solvable where landmarks coincide.
_JITTER = 1e-4


def solve(
    vectors: Float32s, targets: Float32s, weights: Float32s, landmarks: Float32s, parts: int = 1
) -> tuple[Float32s, Float32s]:
    """Coefficients (landmarks, outputs) and directions (width, outputs), such that
    `scores(vectors, landmarks, coefficients) + vectors @ directions` approaches `targets`.

    If the rows are one of several `parts`, the solutions of those are to be added up (Zhang et al.
    2013, "Divide and conquer kernel ridge regression").
    """
    from scipy.linalg import cho_factor, cho_solve

    # The penalty is the kernel's own norm, in which the linear term of its Taylor series has this.
    linear = np.eye(vectors.shape[1]) / (_SHARPNESS * np.exp(-_SHARPNESS))
    system = np.block([[_kernel(landmarks, landmarks), landmarks], [landmarks.T, linear]])
    system *= _RIDGE / parts
    system[np.diag_indices(len(system))] += _JITTER
    moments = np.zeros((len(system), targets.shape[1]))
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        roots = np.sqrt(weights[rows, None].clip(max=100), dtype=np.float64)
        features = np.hstack([_kernel(vectors[rows], landmarks), vectors[rows]]) * roots
        system += features.T @ features
        moments += features.T @ (targets[rows] * roots)
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
    solution = (cho_solve(factor, moments, check_finite=False) / parts).astype(np.float32)
    return solution[: len(landmarks)], solution[len(landmarks) :]


def scores(vectors: Float32s, landmarks: Float32s, coefficients: Float32s) -> Float32s:
    parts = np.array_split(vectors, len(vectors) // _ROWS_AT_ONCE + 1)
    return np.concatenate([_kernel(part, landmarks) @ coefficients for part in parts])


def _kernel(first: Float32s, second: Float32s) -> Array:
    products = (first * np.float32(_SHARPNESS)) @ second.T
    products -= _SHARPNESS
    return np.asarray(np.exp(products, out=products))
