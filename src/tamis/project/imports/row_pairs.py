"""Pair the rows of a new file with the rows of a project that they repeat."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import compress, groupby
from typing import TypeAlias

from tamis.data.cells import value_as_text

Cells: TypeAlias = tuple[Hashable, ...]
"""A row's cells in the columns that are compared, with None for a blank."""
_Filled: TypeAlias = tuple[bool, ...]

_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+([eE][+-]?\d+)?|[eE][+-]\d+)")
_LOOSE_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")
# As pandas writes one. The second group is its first item.
_PYTHON_LIST = re.compile(r"""\[(['"])([^\\]+?)\1[,\]]""")
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?")


def folded(text: str) -> str:
    """Without what differs between copies: letter case, spacing, how accents are stored,
    and a spreadsheet's guard."""
    text = unicodedata.normalize("NFC", text)
    spaced = text.isprintable() and "  " not in text
    return (text.rstrip() if spaced else " ".join(text.split())).casefold().lstrip("' ")


def cell_key(text: str) -> Hashable:
    """Equal for a value whichever format it came in. Letter case counts, as it does in ids."""
    text = " ".join(unicodedata.normalize("NFC", text).split()).lstrip("' ")
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            return _list_key(json.loads(text))
    if text.lower() in ("true", "false"):
        return text.lower()
    if _DECIMAL.fullmatch(text):
        # Excel keeps fifteen digits of a number, and thousandths of a second.
        return f"{float(text):.15g}"
    if _TIME.fullmatch(text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text) + timedelta(microseconds=500)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment
            return moment.isoformat(timespec="milliseconds")
    return text or None


def asreview_cell_key(text: str) -> Hashable:
    """ASReview reads `007` as 7, joins lists with semicolons, and may keep only the first item."""
    listed = _PYTHON_LIST.match(text)
    key = cell_key(listed[2] if listed else text)
    while isinstance(key, tuple):
        key = key[0]
    if key is None:
        return None
    first = str(key).partition(";")[0].strip()
    return f"{float(first):.15g}" if _LOOSE_NUMBER.fullmatch(first) else first


def _list_key(items: list[object]) -> Hashable:
    """RIS cannot tell a list of one item from that item."""
    keys = tuple(filter(None, (cell_key(value_as_text(item) or "") for item in items)))
    return keys if len(keys) > 1 else next(iter(keys), None)


def pair_rows(new: Sequence[Cells], stored: Sequence[Cells]) -> dict[int, int]:
    """For the new rows that repeat a stored one, its place. Each stored row is taken once.

    Two rows are the same if they agree in each cell that both have filled in. If there is no such
    cell, one of them must be empty.
    Fuller rows choose first, and take an equal row before any other.
    """
    # Columns that are never blank, such as an id, split the rows into blocks that cannot mix.
    never_blank = [None not in column for column in zip(*new, *stored, strict=True)]
    blocks: dict[Cells, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((new, stored)):
        for place, cells in enumerate(rows):
            blocks[tuple(compress(cells, never_blank))][side].append(place)
    pairs: dict[int, int] = {}
    for own, others in blocks.values():
        if all(never_blank):
            pairs.update(zip(own, others, strict=False))
        elif own and others:
            found = _pair_block([new[row] for row in own], [stored[place] for place in others])
            pairs.update((own[row], others[place]) for row, place in found.items())
    return pairs


def _pair_block(new: Sequence[Cells], stored: Sequence[Cells]) -> dict[int, int]:
    free = _FreeRows(stored)
    pairs: dict[int, int] = {}
    filled = list(map(_filled, new))
    fullest_first = sorted(range(len(new)), key=lambda row: -sum(filled[row]))
    for _, level in groupby(fullest_first, key=lambda row: sum(filled[row])):
        rows = list(level)
        for take in (free.take_equal, free.take_agreeing):
            for row in rows:
                if row not in pairs and (place := take(new[row], filled[row])) is not None:
                    pairs[row] = place
    return pairs


def _filled(cells: Cells) -> _Filled:
    return tuple(cell is not None for cell in cells)


class _FreeRows:
    """Stored rows, hashed by which cells they fill, so that no two rows need be compared."""

    def __init__(self, rows: Sequence[Cells]) -> None:
        self._rows, self._taken = rows, set[int]()
        self._places: dict[_Filled, list[int]] = defaultdict(list)
        for place, cells in enumerate(rows):
            self._places[_filled(cells)].append(place)
        self._patterns = sorted(self._places, key=lambda pattern: (sum(pattern), pattern))
        self._indexes: dict[tuple[_Filled, _Filled], dict[Cells, list[int]]] = {}

    def take_equal(self, cells: Cells, filled: _Filled) -> int | None:
        return self._take(cells, filled, filled) if filled in self._places else None

    def take_agreeing(self, cells: Cells, filled: _Filled) -> int | None:
        """A row that is a part of this one, or else has it as a part, or else overlaps with it."""
        both = {pattern: tuple(map(min, pattern, filled)) for pattern in self._patterns}
        parts = [pattern for pattern in reversed(self._patterns) if both[pattern] == pattern]
        wholes = [pattern for pattern in self._patterns if both[pattern] == filled]
        overlapping = [pattern for pattern in self._patterns if any(both[pattern])]
        for pattern in dict.fromkeys(parts + wholes + overlapping):
            if (place := self._take(cells, pattern, both[pattern])) is not None:
                return place
        return None

    def _take(self, cells: Cells, pattern: _Filled, compared: _Filled) -> int | None:
        if (index := self._indexes.get((pattern, compared))) is None:
            index = self._indexes[pattern, compared] = defaultdict(list)
            for place in reversed(self._places[pattern]):
                index[tuple(compress(self._rows[place], compared))].append(place)
        places = index.get(tuple(compress(cells, compared)), [])
        while places:
            if (place := places.pop()) not in self._taken:
                self._taken.add(place)
                return place
        return None
