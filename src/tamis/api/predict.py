"""`tamis.predict`: label every row of a table, a batch at a time."""

from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from tamis.data.files import AnyPath, check_output
from tamis.data.formats.delimited import write_delimited
from tamis.data.origin import Origin
from tamis.data.shards.reader import find_shards
from tamis.data.writer import output_format, supports_lists
from tamis.datasets.column_roles import Reading
from tamis.distributed import running_on
from tamis.errors import TamisError, counted
from tamis.model.classifier import Classifier, open_model
from tamis.model.decision import check_probability, find_class
from tamis.model.targets import as_list
from tamis.options.values import Columns
from tamis.prediction.batches import BatchPredictor, PredictionCounts
from tamis.prediction.prediction_columns import PredictionColumns
from tamis.prediction.shards import is_folder_output, predict_shards
from tamis.progress import Progress, no_progress
from tamis.report.blocks import Block, ReportTable
from tamis.report.calibration import describe_calibration
from tamis.report.outputs import check_raw
from tamis.report.tabular import TabularResult

_MOST_CLASSES_SHOWN = _MOST_ROWS_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Predictions(TabularResult):
    rows: int
    counts: dict[Any, int]
    """How many rows got each class, the commonest first."""
    unsure: int
    """Rows whose prediction was left blank for want of confidence."""
    kept: int | None
    """The rows that `keep` let through."""
    table: pl.DataFrame | None
    """The rows with their predictions, unless they were written to an output."""
    output: str | None
    notes: list[str]

    def blocks(self) -> list[Block]:
        saved = f" Saved {self.output}." if self.output else ""
        unsure = f" Left {self.unsure:,} blank for low confidence." if self.unsure else ""
        unsure = unsure if self.kept is None else f" Kept {self.kept:,}."
        blocks: list[Block] = [f"Predicted {counted(self.rows, 'row')}.{unsure}{saved}"]
        if self.table is not None:
            return [
                *blocks,
                ReportTable(self.table.columns, self.table.head(_MOST_ROWS_SHOWN).rows()),
            ]
        counts = [(str(label), rows) for label, rows in self.counts.items()]
        if len(counts) > _MOST_CLASSES_SHOWN:
            counts, rest = counts[: _MOST_CLASSES_SHOWN - 1], counts[_MOST_CLASSES_SHOWN - 1 :]
            counts.append((f"({len(rest):,} others)", sum(rows for _, rows in rest)))
        return [*blocks, ReportTable(("class", "rows"), counts)] if counts else blocks

    def to_dict(self) -> dict[str, Any]:
        rows = {} if self.table is None else {"predictions": self.table.fill_nan(None).to_dicts()}
        counts = {str(label): count for label, count in self.counts.items()}
        return {
            "rows": self.rows,
            "counts": counts,
            "unsure": self.unsure,
            **({} if self.kept is None else {"kept": self.kept}),
            "output": self.output,
            **rows,
            "notes": self.notes,
        }


def predict(
    model: AnyPath | Classifier,
    data: Any,
    output: AnyPath | BinaryIO | None = None,
    *,
    text: Columns = None,
    category: Columns = None,
    url: Columns = None,
    top: int | None = None,
    probabilities: bool = False,
    positive: object = None,
    threshold: float | None = None,
    min_confidence: float = 0.0,
    keep: object = None,
    ray: str | None = None,
    raw: bool = False,
    encoder: AnyPath | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> Predictions:
    """Label a file, a data frame or a list of texts. Options are those of `tamis predict`.

    `output` is a path, or a binary stream for CSV; rows are then streamed. Without it, they are
    in the result's `table`. Into a folder, each shard gets a file, and finished ones are kept.
    """
    check_probability("minimum confidence", min_confidence)
    if top is not None and top < 1:
        raise TamisError(f"top is {top}. Give the number of classes to list, from 1 up.")
    if not (isinstance(output, str | PathLike | None) or hasattr(output, "write")):
        raise TamisError(
            f"The output is a {type(output).__name__}. Give the name of a file, or a binary stream."
        )
    shards, suffix = find_shards(data), None if output is None else ".csv"
    saved = str(output) if isinstance(output, str | PathLike) else None
    by_shard = is_folder_output(output) or bool(saved and shards and not Path(saved).suffix)
    if by_shard and shards is None:
        if not (isinstance(data, str | PathLike) and Path(data).expanduser().is_file()):
            raise TamisError(f"{output} is a folder, which takes the output of files. Name a file.")
        shards = find_shards([Path(data)])
    elif saved and not by_shard:
        suffix = output_format(saved)
        check_raw(raw, saved)
        check_output(saved, [model, data, *(shards.paths if shards else ())])
    classifier = open_model(model, encoder).with_overrides(positive, threshold, threads)
    decision, counts = classifier.decision, PredictionCounts()
    wanted = None
    if keep is not None:
        names = as_list(keep) if isinstance(keep, list | tuple | set) else [keep]
        wanted = tuple(find_class(decision.classes, name) for name in names)
    style, lists = classifier.label_source, supports_lists(suffix)
    answering = PredictionColumns(decision, top or 0, probabilities, min_confidence, style, lists)
    reading = Reading(
        text,
        category,
        url,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        header_row=header_row,
    )
    labeller = BatchPredictor(classifier, answering, reading, wanted)
    whole, origin = None, Origin()
    with running_on(ray):
        if by_shard and shards and saved:
            counts = predict_shards(labeller, shards, saved, raw, progress)
        else:
            table = labeller.open(data)

            def tell() -> None:
                share = table.source.fraction_read or None
                progress(f"Predicted {counted(counts.rows, 'row')}", share)

            if output is None:
                whole, origin = labeller.predict_table(table, counts, tell)
            elif isinstance(output, str | PathLike):
                labeller.save(table, counts, tell, output, raw=raw)
            else:
                frames = labeller.output_frames(table, counts, tell)
                write_delimited(
                    frames, output, raw=raw, group_headers=table.source.origin.group_headers
                )
    if top is not None and top > decision.classes.size:
        counts.notes.append(
            f"The model has only {counted(decision.classes.size, 'class')}, so all are listed."
        )
    counts.notes += describe_calibration(classifier.calibrated)
    found = Counter(dict(zip(decision.classes.tolist(), counts.classes, strict=True)))
    by_class = {label: rows for label, rows in found.most_common() if rows}
    kept = None if keep is None else counts.kept
    return Predictions(
        counts.rows, by_class, counts.unsure, kept, whole, saved, counts.notes, origin=origin
    )
