"""What an input had besides its values, such as cell styles, so that an output can keep it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import polars as pl

from tamis.data.column_names import look_up

Styles: TypeAlias = pl.DataFrame
"""A row for each cell of a workbook that is more than plain text. See `STYLE_SCHEMA`."""

STYLE_SCHEMA = pl.Schema(
    {
        "row": pl.Int64(),
        "column": pl.String(),
        # Whether the cell was a number, a time or a boolean. A mixed column is read as text.
        "typed": pl.Boolean(),
        # The code of its number format, or `BUILT_IN_PREFIX` and the id of one of Excel's own.
        "format": pl.String(),
        # The target of its hyperlink. One within the workbook starts with #.
        "link": pl.String(),
    }
)
BUILT_IN_PREFIX = "built-in:"


@dataclass(frozen=True)
class PandasInput:
    """A pandas input, kept so that a result can have the same index and column types."""

    original: Any
    """The user's pandas frame."""
    frame: pl.DataFrame
    """The same data as tamis read it, with its columns in the same order."""
    index: Callable[[], pl.DataFrame] | None = None
    """Reads the named levels of the index. None if no level has a name."""


@dataclass(frozen=True)
class Origin:
    """Links the rows of a table to the input that they came from."""

    readers: tuple[Callable[[], Styles], ...] = ()
    """Functions that read the styles. This is deferred because most jobs write no workbook."""
    pandas: PandasInput | None = None
    rows: pl.Series | None = None
    """Each row's index in the input. None if the table has the input's rows, in order."""
    group_headers: Mapping[str, str] = field(default_factory=dict)
    """The top row of a merged header: its cell above each column that starts a group."""
    sheet: str | None = None
    """The name of the sheet that was read, or of the first if there were several."""
    separator: str | None = None
    """The separator of a CSV file."""

    def take(self, rows: Any) -> Origin:
        """Return the origin of a selection of `rows`, which may be in any order or repeated."""
        indices = pl.Series(rows, dtype=pl.Int64)
        return replace(self, rows=indices if self.rows is None else self.rows.gather(indices))

    def concat(self, other: Origin, start: int) -> Origin:
        """Return the origin of this table with the rows of `other` appended, from row `start`."""
        other_readers = (partial(_read_shifted_styles, other, start),) if other.readers else ()
        return replace(
            self,
            readers=self.readers + other_readers,
            group_headers=self.group_headers or other.group_headers,
            sheet=self.sheet or other.sheet,
        )

    @property
    def has_index(self) -> bool:
        """Whether the input was a pandas frame with a named index."""
        return self.pandas is not None and self.pandas.index is not None

    def with_index(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Insert a pandas input's named index as the first columns, because files have no index."""
        if self.pandas is None or self.pandas.index is None:
            return frame
        levels: list[pl.Series] = []
        for level in self.pandas.index():
            used_names = [*frame.columns, *(earlier.name for earlier in levels)]
            name = level.name
            while look_up(used_names, name):
                name = f"index_{name}"
            values = level if self.rows is None else level.gather(self.rows)
            levels.append(values.rename(name))
        return pl.DataFrame([*levels, *frame])

    def styles(self) -> Styles:
        """Read the cell styles of this table's rows."""
        styles = pl.concat([STYLE_SCHEMA.to_frame(), *(read() for read in self.readers)])
        return styles if self.rows is None else select_style_rows(styles, self.rows)


def select_style_rows(styles: Styles, rows: pl.Series) -> Styles:
    """Return the styles of these `rows`, renumbered from 0."""
    numbering = pl.DataFrame({"old": rows}).with_row_index("row").cast(pl.Int64)
    return numbering.join(styles.rename({"row": "old"}), "old").drop("old")


def select_style_columns(styles: Styles, columns: list[str]) -> Styles:
    """Return the styles of these `columns`, with the names spelt as they are in `columns`."""
    renames = {name: look_up(columns, name) for name in styles["column"].unique()}
    names = pl.col("column").replace_strict(renames, return_dtype=pl.String)
    return styles.with_columns(names).drop_nulls("column")


def _read_shifted_styles(origin: Origin, start: int) -> Styles:
    return origin.styles().with_columns(pl.col("row") + start)
