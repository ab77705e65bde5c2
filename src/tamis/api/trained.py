"""What `tamis.train` returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tamis.api.evaluate import Evaluation, Scored
from tamis.errors import quoted
from tamis.evaluation.scores import Scores
from tamis.features.settings import columns_by_kind
from tamis.model.classifier import Classifier, to_classifier
from tamis.model.fitted import FittedModel
from tamis.report.blocks import Block, to_json_safe
from tamis.report.scores import describe_saved


@dataclass(frozen=True)
class Unshrunk:
    """The model as it was before `max_size`."""

    bytes: int
    agreement: float
    """The share of a sample of training rows on which both give the same answer."""
    accuracy: float | None = None

    def describe(self, after: Scores | None) -> str:
        start = f"Pruned and quantised from {self.bytes / 1e6:.1f} MB"
        if after is None or self.accuracy is None:
            return (
                f"{start}. That changed {1 - self.agreement:.1%} of the answers on training rows."
            )
        return f"{start}. That took accuracy from {self.accuracy:.3f} to {after.accuracy:.3f}."


@dataclass(frozen=True, repr=False)
class Training(Scored):
    title = "Training"
    fitted: FittedModel
    trained_rows: int
    unlabelled_rows: int
    evaluation: Evaluation | None
    """On rows that the model did not see. None if scoring was off or rows were too few."""
    scored_on: str | None
    """One of "held-out rows", "test rows" and "dev rows"."""
    description: str
    notes: list[str]
    output: Path | None = None
    unshrunk: Unshrunk | None = None

    @property
    def scores(self) -> Scores | None:  # type: ignore[override]
        return self.evaluation.scores if self.evaluation else None

    @cached_property
    def model(self) -> Classifier:
        return to_classifier(self.fitted)

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self.description]
        if self.fitted.decision.threshold is not None:
            blocks.append(_describe_threshold(self.fitted))
        blocks += self.evaluation.blocks() if self.evaluation else []
        blocks += [self.unshrunk.describe(self.scores)] if self.unshrunk else []
        return blocks + describe_saved(self.output)

    def details(self) -> list[Block]:
        from tamis.report.training_history import describe_history

        blocks = self.evaluation.details() if self.evaluation else []
        return blocks + describe_history({self.fitted.name: self.fitted.history}, None)

    def to_dict(self) -> dict[str, Any]:
        model = self.fitted
        return (self.evaluation.to_dict() if self.evaluation else {"rows": 0}) | {
            "scored_on": self.scored_on,
            "trained_rows": self.trained_rows,
            "unlabelled_rows": self.unlabelled_rows,
            **columns_by_kind(model.fields),
            "label": model.label_source.column,
            "classes": model.classes.tolist(),
            "preset": None if model.config.options.learner else model.config.options.preset,
            "learner": model.name,
            "threshold": model.decision.threshold,
            **(to_json_safe({"history": model.history}) if model.history else {}),
            **({"unshrunk": vars(self.unshrunk)} if self.unshrunk else {}),
            "model": self.output and str(self.output),
            "notes": self.notes,
        }


def _describe_threshold(model: FittedModel) -> str:
    decision = model.decision
    subject = "A class" if decision.multi_label else quoted([decision.classes[decision.positive]])
    if model.config.options.threshold == "auto" and model.config.options.positive is None:
        subject += " is rare, so it"
    reason = ""
    if goal := model.config.threshold_goal:
        aim = "with the best F1" if goal == "f1" else f"for a {goal.replace('=', ' of ')}"
        measured = f"the threshold {aim} on held-out rows"
        reason = f", {measured if model.calibrated else 'a guess, since its rows are so few'}"
    return f"{subject} is predicted from a probability of {decision.threshold:.3f}{reason}."
