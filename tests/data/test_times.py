from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tamis import TamisError
from tamis.data.columns.times import parse_times

MOMENTS = [datetime(2023, 11, 2, 9) + timedelta(days=9 * n, hours=n) for n in range(14)]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y %I:%M %p"),
        *(
            "%d.%m.%y",
            "%d-%m-%Y",
            "%d-%b-%y",
            "%B %d, %Y",
            "%a, %d %b %Y %H:%M:%S +0100",
            " %d %B %Y ",
        ),
    ],
)
def test_every_spelling_gives_the_same_order(form):
    times = parse_times(pl.Series("at", [*(m.strftime(form) for m in MOMENTS), " "]), "f", None)
    assert (np.diff(times[:-1]) > 0).all()
    assert np.isnan(times[-1])


@pytest.mark.parametrize(
    "cells",
    [
        MOMENTS,
        [m.date() for m in MOMENTS],
        ["2", "10"],
        ["Feb", "Apr"],
        ["12/2023", "01/2024"],
        ["2024-01-01 10:00+05:00", "2024-01-01 09:00Z"],
    ],
)
def test_other_kinds_of_time_are_ordered(cells):
    assert (np.diff(parse_times(pl.Series("at", cells), "f", None)) > 0).all()


def test_an_ambiguous_order_is_asked_for():
    cells = pl.Series("at", ["01/02/2024", "02/01/2024"])
    with pytest.raises(TamisError, match=r"01/02/2024.*--date-order"):
        parse_times(cells, "f", None)
    assert [np.argmin(parse_times(cells, "f", order)) for order in ("mdy", "dmy")] == [0, 1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["13/01/2024", "01/13/2024"], "mixes"),
        (["2024-01-01", "soon"], '"soon"'),
        (["2024-01-01", "7"], '"7"'),
        (["15-09-06", "16-01-02"], "--date-order"),
    ],
)
def test_the_error_names_a_cell_that_is_not_a_date(cells, message):
    with pytest.raises(TamisError, match=message):
        parse_times(pl.Series("at", cells), "f", None)
