"""What `compare`, `curve`, `ablate` and `tune` share: data, splits, a metric and trials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from tamis.datasets.training_data import Dataset, open_dataset
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation.metrics import EvalPredictions, Metric, get_metric
from tamis.evaluation.significance import Estimate, Estimator
from tamis.evaluation.splits import (
    LabelledRows,
    Splitting,
    Validation,
    split_rows,
    split_with_eval_rows,
)
from tamis.evaluation.trials import Candidate, Trial, Trials
from tamis.model.presets import REGISTRY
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
    def fast_overrides(self) -> dict[str, Any]:
        """Changes that save time and cannot change the metric."""
        return {} if self.metric.decides else {"threshold": None}

    def measure(self, predicted: EvalPredictions) -> Float64s:
        return self.estimator.parts(self.metric, predicted)

    def run(
        self, task: str, candidates: Sequence[Candidate], measure: Callable[[Trial], _T]
    ) -> list[list[_T] | TamisError]:
        self.progress(task, 0.0)
        done = partial(self.progress, task)
        return list(self.trials.run(candidates, self.validation.splits, measure, done))

    def estimate_variants(
        self, task: str, changes: Sequence[dict[str, Any]]
    ) -> list[Estimate | TamisError]:
        """The metric on unseen rows, for the base model with each set of changes."""
        candidates = [Candidate(change | self.fast_overrides) for change in changes]
        results = self.run(task, candidates, lambda trial: self.measure(trial.test))
        return [one if isinstance(one, TamisError) else self.estimate(one) for one in results]

    def estimate(self, parts: Sequence[Float64s]) -> Estimate:
        estimate = self.estimator.estimate(parts)
        if np.isnan(estimate.mean):
            raise TamisError(
                f"{self.metric.title} needs rows with and without a class, and the scored rows "
                "lack those. Choose another --metric, or split another way."
            )
        return estimate

    def drop_failed(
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

    def to_dict(self) -> dict[str, Any]:
        rows, validation = self.dataset.labelled.rows.frame.height, self.validation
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
    named = None if metric is None else get_metric(metric)
    if dev is not None:
        # A curve over sizes takes the latest rows.
        refuse_split_options(options, "with --dev", but=["time", "date_order"] * ("size" in varied))
    dataset = open_dataset(data, options, progress, splits=dev is None, others=[dev], varied=varied)
    return make_experiment(dataset, dev, named, progress)


def make_experiment(
    dataset: Dataset,
    dev: Any,
    metric: Metric | None,
    progress: Progress,
    among: Int64s | None = None,
) -> Experiment:
    rows, notes = dataset.labelled.rows, list(dataset.labelled.notes)
    if dev is None:
        validation = split_rows(rows, dataset.splitting, dataset.model.seed, among)
    else:
        other = dataset.open_eval_data(dev)
        seen = np.arange(rows.frame.height) if among is None else among
        if rows.times is not None:
            seen = seen[np.nan_to_num(rows.times[seen], nan=-np.inf).argsort(kind="stable")]
        validation, notes = split_with_eval_rows(seen, other.rows, "dev"), notes + other.notes
    if dev is None:
        notes += _untrained_classes(rows, validation)
    metric = metric or default_metric(dataset)
    trials = make_trials(dataset, about_one_class=metric.name.startswith(_ABOUT_ONE_CLASS))
    return Experiment(dataset, trials, validation, metric, notes + validation.notes, progress)


def _untrained_classes(rows: LabelledRows, validation: Validation) -> list[str]:
    """A note on the scored labels that their split's training rows lack."""
    counts = np.zeros(rows.targets.classes.size)
    for split in validation.splits:
        trained = rows.targets.take(split.train).totals() > 0
        counts += rows.targets.take(np.asarray(split.test)).totals() * ~trained
    if not counts.any():
        return []
    return [
        f"Unknown classes: {quoted(rows.targets.classes[counts > 0], 5)} had no training row for "
        f"{counted(int(counts.sum()), 'scored label')}. Accuracy counts those as wrong, and "
        "macro F1 and log loss leave them out."
    ]


_ABOUT_ONE_CLASS = ("precision", "recall", "f1", "average_precision", "caught")


def make_trials(dataset: Dataset, dev: Any = None, *, about_one_class: bool = False) -> Trials:
    """The class of interest must not flip from split to split."""
    model, rows, decision = dataset.model, dataset.labelled.rows, dataset.schema.decision
    positive = decision.positive
    if positive is None and rows.targets.is_binary and about_one_class:
        positive = rarer_class(rows.targets)
    pinned = {} if positive is None else {"positive": decision.classes[positive]}
    return Trials(type(model)(**model.get_params() | pinned), rows, dataset.corpus, dev)


def default_metric(dataset: Dataset) -> Metric:
    targets = dataset.labelled.rows.targets
    name = "micro_f1" if targets.multi_label else "auc" if is_imbalanced(targets) else "accuracy"
    return get_metric(name)


def refuse_split_options(options: dict[str, Any], where: str, but: Sequence[str] = ()) -> None:
    """For a command that makes no splits, or uses only the options `but`."""
    given = among(options, *(one.name for one in fields(Splitting) if one.name not in but))
    given["no_stratify"] = given.pop("stratify", None) is False
    refuse(given, where)


def choose_learner_for(settings: Sequence[str], options: dict[str, Any]) -> list[str]:
    """If no model was named and the default lacks one of `settings`, name one that has them all.

    Returns the note to that effect.
    """
    if options.get("learner") is None and "preset" not in options:
        wanted = [s for s in (*settings, *options) if any(r.takes(s) for r in REGISTRY.values())]
        usual = "balanced"
        fitting = [name for name in (usual, *REGISTRY) if all(map(REGISTRY[name].takes, wanted))]
        if fitting and fitting[0] != usual:
            options["learner"] = fitting[0]
            lacking = next(name for name in wanted if not REGISTRY[usual].takes(name))
            return [f"Used the learner {fitting[0]}, since {usual} has no setting {lacking}."]
    return []
