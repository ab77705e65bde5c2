"""Find the row of column names in a grid of cells, below any title rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tamis.data.cells import NUMBER_PATTERN
from tamis.data.column_names import LABEL_NAME, TEXT_NAMES, default_column_name, normalise_name
from tamis.data.limits import check_columns
from tamis.data.name_hints import name_hint
from tamis.data.source import Source, SourceOptions
from tamis.errors import AmbiguousHeader, plural, quoted

Grid = Sequence[Sequence[str]]
_Rows = dict[int, list[str]]
"""The rows that are not blank, by their index in the grid."""

SAMPLE_ROWS = 1_000
"""How many rows at the top of a file are used to detect its layout."""
_SAMPLE_VALUES = 50
_MAX_TITLE_ROWS = 30
_MAX_NAME_LENGTH = 500
_MAX_TYPICAL_NAME_WORDS = 3
_MAX_TYPICAL_NAME_BYTES = 30
_MIN_ROWS_UNDER_SUBHEADER = 5
_MIN_RANDOM_ID_LENGTH = 6
_FIRST_CJK_CHARACTER = "\u2e80"
_DIGITS = re.compile(r"\d+")
_DIGITS_OR_LETTERS = re.compile(r"\d+|[^\W\d_]+")
_is_number = re.compile(NUMBER_PATTERN).match
_is_url_or_email = re.compile(r"\w+://|[^@\s]*@\w").match
# A comment, a "key: value" line or a year, as in the lines above a report.
_is_preamble = re.compile(r"^#|:|\d{4}").search


@dataclass(frozen=True)
class Header:
    """A table's header, or a candidate for it."""

    cells: Sequence[str]
    """The header as typed. Empty if the table has none."""
    data_start: int
    """The index of the first row of data."""
    known_names: int = 0
    """How many of the cells are names that tamis or the user expects."""
    is_ambiguous: bool = False
    """Whether it could just as well be the first row of data."""
    group_headers: Sequence[str] = ()
    """The row above, if that has merged cells which head groups of columns."""


class _DataVotes(NamedTuple):
    """Votes on whether a row is like those below it. Positive means data, and negative a header."""

    by_form: int
    """From the form of its cells: numbers, ids, short names above sentences."""
    by_value: int
    """From whether its values occur again further down."""


