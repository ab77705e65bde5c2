"""Two dimensions in which neighbours lie together.

The objective is that of Tang et al. 2016, "Visualizing large-scale and high-dimensional data".
"""

import numpy as np

from tamis.native.arrays import Float32s, Int32s, Matrix, Out
from tamis.native.kernels import kernel

_EPOCHS, _REPELLED, _NEIGHBOURS, _SPAN = 100, 4, 8, 10


def lay_out(smooth: Float32s, neighbours: Int32s, seed: int) -> Float32s:
    """(rows, 2). It starts from the two main axes, so that what is far apart mostly stays so."""
    centred = smooth - smooth.mean(axis=0)
    axes = np.pad(np.linalg.eigh(centred.T @ centred)[1], ((0, 0), (2, 0)))[:, -2:]
    start = centred @ axes
    start *= _SPAN / max(float(np.abs(start).max()), 1e-6)
    points: Float32s = (start + np.random.default_rng(seed).normal(0, 0.05, start.shape)).astype(
        np.float32
    )
    _settle(np.ascontiguousarray(neighbours[:, 1 : _NEIGHBOURS + 1]), seed, points)
    return points


@kernel
def _settle(neighbours: Matrix[Int32s], seed: int, points: Out[Matrix[Float32s]]) -> None:
    """Gradient steps on log 1 / (1 + d^2) for neighbours, and log d^2 / (1 + d^2) for others."""
    state, rows = np.uint64(seed), np.uint64(points.shape[0])
    for epoch in range(_EPOCHS):
        rate = np.float32(1 - epoch / _EPOCHS)
        for row in range(points.shape[0]):
            x, y = points[row, 0], points[row, 1]
            for place in range(neighbours.shape[1]):
                other = neighbours[row, place]
                across, up = x - points[other, 0], y - points[other, 1]
                pull = rate / (np.float32(1) + across * across + up * up)
                x, y = x - pull * across, y - pull * up
                points[other, 0] += pull * across
                points[other, 1] += pull * up
                for _ in range(_REPELLED):
                    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                    far = (state >> np.uint64(32)) * rows >> np.uint64(32)
                    across, up = x - points[far, 0], y - points[far, 1]
                    square = across * across + up * up
                    push = rate / ((np.float32(0.02) + square) * (np.float32(1) + square))
                    x, y = x + push * across, y + push * up
            points[row, 0], points[row, 1] = x, y
