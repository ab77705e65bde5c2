"""Parse a column of dates, times or numbers into numbers that put its rows in order."""

import re
import warnings
from datetime import UTC, datetime

import numpy as np
import polars as pl

from tamis.data.cells import as_text
from tamis.errors import TamisError, quoted
from tamis.native.arrays import Float64s

# A date of three numbers, of which the first may be a day, a month or a two-digit year.
_NUMERIC_DATE = re.compile(
    r"(?<![\d:./-])(?P<first>\d\d?)(?P<separator>[-/.]) ?(?P<second>\d\d?)(?P=separator) ?"
    r"(?P<third>\d{4}|\d\d)(?![\d:])"
)
# Any number but a year. dateutil would read it as a day of some month.
_BARE_NUMBER = re.compile(r"\d{1,3}|\d{5,}|\d*[.,]\d+")
# It supplies the parts that a date leaves out.
_DEFAULT_DATE = datetime(2000, 1, 1)


def parse_times(column: pl.Series, source: str, order: str | None) -> Float64s:
    """Return a sortable number for each cell, and NaN for an empty one.

    `order` says how to read dates like 01/02/2024: `dmy`, `mdy` or `ymd`. Without it, ambiguous
    dates are an error, unless every possible reading sorts the rows alike.
    """
    where = f"{quoted([column.name])} of {source}"
    if column.dtype.is_temporal() or column.dtype.is_numeric():
        return column.to_physical().cast(pl.Float64).to_numpy()
    cells = as_text(column).str.strip_chars().replace("", None)
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers.to_numpy()
    distinct = cells.drop_nulls().unique(maintain_order=True).to_list()
    orders = [order] if order else _infer_date_orders(distinct, where)
    readings = [
        np.array([_parse_timestamp(cell, date_order, where) for cell in distinct])
        for date_order in orders
    ]
    rankings = {np.unique(reading, return_inverse=True)[1].tobytes() for reading in readings}
    if len(rankings) > 1:
        raise _ambiguous_date_error(next(filter(_NUMERIC_DATE.search, distinct)), where)
    return cells.replace_strict(distinct, readings[0], return_dtype=pl.Float64).to_numpy()


def _infer_date_orders(cells: list[str], where: str) -> list[str]:
    """Return the orders of day and month that fit all cells."""
    dates = [match for cell in cells if (match := _NUMERIC_DATE.search(cell))]
    # 01-02-03 may also start with the year.
    short_date = next((d for d in dates if d["separator"] == "-" and len(d["third"]) == 2), None)
    if short_date:
        raise _ambiguous_date_error(short_date[0], where)
    day_first = [date[0] for date in dates if int(date["first"]) > 12]
    month_first = [date[0] for date in dates if int(date["second"]) > 12]
    if day_first and month_first:
        raise TamisError(
            f"{where} mixes dates with the day first ({day_first[0]}) and with the month first "
            f"({month_first[0]}). Write them all as 2024-01-31."
        )
    if month_first:
        return ["mdy"]
    # Countries that write dates with dots put the day first.
    if day_first or all(date["separator"] == "." for date in dates):
        return ["dmy"]
    return ["dmy", "mdy"]


def _parse_timestamp(cell: str, order: str, where: str) -> float:
    """Return the Unix time of a date. One without a zone is taken to be in UTC."""
    try:
        moment: datetime | None = datetime.fromisoformat(cell)
    except ValueError:
        moment = _parse_free_form(cell, order)
    if moment is None:
        raise TamisError(
            f"{quoted([cell])} in {where} is not a date. Write it like 2024-01-31, or empty the "
            "cell."
        )
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _parse_free_form(cell: str, order: str) -> datetime | None:
    from dateutil import parser

    if _BARE_NUMBER.fullmatch(cell):
        return None
    is_numeric = bool(_NUMERIC_DATE.search(cell))
    try:
        with warnings.catch_warnings(action="ignore"):
            moment: datetime = parser.parse(
                cell,
                default=_DEFAULT_DATE,
                dayfirst=is_numeric and order == "dmy",
                yearfirst=is_numeric and order == "ymd",
            )
        # This raises for an impossible offset, which dateutil accepts.
        moment.utcoffset()
    except (ValueError, OverflowError):
        return None
    return moment


def _ambiguous_date_error(cell: str, where: str) -> TamisError:
    return TamisError(
        f"Dates such as {quoted([cell])} in {where} can be read in more than one way. "
        "Give --date-order dmy, mdy or ymd."
    )
