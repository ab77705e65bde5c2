"""What `tamis.simulate` returns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tamis.errors import plural, quoted
from tamis.evaluation.ranking_metrics import roc_auc
from tamis.native.arrays import Bools
from tamis.project.settings import Settings
from tamis.report import charts
from tamis.report.blocks import Block, ReportTable, to_json_safe
from tamis.results.base import TableResult

_RECALL_CURVE_POINTS = 100
_TARGET_PERCENT = 95


@dataclass(frozen=True)
class LearningPoint:
    """How accurate the project's model is after some labels."""

    labels: int
    """The number of labels."""
    accuracy: float
    """The accuracy with the labels that active learning chose."""
    random: float
    """The accuracy with as many labels drawn at random."""


@dataclass(frozen=True, kw_only=True, repr=False)
class SimulateResult(TableResult):
    """How active learning would have gone on rows whose labels are known."""

    TITLE = "Simulation"

    table: pl.DataFrame
    """The labelled rows in the order of reading, with `row` and `chosen`."""
    positive: Any
    """The positive class, or None."""
    relevant: Bools | None
    """Whether each row that was read has the positive class, in order. None without that class."""
    total: int
    """The number of rows with the positive class, read or not. In JSON it is `relevant`."""
    stopped_at: int
    """The rows read when the stopping rule was met, or all rows if it never was."""
    lessons: list[LearningPoint]
    """For the goal `teach`, the learning curve."""
    description: str
    """A sentence on the rows and columns that were read."""
    output: str | None
    """Where the rows were saved."""

    settings: Settings

    @property
    def rows(self) -> int:
        """The number of labelled rows."""
        return self.table.height

    @property
    def goal(self) -> str:
        """Either "find" or "teach"."""
        return self.settings.goal

    @property
    def recall_at_stop(self) -> float | None:
        """The true recall when the stopping rule was met."""
        if self.relevant is None:
            return None
        return float(self.relevant[: self.stopped_at].sum() / self.total)

    @property
    def loss(self) -> float | None:
        """1 - AUC of the reading order. None unless every relevant row was read."""
        if self.relevant is None or self.relevant.sum() < self.total:
            return None
        relevant = np.pad(self.relevant, (0, self.rows - self.relevant.size))
        return 1 - roc_auc(-np.arange(relevant.size, dtype=np.float64), relevant)

    @property
    def read_for_95(self) -> int | None:
        """The number of rows read when recall reached 95%, if it did."""
        if self.relevant is None:
            return None
        positions = np.flatnonzero(self.relevant)
        needed = math.ceil(_TARGET_PERCENT * self.total / 100)
        return int(positions[needed - 1]) + 1 if 0 < needed <= positions.size else None

    @property
    def wss_95(self) -> float | None:
        """Work saved over sampling at 95% recall (Cohen et al., 2006), as a share of the rows."""
        if self.read_for_95 is None:
            return None
        return _TARGET_PERCENT / 100 - self.read_for_95 / self.rows

    @property
    def recall_curve(self) -> list[dict[str, float]] | None:
        """The `recall` after each number of rows `read`, at up to 100 points."""
        if self.relevant is None:
            return None
        recall = self.relevant.cumsum() / self.total
        positions = np.unique(np.linspace(0, recall.size - 1, _RECALL_CURVE_POINTS).astype(int))
        return [{"read": index + 1, "recall": float(recall[index])} for index in positions.tolist()]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self.description]
        if self.relevant is not None:
            blocks.append(self._describe_recall(self.relevant))
        if self.settings.target_class is not None:
            blocks.append(self._describe_stop())
        if self.lessons:
            rows = [(point.labels, point.accuracy, point.random) for point in self.lessons]
            blocks.append(ReportTable(("labels", "accuracy", "with random labels"), rows))
        if self.output:
            blocks.append(f"Saved {self.output}, in the order of reading.")
        return blocks

    def _describe_recall(self, relevant: Bools) -> str:
        subject = f"of the {self.total:,} {quoted([self.positive])} rows were found"
        read = self.read_for_95
        if read is None:
            return f"{relevant.sum():,} {subject} in {plural(relevant.size, 'label')}."
        loss = "" if self.loss is None else f" Loss {self.loss:.4f}."
        return (
            f"{_TARGET_PERCENT}% {subject} after reading {read:,} ({read / self.rows:.1%}): "
            f"work saved {self.wss_95:.3f}.{loss}"
        )

    def _describe_stop(self) -> str:
        subject = f"The test for {self.settings.recall:.0%} recall"
        if self.stopped_at >= self.rows:
            return f"{subject} was not met before the reading ended."
        return (
            f"{subject} was met after {self.stopped_at:,} ({self.stopped_at / self.rows:.1%}), "
            f"where true recall was {self.recall_at_stop:.3f}."
        )

    def details(self) -> list[Block]:
        blocks: list[Block] = []
        if self.relevant is not None:
            recall = np.append(0, self.relevant.cumsum()) / self.total
            read = np.arange(recall.size) / self.rows
            parts = {
                "read": slice(self.stopped_at + 1),
                "after the stop": slice(self.stopped_at, None),
            }
            lines = [
                charts.Line(name, read[part].tolist(), recall[part].tolist())
                for name, part in parts.items()
                if read[part].size > 1
            ]
            axes = "share of the rows read", "recall"
            blocks.append(
                charts.line_chart("recall", "Recall", lines, axes, unit=True, chance=(0, 1))
            )
        if self.lessons:
            sizes = [point.labels for point in self.lessons]
            lines = [
                charts.Line("teach", sizes, [point.accuracy for point in self.lessons]),
                charts.Line("random", sizes, [point.random for point in self.lessons]),
            ]
            axes = "labels", "accuracy"
            blocks.append(
                charts.line_chart("learning", "Learning", lines, axes, scale="log", points=True)
            )
        return blocks

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `rows`, `goal`, `positive`, `relevant` (a count), `stopped_at` (`rows` if the test
        was never met), `recall_at_stop`, `loss`, `read_for_95`, `wss_95`, `recall_curve` (`read`,
        `recall`), `lessons` (`labels`, `accuracy`, `random`), `output` and `notes`.
        """
        names = "positive", "stopped_at", "recall_at_stop", "loss", "read_for_95", "wss_95"
        values: dict[str, Any] = {"rows": self.rows, "goal": self.goal, "relevant": self.total}
        values |= {name: getattr(self, name) for name in (*names, "lessons", "output", "notes")}
        if self.relevant is not None:
            values["recall_curve"] = self.recall_curve
        return to_json_safe(values)
