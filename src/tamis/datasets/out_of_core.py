"""`train --memory`: read a table that does not fit a batch at a time, and train on all of it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import as_fields, as_text, is_blank_row
from tamis.data.folds import group_duplicates
from tamis.data.labels.cleanup import (
    count_label_cells,
    detect_label_style,
    split_labels,
    truncate_labels,
)
from tamis.data.labels.hierarchy import find_level_separator, no_levels_error
from tamis.data.labels.lists import ListStyle
from tamis.data.labels.long_format import long_format_error
from tamis.data.labels.spellings import find_respellings
from tamis.data.non_data_rows import drop_non_data_rows
from tamis.data.reader import Table
from tamis.data.scratch import ScratchFile
from tamis.data.source import is_pipe
from tamis.datasets.column_roles import Reading, find_non_header_rows, require_rows, take_options
from tamis.datasets.groups import find_copies
from tamis.datasets.label_columns import resolve_label_columns
from tamis.datasets.labelled_rows import (
    find_record_rows,
    has_one_label_each,
    merge_long_format,
    note_extra_rows,
    note_unlabelled_rows,
    read_label_cells,
    record_list_style,
)
from tamis.datasets.training_data import describe_rows
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation.metrics import EvalPredictions, make_eval_predictions
from tamis.evaluation.splits import LabelledRows, Splitting
from tamis.features.settings import Field
from tamis.model.classifier import Classifier
from tamis.model.inputs import choose_fields
from tamis.model.out_of_core.fit import fit_out_of_core
from tamis.model.out_of_core.scan import COPY, LABEL, Budget, scan
from tamis.model.targets import LabelSource
from tamis.progress import Progress
from tamis.project.store import is_project

# Training in memory takes about this many times the bytes of the text, and more with many classes.
_MEMORY_PER_TEXT_BYTE = 150
_NOT_STREAMED = ("unlabelled", "weight", "resample", "augment", "resolve_pronouns")


@dataclass(frozen=True)
class StreamedFit:
    model: Classifier
    rows: int
    unlabelled_count: int
    held_out: LabelledRows
    predicted: EvalPredictions
    reading: Reading
    description: str
    notes: list[str]


@dataclass
class _Pass:
    """One reading of a table's labelled rows, and what it has seen of their labels."""

    table: Table
    fields: list[Field]
    origin: LabelSource
    style: ListStyle | None
    one_each: bool
    """Whether indicator columns are read as classes that exclude each other."""
    cells: Counter[str] = field(default_factory=Counter)
    has_several: bool = False
    has_levels: bool = False
    unlabelled: int = 0
    extra: int = 0

    @classmethod
    def judged_by_first(cls, table: Table, fields: list[Field], origin: LabelSource) -> "_Pass":
        first = drop_non_data_rows(table.first, table.source.subheaders)
        made = cls(table, fields, origin, None, one_each=False)
        first = first.filter(find_non_header_rows(first, table.source, origin.columns))
        cells = read_label_cells(first, table.source, origin)
        # What leaves a doubt here may be settled by the rest.
        with suppress(TamisError):
            made.style = made._style_of(count_label_cells(cells))
        names = [one.column for one in fields]
        labels = split_labels(cells, made.style)
        if not merge_long_format(first, table.source, names, origin, labels)[1].all():
            raise long_format_error(
                f"{table.source.name} has a row for each label of a record, and does not fit in "
                "--memory."
            )
        made.one_each = bool(origin.indicators) and has_one_label_each(cells)
        return made

    def frames(self, progress: Progress) -> Iterator[pl.DataFrame]:
        source, columns = self.table.source, {one.column: [one.column] for one in self.fields}
        for batch in self.table.batches():
            frame = batch.filter(find_record_rows(batch, source, list(columns), self.origin))
            labels = self._labels(read_label_cells(frame, source, self.origin))
            self.extra += batch.height - frame.height
            self.unlabelled += int((~is_blank_row(frame.filter(labels.is_null()))).sum())
            copies, _ = find_copies(frame) or (np.zeros(frame.height, bool), None)
            yield (
                as_fields(frame, columns)
                .with_columns(labels.rename(LABEL), pl.Series(COPY, copies))
                .filter(labels.is_not_null())
            )
            progress("Reading", source.fraction_read)

    def corrected(self) -> tuple[ListStyle | None, bool] | None:
        """After the last row: the right `style` and `one_each`, if they would change a label."""
        used, style = self.style, self._style_of(self.cells)
        if used is None or style is None:
            same = used is style
        else:
            same = all(used.split(cell) == style.split(cell) for cell in self.cells)
        self.style = style
        return None if same and not (self.one_each and self.has_several) else (style, False)

    def _labels(self, cells: pl.Series) -> pl.Series:
        self.cells.update(count_label_cells(cells))
        labels, depth = split_labels(cells, self.style), self.origin.depth
        if depth is not None and not self.has_levels:
            names = as_text(labels.explode()).drop_nulls().unique().to_list()
            self.has_levels = find_level_separator(names) is not None
        labels = truncate_labels(labels, self.table.source, depth, ())
        if not self.one_each:
            return labels
        self.has_several |= not has_one_label_each(labels)
        return labels.list.first()

    def _style_of(self, counts: dict[str, int]) -> ListStyle | None:
        origin = self.origin
        return detect_label_style(counts, self.table.source, str(origin.column), origin.separator)


