"""What `tamis.ablate` returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from tamis.evaluation.significance import SIGNIFICANCE_LEVEL
from tamis.report import charts
from tamis.report.blocks import Block, ReportTable, to_json_safe
from tamis.results.experiment import ExperimentResult
from tamis.results.tables import records_table


@dataclass(frozen=True)
class AblationVariant:
    """The model with one field or feature option changed."""

    name: str
    """What was changed, such as "without word pairs"."""
    kind: str
    """Either "field" or "option"."""
    changes: dict[str, Any]
    """The parameters of `Classifier` that make this variant."""
    score: float
    """Its score on held-out rows."""
    change: float
    """That score less the score of the model as given."""
    change_interval: tuple[float, float]
    """The 95% interval of the change."""
    p_value: float
    """The p-value of the change."""


@dataclass(frozen=True, kw_only=True, repr=False)
class AblateResult(ExperimentResult):
    """What each field and feature option adds to a model's score."""

    TITLE = "The worth of each field and feature"

    learner: str
    """The name of the preset or learner."""
    score: float
    """The score of the model as given."""
    results: list[AblationVariant]
    """The variants: those of fields, then those of options."""

    @property
    def table(self) -> pl.DataFrame:
        """A row for each variant, with its interval as `change_low` and `change_high`."""
        schema = {"name": str, "kind": str, "score": float, "change": float, "p_value": float}
        intervals = [variant.change_interval for variant in self.results]
        return records_table(self.results, schema).with_columns(
            change_low=pl.Series([low for low, _ in intervals], dtype=pl.Float64),
            change_high=pl.Series([high for _, high in intervals], dtype=pl.Float64),
        )

    def blocks(self) -> list[Block]:
        title = self.experiment.metric.title
        rows = [(v.name, v.score, v.change, v.p_value) for v in self.results]
        return [
            self.experiment.describe(),
            f"As given, {self.learner} has {title} {self.score:.3f}.",
            *self._describe_significant(),
            ReportTable(("variant", title, "change", "p"), rows),
        ]

    def _describe_significant(self) -> list[str]:
        significant = [variant for variant in self.results if variant.p_value < SIGNIFICANCE_LEVEL]
        if not significant:
            return ["No change makes a difference beyond chance."]
        significant.sort(key=lambda variant: -abs(variant.change))
        sign = self.experiment.metric.sign
        sentences = []
        for word, direction in (("Better", sign), ("Worse", -sign)):
            names = [f"{v.name} ({v.change:+.3f})" for v in significant if direction * v.change > 0]
            if names:
                sentences.append(f"{word} beyond chance: {'; '.join(names)}.")
        return sentences

    def details(self) -> list[Block]:
        axis = f"change in {self.experiment.metric.title}"
        blocks: list[Block] = [
            "Lines are 95% intervals. Of twenty changes that do nothing, one will look real."
        ]
        for kind, title in (("field", "Fields"), ("option", "Feature options")):
            bars = [
                charts.Bar(variant.name, variant.change, *variant.change_interval)
                for variant in self.results
                if variant.kind == kind
            ]
            if bars:
                blocks.append(charts.bar_chart(f"{kind}s", title, bars, axis))
        return blocks

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It also has `learner`, `score` (of the model as given) and `results`. Each of those has
        `name`, `kind` (`field` or `option`), `changes`, `score`, `change`, `change_interval` and
        `p_value`.
        """
        values = {name: getattr(self, name) for name in ("learner", "score", "results", "notes")}
        return to_json_safe(super().to_dict() | values)
