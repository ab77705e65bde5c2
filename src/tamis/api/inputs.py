"""Open what a command was given: a model, and tables with their columns settled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from tamis.data.cells import as_text, blank_rows
from tamis.data.files import AnyPath
from tamis.data.labels import clean_labels
from tamis.data.names import LABEL_NAME, find_column, look_up
from tamis.data.reading import Table, open_table
from tamis.data.roles import match_fields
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
        expected = [
            *listed(self.text),
            *listed(self.category),
            *listed(self.url),
            *listed(self.label),
        ]
        if model is not None:
            expected += [
                *(field.column for field in model.fields_),
                *listed(model.label_source_.column),
            ]
        options = ReadOptions(
            self.encoding, self.separator, self.sheet, self.header_row, tuple(expected)
        )
        return open_table(data, options)

    def named(self, frame: pl.DataFrame, source: Source) -> dict[str, list[str]]:
        """The columns that options name for each role, as the table spells them."""
        roles = {"text": self.text, "category": self.category, "url": self.url, "label": self.label}
        return {
            role: list(
                dict.fromkeys(find_column(frame.columns, n, source.name) for n in listed(names))
            )
            for role, names in roles.items()
        }


def field_columns(model: Classifier, table: Table, reading: Reading) -> dict[str, list[str]]:
    """For each column that the model was trained on, the table's columns to read in its place."""
    frame, source = table.first, table.source
    named = reading.named(frame, source)
    found: dict[str, list[str]] = {}
    for kind in ("text", "category", "url"):
        wanted = [field.column for field in model.fields_ if field.kind == kind]
        if kind == "text" and len(wanted) == 1 and named[kind]:
            found[wanted[0]] = named[kind]
        elif len(named[kind]) == len(wanted):
            same = [look_up(named[kind], name) for name in wanted]
            given = named[kind] if None in same else list(map(str, same))
            found |= {name: [column] for name, column in zip(wanted, given, strict=True)}
        elif named[kind]:
            raise TamisError(
                f"The model reads {counted(len(wanted), kind + ' column')}"
                f"{': ' if wanted else ''}{quoted(wanted)}. Give --{kind} once for each, or not at all."
            )
    rest = {field.column: field.kind for field in model.fields_ if field.column not in found}
    if source.bare and len(rest) > 1:
        source.notes.append(
            f"The model reads {quoted(rest)}. Each text stands for all its text fields."
        )
        return {name: ["text"] if kind == "text" else [] for name, kind in rest.items()}
    taken = [
        *named["label"],
        *(column for columns in found.values() for column in columns),
        "prediction",
    ]
    taken += listed(look_up(frame.columns, model.label_source_.column or LABEL_NAME))
    found |= {
        name: [column] for name, column in match_fields(frame, source.name, rest, taken).items()
    }
    for name, columns in found.items():
        if not source.bare and look_up(columns, name) is None:
            source.notes.append(f"Read {quoted(columns)} as the model's {quoted([name])}.")
    return found


def as_fields(frame: pl.DataFrame, columns: dict[str, list[str]]) -> pl.DataFrame:
    """The frame that the model expects. Several columns for one field are read as one text."""

    def joined(names: list[str]) -> pl.Series:
        parts = [as_text(frame[name]).fill_null("") for name in names]
        text = parts[0] if parts else pl.repeat("", frame.height, eager=True)
        for part in parts[1:]:
            text = text + "\n" + part
        return text

    return pl.DataFrame({name: joined(names) for name, names in columns.items()})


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
            f"{source.name} has no labels in {quoted([label])}. Fill some in, or name another column."
        )
    left_out = int((~blank_rows(frame.filter(~given))).sum())
    if left_out:
        source.notes.append(f"Left out {counted(left_out, 'row')} with an empty label.")
    return frame.filter(given), labels.filter(given), left_out


def require_rows(frame: pl.DataFrame, source: Source) -> None:
    if not frame.height:
        raise TamisError(
            f"{source.name} has no rows under {quoted(frame.columns)}. Give it rows with a text and a label."
        )
