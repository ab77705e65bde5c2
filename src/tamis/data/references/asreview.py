"""Screening decisions as ASReview reads and writes them: 1 for relevant and 0 for irrelevant."""

import re

import polars as pl

from tamis.data.added_columns import export_prefix
from tamis.data.cells import as_text, is_blank
from tamis.data.column_names import LABEL_NAME

RELEVANT, IRRELEVANT = "relevant", "irrelevant"
ASREVIEW_LABEL = "asreview_label"
"""The column that ASReview reads, and fills anew when it exports."""
EXPORTED_DECISION = "exported_decision"
"""A copy that ASReview leaves alone. It shows whether the decision or the label was changed."""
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
OWN_NOTE_PREFIX = "tamis_"
"""In RIS, a column that has no tag is written as a note that starts with this and its name."""


def parse_decisions(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column as 1, 0 or null. It is all null if the table lacks it."""
    if name not in frame.columns:
        return pl.repeat(None, frame.height, dtype=pl.Int64, eager=True)
    spellings = as_text(frame[name]).str.strip_chars().str.to_lowercase()
    spellings = as_text(spellings.cast(pl.Float64, strict=False)).fill_null(spellings)
    return spellings.replace_strict(DECISIONS, default=None, return_dtype=pl.Int64)


def with_decisions(frame: pl.DataFrame) -> pl.DataFrame:
    """If the table is a project's export, its labels follow what was changed in ASReview."""
    returned = ASREVIEW_LABEL in frame.columns and LABEL_NAME in frame.columns
    if not returned or export_prefix(frame.columns) is None:
        return frame
    return with_changed_labels(frame)


def with_changed_labels(frame: pl.DataFrame) -> pl.DataFrame:
    """Each label whose decision has changed becomes the table's word for the new decision.

    Lists of labels stay, since only a project knows which of them a decision is about.
    """
    if frame[LABEL_NAME].dtype == pl.List:
        return frame
    labels = as_text(frame[LABEL_NAME])
    codes = {word: decision for decision, word in DECISION_LABELS.items()}
    implied = labels.replace_strict(codes, default=None, return_dtype=pl.Int64)
    before = parse_decisions(frame, EXPORTED_DECISION).fill_null(implied)
    now = parse_decisions(frame, ASREVIEW_LABEL)
    changed = now.is_not_null() & now.ne_missing(before) & (before.is_not_null() | is_blank(labels))
    if not labels.str.starts_with("[").any():
        relevant, irrelevant = _words(labels, before.set(changed, None))
        # Among several classes, somebody may have named the right one as well.
        named = (now == 0) & (labels != relevant) & (labels == relevant).any()
        new = now.replace_strict({1: relevant, 0: irrelevant}, default=None, return_dtype=pl.String)
        labels = new.zip_with(changed & ~named.fill_null(False), labels)
    return frame.with_columns(labels.rename(LABEL_NAME), before.rename(EXPORTED_DECISION))


def _words(labels: pl.Series, unchanged: pl.Series) -> tuple[str, str]:
    """A table's names for relevant and irrelevant, as far as its unchanged decisions show them."""
    names = set(labels.filter(~is_blank(labels)).unique())
    positive, negative = (set(labels.filter(unchanged == one).unique()) & names for one in (1, 0))
    if len(names) > 2:
        negative = set()
    elif positive or negative:
        positive, negative = positive or names - negative, negative or names - positive
    return (
        positive.pop() if len(positive) == 1 else RELEVANT,
        negative.pop() if len(negative) == 1 else IRRELEVANT,
    )


def with_notes_as_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """When ASReview saves an RIS export as a table, it joins our notes into one cell."""
    if ASREVIEW_LABEL not in frame.columns or frame.schema.get("notes") != pl.String:
        return frame
    if not frame["notes"].str.contains(f"(^|;){OWN_NOTE_PREFIX}").any():
        return frame
    rows = []
    for cell in frame["notes"].fill_null(""):
        notes, *parts = re.split(f"(?:^|;){OWN_NOTE_PREFIX}(.+?): ", cell)
        row = {"notes": [notes] if notes else []}
        for name, value in zip(parts[::2], parts[1::2], strict=True):
            row.setdefault(name, []).append(value)
        rows.append(row)
    # ASReview gives this name to a reference manager's own label.
    if "reference_label" not in frame.columns:
        frame = frame.rename({LABEL_NAME: "reference_label"}, strict=False)
    names = dict.fromkeys(name for row in rows for name in row)
    columns = (as_column(name, [row.get(name) for row in rows]) for name in names)
    return with_decisions(frame.with_columns(columns))


def as_column(name: str, cells: list[list[str] | None], *, lists: bool = False) -> pl.Series:
    """A column of lists if `lists` asks for it or a cell has several values, and else of text."""
    cells = [cell or None for cell in cells]
    if lists or any(len(cell) > 1 for cell in cells if cell):
        return pl.Series(name, cells, pl.List(pl.String))
    return pl.Series(name, [cell[0] if cell else None for cell in cells], pl.String)
