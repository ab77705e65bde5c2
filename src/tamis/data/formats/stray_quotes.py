"""Tell a quoted multi-line cell from whole rows that lie between two stray quotes.

Both are valid CSV. If the lines are really rows, then splitting each at the separator gives cells
that resemble the other cells of their columns.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

_LETTERS = re.compile(r"[A-Za-z]+(?:_[A-Za-z]+)*")
_DIGITS = re.compile(r"[0-9]+")
# A UUID or a hash, for example, whose letters and digits alternate at random.
_RANDOM_ID = re.compile(r"(?=.*[0-9])[A-Za-z0-9-]{6,}")
_MAX_COUNTER_DIGITS = 19


class _ColumnPattern:
    """What the cells of one column look like."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._values = set(cells)
        self._shapes = set(map(_word_shape, self._values))
        self._id_lengths = {len(cell) for cell in self._values if _RANDOM_ID.fullmatch(cell)}
        is_categorical = len(self._values) <= len(cells) / 2
        is_short = sum(cell.count(" ") < 2 for cell in cells) > 0.8 * len(cells)
        self.is_structured = is_categorical or is_short
        """Whether it holds ids, dates or classes. Free text is no evidence: anything fits it."""
        self.is_counter = _is_increasing(cells)

    def matches(self, cell: str, *, strict: bool) -> bool:
        """Return whether a cell could belong to this column.

        With `strict`, an unseen word does not match, since a line of prose could end in any word.
        """
        if cell in self._values or (len(cell) in self._id_lengths and _RANDOM_ID.fullmatch(cell)):
            return True
        if strict and not _DIGITS.search(cell):
            return False
        return _word_shape(cell) in self._shapes


class RowPattern:
    """What the rows of a table look like, learnt from a sample of them."""

    def __init__(self, rows: Sequence[Sequence[str]], separator: str) -> None:
        self._columns = [_ColumnPattern(cells) for cells in zip(*rows, strict=True)]
        self._separator = separator

    def are_separate_rows(self, lines: Sequence[str], quoted_column: int) -> bool:
        """Return whether `lines`, which parse as one row with a multi-line cell, are a row each."""
        rows = [line.rstrip("\r\n").split(self._separator) for line in lines if line.strip()]
        if len(rows) < 2 or any(len(row) != len(self._columns) for row in rows):
            return False
        structured = [
            index
            for index, column in enumerate(self._columns)
            if index != quoted_column and column.is_structured
        ]
        if not structured:
            # In prose, a comma is followed by a space or by the end of the line.
            is_unspaced = all(cell[:1].strip() for row in rows for cell in row)
            return is_unspaced and len(rows) > 2 and len(self._columns) > 1
        for index in structured:
            if self._columns[index].is_counter and not _is_increasing([row[index] for row in rows]):
                return False
        matches = [self._find_matching_cells(rows, index, quoted_column) for index in structured]
        agreeing = [cells for cells in matches if len(cells) > (len(rows) - 1) / 2]
        # Empty cells alone are not enough evidence.
        return len(agreeing) > len(structured) / 2 and any(map(any, agreeing))

    def _find_matching_cells(
        self, rows: list[list[str]], index: int, quoted_column: int
    ) -> list[str]:
        """Return those of the doubtful cells in column `index` that resemble that column."""
        cells = [row[index] for row in rows]
        # One cell is outside the quotes, so it belongs to the column in either reading.
        certain = cells.pop(0 if index < quoted_column else -1)
        column = self._columns[index]
        strict = len(rows) == 2
        return [cell for cell in cells if cell == certain or column.matches(cell, strict=strict)]


def _word_shape(cell: str) -> str:
    """Reduce a cell to its shape: `TK-1042` becomes `a-9`."""
    return _DIGITS.sub("9", _LETTERS.sub("a", cell))


def _is_increasing(cells: Sequence[str]) -> bool:
    if not all(len(cell) <= _MAX_COUNTER_DIGITS and _DIGITS.fullmatch(cell) for cell in cells):
        return False
    return all(int(before) < int(after) for before, after in pairwise(cells))
