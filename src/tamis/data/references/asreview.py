"""Screening decisions as ASReview reads and writes them: 1 for relevant and 0 for irrelevant."""

import re

import polars as pl

from tamis.data.added_columns import export_prefix
from tamis.data.cells import as_text, is_blank
from tamis.data.column_names import LABEL_NAME

RELEVANT = "relevant"
IRRELEVANT = "irrelevant"
ASREVIEW_LABEL = "asreview_label"
"""The column that ASReview reads, and fills anew when it exports."""
EXPORTED_DECISION = "exported_decision"
"""A copy of the decision that ASReview does not touch. It shows what has changed."""
INCLUDED = "included"
"""Where a table has this column, ASReview reads it in place of `ASREVIEW_LABEL`."""
ASREVIEW_COLUMNS = (ASREVIEW_LABEL, INCLUDED, "label_included", "final_included")
OTHER_DECISION_COLUMNS = ("included_label", "included_final", "included_flag", "include")
"""ASReview reads these too."""
DECISION_COLUMNS = (*ASREVIEW_COLUMNS, *OTHER_DECISION_COLUMNS)
# EPPI-Reviewer writes I for included, E for excluded and D for deleted.
DECISIONS: dict[str, int | None] = {
    **dict.fromkeys(("1", "true", "yes", "y", "i", "include", "included"), 1),
    **dict.fromkeys(("0", "false", "no", "n", "e", "exclude", "excluded"), 0),
    **dict.fromkeys(("-1", "d")),
}
DECISION_LABELS = {1: RELEVANT, 0: IRRELEVANT}
TAMIS_NOTE_PREFIX = "tamis_"
"""In RIS, a column that has no tag is written as a note that starts with this and its name."""


def parse_decisions(frame: pl.DataFrame, name: str) -> pl.Series:
    """Parse a column of decisions to 1, 0 or null. It is all null if the table lacks the column."""
    if name not in frame.columns:
        return pl.repeat(None, frame.height, dtype=pl.Int64, eager=True)
    spellings = as_text(frame[name]).str.strip_chars().str.to_lowercase()
    # Numbers are normalised, so that 1.0 becomes 1.
    spellings = as_text(spellings.cast(pl.Float64, strict=False)).fill_null(spellings)
    return spellings.replace_strict(DECISIONS, default=None, return_dtype=pl.Int64)


def sync_exported_labels(frame: pl.DataFrame) -> pl.DataFrame:
    """If the table is a project's export, update its labels from decisions made in ASReview."""
    has_both_columns = ASREVIEW_LABEL in frame.columns and LABEL_NAME in frame.columns
    if not has_both_columns or export_prefix(frame.columns) is None:
        return frame
    return update_changed_labels(frame)


def update_changed_labels(frame: pl.DataFrame) -> pl.DataFrame:
    """Replace each label whose decision has changed with the table's label for the new decision.

    Lists of labels are left alone, because only a project knows which class a decision is about.
    """
    if frame[LABEL_NAME].dtype == pl.List:
        return frame
    labels = as_text(frame[LABEL_NAME])
    decision_by_label = {label: decision for decision, label in DECISION_LABELS.items()}
    implied = labels.replace_strict(decision_by_label, default=None, return_dtype=pl.Int64)
    old = parse_decisions(frame, EXPORTED_DECISION).fill_null(implied)
    new = parse_decisions(frame, ASREVIEW_LABEL)
    is_changed = new.is_not_null() & new.ne_missing(old) & (old.is_not_null() | is_blank(labels))
    has_lists_as_text = labels.str.starts_with("[").any()
    if not has_lists_as_text:
        relevant, irrelevant = _infer_decision_labels(labels, old.set(is_changed, None))
        # With several classes, somebody who rejected a row may also have typed its real class.
        has_other_class = (new == 0) & (labels != relevant) & (labels == relevant).any()
        new_labels = new.replace_strict(
            {1: relevant, 0: irrelevant}, default=None, return_dtype=pl.String
        )
        labels = new_labels.zip_with(is_changed & ~has_other_class.fill_null(False), labels)
    return frame.with_columns(labels.rename(LABEL_NAME), old.rename(EXPORTED_DECISION))


def _infer_decision_labels(labels: pl.Series, unchanged: pl.Series) -> tuple[str, str]:
    """Infer the table's labels for relevant and irrelevant from the `unchanged` decisions."""
    classes = set(labels.filter(~is_blank(labels)).unique())
    positive = set(labels.filter(unchanged == 1).unique()) & classes
    negative = set(labels.filter(unchanged == 0).unique()) & classes
    if len(classes) > 2:
        negative = set()
    elif positive and not negative:
        negative = classes - positive
    elif negative and not positive:
        positive = classes - negative
    return (
        positive.pop() if len(positive) == 1 else RELEVANT,
        negative.pop() if len(negative) == 1 else IRRELEVANT,
    )


def with_notes_as_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Recover the columns that tamis wrote as RIS notes, if ASReview saved the file as a table.

    ASReview then joins all of a reference's notes into one cell, with semicolons.
    """
    if ASREVIEW_LABEL not in frame.columns or frame.schema.get("notes") != pl.String:
        return frame
    if not frame["notes"].str.contains(f"(^|;){TAMIS_NOTE_PREFIX}").any():
        return frame
    rows = []
    for cell in frame["notes"].fill_null(""):
        other_notes, *parts = re.split(f"(?:^|;){TAMIS_NOTE_PREFIX}(.+?): ", cell)
        row = {"notes": [other_notes] if other_notes else []}
        for name, value in zip(parts[::2], parts[1::2], strict=True):
            row.setdefault(name, []).append(value)
        rows.append(row)
    # ASReview's column `label` is the reference manager's own label, and not the class.
    if "reference_label" not in frame.columns:
        frame = frame.rename({LABEL_NAME: "reference_label"}, strict=False)
    names = dict.fromkeys(name for row in rows for name in row)
    columns = (make_text_or_list_column(name, [row.get(name) for row in rows]) for name in names)
    return sync_exported_labels(frame.with_columns(columns))


def make_text_or_list_column(
    name: str, cells: list[list[str] | None], *, as_lists: bool = False
) -> pl.Series:
    """Build a column of lists if `as_lists` is set or any cell has several values, else of text."""
    cells = [cell or None for cell in cells]
    if as_lists or any(len(cell) > 1 for cell in cells if cell):
        return pl.Series(name, cells, pl.List(pl.String))
    return pl.Series(name, [cell[0] if cell else None for cell in cells], pl.String)
