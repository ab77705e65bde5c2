"""`tamis.curve`: training and test scores against the number of rows, or against a setting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tamis.data.files import AnyPath
from tamis.datasets.experiment import Experiment, choose_learner_for, open_experiment
from tamis.distributed import taking_ray
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation import curve_diagnosis
from tamis.evaluation.significance import SIGNIFICANCE_LEVEL, Estimate
from tamis.evaluation.trials import Candidate, Trial
from tamis.learners.optimisers import Checkpoint
from tamis.options.unused import among, refuse
from tamis.options.values import as_values, format_value, number, parsed, setting_named, whole
from tamis.progress import Progress, no_progress
from tamis.report import charts
from tamis.report.blocks import Block, ReportTable, to_json_safe
from tamis.report.charts import Line
from tamis.report.outputs import Outputs
from tamis.report.result import Result
from tamis.report.training_history import describe_history

_HALVINGS, _FEWEST_ROWS, _MOST_VALUES = 5, 10, 100
_USUAL_VALUES: dict[str, list[Any]] = {
    "l2": [0.001, 0.01, 0.1, 1, 10],
    "l1": [0.001, 0.01, 0.1, 1],
    "batch_size": [1, 10, 50, 100, 500],
    "epochs": [1, 2, 4, 8, 16],
    "smoothing": [0.01, 0.1, 1, 10],
    "ngrams": [1, 2, 3],
}


@dataclass(frozen=True)
class Point:
    value: Any
    train: float
    test: float
    train_spread: float
    test_spread: float
    nonzero_weights: int | None
    """The mean over the splits, for a linear model."""
    history: list[Checkpoint]
    """How `maxent` or `logistic` progressed in the first split."""


@dataclass(frozen=True, repr=False)
class Curve(Result):
    vary: str
    points: list[Point]
    best: Any
    """The value with the best score on unseen rows."""
    fitting: curve_diagnosis.FitDiagnosis
    """At the best value, or at the largest size."""
    more_labels: bool | None
    """Whether more labels look worthwhile. None if that is unclear."""
    verdict: list[str]
    experiment: Experiment
    notes: list[str]

    @property
    def title(self) -> str:  # type: ignore[override]
        title = self.experiment.metric.title
        return f"{title[0].upper()}{title[1:]} against {self._axis}"

    @property
    def _axis(self) -> str:
        return "training rows" if self.vary == "size" else self.vary

    def blocks(self) -> list[Block]:
        sparse = self.vary == "l1" or self.experiment.trials.config.params.get("l1")
        header = [self.vary, "train", "±", "test", "±"]
        if sparse:
            header.append("non-zero weights")
        rows = [
            (
                format_value(p.value),
                p.train,
                p.train_spread,
                p.test,
                p.test_spread,
                p.nonzero_weights,
            )
            for p in self.points
        ]
        grid = ReportTable(header, [row[: len(header)] for row in rows])
        return [self.experiment.describe(), *self.verdict, grid]

    def details(self) -> list[Block]:
        points, xs = self.points, [point.value for point in self.points]
        if (scale := _scale(xs)) == "point":
            xs = list(map(format_value, xs))
        sides = [
            Line("test", xs, [p.test for p in points], [p.test_spread for p in points]),
            Line("train", xs, [p.train for p in points], [p.train_spread for p in points]),
        ]
        axes = self._axis, self.experiment.metric.title
        return [
            f"± and the error bars are {self.experiment.statistics.spread_name}.",
            charts.line_chart("curve", self.title, sides, axes, scale=scale, points=True),
            *describe_history({format_value(p.value): p.history for p in points}, self._axis),
        ]

    def to_dict(self) -> dict[str, Any]:
        found = {name: getattr(self, name) for name in ("vary", "best", "fitting", "more_labels")}
        found |= {"points": self.points, "verdict": " ".join(self.verdict)}
        learner = {"learner": self.experiment.trials.config.name}
        return to_json_safe(self.experiment.to_dict() | learner | found | {"notes": self.notes})


class _Measured(NamedTuple):
    train: Estimate
    test: Estimate
    rows: int
    nonzero_weights: int | None
    history: list[Checkpoint]


@taking_ray
def curve(
    data: Any,
    vary: str = "size",
    values: str | Sequence[Any] | None = None,
    *,
    metric: str | None = None,
    dev: Any = None,
    history: bool = True,
    term_values: str | None = None,
    report: AnyPath | None = None,
    charts: AnyPath | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Curve:
    """Score a model at each of `values` of `vary`. Options are those of `tamis curve`.

    Without `history`, `maxent` and `logistic` do not record their progress, which saves time.
    `term_values` is the parameter that `Classifier` calls `values`.
    """
    outputs = Outputs(report=report, charts=charts)
    outputs.check(data, dev, options.get("unlabelled"))
    vary, given = setting_named(vary, "size"), as_values(() if values is None else values)
    if len(given) > _MOST_VALUES:
        raise TamisError(f"There are {len(given):,} values. Give at most {_MOST_VALUES}.")
    if vary != "size":
        if not (given := given or _USUAL_VALUES.get(vary, [])):
            raise TamisError(f"There are no values of {vary} to try. List them with --values.")
        given = list(dict.fromkeys(parsed(vary, value) for value in given))
    if term_values is not None:
        options["values"] = term_values
    refuse(among(options, vary), f"with --vary {vary}")
    notes = choose_learner_for([vary], options)
    experiment = open_experiment(data, dev, metric, options, progress, [vary])
    experiment.notes.extend(notes)
    fast_overrides = {} if vary == "threshold" else experiment.fast_overrides
    if vary == "size":
        candidates = [
            Candidate(fast_overrides, size, history) for size in _sizes(given, experiment)
        ]
        given = [candidate.size or "all" for candidate in candidates]
    else:
        candidates = [Candidate(fast_overrides | {vary: value}, None, history) for value in given]
    names = [f"{vary} {format_value(value)}" for value in given]
    kept = experiment.drop_failed(names, _measure(experiment, candidates))
    found = [one for _, one in kept]
    points = [
        Point(
            value=one.rows if vary == "size" else given[place],
            train=one.train.mean,
            test=one.test.mean,
            train_spread=one.train.spread,
            test_spread=one.test.spread,
            nonzero_weights=one.nonzero_weights,
            history=one.history,
        )
        for place, one in kept
    ]
    chosen = experiment.metric
    best = max(range(len(found)), key=lambda at: chosen.sign * found[at].test.mean)
    if vary == "size":
        judged = max(range(len(found)), key=lambda at: found[at].rows)
        opening, worse, smaller = f"With {counted(found[judged].rows, 'row')},", [], found
    else:
        judged, opening = best, f"The best {vary} is {format_value(points[best].value)}, at which"
        worse, smaller = _worse(experiment, vary, points, found, found[best]), []
    place, one = kept[judged]
    fitting = curve_diagnosis.diagnose_fit(one.train, one.test, chosen)
    fit = f"{opening} {curve_diagnosis.describe_fit(fitting, one.train, one.test, chosen)}."
    worth, advice = _more_labels(experiment, candidates[place], one, smaller)
    result = Curve(
        vary=vary,
        points=points,
        best=points[best].value,
        fitting=fitting,
        more_labels=worth,
        verdict=[fit, *worse, advice],
        experiment=experiment,
        notes=experiment.notes,
    )
    return outputs.save_pictures(result)


def _scale(values: list[Any]) -> str:
    """Values that are not numbers, or that span decades from 0, are evenly spaced points."""
    if not all(type(value) in (int, float) for value in values):
        return "point"
    ordered = sorted(values)
    if ordered[0] > 0:
        return "log" if ordered[-1] >= 10 * ordered[0] else "linear"
    return "linear" if ordered[-1] < 10 * ordered[:2][-1] else "point"


def _sizes(given: list[Any], experiment: Experiment) -> list[int | None]:
    """Numbers of training rows. None is all that a split has."""
    most = min(split.train.size for split in experiment.validation.splits)
    if not given:
        halves = [most >> times for times in range(_HALVINGS - 1, 0, -1)]
        return [*(size for size in halves if size >= _FEWEST_ROWS), None]
    sizes = [_size(str(value).strip().lower(), most) for value in given]
    if over := [f"{size:,}" for size in sizes if size and size > most]:
        experiment.notes.append(
            f"A split has only {counted(most, 'row')} to train on, so all of them stand in for "
            f"size {' and '.join(over)}."
        )
    return list(dict.fromkeys(size if size and size < most else None for size in sizes))


def _size(text: str, most: int) -> int | None:
    try:
        if text.endswith("%") or text.startswith(("0.", ".")) or text == "1.0":
            share = number(1e-6, 100)(text.removesuffix("%")) / (100 if "%" in text else 1)
            return max(round(share * most), 2)
        return None if text == "all" else int(whole(1)(text))
    except ValueError:
        raise TamisError(
            f"The size {quoted([text])} is not understood. Give rows such as 500, 25%, or all."
        ) from None


def _measure(experiment: Experiment, candidates: list[Candidate]) -> list[_Measured | TamisError]:
    def measure(trial: Trial) -> tuple[Any, ...]:
        tables = [getattr(part, "weights", None) for part in trial.model.scorer.fields]
        nonzero = -1 if tables[0] is None else sum(np.count_nonzero(t != 0) for t in tables)
        sides = experiment.measure(trial.train), experiment.measure(trial.test)
        return *sides, trial.train_rows.size, nonzero, trial.model.history

    def summed_up(splits: list[tuple[Any, ...]]) -> _Measured:
        train, test, rows, nonzero, histories = zip(*splits, strict=True)
        weights = None if nonzero[0] < 0 else round(np.mean(nonzero))
        estimates = experiment.estimate(train), experiment.estimate(test)
        return _Measured(*estimates, round(np.mean(rows)), weights, histories[0])

    results = experiment.run("Fitting", candidates, measure)
    return [one if isinstance(one, TamisError) else summed_up(one) for one in results]


def _worse(
    experiment: Experiment, vary: str, points: list[Point], found: list[_Measured], best: _Measured
) -> list[str]:
    """Which values lose beyond chance, by fitting the training rows too little or too well."""
    losers: dict[bool, list[str]] = {}
    for point, one in zip(points, found, strict=True):
        if experiment.statistics.difference(best.test, one.test).p < SIGNIFICANCE_LEVEL:
            looser = experiment.metric.sign * (one.train.mean - best.train.mean) < 0
            losers.setdefault(looser, []).append(format_value(point.value))
    reasons = {
        True: "underfits: both scores are worse",
        False: "overfits further: only the test score is worse",
    }
    return [f"At {vary} {', '.join(values)} it {reasons[k]}." for k, values in losers.items()]


def _more_labels(
    experiment: Experiment, candidate: Candidate, full: _Measured, smaller: list[_Measured]
) -> tuple[bool | None, str]:
    """Judged by what the last doubling of the rows gained."""
    halves = [one for one in smaller if 0.3 <= one.rows / full.rows <= 0.7]
    halved = replace(candidate, size=full.rows // 2, record_history=False)
    half = halves[0] if halves else _measure(experiment, [halved])[0]
    if isinstance(half, TamisError):
        return None, "There are too few rows to tell whether more labels would help."
    gain, metric = experiment.statistics.difference(full.test, half.test), experiment.metric
    worth = curve_diagnosis.are_more_labels_worthwhile(gain, metric)
    return worth, curve_diagnosis.describe_label_gain(worth, gain, (half.rows, full.rows), metric)
