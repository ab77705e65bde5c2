"""Scores of a set of predictions against the true labels."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from tamis.evaluation import intervals, metrics, ranking_metrics
from tamis.evaluation.intervals import Interval
from tamis.evaluation.metrics import EvalPredictions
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
class KnownScores:
    """Scores without the rows of unknown classes or, for multi-label data, without those labels."""

    rows: int
    accuracy: float
    accuracy_interval: Interval
    macro_f1: float
    macro_f1_interval: Interval
    micro_f1: float | None


@dataclass(frozen=True)
class UnknownClass:
    label: Any
    rows: int
    taken_for: Any
    """The class that its rows were given most often, if any."""


@dataclass(frozen=True)
class Unknown:
    """The labels that were in none of the rows that the model was trained on."""

    rows: int
    classes: list[UnknownClass]
    """The largest first."""


@dataclass(frozen=True)
class Scores:
    rows: int
    accuracy: float
    """For multi-label data, the share of rows whose whole set of labels is right."""
    accuracy_interval: Interval
    baseline: float
    """The accuracy of always giving the commonest answer."""
    macro_f1: float
    """Like `log_loss` and `per_class`, it is over the classes that the model knows."""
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
    known: KnownScores | None = None
    unknown: Unknown | None = None


def compute_scores(predicted: EvalPredictions) -> Scores:
    truth, positive, known = predicted.truth, predicted.positive, predicted.probabilities.shape[1]
    actual, guessed, right = predicted.actual, predicted.guessed, predicted.right
    duplicates, groups = (
        np.unique(numbers, return_inverse=True)[1]
        for numbers in (predicted.duplicates, predicted.groups)
    )
    buckets = np.stack([_by_bucket(t, groups) for t in (actual & guessed, actual, guessed)], axis=1)
    known_buckets = buckets.copy()
    extra: dict[str, Any] = {}
    if predicted.unknown.any():
        unknown = actual & predicted.unknown.reshape(len(actual), -1)
        known_buckets[:, 1] -= _by_bucket(unknown, groups)
        extra["unknown"] = _unknown(truth, unknown, guessed)
        extra["known"] = _known(predicted.known)
    counts, worth = known_buckets.sum(axis=0), intervals.grouped_worth(right, duplicates, groups)

    def effective(rows: Bools | slice = slice(None)) -> float:
        return intervals.effective_sample_size(duplicates[rows]) * worth

    def f1(average: Callable[[Array], Array], parts: Float64s) -> tuple[float, Interval]:
        interval = intervals.bootstrap(lambda c: average(c.swapaxes(0, 1))[2], parts, effective())
        return float(average(parts.sum(axis=0))[2]), interval

    extra["macro_f1"], extra["macro_f1_interval"] = f1(metrics.macro, known_buckets)
    if truth.multi_label:
        answers = np.unique(np.packbits(actual, axis=1), axis=0, return_counts=True)[1]
        extra["micro_f1"], extra["micro_f1_interval"] = f1(metrics.micro, buckets)
    else:
        answers = np.bincount(truth.codes)
        extra |= {f"top_{k}": metrics.top_k_accuracy(predicted, k) for k in (2, 3) if k < known}
        if known == 2 and counts[1, :2].all():
            yes, no = actual[:, 1], actual[:, 0]
            extra["auc"] = ranking_metrics.roc_auc(
                predicted.probabilities[yes | no, 1], yes[yes | no]
            )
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
            precision_interval=intervals.wilson_interval(
                one.precision, effective(guessed[:, positive])
            ),
            recall_interval=intervals.wilson_interval(one.recall, effective(relevant)),
        )
        if one.rows:
            ranked = predicted.probabilities[:, positive], relevant
            extra["average_precision"] = ranking_metrics.average_precision(*ranked)
            extra["caught"] = {
                f"{n}%": ranking_metrics.recall_at_share(*ranked, n / 100) for n in READ_PERCENTS
            }
    return Scores(
        rows=right.size,
        accuracy=float(right.mean()),
        accuracy_interval=intervals.wilson_interval(float(right.mean()), effective()),
        baseline=float(answers.max() / right.size),
        log_loss=metrics.log_loss(predicted),
        ece=metrics.calibration_error(*predicted.likeliest()),
        per_class=[one for one, used in zip(classes, counts[1:].any(axis=0), strict=True) if used],
        confusions=[] if truth.multi_label else _confusions(truth, predicted.predicted_codes),
        **extra,
    )


def _known(predicted: EvalPredictions) -> KnownScores | None:
    if not len(predicted.predicted_codes):
        return None
    scores = compute_scores(predicted)
    return KnownScores(*(getattr(scores, one.name) for one in fields(KnownScores)))


def _unknown(truth: Targets, unknown: Bools, guessed: Bools) -> Unknown:
    """Both tables are (rows, classes)."""
    sizes, labels, classes = unknown.sum(axis=0), truth.classes.tolist(), []
    for number in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
        given = guessed[unknown[:, number]].sum(axis=0)
        taken_for = labels[given.argmax()] if given.any() else None
        classes.append(UnknownClass(labels[number], int(sizes[number]), taken_for))
    return Unknown(int(unknown.any(axis=1).sum()), classes)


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
