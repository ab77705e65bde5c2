"""Relevance sampling, for the goal "find": show the likeliest relevant documents first.

Retraining after each label makes this continuous active learning (Cormack and Grossman 2014).
"""

from collections.abc import Mapping
from functools import cache

import numpy as np

from tamis.learners.incremental_svm import IncrementalSVM
from tamis.native.arrays import Bools, Float32s, Int64s
from tamis.project.active_learning.feature_matrix import FeatureMatrix
from tamis.project.annotations import Label
from tamis.project.settings import Settings

_SVM_C = 0.3
# All relevant documents together weigh this many times as much as all the others.
_RELEVANT_CLASS_WEIGHT = 10
# The weight of the similarity to the description. It is divided by 1 + the relevant labels.
_DESCRIPTION_WEIGHT = 1.0
# Side fields are weighted again when the number of labels has changed by this share.
_REWEIGHT_SHARE = 0.1


class RelevanceSampler:
    """Scores documents with a warm-started linear SVM, and by similarity to the description."""

    def __init__(
        self, matrix: FeatureMatrix, settings: Settings, threads: int | None, definition: str = ""
    ) -> None:
        """`definition` is what the codebook says of the class to find."""
        self._matrix = matrix
        self._seed = settings.seed
        self._threads = threads
        self._svm = IncrementalSVM(*matrix.features, settings.seed)
        self._labels_at_reweight = 0
        target_class = settings.target_class
        self._is_relevant = cache(lambda label: target_class in label)
        similarity = np.zeros(matrix.words.rows.height, np.float32)
        for text in filter(None, (settings.description, definition)):
            similarity += matrix.similarity(text)
        self._description_scores = similarity if similarity.any() else None

    def rank(self, labels: Mapping[int, Label], is_judged: Bools, limit: int) -> Int64s:
        """Return up to `limit` unjudged documents, the best first.

        The result is empty until there is a relevant label or a description to rank by.
        """
        rows = np.fromiter(labels, np.int64, len(labels))
        is_relevant = np.fromiter(map(self._is_relevant, labels.values()), bool, len(labels))
        relevant_count = int(is_relevant.sum())
        unjudged = (~is_judged).nonzero()[0]
        if not relevant_count and self._description_scores is None:
            return unjudged[:0]

        class_ratio = max(relevant_count, 1) / max(rows.size - relevant_count, 1)
        costs = np.where(is_relevant, 1, class_ratio / _RELEVANT_CLASS_WEIGHT)
        costs *= _SVM_C * rows.size / costs.sum() if relevant_count else _SVM_C
        self._reweight_side_fields(rows, is_relevant)
        weights = self._svm.learn(rows, is_relevant, costs)
        scores = self._matrix.features.rows.matvec(weights, unjudged, self._threads)
        if self._description_scores is not None:
            description_weight = np.float32(_DESCRIPTION_WEIGHT / (1 + relevant_count))
            scores += self._description_scores[unjudged] * description_weight
        return unjudged[top_indices(scores, limit)]

    def _reweight_side_fields(self, rows: Int64s, is_relevant: Bools) -> None:
        """Restart the SVM with new prior variances, if enough labels have come since the last."""
        change = abs(rows.size - self._labels_at_reweight)
        if self._matrix.side_fields and change > _REWEIGHT_SHARE * rows.size:
            variances = self._matrix.prior_variances(rows, is_relevant[:, None])
            self._svm = IncrementalSVM(*self._matrix.features, self._seed, variances)
            self._labels_at_reweight = rows.size


def top_indices(scores: Float32s, limit: int) -> Int64s:
    """Return the indices of the `limit` highest scores, the highest first."""
    indices = np.arange(scores.size)
    if scores.size > limit:
        indices = np.sort(np.argpartition(-scores, limit)[:limit])
    return indices[np.argsort(-scores[indices], kind="stable")]
