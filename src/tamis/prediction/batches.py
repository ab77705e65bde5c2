"""Label a table's rows, a batch at a time, on this machine's cores or on a cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import as_fields, is_blank_row
from tamis.data.columns.nested import drop_path_columns
from tamis.data.files import AnyPath
from tamis.data.non_data_rows import Subheader, is_data_row
from tamis.data.origin import Origin
from tamis.data.reader import Table
from tamis.data.writer import output_format, write_table
from tamis.datasets.column_roles import Reading
from tamis.datasets.field_columns import FieldColumns, match_field_columns
from tamis.model.classifier import Classifier
from tamis.model.targets import Targets
from tamis.native.arrays import Bools
from tamis.native.cluster import current_cluster
from tamis.native.threads import map_in_order
from tamis.prediction.prediction_columns import PredictionColumns, add_columns


@dataclass
class PredictionCounts:
    rows: int = 0
    unsure: int = 0
    kept: int = 0
    classes: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, other: "PredictionCounts") -> None:
        self.rows, self.unsure = self.rows + other.rows, self.unsure + other.unsure
        self.kept += other.kept
        pairs = zip(self.classes or [0] * len(other.classes), other.classes, strict=True)
        self.classes = [ours + theirs for ours, theirs in pairs]
        self.notes += [note for note in other.notes if note not in self.notes]


@dataclass(frozen=True)
class BatchPredictor:
    model: Classifier
    answering: PredictionColumns
    reading: Reading = field(default_factory=Reading)
    keep: tuple[int, ...] | None = None
    """The classes whose rows are written. Without it, all rows are."""

    @property
    def works_alone(self) -> bool:
        """A model with an encoder or with users' functions shares out its own work."""
        model = self.model
        return bool(
            model.recipe().uses_encoder or model.model_.settings.functions or model.resolve_pronouns
        )

    def on(self, threads: int) -> "BatchPredictor":
        return replace(self, model=self.model.adjusted(threads=threads))

    def open(self, data: Any) -> Table:
        names = [*(one.column for one in self.model.fields_), self.model.label_source_.column]
        return self.reading.open(data, names, streamed=True)

    def frames(
        self,
        table: Table,
        counts: PredictionCounts,
        done: Callable[[], None] = lambda: None,
        kept: list[Bools] | None = None,
    ) -> Iterator[pl.DataFrame]:
        """The rows with their answers, in order. `counts` grows as they come.

        With `keep`, `kept` gains for each batch which of its rows were let through.
        """
        model, source = self.model, table.source
        label = model.label_source_.column
        columns = match_field_columns(
            model.fields_, label, table.first, source, self.reading, model=model.model_
        )
        size = model.decision_.max_batch_rows
        batches = (
            batch.slice(at, size)
            for batch in table.batches()
            for at in range(0, max(batch.height, 1), size)
        )
        # Reading ahead of a pipe would hold back the answers to lines that have come, and a lone
        # batch shares out its own work.
        whole = (source.path is None and not source.shards) or (
            source.fraction_read >= 1 and table.first.height <= size
        )
        single = self.on(1), columns, source.spreadsheet, source.subheaders
        if (remote := current_cluster.get()) is not None:
            results = remote.map_in_order(_labelled, single, batches)
        elif whole or self.works_alone:
            results = (_labelled((self, *single[1:]), batch) for batch in batches)
        else:
            results = map_in_order(lambda batch: _labelled(single, batch), batches, model.threads)
        for frame, found, passed in results:
            if kept is not None and passed is not None:
                kept.append(passed)
            counts.add(found)
            done()
            yield frame
        counts.notes[:0] = source.notes

    def predict_table(
        self, table: Table, counts: PredictionCounts, done: Callable[[], None]
    ) -> tuple[pl.DataFrame, Origin]:
        """All of `frames` as one, and where its rows come from."""
        kept = list[Bools]()
        frame = pl.concat(self.frames(table, counts, done, kept))
        origin = table.source.origin
        return frame, origin.take(np.flatnonzero(np.concatenate(kept))) if kept else origin

    def save(
        self,
        table: Table,
        counts: PredictionCounts,
        done: Callable[[], None],
        path: AnyPath,
        *,
        raw: bool,
    ) -> None:
        """Rows are streamed, except from a workbook, which is in memory anyway, to a workbook."""
        if table.source.origin.readers and output_format(path) == ".xlsx":
            frame, origin = self.predict_table(table, counts, done)
            write_table([frame], path, raw=raw, origin=origin)
        else:
            frames = self.output_frames(table, counts, done)
            write_table(frames, path, raw=raw, origin=table.source.origin)

    def output_frames(
        self, table: Table, counts: PredictionCounts, done: Callable[[], None]
    ) -> Iterator[pl.DataFrame]:
        """The `frames` for a file, in which a pandas frame's named index is a column."""
        if not table.source.origin.has_index:
            return self.frames(table, counts, done)
        frame, origin = self.predict_table(table, counts, done)
        return iter([origin.with_index(frame)])


def _labelled(
    shared: tuple[BatchPredictor, FieldColumns, bool, list[Subheader]], frame: pl.DataFrame
) -> tuple[pl.DataFrame, PredictionCounts, Bools | None]:
    labeller, columns, spreadsheet, subheaders = shared
    present, notes = is_data_row(frame, subheaders).to_numpy(), list[str]()
    if spreadsheet and frame.width > 1:
        # An empty row of a sheet is spacing, not a document. It stays, and stays empty.
        present = present & ~is_blank_row(frame).to_numpy()
    logits, decision = labeller.model.logits(as_fields(frame, columns)), labeller.model.decision_
    added, chosen, sure = labeller.answering.compute(logits, present, labeller.keep)
    answers = Targets(decision.classes, decision.form, chosen)
    frame = add_columns(drop_path_columns(frame), added, notes)
    totals = answers.take(sure).totals().astype(int).tolist()
    rows = frame.height
    passed = None
    if labeller.keep is not None:
        passed = sure & answers.indicators(np.array(labeller.keep)).any(axis=1)
        frame = frame.filter(passed)
    return (
        frame,
        PredictionCounts(rows, int((present & ~sure).sum()), frame.height, totals, notes),
        passed,
    )
