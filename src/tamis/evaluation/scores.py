"""Scores of a set of predictions against the true labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tamis.evaluation import intervals, metrics, ranking
from tamis.evaluation.intervals import Interval
from tamis.evaluation.metrics import Predicted
from tamis.model.targets import Targets
from tamis.native.arrays import Array, Bools, Float64s, Int64s

READ_PERCENTS = (5, 10, 25, 50)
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
    top_2: float | None = None
    top_3: float | None = None
    """The share of rows whose class is among the three likeliest."""
    average_precision: float | None = None
    caught: dict[str, float] | None = None
    """For some percentages of the rows, read likeliest first, the share of positives in them."""


def score(predicted: Predicted) -> Scores:
    truth, positive, known = predicted.truth, predicted.positive, predicted.probabilities.shape[1]
    actual, guessed, right = predicted.actual, predicted.guessed, predicted.right
    duplicates, groups = (
        np.unique(numbers, return_inverse=True)[1]
        for numbers in (predicted.duplicates, predicted.groups)
    )
    buckets = np.stack([_by_bucket(t, groups) for t in (actual & guessed, actual, guessed)], axis=1)
    counts, worth = buckets.sum(axis=0), intervals.grouped_worth(right, duplicates, groups)

    def effective(rows: Bools | slice = slice(None)) -> float:
        return intervals.effective_rows(duplicates[rows]) * worth

    def f1(average: Callable[[Array], Array]) -> tuple[float, Interval]:
        interval = intervals.bootstrap(lambda c: average(c.swapaxes(0, 1))[2], buckets, effective())
        return float(average(counts)[2]), interval

    extra: dict[str, Any] = {}
    extra["macro_f1"], extra["macro_f1_interval"] = f1(metrics.macro)
    if truth.multi_label:
        answers = np.unique(np.packbits(actual, axis=1), axis=0, return_counts=True)[1]
        extra["micro_f1"], extra["micro_f1_interval"] = f1(metrics.micro)
    else:
        answers = counts[1]
        extra |= {f"top_{k}": metrics.top_accuracy(predicted, k) for k in (2, 3) if k < known}
        if known == 2 and counts[1, :2].all():
            yes, no = actual[:, 1], actual[:, 0]
            extra["auc"] = ranking.auc(predicted.probabilities[yes | no, 1], yes[yes | no])
            extra["auc_interval"] = intervals.auc_interval(
                extra["auc"], effective(yes), effective(no)
            )

    classes = [
        ClassScores(label, int(rows), *shares)
        for label, rows, shares in zip(
            truth.classes.tolist(), counts[1], metrics.class_shares(counts).T.tolist(), strict=True
        )
    ]
    if positive is not None:
        one, relevant = classes[positive], actual[:, positive]
        extra["positive"] = PositiveScores(
            **vars(one),
            precision_interval=intervals.wilson(one.precision, effective(guessed[:, positive])),
            recall_interval=intervals.wilson(one.recall, effective(relevant)),
        )
        if one.rows:
            ranked = predicted.probabilities[:, positive], relevant
            extra["average_precision"] = ranking.average_precision(*ranked)
            extra["caught"] = {f"{n}%": ranking.caught(*ranked, n / 100) for n in READ_PERCENTS}
    return Scores(
        rows=right.size,
        accuracy=float(right.mean()),
        accuracy_interval=intervals.wilson(float(right.mean()), effective()),
        baseline=float(answers.max() / right.size),
        log_loss=metrics.log_loss(predicted),
        ece=metrics.calibration_error(*predicted.likeliest()),
        per_class=[one for one, used in zip(classes, counts[1:].any(axis=0), strict=True) if used],
        confusions=[] if truth.multi_label else _confusions(truth, predicted.chosen),
        **extra,
    )


def _by_bucket(table: Bools, groups: Int64s) -> Float64s:
    """Column sums of `table` within buckets of rows that keep duplicates together."""
    rows, classes = table.nonzero()
    count, width = min(intervals.BUCKETS, groups.max() + 1), table.shape[1]
    cells = np.bincount(groups[rows] % count * width + classes, minlength=count * width)
    return cells.reshape(count, width).astype(np.float64)


def _confusions(truth: Targets, chosen: Array) -> list[Confusion]:
    wrong, labels = truth.codes != chosen, truth.classes.tolist()
    low, high = np.sort([truth.codes[wrong], chosen[wrong]], axis=0)
    pairs, counts = np.unique(low * len(labels) + high, return_counts=True)
    return [
        Confusion((labels[pairs[i] // len(labels)], labels[pairs[i] % len(labels)]), int(counts[i]))
        for i in np.argsort(-counts, kind="stable")[:_MOST_CONFUSIONS]
    ]