def find_header(grid: Grid, options: SourceOptions) -> Header:
    """Detect the header of a grid, or take the row that `options.header_row` names."""
    expected = {*TEXT_NAMES, LABEL_NAME, *map(normalise_name, options.expected)}
    if options.header_row is not None:
        if 0 < options.header_row <= len(grid):
            return _make_candidate(grid, options.header_row - 1, expected)
        return Header((), options.header_row)
    rows = {index: [cell.strip() for cell in row] for index, row in enumerate(grid[:SAMPLE_ROWS])}
    rows = {index: row for index, row in rows.items() if any(row)}
    if not rows:
        return Header((), len(grid))
    top = {index: _make_candidate(grid, index, expected) for index in list(rows)[:_MAX_TITLE_ROWS]}
    # Titles fill few cells, so the table's width is the upper quartile of the number filled.
    filled = {index: len(row) - row.count("") for index, row in rows.items()}
    with_known_names = [index for index in top if top[index].known_names and filled[index] > 1]
    width = sorted(filled.values())[len(filled) * 3 // 4]
    if with_known_names:
        width = max(width, filled[with_known_names[0]])
    if width == 1:
        return _find_single_column_header(top, rows)
    wide = [index for index in rows if filled[index] > width / 2 or index in with_known_names]
    candidates = {
        index: top.get(index) or _make_candidate(grid, index, expected)
        for index in wide[:_MAX_TITLE_ROWS]
    }
    return _find_multi_column_header(candidates, top, rows)


def name_columns(header: Header, body: Grid, source: Source) -> dict[int, str]:
    """Return a unique name for each column that has a header or a value in `body`, by its index.

    Records duplicate headers, group headers and notes for the user in `source`.
    """
    rows = (header.cells, *body)
    used = {index for row in rows for index, cell in enumerate(row) if cell.strip()}
    if not used:
        raise source.empty_error()
    check_columns(len(used), source.name)
    if header.is_ambiguous:
        raise AmbiguousHeader(
            f"{quoted(filter(None, header.cells))} in {source.name} could be a header or the first "
            f"text. Give --header-row {header.data_start} if it is a header, or else "
            "--header-row 0."
        )
    names = _make_unique_names(header, sorted(used), source)
    group_headers = {
        names[index]: cell
        for index, cell in enumerate(header.group_headers)
        if cell and index in names
    }
    source.origin = replace(source.origin, group_headers=group_headers)
    if source.options.header_row is None:
        if not header.cells:
            source.notes.append(f"{source.name} has no header. If it does, give --header-row.")
        header_rows = [row for row in (header.cells, header.group_headers) if row]
        if skipped := header.data_start - len(header_rows):
            source.notes.append(f"Skipped {plural(skipped, 'row')} at the top of {source.name}.")
    return names


def _make_unique_names(header: Header, indices: Sequence[int], source: Source) -> dict[int, str]:
    """Name the columns at `indices`. A repeated header gets a number: `tag`, `tag_2`, `tag_3`."""
    names: dict[int, str] = {}
    uses = Counter[str]()
    for index in indices:
        if header.cells and index >= len(header.cells):
            break
        cell = header.cells[index].strip() if header.cells else ""
        base_name = cell or default_column_name(index)
        name = base_name
        while name in uses:
            uses[base_name] += 1
            name = f"{base_name}_{uses[base_name]}"
        if name != base_name:
            source.duplicate_headers.setdefault(base_name, []).append(name)
        uses[name] += 1
        names[index] = name
    return names


def _make_candidate(grid: Grid, index: int, expected: set[str]) -> Header:
    names = {normalise_name(cell) for cell in grid[index] if len(cell) < _MAX_NAME_LENGTH}
    return Header(grid[index], index + 1, len(expected & names))


def _find_single_column_header(top: dict[int, Header], rows: _Rows) -> Header:
    """Choose a known name near the top, or else a first cell that is short among long ones."""
    for rank, (index, header) in enumerate(top.items()):
        follows_blank_row = index - 1 not in rows
        if header.known_names and (rank < 3 or follows_blank_row):
            return header
    first = next(iter(top))
    first_is_name, *others_are_names = (_looks_like_name("".join(row)) for row in rows.values())
    if not first_is_name or _compare_with_data(first, rows).by_value > 0:
        return Header((), first)
    return replace(top[first], is_ambiguous=sum(others_are_names) > len(others_are_names) / 2)


def _find_multi_column_header(
    candidates: dict[int, Header], top: dict[int, Header], rows: _Rows
) -> Header:
    """Choose among `candidates`, the first rows that fill most columns, and the `top` rows."""
    first = next(iter(candidates))
    if not candidates[first].known_names and sum(_compare_with_data(first, rows)) > 0:
        # The first full row is like data, so the header is sparse, or further down, or missing.
        for index, header in top.items():
            if header.known_names > 1 or (header.known_names and index == first - 1):
                return header
        return Header((), first)
    best = _skip_wide_titles(candidates, rows)
    header = candidates[best]
    if best - 1 in top and _is_group_header(rows[best - 1]):
        above = rows[best - 1]
        fills_gap = any(cell and not name for cell, name in zip(above, rows[best], strict=False))
        # SurveyMonkey's real header is its row of questions, which are fewer than their choices.
        if fills_gap and top[best - 1].known_names >= header.known_names:
            return top[best - 1]
        return replace(header, group_headers=above)
    if not header.known_names and _could_be_data(best, rows):
        return replace(header, is_ambiguous=True)
    return header


def _skip_wide_titles(candidates: dict[int, Header], rows: _Rows) -> int:
    """Return the index of the first candidate that is not a title as wide as the table."""
    best, *later = candidates

    def is_better(index: int, is_unlike_data: bool) -> bool:
        return _is_better_header(
            candidates[index],
            candidates[best],
            follows_blank_row=index - 1 not in rows,
            is_unlike_data=is_unlike_data,
        )

    # Comparing with the data is slow, so first check whether it could change the outcome.
    if not any(is_better(index, is_unlike_data=True) for index in later):
        return best
    for index in later:
        votes = _compare_with_data(index, rows)
        if rows[index] == rows[best] or (candidates[index].known_names < 2 and votes.by_value > 0):
            break
        if is_better(index, is_unlike_data=votes.by_form < 0):
            best = index
    return best


def _is_better_header(
    later: Header, earlier: Header, *, follows_blank_row: bool, is_unlike_data: bool
) -> bool:
    """Return whether `later` is the header and `earlier` a title. The flags describe `later`."""
    later_cells = [cell for cell in later.cells if cell.strip()]
    earlier_cells = [cell for cell in earlier.cells if cell.strip()]
    is_set_apart = follows_blank_row or any(map(_is_preamble, earlier_cells))
    if later.known_names < earlier.known_names:
        return False
    if later.known_names > earlier.known_names:
        is_adjacent = later.data_start == earlier.data_start + 1
        return later.known_names > 1 or is_set_apart or is_adjacent
    if not (is_unlike_data and all(map(_looks_like_name, later_cells))):
        return False
    if earlier.known_names:
        return follows_blank_row and len(later_cells) > len(earlier_cells)
    return is_set_apart or len(later_cells) > len(earlier_cells) + 1


def _is_group_header(row: Sequence[str]) -> bool:
    """Return whether a row is the top of a merged header, and not a title at the far left."""
    cells_past_title = row[2:] if row[0] else row
    return any(cells_past_title) and not any(map(_is_preamble, row[:2]))


def _looks_like_name(cell: str) -> bool:
    if len(cell.split()) > _MAX_TYPICAL_NAME_WORDS or len(cell.encode()) > _MAX_TYPICAL_NAME_BYTES:
        return False
    return not (cell.endswith((".", "?", "!")) or _is_preamble(cell) or _is_number(cell))


def _is_followed_by_subheader(row: list[str], below: list[list[str]]) -> bool:
    """Return whether the next row, and no later one, repeats non-numeric cells of `row`."""
    next_row, *later_rows = below
    repeated = [
        index
        for index, (cell, next_cell) in enumerate(zip(row, next_row, strict=False))
        if cell and cell.casefold() == next_cell.casefold()
    ]
    recurs = any(
        later[index : index + 1] == [row[index]] for index in repeated for later in later_rows
    )
    return bool(repeated) and not recurs and not any(_is_number(row[index]) for index in repeated)


def _compare_with_data(row_index: int, rows: _Rows) -> _DataVotes:
    """Let each cell of a row vote on whether it is like the cells below it."""
    row = rows[row_index]
    below = [other for index, other in rows.items() if index > row_index and other != row]
    if len(below) > _MIN_ROWS_UNDER_SUBHEADER and _is_followed_by_subheader(row, below):
        below = below[1:]
    by_form = by_value = 0
    for index, cell in enumerate(row):
        counts = Counter(other[index].casefold() for other in below if index < len(other))
        del counts[""]
        if not cell or not counts:
            continue
        values = list(counts)[:_SAMPLE_VALUES]
        sentence_count = sum(value.count(" ") > 2 for value in values)
        if sum(bool(_is_number(value)) for value in values) > 0.9 * len(values):
            by_form += 1 if _is_number(cell) else -1
        elif cell.casefold() in counts:
            by_value += 1
        elif sum(_have_same_pattern(cell, value) for value in values) > 0.8 * len(values):
            # This outweighs a first text that is short, or a first label that occurs only once.
            by_form += 2
        elif len(counts) <= counts.total() / 2:
            # The column is categorical, and this cell is none of its categories.
            by_value -= 1
        elif len(cell.split()) <= 2 and sentence_count > 0.8 * len(values):
            by_form -= 1
    return _DataVotes(by_form, by_value)


def _have_same_pattern(cell: str, other: str) -> bool:
    """Return whether both are ids of one pattern, dates of one format, or addresses."""
    if " " not in cell and _is_url_or_email(cell) and _is_url_or_email(other):
        return True
    if not (_DIGITS.search(cell) and _DIGITS.search(other)) or cell.count(" ") > 3:
        return False
    if len(cell) == len(other) >= _MIN_RANDOM_ID_LENGTH and " " not in cell + other:
        return True
    # Headers such as Q1 have the pattern of many ids, so a short one must match in its letters too.
    runs = _DIGITS if len(cell) < 4 else _DIGITS_OR_LETTERS
    return _mask_runs(cell.casefold(), runs) == _mask_runs(other, runs)


def _mask_runs(cell: str, runs: re.Pattern[str]) -> str:
    """Reduce a cell to its pattern: `tk-1042` becomes `a-0`."""
    return runs.sub(lambda run: "0" if run[0].isdigit() else "a", cell)


def _could_be_data(row_index: int, rows: _Rows) -> bool:
    """Return whether a row has a sentence above sentences, and no cell typical of a header."""
    below = [row for index, row in rows.items() if index > row_index]
    has_sentence = False
    for index, cell in enumerate(rows[row_index]):
        counts = Counter(row[index] for row in below if index < len(row) and row[index])
        if not cell or not counts:
            continue
        is_id_column = sum(map(_is_id_or_address, counts)) > 0.9 * len(counts)
        # If hardly any value occurs just once, the categories are fixed and a new value is not one.
        singletons = list(counts.values()).count(1)
        is_unseen_category = cell not in counts and singletons < 0.02 * counts.total()
        is_name_above_ids = is_id_column and not _is_id_or_address(cell)
        if _is_sentence(cell) and not (is_unseen_category or is_id_column):
            has_sentence |= sum(not _looks_like_name(value) for value in counts) > len(counts) / 2
        elif name_hint(cell) or is_unseen_category or is_name_above_ids:
            return False
    return has_sentence


def _is_id_or_address(cell: str) -> bool:
    return not _is_sentence(cell) and bool(_DIGITS.search(cell) or _is_url_or_email(cell))


def _is_sentence(cell: str) -> bool:
    """Return whether a cell has several words, or as many characters of a script without spaces."""
    return cell.count(" ") > 2 or sum(char >= _FIRST_CJK_CHARACTER for char in cell) > 6
