"""The columns that tamis adds to users' rows, so that they are known when a table comes back."""

import re
from collections.abc import Collection

import polars as pl

from tamis.data.cells import as_text

ORIGIN_COLUMNS = ("labelled_by", "labelled_at", "chosen", "comment")
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S+00:00"
_ANSWERS = r"(prediction|probability)(_.+)?|confidence|top_\d+(_probability)?|provisional_label"
# People use these names too, so they are tamis's only where the first two stand together.
_ADDED_TOGETHER = {
    ("labelled_by", "chosen"): ("labelled_at",),
    ("suggested", "flagged"): ("row", "score", "conflict"),
    ("row", "chosen"): (),
    ("cluster", "keep"): (),
}


def export_prefix(columns: Collection[str]) -> str | None:
    """What stands before the names that `export` added. None if the table is no export."""
    return _last_prefix(columns, "labelled_by", "chosen")


def export_column(frame: pl.DataFrame, name: str) -> pl.Series:
    """One of `ORIGIN_COLUMNS` as text. It is empty if the table is no export."""
    prefix = export_prefix(frame.columns)
    if prefix is None or prefix + name not in frame.columns:
        return pl.repeat(None, frame.height, dtype=pl.String, eager=True)
    return as_text(frame[prefix + name])


def export_columns(columns: Collection[str]) -> set[str]:
    """Those that `export` added, apart from the label."""
    if (prefix := export_prefix(columns)) is None:
        return set()
    pattern = f"{prefix}({'|'.join(ORIGIN_COLUMNS)}|{_ANSWERS})|(new_)*imported_(label|included)"
    return {name for name in columns if re.fullmatch(pattern, name)}


def prediction_columns(columns: Collection[str]) -> set[str]:
    """Those that `predict` added."""
    if (prefix := _last_prefix(columns, "prediction", "confidence")) is None:
        return set()
    return {name for name in columns if re.fullmatch(f"{prefix}({_ANSWERS})", name)}


def answer_columns(columns: Collection[str]) -> list[str]:
    """Those with a model's answers or other marks of tamis, which are no labels unless named."""
    names = [_ANSWERS, "suggested", "fetch_error"]
    for marks, others in _ADDED_TOGETHER.items():
        if _last_prefix(columns, *marks) is not None:
            names += [*marks, *others]
    return [name for name in columns if re.fullmatch(f"(new_)*({'|'.join(names)})", name)]


def _last_prefix(columns: Collection[str], first: str, second: str) -> str | None:
    found = (re.fullmatch(f"((?:new_)*){first}", name) for name in columns)
    prefixes = [one[1] for one in found if one and one[1] + second in columns]
    return max(prefixes, key=len, default=None)
