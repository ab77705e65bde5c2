"""Tables that Python users pass: data frames, Arrow tables, datasets, columns, dicts or texts."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import polars as pl

from tamis.data.frames.arrow import from_arrow, is_arrow
from tamis.data.frames.dicts import dicts_to_columns, is_list_of_dicts
from tamis.data.frames.huggingface import names_in_object, with_names
from tamis.data.origin import Origin, PandasInput
from tamis.data.source import Source
from tamis.errors import TamisError, first_line, quoted


def read_in_memory(data: Any, source: Source) -> pl.DataFrame:
    if hasattr(type(data), "notna"):
        return _from_pandas(data, source)
    if is_arrow(data):
        source.class_names = names_in_object(data)
        return with_names(from_arrow(data), source.class_names, source.name)
    if isinstance(data, pl.DataFrame):
        return data
    if not isinstance(data, Mapping):
        rows = _cells(data, source.name)
        source.texts_only = not is_list_of_dicts(rows)
        data = {"text": _texts(rows)} if source.texts_only else dicts_to_columns(rows)
    return _from_columns(data)


def _from_pandas(data: Any, source: Source) -> pl.DataFrame:
    source.texts_only = data.ndim == 1
    original = data.to_frame("text") if source.texts_only else data.copy(deep=False)
    if repeated := original.columns[original.columns.map(str).duplicated()].tolist():
        raise TamisError(f"The data has more than one column {quoted(repeated[:1])}. Rename one.")
    columns = _pandas_columns(original)
    if source.texts_only:
        rows = _cells(columns["text"], source.name)
        source.texts_only = not is_list_of_dicts(rows)
        columns = {"text": _texts(rows)} if source.texts_only else dicts_to_columns(rows)
        original = original if source.texts_only else original[[]]
    frame = _from_columns(columns)
    is_named = any(name is not None for name in original.index.names)
    index = partial(_named_index, original) if is_named else None
    source.origin = Origin(pandas=PandasInput(original, frame, index))
    return frame


def _pandas_columns(data: Any) -> Any:
    """Polars converts from pandas only through PyArrow, which need not be installed."""
    return data.astype(object).where(data.notna(), None).to_dict("list")


def _named_index(data: Any) -> pl.DataFrame:
    """Without the levels that are columns too, as after `set_index(drop=False)`."""
    columns: dict[str, Any] = {}
    for place, name in enumerate(data.index.names):
        level = data.index.get_level_values(place).to_series(index=data.index)
        if name is not None and not (name in list(data.columns) and level.equals(data[name])):
            # Polars has no type for these.
            is_span = str(level.dtype).startswith(("period", "interval"))
            columns |= _pandas_columns(
                (level.astype(str) if is_span else level).to_frame(str(name))
            )
    return _from_columns(columns)


def _from_columns(data: Mapping[Any, Any]) -> pl.DataFrame:
    columns = {str(name): _cells(cells, f"Column {quoted([name])}") for name, cells in data.items()}
    if len(set(map(len, columns.values()))) > 1:
        raise TamisError("The data's columns differ in length. Give each one value for every row.")
    try:
        return pl.DataFrame(columns, strict=False)
    except (pl.exceptions.PolarsError, TypeError, OverflowError) as error:
        raise TamisError(
            f"The data is no table ({first_line(error)}). Give each column values of one kind."
        ) from None


def _cells(values: Any, name: str) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TamisError(f"{name} is one {type(values).__name__}. Give a list, with an item a row.")
    values = values.to_pylist() if hasattr(values, "to_pylist") else values
    return [cell if type(cell) is str else _value(cell) for cell in values]


def _value(cell: Any) -> Any:
    """A Python value, with None for the ways in which NumPy and pandas leave a cell blank."""
    value = cell.tolist() if hasattr(cell, "tolist") else cell
    is_nan = isinstance(value, float) and math.isnan(value)
    return None if is_nan or type(value).__name__ in ("NAType", "NaTType") else value


def _texts(rows: list[Any]) -> list[Any]:
    """A row with several values has no column names, and would be read as one text."""
    for place, row in enumerate(rows):
        if isinstance(row, list | tuple | Mapping):
            raise TamisError(
                f"Row {place:,} of the data is a {type(row).__name__}, where a text belongs. "
                "Give a list of texts, a list of dicts or a data frame."
            )
    return rows
