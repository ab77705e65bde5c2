"""Scores of a set of predictions against the true labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tamis.evaluation import intervals
from tamis.evaluation.intervals import Interval
from tamis.model.targets import Targets
from tamis.native.arrays import Array, Bools, Float64s, Int64s

_CALIBRATION_BINS = 15
_LEAST_PROBABILITY = 1e-15
_MOST_CONFUSIONS = 10


@dataclass(frozen=True)
class ClassScores:
    label: Any
    rows: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class PositiveScores(ClassScores):
    precision_interval: Interval
    recall_interval: Interval


@dataclass(frozen=True)
class Confusion:
    labels: tuple[Any, Any]
    rows: int
    """Rows of either class that were taken for the other."""


@dataclass(frozen=True)
class Scores:
    rows: int
    accuracy: float
    """For multi-label data, the share of rows whose whole set of labels is right."""
    accuracy_interval: Interval
    baseline: float
    """The accuracy of always giving the commonest answer."""
    macro_f1: float
    macro_f1_interval: Interval
    log_loss: float
    ece: float
    """Expected calibration error: how far confidence is from accuracy, over 15 equal bins."""
    per_class: list[ClassScores]
    confusions: list[Confusion]
    positive: PositiveScores | None = None
    auc: float | None = None
    auc_interval: Interval | None = None
    micro_f1: float | None = None
    micro_f1_interval: Interval | None = None


def score(
    truth: Targets, probabilities: Float64s, chosen: Array, groups: Int64s, positive: int | None
) -> Scores:
    """`truth` may end with classes that the model lacks. `groups` numbers the duplicates."""
    known, every = probabilities.shape[1], np.arange(truth.classes.size)
    probabilities = np.pad(probabilities, ((0, 0), (0, every.size - known)))
    if truth.multi_label:
        chosen = np.pad(chosen, ((0, 0), (0, every.size - known)))
    actual, guessed = truth.has(every), Targets(truth.classes, truth.form, chosen).has(every)
    groups = np.unique(groups, return_inverse=True)[1]
    buckets = np.stack([_by_bucket(t, groups) for t in (actual & guessed, actual, guessed)], axis=1)
    counts, effective = buckets.sum(axis=0), intervals.effective_rows(groups)
    accuracy = float((actual == guessed).all(axis=1).mean())

    extra: dict[str, Any] = {}
    if truth.multi_label:
        chances = np.where(actual, probabilities, 1 - probabilities)
        confidence = np.maximum(probabilities, 1 - probabilities).prod(axis=1)
        right = ((probabilities >= 0.5) == actual).all(axis=1)
        answers = np.unique(np.packbits(actual, axis=1), axis=0, return_counts=True)[1]
        extra["micro_f1"] = float(_micro_f1(counts[None])[0])
        extra["micro_f1_interval"] = intervals.bootstrap(_micro_f1, buckets, effective)
    else:
        chances = probabilities[actual]
        confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth.codes
        answers = counts[1]
        if known == 2 and counts[1, :2].all():
            yes, no = actual[:, 1], actual[:, 0]
            extra["auc"] = _auc(probabilities[yes, 1], probabilities[no, 1])
            sizes = intervals.effective_rows(groups[yes]), intervals.effective_rows(groups[no])
            extra["auc_interval"] = intervals.auc_interval(extra["auc"], *sizes)

    classes = [
        _class_scores(label, *counts[:, k]) for k, label in enumerate(truth.classes.tolist())
    ]
    if positive is not None:
        one = classes[positive]
        extra["positive"] = PositiveScores(
            **vars(one),
            precision_interval=intervals.wilson(
                one.precision, intervals.effective_rows(groups[guessed[:, positive]])
            ),
            recall_interval=intervals.wilson(
                one.recall, intervals.effective_rows(groups[actual[:, positive]])
            ),
        )
    return Scores(
        rows=groups.size,
        accuracy=accuracy,
        accuracy_interval=intervals.wilson(accuracy, effective),
        baseline=float(answers.max() / groups.size),
        macro_f1=float(_macro_f1(counts[None])[0]),
        macro_f1_interval=intervals.bootstrap(_macro_f1, buckets, effective),
        log_loss=float(-np.log(np.maximum(chances, _LEAST_PROBABILITY)).mean()),
        ece=calibration_error(confidence, right),
        per_class=[one for one, used in zip(classes, counts[1:].any(axis=0), strict=True) if used],
        confusions=[] if truth.multi_label else _confusions(truth, chosen),
        **extra,
    )


def calibration_error(confidence: Float64s, right: Bools) -> float:
    """The mean gap between confidence and accuracy over equal-width bins (Guo et al. 2017)."""
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(np.int64), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / confidence.size)


def _by_bucket(table: Bools, groups: Int64s) -> Float64s:
    """Column sums of `table` within buckets of rows that keep duplicates together."""
    rows, classes = table.nonzero()
    count, width = min(intervals.BUCKETS, groups.max() + 1), table.shape[1]
    cells = np.bincount(groups[rows] % count * width + classes, minlength=count * width)
    return cells.reshape(count, width).astype(np.float64)


def _macro_f1(counts: Array) -> Array:
    """`counts` is (n, 3, classes): rows right, true and guessed. A class with none is left out."""
    involved = counts[:, 1] + counts[:, 2]
    f1 = 2 * counts[:, 0] / np.maximum(involved, 1)
    return np.asarray(f1.sum(axis=1) / np.maximum(np.count_nonzero(involved, axis=1), 1))


def _micro_f1(counts: Array) -> Array:
    return _macro_f1(counts.sum(axis=2, keepdims=True))


def _class_scores(label: Any, right: float, actual: float, guessed: float) -> ClassScores:
    shares = right / max(guessed, 1), right / max(actual, 1), 2 * right / max(actual + guessed, 1)
    return ClassScores(label, int(actual), *map(float, shares))


def _auc(positives: Float64s, negatives: Float64s) -> float:
    """The chance that a positive row outscores a negative one, with a tie counted as half."""
    ranked = np.sort(negatives)
    beaten = ranked.searchsorted(positives, "left") + ranked.searchsorted(positives, "right")
    return float(beaten.mean() / (2 * ranked.size))


def _confusions(truth: Targets, chosen: Array) -> list[Confusion]:
    wrong, labels = truth.codes != chosen, truth.classes.tolist()
    low, high = np.sort([truth.codes[wrong], chosen[wrong]], axis=0)
    pairs, counts = np.unique(low * len(labels) + high, return_counts=True)
    return [
        Confusion((labels[pairs[i] // len(labels)], labels[pairs[i] % len(labels)]), int(counts[i]))
        for i in np.argsort(-counts, kind="stable")[:_MOST_CONFUSIONS]
    ]
