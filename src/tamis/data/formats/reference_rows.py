"""The table that every format of references gives, under the column names of RIS."""

import re
from collections.abc import Iterable
from itertools import chain

import polars as pl

from tamis.data.references.asreview import as_column
from tamis.data.source import Source

Reference = dict[str, list[str]]
"""The values of each column."""

TEXT_COLUMNS = ("title", "abstract")
_LISTS = ("authors", "keywords", "notes", "urls")


def reference_table(
    references: list[Reference], source: Source, lists: Iterable[str] = _LISTS
) -> pl.DataFrame:
    """A column holds lists if it is one of `lists`, or if a reference has several values in it."""
    source.text_columns = TEXT_COLUMNS
    filled = ([name for name in one if one[name]] for one in references)
    return pl.DataFrame(
        as_column(name, [one.get(name) for one in references], lists=name in lists)
        for name in dict.fromkeys(chain(TEXT_COLUMNS, chain.from_iterable(filled)))
    )


def as_one(parts: list[str]) -> list[str]:
    """A text that came in several parts, as a single value."""
    return [" ".join(parts)] if parts else []


def year_in(dates: list[str]) -> list[str]:
    return re.findall(r"\b\d{4}\b", " ".join(dates))[:1]


def pages_in(ranges: list[str]) -> Reference:
    """A range such as `12--19` as its first and last page."""
    start, *end = re.split(r"\s*[-\u2010-\u2015]+\s*", "".join(ranges[:1]), maxsplit=1)
    return {"start_page": [start] if start else [], "end_page": list(filter(None, end))}


def items_in(values: list[str], separator: str) -> list[str]:
    return [item.strip() for value in values for item in value.split(separator) if item.strip()]
