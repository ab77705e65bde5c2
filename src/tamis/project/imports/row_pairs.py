"""One-to-one matching of incoming rows with stored rows, where a blank cell matches anything."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import compress, groupby
from typing import TypeAlias

Cells: TypeAlias = tuple[Hashable, ...]
"""A row's cell keys in the columns that are compared, with None for a blank."""
_Mask: TypeAlias = tuple[bool, ...]
"""Which of a row's cells are filled."""


def pair_rows(new: Sequence[Cells], stored: Sequence[Cells]) -> dict[int, int]:
    """Map the index of each new row to that of the stored row it repeats, using each at most once.

    Two rows match if they agree in every cell that both fill. If there is no such cell, one of
    them must be entirely blank. Fuller rows choose first, and prefer an identical row.
    """
    # Columns that are never blank, such as an id, split the rows into independent blocks.
    is_never_blank = [None not in column for column in zip(*new, *stored, strict=True)]
    blocks: dict[Cells, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((new, stored)):
        for index, cells in enumerate(rows):
            blocks[tuple(compress(cells, is_never_blank))][side].append(index)
    pairs: dict[int, int] = {}
    for new_rows, stored_rows in blocks.values():
        if all(is_never_blank):
            pairs.update(zip(new_rows, stored_rows, strict=False))
        elif new_rows and stored_rows:
            block_pairs = _pair_block(
                [new[row] for row in new_rows], [stored[row] for row in stored_rows]
            )
            pairs.update((new_rows[row], stored_rows[other]) for row, other in block_pairs.items())
    return pairs


def _pair_block(new: Sequence[Cells], stored: Sequence[Cells]) -> dict[int, int]:
    unmatched = _UnmatchedRows(stored)
    pairs: dict[int, int] = {}
    masks = list(map(_filled_mask, new))
    fullest_first = sorted(range(len(new)), key=lambda row: -sum(masks[row]))
    for _, equally_full in groupby(fullest_first, key=lambda row: sum(masks[row])):
        rows = list(equally_full)
        for take in (unmatched.take_identical, unmatched.take_compatible):
            for row in rows:
                if row not in pairs and (index := take(new[row], masks[row])) is not None:
                    pairs[row] = index
    return pairs


def _filled_mask(cells: Cells) -> _Mask:
    return tuple(cell is not None for cell in cells)


class _UnmatchedRows:
    """Stored rows in hash indexes, one for each mask, which avoids comparing all pairs of rows."""

    def __init__(self, rows: Sequence[Cells]) -> None:
        self._rows = rows
        self._taken: set[int] = set()
        self._rows_by_mask: dict[_Mask, list[int]] = defaultdict(list)
        for index, cells in enumerate(rows):
            self._rows_by_mask[_filled_mask(cells)].append(index)
        self._masks = sorted(self._rows_by_mask, key=lambda mask: (sum(mask), mask))
        self._indexes: dict[tuple[_Mask, _Mask], dict[Cells, list[int]]] = {}

    def take_identical(self, cells: Cells, filled: _Mask) -> int | None:
        """Remove a row with exactly these cells, and return its index."""
        return self._take(cells, filled, filled) if filled in self._rows_by_mask else None

    def take_compatible(self, cells: Cells, filled: _Mask) -> int | None:
        """Remove a row with a subset of these cells, or else a superset, or else an overlap."""
        shared = {mask: tuple(map(min, mask, filled)) for mask in self._masks}
        subsets = [mask for mask in reversed(self._masks) if shared[mask] == mask]
        supersets = [mask for mask in self._masks if shared[mask] == filled]
        overlaps = [mask for mask in self._masks if any(shared[mask])]
        for mask in dict.fromkeys(subsets + supersets + overlaps):
            if (row := self._take(cells, mask, shared[mask])) is not None:
                return row
        return None

    def _take(self, cells: Cells, mask: _Mask, compared: _Mask) -> int | None:
        """Remove the first row with this `mask` that equals `cells` in the `compared` columns."""
        index = self._indexes.get((mask, compared))
        if index is None:
            index = self._indexes[mask, compared] = defaultdict(list)
            for row in reversed(self._rows_by_mask[mask]):
                index[tuple(compress(self._rows[row], compared))].append(row)
        rows = index.get(tuple(compress(cells, compared)), [])
        while rows:
            row = rows.pop()
            if row not in self._taken:
                self._taken.add(row)
                return row
        return None
