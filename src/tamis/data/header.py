"""Find the row of column names in a grid of cells, under any title rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tamis.data.cells import NUMBER
from tamis.data.names import LABEL_NAME, TEXT_NAMES, plain, unnamed
from tamis.data.source import ReadOptions, Source
from tamis.errors import counted

Grid = Sequence[Sequence[str]]

SAMPLE_ROWS = 1_000
_MOST_TITLE_ROWS = 30
_is_number = re.compile(NUMBER).match
_is_remark = re.compile(r"^#|:|\d{4}").search


@dataclass(frozen=True)
class Header:
    cells: Sequence[str]
    """The header as typed. Empty if there is none."""
    start: int
    """The first row of data."""
    known: int = 0
    """How many of the cells are names that tamis or the user expects."""


def find_header(grid: Grid, options: ReadOptions) -> Header:
    expected = {*TEXT_NAMES, LABEL_NAME, *map(plain, options.expected)}

    def at(row: int) -> Header:
        names = {plain(cell) for cell in grid[row] if len(cell) < 500}
        return Header(grid[row], row + 1, len(expected & names))

    if options.header_row is not None:
        return (
            at(options.header_row - 1)
            if 0 < options.header_row <= len(grid)
            else Header((), options.header_row)
        )
    rows = {i: [cell.strip() for cell in row] for i, row in enumerate(grid[:SAMPLE_ROWS])}
    rows = {i: row for i, row in rows.items() if any(row)}
    if not rows:
        return Header((), len(grid))
    # A table has as many columns as its fuller rows fill. Titles fill few of them.
    filled = {i: len(row) - row.count("") for i, row in rows.items()}
    width = sorted(filled.values())[len(filled) * 3 // 4]
    named = [i for i in list(rows)[:_MOST_TITLE_ROWS] if at(i).known and filled[i] > 1]
    width = max([width, *(filled[i] for i in named[:1])])
    if width == 1:
        return _lone_header({i: at(i) for i in list(rows)[:_MOST_TITLE_ROWS]}, rows)
    wide = [i for i in rows if filled[i] > width / 2 or i in named][:_MOST_TITLE_ROWS]

    best = wide[0]
    if not at(best).known and _is_data(best, rows):
        surer = [i for i in named if at(i).known > 1]
        # The first full row is data, so the header is sparse, or there is none.
        surer += [best - 1] if best - 1 in rows and at(best - 1).known else []
        return at(surer[0]) if surer else Header((), best)
    for row in wide[1:]:
        if rows[row] == rows[best] or (at(row).known < 2 and _is_data(row, rows)):
            break
        if _outranks(at(row), at(best), row - 1 not in rows):
            best = row
    return at(best)


def _lone_header(headers: dict[int, Header], rows: dict[int, list[str]]) -> Header:
    """In a single column, a header is a known name near the top, or a first cell that is short."""
    first = next(iter(headers))
    for place, (row, header) in enumerate(headers.items()):
        if header.known and (place < 3 or row - 1 not in rows):
            return header
    cell = "".join(rows[first])
    is_name = len(cell.split()) <= 3 and len(cell.encode()) <= 30 and cell[-1] not in ".?!"
    return headers[first] if is_name and not _is_data(first, rows) else Header((), first)


def _outranks(later: Header, earlier: Header, after_gap: bool) -> bool:
    """Whether `earlier` is a title that happens to be as wide as the table."""
    cells, before = ([c for c in header.cells if c.strip()] for header in (later, earlier))
    remark = any(map(_is_remark, before))
    if later.known != earlier.known:
        adjacent = later.start == earlier.start + 1
        return later.known > earlier.known and (later.known > 1 or after_gap or adjacent or remark)
    if not all(
        len(cell.split()) <= 3 and not _is_remark(cell) and not _is_number(cell) for cell in cells
    ):
        return False
    if earlier.known:
        return after_gap and len(cells) > len(before)
    return remark or after_gap or len(cells) > len(before) + 1


def _is_data(row: int, rows: dict[int, list[str]]) -> bool:
    """Whether a row's cells are, on balance, of a kind with the cells below them."""
    below = [cells for i, cells in rows.items() if i > row and cells != rows[row]]
    votes = 0
    for place, cell in enumerate(rows[row]):
        column = Counter(
            cells[place].casefold() for cells in below if place < len(cells) and cells[place]
        )
        if not cell or not column:
            continue
        if sum(bool(_is_number(value)) for value in column) > 0.9 * len(column):
            votes += 1 if _is_number(cell) else -1
        elif cell.casefold() in column:
            votes += 1
        elif len(column) <= column.total() / 2:
            votes -= 1
    return votes > 0


def name_columns(header: Header, body: Grid, source: Source) -> dict[int, str]:
    """The place and name of each column that has a name or a value in `body`."""
    used = {
        place for row in (header.cells, *body) for place, cell in enumerate(row) if cell.strip()
    }
    if not used:
        raise source.empty()
    names: dict[int, str] = {}
    taken = Counter[str]()
    for place in sorted(used):
        if header.cells and place >= len(header.cells):
            break
        name = typed = (header.cells[place].strip() if header.cells else "") or unnamed(place)
        while name in taken:
            taken[typed] += 1
            name = f"{typed}_{taken[typed]}"
        taken[name] += 1
        names[place] = name
    if source.options.header_row is None:
        skipped = header.start - bool(header.cells)
        if not header.cells:
            source.notes.append(f"{source.name} has no header. If it does, give --header-row.")
        if skipped:
            source.notes.append(
                f"Skipped {counted(skipped, 'row')} above the table in {source.name}."
            )
    return names
