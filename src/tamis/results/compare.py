"""What `tamis.compare` returns."""

from dataclasses import dataclass, fields
from typing import Any

import polars as pl

from tamis.evaluation.significance import SIGNIFICANCE_LEVEL
from tamis.report import charts
from tamis.report.blocks import Block, Heading, ReportTable, to_json_safe
from tamis.results.experiment import ExperimentResult
from tamis.results.tables import records_table

MAX_TOP_K = 3
_MIN_P_SHOWN = 0.001


@dataclass(frozen=True, kw_only=True)
class LearnerScores:
    """How one learner or preset did. Scores are means over the splits, on held-out rows."""

    learner: str
    """Its name."""
    score: float
    """The chosen metric."""
    spread: float
    """The uncertainty of that score, which the table shows as ±."""
    accuracy: float
    """The share of right answers."""
    macro_f1: float
    """The mean F1 of the classes."""
    log_loss: float
    """The cross-entropy."""
    top_1: float
    """The share of rows whose class is the likeliest."""
    top_2: float
    """The share whose class is among the two likeliest."""
    top_3: float
    """The share whose class is among the three likeliest."""
    train_score: float
    """The chosen metric on training rows."""
    seconds: float
    """The median time to fit one split, once the terms are counted."""
    bytes: int
    """The size of the first split's model file."""
    p_value: float | None
    """The p-value of the winner's lead over this learner. None for the winner."""
    test: dict[str, list[float]]
    """`score` and the top-k accuracies in each split."""
    train: dict[str, list[float]]
    """The same on training rows."""


@dataclass(frozen=True, kw_only=True, repr=False)
class CompareResult(ExperimentResult):
    """The scores of several learners on the same splits."""

    TITLE = "Comparison of learners"

    results: list[LearnerScores]
    """The learners, in the order in which they were asked for."""
    winner: str
    """The learner with the best score."""
    significant: bool
    """Whether the winner's lead over every other learner is statistically significant."""

    @property
    def table(self) -> pl.DataFrame:
        """A row for each of `results`, without the scores of single splits."""
        names = [field.name for field in fields(LearnerScores)]
        schema: dict[str, type] = {name: float for name in names if name not in ("test", "train")}
        return records_table(self.results, schema | {"learner": str, "bytes": int})

    def blocks(self) -> list[Block]:
        metric = self.experiment.metric
        others = {"accuracy": "accuracy", "macro_f1": "macro F1", "log_loss": "log loss"}
        others |= {f"top_{k}": f"top-{k}" for k in self._useful_top_k()[1:]}
        others.pop(metric.name, None)
        titles = {"score": metric.title, "spread": "±", "train_score": "on train", **others}
        header = "learner", *titles.values(), "seconds", "MB", "p"
        rows = []
        for entry in self._best_first():
            scores = [getattr(entry, name) for name in titles]
            rows.append((entry.learner, *scores, entry.seconds, entry.bytes / 1e6, entry.p_value))
        return [self.experiment.describe(), self._describe_winner(), ReportTable(header, rows)]

    def details(self) -> list[Block]:
        entries = self._best_first()
        metric_title = self.experiment.metric.title
        titles = {f"top_{k}": f"top-{k} accuracy" for k in self._useful_top_k()}
        if metric_title not in ("accuracy", *titles.values()):
            titles = {"score": metric_title} | titles
        box_plots = [
            charts.box_plot(
                key.replace("_", "-"),
                title[0].upper() + title[1:],
                {e.learner: {"test": e.test[key], "train": e.train[key]} for e in entries},
                title,
            )
            for key, title in titles.items()
        ]
        seconds = [charts.Bar(entry.learner, entry.seconds) for entry in entries]
        sizes = [charts.Bar(entry.learner, entry.bytes / 1e6) for entry in entries]
        return [
            f"± is {self.experiment.statistics.spread_name}. p tests the winner's lead.",
            Heading("Scores in each split"),
            "A wide gap between train and test means that a learner memorises its rows.",
            *box_plots,
            Heading("Cost"),
            charts.bar_chart("time", "Time to fit one split", seconds, "seconds"),
            charts.bar_chart("size", "Size of the model file", sizes, "MB"),
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It also has `winner`, `significant` and `results`, in the order asked for. Each of those
        has `learner`, `score`, `spread`, `train_score`, `accuracy`, `macro_f1`, `log_loss`,
        `top_1`, `top_2`, `top_3`, `seconds`, `bytes`, `p_value` (of the winner's lead over it), and
        `test` and `train`, which list `score` and the top-k accuracies by split.
        """
        names = "results", "winner", "significant", "notes"
        return to_json_safe(super().to_dict() | {name: getattr(self, name) for name in names})

    def _useful_top_k(self) -> range:
        """Top-k accuracy is always 1 once k reaches the number of classes."""
        classes = self.experiment.dataset.labelled.rows.targets.classes.size
        return range(1, min(max(classes - 1, 1), MAX_TOP_K) + 1)

    def _best_first(self) -> list[LearnerScores]:
        return sorted(self.results, key=lambda entry: -self.experiment.metric.sign * entry.score)

    def _describe_winner(self) -> str:
        best, *others = self._best_first()
        text = f"Best: {best.learner}, with {self.experiment.metric.title} {best.score:.3f}."
        if not others:
            return text
        close = [entry for entry in others if (entry.p_value or 0) >= SIGNIFICANCE_LEVEL]
        if close:
            names = ", ".join(f"{entry.learner} (p = {entry.p_value:.2f})" for entry in close)
            return f"{text} Its lead over {names} could be chance."
        highest_p = max(_MIN_P_SHOWN, *(entry.p_value or 0 for entry in others))
        return f"{text} Its lead over every other is beyond chance (p ≤ {highest_p:.3f})."
