"""A column of dates, times or numbers, as numbers that put its rows in order."""

import re
import warnings
from datetime import UTC, datetime

import numpy as np
import polars as pl

from tamis.data.cells import as_text
from tamis.errors import TamisError, quoted
from tamis.native.arrays import Float64s

# Three numbers of which the first may be a day, a month or a short year.
_NUMERIC = re.compile(r"(?<![\d:./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_START = datetime(2000, 1, 1)


def parse_times(column: pl.Series, source: str, order: str | None) -> Float64s:
    """NaN where a cell is empty. `order` settles dates like 01/02/2024: dmy, mdy or ymd."""
    place = f"{quoted([column.name])} of {source}"
    if column.dtype.is_temporal() or column.dtype.is_numeric():
        return column.to_physical().cast(pl.Float64).to_numpy()
    cells = as_text(column).str.strip_chars().replace("", None)
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers.to_numpy()
    distinct = cells.drop_nulls().unique(maintain_order=True).to_list()
    readings = [
        np.array([_moment(cell, one, place) for cell in distinct])
        for one in ([order] if order else _possible_orders(distinct, place))
    ]
    if len({np.unique(one, return_inverse=True)[1].tobytes() for one in readings}) > 1:
        raise _ambiguous(next(filter(_NUMERIC.search, distinct)), place)
    return cells.replace_strict(distinct, readings[0], return_dtype=pl.Float64).to_numpy()


def _possible_orders(cells: list[str], place: str) -> list[str]:
    dates = [found for cell in cells if (found := _NUMERIC.search(cell))]
    for date in dates:
        if date[2] == "-" and len(date[4]) == 2:
            raise _ambiguous(date[0], place)
    day_first = [date[0] for date in dates if int(date[1]) > 12]
    month_first = [date[0] for date in dates if int(date[3]) > 12]
    if day_first and month_first:
        raise TamisError(
            f"{place} mixes dates with the day first ({day_first[0]}) and with the month first "
            f"({month_first[0]}). Write them all as 2024-01-31."
        )
    if month_first:
        return ["mdy"]
    return ["dmy"] if day_first or all(date[2] == "." for date in dates) else ["dmy", "mdy"]


def _moment(cell: str, order: str, place: str) -> float:
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        moment = _spelt_out(cell, order, place)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _spelt_out(cell: str, order: str, place: str) -> datetime:
    from dateutil import parser

    short = order if _NUMERIC.search(cell) else ""
    try:
        # Among dates, a bare number would be taken for a day of some month.
        if not re.fullmatch(r"\d{1,3}|\d{5,}|\d*[.,]\d+", cell):
            with warnings.catch_warnings(action="ignore"):
                moment: datetime = parser.parse(
                    cell, default=_START, dayfirst=short == "dmy", yearfirst=short == "ymd"
                )
            moment.utcoffset()
            return moment
    except (ValueError, OverflowError):
        pass
    raise TamisError(
        f"{quoted([cell])} in {place} is not a date. Write it like 2024-01-31, or empty the cell."
    )


def _ambiguous(cell: str, place: str) -> TamisError:
    return TamisError(
        f"Dates such as {quoted([cell])} in {place} can be read in more than one way. "
        "Give --date-order dmy, mdy or ymd."
    )
