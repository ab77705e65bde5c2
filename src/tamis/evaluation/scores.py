"""The full set of scores that `train` and `evaluate` report, each with its interval."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from tamis.evaluation import intervals, metrics, ranking_metrics
from tamis.evaluation.intervals import Interval
from tamis.evaluation.metrics import EvalPredictions
from tamis.model.targets import Targets
from tamis.native.arrays import Array, Bools, Float64s, Int64s

TOP_PERCENTS = (5, 10, 25, 50)
"""`Scores.caught` has the recall in each of these top percentages of the rows."""
_MAX_CONFUSIONS = 10


@dataclass(frozen=True)
class ClassScores:
    """The scores of one class against the rest."""

    label: Any
    """The class."""
    rows: int
    """The number of rows that have the class (its support)."""
    precision: float
    """The share of the rows predicted as this class that have it."""
    recall: float
    """The share of the rows with this class that were predicted as it."""
    f1: float
    """The harmonic mean of precision and recall."""


@dataclass(frozen=True)
class PositiveScores(ClassScores):
    """The scores of the positive class, with intervals."""

    precision_interval: Interval
    """The 95% confidence interval of `precision`."""
    recall_interval: Interval
    """The 95% confidence interval of `recall`."""


@dataclass(frozen=True)
class Confusion:
    """A pair of classes that the model confuses."""

    labels: tuple[Any, Any]
    """The two classes."""
    rows: int
    """The number of rows of either class that were predicted as the other."""


@dataclass(frozen=True)
class KnownScores:
    """Scores without the rows of unknown classes or, for multi-label data, without those labels."""

    rows: int
    """The number of rows that remain."""
    accuracy: float
    """The share of those rows that are right."""
    accuracy_interval: Interval
    """The 95% confidence interval of `accuracy`."""
    macro_f1: float
    """The mean of the classes' F1 scores."""
    macro_f1_interval: Interval
    """The 95% confidence interval of `macro_f1`."""
    micro_f1: float | None
    """For multi-label data, the F1 of all labels pooled."""


@dataclass(frozen=True)
class UnknownClass:
    """A class that occurs in the scored rows, but in none that the model was trained on."""

    label: Any
    """The class."""
    rows: int
    """The number of scored rows that have it."""
    taken_for: Any
    """The class that was most often predicted for those rows, if any."""


@dataclass(frozen=True)
class Unknown:
    """The labels that were in none of the rows that the model was trained on."""

    rows: int
    """The number of scored rows that have such a label."""
    classes: list[UnknownClass]
    """Those labels, the commonest first."""


@dataclass(frozen=True)
class Scores:
    """How well predictions match the true labels. A score that does not apply is None."""

    rows: int
    """The number of rows that were scored."""
    accuracy: float
    """The share of rows that are right. For multi-label data, all of a row's labels must be."""
    accuracy_interval: Interval
    """The 95% confidence interval of `accuracy`."""
    baseline: float
    """The accuracy of always predicting the commonest class, or set of labels."""
    macro_f1: float
    """The mean of the classes' F1 scores, over the classes that the model knows."""
    macro_f1_interval: Interval
    """The 95% confidence interval of `macro_f1`."""
    log_loss: float
    """The cross-entropy of the probabilities, over the classes that the model knows."""
    ece: float
    """The expected calibration error: how far confidence is from accuracy, over 15 equal bins."""
    per_class: list[ClassScores]
    """The scores of each class that the model knows, if it is true or predicted for some row."""
    confusions: list[Confusion]
    """The ten pairs of classes that are confused most. It is empty for multi-label data."""
    positive: PositiveScores | None = None
    """The scores of the positive class, if there is one."""
    auc: float | None = None
    """With two classes, the area under the ROC curve."""
    auc_interval: Interval | None = None
    """The 95% confidence interval of `auc`."""
    micro_f1: float | None = None
    """For multi-label data, the F1 of all labels pooled."""
    micro_f1_interval: Interval | None = None
    """The 95% confidence interval of `micro_f1`."""
    top_2: float | None = None
    """With three classes or more, the share of rows whose class is among the two likeliest."""
    top_3: float | None = None
    """With four classes or more, the share of rows whose class is among the three likeliest."""
    average_precision: float | None = None
    """The area under the positive class's precision-recall curve."""
    caught: dict[str, float] | None = None
    """The positive class's recall in the likeliest 5%, 10%, 25% and 50% of the rows."""
    known: KnownScores | None = None
    """If some rows have a class that the model was not trained on, the scores without those."""
    unknown: Unknown | None = None
    """The classes that the model was not trained on, if some rows have one."""


