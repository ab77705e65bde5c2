"""`tamis.predict`: label every row of a table, a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from tamis.api.answers import Answering, with_added
from tamis.api.columns import field_columns
from tamis.api.inputs import Reading, open_model
from tamis.api.progress import Progress, quietly
from tamis.data.cells import as_fields, blank_rows
from tamis.data.files import AnyPath, check_output
from tamis.data.writing import has_lists, output_format, write_delimited, write_table
from tamis.errors import TamisError, counted
from tamis.model.classifier import Classifier
from tamis.model.decision import check_probability
from tamis.model.inputs import Columns
from tamis.model.targets import Targets
from tamis.report.blocks import Block, Grid, Result

_MOST_CLASSES_SHOWN = _MOST_ROWS_SHOWN = 10
# A batch is cut so that its table of probabilities has no more cells than this.
_MOST_CELLS = 2_000_000


@dataclass(frozen=True, repr=False)
class Predictions(Result):
    rows: int
    counts: dict[Any, int]
    """How many rows got each class, the commonest first."""
    unsure: int
    """Rows whose prediction was left blank for want of confidence."""
    table: pl.DataFrame | None
    """The rows with their predictions, unless they were written to an output."""
    output: str | None
    notes: list[str]

    def blocks(self) -> list[Block]:
        saved = f" Saved {self.output}." if self.output else ""
        unsure = f" Left {self.unsure:,} blank for low confidence." if self.unsure else ""
        blocks: list[Block] = [f"Predicted {counted(self.rows, 'row')}.{unsure}{saved}"]
        if self.table is not None:
            return [*blocks, Grid(self.table.columns, self.table.head(_MOST_ROWS_SHOWN).rows())]
        counts = [(str(label), rows) for label, rows in self.counts.items()]
        if len(counts) > _MOST_CLASSES_SHOWN:
            rest = counts[_MOST_CLASSES_SHOWN - 1 :]
            counts[_MOST_CLASSES_SHOWN - 1 :] = [
                (f"({len(rest):,} others)", sum(n for _, n in rest))
            ]
        return [*blocks, Grid(("class", "rows"), counts)] if counts else blocks

    def to_dict(self) -> dict[str, Any]:
        rows = {} if self.table is None else {"predictions": self.table.fill_nan(None).to_dicts()}
        counts = {str(label): count for label, count in self.counts.items()}
        return {
            "rows": self.rows,
            "counts": counts,
            "unsure": self.unsure,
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
    raw: bool = False,
    encoder: AnyPath | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    threads: int | None = None,
    progress: Progress = quietly,
) -> Predictions:
    """Label a file, a data frame or a list of texts. Options are those of `tamis predict`.

    `output` is a path, or a binary stream for CSV; rows are then streamed. Without it, they are
    in the result's `table`.
    """
    check_probability("minimum confidence", min_confidence)
    if top is not None and top < 1:
        raise TamisError(f"top is {top}. Give the number of classes to list, from 1 up.")
    suffix = None if output is None else ".csv"
    if isinstance(output, str | PathLike):
        suffix = output_format(output)
        check_output(output, [model, data])
    classifier = open_model(model, encoder).adjusted(positive, threshold, threads)
    decision = classifier.decision_
    reading = Reading(text, category, url, None, None, sheet, encoding, separator, header_row)
    fields, label = classifier.fields_, classifier.label_source_.column
    table = reading.open(data, [*(field.column for field in fields), label])
    columns, notes = field_columns(fields, label, table, reading), table.source.notes
    if top is not None and top > decision.classes.size:
        notes.append(
            f"The model has only {counted(decision.classes.size, 'class')}, so all are listed."
        )
    joiner = None if has_lists(suffix) else classifier.label_source_.separator
    answering = Answering(decision, top or 0, probabilities, min_confidence, joiner)
    counts, rows, unsure = np.zeros(decision.classes.size, np.int64), 0, 0

    def labelled(frame: pl.DataFrame) -> pl.DataFrame:
        nonlocal counts, rows, unsure
        present = np.ones(frame.height, bool)
        if table.source.spreadsheet and frame.width > 1:
            # An empty row of a sheet is spacing, not a document. It stays, and stays empty.
            present = ~blank_rows(frame).to_numpy()
        added, given = answering.answer(classifier.logits(as_fields(frame, columns)), present)
        counts += Targets(decision.classes, decision.form, given).totals().astype(np.int64)
        rows, unsure = rows + frame.height, unsure + int(present.sum()) - len(given)
        progress(f"Predicted {counted(rows, 'row')}", table.source.share_read or None)
        return with_added(frame, added, notes)

    frames = map(labelled, _cut(table.batches(), max(_MOST_CELLS // counts.size, 1)))
    whole = None
    if output is None:
        whole = pl.concat(frames)
    elif isinstance(output, str | PathLike):
        write_table(frames, output, raw=raw)
    else:
        write_delimited(frames, output, raw=raw)
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    labels = decision.classes.tolist()
    by_class = {labels[number]: int(counts[number]) for number in commonest}
    saved = str(output) if isinstance(output, str | PathLike) else None
    return Predictions(rows, by_class, unsure, whole, saved, notes)


def _cut(batches: Iterator[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    for batch in batches:
        yield from (batch.slice(start, rows) for start in range(0, max(batch.height, 1), rows))
