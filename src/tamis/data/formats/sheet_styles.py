"""Types and functions that the readers of .xlsx, .xls and .ods styles share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

CellPosition: TypeAlias = tuple[int, int]
"""A row and a column of a sheet, counted from 0."""
CellRange: TypeAlias = tuple[CellPosition, CellPosition]
"""The top left and bottom right cells of a range."""
SheetSize: TypeAlias = tuple[int, int]
"""The number of rows and columns of a sheet, up to the end of its table."""
CellEntry: TypeAlias = tuple[int, int, str]
"""A cell's row and column, and its number format or link."""
CellTextGetter: TypeAlias = Callable[[int, int], str | None]
"""Returns the text at a row and a column, or None if that is outside the table."""


@dataclass(frozen=True)
class SheetStyles:
    """The number formats and the links of those cells that have one."""

    formats: Iterable[CellEntry] = ()
    links: Iterable[CellEntry] = ()


def list_cells(first: CellPosition, last: CellPosition, size: SheetSize) -> list[CellPosition]:
    """List the cells of a range. It is clipped to `size`, because it can cover a whole column."""
    rows = range(first[0], min(last[0] + 1, size[0]))
    columns = range(first[1], min(last[1] + 1, size[1]))
    return list(product(rows, columns))


def join_link(target: str | None, location: str | None) -> str:
    """Return `target#location`. Without a target, the location is within the workbook."""
    return (target or "") + (f"#{location}" if location else "")
