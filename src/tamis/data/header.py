"""Find the row of column names in a grid of cells, under any title rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tamis.data.cells import NUMBER_PATTERN
from tamis.data.column_names import LABEL_NAME, TEXT_NAMES, normalise_name, unnamed
from tamis.data.limits import check_columns
from tamis.data.name_hints import name_hint
from tamis.data.source import Source, SourceOptions
from tamis.errors import TamisError, counted, quoted

Grid = Sequence[Sequence[str]]
_Rows = dict[int, list[str]]
"""The rows that hold something, by their place in the grid."""

SAMPLE_ROWS = 1_000
_MOST_TITLE_ROWS = 30
_LONGEST_NAME = 500
_FEWEST_UNDER_HEADER = 5
_is_number = re.compile(NUMBER_PATTERN).match
_SHORTEST_RANDOM_ID = 6
_digits, _runs = re.compile(r"\d+"), re.compile(r"\d+|[^\W\d_]+")
_is_address = re.compile(r"\w+://|[^@\s]*@\w").match
_is_remark = re.compile(r"^#|:|\d{4}").search


@dataclass(frozen=True)
class Header:
    cells: Sequence[str]
    """The header as typed. Empty if there is none."""
    start: int
    """The first row of data."""
    known: int = 0
    """How many of the cells are names that tamis or the user expects."""
    doubtful: bool = False
    """Whether it could just as well be the first row of data."""
    above: Sequence[str] = ()
    """The row over it, if that has merged cells which head groups of columns."""


def find_header(grid: Grid, options: SourceOptions) -> Header:
    expected = {*TEXT_NAMES, LABEL_NAME, *map(normalise_name, options.expected)}

    def at(row: int) -> Header:
        names = {normalise_name(cell) for cell in grid[row] if len(cell) < _LONGEST_NAME}
        return Header(grid[row], row + 1, len(expected & names))

    if (given := options.header_row) is not None:
        return at(given - 1) if 0 < given <= len(grid) else Header((), given)
    rows = {i: [cell.strip() for cell in row] for i, row in enumerate(grid[:SAMPLE_ROWS])}
    rows = {i: row for i, row in rows.items() if any(row)}
    if not rows:
        return Header((), len(grid))
    top = {i: at(i) for i in list(rows)[:_MOST_TITLE_ROWS]}
    # A table has as many columns as its fuller rows fill. Titles fill few of them.
    filled = {i: len(row) - row.count("") for i, row in rows.items()}
    named = [i for i in top if top[i].known and filled[i] > 1]
    width = max([sorted(filled.values())[len(filled) * 3 // 4], *(filled[i] for i in named[:1])])
    if width == 1:
        return _of_one_column(top, rows)
    best, *later = [i for i in rows if filled[i] > width / 2 or i in named][:_MOST_TITLE_ROWS]
    if not at(best).known and sum(_likeness(best, rows)) > 0:
        # The first full row is like data, so the header is sparse, or further down, or missing.
        sure = [i for i in top if top[i].known > 1 or (top[i].known and i == best - 1)]
        return top[sure[0]] if sure else Header((), best)
    # Likeness is costly, and matters only if some row would win for being unlike the data.
    rivals = (
        _outranks(at(i), at(best), after_gap=i - 1 not in rows, unlike_data=True) for i in later
    )
    for row in later if any(rivals) else ():
        form, value = _likeness(row, rows)
        if rows[row] == rows[best] or (at(row).known < 2 and value > 0):
            break
        if _outranks(at(row), at(best), after_gap=row - 1 not in rows, unlike_data=form < 0):
            best = row
    if best - 1 in top and _heads_groups(above := rows[best - 1]):
        fills_gap = any(cell and not name for cell, name in zip(above, rows[best], strict=False))
        # SurveyMonkey's questions are fewer than the choices under them.
        if fills_gap and top[best - 1].known >= at(best).known:
            return top[best - 1]
        return replace(at(best), above=above)
    if not at(best).known and _could_be_data(best, rows):
        return replace(at(best), doubtful=True)
    return at(best)


def name_columns(header: Header, body: Grid, source: Source) -> dict[int, str]:
    """The place and name of each column that has a name or a value in `body`."""
    used = {i for row in (header.cells, *body) for i, cell in enumerate(row) if cell.strip()}
    if not used:
        raise source.empty()
    check_columns(len(used), source.name)
    if header.doubtful:
        raise TamisError(
            f"{quoted(filter(None, header.cells))} in {source.name} could be a header or the first "
            f"text. Give --header-row {header.start} if it is a header, or else --header-row 0."
        )
    names: dict[int, str] = {}
    taken = Counter[str]()
    for place in sorted(used):
        if header.cells and place >= len(header.cells):
            break
        name = typed = (header.cells[place].strip() if header.cells else "") or unnamed(place)
        while name in taken:
            taken[typed] += 1
            name = f"{typed}_{taken[typed]}"
        if name != typed:
            source.duplicate_headers.setdefault(typed, []).append(name)
        taken[name] += 1
        names[place] = name
    above = {names[at]: cell for at, cell in enumerate(header.above) if cell and at in names}
    source.origin = replace(source.origin, group_headers=above)
    if source.options.header_row is None:
        if not header.cells:
            source.notes.append(f"{source.name} has no header. If it does, give --header-row.")
        if skipped := header.start - bool(header.cells) - bool(header.above):
            source.notes.append(f"Skipped {counted(skipped, 'row')} at the top of {source.name}.")
    return names


def _heads_groups(above: Sequence[str]) -> bool:
    """Whether `above` is the top of a merged header. A title has one or two cells at the left."""
    return any(above[2:] if above[0] else above) and not any(map(_is_remark, above[:2]))


def _of_one_column(top: dict[int, Header], rows: _Rows) -> Header:
    """A known name near the top, or else a first cell that is short among long ones."""
    for place, (row, header) in enumerate(top.items()):
        if header.known and (place < 3 or row - 1 not in rows):
            return header
    first = next(iter(top))
    head, *rest = (_is_name("".join(cells)) for cells in rows.values())
    if not head or _likeness(first, rows)[1] > 0:
        return Header((), first)
    return replace(top[first], doubtful=sum(rest) > len(rest) / 2)


def _outranks(later: Header, earlier: Header, *, after_gap: bool, unlike_data: bool) -> bool:
    """Whether `earlier` is a title that happens to be as wide as the table."""
    cells, before = ([c for c in header.cells if c.strip()] for header in (later, earlier))
    set_apart = after_gap or any(map(_is_remark, before))
    if later.known != earlier.known:
        adjacent = later.start == earlier.start + 1
        return later.known > earlier.known and (later.known > 1 or set_apart or adjacent)
    if not (unlike_data and all(map(_is_name, cells))):
        return False
    if earlier.known:
        return after_gap and len(cells) > len(before)
    return set_apart or len(cells) > len(before) + 1


def _is_name(cell: str) -> bool:
    short = len(cell.split()) <= 3 and len(cell.encode()) <= 30
    return short and not (cell.endswith((".", "?", "!")) or _is_remark(cell) or _is_number(cell))


def _repeats_names(row: list[str], following: list[str], *rest: list[str]) -> bool:
    """Whether only the `following` row repeats cells of `row`, as a header's second row does."""
    pairs = enumerate(zip(row, following, strict=False))
    same = [at for at, (cell, under) in pairs if cell and cell.casefold() == under.casefold()]
    again = any(cells[at : at + 1] == [row[at]] for at in same for cells in rest)
    return bool(same) and not again and not any(_is_number(row[at]) for at in same)


