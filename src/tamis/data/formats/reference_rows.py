"""Build the table that every reader of references returns, with the column names of RIS."""

import re
from collections.abc import Iterable
from itertools import chain

import polars as pl

from tamis.data.references.asreview import make_text_or_list_column
from tamis.data.source import Source

Reference = dict[str, list[str]]
"""One bibliographic record: its values for each column."""

TEXT_COLUMNS = ("title", "abstract")
_DEFAULT_LIST_COLUMNS = ("authors", "keywords", "notes", "urls")


def build_reference_table(
    references: list[Reference], source: Source, list_columns: Iterable[str] = _DEFAULT_LIST_COLUMNS
) -> pl.DataFrame:
    """Return a row for each reference, and record the text columns in `source`.

    A column holds lists if it is one of `list_columns`, or if any reference has several values.
    """
    source.text_columns = TEXT_COLUMNS
    used_names = (name for reference in references for name in reference if reference[name])
    return pl.DataFrame(
        make_text_or_list_column(
            name, [reference.get(name) for reference in references], as_lists=name in list_columns
        )
        for name in dict.fromkeys(chain(TEXT_COLUMNS, used_names))
    )


def join_parts(parts: list[str]) -> list[str]:
    """Join the parts of a text into a single value, or none if there are no parts."""
    return [" ".join(parts)] if parts else []


def extract_year(dates: list[str]) -> list[str]:
    """Return the first four-digit year in `dates` as a single value, or none."""
    return re.findall(r"\b\d{4}\b", " ".join(dates))[:1]


def split_page_range(ranges: list[str]) -> Reference:
    """Split the first range, such as `12--19`, into the columns `start_page` and `end_page`."""
    start, *end = re.split(r"\s*[-\u2010-\u2015]+\s*", "".join(ranges[:1]), maxsplit=1)
    return {"start_page": [start] if start else [], "end_page": list(filter(None, end))}


def split_items(values: list[str], separator: str) -> list[str]:
    """Split each value at `separator`, and return all items that are not blank."""
    return [item.strip() for value in values for item in value.split(separator) if item.strip()]
