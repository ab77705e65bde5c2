"""A result that has a table of rows."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from tamis.data.origin import Origin
from tamis.errors import TamisError
from tamis.report.result import Result


@dataclass(frozen=True, repr=False)
class TabularResult(Result):
    origin: Origin = field(default=Origin(), kw_only=True, compare=False)
    """Which row of the input each row of `table` comes from."""

    def to_pandas(self) -> Any:
        """`table` as a pandas frame, in which each row has the index of its row in the input.

        Input that is not from pandas is indexed by row number. Columns of a pandas frame that
        tamis did not change keep their names and types.
        """
        table: pl.DataFrame | None = vars(self)["table"]
        if table is None:
            raise TamisError("The rows went to the output. Leave that out to get them as a table.")
        try:
            import pandas as pd
        except ImportError:
            raise TamisError("to_pandas needs pandas. Run: pip install pandas") from None

        given, rows = self.origin.pandas, self.origin.rows
        places = slice(table.height) if rows is None else rows.to_numpy()
        if given is None:
            index = pd.RangeIndex(table.height) if rows is None else pd.Index(places)
            return pd.DataFrame({one.name: _array(one) for one in table}, index=index)
        original, read = given.original.iloc[places], given.frame[places]
        names = {str(name): name for name in original.columns}
        columns = {}
        for column in table:
            name = names.get(column.name, column.name)
            unchanged = column.name in names and column.equals(read[column.name])
            columns[name] = original[name].array if unchanged else _array(column)
        # An array of objects that are all strings would otherwise become a column of `str`.
        kinds = {name: array.dtype for name, array in columns.items() if name in original.columns}
        return pd.DataFrame(columns, index=original.index).astype(kinds)


def _array(column: pl.Series) -> Any:
    """Polars' own `to_pandas` needs PyArrow, and turns whole numbers with gaps into floats."""
    import pandas as pd

    kind = column.dtype
    if (kind.is_integer() or kind == pl.Boolean) and column.null_count():
        return pd.array(column.to_list(), dtype="boolean" if kind == pl.Boolean else str(kind))
    plain = kind.is_integer() or kind.is_float() or kind == pl.Boolean
    return pd.Series(column.to_numpy(writable=True) if plain else column.to_list()).array
