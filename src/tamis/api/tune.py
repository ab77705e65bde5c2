"""`tamis.tune`: search for settings, and score the best on rows that the search never saw."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tamis.api.evaluate import Scored
from tamis.data.files import AnyPath
from tamis.datasets.experiment import (
    Experiment,
    choose_learner_for,
    make_experiment,
    refuse_split_options,
)
from tamis.datasets.training_data import Dataset, open_dataset
from tamis.distributed import taking_ray
from tamis.errors import TamisError, counted
from tamis.evaluation.hyperparameter_search import (
    Settings,
    default_space,
    expand_grid,
    search_with_optuna,
)
from tamis.evaluation.metrics import get_metric
from tamis.evaluation.scores import Scores, compute_scores
from tamis.evaluation.significance import SIGNIFICANCE_LEVEL, Estimate
from tamis.evaluation.splits import Validation, split_rows, split_with_eval_rows
from tamis.evaluation.trials import Candidate
from tamis.model.classifier import Classifier, fitted_model, to_classifier
from tamis.model.presets import REGISTRY, resolve_name
from tamis.model.training.fit import fit_model
from tamis.options.unused import refuse
from tamis.options.values import as_values, format_value, number, parsed, setting_named
from tamis.progress import Progress, no_progress
from tamis.report import charts
from tamis.report.blocks import Block, Heading, ReportTable, to_json_safe
from tamis.report.outputs import Outputs
from tamis.report.scores import describe_saved, describe_scores, scores_as_dict

_SET_ASIDE = 0.2
_TRIALS_SHOWN, _TRIALS_DRAWN = 10, 25


@dataclass(frozen=True)
class Attempt:
    settings: Settings
    score: float
    """In the search. The best of many is flattered by chance."""
    spread: float


@dataclass(frozen=True, repr=False)
class Tuning(Scored):
    title = "Search for settings"
    model: Classifier
    """Fitted on all rows with the best settings."""
    best: Settings
    trials: list[Attempt]
    """The best first."""
    score: float
    """The metric of the best settings, on rows that the search never saw."""
    default_score: float
    """That of the model as given, on the same rows."""
    p_value: float
    scores: Scores
    scored_on: str
    output: Path | None
    experiment: Experiment
    notes: list[str]

    def blocks(self) -> list[Block]:
        title, rows = self.experiment.metric.title, f"{self.scores.rows:,} {self.scored_on}"
        luck = "is beyond chance" if self.p_value < SIGNIFICANCE_LEVEL else "could be chance"
        luck += f" (p = {self.p_value:.2f})"
        untuned = f"Untuned, it is {self.default_score:.3f}; the difference {luck}."
        blocks: list[Block] = [
            self.experiment.dataset.describe(),
            f"Tried {counted(len(self.trials), 'setting')} of {fitted_model(self.model).name} on "
            f"{self.experiment.validation.description}. Best: {_named(self.best)}.",
            f"On {rows}, which the search never saw, its {title} is {self.score:.3f}. "
            + (untuned if self.score != self.default_score else "So is that of the untuned model."),
            ReportTable(
                ("settings", f"{title} in the search", "±"),
                [
                    (_named(one.settings), one.score, one.spread)
                    for one in self.trials[:_TRIALS_SHOWN]
                ],
            ),
        ]
        return blocks + describe_saved(self.output)

    def details(self) -> list[Block]:
        items = [
            charts.Bar(
                _named(one.settings), one.score, one.score - one.spread, one.score + one.spread
            )
            for one in self.trials[:_TRIALS_DRAWN]
        ]
        axis = f"{self.experiment.metric.title} in the search"
        return [
            f"± and the lines are {self.experiment.statistics.spread_name}.",
            charts.bar_chart("trials", "The best settings", items, axis, dots=True),
            Heading("The best settings, on rows that the search never saw"),
            *describe_scores(self.scores, f"{self.scores.rows:,} {self.scored_on}"),
        ]

    def to_dict(self) -> dict[str, Any]:
        names = "best", "score", "default_score", "p_value", "scored_on", "notes"
        found = {name: getattr(self, name) for name in names} | {
            "learner": fitted_model(self.model).name
        }
        found |= {
            "trials": self.trials,
            "model": self.output and str(self.output),
        }
        return to_json_safe(self.experiment.to_dict() | scores_as_dict(self.scores) | found)


@taking_ray
def tune(
    data: Any,
    output: AnyPath | None = None,
    *,
    grid: Mapping[str, str | Sequence[Any]] | None = None,
    budget: float | None = None,
    bundle: bool = False,
    metric: str | None = None,
    dev: Any = None,
    test: Any = None,
    report: AnyPath | None = None,
    charts: AnyPath | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Tuning:
    """Try every combination in `grid`, or search for `budget` seconds, and save the best model.

    Without `test`, a fifth of the rows is set aside for the reported score.
    """
    outputs = Outputs(model=output, report=report, charts=charts)
    outputs.check(data, dev, test, options.get("unlabelled"))
    budget = parsed("budget", budget, number(0.001, 1e7))
    space = {}
    for given, values in (grid or {}).items():
        name = setting_named(given)
        if not (found := list(dict.fromkeys(parsed(name, one) for one in as_values(values)))):
            raise TamisError(f"The grid has no values for {name}. Write it like {name}=1,2.")
        space[name] = found
    if budget is None:
        expand_grid(space)
    notes, named = choose_learner_for(list(space), options), metric and get_metric(metric)
    if dev is not None:
        # Without a test file, rows are still set aside for the reported score.
        aside = ["stratify", "group", "time", "date_order"] * (test is None)
        refuse_split_options(options, "with --dev", but=aside)
    dataset = open_dataset(data, options, progress, others=[dev, test], varied=space)
    varied = space.get("learner", space.get("preset", [dataset.model.name]))
    if output is None or not any(
        REGISTRY[resolve_name("balanced", one)].uses_encoder for one in varied
    ):
        refuse({"bundle": bundle}, "unless a model with an encoder is saved")
    final, scored_on = _set_aside(dataset, test, notes)
    experiment = make_experiment(dataset, dev, named or None, progress, final.splits[0].train)
    experiment.notes.extend(notes)
    usual = default_space(dataset.model, list(options), wide=budget is not None)
    trials = _attempts(experiment, space or usual, budget, exact=bool(space))
    best = trials[0].settings

    checking = replace(experiment, validation=final)
    results = checking.run("Scoring", [Candidate(best), Candidate()], lambda trial: trial.test)
    tuned, untuned = (_fitted(result)[0] for result in results)
    estimates = [checking.estimate([checking.measure(one)]) for one in (tuned, untuned)]
    gap = checking.statistics.difference(*estimates)

    progress("Training", None)
    config, rows = dataset.model.with_params(**best), dataset.labelled.rows
    counts = experiment.trials.corpus_for(config).take(np.arange(rows.frame.height))
    model = fit_model(config, counts, rows.targets, rows.weights).model
    model = replace(model, label_source=dataset.schema.labels)
    result = Tuning(
        model=to_classifier(model),
        best=best,
        trials=trials,
        score=estimates[0].mean,
        default_score=estimates[1].mean,
        p_value=gap.p,
        scores=compute_scores(tuned),
        scored_on=scored_on,
        output=outputs.save_model(model, bundle=bundle),
        experiment=experiment,
        notes=experiment.notes,
    )
    return outputs.save_pictures(result)


def _set_aside(dataset: Dataset, test: Any, notes: list[str]) -> tuple[Validation, str]:
    rows = dataset.labelled.rows
    if test is not None:
        other = dataset.open_eval_data(test)
        notes += other.notes
        return split_with_eval_rows(np.arange(rows.frame.height), other.rows, "test"), "test rows"
    how = replace(dataset.splitting, folds=None, repeats=None, holdout=_SET_ASIDE)
    return split_rows(rows, how, dataset.model.seed), "held-out rows"


def _attempts(
    experiment: Experiment, space: dict[str, list[Any]], budget: float | None, *, exact: bool
) -> list[Attempt]:
    """What could be fitted, the best first. Of equals, the earlier wins."""
    tried: list[Settings] = []
    results: list[Estimate | TamisError] = []
    sign, start = experiment.metric.sign, time.monotonic()

    def measure(settings: Settings) -> float:
        assert budget is not None
        experiment.progress("Searching", min((time.monotonic() - start) / budget, 1))
        tried.append(settings)
        results.extend(replace(experiment, progress=no_progress).estimate_variants("", [settings]))
        return math.nan if isinstance(results[-1], TamisError) else sign * results[-1].mean

    if budget is None:
        tried = expand_grid(space)
        results = experiment.estimate_variants("Searching", tried)
    else:
        if not exact:
            measure({})
        left = budget - (time.monotonic() - start)
        search_with_optuna(space, measure, left, experiment.dataset.model.seed, exact=exact)
    kept: list[tuple[int, Estimate]] = experiment.drop_failed(list(map(_named, tried)), results)
    attempts = [Attempt(tried[place], one.mean, one.spread) for place, one in kept]
    return sorted(attempts, key=lambda one: -sign * one.score)


def _fitted(result: list[Any] | TamisError) -> list[Any]:
    if isinstance(result, TamisError):
        raise result
    return result


def _named(settings: Settings) -> str:
    return (
        ", ".join(f"{name}={format_value(value)}" for name, value in settings.items()) or "as given"
    )
