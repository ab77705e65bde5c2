"""Part labelled rows into those to train on and those to score, in each way that users ask for."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tamis.data.cells import value_as_text
from tamis.data.folds import (
    group_duplicates,
    stratified_folds,
    stratified_group_folds,
    stratified_order,
)
from tamis.errors import TamisError, counted, quoted, shortened
from tamis.evaluation.metrics import EvalPredictions, make_eval_predictions
from tamis.model.fitted import FittedModel
from tamis.model.targets import Targets
from tamis.native.arrays import Array, Bools, Float32s, Float64s, Int64s
from tamis.options.values import number, parsed, whole

DEFAULT_FOLDS = 5
_MOST_SPLITS, _MOST_CHARACTERS_SHOWN = 1_000, 300


@dataclass(frozen=True)
class LabelledRows:
    frame: pl.DataFrame
    """The fields."""
    targets: Targets
    weights: Float32s
    row_numbers: Int64s
    """Each row's place in its file, from 0."""
    duplicates: Int64s
    groups: Int64s
    """Equal for rows that must stay on one side of a split."""
    times: Float64s | None = None
    copies: Bools | None = None
    """Which rows were made from another. They are never scored."""

    def take(self, rows: Array) -> LabelledRows:
        return LabelledRows(
            self.frame[rows],
            self.targets.take(rows),
            self.weights[rows],
            self.row_numbers[rows],
            self.duplicates[rows],
            self.groups[rows],
            None if self.times is None else self.times[rows],
            None if self.copies is None else self.copies[rows],
        )

    def predict_with(self, model: FittedModel) -> EvalPredictions:
        logits = model.logits(self.frame)
        return make_eval_predictions(
            model.decision, logits, self.targets, self.duplicates, self.groups
        )

    def text(self, row: int) -> str:
        """The start of a row's fields, to show."""
        cells = (value_as_text(cell) or "" for cell in self.frame.row(row))
        return shortened(" | ".join(filter(None, cells)), _MOST_CHARACTERS_SHOWN)


