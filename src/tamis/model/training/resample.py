"""Balance the classes of the training rows by resampling. Held-out rows are never touched."""

from dataclasses import replace
from typing import Any

import numpy as np

from tamis.errors import TamisError
from tamis.model.training.task import Task
from tamis.model.training.views import View
from tamis.native.arrays import Int64s
from tamis.native.sparse import from_scipy

_N_NEIGHBOURS = 5
# Neighbours are sought among at most this many rows of a class, and for as many rows at a time.
_MAX_CANDIDATES = 2_000
# Small classes grow to the size of the largest, but to at most this many times the mean size.
_MAX_GROWTH = 10


def resample(task: Task, method: str, seed: int) -> Task:
    """Return the task with classes of equal size.

    "over" repeats rows of small classes, "under" drops rows of large ones, and "smote" adds rows
    between near neighbours (Chawla et al. 2002, "SMOTE").
    """
    if task.targets.multi_label:
        raise TamisError(
            "Rows with several labels cannot be resampled. Use --class-weight balanced instead."
        )
    rng = np.random.default_rng(seed)
    codes = task.targets.codes
    totals = np.bincount(codes)
    ends = np.cumsum(totals[totals > 0])[:-1]
    by_class = [rng.permutation(rows) for rows in np.split(codes.argsort(kind="stable"), ends)]
    if method == "under":
        smallest = min(map(len, by_class))
        return task.take(np.sort(np.concatenate([rows[:smallest] for rows in by_class])))

    size = min(totals.max(), _MAX_GROWTH * codes.size // len(by_class))
    # For each class, its rows and the indices among them of those to repeat.
    draws = [(rows, rng.integers(0, rows.size, max(size - rows.size, 0))) for rows in by_class]
    originals = np.arange(codes.size)
    first = np.concatenate([originals, *(rows[drawn] for rows, drawn in draws)])
    if method == "over":
        return task.take(first)
    terms = task.views["terms"].rows.to_scipy(task.views["terms"].width)
    neighbours = [rows[_draw_neighbours(terms[rows], drawn, rng)] for rows, drawn in draws]
    return _interpolate(task, first, np.concatenate([originals, *neighbours]), rng)


def _interpolate(task: Task, first: Int64s, second: Int64s, rng: np.random.Generator) -> Task:
    """Return the task with a row at a random point between each `first` and `second` row."""
    from scipy.sparse import csr_array

    fractions = rng.random(first.size, np.float32) * (first != second)
    cells = np.tile(np.arange(first.size), 2), np.append(first, second)
    shape = first.size, task.weights.size
    mixing = csr_array((np.append(1 - fractions, fractions), cells), shape)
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


def _draw_neighbours(matrix: Any, rows: Int64s, rng: np.random.Generator) -> Int64s:
    """Return one of the nearest neighbours of each of `rows`, or the row itself if it is alone."""
    candidates = matrix[:_MAX_CANDIDATES]
    n_neighbours = min(_N_NEIGHBOURS, candidates.shape[0] - 1)
    if not (n_neighbours and rows.size):
        return rows
    distinct, inverse = np.unique(rows, return_inverse=True)
    nearest = []
    for batch in np.array_split(distinct, distinct.size // _MAX_CANDIDATES + 1):
        similarities = (matrix[batch] @ candidates.T).toarray()
        similarities[batch[:, None] == np.arange(candidates.shape[0])] = -np.inf
        nearest.append(np.argpartition(-similarities, n_neighbours - 1, axis=1)[:, :n_neighbours])
    return np.concatenate(nearest)[inverse, rng.integers(0, n_neighbours, rows.size)]
