"""The goal *find*: the likeliest relevant documents first."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from tamis.learners.incremental_svm import IncrementalSVM
from tamis.native.arrays import Bools, Float32s, Int64s
from tamis.project.active_learning.feature_matrix import FeatureMatrix
from tamis.project.annotations import Label
from tamis.project.settings import Settings

# The SVM's C, and how many times all relevant documents outweigh all others.
_COST, _LEANING = 0.3, 10
# What a description counts for before the first relevant document. Each makes it count for less.
_DESCRIPTION = 1.0
# Categories and URLs are weighed again when the number of labels has changed by this share.
_REWEIGHED = 0.1


class RelevanceSampler:
    def __init__(
        self, feature_matrix: FeatureMatrix, settings: Settings, threads: int | None
    ) -> None:
        sought, description, self._threads = settings.sought, settings.description, threads
        self._feature_matrix, self._seed, self._weighed_at = feature_matrix, settings.seed, 0
        self._rows, self._svm = (
            feature_matrix.features.rows,
            IncrementalSVM(*feature_matrix.features, settings.seed),
        )
        self._is_relevant = cache(lambda label: sought in label)
        likeness = feature_matrix.likeness(description) if description else None
        self._described = likeness if likeness is not None and likeness.any() else None

    def rank(self, labels: Mapping[int, Label], is_judged: Bools, most: int) -> Int64s:
        """The best `most` that are not `is_judged`."""
        rows = np.fromiter(labels, np.int64, len(labels))
        truth = np.fromiter(map(self._is_relevant, labels.values()), bool, len(labels))
        found, free = int(truth.sum()), (~is_judged).nonzero()[0]
        if not found and self._described is None:
            return free[:0]
        costs = np.where(truth, 1, max(found, 1) / max(rows.size - found, 1) / _LEANING)
        costs *= _COST * rows.size / costs.sum() if found else _COST
        if (
            self._feature_matrix.sides
            and abs(rows.size - self._weighed_at) > _REWEIGHED * rows.size
        ):
            variances, self._weighed_at = (
                self._feature_matrix.variances(rows, truth[:, None]),
                rows.size,
            )
            self._svm = IncrementalSVM(*self._feature_matrix.features, self._seed, variances)
        scores = self._rows.matvec(self._svm.learn(rows, truth, costs), free, self._threads)
        if self._described is not None:
            scores += self._described[free] * np.float32(_DESCRIPTION / (1 + found))
        return free[best_of(scores, most)]


def best_of(scores: Float32s, most: int) -> Int64s:
    """The places of the highest, from the top down."""
    best = np.arange(scores.size)
    if scores.size > most:
        best = np.sort(np.argpartition(-scores, most)[:most])
    return best[np.argsort(-scores[best], kind="stable")]
