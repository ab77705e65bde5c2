"""Which column to offer as a file's labels, where a person sees the choice before it counts."""

import polars as pl

from tamis.data.cells import as_text
from tamis.data.column_names import look_up
from tamis.data.columns.roles import follows_text, label_candidates
from tamis.data.labels.spellings import spelling_key
from tamis.data.name_hints import name_hint, reference_columns
from tamis.project.classes import class_names
from tamis.project.documents import column_names, label_columns
from tamis.project.store import Project

_SAMPLE_CELLS = 1_000


def find_known_label_column(project: Project, frame: pl.DataFrame) -> list[str]:
    """Return the column that an earlier file had its labels in, or a new one of known classes."""
    for earlier in sorted(label_columns(project)):
        if name := look_up(frame.columns, earlier):
            return [name]
    # Classes such as 0 and 1 could be in any column.
    classes = {spelling_key(name) for name in class_names(project).values() if not name.isdigit()}
    earlier_columns = column_names(project)
    for column in frame:
        cells = as_text(column.drop_nulls().head(_SAMPLE_CELLS)).unique()
        keys = {spelling_key(cell) for cell in cells if cell and cell.strip()}
        if keys and keys <= classes and not look_up(earlier_columns, column.name):
            return [column.name]
    return []


def suggest_label_column(frame: pl.DataFrame, text: list[str], declined: list[str]) -> list[str]:
    """Return the column of classes that is named like labels, or that the `text` predicts."""
    candidates = [name for name in label_candidates(frame, text) if not look_up(declined, name)]
    named = [name for name in candidates if name_hint(name) == "label"]
    # The journals and years of references repeat as labels do, and follow the text too.
    if named or reference_columns(frame.columns):
        return named[:1]
    best = candidates[:1]
    return [name for name in best if name_hint(name) is None and follows_text(frame, name, text)]
