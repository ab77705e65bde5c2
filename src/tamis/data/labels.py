"""Clean a column of labels: blanks, spelling, and lists of several."""

import ast
import json
import warnings
from collections.abc import Sequence

import polars as pl

from tamis.data.cells import as_text, is_blank
from tamis.data.source import Source
from tamis.errors import TamisError, quoted


def clean_labels(column: pl.Series, source: Source, separator: str | None) -> pl.Series:
    """One label or one list of labels for each row, and null where a row has none."""
    if separator == "":
        raise TamisError(
            'The label separator is empty. Give the character between labels, such as ";".'
        )
    column = column.rename("label")
    if column.dtype == pl.Array:
        column = column.arr.to_list()
    if column.dtype != pl.List:
        if separator is not None or source.spreadsheet:
            column = as_text(column)
        column = _single(column)
        if column.dtype == pl.String:
            column = _as_lists(column, separator)
    if column.dtype != pl.List:
        return _one_spelling(column, source) if source.spreadsheet else column
    flat = column.rename("label").to_frame().with_row_index().explode("label").drop_nulls()
    labels = _single(
        flat["label"].str.strip_chars()
        if separator and flat["label"].dtype == pl.String
        else flat["label"]
    )
    labels = _one_spelling(labels, source) if source.spreadsheet else labels
    grouped = (
        flat.with_columns(label=labels)
        .drop_nulls()
        .group_by("index")
        .agg(pl.col("label").unique(maintain_order=True))
    )
    rows = column.is_not_null().rename("given").to_frame().with_row_index()
    joined = rows.join(grouped, on="index", how="left", maintain_order="left")
    return joined.select(pl.when("given").then(pl.col("label").fill_null([]))).to_series()


def spelling_key(labels: pl.Series) -> pl.Series:
    """Equal for labels that differ only in letter case, outer spaces or how accents are stored."""
    return labels.str.strip_chars().str.normalize("NFC").str.to_uppercase().str.to_lowercase()


def _single(column: pl.Series) -> pl.Series:
    """Whole numbers and booleans keep their type, all else is text, and a blank is null."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        column = whole if whole.eq_missing(column).all() else column
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column
    column = as_text(column)
    return column.set(is_blank(column), None)


def _as_lists(column: pl.Series, separator: str | None) -> pl.Series:
    """Split at the separator, or read the `["a", "b"]` that pandas and tamis write to CSV."""
    cells = (
        column.drop_nulls().unique().to_list()
        if column.str.contains(r"^\s*\[.*\]\s*$").all()
        else []
    )
    parsed = {cell: _parse_list(cell.strip()) for cell in cells}
    if parsed and None not in parsed.values():
        return pl.Series(column.name, list(map(parsed.get, column)), dtype=pl.List(pl.String))
    return column if separator is None else column.replace("[]", "").str.split(separator)


def _parse_list(cell: str) -> Sequence[str] | None:
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                # NumPy prints its arrays with no commas, and Python would join those strings.
                items = parse(cell if parse is json.loads else cell.replace("' '", "', '"))
        except (ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            continue
        if isinstance(items, list) and all(isinstance(item, str | int) for item in items):
            return list(map(str, items))
    return None


def _one_spelling(labels: pl.Series, source: Source) -> pl.Series:
    """Give each class its commonest spelling, and say so where it had several."""
    typed = labels.drop_nulls().rename("typed").value_counts()
    typed = typed.with_columns(
        key=spelling_key(typed["typed"]), clean=pl.col("typed").str.strip_chars()
    )
    typed = typed.with_columns(uses=pl.col("count").sum().over("clean"))
    typed = typed.sort("uses", "clean", "typed", descending=True)
    typed = typed.with_columns(kept=pl.col("clean").first().over("key"))
    changed = typed.filter(pl.col("typed") != pl.col("kept"))
    if changed.height:
        merges = [
            f"{quoted([old])} as {quoted([new])}"
            for old, new in changed.select("typed", "kept").rows()
        ]
        more = f", and {len(merges) - 5:,} more" if len(merges) > 5 else ""
        source.notes.append(
            "Merged labels that differ only in letter case or outer spaces: "
            f"read {', '.join(merges[:5])}{more}."
        )
    return labels.replace(changed["typed"], changed["kept"])
