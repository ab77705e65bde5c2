"""Deal rows into folds: classes evenly, and duplicates together."""

import numpy as np

from tamis.native.arrays import Array, Int64s, UInt64s, offsets_from_lengths


def group_duplicates(fingerprints: UInt64s) -> tuple[Int64s, Int64s]:
    """Each row's group of duplicates, and the first row of each group."""
    order = fingerprints.argsort()
    ordered = fingerprints[order]
    opens = np.append(True, ordered[1:] != ordered[:-1])[: order.size]
    groups = np.empty(order.size, np.int64)
    groups[order] = opens.cumsum() - 1
    return groups, np.minimum.reduceat(order, opens.nonzero()[0])


def stratified_folds(strata: Array, count: int, seed: int) -> Int64s:
    """A fold from 0 to `count - 1` for each item, with every stratum spread evenly."""
    order = _by_stratum(strata, np.random.default_rng(seed))
    folds = np.empty(strata.size, np.int64)
    folds[order] = np.arange(strata.size) % count
    return folds


def stratified_order(strata: Array, seed: int) -> Int64s:
    """A random order in which every run from the start has the strata in proportion."""
    rng = np.random.default_rng(seed)
    order = _by_stratum(strata, rng)
    sizes = np.bincount(strata)
    ranks = np.arange(strata.size) - offsets_from_lengths(sizes)[:-1].repeat(sizes)
    places = (ranks + rng.random(sizes.size).repeat(sizes)) / sizes.repeat(sizes)
    # The two largest strata open the order, so that even two items can be trained on.
    places[(ranks == 0) & np.isin(strata[order], sizes.argsort(kind="stable")[-2:])] = -1
    return np.asarray(order[places.argsort(kind="stable")])


def stratified_group_folds(groups: Int64s, strata: Array, count: int, seed: int) -> Int64s:
    """A fold for each row, the same within a group, that evens out strata and sizes.

    From the largest down, each group goes to the fold that has the least of its strata.
    """
    sizes, width = np.bincount(groups), int(strata.max()) + 1
    cells, rows = np.unique(groups * width + strata, return_counts=True)
    starts = np.searchsorted(cells, np.arange(sizes.size + 1) * width).tolist()
    kinds, totals = cells % width, np.bincount(strata)
    # The last place counts all rows, so that groups of unlike strata spread out too.
    held, folds = np.zeros((width + 1, count)), np.empty(sizes.size, np.int64)
    shuffled = np.random.default_rng(seed).permutation(sizes.size)
    for turn, group in enumerate(shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist()):
        mine = slice(starts[group], starts[group + 1])
        shares = rows[mine] / totals[kinds[mine]]
        crowding = shares @ held[kinds[mine]] + held[-1] * sizes[group] / groups.size
        # The first groups open the folds, so that none stays empty.
        folds[group] = fold = turn if turn < count else crowding.argmin()
        held[kinds[mine], fold] += shares
        held[-1, fold] += sizes[group] / groups.size
    return folds[groups]


def merge_groupings(first: Int64s, second: Int64s) -> Int64s:
    """A number for each row, equal for rows that a chain of equal numbers in either array joins."""
    # Each group takes the lowest number that it touches, and chains of those are then halved.
    # SciPy's connected components would take longer to import than this does to run.
    others = second + first.max() + 1
    lowest = np.arange(others.max() + 1)
    while ((ours := lowest[first]) != (theirs := lowest[others])).any():
        np.minimum.at(lowest, np.maximum(ours, theirs), np.minimum(ours, theirs))
        while ((further := lowest[lowest]) != lowest).any():
            lowest = further
    return np.asarray(np.unique(lowest[first], return_inverse=True)[1], np.int64)


def _by_stratum(strata: Array, rng: np.random.Generator) -> Int64s:
    """The items in order of stratum, and at random within each."""
    shuffled = rng.permutation(strata.size)
    # Sixteen bits hold any class number, and let NumPy use its radix sort.
    return shuffled[strata[shuffled].astype(np.uint16).argsort(kind="stable")]