class _SampleSizes:
    """The effective sample sizes of the scored rows, allowing for duplicates and groups."""

    def __init__(self, predictions: EvalPredictions) -> None:
        self._duplicates = np.unique(predictions.duplicates, return_inverse=True)[1]
        self.groups = np.unique(predictions.groups, return_inverse=True)[1]
        self._factor = intervals.inverse_design_effect(
            predictions.is_correct, self._duplicates, self.groups
        )
        self.total = intervals.effective_sample_size(self._duplicates) * self._factor

    def subset(self, mask: Bools) -> float:
        return intervals.effective_sample_size(self._duplicates[mask]) * self._factor


def compute_scores(predictions: EvalPredictions) -> Scores:
    """Compute every score that applies to these predictions."""
    truth = predictions.truth
    true = predictions.true_indicators
    predicted = predictions.predicted_indicators
    sizes = _SampleSizes(predictions)
    # (buckets, 3, classes): the `class_counts` of each bootstrap bucket.
    matrices = true & predicted, true, predicted
    buckets = np.stack([_sum_by_bucket(matrix, sizes.groups) for matrix in matrices], axis=1)
    known_buckets = buckets.copy()

    optional: dict[str, Any] = {}
    if predictions.is_unknown.any():
        is_unknown = true & predictions.is_unknown.reshape(len(true), -1)
        known_buckets[:, 1] -= _sum_by_bucket(is_unknown, sizes.groups)
        optional["unknown"] = _summarise_unknown(truth, is_unknown, predicted)
        optional["known"] = _score_known(predictions.drop_unknown())
    counts = known_buckets.sum(axis=0)
    _, support, predicted_rows = counts
    per_class = _score_classes(truth, counts)
    if truth.multi_label:
        micro = _bootstrap_f1(metrics.micro_average, buckets, sizes.total)
        optional["micro_f1"], optional["micro_f1_interval"] = micro
    else:
        optional |= _score_single_label(predictions, true, support, sizes)
    if (positive := predictions.positive) is not None:
        optional |= _score_positive_class(
            per_class[positive],
            predictions.probabilities[:, positive],
            true[:, positive],
            predicted[:, positive],
            sizes,
        )

    accuracy = metrics.accuracy(predictions)
    macro_f1, macro_f1_interval = _bootstrap_f1(metrics.macro_average, known_buckets, sizes.total)
    return Scores(
        rows=len(true),
        accuracy=accuracy,
        accuracy_interval=intervals.wilson_interval(accuracy, sizes.total),
        baseline=_majority_baseline(truth, true),
        macro_f1=macro_f1,
        macro_f1_interval=macro_f1_interval,
        log_loss=metrics.log_loss(predictions),
        ece=metrics.calibration_error(*predictions.top_label_confidence()),
        per_class=[per_class[k] for k in np.flatnonzero(support + predicted_rows)],
        confusions=_find_confusions(truth, predictions.predicted_codes),
        **optional,
    )


def _sum_by_bucket(matrix: Bools, groups: Int64s) -> Float64s:
    """Sum (rows, classes) into (buckets, classes). The rows of a group share a bucket."""
    rows, classes = matrix.nonzero()
    n_buckets = min(intervals.BOOTSTRAP_BUCKETS, groups.max() + 1)
    n_classes = matrix.shape[1]
    cells = groups[rows] % n_buckets * n_classes + classes
    sums = np.bincount(cells, minlength=n_buckets * n_classes)
    return sums.reshape(n_buckets, n_classes).astype(np.float64)


def _bootstrap_f1(
    average: Callable[[Array], Array], buckets: Float64s, sample_size: float
) -> tuple[float, Interval]:
    """Return the macro or micro `average` of F1, and its interval."""

    def f1_of_resamples(counts: Array) -> Array:
        return np.asarray(average(counts.swapaxes(0, 1))[metrics.F1])

    f1 = float(average(buckets.sum(axis=0))[metrics.F1])
    return f1, intervals.bootstrap_interval(f1_of_resamples, buckets, sample_size)


