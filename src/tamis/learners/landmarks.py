"""Centroids of small groups of rows, which stand in for the rows in a kernel.

Much of a text can be recovered from its vector, so a model that is sent to others holds none.
"""

import math

import numpy as np

from tamis.native.arrays import Float32s, Int64s, normalise_rows

_GROUP_SIZE = 3
# Neighbours are sought among at most this many rows.
_MAX_CANDIDATES = 4_000


def group_centroids(vectors: Float32s, sources: Int64s, classes: Int64s, seed: int) -> Float32s:
    """Return unit-length means of three to five neighbouring rows, of one class where possible.

    Of the rows that share a source, only the first is used. No row is in two groups, since
    overlapping means could be solved for their rows.
    """
    firsts = np.unique(sources, return_index=True)[1]
    firsts = np.random.default_rng(seed).permutation(firsts[vectors[firsts].any(axis=1)])
    codes = classes[firsts]
    # Classes too small for a group of their own are pooled.
    codes = np.where(np.bincount(codes)[codes] < _GROUP_SIZE, -1, codes)
    sums = [np.empty((0, vectors.shape[1]), np.float32)]
    for code in np.unique(codes):
        rows = firsts[codes == code]
        for part in np.array_split(rows, math.ceil(rows.size / _MAX_CANDIDATES)):
            sums.append(_sum_neighbours(vectors[part]))
    return normalise_rows(np.concatenate(sums))


def _sum_neighbours(vectors: Float32s) -> Float32s:
    """Group the rows greedily with their nearest free neighbours, and return each group's sum.

    The last group takes the rest.
    """
    n_groups = len(vectors) // _GROUP_SIZE
    sums = np.empty((n_groups, vectors.shape[1]), np.float32)
    similarities = vectors @ vectors.T
    free = np.arange(len(vectors))
    for group in range(n_groups):
        taken = np.arange(free.size)
        if group < n_groups - 1:
            taken = np.argpartition(-similarities[free[0], free], _GROUP_SIZE)[:_GROUP_SIZE]
        sums[group] = vectors[free[taken]].sum(axis=0)
        free = np.delete(free, taken)
    return sums
