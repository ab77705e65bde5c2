"""Parse CSV one row at a time, tolerating the stray quotes of hand-edited files."""

import csv
import re
import statistics
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from tamis.data.formats.stray_quotes import RowPattern
from tamis.errors import TamisError

ONE_COLUMN = "\uffff"
"""A separator that occurs in no text, so that each line is a single cell."""

_MAX_CELL_LENGTH = 50_000_000
_LINES_CHECKED_FOR_SPACES = 50


class RowParser:
    """Parses the lines in `pending`, and takes from `more_lines` only to complete a row.

    `head` is the start of the file, and is pending at first.

    A line whose quotes are not CSV quoting (`"Great" he said`) is split as it stands. Once `width`
    is set, such a line must be a whole row by itself, or else it is an error.
    """

    def __init__(
        self, head: list[str], more_lines: Iterable[str], separator: str, file_name: str
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_LENGTH))
        self.pending = deque(head)
        self.separator = separator
        self.file_name = file_name
        self.has_space_after_separator = _has_space_after_separator(head, separator)
        self.width: int | None = None
        self.line_number = 0
        """The number of the last line that was parsed, counted from 1."""
        self.first_stray_quote_line: int | None = None
        """The first line whose quote was kept as text, because it would have merged whole rows."""
        self._typical_tab_count = statistics.mode(line.count("\t") for line in head or [""])
        self._head = head
        self._more_lines = iter(more_lines)
        self._row_lines: list[str] = []
        self._reader = self._make_reader()

    def __iter__(self) -> Iterator[list[str]]:
        while self.pending:
            self._row_lines.clear()
            try:
                row = next(self._reader)
            except csv.Error:
                yield self._reparse_first_line()
                continue
            lines = self._row_lines
            if len(lines) > 1 and self._are_tsv_rows(lines):
                yield self._reparse_first_line()
            elif len(lines) > 1 and self.has_merged_rows(row, lines):
                yield from self._split_without_quoting(list(lines))
            else:
                self.line_number += len(lines)
                yield row

    def has_merged_rows(self, row: Sequence[str], lines: Sequence[str]) -> bool:
        """Return whether `row`, parsed from `lines`, is several rows between stray quotes."""
        if lines[0].count(self.separator) != len(row) - 1:
            return False
        multiline = [index for index, cell in enumerate(row) if "\n" in cell or "\r" in cell]
        if len(multiline) != 1:
            return False
        pattern = self._row_pattern or RowPattern([row], self.separator)
        return pattern.are_separate_rows(lines, multiline[0])

    @cached_property
    def _row_pattern(self) -> RowPattern | None:
        """The pattern of the rows at the start of the file, or None if that has no whole row."""
        rows = list(filter(None, csv.reader(self._head, delimiter=self.separator)))
        width = statistics.mode(map(len, rows or [[]]))
        # The first may be the header.
        body = [row for row in rows if len(row) == width][1:]
        return RowPattern(body, self.separator) if body else None

    def _make_reader(self) -> Iterator[list[str]]:
        """Return a `csv.reader` that records in `_row_lines` the lines that it consumes."""

        def feed_lines() -> Iterator[str]:
            while True:
                line = self.pending.popleft() if self.pending else next(self._more_lines, "")
                if not line:
                    return
                self._row_lines.append(line)
                yield line

        return csv.reader(
            feed_lines(),
            delimiter=self.separator,
            skipinitialspace=self.has_space_after_separator,
            strict=True,
        )

    def _are_tsv_rows(self, lines: list[str]) -> bool:
        """Return whether each line has the usual number of tabs. TSV often has no quoting."""
        if self.separator != "\t" or not self._typical_tab_count:
            return False
        return all(line.count("\t") == self._typical_tab_count for line in lines)

    def _split_without_quoting(self, lines: list[str]) -> Iterator[list[str]]:
        if self.first_stray_quote_line is None:
            self.first_stray_quote_line = self.line_number + 1
        for line in lines:
            self.line_number += 1
            yield line.rstrip("\r\n").split(self.separator) if line.strip() else []

    def _reparse_first_line(self) -> list[str]:
        """Parse the current row's first line leniently, and put its other lines back."""
        first_line, *other_lines = self._row_lines
        self.pending.extendleft(reversed(other_lines))
        self.line_number += 1
        self._reader = self._make_reader()
        return self._split_leniently(first_line.rstrip("\r\n"))

    def _split_leniently(self, line: str) -> list[str]:
        """Unquote the cells that are quoted properly, and keep the others as they were typed."""
        separator = re.escape(self.separator)
        cell_pattern = rf'(?: *"((?:[^"]|"")*)" *|([^{separator}]*)){separator}'
        matches = re.findall(cell_pattern, line + self.separator)
        cells = [in_quotes.replace('""', '"') or as_typed for in_quotes, as_typed in matches]
        is_closed = line.count('"') % 2 == 0 or self.separator in ("\t", ONE_COLUMN)
        if self.width is not None and not (is_closed and len(cells) == self.width):
            raise TamisError(
                f"Line {self.line_number:,} of {self.file_name} has a quote that is not closed "
                'properly. Close it, and write a quote inside quoted text twice ("").'
            )
        return cells


def _has_space_after_separator(lines: list[str], separator: str) -> bool:
    """Return whether a space was typed after every separator, as in `text, label`."""
    sample = (line.rstrip("\r\n") for line in lines[:_LINES_CHECKED_FOR_SPACES])
    cells = [cell for row in csv.reader(sample, delimiter=separator) for cell in row[1:] if cell]
    return bool(cells) and all(cell.startswith(" ") for cell in cells)
