"""What the readers of number formats and links have in common."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

Place: TypeAlias = tuple[int, int]
"""A row and a column of a sheet, counted from 0."""
CellText: TypeAlias = Callable[[int, int], str | None]
"""The text at a place. None if that is outside the table."""


@dataclass(frozen=True)
class Marks:
    """What a file says of some of its cells, as the row, the column and a text for each."""

    formats: Iterable[tuple[int, int, str]] = ()
    links: Iterable[tuple[int, int, str]] = ()


def places_between(first: Place, last: Place, size: Place) -> list[Place]:
    """A range is cut to the `size` of the table, since it can cover a whole column."""
    rows = range(first[0], min(last[0] + 1, size[0]))
    return list(product(rows, range(first[1], min(last[1] + 1, size[1]))))


def link_to(target: str | None, location: str | None) -> str:
    """A `location` is a part of the `target`, or else of the workbook."""
    return (target or "") + (f"#{location}" if location else "")
