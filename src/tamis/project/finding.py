"""The goal *find*: the likeliest relevant documents first."""

from collections.abc import Mapping

import numpy as np

from tamis.learners.svm import Growing
from tamis.native.arrays import Bools, Float32s, Int64s
from tamis.project.pile import Pile

# The SVM's C, and how many times all relevant documents outweigh all others.
_COST, _LEANING = 0.2, 10
# What a description counts for before the first relevant document. Each makes it count for less.
_DESCRIPTION = 1.0


class Finder:
    def __init__(self, pile: Pile, description: str, seed: int) -> None:
        self._svm = Growing(*pile.features, seed)
        likeness = pile.likeness(description) if description else None
        self._described = likeness if likeness is not None and likeness.any() else None

    def rank(self, relevant: Mapping[int, bool], taken: Bools, most: int) -> Int64s:
        """The best `most` that are not `taken`. There are none until something shows the way."""
        rows = np.fromiter(relevant, np.int32, len(relevant))
        truth = np.fromiter(relevant.values(), bool, len(relevant))
        found = int(truth.sum())
        if not found and self._described is None:
            return np.empty(0, np.int64)
        weights = np.where(truth, 1, max(found, 1) / max(rows.size - found, 1) / _LEANING)
        weights *= _COST * rows.size / (weights.sum() or 1) if found else _COST
        scores = self._svm.scores(rows, truth, weights)
        if self._described is not None:
            scores += self._described * np.float32(_DESCRIPTION / (1 + found))
        return best_of(scores, taken, most)


def best_of(scores: Float32s, taken: Bools, most: int) -> Int64s:
    free = (~taken).nonzero()[0]
    if free.size > most:
        free = np.sort(free[np.argpartition(-scores[free], most)[:most]])
    return free[np.argsort(-scores[free], kind="stable")]
