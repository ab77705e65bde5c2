"""What `tamis.curve` returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from tamis.evaluation.curve_diagnosis import FitDiagnosis
from tamis.learners.optimisers import Checkpoint
from tamis.options.values import format_value
from tamis.report import charts
from tamis.report.blocks import Block, ReportTable, to_json_safe
from tamis.report.training_history import describe_history
from tamis.results.experiment import ExperimentResult
from tamis.results.tables import records_table


@dataclass(frozen=True)
class CurvePoint:
    """The scores at one training size, or at one value of a setting."""

    value: Any
    """The setting's value, or the number of training rows."""
    train: float
    """The mean score on training rows."""
    test: float
    """The mean score on held-out rows."""
    train_spread: float
    """The uncertainty of `train`."""
    test_spread: float
    """The uncertainty of `test`."""
    nonzero_weights: int | None
    """For a linear model, the mean number of weights that are not 0."""
    history: list[Checkpoint]
    """How gradient descent progressed in the first split."""


@dataclass(frozen=True, kw_only=True, repr=False)
class CurveResult(ExperimentResult):
    """A learning curve or a validation curve, and what it says about the model."""

    learner: str
    """The name of the preset or learner."""
    vary: str
    """What was varied: "size", or the name of a setting."""
    points: list[CurvePoint]
    """The scores at each value."""
    best: Any
    """The value with the best score on held-out rows."""
    fitting: FitDiagnosis
    """Whether the model "overfits", "underfits" or "fits", at the best value or largest size."""
    more_labels: bool | None
    """Whether more labels look worthwhile. None if that is unclear."""
    verdict: list[str]
    """Those findings, as sentences."""

    @property
    def table(self) -> pl.DataFrame:
        """A row for each of `points`, without its history."""
        scores = dict.fromkeys(("train", "test", "train_spread", "test_spread"), float)
        return records_table(self.points, {"value": None, **scores, "nonzero_weights": int})

    @property
    def title(self) -> str:
        metric = self.experiment.metric.title
        return f"{metric[0].upper()}{metric[1:]} against {self._axis}"

    @property
    def _axis(self) -> str:
        return "training rows" if self.vary == "size" else self.vary

    def blocks(self) -> list[Block]:
        header = [self.vary, "train", "±", "test", "±"]
        if self.vary == "l1" or self.experiment.trials.config.options.l1:
            header.append("non-zero weights")
        rows = []
        for point in self.points:
            scores = point.train, point.train_spread, point.test, point.test_spread
            rows.append((format_value(point.value), *scores, point.nonzero_weights)[: len(header)])
        return [self.experiment.describe(), *self.verdict, ReportTable(header, rows)]

    def details(self) -> list[Block]:
        points = self.points
        xs = [point.value for point in points]
        scale = _choose_scale(xs)
        if scale == "point":
            xs = list(map(format_value, xs))
        lines = [
            charts.Line("test", xs, [p.test for p in points], [p.test_spread for p in points]),
            charts.Line("train", xs, [p.train for p in points], [p.train_spread for p in points]),
        ]
        axes = self._axis, self.experiment.metric.title
        return [
            f"± and the error bars are {self.experiment.statistics.spread_name}.",
            charts.line_chart("curve", self.title, lines, axes, scale=scale, points=True),
            *describe_history({format_value(p.value): p.history for p in points}, self._axis),
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It also has `learner`, `vary`, `best`, `verdict`, `fitting` (`overfits`, `underfits` or
        `fits`), `more_labels` (null if unclear) and `points`. Each point has `value` (for a size,
        the rows used), `train`, `test`, `train_spread`, `test_spread`, `nonzero_weights` and
        `history`.
        """
        names = "learner", "vary", "best", "fitting", "more_labels", "points"
        values = {name: getattr(self, name) for name in names}
        values |= {"verdict": " ".join(self.verdict), "notes": self.notes}
        return to_json_safe(super().to_dict() | values)


def _choose_scale(values: list[Any]) -> str:
    """Choose the x axis: "log" over a factor of ten or more, else "linear".

    Values that are not numbers, or that include 0 and span such a factor, are evenly spaced
    ("point").
    """
    if not all(type(value) in (int, float) for value in values):
        return "point"
    ordered = sorted(values)
    if ordered[0] > 0:
        return "log" if ordered[-1] >= 10 * ordered[0] else "linear"
    second_lowest = ordered[min(1, len(ordered) - 1)]
    return "linear" if ordered[-1] < 10 * second_lowest else "point"