def _score_classes(truth: Targets, counts: Float64s) -> list[ClassScores]:
    _, support, _ = counts
    scores = metrics.precision_recall_f1(counts).T.tolist()
    return [
        ClassScores(label, int(rows), *class_scores)
        for label, rows, class_scores in zip(truth.classes.tolist(), support, scores, strict=True)
    ]


def _score_single_label(
    predictions: EvalPredictions, true: Bools, support: Float64s, sizes: _SampleSizes
) -> dict[str, Any]:
    """Return the top-k accuracies or, if the model has two classes and both occur, the AUC."""
    n_classes = predictions.probabilities.shape[1]
    scores: dict[str, Any] = {
        f"top_{k}": metrics.top_k_accuracy(predictions, k) for k in (2, 3) if k < n_classes
    }
    if n_classes == 2 and support[:2].all():
        is_first, is_second = true[:, 0], true[:, 1]
        is_known = is_first | is_second
        auc = ranking_metrics.roc_auc(predictions.probabilities[is_known, 1], is_second[is_known])
        scores["auc"] = auc
        scores["auc_interval"] = intervals.auc_interval(
            auc, sizes.subset(is_second), sizes.subset(is_first)
        )
    return scores


def _score_positive_class(
    base: ClassScores, probabilities: Float64s, true: Bools, predicted: Bools, sizes: _SampleSizes
) -> dict[str, Any]:
    """Return the positive class's intervals and ranking metrics. The arrays are its columns."""
    scores: dict[str, Any] = {}
    scores["positive"] = PositiveScores(
        **vars(base),
        precision_interval=intervals.wilson_interval(base.precision, sizes.subset(predicted)),
        recall_interval=intervals.wilson_interval(base.recall, sizes.subset(true)),
    )
    if base.rows:
        scores["average_precision"] = ranking_metrics.average_precision(probabilities, true)
        scores["caught"] = {
            f"{percent}%": ranking_metrics.recall_at_share(probabilities, true, percent / 100)
            for percent in TOP_PERCENTS
        }
    return scores


def _majority_baseline(truth: Targets, true: Bools) -> float:
    if truth.multi_label:
        counts = np.unique(np.packbits(true, axis=1), axis=0, return_counts=True)[1]
    else:
        counts = np.bincount(truth.codes)
    return float(counts.max() / len(true))


def _score_known(predictions: EvalPredictions) -> KnownScores | None:
    if not len(predictions.predicted_codes):
        return None
    scores = compute_scores(predictions)
    return KnownScores(*(getattr(scores, field.name) for field in fields(KnownScores)))


def _summarise_unknown(truth: Targets, is_unknown: Bools, predicted: Bools) -> Unknown:
    """List the unknown classes. Both matrices are (rows, classes)."""
    support = is_unknown.sum(axis=0)
    labels = truth.classes.tolist()
    classes = []
    for k in np.argsort(-support, kind="stable")[: np.count_nonzero(support)].tolist():
        predicted_counts = predicted[is_unknown[:, k]].sum(axis=0)
        taken_for = labels[predicted_counts.argmax()] if predicted_counts.any() else None
        classes.append(UnknownClass(labels[k], int(support[k]), taken_for))
    return Unknown(int(is_unknown.any(axis=1).sum()), classes)


def _find_confusions(truth: Targets, predicted_codes: Array) -> list[Confusion]:
    """Return the most confused pairs of classes, adding up both directions."""
    if truth.multi_label:
        return []
    is_wrong = truth.codes != predicted_codes
    labels = truth.classes.tolist()
    low, high = np.sort([truth.codes[is_wrong], predicted_codes[is_wrong]], axis=0)
    pairs, counts = np.unique(low * len(labels) + high, return_counts=True)
    confusions = []
    for index in np.argsort(-counts, kind="stable")[:_MAX_CONFUSIONS]:
        first, second = divmod(pairs[index], len(labels))
        confusions.append(Confusion((labels[first], labels[second]), int(counts[index])))
    return confusions
