"""Open what a command was given: a model, a table, and its labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import as_text, blank_rows
from tamis.data.files import AnyPath
from tamis.data.labels import clean_labels
from tamis.data.names import LABEL_NAME, find_column
from tamis.data.reading import Table, open_table
from tamis.data.source import ReadOptions, Source
from tamis.errors import TamisError, counted, quoted
from tamis.model.classifier import Classifier, LabelSource
from tamis.model.inputs import Columns, listed
from tamis.model.loading import load
from tamis.model.options import no_such_setting, parsed, whole
from tamis.model.targets import Targets
from tamis.native.arrays import Int64s
from tamis.project.store import Project, is_project


def refuse_others(options: dict[str, Any]) -> None:
    """For the options that are left when all known ones have been taken."""
    for name in options:
        raise no_such_setting(name, [one.name for one in fields(Reading)])


def open_model(model: AnyPath | Classifier, encoder: AnyPath | None = None) -> Classifier:
    return model if isinstance(model, Classifier) else load(model, encoder=encoder)


@dataclass(frozen=True)
class Reading:
    """The options that say how to read a table. See `tamis.train`."""

    text: Columns = None
    category: Columns = None
    url: Columns = None
    label: str | None = None
    label_separator: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    label_depth: int | None = None

    def depth(self) -> int | None:
        return (
            None
            if self.label_depth is None
            else int(parsed("label_depth", self.label_depth, whole(1, 1_000)))
        )

    def layout(self) -> "Reading":
        """For another file, whose columns are found by the usual rules."""
        return replace(self, text=None, category=None, url=None, label=None)

    def open(
        self, data: Any, others: Sequence[str | None] = (), *, streamed: bool = False
    ) -> Table:
        """`others` are more column names that help to find the header."""
        if isinstance(data, Table):
            return replace(data, source=replace(data.source, notes=list(data.source.notes)))
        if is_project(data):
            from tamis.project.tables import open_project_table

            with Project(data) as project:
                return open_project_table(project)[0]
        expected = [name for names in (*self._roles().values(), others) for name in names if name]
        layout = self.encoding, self.separator, self.sheet, self.header_row
        return open_table(data, ReadOptions(*layout, tuple(expected), streamed))

    def named(self, frame: pl.DataFrame, source: Source) -> dict[str, list[str]]:
        """The columns that options name for each role, as the table spells them."""
        return {
            role: list(dict.fromkeys(find_column(frame.columns, n, source.name) for n in names))
            for role, names in self._roles().items()
        }

    def _roles(self) -> dict[str, list[str]]:
        return {role: listed(getattr(self, role)) for role in ("text", "category", "url", "label")}


def labelled_rows(
    frame: pl.DataFrame, source: Source, fields: Sequence[str], origin: LabelSource
) -> tuple[Int64s, pl.Series, int]:
    """The places of the rows with a label, their labels, and how many other rows hold something."""
    label, places = str(origin.column), np.arange(frame.height)
    if label in fields:
        raise TamisError(
            f"{quoted([label])} cannot be both the label and a feature. Name another column."
        )
    if not (kept := without_headers(frame, source, [*fields, label])).all():
        frame, places = frame.filter(kept), places[kept.to_numpy()]
    labels = clean_labels(frame[label], source, origin.separator, origin.depth)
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


def without_headers(frame: pl.DataFrame, source: Source, names: Sequence[str]) -> pl.Series:
    """Which rows to keep. Files that were joined end to end repeat their header."""
    if not source.spreadsheet:
        return pl.repeat(True, frame.height, eager=True)
    repeated = [
        as_text(frame[name]).str.head(len(name) + 9).str.strip_chars(" \ufeff").eq_missing(name)
        for name in names
    ]
    return pl.select(~pl.all_horizontal(repeated)).to_series()


def with_sample(targets: Targets, source: Source, label: str, places: Int64s) -> Targets:
    """A project's own labels come with its random sample, unless that is all of them."""
    if source.project is None or label != LABEL_NAME:
        return targets
    marked = replace(targets, sample=(sample := np.isin(places, source.project.sample)))
    return targets if sample.all() and not marked.sample_shortfall() else marked


def require_rows(frame: pl.DataFrame, source: Source) -> None:
    if not frame.height:
        raise TamisError(
            f"{source.name} has no rows under {quoted(frame.columns)}. "
            "Add rows, or name another file."
        )