def _likeness(row: int, rows: _Rows) -> tuple[int, int]:
    """Votes on whether a row is like those below it: in its cells' form, and in their values."""
    below = [cells for i, cells in rows.items() if i > row and cells != rows[row]]
    if len(below) > _FEWEST_UNDER_HEADER and _repeats_names(rows[row], *below):
        below = below[1:]
    form = value = 0
    for place, cell in enumerate(rows[row]):
        column = Counter(cells[place].casefold() for cells in below if place < len(cells))
        del column[""]
        if not cell or not column:
            continue
        sample = list(column)[:50]
        wordy = sum(other.count(" ") > 2 for other in sample)
        if sum(bool(_is_number(other)) for other in sample) > 0.9 * len(sample):
            form += 1 if _is_number(cell) else -1
        elif cell.casefold() in column:
            value += 1
        elif sum(_is_same_code(cell, other) for other in sample) > 0.8 * len(sample):
            # This outweighs a first text that is short, or a first label that comes only once.
            form += 2
        elif len(column) <= column.total() / 2:
            value -= 1
        elif len(cell.split()) <= 2 and wordy > 0.8 * len(sample):
            form -= 1
    return form, value


def _is_same_code(cell: str, other: str) -> bool:
    """Whether both are ids of one pattern, dates of one format, addresses or links."""
    if " " not in cell and _is_address(cell) and _is_address(other):
        return True
    if not (_digits.search(cell) and _digits.search(other)) or cell.count(" ") > 3:
        return False
    random = len(cell) == len(other) >= _SHORTEST_RANDOM_ID and " " not in cell + other
    # Headers such as Q1 have the pattern of many ids, so a short one must match in its letters too.
    runs = _digits if len(cell) < 4 else _runs
    return random or _pattern(cell.casefold(), runs) == _pattern(other, runs)


def _pattern(code: str, runs: re.Pattern[str]) -> str:
    return runs.sub(lambda run: "0" if run[0].isdigit() else "a", code)


def _could_be_data(row: int, rows: _Rows) -> bool:
    """Whether a row has a sentence above sentences, and no cell that only a header would have."""
    below = [cells for i, cells in rows.items() if i > row]
    sentences = False
    for place, cell in enumerate(rows[row]):
        column = Counter(cells[place] for cells in below if place < len(cells) and cells[place])
        if not cell or not column:
            continue
        coded = sum(map(_is_code, column)) > 0.9 * len(column)
        # Where next to no value comes just once, a new one is no value.
        closed = cell not in column and list(column.values()).count(1) < 0.02 * column.total()
        if _is_sentence(cell) and not (closed or coded):
            sentences |= sum(not _is_name(other) for other in column) > len(column) / 2
        elif name_hint(cell) or closed or (coded and not _is_code(cell)):
            return False
    return sentences


def _is_code(cell: str) -> bool:
    return not _is_sentence(cell) and bool(_digits.search(cell) or _is_address(cell))


def _is_sentence(cell: str) -> bool:
    return cell.count(" ") > 2 or sum(letter >= "\u2e80" for letter in cell) > 6
