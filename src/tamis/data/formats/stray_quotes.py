"""Tell a quoted cell of several lines from whole rows that lie between two stray quotes.

Both are valid CSV. In rows, the other cells of each line are like those of their columns.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

_LETTERS = re.compile(r"[A-Za-z]+(?:_[A-Za-z]+)*")
_DIGITS = re.compile(r"[0-9]+")


class _Column:
    def __init__(self, cells: Sequence[str]) -> None:
        self.values = set(cells)
        self.shapes = set(map(_shape, self.values))
        short = sum(cell.count(" ") < 2 for cell in cells)
        self.telling = len(self.values) <= len(cells) / 2 or short > 0.8 * len(cells)
        """Whether it holds ids, dates or classes. Any words could be a cell of free text."""
        self.counting = _is_rising(cells)

    def fits(self, cell: str, *, strictly: bool) -> bool:
        if cell in self.values:
            return True
        return _shape(cell) in self.shapes and (not strictly or bool(_DIGITS.search(cell)))


class RowPattern:
    """What the rows of a table look like, from a sample of them."""

    def __init__(self, rows: Sequence[Sequence[str]], separator: str) -> None:
        self._columns = [_Column(cells) for cells in zip(*rows, strict=True)]
        self._separator = separator

    def are_rows(self, lines: Sequence[str], place: int) -> bool:
        """Whether `lines`, which make one row with a quoted cell at `place`, are a row each."""
        rows = [line.rstrip("\r\n").split(self._separator) for line in lines if line.strip()]
        if len(rows) < 2 or any(len(row) != len(self._columns) for row in rows):
            return False
        shown = False
        for at, column in enumerate(self._columns):
            if at == place or not column.telling:
                continue
            cells = [row[at] for row in rows]
            if column.counting and not _is_rising(cells):
                return False
            # One of them is a cell of this column in either reading.
            sure = cells.pop(0 if at < place else -1)
            fitting = [c for c in cells if c == sure or column.fits(c, strictly=len(rows) == 2)]
            if len(fitting) <= len(cells) / 2:
                return False
            shown = shown or any(fitting)
        return shown


def _shape(cell: str) -> str:
    return _DIGITS.sub("9", _LETTERS.sub("a", cell))


def _is_rising(cells: Sequence[str]) -> bool:
    if not all(len(cell) < 20 and _DIGITS.fullmatch(cell) for cell in cells):
        return False
    return all(int(before) < int(after) for before, after in pairwise(cells))
