"""Detect the rows of a table that hold no data: extra header rows, totals and footers.

They are left out of training and scoring, but stay in the table so that outputs still have them.
"""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

import polars as pl

from tamis.data.cells import (
    ERROR_PATTERN,
    NUMBER_PATTERN,
    as_text,
    is_blank,
    is_blank_row,
    with_safe_name,
)
from tamis.data.column_names import default_column_name

Subheader = dict[str, str]
"""An extra header row, below the row of column names. Maps each column to its cell."""

_MAX_SUBHEADERS = 2
_SAMPLE_ROWS = 60
_SAMPLE_COLUMNS = 300
# A column "is numeric" or "is always filled" if more than this fraction of its cells are.
_NEARLY_ALL = 0.9

_is_number_or_date = re.compile(rf"{NUMBER_PATTERN}|^\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d").match
_is_placeholder = re.compile(r"(?i)^(\W*|#.*|n\W?a\W?|nan|none|null|unknown|tbd)$").match
_is_qualtrics_id = re.compile(r"""^\{\s*["']ImportId["']""").match
_is_question_id = re.compile(r"^Q(ID)?\d").match
_SURVEYMONKEY_HEADINGS = {"Response", "Open-Ended Response"}

_TOTAL_WORDS = (
    "totals?|totaal|totale|totalt|totali|sum|summe|summa|suma|soma|somme|count|average|mean|"
    "gesamt(?:summe|ergebnis)?|ergebnis|insgesamt|zwischensumme|anzahl|eindtotaal|i alt|yhteensä|"
    "razem|celkem|spolu|összesen|toplam|ukupno|jumlah|итого?|всего|разом|всього|σύνολο|المجموع|"
    "合计|总计|小计|合計|總計|総計|小計|합계|총계|총합계"
)
# A whole cell such as "Grand total" or "Total: 12".
_TOTAL = (
    rf"(?i)^[\W_]*(?:grand |sub[- ]?|sous-|overall |genel |общий )?(?:{_TOTAL_WORDS})"
    r"(?: (?:général|general|geral|complessivo|count|rows|records|responses|tickets|items))?"
    r"(?:\s*[:(=]\s*\d[\d.,]*(?: \w+)?)?[\W_]*$"
)
# The end of a cell such as "Billing Total".
_SUBTOTAL = rf"(?i) (?:{_TOTAL_WORDS})$"
# A number, "12 tickets", "n = 12" or a duration.
_AMOUNT = rf"{NUMBER_PATTERN}|^\s*(?:\d[\d.,]* \p{{L}}+|[nN] ?= ?\d+|\d+:\d\d(?::\d\d)?)\s*$"
_MAX_TOTAL_CELL_BYTES = 64
_MAX_TOTAL_CELL_WORDS = 6

_SALESFORCE_COPYRIGHT = r"^Copyright (?:\(c\)|©) [0-9-]+ [sS]alesforce"
# The footers of Salesforce and Power BI, and the end of a code block in Markdown.
_FOOTER = (
    rf"{_SALESFORCE_COPYRIGHT}|^Confidential Information - Do Not Distribute$|^Applied filters:"
    r"|^No filters applied$|^Exported data (?:exceeded|limited) |^(?:```+|~~~+)\s*$"
)
_ID_OR_DATE = r"^\s*[^\s0-9]*[0-9]\S*(?: [0-9:]+(?: [AP]M)?)?\s*$"


class _Evidence(Enum):
    """What one cell suggests about its row. `DATA_VALUE` suggests data, and the rest a header."""

    DATA_VALUE = auto()
    COLUMN_NAME = auto()
    TEXT_ABOVE_NUMBERS = auto()
    BLANK_ABOVE_NUMBERS = auto()
    UNSEEN_CATEGORY = auto()


def is_data_row(frame: pl.DataFrame, subheaders: Sequence[Subheader]) -> pl.Series:
    """Return whether each row holds data, and is not a subheader, a totals row or a footer."""
    rows = _find_totals(frame) + _find_footers(frame)
    rows += [row for subheader in subheaders for row in _find_equal_rows(frame, subheader)]
    return _mask_without(frame.height, sorted(set(rows)))


