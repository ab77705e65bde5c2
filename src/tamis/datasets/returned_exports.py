"""Undo what a trip through RIS, or on through ASReview, did to the columns of an export."""

from dataclasses import replace

import polars as pl

from tamis.data.added_columns import export_prefix
from tamis.data.cells import is_blank
from tamis.data.column_names import look_up, normalise_name
from tamis.data.formats import reference_rows, ris
from tamis.data.reader import Table
from tamis.data.references import asreview
from tamis.datasets.column_roles import Reading
from tamis.features.settings import NAMED_KINDS
from tamis.options.values import listed
from tamis.project.documents import column_names
from tamis.project.store import Project


def restore_export_columns(
    project: Project, table: Table, reading: Reading
) -> tuple[Table, Reading]:
    """The table with the project's names for its columns, and the options that name those."""
    frame, source = asreview.with_notes_as_columns(table.first), table.source
    if source.text_columns != reference_rows.TEXT_COLUMNS and frame is table.first:
        return table, reading
    own = column_names(project)
    renamed, changes = ris.with_original_names(frame, own)
    if not _could_be_export(renamed, own):
        return replace(table, first=frame), reading
    for kind in NAMED_KINDS:
        if names := listed(getattr(reading, kind)):
            reading = replace(reading, **{kind: [changes.get(normalise_name(n), n) for n in names]})  # type: ignore[arg-type]
    texts = project.settings().columns("text")
    missing = [name for name in texts if look_up(renamed.columns, name) is None]
    if len(missing) == len(texts):
        source = replace(
            source, text_columns=tuple(changes.get(name, name) for name in source.text_columns)
        )
    else:
        source = replace(source, text_columns=())
        # RIS leaves out a column that is empty throughout.
        renamed = renamed.with_columns(pl.lit(None, pl.String).alias(name) for name in missing)
    return replace(table, source=source, first=renamed), reading


def _could_be_export(frame: pl.DataFrame, own: list[str]) -> bool:
    """In RIS, an export without labels shows itself only by having no other columns than `own`."""
    if export_prefix(frame.columns) is not None:
        return True
    usual = [*own, *ris.ADDED_COLUMNS]
    return all(look_up(usual, name) or is_blank(frame[name]).all() for name in frame.columns)
