"""Deal rows into folds: classes evenly, and duplicates together."""

import numpy as np

from tamis.native.arrays import Array, Int64s, UInt64s


def group_duplicates(fingerprints: UInt64s) -> tuple[Int64s, Int64s]:
    """Each row's group of duplicates, and the first row of each group."""
    order = fingerprints.argsort()
    ordered = fingerprints[order]
    opens = np.append(True, ordered[1:] != ordered[:-1])
    groups = np.empty(order.size, np.int64)
    groups[order] = opens.cumsum() - 1
    return groups, np.minimum.reduceat(order, opens.nonzero()[0])


def deal(strata: Array, count: int, seed: int) -> Int64s:
    """A fold from 0 to `count - 1` for each item, with every stratum spread evenly."""
    shuffled = np.random.default_rng(seed).permutation(strata.size)
    # Sixteen bits hold any class number, and let NumPy use its radix sort.
    order = shuffled[strata[shuffled].astype(np.uint16).argsort(kind="stable")]
    folds = np.empty(strata.size, np.int64)
    folds[order] = np.arange(strata.size) % count
    return folds