def drop_non_data_rows(frame: pl.DataFrame, subheaders: Sequence[Subheader]) -> pl.DataFrame:
    """Return the frame without its subheaders, totals and footers."""
    is_data = is_data_row(frame, subheaders)
    return frame if is_data.all() else frame.filter(is_data)


def find_subheaders(frame: pl.DataFrame) -> list[Subheader]:
    """Return the first rows of `frame` if they continue its header.

    Qualtrics adds rows for the questions and their ids, and SurveyMonkey one for the choices. A
    header with merged cells has a second row with the names under each.
    """
    if frame.width < 2 or pl.String not in frame.dtypes:
        return []
    sample = frame.head(_SAMPLE_ROWS)
    sample = sample.filter(~is_blank_row(sample))
    columns = [column for column in sample if not column.dtype.is_nested()][:_SAMPLE_COLUMNS]
    cells = {column.name: [(cell or "").strip() for cell in as_text(column)] for column in columns}
    top_count = min(sample.height, _MAX_SUBHEADERS + 1)
    top_rows = [{name: cells[name][row] for name in cells} for row in range(top_count)]
    for index, row in enumerate(top_rows[:_MAX_SUBHEADERS]):
        if any(map(_is_qualtrics_id, row.values())):
            return top_rows[: index + 1]
    header_gaps = _find_header_gaps(frame.columns)
    # Prefer more subheaders to fewer, but leave at least one row of data.
    for count in range(top_count - 1, 0, -1):
        below = {name: column[count:] for name, column in cells.items()}
        if all(_is_subheader(row, below, header_gaps) for row in top_rows[:count]):
            return top_rows[:count]
    return []


def _find_header_gaps(columns: Sequence[str]) -> set[str]:
    """Return the columns whose header cell was empty, unless the table had no header at all."""
    # "Unnamed: 0" is what pandas calls such a column.
    gaps = {
        name
        for index, name in enumerate(columns)
        if name in (default_column_name(index), f"Unnamed: {index}")
    }
    return gaps if len(gaps) < len(columns) else set()


def _is_subheader(row: Subheader, below: dict[str, list[str]], header_gaps: set[str]) -> bool:
    evidence = Counter(_weigh_cell(name, cell, below[name]) for name, cell in row.items())
    repeated_names = evidence[_Evidence.COLUMN_NAME]
    texts_above_numbers = evidence[_Evidence.TEXT_ABOVE_NUMBERS]
    blanks_above_numbers = evidence[_Evidence.BLANK_ABOVE_NUMBERS]
    unseen_categories = evidence[_Evidence.UNSEEN_CATEGORY]
    if repeated_names > 1:
        return True
    if blanks_above_numbers and _SURVEYMONKEY_HEADINGS.intersection(row.values()):
        return True
    if evidence[_Evidence.DATA_VALUE] or not any(row.values()):
        return False
    fills_header_gap = any(row[name] for name in header_gaps)
    is_survey = any(map(_is_question_id, row))
    type_mismatches = texts_above_numbers + blanks_above_numbers
    # One clue is never enough: the first row of a column `spam` may be the only one with "spam".
    return bool(
        texts_above_numbers > 1
        or (repeated_names and (type_mismatches or fills_header_gap or is_survey))
        or (fills_header_gap and (type_mismatches or unseen_categories))
        or (unseen_categories and type_mismatches > 1)
    )