def fits_in_memory(data: Any, memory: int, options: dict[str, Any]) -> bool:
    """Whether the usual way of training would stay within `memory`. It reads no more than that."""
    if data is None or (isinstance(data, str) and data == "-"):
        return True
    if is_pipe(data):
        # Measuring it would use it up.
        return False
    size, most = 0, Budget(memory).room / _MEMORY_PER_TEXT_BYTE
    frames = take_options(Reading, dict(options)).open(data, streamed=True).batches()
    return all((size := size + int(frame.estimated_size())) <= most for frame in frames)


def train_streamed(
    data: Any, memory: int, folder: Path | None, options: dict[str, Any], progress: Progress
) -> StreamedFit:
    """`folder` takes the scratch files, which are about five times the size of the text."""
    options = dict(options)
    reading, splitting = take_options(Reading, options), take_options(Splitting, options)
    asked = [name for name in _NOT_STREAMED if options.pop(name, None) not in (None, False, 0)]
    asked += [name for name, value in vars(splitting).items() if value != getattr(Splitting, name)]
    model = Classifier(threshold="auto").set_params(**options)
    if asked or model.recipe().method != "blend" or model.recipe().uses_encoder:
        subject = f"--{asked[0].replace('_', '-')}" if asked else model.name
        raise TamisError(
            f"The data does not fit in --memory, and {subject} needs all rows at once. Use plain "
            "fast or balanced, or give more memory."
        )
    if is_project(data):
        raise TamisError(
            f"{data} does not fit in --memory, and a project is read whole. Give more memory, or "
            "train on its export."
        )
    table = reading.open(data, streamed=True)
    first, source = table.first, table.source
    require_rows(first, source)
    roles, origin = resolve_label_columns(first, source, reading, [])
    fields, label = choose_fields(first, **roles), str(origin.column)
    budget, settings = Budget(memory), model.set_params(**roles).feature_settings()
    with ExitStack() as stack:
        # The first batch shows how labels are written. If all rows say otherwise, they are read
        # again, so that the result is that of training in memory.
        labelled = _Pass.judged_by_first(table, fields, origin)
        while True:
            scratch = stack.enter_context(ScratchFile(folder))
            frames = labelled.frames(progress)
            seed, threads = int(model.seed), model.threads
            scanned = scan(frames, fields, settings, budget, scratch, seed, threads)
            if (corrected := labelled.corrected()) is None:
                break
            stack.close()
            labelled = _Pass(reading.open(data, streamed=True), fields, origin, *corrected)
        source = labelled.table.source
        if not scanned.labels:
            raise TamisError(
                f"{source.name} has no labels in {quoted([label])}. Name another column."
            )
        if origin.depth is not None and not labelled.has_levels:
            raise no_levels_error(scanned.labels, source.name)
        typed = all(isinstance(one, str) for one in scanned.labels)
        held = fit_out_of_core(
            model,
            scanned,
            find_respellings(scanned.labels, source.notes) if typed else {},
            budget,
            scratch,
            progress,
        )
    model.label_source_, unlabelled = (
        record_list_style(origin, labelled.style, source),
        labelled.unlabelled,
    )
    note_extra_rows(source, labelled.extra)
    note_unlabelled_rows(source, unlabelled)
    source.notes.append(
        f"Streamed {counted(scanned.rows, 'row')} through the disk, to stay within --memory."
    )
    groups, places = group_duplicates(held.lots)[0], np.full(held.lots.size, -1)
    rows = LabelledRows(
        held.frame, held.targets, np.ones(places.size, np.float32), places, groups, groups
    )
    predicted = make_eval_predictions(model.decision_, held.logits, held.targets, groups, groups)
    described = describe_rows(scanned.rows, fields, label, held.targets)
    return StreamedFit(
        model, scanned.rows, unlabelled, rows, predicted, reading, described, source.notes
    )
