"""A table that is being imported, and how each of its columns counts when rows are matched.

The functions return normalised column names.
"""

import re
from dataclasses import dataclass

import polars as pl

from tamis.data.added_columns import export_columns, prediction_columns
from tamis.data.column_names import LABEL_NAME, normalise_name
from tamis.data.origin import Origin
from tamis.data.references.asreview import ASREVIEW_COLUMNS, ASREVIEW_LABEL, EXPORTED_DECISION
from tamis.project import documents
from tamis.project.store import Project

# ASReview adds its own columns to a table, and a nameless first column of row numbers.
_ADDED_BY_ASREVIEW = re.compile(r"asreview_.*|column_1(_\d+)?|unnamed: 0(\.\d+)?")
_TYPED_IN_ASREVIEW = re.compile(r"asreview_(note|tag.*)")


@dataclass(frozen=True)
class IncomingTable:
    """The rows of a file to import, with the roles of its columns."""

    frame: pl.DataFrame
    fields: documents.FieldMapping
    label_column: str | None
    returning: bool
    """Whether it may be this project's own export, whose rows have text in various columns."""
    origin: Origin
    indicators: tuple[str, ...] = ()
    """The label columns, if each class has its own."""


def field_columns(project: Project, table: IncomingTable) -> set[str]:
    """Return the columns that supply a field, in this table or in any earlier import."""
    mappings = [table.fields, *documents.field_mappings(project)]
    return {
        normalise_name(name) for mapping in mappings for names in mapping.values() for name in names
    }


def uncompared_columns(project: Project, table: IncomingTable) -> set[str]:
    """Return the columns that do not identify a row: labels, and those that a tool added."""
    labels = {table.label_column or LABEL_NAME, *documents.label_columns(project)}
    return _tool_columns(table) | set(map(normalise_name, [*labels, *table.indicators]))


def uncopied_columns(project: Project, table: IncomingTable) -> set[str]:
    """Return the columns that never fill a stored row's blanks: fields, and a tool's output."""
    generated = {name for name in _tool_columns(table) if not _TYPED_IN_ASREVIEW.fullmatch(name)}
    predictions = map(normalise_name, prediction_columns(table.frame.columns))
    return {*generated, *predictions, *field_columns(project, table)}


def _tool_columns(table: IncomingTable) -> set[str]:
    """Return the columns that tamis or ASReview added to the table."""
    columns = table.frame.columns
    added = {LABEL_NAME, EXPORTED_DECISION, ASREVIEW_LABEL, *export_columns(columns)}
    if ASREVIEW_LABEL in columns:
        added |= {name for name in columns if _ADDED_BY_ASREVIEW.fullmatch(normalise_name(name))}
        added |= set(ASREVIEW_COLUMNS)
    if table.returning:
        # Every RIS reference must have a type, so the export gave one to rows that had none.
        added.add("type_of_reference")
    return set(map(normalise_name, added))
