"""What a table's rows had in the input besides their values, so that an output can have it too."""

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
        # Whether it was a number, a time or a boolean, which a column of text does not show.
        "typed": pl.Boolean(),
        # The code of its number format, or `BUILT_IN` and the number of one of Excel's own.
        "format": pl.String(),
        # A place within the workbook starts with #.
        "link": pl.String(),
    }
)
BUILT_IN = "built-in:"


@dataclass(frozen=True)
class PandasInput:
    original: Any
    """The user's pandas frame."""
    frame: pl.DataFrame
    """The same as tamis read it, with its columns in the same order."""
    index: Callable[[], pl.DataFrame] | None = None
    """Reads the levels of its index that have a name, if there are any."""


@dataclass(frozen=True)
class Origin:
    """Styles are read only when they are asked for, since most jobs write no workbook."""

    readers: tuple[Callable[[], Styles], ...] = ()
    pandas: PandasInput | None = None
    rows: pl.Series | None = None
    """The place in the input of each row. None if they are the input's rows, in order."""
    group_headers: Mapping[str, str] = field(default_factory=dict)
    """The top row of a merged header: its cell over each column that starts a group."""
    sheet: str | None = None
    """The name of the sheet that was read; of several, the first."""

    def take(self, rows: Any) -> Origin:
        """For a table that is made of these `rows`, which may be in any order or repeated."""
        places = pl.Series(rows, dtype=pl.Int64)
        return replace(self, rows=places if self.rows is None else self.rows.gather(places))

    def followed_by(self, other: Origin, start: int) -> Origin:
        """For a table that has the rows of `other` from row `start` on."""
        later = (partial(_shifted, other, start),) if other.readers else ()
        above, sheet = self.group_headers or other.group_headers, self.sheet or other.sheet
        return replace(self, readers=self.readers + later, group_headers=above, sheet=sheet)

    @property
    def has_index(self) -> bool:
        return self.pandas is not None and self.pandas.index is not None

    def with_index(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With a pandas frame's named index as the first columns, since a file has no index."""
        if self.pandas is None or self.pandas.index is None:
            return frame
        levels = list[pl.Series]()
        for level in self.pandas.index():
            name = level.name
            while look_up([*frame.columns, *(one.name for one in levels)], name):
                name = f"index_{name}"
            levels.append((level if self.rows is None else level.gather(self.rows)).rename(name))
        return pl.DataFrame([*levels, *frame])

    def styles(self) -> Styles:
        styles = pl.concat([STYLE_SCHEMA.to_frame(), *(read() for read in self.readers)])
        return styles if self.rows is None else select_style_rows(styles, self.rows)


def select_style_rows(styles: Styles, rows: pl.Series) -> Styles:
    """The styles of these `rows`, which are numbered anew from 0."""
    places = pl.DataFrame({"old": rows}).with_row_index("row").cast(pl.Int64)
    return places.join(styles.rename({"row": "old"}), "old").drop("old")


def styles_of_columns(styles: Styles, columns: list[str]) -> Styles:
    """The styles of these `columns`, under their spelling of the names."""
    format_value = {name: look_up(columns, name) for name in styles["column"].unique()}
    names = pl.col("column").replace_strict(format_value, return_dtype=pl.String)
    return styles.with_columns(names).drop_nulls("column")


def _shifted(origin: Origin, start: int) -> Styles:
    return origin.styles().with_columns(pl.col("row") + start)
