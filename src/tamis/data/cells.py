"""Cells of any type as text, for features and for formats that hold nothing else."""

import json
from collections.abc import Callable
from typing import Any

import polars as pl

NUMBER_PATTERN = r"^\s*[+-]?\s*[$€£¥]?(?:\d[\d.,'\s]*|[.,]\d+)(?:[eE][+-]?\d+)?\s*[%$€£¥]?\s*$"
"""A number as people write it, with signs, separators, an exponent or a unit."""
ERROR_PATTERN = (
    r"^\s*(?:#[¡¿]?\p{Lu}[\p{Lu}\d/_. ]*[!?]|#\p{Lu}/\p{Lu}|#N/A N/A|Err:\d{3}|#{5,}"
    r"|#(?:NV|YOK|HIÁNYZIK|NENÍ_K_DISPOZICI|NEDOSTUPN[ÝÉ]|GETTING_DATA))\s*$"
)
"""What a spreadsheet shows in place of a value, in any language: `#N/A`, `#WERT!`, `#¿NOMBRE?`."""


def as_text(column: pl.Series) -> pl.Series:
    """Whole numbers lose their decimal point, and lists and objects become JSON."""
    column, kind = _safely_named(column), column.dtype
    if kind == pl.String:
        return column
    if kind.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if kind.is_nested() or kind in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(column.name, list(map(value_as_text, column.to_list())), dtype=pl.String)
    if kind == pl.Datetime:
        return column.cast(pl.String).str.replace(r"\.0+($|[+-])", "$1")
    return column.cast(pl.String)


def value_as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def is_blank(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return as_text(column).str.contains(r"^\s*$").fill_null(True)
    return _safely_named(column).is_null()


def is_blank_row(frame: pl.DataFrame) -> pl.Series:
    blank = is_blank(frame.to_series())
    for place in range(1, frame.width):
        if not blank.any():
            break
        blank &= is_blank(frame.to_series(place))
    return blank


def cast_to_text(frame: pl.DataFrame, kept: Callable[[pl.DataType], bool]) -> pl.DataFrame:
    """The frame with every column as text, except those of the types that are `kept`."""
    changed = [name for name, kind in frame.schema.items() if kind != pl.String and not kept(kind)]
    return frame.with_columns(as_text(frame[name]).rename(name) for name in changed)


def replace_dtype(kind: Any, old: pl.DataType, new: pl.DataType) -> Any:
    """The type with `new` in place of `old`, at any depth."""
    if isinstance(kind, pl.Struct) and kind != old:
        return pl.Struct({one.name: replace_dtype(one.dtype, old, new) for one in kind.fields})
    if isinstance(kind, pl.List) and kind != old:
        return pl.List(replace_dtype(kind.inner, old, new))
    return new if kind == old else kind


def join_columns(frame: pl.DataFrame, names: list[str]) -> pl.Series:
    """Several columns as one text."""
    parts = [as_text(frame[name]).fill_null("") for name in names]
    text = parts[0] if parts else pl.repeat("", frame.height, eager=True)
    for part in parts[1:]:
        text = text + "\n" + part
    return text


def as_fields(frame: pl.DataFrame, columns: dict[str, list[str]]) -> pl.DataFrame:
    """The frame that a model expects, given the columns that stand for each of its fields."""
    return pl.DataFrame({name: join_columns(frame, names) for name, names in columns.items()})


def _safely_named(column: pl.Series) -> pl.Series:
    """Polars takes some names, such as `^a$`, for patterns that select other columns."""
    return column.rename("cells")


def group_into_lists(items: pl.Series, rows: pl.Series, height: int) -> pl.Series:
    """A list for each of `height` rows, given the row of each item, without repeats."""
    pairs = pl.DataFrame({"row": rows.cast(pl.Int64), "item": items}).drop_nulls()
    lists = pairs.group_by("row").agg(pl.col("item").unique(maintain_order=True))
    every = pl.select(row=pl.int_range(height)).join(lists, "row", "left", maintain_order="left")
    return every["item"].fill_null([])
