"""The goal *teach*: the documents from which a classifier would learn most.

A label teaches about the documents that are like it, so the best document is the one that comes
nearest to the most doubtful ones, where no labelled document is as near (Bae et al. 2025,
"Uncertainty herding"). That passes over both oddities and near copies.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tamis.learners import svm
from tamis.native.arrays import Array, Bools, Float32s, Int64s
from tamis.native.simd import LANES
from tamis.project.active_learning.feature_matrix import FeatureMatrix
from tamis.project.active_learning.relevance_sampling import best_of
from tamis.project.annotations import Label

_COST = 1.0
# A document's doubt falls by e for each gap of this size between its two best classes.
_GAP = 0.5
# Likeness is the cosine to this power, so that only near documents count.
_POWER = 3
# Each round scores a sample of the pile, weighs its most doubtful, and picks among the first.
_SCORED, _WEIGHED, _CANDIDATES = 10_000, 3_000, 500
# That many for short texts. For long ones, fewer, to keep a round's work about the same.
_USUAL_TERMS = 60
_MOST_TRAINED, _MOST_COMPARED, _RECENT = 10_000, 2_000, 50


class UncertaintySampler:
    def __init__(self, feature_matrix: FeatureMatrix, seed: int, *, multi_label: bool) -> None:
        self._feature_matrix, self._seed, self._multi_label = feature_matrix, seed, multi_label
        self._words = feature_matrix.words.rows.to_scipy(feature_matrix.words.width)
        size = feature_matrix.words.rows.height
        self._share = min((_USUAL_TERMS * size / max(self._words.nnz, 1)) ** 0.5, 1)
        # Each document's likeness to the nearest of the first so many labelled ones.
        self._nearest, self._compared = np.zeros(size, np.float32), np.zeros(size, np.int64)

    def rank(self, labels: Mapping[int, Label], is_judged: Bools, most: int) -> Int64s:
        """The best `most` that are not `is_judged`, each chosen as if those before had a label."""
        rng, free = np.random.default_rng([self._seed, len(labels)]), (~is_judged).nonzero()[0]
        pool = np.sort(rng.permutation(free)[:_SCORED])
        issues = self._doubts(labels, pool)
        best = best_of(issues, int(_WEIGHED * self._share))
        weighed, issues = pool[best], issues[best]
        nearest = self._nearest_labelled(weighed, np.fromiter(labels, np.int64)) ** _POWER
        likeness = self._likeness(weighed[: int(_CANDIDATES * self._share)], weighed) ** _POWER
        gains, picks = np.maximum(likeness - nearest, 0) @ issues, []
        for _ in range(min(most, len(likeness))):
            picks.append(pick := gains.argmax())
            nearer = (likeness[pick] > nearest).nonzero()[0]
            low, high = nearest[nearer], likeness[pick, nearer]
            gains -= (likeness[:, nearer].clip(low, high) - low) @ issues[nearer]
            gains[pick], nearest[nearer] = -np.inf, high
        return weighed[picks]

    def _doubts(self, labels: Mapping[int, Label], pool: Int64s) -> Float32s:
        """From 0 to 1. With nothing to tell apart yet, all are about equal."""
        rows = list(labels)[-_MOST_TRAINED:]
        pairs = np.array([(at, c) for at, row in enumerate(rows) for c in labels[row]], np.int64)
        if len({labels[row] for row in rows}) < 2:
            return np.random.default_rng(self._seed).uniform(0.999, 1, pool.size).astype(np.float32)
        classes, codes = np.unique(pairs[:, 1], return_inverse=True)
        signs = np.full((len(rows), -(-classes.size // LANES) * LANES), -1, np.float32)
        signs[pairs[:, 0], codes], signs[:, classes.size :] = 1, 0
        matrix, width = self._feature_matrix.features
        known, unknown = matrix.take(np.array(rows)), matrix.take(pool)
        variances = self._feature_matrix.variances(np.array(rows), signs[:, : classes.size] > 0)
        if variances is not None:
            for some in (known, unknown):
                np.multiply(some.values, np.sqrt(variances[some.columns]), out=some.values)
        costs, parts = np.full(len(rows), _COST, np.float32), []
        for lanes in np.hsplit(signs, signs.shape[1] // LANES):
            weights, biases = svm.solve(known, width, lanes.copy(), costs, self._seed)
            parts.append(unknown.matmul(weights) + biases)
        scores = np.hstack(parts)[:, : classes.size]
        if self._multi_label or classes.size < 2:
            gaps = 2 * np.abs(scores).min(axis=1)
        else:
            gaps = np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0]
        return np.asarray(np.exp(-np.abs(gaps) / _GAP), np.float32)

    def _nearest_labelled(self, rows: Int64s, labelled: Int64s) -> Float32s:
        """Most of the rows were weighed in the last round too, and meet only the latest labels."""
        behind = self._compared[rows] < labelled.size - _RECENT
        for some, count in ((rows[behind], _MOST_COMPARED), (rows[~behind], _RECENT)):
            found = self._likeness(
                some, labelled[-int(count * (1 if count == _RECENT else self._share)) :]
            )
            self._nearest[some] = np.maximum(self._nearest[some], found.max(axis=1, initial=0))
        self._compared[rows] = labelled.size
        return self._nearest[rows]

    def _likeness(self, first: Array, second: Array) -> Any:
        return (self._words[first] @ self._words[second].T).toarray()
