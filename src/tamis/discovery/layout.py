"""Project vectors to two dimensions so that neighbours stay together.

The objective is that of LargeVis (Tang et al. 2016, "Visualizing large-scale and high-dimensional
data"), a relative of t-SNE and UMAP.
"""

import numpy as np

from tamis.native.arrays import Float32s, Int32s, Matrix, Out
from tamis.native.kernels import kernel

_EPOCHS = 100
_NEIGHBOURS = 8
_NEGATIVE_SAMPLES = 4
_INITIAL_RADIUS = 10
_INITIAL_JITTER = 0.05
# Keeps the repulsion finite between points that coincide.
_SOFTENING = np.float32(0.02)
# Knuth's 64-bit linear congruential generator.
_LCG_MULTIPLIER = np.uint64(6364136223846793005)
_LCG_INCREMENT = np.uint64(1442695040888963407)


def lay_out(vectors: Float32s, neighbours: Int32s, seed: int) -> Float32s:
    """Return a position for each row, (rows, 2). Each row of `neighbours` starts with itself.

    It starts from the first two principal components, so that distant groups mostly stay apart.
    """
    centred = vectors - vectors.mean(axis=0)
    _, eigenvectors = np.linalg.eigh(centred.T @ centred)
    # The padding supplies zero axes if there are fewer than two dimensions.
    axes = np.pad(eigenvectors, ((0, 0), (2, 0)))[:, -2:]
    initial = centred @ axes
    initial *= _INITIAL_RADIUS / max(float(np.abs(initial).max()), 1e-6)
    jitter = np.random.default_rng(seed).normal(0, _INITIAL_JITTER, initial.shape)
    points: Float32s = (initial + jitter).astype(np.float32)
    _optimise_layout(np.ascontiguousarray(neighbours[:, 1 : _NEIGHBOURS + 1]), seed, points)
    return points


@kernel
def _optimise_layout(neighbours: Matrix[Int32s], seed: int, points: Out[Matrix[Float32s]]) -> None:
    """Move `points` (rows, 2) by stochastic gradient ascent with negative sampling.

    For two points at distance d, the objective is log(1 / (1 + d^2)) if they are `neighbours`
    (rows, k), and log(d^2 / (1 + d^2)) if they are a random pair.
    """
    state = np.uint64(seed)
    n_rows = np.uint64(points.shape[0])
    for epoch in range(_EPOCHS):
        rate = np.float32(1 - epoch / _EPOCHS)
        for row in range(points.shape[0]):
            x, y = points[row, 0], points[row, 1]
            for i in range(neighbours.shape[1]):
                neighbour = neighbours[row, i]
                dx, dy = x - points[neighbour, 0], y - points[neighbour, 1]
                attraction = rate / (np.float32(1) + dx * dx + dy * dy)
                x, y = x - attraction * dx, y - attraction * dy
                points[neighbour, 0] += attraction * dx
                points[neighbour, 1] += attraction * dy
                for _ in range(_NEGATIVE_SAMPLES):
                    state = state * _LCG_MULTIPLIER + _LCG_INCREMENT
                    negative = ((state >> np.uint64(32)) * n_rows) >> np.uint64(32)
                    dx, dy = x - points[negative, 0], y - points[negative, 1]
                    d2 = dx * dx + dy * dy
                    repulsion = rate / ((_SOFTENING + d2) * (np.float32(1) + d2))
                    x, y = x + repulsion * dx, y + repulsion * dy
            points[row, 0], points[row, 1] = x, y
