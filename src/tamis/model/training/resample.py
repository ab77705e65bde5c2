"""Even out the classes of the training rows. Rows that are held out are never touched."""

from dataclasses import replace
from typing import Any

import numpy as np

from tamis.errors import TamisError
from tamis.model.training.task import Task
from tamis.model.training.views import View
from tamis.native.arrays import Int64s
from tamis.native.sparse import from_scipy

_NEIGHBOURS = 5
# Neighbours are sought among at most this many rows of a class, and for as many at a time.
_CANDIDATES = 2_000
# Small classes are filled up to the largest, but to no more than this many mean classes.
_MOST_GROWTH = 10


def resampled(task: Task, how: str, seed: int) -> Task:
    """`over` repeats rows of small classes, `under` drops rows of large ones, and `smote` adds rows
    between near neighbours (Chawla et al. 2002, "SMOTE").
    """
    if task.targets.multi_label:
        raise TamisError(
            "Rows with several labels cannot be resampled. Use --class-weight balanced instead."
        )
    rng, codes = np.random.default_rng(seed), task.targets.codes
    totals = np.bincount(codes)
    ends = np.cumsum(totals[totals > 0])[:-1]
    classes = [rng.permutation(rows) for rows in np.split(codes.argsort(kind="stable"), ends)]
    if how == "under":
        fewest = min(map(len, classes))
        return task.take(np.sort(np.concatenate([rows[:fewest] for rows in classes])))
    size = min(totals.max(), _MOST_GROWTH * codes.size // len(classes))
    added = [rng.integers(0, rows.size, max(size - rows.size, 0)) for rows in classes]
    original = np.arange(codes.size)
    first = np.concatenate([original, *(rows[at] for rows, at in zip(classes, added, strict=True))])
    if how == "over":
        return task.take(first)

    from scipy.sparse import csr_array

    terms = task.views["terms"].rows.to_scipy(task.views["terms"].width)
    partners = [
        rows[_neighbours(terms[rows], rng, at)] for rows, at in zip(classes, added, strict=True)
    ]
    second = np.concatenate([original, *partners])
    reach = rng.random(first.size, np.float32) * (first != second)
    places = np.tile(np.arange(first.size), 2), np.append(first, second)
    mixing = csr_array((np.append(1 - reach, reach), places), (first.size, codes.size))
    return replace(
        task,
        views={
            name: View(from_scipy(mixing @ rows.to_scipy(width)), width)
            for name, (rows, width) in task.views.items()
        },
        targets=task.targets.take(first),
        weights=task.weights[first],
        sources=task.sources[first],
        vectors=None if task.vectors is None else mixing @ task.vectors,
        folds=(task.folds[0][first], task.folds[0][second]),
    )


def _neighbours(rows: Any, rng: np.random.Generator, wanted: Int64s) -> Int64s:
    """For each of the `wanted` rows, one of the nearest others, or itself if it is alone."""
    candidates = rows[:_CANDIDATES]
    count = min(_NEIGHBOURS, candidates.shape[0] - 1)
    if not (count and wanted.size):
        return wanted
    distinct, places = np.unique(wanted, return_inverse=True)
    nearest = []
    for part in np.array_split(distinct, distinct.size // _CANDIDATES + 1):
        closeness = (rows[part] @ candidates.T).toarray()
        closeness[part[:, None] == np.arange(candidates.shape[0])] = -np.inf
        nearest.append(np.argpartition(-closeness, count - 1, axis=1)[:, :count])
    return np.concatenate(nearest)[places, rng.integers(0, count, wanted.size)]
