"""The rows of a table that have a label."""

from collections.abc import Collection, Container, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tamis.api.reading import without_headers
from tamis.data.cells import blank_rows
from tamis.data.labels import clean_labels
from tamis.data.names import LABEL_NAME
from tamis.data.source import Source
from tamis.errors import TamisError, counted, quoted
from tamis.model.targets import LabelSource, Targets
from tamis.native.arrays import Int64s


def labelled_rows(
    frame: pl.DataFrame,
    source: Source,
    fields: Sequence[str],
    origin: LabelSource,
    classes: Collection[str] | None = None,
) -> tuple[Int64s, pl.Series, int]:
    """The places of the rows with a label, their labels, and how many other rows hold something.

    `classes` are those of the model from which `origin` has its depth.
    """
    label, places = str(origin.column), np.arange(frame.height)
    require_apart(label, fields)
    if not (kept := without_headers(frame, source, [*fields, label])).all():
        frame, places = frame.filter(kept), places[kept.to_numpy()]
    labels = clean_labels(frame[label], source, origin.separator, origin.depth, classes)
    given = labels.is_not_null()
    if not given.any():
        raise TamisError(
            f"{source.name} has no labels in {quoted([label])}. "
            + (
                "Give some with tamis label."
                if source.project
                else "Fill some in, or name another column."
            )
        )
    others = int((~blank_rows(frame.filter(~given))).sum())
    return places[given.to_numpy()], labels.filter(given), others


def note_left_out(source: Source, unlabelled: int) -> None:
    if unlabelled:
        source.notes.append(f"Left out {counted(unlabelled, 'row')} with an empty label.")


def with_sample(targets: Targets, source: Source, label: str, places: Int64s) -> Targets:
    """A project's own labels come with its random sample, unless that is all of them."""
    if source.project is None or label != LABEL_NAME:
        return targets
    marked = replace(targets, sample=(sample := np.isin(places, source.project.sample)))
    return targets if sample.all() and not marked.sample_shortfall() else marked


def require_apart(label: str | None, fields: Container[str | None]) -> None:
    if label in fields:
        raise TamisError(
            f"{quoted([label])} cannot be both the label and a feature. Name another column."
        )
