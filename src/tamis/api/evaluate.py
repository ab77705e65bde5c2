"""`tamis.evaluate`: score a model on labelled rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tamis.data.files import AnyPath
from tamis.datasets.column_roles import only_reading
from tamis.datasets.eval_data import LabelledTable, get_schema, open_eval_data
from tamis.errors import counted
from tamis.evaluation import metrics
from tamis.evaluation.error_analysis import Mistake, find_confident_mistakes
from tamis.evaluation.metrics import EvalPredictions, Metric, get_metric
from tamis.evaluation.scores import Scores, compute_scores
from tamis.model.classifier import Classifier, open_model
from tamis.model.fitted import FittedModel
from tamis.report.blocks import Block, to_json_safe
from tamis.report.outputs import Outputs
from tamis.report.result import Result
from tamis.report.scores import describe_scores, scores_as_dict


class Scored(Result):
    """A result whose scores can be read as its own attributes, such as `result.accuracy`."""

    scores: Scores | None

    def __getattr__(self, name: str) -> Any:
        if name not in Scores.__dataclass_fields__:
            raise AttributeError(name)
        return getattr(self.scores, name, None)


@dataclass(frozen=True, repr=False)
class Evaluation(Scored):
    title = "Evaluation"
    model: FittedModel
    predicted: EvalPredictions
    mistakes: list[Mistake]
    """Those that the model was surest of."""
    scored_on: str
    """A description of the rows, such as "1,000 held-out rows"."""
    metric: Metric | None
    """One more score, if it was asked for."""
    notes: list[str]
    repeated_rows: int = 0
    """How many of the rows also occur in training."""

    @cached_property
    def scores(self) -> Scores:  # type: ignore[override]
        return compute_scores(self.predicted)

    def blocks(self) -> list[Block]:
        blocks = describe_scores(self.scores, self.scored_on)
        if self.metric is not None and getattr(self.scores, self.metric.name, None) is None:
            blocks.insert(
                0, f"The {self.metric.title} is {self.metric.compute(self.predicted):.3f}."
            )
        return blocks

    def details(self) -> list[Block]:
        from tamis.report.diagnostics import describe_diagnostics

        return describe_diagnostics(self.model, self.predicted, self.scores, self.mistakes)

    def to_dict(self) -> dict[str, Any]:
        found = {
            "repeated_rows": self.repeated_rows,
            "mistakes": self.mistakes,
            "notes": self.notes,
        }
        if self.metric is not None:
            found |= {"metric": self.metric.name, "score": self.metric.compute(self.predicted)}
        return to_json_safe(scores_as_dict(self.scores) | found)


def evaluate(
    model: AnyPath | Classifier,
    data: Any,
    *,
    positive: object = None,
    threshold: float | None = None,
    encoder: AnyPath | None = None,
    metric: str | None = None,
    report: AnyPath | None = None,
    charts: AnyPath | None = None,
    threads: int | None = None,
    **options: Any,
) -> Evaluation:
    """Score `model` on a labelled file or data frame. Options are those of `tamis evaluate`."""
    named = None if metric is None else get_metric(metric)
    classifier = open_model(model, encoder).with_overrides(positive, threshold, threads)
    outputs = Outputs(report=report, charts=charts)
    outputs.check(model, data)
    opened = open_eval_data(get_schema(classifier), data, only_reading(options))
    return outputs.save_pictures(evaluate_sheet(classifier, opened, "row", named))


def evaluate_sheet(
    model: FittedModel, labelled: LabelledTable, noun: str, metric: Metric | None
) -> Evaluation:
    rows, notes, repeated = labelled.rows, list(labelled.notes), labelled.repeated
    assert repeated is not None
    predicted = rows.predict_with(model)
    if repeated.any() and not repeated.all():
        new = predicted.take(~repeated)
        notes.append(
            f"On the other {counted(len(new.predicted_codes), 'row')}, "
            f"accuracy is {metrics.accuracy(new):.3f}."
        )
    mistakes, scored_on = (
        find_confident_mistakes(model, rows, predicted),
        counted(rows.frame.height, noun),
    )
    return Evaluation(model, predicted, mistakes, scored_on, metric, notes, int(repeated.sum()))
