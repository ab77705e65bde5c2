"""Build the tables of results, and convert them to pandas."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from tamis.data.origin import Origin
from tamis.errors import TamisError
from tamis.options.values import format_value

if TYPE_CHECKING:
    import pandas as pd


def records_table(records: Iterable[object], schema: Mapping[str, type | None]) -> pl.DataFrame:
    """Make a table with a row for each record, from the attributes that `schema` names.

    A column whose type is None holds labels or settings, whose type depends on the data.
    """
    records = list(records)
    columns = []
    for name, kind in schema.items():
        values = [getattr(record, name) for record in records]
        if kind is None:
            columns.append(mixed_column(name, values))
        else:
            columns.append(pl.Series(name, values, pl.DataType.from_python(kind), strict=False))
    return pl.DataFrame(columns)


def mixed_column(name: str, values: Sequence[Any]) -> pl.Series:
    """Make a column of numbers, booleans or strings. Other values are written as they are typed."""
    kinds = {type(value) for value in values if value is not None}
    if kinds in ({int}, {float}, {int, float}, {bool}, {str}):
        return pl.Series(name, values, strict=False)
    texts = [None if value is None else format_value(value) for value in values]
    return pl.Series(name, texts, pl.String)


def to_pandas_frame(table: pl.DataFrame, origin: Origin) -> "pd.DataFrame":
    """Convert a table, and restore the index and column types of the input that it came from."""
    try:
        import pandas as pd
    except ImportError:
        raise TamisError("to_pandas needs pandas. Run: pip install pandas") from None

    rows = slice(table.height) if origin.rows is None else origin.rows.to_numpy()
    if origin.pandas is None:
        index = pd.RangeIndex(table.height) if origin.rows is None else pd.Index(rows)
        return pd.DataFrame({column.name: _to_array(column) for column in table}, index=index)
    original = origin.pandas.original.iloc[rows]
    as_read = origin.pandas.frame[rows]
    original_names = {str(name): name for name in original.columns}
    columns = {}
    for column in table:
        name = original_names.get(column.name, column.name)
        is_unchanged = column.name in original_names and column.equals(as_read[column.name])
        columns[name] = original[name].array if is_unchanged else _to_array(column)
    # Without this, pandas would turn a column of objects that are all strings into one of `str`.
    types = {name: array.dtype for name, array in columns.items() if name in original.columns}
    return pd.DataFrame(columns, index=original.index).astype(types)


def _to_array(column: pl.Series) -> Any:
    """Convert a column. Polars' `to_pandas` needs PyArrow, and makes integers with nulls floats."""
    import pandas as pd

    kind = column.dtype
    if (kind.is_integer() or kind == pl.Boolean) and column.null_count():
        return pd.array(column.to_list(), dtype="boolean" if kind == pl.Boolean else str(kind))
    is_numeric = kind.is_integer() or kind.is_float() or kind == pl.Boolean
    return pd.Series(column.to_numpy(writable=True) if is_numeric else column.to_list()).array
