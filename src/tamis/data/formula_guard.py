"""The apostrophe that keeps a spreadsheet from running a text of a CSV file as a formula.

A text that looks guarded already gets one more, so that reading undoes writing exactly.
"""

from collections.abc import Iterable, Iterator

import polars as pl

from tamis.data.added_columns import export_prefix, prediction_columns
from tamis.data.cells import NUMBER_PATTERN

# A sign by itself is no formula, and is a common label.
_FORMULA = r"^'*(?:[\t\r]|\s*(?:[=@＝＠]|[+\-＋－]\s*\S))"
_NUMBER = "^'*" + NUMBER_PATTERN.removeprefix("^")
# An apostrophe within a word does not close a quotation.
_QUOTATION = r"^'(?:[^']|\w'\w)+'(?:[^\w'](?:[^']|\w'\w)*)?$"


def with_guards(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String)
    return frame.with_columns(
        pl.when(~_is_risky(text)).then(text).otherwise("'" + text).name.keep()
    )


def without_guards(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Frames of text, as they were before `with_guards` if the file shows that it is guarded.

    The first frame with a cell that looks guarded decides for the whole file.
    """
    guarded: bool | None = None
    text = pl.col(pl.String)
    bare = pl.when(~_looks_guarded(text)).then(text).otherwise(text.str.slice(1)).name.keep()
    names: dict[str, str] | None = None
    for frame in frames:
        if names is None:
            names = _bare_names(frame.columns)
        quoted = pl.any_horizontal(text.str.starts_with("'").any())
        if guarded is not False and frame.select(quoted).item():
            guarded = guarded or _is_guarded(frame)
            frame = frame.with_columns(bare) if guarded else frame
        yield frame.rename(names)


def _is_risky(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)


def _looks_guarded(text: pl.Expr) -> pl.Expr:
    return text.str.starts_with("'") & _is_risky(text)


def _is_guarded(frame: pl.DataFrame) -> bool | None:
    """None if no cell tells. A guarded file leaves no formula bare, unless somebody edited it."""
    cells = pl.concat(column.rename("cell") for column in frame).to_frame()
    cell = pl.col("cell")
    marked = cells.filter(cell.str.starts_with("'")).filter(_is_risky(cell))["cell"]
    if marked.is_empty():
        return None
    risky = cells.filter(_is_risky(cell))["cell"]
    if export_prefix(frame.columns) is not None or prediction_columns(frame.columns):
        return 2 * len(marked) > len(risky)
    if len(marked) < len(risky):
        return False
    return None if marked.str.contains(_QUOTATION).all() else True


def _bare_names(names: list[str]) -> dict[str, str]:
    cell = pl.col("name")
    guards = pl.DataFrame({"name": names}).filter(
        _looks_guarded(cell) & ~cell.str.contains(_QUOTATION)
    )
    changes = {name: name[1:] for name in guards["name"]}
    return {old: new for old, new in changes.items() if new in changes or new not in names}
