"""Protect CSV output against formula injection, and undo that protection when reading.

A cell that a spreadsheet would run as a formula is escaped with a leading apostrophe. A cell that
already looks escaped gets another, so that reading undoes writing exactly.
"""

from collections.abc import Iterable, Iterator

import polars as pl

from tamis.data.added_columns import export_prefix, prediction_columns
from tamis.data.cells import NUMBER_PATTERN

# A plus or minus sign by itself is not a formula, and is a common label.
_FORMULA = r"^'*(?:[\t\r]|\s*(?:[=@＝＠]|[+\-＋－]\s*\S))"
_NUMBER = "^'*" + NUMBER_PATTERN.removeprefix("^")
# A text that opens with a phrase in single quotes. An apostrophe within a word does not close it.
_QUOTATION = r"^'(?:[^']|\w'\w)+'(?:[^\w'](?:[^']|\w'\w)*)?$"


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""
    text = pl.col(pl.String)
    return frame.with_columns(
        pl.when(~_needs_escape(text)).then(text).otherwise("'" + text).name.keep()
    )


def unescape_formulas(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Undo `escape_formulas` in the batches of a file, if the file appears to have been escaped.

    The first batch with conclusive evidence decides for the rest of the file.
    """
    text = pl.col(pl.String)
    has_leading_apostrophe = pl.any_horizontal(text.str.starts_with("'").any())
    unescaped = pl.when(~_looks_escaped(text)).then(text).otherwise(text.str.slice(1)).name.keep()
    is_escaped: bool | None = None
    renames: dict[str, str] | None = None
    for frame in frames:
        if renames is None:
            renames = _unescape_names(frame.columns)
        if is_escaped is not False and frame.select(has_leading_apostrophe).item():
            if is_escaped is None:
                is_escaped = _detect_escaping(frame)
            if is_escaped:
                frame = frame.with_columns(unescaped)
        yield frame.rename(renames)


def _needs_escape(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)


def _looks_escaped(text: pl.Expr) -> pl.Expr:
    return text.str.starts_with("'") & _needs_escape(text)


def _detect_escaping(frame: pl.DataFrame) -> bool | None:
    """Return whether a batch comes from an escaped file, or None if its cells do not tell."""
    cells = pl.concat(column.rename("cell") for column in frame).to_frame()
    cell = pl.col("cell")
    escaped = cells.filter(cell.str.starts_with("'")).filter(_needs_escape(cell))["cell"]
    if escaped.is_empty():
        return None
    formulas = cells.filter(_needs_escape(cell))["cell"]
    if export_prefix(frame.columns) is not None or prediction_columns(frame.columns):
        # tamis wrote this file, but somebody may have edited cells since: a majority is enough.
        return 2 * len(escaped) > len(formulas)
    if len(escaped) < len(formulas):
        return False
    return None if escaped.str.contains(_QUOTATION).all() else True


def _unescape_names(names: list[str]) -> dict[str, str]:
    """Map escaped column names to their originals, except where two names would then collide."""
    name = pl.col("name")
    escaped = pl.DataFrame({"name": names}).filter(
        _looks_escaped(name) & ~name.str.contains(_QUOTATION)
    )
    renames = {old: old[1:] for old in escaped["name"]}
    return {old: new for old, new in renames.items() if new in renames or new not in names}
