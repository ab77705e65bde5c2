"""Read a table that is given as a list with a dict for each row."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from tamis.errors import TamisError


def is_list_of_dicts(data: Any) -> bool:
    """Return whether `data` is a list of rows as dicts, judging by its first item."""
    return isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Mapping)


def dicts_to_columns(rows: Any) -> dict[Any, list[Any]]:
    """Return a column for each key of any row, with None where a row lacks the key."""
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TamisError(
                f"Row {index:,} is a {type(row).__name__}, but the first is a dict. "
                "Give a dict for every row."
            )
    keys = dict.fromkeys(chain.from_iterable(rows))
    return {key: [row.get(key) for row in rows] for key in keys}
