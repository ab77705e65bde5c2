"""Choose which clusters to keep, given known positives, and estimate the recall of that choice."""

import numpy as np

from tamis.native.arrays import Bools, Float64s, Int64s

_FOLDS = 10
_REPEATS = 10
_CURVE_POINTS = 101


def suggest_clusters(positives: Int64s, sizes: Int64s) -> Bools:
    """Mark the clusters whose share of the positives is at least their share of all documents.

    This choice maximises recall minus the share of documents kept.
    """
    return np.asarray((positives > 0) & (positives * sizes.sum() >= sizes * positives.sum()))


def cross_validate_selection(clusters: Int64s, sizes: Int64s, seed: int) -> tuple[float, Float64s]:
    """Estimate recall by repeated k-fold cross-validation, given the cluster of each positive.

    Returns the recall of `suggest_clusters`, and a gain curve: the recall after keeping 0%, 1%, ...
    100% of the documents, taking the clusters with the highest rate of positives first.
    """
    rng = np.random.default_rng(seed)
    n_folds = min(_FOLDS, clusters.size)
    positives = np.bincount(clusters, minlength=sizes.size)
    grid = np.linspace(0, 1, _CURVE_POINTS)
    n_recalled = 0
    curve = np.zeros(_CURVE_POINTS)
    for _ in range(_REPEATS):
        for fold in np.array_split(rng.permutation(clusters), n_folds):
            test = np.bincount(fold, minlength=sizes.size)
            train = positives - test
            n_recalled += int(test[suggest_clusters(train, sizes)].sum())
            # Ties are broken at random.
            order = np.lexsort((rng.random(sizes.size), -train / sizes))
            share_kept = np.append(0, sizes[order].cumsum()) / sizes.sum()
            curve += np.interp(grid, share_kept, np.append(0, test[order].cumsum()))
    n_tested = _REPEATS * clusters.size
    return n_recalled / n_tested, curve / n_tested
