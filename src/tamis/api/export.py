"""`tamis.export`: a project's rows, with their labels and predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tamis.data.column_names import LABEL_NAME
from tamis.data.columns.nested import drop_path_columns, structs_to_text
from tamis.data.files import AnyPath
from tamis.data.reader import Table
from tamis.data.references.asreview import ASREVIEW_LABEL
from tamis.data.writer import output_format
from tamis.errors import TamisError, counted
from tamis.options.unused import refuse
from tamis.prediction.prediction_columns import PredictionColumns, add_columns
from tamis.progress import Progress, no_progress
from tamis.project import tables
from tamis.project.annotations import AnnotationLog
from tamis.project.cell_styles import stored_origin
from tamis.project.documents import read_rows
from tamis.project.imports.reference_fields import fill_standard_fields
from tamis.project.store import Project
from tamis.report.blocks import Block
from tamis.report.calibration import describe_calibration
from tamis.report.outputs import Outputs
from tamis.report.tabular import TabularResult

_NESTING = (".json", ".jsonl", ".ndjson", ".parquet")


@dataclass(frozen=True, repr=False)
class Export(TabularResult):
    table: pl.DataFrame
    labelled: int
    output: str | None
    notes: list[str]

    def blocks(self) -> list[Block]:
        saved = f" Saved {self.output}." if self.output else ""
        return [f"{counted(self.table.height, 'row')}, {self.labelled:,} with a label.{saved}"]

    def to_dict(self) -> dict[str, Any]:
        counts = {"rows": self.table.height, "labelled": self.labelled}
        return counts | {"output": self.output, "notes": self.notes}


def export(
    project: AnyPath,
    output: AnyPath | None = None,
    *,
    predictions: bool = True,
    sort: bool = False,
    judgements: bool = False,
    raw: bool = False,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> Export:
    """Every imported row with its columns, its label, and the prediction of a model of all labels.

    `sort` groups the rows by class, the surest first. `judgements` gives the record of who said
    what and when, in place of the rows.
    """
    if judgements:
        refuse({"sort": sort}, "with --judgements")
    outputs = Outputs(table=output, raw=raw)
    with Project(project) as opened, opened.read_transaction():
        outputs.check(project)
        tables.require_documents(opened)
        progress("Reading", None)
        annotation_log = AnnotationLog(opened)
        if judgements:
            table = tables.judgement_table(annotation_log)
            return Export(table, table[LABEL_NAME].count(), outputs.save_table(table), [])
        rows, owners = read_rows(opened, one_per_document=False)
        rows = fill_standard_fields(opened, rows)
        origin = stored_origin(opened, one_per_document=False)
        documents = tables.open_project_table(opened, annotation_log) if predictions else None
    if output and output_format(output) not in _NESTING:
        # The paths stay as columns, so that the file can be added to the project again.
        rows = structs_to_text(rows)
    rows = drop_path_columns(rows)
    notes = tables.describe_conflicts(annotation_log)
    labels = tables.label_column(
        annotation_log, map(annotation_log.labels.get, range(annotation_log.is_judged.size))
    )
    answers = _predicted(documents, annotation_log, threads, progress, notes) if documents else {}
    added = {
        name: one[owners]
        for name, one in (tables.provenance(annotation_log).to_dict() | answers).items()
    }
    table = add_columns(tables.with_labels(rows, labels[owners]), added, notes)
    if annotation_log.settings.positive and _for_asreview(table, output, annotation_log):
        table = tables.with_asreview_columns(table, _decisions(annotation_log)[owners])
    if sort:
        order = _sorted(labels, answers, annotation_log)[owners].arg_sort()
        table, origin = table[order], origin.take(order)
    saved = outputs.save_table(table, origin)
    return Export(table, table[LABEL_NAME].count(), saved, notes, origin=origin)


def _for_asreview(
    table: pl.DataFrame, output: AnyPath | None, annotation_log: AnnotationLog
) -> bool:
    ending = output and output_format(output)
    screening = ending in (".csv", ".tsv", ".xlsx") and annotation_log.settings.goal != "follow"
    return screening or ending == ".ris" or ASREVIEW_LABEL in table.columns


def _predicted(
    documents: Table,
    annotation_log: AnnotationLog,
    threads: int | None,
    progress: Progress,
    notes: list[str],
) -> dict[str, pl.Series]:
    from tamis.api.train import train
    from tamis.model.classifier import fitted_model

    frame = documents.first
    if not annotation_log.can_train():
        notes.append("There are no predictions until two classes have labels.")
        kinds = {"prediction": frame[LABEL_NAME].dtype, "confidence": pl.Float64()}
        return pl.DataFrame(schema=kinds).clear(frame.height).to_dict()
    try:
        options = annotation_log.settings.model_options(threads)
        model = fitted_model(train(documents, score=False, progress=progress, **options).model)
    except TamisError as error:
        raise TamisError(f"{error} For the labels alone, give --no-predictions.") from None
    notes += describe_calibration(model.calibrated)
    answering, size, parts = PredictionColumns(model.decision), model.decision.max_batch_rows, []
    for start in range(0, frame.height, size):
        progress("Predicting", start / frame.height)
        logits = model.logits(frame.slice(start, size))
        parts.append(pl.DataFrame(answering.compute(logits, np.ones(len(logits), bool))[0]))
    return pl.concat(parts).to_dict()


def _decisions(annotation_log: AnnotationLog) -> pl.Series:
    labels = map(annotation_log.labels.get, range(annotation_log.is_judged.size))
    marks = [
        None if label is None else int(annotation_log.settings.positive in label)
        for label in labels
    ]
    return pl.Series(ASREVIEW_LABEL, marks, pl.Int64)


def _sorted(
    labels: pl.Series, answers: dict[str, pl.Series], annotation_log: AnnotationLog
) -> pl.Series:
    """Each document's place. What is sought comes first: as labelled, then as predicted."""
    keys = pl.DataFrame({"label": labels} | answers).with_row_index()
    if annotation_log.settings.sought is not None:
        likely = answers.get("probability", pl.repeat(0.5, len(labels), eager=True))
        order = (
            -(3 * _decisions(annotation_log) - 1).cast(pl.Float64).fill_null(likely)
        ).arg_sort()
    else:
        answer = pl.coalesce(name for name in ("label", "prediction") if name in keys)
        sureness = [-pl.col("confidence")] if answers else []
        by = answer, pl.col("label").is_null(), *sureness
        order = keys.sort(by, nulls_last=True, maintain_order=True)["index"]
    return order.arg_sort()
