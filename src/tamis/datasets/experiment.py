"""What `compare`, `curve`, `ablate` and `tune` share: data, splits, a metric and trials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from tamis.datasets.training_data import Dataset, open_dataset
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation.metrics import Metric, Predicted, metric_named
from tamis.evaluation.significance import Estimate, Estimator
from tamis.evaluation.splits import Labelled, Splitting, Validation, on_other_rows, split_rows
from tamis.evaluation.trials import Candidate, Trial, Trials
from tamis.model.presets import RECIPES
from tamis.model.targets import is_imbalanced, rarer_class
from tamis.native.arrays import Float64s, Int64s
from tamis.options.unused import among, refuse
from tamis.progress import Progress

_T = TypeVar("_T")


@dataclass(frozen=True)
class Experiment:
    dataset: Dataset
    trials: Trials
    validation: Validation
    metric: Metric
    notes: list[str]
    progress: Progress

    @cached_property
    def estimator(self) -> Estimator:
        return Estimator(self.validation.splits)

    @property
    def shortcut(self) -> dict[str, Any]:
        """Changes that save time and cannot change the metric."""
        return {} if self.metric.decides else {"threshold": None}

    def parts(self, predicted: Predicted) -> Float64s:
        return self.estimator.parts(self.metric, predicted)

    def run(
        self, task: str, candidates: Sequence[Candidate], measure: Callable[[Trial], _T]
    ) -> list[list[_T] | TamisError]:
        self.progress(task, 0.0)
        done = partial(self.progress, task)
        return list(self.trials.run(candidates, self.validation.splits, measure, done))

    def estimates(
        self, task: str, changes: Sequence[dict[str, Any]]
    ) -> list[Estimate | TamisError]:
        """The metric on unseen rows, for the base model with each set of changes."""
        candidates = [Candidate(change | self.shortcut) for change in changes]
        results = self.run(task, candidates, lambda trial: self.parts(trial.test))
        return [one if isinstance(one, TamisError) else self.estimate(one) for one in results]

    def estimate(self, parts: Sequence[Float64s]) -> Estimate:
        estimate = self.estimator.estimate(parts)
        if np.isnan(estimate.mean):
            raise TamisError(
                f"{self.metric.title} needs rows with and without a class, and the scored rows "
                "lack those. Choose another --metric, or split another way."
            )
        return estimate

    def survivors(
        self, names: Sequence[str], results: Sequence[_T | TamisError]
    ) -> list[tuple[int, _T]]:
        """The places and results of what could be fitted. The rest is noted, if not all."""
        kept = [(at, one) for at, one in enumerate(results) if not isinstance(one, TamisError)]
        for name, result in zip(names, results, strict=True):
            if isinstance(result, TamisError):
                if not kept:
                    raise result
                self.notes.append(f"Left out {name}. {result}")
        return kept

    def describe(self) -> str:
        return f"{self.dataset.describe()} Scored on {self.validation.description}."

    def facts(self) -> dict[str, Any]:
        rows, validation = self.dataset.sheet.rows.frame.height, self.validation
        splits = {"validation": validation.description, "splits": len(validation.splits)}
        return {"metric": self.metric.name, "rows": rows, **splits}


def open_experiment(
    data: Any,
    dev: Any,
    metric: str | None,
    options: dict[str, Any],
    progress: Progress,
    varied: Sequence[str] = (),
) -> Experiment:
    named = None if metric is None else metric_named(metric)
    if dev is not None:
        # A curve over sizes takes the latest rows.
        refuse_splitting(options, "with --dev", but=["time", "date_order"] * ("size" in varied))
    dataset = open_dataset(data, options, progress, splits=dev is None, others=[dev], varied=varied)
    return experiment_on(dataset, dev, named, progress)


def experiment_on(
    dataset: Dataset,
    dev: Any,
    metric: Metric | None,
    progress: Progress,
    among: Int64s | None = None,
) -> Experiment:
    rows, notes = dataset.sheet.rows, list(dataset.sheet.notes)
    if dev is None:
        validation = split_rows(rows, dataset.splitting, dataset.model.seed, among)
    else:
        other = dataset.open_other(dev)
        seen = np.arange(rows.frame.height) if among is None else among
        if rows.times is not None:
            seen = seen[np.nan_to_num(rows.times[seen], nan=-np.inf).argsort(kind="stable")]
        validation, notes = on_other_rows(seen, other.rows, "dev"), notes + other.notes
    if dev is None:
        notes += _untrained_classes(rows, validation)
    metric = metric or usual_metric(dataset)
    trials = trials_on(dataset, about_one_class=metric.name.startswith(_ABOUT_ONE_CLASS))
    return Experiment(dataset, trials, validation, metric, notes + validation.notes, progress)


def _untrained_classes(rows: Labelled, validation: Validation) -> list[str]:
    """A note on the scored labels that their split's training rows lack."""
    counts = np.zeros(rows.targets.classes.size)
    for split in validation.splits:
        trained = rows.targets.take(split.seen).totals() > 0
        counts += rows.targets.take(np.asarray(split.unseen)).totals() * ~trained
    if not counts.any():
        return []
    return [
        f"Unknown classes: {quoted(rows.targets.classes[counts > 0], 5)} had no training row for "
        f"{counted(int(counts.sum()), 'scored label')}. Accuracy counts those as wrong, and "
        "macro F1 and log loss leave them out."
    ]


_ABOUT_ONE_CLASS = ("precision", "recall", "f1", "average_precision", "caught")


def trials_on(dataset: Dataset, dev: Any = None, *, about_one_class: bool = False) -> Trials:
    """The class of interest must not flip from split to split."""
    model, rows, decision = dataset.model, dataset.sheet.rows, dataset.expected.decision
    positive = decision.positive
    if positive is None and rows.targets.two_way and about_one_class:
        positive = rarer_class(rows.targets)
    pinned = {} if positive is None else {"positive": decision.classes[positive]}
    return Trials(type(model)(**model.get_params() | pinned), rows, dataset.corpus, dev)


def usual_metric(dataset: Dataset) -> Metric:
    targets = dataset.sheet.rows.targets
    name = "micro_f1" if targets.multi_label else "auc" if is_imbalanced(targets) else "accuracy"
    return metric_named(name)


def refuse_splitting(options: dict[str, Any], where: str, but: Sequence[str] = ()) -> None:
    """For a command that makes no splits, or uses only the options `but`."""
    given = among(options, *(one.name for one in fields(Splitting) if one.name not in but))
    given["no_stratify"] = given.pop("stratify", None) is False
    refuse(given, where)


def with_learner_for(settings: Sequence[str], options: dict[str, Any]) -> list[str]:
    """If no model was named and the default lacks one of `settings`, name one that has them all.

    Returns the note to that effect.
    """
    if options.get("learner") is None and "preset" not in options:
        wanted = [s for s in (*settings, *options) if any(r.takes(s) for r in RECIPES.values())]
        usual = "balanced"
        fitting = [name for name in (usual, *RECIPES) if all(map(RECIPES[name].takes, wanted))]
        if fitting and fitting[0] != usual:
            options["learner"] = fitting[0]
            lacking = next(name for name in wanted if not RECIPES[usual].takes(name))
            return [f"Used the learner {fitting[0]}, since {usual} has no setting {lacking}."]
    return []