def _weigh_cell(name: str, cell: str, below: list[str]) -> _Evidence | None:
    """Compare a cell with its column's name and the cells below it. None if it tells nothing."""
    values = [value for value in below if value]
    number_count = sum(bool(_is_number_or_date(value)) for value in values)
    is_numeric = number_count > _NEARLY_ALL * len(values)
    if not cell:
        is_always_filled = len(values) > _NEARLY_ALL * len(below)
        return _Evidence.BLANK_ABOVE_NUMBERS if is_numeric and is_always_filled else None
    if cell in values:
        # SurveyMonkey marks a ticked choice with its name, which is also the column's subheading.
        is_checkbox = len(set(values)) == 1 and len(values) < len(below)
        return None if is_checkbox else _Evidence.DATA_VALUE
    if _alphanumeric_key(cell) == _alphanumeric_key(name) != "":
        return _Evidence.COLUMN_NAME
    if _is_placeholder(cell):
        return None
    if is_numeric:
        return _Evidence.DATA_VALUE if re.search(r"^\W*\d", cell) else _Evidence.TEXT_ABOVE_NUMBERS
    is_categorical = bool(values) and len(set(values)) <= len(values) / 2
    return _Evidence.UNSEEN_CATEGORY if is_categorical else None


def _alphanumeric_key(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _find_equal_rows(frame: pl.DataFrame, subheader: Subheader) -> list[int]:
    """Return the rows that equal a subheader. Shards and concatenated files have several."""
    names = [name for name in subheader if name in frame.columns]
    # Filled cells come first, because they rule out the most rows.
    names.sort(key=lambda name: not subheader[name])
    if not (names and subheader[names[0]]):
        return []
    rows = pl.int_range(frame.height, eager=True)
    for name in names:
        cells = as_text(frame[name].gather(rows)).str.strip_chars().fill_null("")
        rows = rows.filter(cells == subheader[name])
        if rows.is_empty():
            break
    return rows.to_list()


def _find_footers(frame: pl.DataFrame) -> list[int]:
    """Return the rows of notes under a report. Each shard may have some."""
    if frame.width < 2 or frame.dtypes[0] != pl.String:
        return []
    rows = _find_first_cell_only_rows(frame)
    if rows.is_empty():
        return []
    cells = as_text(frame.to_series().gather(rows))
    is_footer = cells.str.contains(_FOOTER)
    # Salesforce's footer has five lines: the report's name, the copyright, and three more.
    for index in cells.str.contains(_SALESFORCE_COPYRIGHT).arg_true():
        first, last = index - 1, index + 3
        if first >= 0 and last < len(rows) and rows[last] - rows[first] == last - first:
            is_footer = is_footer.scatter(list(range(first, last + 1)), True)
    other_rows = _mask_without(frame.height, rows).arg_true()
    if _starts_with_id_column(frame[other_rows.head(_SAMPLE_ROWS)]):
        is_footer |= ~cells.str.contains(_ID_OR_DATE)
    return rows.filter(is_footer).to_list()


def _find_first_cell_only_rows(frame: pl.DataFrame) -> pl.Series:
    """Return the rows in which the first cell is filled and all others are blank."""
    first, *middle, last = map(with_safe_name, frame)
    rows = is_blank(last).arg_true()
    for column in middle:
        rows = rows.filter(is_blank(column.gather(rows)))
        if rows.is_empty():
            return rows
    return rows.filter(~is_blank(first.gather(rows)))


def _starts_with_id_column(sample: pl.DataFrame) -> bool:
    """Return whether the first column has ids or dates, and another column has longer texts."""
    ids = as_text(sample.to_series()).filter(~is_blank(sample.to_series()))
    sizes = [_count_bytes(column) for column in sample if column.dtype == pl.String]
    return ids.str.contains(_ID_OR_DATE).sum() > _NEARLY_ALL * len(ids) and sizes[0] < max(sizes)


def _find_totals(frame: pl.DataFrame) -> list[int]:
    """Return the totals rows: those that look like totals, and unlike the rows of data."""
    if frame.width < 2:
        return []
    candidates = _find_total_candidates(frame)
    if candidates is None:
        return []
    is_data = _mask_without(frame.height, candidates) & ~is_blank_row(frame)
    if not is_data.any():
        return []
    return candidates.filter(_is_unlike_data(frame, candidates, is_data)).to_list()


def _find_total_candidates(frame: pl.DataFrame) -> pl.Series | None:
    """Return the rows with a word such as "Total" and otherwise only amounts, or None if none."""
    columns = [with_safe_name(column) for column in frame if column.dtype == pl.String]
    if not columns:
        return None
    # The longest texts rule out nearly all rows, so the other columns cost next to nothing.
    columns.sort(key=lambda column: -_count_bytes(column.head(_SAMPLE_ROWS)))
    rows = (columns[0].str.len_bytes().fill_null(0) <= _MAX_TOTAL_CELL_BYTES).arg_true()
    spaces = columns[0].gather(rows).str.strip_chars().str.count_matches(" ", literal=True)
    rows = rows.filter(spaces.fill_null(0) < _MAX_TOTAL_CELL_WORDS)
    if rows.is_empty():
        return None
    has_total_word = pl.repeat(False, len(rows), eager=True)
    for column in columns:
        cells = as_text(column if len(rows) == frame.height else column.gather(rows))
        # Each pattern is anchored at one end, so that it reads only a few characters of a text.
        is_neutral = cells.str.contains(rf"^\s*$|{_AMOUNT}|{ERROR_PATTERN}").fill_null(True)
        is_word = (cells.str.contains(_TOTAL) | cells.str.contains(_SUBTOTAL)).fill_null(False)
        is_allowed = is_neutral | is_word
        has_total_word = (has_total_word | is_word).filter(is_allowed)
        rows = rows.filter(is_allowed)
        if rows.is_empty():
            return None
    rows = rows.filter(has_total_word)
    return None if rows.is_empty() else rows


def _is_unlike_data(frame: pl.DataFrame, rows: pl.Series, is_data: pl.Series) -> pl.Series:
    """Return whether each of `rows` differs from the rows that `is_data` marks.

    The word alone is not enough: "total" may be a real text with the label 1.
    """
    # Each flag has a value for each of `rows`, and is updated column by column from the left.
    all_false = pl.repeat(False, len(rows), eager=True)
    seen_total = seen_subtotal = has_sum = has_mismatch = has_gap = exceeds_max = all_false
    for column in frame:
        cells = as_text(column.gather(rows)).fill_null("")
        is_amount = cells.str.contains(_AMOUNT)
        is_total_word = cells.str.contains(_TOTAL)
        data_cells = as_text(column.filter(is_data).tail(10 * _SAMPLE_ROWS))
        values = data_cells.filter(~is_blank(data_cells))
        has_gap |= is_blank(cells) & (len(values) > _NEARLY_ALL * len(data_cells))
        # Only a number to the right of the word is a sum. One to its left is the row's id.
        has_sum |= is_amount & (seen_total | seen_subtotal)
        amount_count = values.str.contains(_AMOUNT).sum()
        if amount_count > _NEARLY_ALL * len(values):
            has_mismatch |= is_total_word
            if not _is_row_counter(values):
                largest = _parse_numbers(values).max() or 0
                exceeds_max |= seen_total & (_parse_numbers(cells) > largest).fill_null(False)
        elif len(values) and not amount_count:
            has_mismatch |= is_amount
            # "Billing Total" is a subtotal only if "Billing" is a value of this column.
            groups = cells.str.extract(f"^(.+){_SUBTOTAL}")
            if groups.count():
                seen_subtotal |= groups.is_in(as_text(column).unique().implode()).fill_null(False)
        has_mismatch |= seen_total & is_total_word
        seen_total |= is_total_word
    is_below_data = rows > is_data.arg_true().max()
    is_grand_total = is_below_data & (exceeds_max | has_gap)
    return (has_gap & has_sum) | (seen_total & (has_mismatch | is_grand_total))


def _mask_without(height: int, rows: Sequence[int] | pl.Series) -> pl.Series:
    """Return a mask that is true everywhere except at `rows`."""
    return pl.repeat(True, height, eager=True).scatter(rows, False)


def _count_bytes(column: pl.Series) -> int:
    return int(as_text(column).str.len_bytes().sum())


def _parse_numbers(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Float64, strict=False)


def _is_row_counter(cells: pl.Series) -> bool:
    return len(cells) > 2 and bool((_parse_numbers(cells).diff().drop_nulls() == 1).all())
