"""`train --memory`: read a table that does not fit a batch at a time, and train on all of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamis.api.dataset import describe_rows
from tamis.api.grouping import copies_in
from tamis.api.labelled import note_left_out, require_apart
from tamis.api.progress import Progress
from tamis.api.reading import Reading, require_rows, settle_roles, take_options, without_headers
from tamis.data.cells import as_fields, as_text, blank_rows
from tamis.data.folds import group_duplicates
from tamis.data.hierarchy import level_separator, no_levels
from tamis.data.labels import clean_labels, respellings
from tamis.data.scratch import Scratch
from tamis.data.source import is_pipe
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation.metrics import Predicted, predicted_from
from tamis.evaluation.splits import Labelled, Splitting
from tamis.model.census import COPY, LABEL, Budget, take_census
from tamis.model.classifier import Classifier
from tamis.model.inputs import choose_fields
from tamis.model.streaming import fit_streamed
from tamis.model.targets import LabelSource
from tamis.project.store import is_project

# Training in memory takes about this many times the bytes of the text, and more with many classes.
_IN_MEMORY = 150
_NOT_STREAMED = ("unlabelled", "weight", "resample", "augment", "resolve_pronouns")


@dataclass(frozen=True)
class Streamed:
    model: Classifier
    rows: int
    unlabelled: int
    held_out: Labelled
    predicted: Predicted
    reading: Reading
    description: str
    notes: list[str]


def fits(data: Any, memory: int, options: dict[str, Any]) -> bool:
    """Whether the usual way of training would stay within `memory`. It reads no more than that."""
    if data is None or (isinstance(data, str) and data == "-"):
        return True
    if is_pipe(data):
        # Measuring it would use it up.
        return False
    size, most = 0, Budget(memory).room / _IN_MEMORY
    frames = take_options(Reading, dict(options)).open(data, streamed=True).batches()
    return all((size := size + int(frame.estimated_size())) <= most for frame in frames)


def train_streamed(
    data: Any, memory: int, folder: Path | None, options: dict[str, Any], progress: Progress
) -> Streamed:
    """`folder` takes the scratch files, which are about five times the size of the text."""
    options = dict(options)
    reading, splitting = take_options(Reading, options), take_options(Splitting, options)
    asked = [name for name in _NOT_STREAMED if options.pop(name, None) not in (None, False, 0)]
    asked += [name for name, value in vars(splitting).items() if value != getattr(Splitting, name)]
    model = Classifier(threshold="auto").set_params(**options)
    if asked or model.recipe().method != "blend" or model.recipe().encodes:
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
    roles = settle_roles(first, source, reading, [])
    (label,) = roles.pop("label")
    fields = choose_fields(first, **roles)
    columns, unlabelled = {field.column: [field.column] for field in fields}, 0
    require_apart(label, columns)
    origin = LabelSource(label, reading.label_separator, reading.depth())
    exact, has_levels = replace(source, spreadsheet=False), origin.depth is None

    def labelled() -> Iterator[pl.DataFrame]:
        nonlocal unlabelled, has_levels
        for frame in table.batches():
            frame = frame.filter(without_headers(frame, source, [*columns, label]))
            labels = clean_labels(frame[label], exact, origin.separator, origin.depth, ())
            if not has_levels:
                uncut = clean_labels(frame[label], exact, origin.separator).explode().drop_nulls()
                has_levels = level_separator(as_text(uncut).unique().to_list()) is not None
            unlabelled += int((~blank_rows(frame.filter(labels.is_null()))).sum())
            copies, _ = copies_in(frame) or (np.zeros(frame.height, bool), None)
            yield (
                as_fields(frame, columns)
                .with_columns(labels.rename(LABEL), pl.Series(COPY, copies))
                .filter(labels.is_not_null())
            )
            progress("Reading", source.share_read)

    with Scratch(folder) as scratch:
        budget, settings = Budget(memory), model.set_params(**roles).feature_settings()
        census = take_census(
            labelled(), fields, settings, budget, scratch, int(model.seed), model.threads
        )
        if not census.labels:
            raise TamisError(
                f"{source.name} has no labels in {quoted([label])}. Name another column."
            )
        if not has_levels:
            raise no_levels(census.labels, source.name)
        typed = source.spreadsheet and all(isinstance(one, str) for one in census.labels)
        held = fit_streamed(
            model,
            census,
            respellings(census.labels, source) if typed else {},
            budget,
            scratch,
            progress,
        )
    model.label_source_ = origin
    note_left_out(source, unlabelled)
    source.notes.append(
        f"Streamed {counted(census.rows, 'row')} through the disk, to stay within --memory."
    )
    groups, places = group_duplicates(held.lots)[0], np.full(held.lots.size, -1)
    rows = Labelled(
        held.frame, held.targets, np.ones(places.size, np.float32), places, groups, groups
    )
    predicted = predicted_from(model.decision_, held.logits, held.targets, groups, groups)
    described = describe_rows(census.rows, fields, label, held.targets)
    return Streamed(
        model, census.rows, unlabelled, rows, predicted, reading, described, source.notes
    )
