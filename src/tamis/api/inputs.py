"""Open what a command was given: a model, a table, and its labelled rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from tamis.data.cells import as_text, blank_rows
from tamis.data.files import AnyPath
from tamis.data.labels import clean_labels
from tamis.data.names import find_column
from tamis.data.reading import Table, open_table
from tamis.data.source import ReadOptions, Source
from tamis.errors import TamisError, counted, quoted
from tamis.model.classifier import Classifier
from tamis.model.inputs import Columns, listed
from tamis.model.storage import load

Progress: TypeAlias = Callable[[str, float | None], None]
"""Told what is being done and, if that is known, the share of it that is done."""


def quietly(task: str, share: float | None) -> None:
    """Report no progress."""


def open_model(model: AnyPath | Classifier) -> Classifier:
    return model if isinstance(model, Classifier) else load(model)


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

    def open(self, data: Any, model: Classifier | None = None) -> Table:
        expected = [name for names in self._roles().values() for name in names]
        if model is not None:
            expected += [field.column for field in model.fields_]
            expected += listed(model.label_source_.column)
        layout = self.encoding, self.separator, self.sheet, self.header_row
        return open_table(data, ReadOptions(*layout, tuple(expected)))

    def named(self, frame: pl.DataFrame, source: Source) -> dict[str, list[str]]:
        """The columns that options name for each role, as the table spells them."""
        return {
            role: list(dict.fromkeys(find_column(frame.columns, n, source.name) for n in names))
            for role, names in self._roles().items()
        }

    def _roles(self) -> dict[str, list[str]]:
        return {role: listed(getattr(self, role)) for role in ("text", "category", "url", "label")}


def labelled_rows(
    frame: pl.DataFrame, source: Source, fields: Sequence[str], label: str, separator: str | None
) -> tuple[pl.DataFrame, pl.Series, int]:
    """The rows that have a label, their labels, and how many other rows hold something."""
    if label in fields:
        raise TamisError(
            f"{quoted([label])} cannot be both the label and a feature. Name another column."
        )
    if source.spreadsheet:
        # Files that were joined end to end repeat their header.
        repeated = [
            as_text(frame[name]).str.head(len(name) + 9).str.strip_chars(" \ufeff").eq_missing(name)
            for name in (*fields, label)
        ]
        frame = frame.filter(~pl.all_horizontal(repeated))
    labels = clean_labels(frame[label], source, separator)
    given = labels.is_not_null()
    if not given.any():
        raise TamisError(
            f"{source.name} has no labels in {quoted([label])}. "
            "Fill some in, or name another column."
        )
    left_out = int((~blank_rows(frame.filter(~given))).sum())
    if left_out:
        source.notes.append(f"Left out {counted(left_out, 'row')} with an empty label.")
    return frame.filter(given), labels.filter(given), left_out


def require_rows(frame: pl.DataFrame, source: Source) -> None:
    if not frame.height:
        raise TamisError(
            f"{source.name} has no rows under {quoted(frame.columns)}. "
            "Give it rows with a text and a label."
        )
