"""`tamis.evaluate`: score a model on labelled rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tamis.api.inputs import (
    Reading,
    as_fields,
    field_columns,
    labelled_rows,
    open_model,
    require_rows,
)
from tamis.data.cells import as_text
from tamis.data.files import AnyPath
from tamis.data.labels import spelling_key
from tamis.data.names import look_up
from tamis.data.roles import choose_label
from tamis.data.source import Source
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation.scores import Scores, score
from tamis.model.classifier import Classifier
from tamis.model.inputs import Columns
from tamis.model.targets import Targets, encode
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
    (label,) = reading.named(frame, source)["label"] or [
        look_up(frame.columns, model.label_source_.column or "\n")
        or choose_label(frame, source.name, used)
    ]
    separator = reading.label_separator or model.label_source_.separator
    frame, labels, _ = labelled_rows(frame, source, used, label, separator)
    truth = _aligned(labels, model, source)
    fields = as_fields(frame, columns)
    logits, decision = model.logits(fields), model.decision_
    spelling = pl.all().str.to_lowercase().str.replace_all(r"\s+", "")
    groups = (
        fields.select(pl.concat_str(spelling, separator=" ").rank("dense")).to_series().to_numpy()
    )
    scores = score(
        truth, decision.probabilities(logits), decision.choose(logits), groups, decision.positive
    )
    return Evaluation(scores, source.notes)


def _aligned(labels: pl.Series, model: Classifier, source: Source) -> Targets:
    """Labels numbered as the model numbers its classes, with those that it lacks after them."""
    multi_label = model.decision_.multi_label
    if labels.dtype == pl.List and not multi_label:
        raise TamisError(
            f"{source.name} has lists of labels, but the model gives one class. Give each row one."
        )
    rows = labels.to_list()
    given = encode(
        [[row] for row in rows] if multi_label and labels.dtype != pl.List else rows, tables=False
    )
    known = model.classes_.tolist()
    # The same class may be 1 in Parquet, "1" in CSV, and in any letter case in a spreadsheet.
    exact, loose = _keys(known)
    numbers = {key: k for k, key in enumerate(loose) if loose.count(key) == 1} | dict(
        zip(exact, range(len(known)), strict=True)
    )
    places, unseen = [], []
    for label, key, loose_key in zip(
        given.classes.tolist(), *_keys(given.classes.tolist()), strict=True
    ):
        places.append(numbers.get(key, numbers.get(loose_key, len(known) + len(unseen))))
        if places[-1] >= len(known):
            unseen.append(label)
    if unseen and len(unseen) == len(places):
        raise TamisError(
            f"No label in {source.name} ({quoted(unseen, 3)}) is one of the model's classes "
            f"({quoted(known, 3)}). Check the label column and the model."
        )
    if unseen:
        source.notes.append(
            f"The model has no class {quoted(unseen, 5)}. Those rows count as wrong."
        )
    classes, renumber = np.array([*known, *unseen], object), np.array(places, np.int64)
    if not multi_label:
        return Targets(classes, "single", renumber[given.codes])
    codes = np.zeros((len(rows), classes.size), bool)
    row, column = given.codes.nonzero()
    codes[row, renumber[column]] = True
    return Targets(classes, "lists", codes)


def _keys(labels: list[Any]) -> tuple[list[str], list[str]]:
    exact = as_text(pl.Series(labels, dtype=None if labels else pl.String))
    # The mark keeps a loose key from passing for an exact one.
    return exact.to_list(), (
        "\0" + spelling_key(exact).str.replace(r"^(-?\d+)\.0$", "$1")
    ).to_list()
