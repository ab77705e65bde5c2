"""What `tamis.train` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tamis.api.evaluate import Evaluation, Scored
from tamis.errors import quoted
from tamis.evaluation.scores import Scores
from tamis.features.settings import columns_by_kind
from tamis.model.classifier import Classifier
from tamis.model.training.fit import threshold_goal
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
    model: Classifier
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

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self.description]
        if self.model.decision_.threshold is not None:
            blocks.append(_describe_threshold(self.model))
        blocks += self.evaluation.blocks() if self.evaluation else []
        blocks += [self.unshrunk.describe(self.scores)] if self.unshrunk else []
        return blocks + describe_saved(self.output)

    def details(self) -> list[Block]:
        from tamis.report.training_history import describe_history

        blocks = self.evaluation.details() if self.evaluation else []
        return blocks + describe_history({self.model.name: self.model.history_}, None)

    def to_dict(self) -> dict[str, Any]:
        model = self.model
        return (self.evaluation.to_dict() if self.evaluation else {"rows": 0}) | {
            "scored_on": self.scored_on,
            "trained_rows": self.trained_rows,
            "unlabelled_rows": self.unlabelled_rows,
            **columns_by_kind(model.fields_),
            "label": model.label_source_.column,
            "classes": model.classes_.tolist(),
            "preset": None if model.learner else model.preset,
            "learner": model.name,
            "threshold": model.decision_.threshold,
            **(to_json_safe({"history": model.history_}) if model.history_ else {}),
            **({"unshrunk": vars(self.unshrunk)} if self.unshrunk else {}),
            "model": self.output and str(self.output),
            "notes": self.notes,
        }


def _describe_threshold(model: Classifier) -> str:
    decision = model.decision_
    subject = "A class" if decision.multi_label else quoted([decision.classes[decision.positive]])
    if model.threshold == "auto" and model.positive is None:
        subject += " is rare, so it"
    reason = ""
    if goal := threshold_goal(model):
        aim = "with the best F1" if goal == "f1" else f"for a {goal.replace('=', ' of ')}"
        measured = f"the threshold {aim} on held-out rows"
        reason = f", {measured if model.calibrated_ else 'a guess, since its rows are so few'}"
    return f"{subject} is predicted from a probability of {decision.threshold:.3f}{reason}."
