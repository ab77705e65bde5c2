"""`tamis.evaluate`: score a model on labelled rows."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from tamis.api.columns import as_fields, field_columns
from tamis.api.inputs import (
    Reading,
    labelled_rows,
    open_model,
    require_rows,
)
from tamis.data.files import AnyPath
from tamis.data.names import look_up
from tamis.data.roles import choose_label
from tamis.errors import counted
from tamis.evaluation.scores import Scores, score
from tamis.evaluation.truth import aligned
from tamis.model.classifier import Classifier
from tamis.model.inputs import Columns
from tamis.report.blocks import Block, Result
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
    scores: Scores
    notes: list[str]

    def blocks(self) -> list[Block]:
        return describe_scores(self.scores, counted(self.scores.rows, "row"))

    def to_dict(self) -> dict[str, Any]:
        return scores_as_dict(self.scores) | {"notes": self.notes}


def evaluate(
    model: AnyPath | Classifier,
    data: Any,
    *,
    text: Columns = None,
    category: Columns = None,
    url: Columns = None,
    label: str | None = None,
    label_separator: str | None = None,
    positive: object = None,
    threshold: float | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    threads: int | None = None,
) -> Evaluation:
    """Score `model` on a labelled file or data frame. Options are those of `tamis evaluate`."""
    classifier = open_model(model).adjusted(positive, threshold, threads)
    reading = Reading(
        text, category, url, label, label_separator, sheet, encoding, separator, header_row
    )
    return evaluate_table(classifier, data, reading)


def evaluate_table(model: Classifier, data: Any, reading: Reading) -> Evaluation:
    table = reading.open(data, model)
    frame, source = table.whole(), table.source
    require_rows(frame, source)
    columns = field_columns(model, table, reading)
    used = [column for names in columns.values() for column in names]
    usual = model.label_source_.column and look_up(frame.columns, model.label_source_.column)
    (label,) = reading.named(frame, source)["label"] or [
        usual or choose_label(frame, source.name, used)
    ]
    separator = reading.label_separator or model.label_source_.separator
    frame, labels, _ = labelled_rows(frame, source, used, label, separator)
    truth = aligned(labels, model.decision_, source)
    fields = as_fields(frame, columns)
    logits, decision = model.logits(fields), model.decision_
    shares, chosen = decision.probabilities(logits), decision.choose(logits)
    texts = pl.concat_str(pl.all(), separator="\0").str.to_lowercase().str.replace_all(r"\s+", "")
    groups = fields.select(texts.rank("dense")).to_series().to_numpy()
    return Evaluation(score(truth, shares, chosen, groups, decision.positive), source.notes)
