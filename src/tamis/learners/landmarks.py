"""Centroids of small groups of rows, which stand in for the rows in a kernel.

Much of a text can be recovered from its vector, so a model that is sent to others holds none.
"""

import numpy as np

from tamis.native.arrays import Float32s, Int64s, normalise_rows

_GROUP = 3
# Neighbours are sought among at most this many rows.
_CANDIDATES = 4_000


def centroids(vectors: Float32s, sources: Int64s, classes: Int64s, seed: int) -> Float32s:
    """Unit-length means of three to five neighbouring rows each, where possible of one class.

    Of the rows that share a source, only the first is used. No row is in two groups, since
    overlapping means could be solved for their rows.
    """
    firsts = np.unique(sources, return_index=True)[1]
    firsts = np.random.default_rng(seed).permutation(firsts[vectors[firsts].any(axis=1)])
    codes = classes[firsts]
    codes = np.where(np.bincount(codes)[codes] < _GROUP, -1, codes)
    sums = [np.empty((0, vectors.shape[1]), np.float32)]
    for code in np.unique(codes):
        rows = firsts[codes == code]
        for part in np.array_split(rows, -(-rows.size // _CANDIDATES)):
            sums.append(_sums_of_neighbours(vectors[part]))
    return normalise_rows(np.concatenate(sums))


def _sums_of_neighbours(vectors: Float32s) -> Float32s:
    """Each row in turn takes its nearest free neighbours. The last group takes the rest."""
    count = len(vectors) // _GROUP
    sums, likeness = np.empty((count, vectors.shape[1]), np.float32), vectors @ vectors.T
    free = np.arange(len(vectors))
    for group in range(count):
        taken = np.arange(free.size)
        if group < count - 1:
            taken = np.argpartition(-likeness[free[0], free], _GROUP)[:_GROUP]
        sums[group] = vectors[free[taken]].sum(axis=0)
        free = np.delete(free, taken)
    return sums
