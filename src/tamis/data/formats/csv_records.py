"""Split lines of CSV into rows, one at a time, forgiving what people type."""

import csv
import re
import statistics
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from tamis.data.formats.stray_quotes import RowPattern
from tamis.errors import TamisError

ONE_COLUMN = "\uffff"
"""A separator that no text holds."""

_LONGEST_CELL = 50_000_000


class Records:
    """Rows from the lines in `pending`, and from `more` where a row runs past those.

    A line whose quotes are not CSV quoting (`"Great" he said`) is taken as it stands. Once `width`
    is set, that holds only if the line is a whole row by itself.
    """

    def __init__(self, head: list[str], more: Iterable[str], separator: str, name: str) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        self.pending = deque(head)
        self.separator, self.name = separator, name
        self.spaced = _is_spaced(head, separator)
        self.width: int | None = None
        self.line = 0
        """The number of lines that have been used up."""
        self._usual_tabs = statistics.mode(line.count("\t") for line in head or [""])
        self.strays: int | None = None
        """The first line of rows that were found between two stray quotes."""
        self._head = head
        self._more = iter(more)
        self._taken: list[str] = []
        self._reader = self._new_reader()

    def __iter__(self) -> Iterator[list[str]]:
        while self.pending:
            self._taken.clear()
            try:
                row = next(self._reader)
                if len(self._taken) > 1 and self._are_whole_rows(self._taken):
                    raise csv.Error
                if len(self._taken) > 1 and self.has_swallowed_rows(row, self._taken):
                    self.strays = self.strays or self.line + 1
                    for line in list(self._taken):
                        self.line += 1
                        yield line.rstrip("\r\n").split(self.separator) if line.strip() else []
                    continue
                self.line += len(self._taken)
            except csv.Error:
                self.pending.extendleft(reversed(self._taken[1:]))
                self.line += 1
                row = self._as_typed(self._taken[0].rstrip("\r\n"))
                self._reader = self._new_reader()
            yield row

    def has_swallowed_rows(self, row: Sequence[str], lines: Sequence[str]) -> bool:
        """Whether the quotes around a cell of `row`, which spans `lines`, were typed as text."""
        if lines[0].count(self.separator) != len(row) - 1:
            return False
        places = [at for at, cell in enumerate(row) if "\n" in cell or "\r" in cell]
        if len(places) > 1 or not places:
            return False
        return (self._pattern or RowPattern([row], self.separator)).are_rows(lines, places[0])

    @cached_property
    def _pattern(self) -> RowPattern | None:
        """None if the start of the file has no whole row."""
        rows = list(filter(None, csv.reader(self._head, delimiter=self.separator)))
        width = statistics.mode(map(len, rows or [[]]))
        # The first may be the header.
        body = [row for row in rows if len(row) == width][1:]
        return RowPattern(body, self.separator) if body else None

    def _new_reader(self) -> Iterator[list[str]]:
        def lines() -> Iterator[str]:
            while line := self.pending.popleft() if self.pending else next(self._more, ""):
                self._taken.append(line)
                yield line

        return csv.reader(
            lines(), delimiter=self.separator, skipinitialspace=self.spaced, strict=True
        )

    def _are_whole_rows(self, lines: list[str]) -> bool:
        """TSV is often written with no quoting, so two stray quotes must not swallow rows."""
        tabs = {line.count("\t") for line in lines}
        return self.separator == "\t" and tabs == {self._usual_tabs} != {0}

    def _as_typed(self, line: str) -> list[str]:
        mark = re.escape(self.separator)
        found = re.findall(rf'(?: *"((?:[^"]|"")*)" *|([^{mark}]*)){mark}', line + self.separator)
        cells = [quoted.replace('""', '"') or bare for quoted, bare in found]
        closed = line.count('"') % 2 == 0 or self.separator in ("\t", ONE_COLUMN)
        if self.width is not None and not (closed and len(cells) == self.width):
            raise TamisError(
                f"Line {self.line:,} of {self.name} has a quote that is not closed properly. "
                'Close it, and write a quote inside quoted text twice ("").'
            )
        return cells


def _is_spaced(lines: list[str], separator: str) -> bool:
    """Whether a space was typed after every separator, as in `text, label`."""
    rows = csv.reader((line.rstrip("\r\n") for line in lines[:50]), delimiter=separator)
    later = [cell for row in rows for cell in row[1:] if cell]
    return bool(later) and all(cell.startswith(" ") for cell in later)
