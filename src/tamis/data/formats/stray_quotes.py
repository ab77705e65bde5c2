"""Tell a quoted cell of several lines from whole rows that lie between two stray quotes.

Both are valid CSV. In rows, the other cells of each line are like those of their columns.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

_LETTERS = re.compile(r"[A-Za-z]+(?:_[A-Za-z]+)*")
_DIGITS = re.compile(r"[0-9]+")
# Such as a UUID or a hash, whose letters and digits alternate at random.
_CODE = re.compile(r"(?=.*[0-9])[A-Za-z0-9-]{6,}")


class _Column:
    def __init__(self, cells: Sequence[str]) -> None:
        self.values = set(cells)
        self.shapes = set(map(_shape, self.values))
        self.code_lengths = {len(cell) for cell in self.values if _CODE.fullmatch(cell)}
        short = sum(cell.count(" ") < 2 for cell in cells)
        self.telling = len(self.values) <= len(cells) / 2 or short > 0.8 * len(cells)
        """Whether it holds ids, dates or classes. Any words could be a cell of free text."""
        self.counting = _is_rising(cells)

    def fits(self, cell: str, *, strictly: bool) -> bool:
        """`strictly` leaves out new words, which a line of prose could end in by chance."""
        if cell in self.values or (len(cell) in self.code_lengths and _CODE.fullmatch(cell)):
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
        telling = [at for at, column in enumerate(self._columns) if at != place and column.telling]
        if any(
            self._columns[at].counting and not _is_rising([r[at] for r in rows]) for at in telling
        ):
            return False
        if not telling:
            # In prose, a space or the end of the line follows a comma.
            unspaced = all(cell[:1].strip() for row in rows for cell in row)
            return unspaced and len(rows) > 2 and len(self._columns) > 1
        # One cell of each column belongs to it in either reading: on the first line, or the last.
        evidence = [self._fitting(rows, at, 0 if at < place else -1) for at in telling]
        agreeing = [cells for cells in evidence if len(cells) > (len(rows) - 1) / 2]
        return len(agreeing) > len(telling) / 2 and any(map(any, agreeing))

    def _fitting(self, rows: list[list[str]], at: int, sure: int) -> list[str]:
        """The cells at `at`, besides that of the `sure` row, that are like those of the column."""
        cells = [row[at] for row in rows]
        known, column = cells.pop(sure), self._columns[at]
        return [c for c in cells if c == known or column.fits(c, strictly=len(rows) == 2)]


def _shape(cell: str) -> str:
    return _DIGITS.sub("9", _LETTERS.sub("a", cell))


def _is_rising(cells: Sequence[str]) -> bool:
    if not all(len(cell) < 20 and _DIGITS.fullmatch(cell) for cell in cells):
        return False
    return all(int(before) < int(after) for before, after in pairwise(cells))
