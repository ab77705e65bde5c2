"""What a learner is given: rows to train on, and folds whose rows it must score unseen."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from tamis.data.folds import group_duplicates, stratified_folds
from tamis.learners.maxent import Examples
from tamis.model.calibration import MIN_CALIBRATION_ROWS
from tamis.model.targets import Targets, is_imbalanced
from tamis.model.training.views import View
from tamis.native.arrays import Array, Bools, Float32s, Float64s, Int64s, UInt64s
from tamis.native.simd import LANES
from tamis.native.sparse import CSRMatrix

if TYPE_CHECKING:
    from tamis.model.training.job import DevSet

Need: TypeAlias = Literal["calibration", "threshold", "every row"]
"""What held-out scores are wanted for."""

_FEWEST_FOLDS, MAX_FOLDS = 5, 10
# A class with fewer distinct rows always stays in training: folds would tell little about it.
_FEWEST_ROWS_OF_A_CLASS = 2
_ENOUGH_RARE_ROWS = 300
_MOST_HELD_OUT_SCORES = 4_000_000
_NEVER = MAX_FOLDS


@dataclass(frozen=True)
class Run:
    """What one fit is asked for, beyond its recipe."""

    seed: int
    threads: int | None
    need: Need
    class_weights: Float64s | None
    dev: DevSet | None
    record: bool
    folds: int | None
    descriptions: Mapping[Any, str] | None
    done: Callable[[float], None]
    """Told what share of a slow fit is done."""


@dataclass(frozen=True)
class Plan:
    folds: Int64s
    """Each row's fold."""
    count: int
    """Folds 0 to count - 1 are each left out once."""
    held_out: Int64s
    """The rows that get a held-out score."""
    enough: bool
    """Whether there are enough distinct rows to calibrate on."""
    fingerprints: UInt64s
    """Those of the distinct rows, in rising order."""
    sources: Int64s | None = None
    """Each row's place among those. Without it, all rows count as distinct."""


def plan_folds(
    fingerprints: UInt64s,
    targets: Targets,
    wanted_rows: int,
    need: Need,
    seed: int,
    *,
    lanes: bool,
    total: int | None = None,
) -> Plan:
    """Leave out enough folds to score `wanted_rows`, and more where `lanes` are spare.

    Where folds are dear, asking for one row gives one fold.
    """
    outputs = targets.output_classes.size
    groups, firsts = group_duplicates(fingerprints)
    distinct = targets.take(firsts)
    total = total or min(max(LANES // outputs - 1 if lanes else 0, _FEWEST_FOLDS), MAX_FOLDS)
    folds = stratified_folds(distinct.strata(), total, seed)
    common = distinct.totals() >= _FEWEST_ROWS_OF_A_CLASS
    if not targets.multi_label and need != "every row":
        folds[~common[distinct.codes]] = _NEVER
    usable = int(np.count_nonzero(folds != _NEVER))
    enough = usable >= MIN_CALIBRATION_ROWS and common.sum() >= (1 if targets.multi_label else 2)
    count = needed = -(-wanted_rows * total // max(usable, 1))
    if lanes:
        count = -(-(1 + needed) * outputs // LANES) * LANES // outputs - 1
        if not is_imbalanced(distinct):
            # A threshold needs every rare row that it can get. A blend gains little from more.
            count = min(count, 2 * needed)
    elif need == "threshold" and wanted_rows != 1:
        rarest = distinct.totals().min() if distinct.is_binary else 0
        count = max(needed, -(-_ENOUGH_RARE_ROWS * total // max(int(rarest), 1)))
    count = total if need == "every row" else min(count, total) * enough
    if distinct.provisional is not None:
        # Only labels that somebody has read can calibrate.
        read = distinct.take(~distinct.provisional)
        enough &= len(read.codes) >= MIN_CALIBRATION_ROWS and np.count_nonzero(read.totals()) > 1
    folds = folds[groups]
    held_out = (folds < count).nonzero()[0]
    if need != "every row":
        held_out = held_out[:: held_out.size * outputs // _MOST_HELD_OUT_SCORES + 1]
    return Plan(folds, int(count), held_out, bool(enough), fingerprints[firsts], groups)


@dataclass(frozen=True)
class Task:
    views: dict[str, View]
    targets: Targets
    weights: Float32s
    folds: tuple[Int64s, ...]
    """Each training row's fold and, where rows are made from two, the fold of the second."""
    count: int
    held_out: dict[str, CSRMatrix]
    held_out_folds: Int64s
    sources: Int64s
    """Equal for duplicates, and for a row and those that are made from it, which come later."""
    vectors: Float32s | None = None
    held_out_vectors: Float32s | None = None

    def take(self, indices: Array) -> Task:
        """With only these training rows."""
        return replace(
            self,
            views={name: View(rows.take(indices), n) for name, (rows, n) in self.views.items()},
            targets=self.targets.take(indices),
            weights=self.weights[indices],
            sources=self.sources[indices],
            vectors=None if self.vectors is None else self.vectors[indices],
            folds=tuple(folds[indices] for folds in self.folds),
        )

    def outside(self, fold: int) -> Bools:
        """Which training rows owe nothing to this fold."""
        return np.asarray(np.all([folds != fold for folds in self.folds], axis=0))

    def examples(self, without: int = -1, *, softmax: bool = True) -> Examples:
        """The training rows of the view "terms", with one fold left out or none."""
        kept = self.outside(without)
        task = self if kept.all() else self.take(kept.nonzero()[0])
        return examples_of(task.views["terms"], task.targets, task.weights, softmax=softmax)

    def held_out_scores(self, score: Callable[[int, CSRMatrix], Float32s]) -> Float32s:
        """(outputs, held-out rows), given what scores a fold's rows without having seen them."""
        scores = np.empty((self.targets.output_classes.size, self.held_out_folds.size), np.float32)
        for fold in range(self.count):
            if (places := (self.held_out_folds == fold).nonzero()[0]).size:
                scores[:, places] = score(fold, self.held_out["terms"].take(places)).T
        return scores


def make_task(
    views: dict[str, View],
    targets: Targets,
    weights: Float32s,
    plan: Plan,
    vectors: Float32s | None,
) -> Task:
    everything = plan.held_out.size == weights.size
    held_out = {
        name: view.rows if everything else view.rows.take(plan.held_out)
        for name, view in views.items()
    }
    unseen = held_out, plan.folds[plan.held_out]
    meaning = (None, None) if vectors is None else (vectors, vectors[plan.held_out])
    sources = np.arange(weights.size) if plan.sources is None else plan.sources
    return Task(views, targets, weights, (plan.folds,), plan.count, *unseen, sources, *meaning)


def examples_of(view: View, targets: Targets, weights: Float32s, *, softmax: bool) -> Examples:
    exclusive = softmax and targets.is_multiclass
    return Examples(*view, targets.marks(), targets.output_classes.size, exclusive, weights)
