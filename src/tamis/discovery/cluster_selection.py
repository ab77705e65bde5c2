"""Which clusters to keep, given known positives, and what keeping them would catch."""

import numpy as np

from tamis.native.arrays import Bools, Float64s, Int64s

_FOLDS, _REPEATS, _POINTS = 10, 10, 101


def suggest_clusters(hits: Int64s, sizes: Int64s) -> Bools:
    """The clusters that hold more of the positives than of the pile. No other choice has a larger
    lead of recall over the share that is kept."""
    return np.asarray((hits > 0) & (hits * sizes.sum() >= sizes * hits.sum()))


def cross_validate_selection(clusters: Int64s, sizes: Int64s, seed: int) -> tuple[float, Float64s]:
    """`clusters` has that of each positive. Each is judged by a choice made without it.

    Returns the recall of the suggestion, and that at each hundredth of the pile when clusters are
    kept from the richest down.
    """
    rng, folds = np.random.default_rng(seed), min(_FOLDS, clusters.size)
    caught, curve = 0, np.zeros(_POINTS)
    every, shares = np.bincount(clusters, minlength=sizes.size), np.linspace(0, 1, _POINTS)
    for _ in range(_REPEATS):
        for part in np.array_split(rng.permutation(clusters), folds):
            unseen = np.bincount(part, minlength=sizes.size)
            caught += int(unseen[suggest_clusters(every - unseen, sizes)].sum())
            order = np.lexsort((rng.random(sizes.size), -(every - unseen) / sizes))
            kept = np.append(0, sizes[order].cumsum()) / sizes.sum()
            curve += np.interp(shares, kept, np.append(0, unseen[order].cumsum()))
    return caught / (_REPEATS * clusters.size), curve / (_REPEATS * clusters.size)
