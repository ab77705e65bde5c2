"""From log-odds to probabilities and to answers.

Class weights and thresholds act here, after calibration. So probabilities stay true to the data,
and calibration cannot undo what the user asked for.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tamis.errors import TamisError, quoted
from tamis.model.calibration import bend, best_threshold, logit, sigmoid
from tamis.model.targets import Form, Targets
from tamis.native.arrays import Array, Float32s, Float64s, Int64s, softmax

_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Decision:
    classes: Array
    form: Form
    class_weights: Float64s | None = None
    """What a right answer on each class is worth."""
    positive: int | None = None
    """The number of the class of interest."""
    threshold: float | None = None
    """The probability from which the positive class, or any class of several, is the answer."""
    slopes: Float64s | None = None
    """How log-odds are bent before they become probabilities."""

    @property
    def max_batch_rows(self) -> int:
        """A batch is cut to this, so that its table of probabilities stays small."""
        return max(_MOST_CELLS // self.classes.size, 1)

    @property
    def multi_label(self) -> bool:
        return self.form != "single"

    def with_overrides(self, positive: object, threshold: object) -> Decision:
        """With another positive class (by its label) or threshold, where they are not None."""
        number = self.positive if positive is None else find_class(self.classes, positive)
        if threshold is not None:
            if number is None and not self.multi_label:
                raise TamisError(
                    "A threshold needs a class to apply to. "
                    f"Name one of {quoted(self.classes, 4)} with --positive."
                )
            return replace(
                self, positive=number, threshold=check_probability("threshold", threshold)
            )
        if number == self.positive or self.threshold is None or self.multi_label:
            return replace(self, positive=number)
        # Asking about the other of two classes must not change the answers.
        mirrored = 1 - self.threshold if self.classes.size == 2 else None
        return replace(self, positive=number, threshold=mirrored)

    def tuned(
        self, goal: str, logits: Float32s, held_out: Int64s, targets: Targets, weights: Float32s
    ) -> Decision:
        """With the threshold that best meets `goal` on the `held_out` rows and their `logits`."""
        classes = targets.output_classes if self.multi_label else np.array([self.positive])
        truth = targets.indicators(classes)
        if not truth[held_out].any():
            # With nothing to measure, go halfway in log-odds from even odds to the class's share.
            if targets.sample is not None:
                weights = targets.sample + np.float32(1 / weights.size)
            share = np.average(truth.mean(axis=1), weights=weights)
            return replace(self, threshold=float(sigmoid(np.array(logit(share) / 2))))
        shares = self.probabilities(logits)[:, classes].ravel()
        repeated = np.repeat(weights[held_out], classes.size)
        return replace(
            self, threshold=best_threshold(shares, truth[held_out].ravel(), repeated, goal)
        )

    def probabilities(self, logits: Float32s) -> Float64s:
        """(rows, classes)"""
        return sigmoid(logits) if self.multi_label else softmax(self._per_class(self._bent(logits)))

    def choose(self, logits: Float32s) -> Array:
        """Each row's class number or, for multi-label data, a table of booleans."""
        # The bend keeps the order of classes, so it matters here only if they are weighted.
        scores = logits if self.class_weights is None else self._bent(logits)
        scores = scores if self.multi_label else self._per_class(scores)
        if self.multi_label and self.threshold is not None:
            return np.asarray(scores >= logit(self.threshold))
        if self.class_weights is not None:
            with np.errstate(divide="ignore"):
                scores = scores + np.log(self.class_weights)
        if self.multi_label:
            return np.asarray(scores >= 0)
        if self.threshold is None:
            return np.asarray(scores.argmax(axis=1))
        others = np.where(np.arange(self.classes.size) == self.positive, -np.inf, scores)
        reached = self.probabilities(logits)[:, self.positive] >= self.threshold
        return np.where(reached, np.asarray(self.positive), others.argmax(axis=1))

    def label_values(self, chosen: Array) -> list[Any]:
        """Each row's label or list of labels, as plain values."""
        if self.multi_label:
            return [self.classes[row].tolist() for row in chosen]
        return list(self.classes[chosen].tolist())

    def labels(self, chosen: Array) -> Any:
        """Answers in the form that the training labels had."""
        if self.form == "lists":
            return self.label_values(chosen)
        return chosen.astype(np.int64) if self.form == "matrix" else self.classes[chosen]

    def confidence(self, probabilities: Float64s, chosen: Array) -> Float64s:
        """The probability that each answer is right; for multi-label data, the whole answer."""
        if self.multi_label:
            return np.asarray(np.where(chosen, probabilities, 1 - probabilities).prod(axis=1))
        return probabilities[np.arange(chosen.size), chosen]

    def _bent(self, logits: Float32s) -> Array:
        return logits if self.slopes is None else bend(logits, self.slopes)

    def _per_class(self, logits: Array) -> Array:
        if logits.shape[1] > 1:
            return logits
        both = np.zeros((len(logits), 2), np.float32)
        both[:, 1:] = logits
        return both


def top_classes(shares: Float64s, count: int | None) -> tuple[Int64s, Float64s]:
    """Each row's `count` likeliest classes, or all, and their shares. Of equals, the first wins."""
    if count == 1:
        best = shares.argmax(axis=1)[:, None]
    else:
        best = np.argsort(-shares, axis=1, kind="stable")[:, :count]
    return best, shares[np.arange(len(best))[:, None], best]


def agreement_rate(ours: Array, theirs: Array) -> float:
    """The share of rows on which two results of `choose` agree."""
    return float((ours == theirs).reshape(len(ours), -1).all(axis=1).mean())


def find_class(classes: Array, label: object) -> int:
    """Find a class as a user names it: exactly, else as text, else in any letter case."""
    names = [str(name) for name in classes]
    for found in (
        [name == label for name in classes.tolist()],
        [name == str(label) for name in names],
        [name.strip().casefold() == str(label).strip().casefold() for name in names],
    ):
        if sum(found) == 1:
            return found.index(True)
    raise TamisError(f"There is no class {quoted([label])}. The classes are {quoted(names)}.")


def check_probability(name: str, value: object) -> float:
    if not isinstance(value, int | float | np.floating) or not 0 <= value <= 1:
        raise TamisError(f"The {name} is {value!r}. Give a probability from 0 to 1.")
    return float(value)


def resolve_class_weights(
    wanted: str | Mapping[Any, float] | None, targets: Targets, weights: Float32s
) -> Float64s | None:
    """Class weights as scikit-learn takes them: "balanced", or a weight for some classes."""
    if wanted is None:
        return None
    if isinstance(wanted, Mapping):
        result = np.ones(targets.classes.size)
        for label, weight in wanted.items():
            result[find_class(targets.classes, label)] = weight
        if not (np.isfinite(result).all() and result.min() >= 0 and result.max() > 0):
            raise TamisError("Class weights must be numbers from 0 up, and not all 0.")
        return result
    if wanted != "balanced":
        raise TamisError(f'class_weight is {wanted!r}. Give "balanced" or a weight for each class.')
    totals, everything = targets.totals(weights), weights.sum(dtype=np.float64)
    against = everything - totals if targets.multi_label else everything / totals.size
    usable = (totals > 0) & (against > 0)
    return np.where(usable, against / np.where(usable, totals, 1), 1)
