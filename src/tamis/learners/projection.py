"""A truncated SVD of the terms, and a kernel on top of it, as features for a linear SVM."""

from typing import NamedTuple

import numpy as np

from tamis.learners.landmarks import group_centroids
from tamis.native.arrays import Float32s, Int64s, normalise_rows
from tamis.native.simd import LANES
from tamis.native.sparse import CSRMatrix

KERNELS = ("linear", "rbf", "poly")
# A kernel's landmarks are the centroids of at most this many rows.
_MAX_GROUPED_ROWS = 3_600
# A shorter projection lies mostly outside the subspace, and is not stretched to unit length.
_MIN_LENGTH = 0.1
_BATCH_ROWS = 4_096
_TOPIC_PASSES = 4


class Projection(NamedTuple):
    """A projection and the linear weights on it. The fields' names are stored in model files."""

    kernel: Int64s
    """One number: an index into `KERNELS`."""
    components: Float32s
    """(width, dimensions)"""
    landmarks: Float32s
    """(landmarks, dimensions). Empty for the linear kernel."""
    weights: Float32s
    """(dimensions or landmarks, outputs)"""

    def scores(self, rows: CSRMatrix, exclusive: bool = True) -> Float32s:
        """Return the scores, (rows, outputs). They do not depend on `exclusive`."""
        starts = range(0, max(rows.height, 1), _BATCH_ROWS)
        parts = [self._features(rows.slice_rows(start, start + _BATCH_ROWS)) for start in starts]
        return np.concatenate([part @ self.weights for part in parts])

    def reorder_columns(self, order: Int64s) -> "Projection":
        """Return the projection for a matrix whose column i is the old column `order[i]`."""
        return self._replace(components=self.components[order])

    def is_valid(self, width: int, outputs: int) -> bool:
        """Return whether the arrays have the right types and shapes, and are finite."""
        if self.kernel.tolist() not in [[kernel_index] for kernel_index in range(len(KERNELS))]:
            return False
        dimensions = self.components.shape[-1]
        n_landmarks = len(self.landmarks)
        n_features = n_landmarks if self.kernel[0] else dimensions
        shapes = (width, dimensions), (n_landmarks, dimensions), (n_features, outputs)
        return all(
            array.dtype == np.float32 and array.shape == shape and np.isfinite(array).all()
            for array, shape in zip(self[1:], shapes, strict=True)
        )

    def _features(self, rows: CSRMatrix) -> Float32s:
        points = _project(rows, self.components)
        return _similarities(points, self.landmarks, self.kernel[0]) if self.kernel[0] else points


def learn_projection(
    rows: CSRMatrix,
    width: int,
    seed: int,
    dimensions: int,
    kernel: str,
    sources: Int64s | None = None,
) -> Projection:
    """Return a projection whose scores are features in which the kernel is the dot product.

    The SVD is randomised (Halko et al. 2011, "Finding structure with randomness"). A kernel is
    approximated by the Nyström method (Williams and Seeger 2001). Rows with equal `sources` are
    copies of each other.
    """
    from scipy.linalg import solve_triangular
    from sklearn.utils.extmath import randomized_svd

    dimensions = min(dimensions, rows.height, width)
    kernel_index = KERNELS.index(kernel)
    *_, axes = randomized_svd(rows.to_scipy(width), dimensions, n_iter=2, random_state=seed % 2**32)
    components = np.ascontiguousarray(axes.T, np.float32)
    landmarks = np.empty((0, dimensions), np.float32)
    weights = np.eye(dimensions)
    if kernel != "linear":
        sources = np.arange(rows.height) if sources is None else sources
        firsts = np.unique(sources, return_index=True)[1]
        chosen = np.random.default_rng(seed).permutation(firsts)[:_MAX_GROUPED_ROWS]
        points = _project(rows.take(chosen), components)
        # The axes make up for the directions that the centroids of few rows do not span.
        grouped = group_centroids(points, sources[chosen], np.zeros_like(chosen), seed)
        landmarks = np.vstack([grouped, np.eye(dimensions, dtype=np.float32)])
        identity = np.eye(len(landmarks))
        gram = (
            _similarities(landmarks.astype(np.float64), landmarks, kernel_index) + 1e-3 * identity
        )
        weights = solve_triangular(np.linalg.cholesky(gram), identity, lower=True).T
    return Projection(np.array([kernel_index]), components, landmarks, weights.astype(np.float32))


def topic_vectors(rows: CSRMatrix, width: int, count: int, seed: int) -> Float32s:
    """Project each row on about the top `count` singular vectors (LSA), at unit length.

    This is subspace iteration. Unlike `learn_projection`, it imports no library, and keeps no table
    as large as the vocabulary.
    """
    basis = np.random.default_rng(seed).standard_normal((rows.height, count), np.float32)
    for _ in range(_TOPIC_PASSES):
        basis = np.pad(np.linalg.qr(basis)[0], ((0, 0), (0, max(count - rows.height, 0))))
        orthonormal = basis
        parts = np.hsplit(basis, count // LANES)
        basis = np.hstack(
            [rows.matmul(rows.column_sums(part.copy(), width, binary=False)) for part in parts]
        )
    eigenvalues, axes = np.linalg.eigh(orthonormal.T @ basis)
    return normalise_rows(basis @ (axes / np.sqrt(np.maximum(eigenvalues, 1e-4))), _MIN_LENGTH)


def _project(rows: CSRMatrix, components: Float32s) -> Float32s:
    return normalise_rows(rows.matmul(components), _MIN_LENGTH)


def _similarities(points: Float32s, landmarks: Float32s, kernel: int) -> Float32s:
    """For unit vectors, rbf is exp(-|x - y|^2 / 2) and poly is ((1 + x.y) / 2)^3."""
    products = points @ landmarks.T
    return np.asarray(
        np.exp(products - 1) if KERNELS[kernel] == "rbf" else ((1 + products) / 2) ** 3
    )
