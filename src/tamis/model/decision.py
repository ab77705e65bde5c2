"""The decision rule: from log-odds to probabilities and to predicted labels.

Class weights and thresholds act here, after calibration. Probabilities therefore stay true to the
data, and calibration cannot undo what the user asked for.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tamis.errors import TamisError, quoted
from tamis.model.calibration import apply_slopes, best_threshold, logit, sigmoid
from tamis.model.targets import Form, Targets
from tamis.native.arrays import Array, Float32s, Float64s, Int64s, softmax

_MAX_BATCH_CELLS = 2_000_000


@dataclass(frozen=True)
class Decision:
    """The classes, and how one or several are chosen from a row's log-odds."""

    classes: Array
    form: Form
    class_weights: Float64s | None = None
    """What a right answer on each class is worth."""
    positive: int | None = None
    """The number of the class of interest."""
    threshold: float | None = None
    """The probability from which the positive class, or any class of several, is predicted."""
    slopes: Float64s | None = None
    """Those of the piecewise-linear calibration that comes before the softmax."""

    @property
    def max_batch_rows(self) -> int:
        """The size of batch whose table of probabilities stays small."""
        return max(_MAX_BATCH_CELLS // self.classes.size, 1)

    @property
    def multi_label(self) -> bool:
        """Whether a row can have any number of labels."""
        return self.form != "single"

    @property
    def is_binary(self) -> bool:
        """Whether there are two classes that exclude each other, and so one output."""
        return self.classes.size == 2 and not self.multi_label

    def with_overrides(self, positive: object, threshold: object) -> Decision:
        """Return the rule with another positive class (a label) or threshold, where not None."""
        number = self.positive if positive is None else find_class(self.classes, positive)
        if threshold is not None:
            if number is None and not self.multi_label:
                raise TamisError(
                    "A threshold needs a class to apply to. "
                    f"Name one of {quoted(self.classes, 4)} with --positive."
                )
            threshold = check_probability("threshold", threshold)
            return replace(self, positive=number, threshold=threshold)
        if number == self.positive or self.threshold is None or self.multi_label:
            return replace(self, positive=number)
        # Asking about the other of two classes must not change the predictions.
        mirrored = 1 - self.threshold if self.is_binary else None
        return replace(self, positive=number, threshold=mirrored)

    def tune_threshold(
        self, goal: str, logits: Float32s, held_out: Int64s, targets: Targets, weights: Float32s
    ) -> Decision:
        """Return the rule with the threshold that best meets `goal` on the `held_out` rows."""
        classes = targets.output_classes if self.multi_label else np.array([self.positive])
        truth = targets.indicators(classes)
        if not truth[held_out].any():
            # With nothing to measure, go halfway in log-odds from even odds to the class's share.
            if targets.sample is not None:
                weights = targets.sample + np.float32(1 / weights.size)
            share = np.average(truth.mean(axis=1), weights=weights)
            return replace(self, threshold=float(sigmoid(np.array(logit(share) / 2))))
        probabilities = self.probabilities(logits)[:, classes].ravel()
        cell_weights = np.repeat(weights[held_out], classes.size)
        threshold = best_threshold(probabilities, truth[held_out].ravel(), cell_weights, goal)
        return replace(self, threshold=threshold)

    def probabilities(self, logits: Float32s) -> Float64s:
        """Return the probabilities, (rows, classes)."""
        if self.multi_label:
            return sigmoid(logits)
        return softmax(_one_column_per_class(self._calibrate(logits)))

    def choose(self, logits: Float32s) -> Array:
        """Return each row's class number or, for multi-label data, a table of booleans."""
        # The slopes keep the order of classes, so they matter here only if classes are weighted.
        scores = logits if self.class_weights is None else self._calibrate(logits)
        if not self.multi_label:
            scores = _one_column_per_class(scores)
        elif self.threshold is not None:
            return np.asarray(scores >= logit(self.threshold))
        if self.class_weights is not None:
            with np.errstate(divide="ignore"):
                scores = scores + np.log(self.class_weights)
        if self.multi_label:
            return np.asarray(scores >= 0)
        if self.threshold is None:
            return np.asarray(scores.argmax(axis=1))
        others = np.where(np.arange(self.classes.size) == self.positive, -np.inf, scores)
        is_positive = self.probabilities(logits)[:, self.positive] >= self.threshold
        return np.where(is_positive, np.asarray(self.positive), others.argmax(axis=1))

    def label_values(self, chosen: Array) -> list[Any]:
        """Return each row's label, or list of labels, as plain Python values."""
        if self.multi_label:
            return [self.classes[row].tolist() for row in chosen]
        return list(self.classes[chosen].tolist())

    def labels(self, chosen: Array) -> Any:
        """Return the predictions in the form that the training labels had."""
        if self.form == "lists":
            return self.label_values(chosen)
        return chosen.astype(np.int64) if self.form == "matrix" else self.classes[chosen]

    def confidence(self, probabilities: Float64s, chosen: Array) -> Float64s:
        """Return the probability that each prediction is right, in all its labels."""
        if self.multi_label:
            return np.asarray(np.where(chosen, probabilities, 1 - probabilities).prod(axis=1))
        return probabilities[np.arange(chosen.size), chosen]

    def _calibrate(self, logits: Float32s) -> Array:
        return logits if self.slopes is None else apply_slopes(logits, self.slopes)


def _one_column_per_class(logits: Array) -> Array:
    """Two classes have one output. Give the first class a column of zeros."""
    if logits.shape[1] > 1:
        return logits
    both = np.zeros((len(logits), 2), np.float32)
    both[:, 1:] = logits
    return both


def top_classes(probabilities: Float64s, count: int | None) -> tuple[Int64s, Float64s]:
    """Return each row's `count` likeliest classes, or all, and their probabilities.

    Of equally likely classes, the first comes first.
    """
    if count == 1:
        best = probabilities.argmax(axis=1)[:, None]
    else:
        best = np.argsort(-probabilities, axis=1, kind="stable")[:, :count]
    return best, probabilities[np.arange(len(best))[:, None], best]


def agreement_rate(first: Array, second: Array) -> float:
    """Return the share of rows on which two results of `choose` agree."""
    return float((first == second).reshape(len(first), -1).all(axis=1).mean())


def find_class(classes: Array, label: object) -> int:
    """Return the number of the class that a user names: exactly, as text, or in any letter case."""
    names = [str(name) for name in classes]
    for matches in (
        [name == label for name in classes.tolist()],
        [name == str(label) for name in names],
        [name.strip().casefold() == str(label).strip().casefold() for name in names],
    ):
        if matches.count(True) == 1:
            return matches.index(True)
    raise TamisError(f"There is no class {quoted([label])}. The classes are {quoted(names)}.")


def check_probability(name: str, value: object) -> float:
    """Return the value of the option `name` if it is a probability, and raise an error if not."""
    if not isinstance(value, int | float | np.integer | np.floating) or not 0 <= value <= 1:
        raise TamisError(f"The {name} is {value!r}. Give a probability from 0 to 1.")
    return float(value)


def resolve_class_weights(
    class_weight: str | Mapping[Any, float] | None, targets: Targets, weights: Float32s
) -> Float64s | None:
    """Return a weight for each class, from "balanced" or from a mapping for some classes."""
    if class_weight is None:
        return None
    if isinstance(class_weight, Mapping):
        result = np.ones(targets.classes.size)
        for label, weight in class_weight.items():
            result[find_class(targets.classes, label)] = weight
        if not (np.isfinite(result).all() and result.min() >= 0 and result.max() > 0):
            raise TamisError("Class weights must be numbers from 0 up, and not all 0.")
        return result
    class_totals = targets.totals(weights)
    total = weights.sum(dtype=np.float64)
    # Each class is brought to the weight of its negative rows, or else to that of the mean class.
    goals = total - class_totals if targets.multi_label else total / class_totals.size
    is_usable = (class_totals > 0) & (goals > 0)
    return np.where(is_usable, goals / np.where(is_usable, class_totals, 1), 1)