@dataclass(frozen=True)
class Splitting:
    """The options that say how to split. See `tamis.compare`."""

    folds: int | None = None
    repeats: int | None = None
    holdout: float | None = None
    stratify: bool = True
    group: str | None = None
    time: str | None = None
    date_order: str | None = None

    def checked(self) -> Splitting:
        if self.folds is not None and self.holdout is not None:
            raise TamisError("Both folds and a holdout share were given. Give one.")
        if self.time is not None and self.repeats not in (None, 1):
            raise TamisError("A split by time is the same in every repeat. Leave out --repeats.")
        folds = parsed("folds", self.folds, whole(2, _MOST_SPLITS))
        return replace(
            self,
            folds=folds,
            repeats=parsed(
                "repeats", self.repeats, whole(1, _MOST_SPLITS // (folds or DEFAULT_FOLDS))
            ),
            holdout=parsed("holdout", self.holdout, number(0.01, 0.99)),
        )


@dataclass(frozen=True)
class Split:
    train: Int64s
    test: Int64s | LabelledRows
    """Places among the same rows, or the rows of another file."""


@dataclass(frozen=True)
class Validation:
    splits: list[Split]
    description: str
    """Such as "5 stratified folds"."""
    notes: list[str]


def split_with_eval_rows(seen: Int64s, rows: LabelledRows, name: str) -> Validation:
    return Validation([Split(seen, rows)], counted(rows.frame.height, f"{name} row"), [])


def split_rows(
    data: LabelledRows,
    how: Splitting,
    seed: int,
    among: Int64s | None = None,
    *,
    adjust: bool = True,
) -> Validation:
    """Splits of all rows, or of those `among`. Duplicates and groups never straddle one.

    With `adjust`, there are fewer folds than asked for if each could not be scored on its own.
    Of a project's rows, only those of its random sample are scored.
    """
    require_sample(data.targets)
    among = np.arange(data.frame.height) if among is None else among
    if data.times is not None:
        found = _by_time(data, how, among)
    else:
        found = _at_random(data, how, seed, among, adjust)
    sample = data.targets.sample
    if sample is None and data.copies is None:
        return found
    scored = np.ones(data.frame.height, bool) if sample is None else sample
    if data.copies is not None:
        scored = scored & ~data.copies
    only = "the original rows" if sample is None else "the random sample"
    splits = []
    for split in found.splits:
        unseen = np.asarray(split.test)
        if scored[unseen].any():
            splits.append(Split(split.train, unseen[scored[unseen]]))
    if not splits:
        raise TamisError("Every row is marked as a copy, so none can be scored. Add the originals.")
    return Validation(splits, f"{found.description}, on {only} alone", found.notes)


def require_sample(targets: Targets) -> None:
    if shortfall := targets.sample_shortfall():
        raise TamisError(
            f"Quality is unknown: the project's random sample {shortfall}. Label more, or draw "
            "more at random with tamis label --random-share 0.5."
        )


def _at_random(
    data: LabelledRows, how: Splitting, seed: int, among: Int64s, adjust: bool
) -> Validation:
    groups, firsts = group_duplicates(data.groups[among].astype(np.uint64))
    targets, notes = data.targets.take(among), list[str]()
    strata = targets.strata() if how.stratify else np.zeros(among.size, np.int64)
    strata = strata if targets.sample is None else 2 * strata + targets.sample
    unit = "distinct row" if how.group is None else "group"
    count = _possible_folds(targets, groups, how, unit, notes)
    count, notes = (count, notes) if adjust else (how.folds or DEFAULT_FOLDS, [])
    splits = []
    for repeat in range(how.repeats or 1):
        if how.holdout:
            order = stratified_order(strata[firsts], seed + repeat)
            reached = np.bincount(groups)[order].cumsum() / among.size
            cut = np.clip(np.abs(reached - (1 - how.holdout)).argmin() + 1, 1, order.size - 1)
            tests = [np.isin(groups, order[cut:])]
        elif how.group is None:
            tests = list(
                stratified_folds(strata[firsts], count, seed + repeat)[groups] == np.c_[:count]
            )
        else:
            tests = list(
                stratified_group_folds(groups, strata, count, seed + repeat) == np.c_[:count]
            )
        splits += [Split(among[~test], among[test]) for test in tests]
    kind = "stratified " if how.stratify and how.group is None else ""
    text = f"a {kind}holdout of {how.holdout:.0%}" if how.holdout else f"{count} {kind}folds"
    text += "" if how.group is None else f" grouped by {quoted([how.group])}"
    text += f", repeated {how.repeats} times" if (how.repeats or 1) > 1 else ""
    return Validation(splits, text, notes)


def _possible_folds(
    targets: Targets, groups: Int64s, how: Splitting, unit: str, notes: list[str]
) -> int:
    """The folds that were asked for, or fewer with a note if each could not be scored."""
    count, total = 2 if how.holdout else how.folds or DEFAULT_FOLDS, int(groups.max()) + 1
    width = targets.classes.size
    rows, classes = targets.codes.nonzero() if targets.multi_label else (slice(None), targets.codes)
    sizes = np.bincount(np.unique(groups[rows] * width + classes) % width, minlength=width)
    # A fold cannot be scored without two classes on each side.
    limiting = sizes.argsort(kind="stable")[-1 if targets.multi_label else -2]
    most, name = int(sizes[limiting]), quoted([targets.classes[limiting]])
    if most < 2:
        cause = f"{name} has only {counted(most, unit)}" if total > 1 else f"There is one {unit}"
        raise TamisError(f"{cause}, so none can be held out. Add more, or give --dev FILE.")
    if count > most:
        notes.append(f"Used {most} folds, not {count}: {name} has only {counted(most, unit)}.")
        count = most
    if (small := targets.classes[(sizes > 0) & (sizes < count)]).size:
        notes.append(
            f"{quoted(small, 5)} {'has' if small.size == 1 else 'have'} fewer than "
            f"{counted(count, unit)}, so some folds score none of those."
        )
    return count


def _by_time(data: LabelledRows, how: Splitting, among: Int64s) -> Validation:
    """The latest half of the rows is cut into folds, each scored by a model of all earlier rows."""
    assert data.times is not None
    notes, column = [], quoted([how.time])
    if undated := int(np.isnan(data.times[among]).sum()):
        notes.append(f"Left {counted(undated, 'row')} with an empty {column} out of the splits.")
    order = among[data.times[among].argsort(kind="stable")][: among.size - undated]
    # Rows of the same moment stay on one side.
    changes = np.diff(data.times[order]).nonzero()[0] + 1
    if not changes.size:
        raise TamisError(f"No row is later than another in {column}. Name another --time column.")
    count = 1 if how.holdout else how.folds or DEFAULT_FOLDS
    wanted = order.size * np.linspace(1 - (how.holdout or 0.5), 1, count, endpoint=False)
    cuts = sorted({int(changes[np.abs(changes - place).argmin()]) for place in wanted})
    splits, repeats = [], 0
    for start, stop in zip(cuts, [*cuts[1:], order.size], strict=True):
        seen, later = order[:start], order[start:stop]
        unseen = later[~np.isin(data.groups[later], data.groups[seen])]
        repeats += later.size - unseen.size
        splits += [Split(seen, unseen)] if unseen.size else []
    known = "text" if how.group is None else "text or group"
    if not splits:
        raise TamisError(f"Every later row has the {known} of an earlier one. Split another way.")
    if repeats:
        notes.append(f"Did not score {counted(repeats, 'row')} with the {known} of an earlier one.")
    if len(splits) < count:
        notes.append(f"Used {counted(len(splits), 'fold')}, not {count}: too few times differ.")
    text = f"the latest {how.holdout:.0%}" if how.holdout else counted(len(splits), "fold")
    return Validation(splits, f"{text} by {column}", notes)
