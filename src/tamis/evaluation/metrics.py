"""Predictions beside the truth, and the single numbers that sum them up."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tamis.errors import TamisError, quoted
from tamis.evaluation import ranking_metrics
from tamis.model.decision import Decision
from tamis.model.targets import Targets
from tamis.native.arrays import Array, Bools, Float32s, Float64s, Int64s

CALIBRATION_BINS = 15
_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class EvalPredictions:
    truth: Targets
    """It may end with classes that the model lacks."""
    probabilities: Float64s
    """(rows, the model's classes)"""
    predicted_codes: Array
    duplicates: Int64s
    """Equal for rows with the same text."""
    groups: Int64s
    """Equal for rows that are duplicates or in one of the user's groups."""
    positive: int | None
    untrained: Bools | None = None
    """`unknown`, where a split's training rows lacked some of the model's classes."""

    def take(self, rows: Array) -> EvalPredictions:
        answers = (self.probabilities[rows], self.predicted_codes[rows])
        kin = (self.duplicates[rows], self.groups[rows])
        untrained = None if self.untrained is None else self.untrained[rows]
        return EvalPredictions(self.truth.take(rows), *answers, *kin, self.positive, untrained)

    def mark_untrained(self, targets: Targets) -> EvalPredictions:
        """For a model of these labels, which knows only the classes that occur in them."""
        return replace(self, untrained=self._lacking(targets.totals() > 0))

    @property
    def unknown(self) -> Bools:
        """Which true labels the model never learnt: by row or, if multi-label, by row and class."""
        if self.untrained is not None:
            return self.untrained
        return self._lacking(np.ones(self.probabilities.shape[1], bool))

    @property
    def known(self) -> EvalPredictions:
        """Without the rows of unknown classes or, if multi-label, without those labels."""
        if not (unknown := self.unknown).any():
            return self
        if not self.truth.multi_label:
            return self.take(~unknown)
        truth = replace(self.truth, codes=self.truth.codes & ~unknown)
        return replace(self, truth=truth, untrained=None)

    def _lacking(self, learnt: Bools) -> Bools:
        lacking, codes = ~self._padded(learnt[None])[0], self.truth.codes
        return np.asarray(codes & lacking if self.truth.multi_label else lacking[codes])

    @property
    def actual(self) -> Bools:
        """(rows, classes)"""
        return self.truth.indicators(np.arange(self.truth.classes.size))

    @property
    def guessed(self) -> Bools:
        if self.truth.multi_label:
            return self._padded(self.predicted_codes)
        return replace(self.truth, codes=self.predicted_codes).indicators(
            np.arange(self.truth.classes.size)
        )

    @property
    def shares(self) -> Float64s:
        """The probabilities, with 0 for the classes that the model lacks."""
        return self._padded(self.probabilities)

    @property
    def right(self) -> Bools:
        same = self.actual == self.guessed if self.truth.multi_label else None
        return np.asarray(
            self.truth.codes == self.predicted_codes if same is None else same.all(axis=1)
        )

    @property
    def chances(self) -> Float64s:
        """The probability that the truth was given: by row or, if multi-label, by row and class."""
        if self.truth.multi_label:
            return np.where(self.actual, self.shares, 1 - self.shares)
        return self.shares[np.arange(len(self.predicted_codes)), self.truth.codes]

    def likeliest(self) -> tuple[Float64s, Bools]:
        """The probability of each row's likeliest answer, and whether that answer is right."""
        shares = self.shares
        if self.truth.multi_label:
            right = ((shares >= 0.5) == self.actual).all(axis=1)
            return np.maximum(shares, 1 - shares).prod(axis=1), right
        return shares.max(axis=1), shares.argmax(axis=1) == self.truth.codes

    def rankings(self) -> dict[int, tuple[Float64s, Bools]]:
        """The probabilities and truth of the positive class, or else of each class.

        A class that all rows have, or none, cannot be ranked and is left out.
        """
        shares, actual = self.probabilities, self.actual
        classes = range(shares.shape[1]) if self.positive is None else [self.positive]
        usable = [k for k in classes if actual[:, k].any() and not actual[:, k].all()]
        return {k: (shares[:, k], actual[:, k]) for k in usable}

    def _padded(self, table: Array) -> Array:
        missing = self.truth.classes.size - table.shape[1]
        return np.pad(table, ((0, 0), (0, missing))) if missing else table


def make_eval_predictions(
    decision: Decision, logits: Float32s, truth: Targets, duplicates: Int64s, groups: Int64s
) -> EvalPredictions:
    shares, chosen = decision.probabilities(logits), decision.choose(logits)
    truth = replace(truth, sample=None)
    return EvalPredictions(truth, shares, chosen, duplicates, groups, decision.positive)


def concat_predictions(parts: Sequence[EvalPredictions]) -> EvalPredictions:
    arrays = [
        (p.truth.codes, p.probabilities, p.predicted_codes, p.duplicates, p.groups) for p in parts
    ]
    codes, shares, chosen, duplicates, groups = map(np.concatenate, zip(*arrays, strict=True))
    truth = replace(parts[0].truth, codes=codes)
    unknown = np.concatenate([part.unknown for part in parts])
    return EvalPredictions(truth, shares, chosen, duplicates, groups, parts[0].positive, unknown)


def accuracy(predicted: EvalPredictions) -> float:
    return float(predicted.right.mean())


def top_k_accuracy(predicted: EvalPredictions, k: int) -> float:
    """The share of rows with a true class among the `k` likeliest. Ties go to the earlier class."""
    shares, known = predicted.probabilities, predicted.probabilities.shape[1]
    true = np.where(predicted.actual[:, :known], shares, -1)
    best, place = true.max(axis=1, keepdims=True), true.argmax(axis=1)[:, None]
    ahead = (shares > best) | ((shares == best) & (np.arange(known) < place))
    return float(((ahead.sum(axis=1) < k) & (best[:, 0] >= 0)).mean())


def log_loss(predicted: EvalPredictions) -> float:
    """Over known classes: an unknown one has no probability, and so no finite loss."""
    losses = -np.log(np.maximum(predicted.known.chances, _LEAST_PROBABILITY))
    return float(losses.mean()) if losses.size else np.nan


def calibration_bins(confidence: Float64s) -> Int64s:
    return np.minimum((confidence * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)


def calibration_error(confidence: Float64s, right: Bools) -> float:
    """The mean gap between confidence and accuracy over equal-width bins (Guo et al. 2017)."""
    gaps = np.bincount(calibration_bins(confidence), confidence - right)
    return float(np.abs(gaps).sum() / confidence.size)


def class_counts(predicted: EvalPredictions) -> Float64s:
    """(3, classes): the rows that are right, that have each class, and that were given it."""
    truth = predicted.truth
    if truth.multi_label:
        actual, guessed = predicted.actual, predicted.guessed
        return np.array([(actual & guessed).sum(0), actual.sum(0), guessed.sum(0)], np.float64)
    given = replace(truth, codes=predicted.predicted_codes)
    return np.stack([truth.totals(predicted.right), truth.totals(), given.totals()])


def known_counts(predicted: EvalPredictions) -> Float64s:
    """`class_counts` for averages over classes. A row of an unknown class lowers the precision of
    the class that it was given, but its own class is not counted."""
    counts = class_counts(predicted)
    counts[1] = predicted.known.truth.totals()
    return counts


def class_shares(counts: Array) -> Float64s:
    """Precision, recall and F1 from `counts`, which is (3, ...) as in `class_counts`."""
    right, actual, guessed = counts
    return np.asarray(right / np.maximum([guessed, actual, (actual + guessed) / 2], 0.5))


def macro(counts: Array) -> Float64s:
    """The means of `class_shares` over the last axis. A class in no row or answer is left out."""
    used = np.count_nonzero(counts[1] + counts[2], axis=-1)
    return np.asarray(class_shares(counts).sum(axis=-1) / np.maximum(used, 1))


def micro(counts: Array) -> Float64s:
    return macro(counts.sum(axis=-1, keepdims=True))


def ranked(predicted: EvalPredictions, measure: Callable[[Float64s, Bools], float]) -> float:
    """A measure of ranking for the positive class, or else its mean over the classes."""
    values = [measure(*pair) for pair in predicted.rankings().values()]
    return float(np.mean(values)) if values else np.nan


def _of_positive(predicted: EvalPredictions, place: int) -> float:
    counts = known_counts(predicted)
    chosen = counts if predicted.positive is None else counts[:, [predicted.positive]]
    return float(macro(chosen)[place])


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    compute: Callable[[EvalPredictions], float]
    """NaN where the rows cannot give it."""
    sign: int = 1
    """-1 if lower is better."""
    uses_threshold: bool = False
    """Whether it depends on the answers, and so on a threshold, and not on probabilities alone."""


_METRICS = [
    Metric("accuracy", "accuracy", accuracy, uses_threshold=True),
    Metric("macro_f1", "macro F1", lambda p: float(macro(known_counts(p))[2]), uses_threshold=True),
    Metric("micro_f1", "micro F1", lambda p: float(micro(class_counts(p))[2]), uses_threshold=True),
    Metric("precision", "precision", partial(_of_positive, place=0), uses_threshold=True),
    Metric("recall", "recall", partial(_of_positive, place=1), uses_threshold=True),
    Metric("f1", "F1", partial(_of_positive, place=2), uses_threshold=True),
    Metric("log_loss", "log loss", log_loss, -1),
    Metric("ece", "calibration error", lambda p: calibration_error(*p.likeliest()), -1),
    Metric("auc", "AUC", partial(ranked, measure=ranking_metrics.roc_auc)),
    Metric(
        "average_precision",
        "average precision",
        partial(ranked, measure=ranking_metrics.average_precision),
    ),
]
_ALIASES = {
    "rocauc": "auc",
    "ap": "averageprecision",
    "prauc": "averageprecision",
    "f1macro": "macrof1",
    "f1micro": "microf1",
}


def get_metric(name: str) -> Metric:
    key = re.sub(r"[-_ %@]", "", str(name).lower())
    for metric in _METRICS:
        if metric.name.replace("_", "") == _ALIASES.get(key, key):
            return metric
    if top := re.fullmatch(r"top([1-9]\d{0,3})(accuracy)?", key):
        return Metric(
            f"top_{top[1]}", f"top-{top[1]} accuracy", partial(top_k_accuracy, k=int(top[1]))
        )
    if read := re.fullmatch(r"caught([1-9]\d?)", key):
        measure = partial(
            ranked, measure=partial(ranking_metrics.recall_at_share, share=int(read[1]) / 100)
        )
        return Metric(f"caught_{read[1]}", f"share caught in the top {read[1]}%", measure)
    raise TamisError(
        f"There is no metric {quoted([name])}. Choose from "
        f"{', '.join(metric.name for metric in _METRICS)}, top_3 (any K) and caught_10 (any %)."
    )
