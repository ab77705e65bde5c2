"""Restore the columns of a project's export that comes back as RIS, or from ASReview."""

from dataclasses import replace
from typing import Any

import polars as pl

from tamis.data.added_columns import export_prefix
from tamis.data.cells import is_blank
from tamis.data.column_names import look_up, normalise_name
from tamis.data.formats import reference_rows, ris
from tamis.data.reader import Table
from tamis.data.references import asreview
from tamis.datasets.column_roles import TableReader
from tamis.features.settings import NAMED_KINDS
from tamis.options.values import listed
from tamis.project.documents import column_names
from tamis.project.store import Project


def restore_export_columns(
    project: Project, table: Table, reader: TableReader
) -> tuple[Table, TableReader]:
    """Give the table the project's column names again, and update the options that name them."""
    frame = asreview.with_notes_as_columns(table.first)
    source = table.source
    if source.text_columns != reference_rows.TEXT_COLUMNS and frame is table.first:
        return table, reader
    project_columns = column_names(project)
    restored, renames = ris.with_original_names(frame, project_columns)
    if not _could_be_export(restored, project_columns):
        return replace(table, first=frame), reader
    renamed_options: dict[str, Any] = {
        kind: [renames.get(normalise_name(name), name) for name in names]
        for kind in NAMED_KINDS
        if (names := listed(getattr(reader.options, kind)))
    }
    text_columns = project.settings().columns("text")
    missing = [name for name in text_columns if look_up(restored.columns, name) is None]
    if len(missing) == len(text_columns):
        source = replace(
            source, text_columns=tuple(renames.get(name, name) for name in source.text_columns)
        )
    else:
        source = replace(source, text_columns=())
        # RIS leaves out a column that is empty throughout.
        restored = restored.with_columns(pl.lit(None, pl.String).alias(name) for name in missing)
    return replace(table, source=source, first=restored), reader.with_options(**renamed_options)


def _could_be_export(frame: pl.DataFrame, project_columns: list[str]) -> bool:
    """Whether the table has an export's added columns or, failing that, no foreign column.

    A RIS export without labels can be recognised only in the second way.
    """
    if export_prefix(frame.columns) is not None:
        return True
    expected = [*project_columns, *ris.ADDED_COLUMNS]
    return all(look_up(expected, name) or is_blank(frame[name]).all() for name in frame.columns)
