"""A truncated SVD of the terms, and a kernel on top of it, as features for a linear SVM."""

from typing import NamedTuple

import numpy as np

from tamis.learners.landmarks import centroids
from tamis.native.arrays import Float32s, Int64s, normalise_rows
from tamis.native.simd import LANES
from tamis.native.sparse import CSRMatrix

KERNELS = ("linear", "rbf", "poly")
# A kernel's landmarks are the centroids of at most this many rows.
_MOST_GROUPED = 3_600
# A shorter projection lies mostly outside the subspace, and is not stretched to unit length.
_SHORT = 0.1
_ROWS_AT_ONCE = 4_096
_TOPIC_PASSES = 4


class Projection(NamedTuple):
    kernel: Int64s
    """One number: a place in `KERNELS`."""
    components: Float32s
    """(width, dimensions)"""
    landmarks: Float32s
    """(landmarks, dimensions). Empty for the linear kernel."""
    weights: Float32s
    """(dimensions or landmarks, outputs)"""

    def scores(self, rows: CSRMatrix, exclusive: bool = True) -> Float32s:
        """Exclusive classes are scored as others are."""
        starts = range(0, max(rows.height, 1), _ROWS_AT_ONCE)
        parts = [self._compared(rows.slice_rows(at, at + _ROWS_AT_ONCE)) for at in starts]
        return np.concatenate([part @ self.weights for part in parts])

    def is_sound(self, width: int, outputs: int) -> bool:
        dimensions, linear = self.components.shape[-1], self.kernel.tolist() == [0]
        landmarks = len(self.landmarks)
        shapes = (width, dimensions), (landmarks, dimensions)
        return (linear or self.kernel.tolist() in ([1], [2])) and all(
            array.dtype == np.float32 and array.shape == shape and np.isfinite(array).all()
            for array, shape in zip(
                self[1:], (*shapes, (dimensions if linear else landmarks, outputs)), strict=True
            )
        )

    def _compared(self, rows: CSRMatrix) -> Float32s:
        points = _reduced(rows, self.components)
        return _similarities(points, self.landmarks, self.kernel[0]) if self.kernel[0] else points


def learn_projection(
    rows: CSRMatrix,
    width: int,
    seed: int,
    dimensions: int,
    kernel: str,
    sources: Int64s | None = None,
) -> Projection:
    """A projection whose scores are features in which the kernel is the plain dot product.

    The SVD is that of Halko et al. 2011, "Finding structure with randomness"; the features, those
    of Williams and Seeger 2001, "Using the Nyström method to speed up kernel machines".
    Rows with equal `sources` are copies of one.
    """
    from scipy.linalg import solve_triangular
    from sklearn.utils.extmath import randomized_svd

    dimensions, number = min(dimensions, rows.height, width), KERNELS.index(kernel)
    *_, axes = randomized_svd(rows.to_scipy(width), dimensions, n_iter=2, random_state=seed % 2**32)
    components = np.ascontiguousarray(axes.T, np.float32)
    landmarks, weights = np.empty((0, dimensions), np.float32), np.eye(dimensions)
    if number:
        sources = np.arange(rows.height) if sources is None else sources
        firsts = np.unique(sources, return_index=True)[1]
        chosen = np.random.default_rng(seed).permutation(firsts)[:_MOST_GROUPED]
        points = _reduced(rows.take(chosen), components)
        # The axes make up for the directions that the centroids of few rows do not span.
        grouped = centroids(points, sources[chosen], np.zeros_like(chosen), seed)
        landmarks = np.vstack([grouped, np.eye(dimensions, dtype=np.float32)])
        identity = np.eye(len(landmarks))
        gram = _similarities(landmarks.astype(np.float64), landmarks, number) + 1e-3 * identity
        weights = solve_triangular(np.linalg.cholesky(gram), identity, lower=True).T
    return Projection(np.array([number]), components, landmarks, weights.astype(np.float32))


def topic_vectors(rows: CSRMatrix, width: int, count: int, seed: int) -> Float32s:
    """Each row on about the `count` main axes of all rows, at unit length.

    It is the same method with no library to import, and no table as large as the vocabulary kept.
    """
    basis = np.random.default_rng(seed).standard_normal((rows.height, count), np.float32)
    for _ in range(_TOPIC_PASSES):
        basis = np.pad(np.linalg.qr(basis)[0], ((0, 0), (0, max(count - rows.height, 0))))
        spanned, parts = basis, np.hsplit(basis, count // LANES)
        basis = np.hstack(
            [rows.matmul(rows.column_sums(p.copy(), width, binary=False)) for p in parts]
        )
    squares, axes = np.linalg.eigh(spanned.T @ basis)
    return normalise_rows(basis @ (axes / np.sqrt(np.maximum(squares, 1e-4))), _SHORT)


def _reduced(rows: CSRMatrix, components: Float32s) -> Float32s:
    return normalise_rows(rows.matmul(components), _SHORT)


def _similarities(points: Float32s, landmarks: Float32s, kernel: int) -> Float32s:
    """For unit vectors, rbf is exp(-|x - y|^2 / 2) and poly is ((1 + x.y) / 2)^3."""
    products = points @ landmarks.T
    return np.asarray(
        np.exp(products - 1) if KERNELS[kernel] == "rbf" else ((1 + products) / 2) ** 3
    )
