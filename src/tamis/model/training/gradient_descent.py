"""Train `maxent` and `logistic`, whose probabilities are their own and need no calibration."""

from dataclasses import fields, replace

import numpy as np

from tamis.data.folds import group_duplicates, stratified_order
from tamis.errors import TamisError
from tamis.learners.optimisers import Monitor, Optimiser, optimise
from tamis.model.decision import Decision
from tamis.model.presets import Preset
from tamis.model.targets import Targets
from tamis.model.training.job import DevSet
from tamis.model.training.task import Task
from tamis.model.training.views import Views
from tamis.native.arrays import Float32s, Float64s, UInt64s
from tamis.native.sparse import CSRMatrix
from tamis.native.threads import map_in_order

_FEWEST_ROWS_TO_STOP_ON = 5
_LEAST_CLASS_WEIGHT = 1e-6


def optimiser_of(recipe: Preset) -> Optimiser:
    return Optimiser(**{field.name: recipe.settings[field.name] for field in fields(Optimiser)})


def set_aside(
    task: Task, views: Views, fingerprints: UInt64s, recipe: Preset, seed: int, dev: DevSet | None
) -> tuple[Task, Monitor]:
    """The task without the rows to stop on, and what watches those or the dev rows."""
    share = recipe.settings["early_stopping"]
    if dev is not None and (dev.stops or not share):
        rows = views.layout.rows(dev.documents)
        return task, _watching(rows, dev.targets, task.targets, dev.stops)
    if not share:
        return task, Monitor()
    groups, firsts = group_duplicates(fingerprints)
    if (count := int(share * firsts.size)) < _FEWEST_ROWS_TO_STOP_ON:
        raise TamisError(
            f"{share:.0%} of {firsts.size:,} distinct rows is too few to stop early on. "
            "Give a larger share, or train without early stopping."
        )
    aside = np.isin(groups, stratified_order(task.targets.take(firsts).strata(), seed)[-count:])
    watched = task.take(aside.nonzero()[0])
    monitor = _watching(watched.views["terms"].rows, watched.targets, task.targets, True)
    return task.take((~aside).nonzero()[0]), monitor


def train(
    task: Task,
    recipe: Preset,
    seed: int,
    threads: int | None,
    monitor: Monitor,
    class_weights: Float64s | None,
    resampling_ratio: Float64s | None,
) -> tuple[Float32s, Float32s]:
    """Parameters (width + 1, outputs) with the bias last, and the held-out rows' log-odds.

    Class weights weigh the loss. What they and resampling add to a class's log-odds is then taken
    off its bias, so that probabilities stay true to the data. The decision adds it back.
    """
    factors = row_factors(task.targets, task.weights, class_weights)
    if class_weights is not None and not task.targets.multi_label:
        task = replace(task, weights=task.weights * factors[task.targets.codes])
    shift = bias_shift(
        task.targets, factors if resampling_ratio is None else factors * resampling_ratio
    )
    if (score := monitor.dev) is not None and shift.any():
        monitor.dev = lambda parameters: score(np.vstack([parameters[:-1], parameters[-1] - shift]))

    def fit(without: int) -> Float32s:
        watching = monitor if without < 0 else Monitor()
        if without >= 0 and monitor.stops:
            watching = Monitor(dev=monitor.dev, stops=True)
        examples = task.examples(without, softmax=recipe.name == "maxent")
        parameters = optimise(examples, optimiser_of(recipe), seed, watching)
        parameters[-1] -= shift
        return parameters

    whole, *folds = map_in_order(fit, range(-1, task.count), threads)
    return whole, task.held_out_scores(lambda fold, rows: _logits(rows, folds[fold])).T


def row_factors(targets: Targets, weights: Float32s, class_weights: Float64s | None) -> Float32s:
    """Class weights under which rows still average 1. Several labels to a row have none."""
    if class_weights is None or targets.multi_label:
        return np.ones(targets.classes.size, np.float32)
    factors = np.maximum(class_weights / class_weights.max(), _LEAST_CLASS_WEIGHT)
    return np.asarray(factors / np.average(factors[targets.codes], weights=weights), np.float32)


def bias_shift(targets: Targets, factors: Float32s | Float64s) -> Float32s:
    logs: Float32s = np.log(factors).astype(np.float32)
    return np.asarray(np.diff(logs) if targets.is_binary else logs)


def _logits(rows: CSRMatrix, parameters: Float32s) -> Float32s:
    return np.asarray(rows.matmul(parameters[:-1]) + parameters[-1])


def _watching(rows: CSRMatrix, truth: Targets, trained: Targets, stops: bool) -> Monitor:
    decision, known = Decision(trained.classes, trained.form), trained.classes.size
    actual = truth.indicators(np.arange(known))

    def score(parameters: Float32s) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            logits = _logits(rows, parameters)
            shares, chosen = decision.probabilities(logits), decision.choose(logits)
            if trained.multi_label:
                chances, right = np.where(actual, shares, 1 - shares), (chosen == actual).all(1)
            else:
                chances, right = shares[actual], chosen == truth.codes
            return float(-np.log(np.maximum(chances, 1e-15)).mean()), float(right.mean())

    return Monitor(dev=score, stops=stops)
