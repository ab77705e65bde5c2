"""Rows of a table that hold no record: further rows of the header, totals and footers.

They keep their place in the table, so that output has them too.
"""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from tamis.data.cells import ERROR_PATTERN, NUMBER_PATTERN, as_text, is_blank, is_blank_row
from tamis.data.column_names import unnamed

Subheader = dict[str, str]
"""A row of the header below the row of column names: its cell in each column."""

_MOST_SUBHEADERS, _SAMPLE_ROWS, _SAMPLE_COLUMNS = 2, 60, 300
_is_figure = re.compile(rf"{NUMBER_PATTERN}|^\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d").match
_is_placeholder = re.compile(r"(?i)^(\W*|#.*|n\W?a\W?|nan|none|null|unknown|tbd)$").match
_is_qualtrics_id = re.compile(r"""^\{\s*["']ImportId["']""").match
_is_question_id = re.compile(r"^Q(ID)?\d").match
_SURVEYMONKEY = {"Response", "Open-Ended Response"}

_TOTAL_WORDS = (
    "totals?|totaal|totale|totalt|totali|sum|summe|summa|suma|soma|somme|count|average|mean|"
    "gesamt(?:summe|ergebnis)?|ergebnis|insgesamt|zwischensumme|anzahl|eindtotaal|i alt|yhteensä|"
    "razem|celkem|spolu|összesen|toplam|ukupno|jumlah|итого?|всего|разом|всього|σύνολο|المجموع|"
    "合计|总计|小计|合計|總計|総計|小計|합계|총계|총합계"
)
_TOTAL = (
    rf"(?i)^[\W_]*(?:grand |sub[- ]?|sous-|overall |genel |общий )?(?:{_TOTAL_WORDS})"
    r"(?: (?:général|general|geral|complessivo|count|rows|records|responses|tickets|items))?"
    r"(?:\s*[:(=]\s*\d[\d.,]*(?: \w+)?)?[\W_]*$"
)
_AMOUNT = rf"{NUMBER_PATTERN}|^\s*(?:\d[\d.,]* \p{{L}}+|[nN] ?= ?\d+|\d+:\d\d(?::\d\d)?)\s*$"
# A cell of a totals row has at most this many bytes, and words.
_LONGEST_TOTAL, _MOST_TOTAL_WORDS = 64, 6
_SUBTOTAL = rf"(?i) (?:{_TOTAL_WORDS})$"

_SALESFORCE = r"^Copyright (?:\(c\)|©) [0-9-]+ [sS]alesforce"
# Those of Salesforce and Power BI, and the end of a code block in Markdown.
_FOOTER = (
    rf"{_SALESFORCE}|^Confidential Information - Do Not Distribute$|^Applied filters:"
    r"|^No filters applied$|^Exported data (?:exceeded|limited) |^(?:```+|~~~+)\s*$"
)
_ID_OR_DATE = r"^\s*[^\s0-9]*[0-9]\S*(?: [0-9:]+(?: [AP]M)?)?\s*$"


def is_data_row(frame: pl.DataFrame, subheaders: Sequence[Subheader]) -> pl.Series:
    """Whether each row is neither one of the `subheaders` nor a row of totals, nor a footer."""
    extra = _totals(frame) + _footers(frame)
    extra += [row for cells in subheaders for row in _matches(frame, cells)]
    return pl.repeat(True, frame.height, eager=True).scatter(sorted(set(extra)), False)


def drop_non_data_rows(frame: pl.DataFrame, subheaders: Sequence[Subheader]) -> pl.DataFrame:
    kept = is_data_row(frame, subheaders)
    return frame if kept.all() else frame.filter(kept)


def find_subheaders(frame: pl.DataFrame) -> list[Subheader]:
    """The first rows of `frame`, where they go on naming its columns.

    Qualtrics adds the questions and their ids, SurveyMonkey the choices, and a header with merged
    cells the names under each.
    """
    if frame.width < 2 or pl.String not in frame.dtypes:
        return []
    sample = frame.head(_SAMPLE_ROWS)
    sample = sample.filter(~is_blank_row(sample))
    columns = [one for one in sample if not one.dtype.is_nested()][:_SAMPLE_COLUMNS]
    cells = {one.name: [(cell or "").strip() for cell in as_text(one)] for one in columns}
    top = [{name: cells[name][row] for name in cells} for row in range(sample.height)[:3]]
    for row, subheader in enumerate(top[:_MOST_SUBHEADERS]):
        if any(map(_is_qualtrics_id, subheader.values())):
            return top[: row + 1]
    # The second is what pandas calls a column with no name.
    nameless = {
        name for at, name in enumerate(frame.columns) if name in (unnamed(at), f"Unnamed: {at}")
    }
    gaps = nameless if len(nameless) < frame.width else set()
    for count in range(min(_MOST_SUBHEADERS, len(top) - 1), 0, -1):
        below = {name: column[count:] for name, column in cells.items()}
        if all(_names_columns(row, below, gaps) for row in top[:count]):
            return top[:count]
    return []


def _names_columns(row: Subheader, below: dict[str, list[str]], nameless: set[str]) -> bool:
    signs = Counter(_sign(name, cell, below[name]) for name, cell in row.items())
    if signs["name"] > 1 or (signs["no figure"] and _SURVEYMONKEY.intersection(row.values())):
        return True
    if signs["value"] or not any(row.values()):
        return False
    fills_gap = any(row[name] for name in nameless)
    asks = any(map(_is_question_id, row))
    misfits = signs["word"] + signs["no figure"]
    # One sign is never enough: the first record of a column `spam` may be the only "spam".
    return bool(
        signs["word"] > 1
        or (signs["name"] and (misfits or fills_gap or asks))
        or (fills_gap and misfits + signs["new"])
        or (signs["new"] and misfits > 1)
    )


def _sign(name: str, cell: str, below: list[str]) -> str | None:
    """What a cell says of its row. Only a `value` speaks for a record, the rest for a header."""
    values = [one for one in below if one]
    figures = bool(values) and sum(bool(_is_figure(one)) for one in values) > 0.9 * len(values)
    if not cell:
        return "no figure" if figures and len(values) > 0.9 * len(below) else None
    if cell in values:
        # SurveyMonkey marks a choice with its name, which is also the column's second heading.
        return None if len(set(values)) == 1 and len(values) < len(below) else "value"
    if _letters(cell) == _letters(name) != "":
        return "name"
    if _is_placeholder(cell):
        return None
    if figures:
        return "value" if re.search(r"^\W*\d", cell) else "word"
    return "new" if values and len(set(values)) <= len(values) / 2 else None


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _matches(frame: pl.DataFrame, subheader: Subheader) -> list[int]:
    """The rows that equal it. Shards and files joined end to end have it more than once."""
    names = [name for name in subheader if name in frame.columns]
    names.sort(key=lambda name: not subheader[name])
    if not (names and subheader[names[0]]):
        return []
    rows = pl.int_range(frame.height, eager=True)
    for name in names:
        cells = as_text(frame[name].gather(rows)).str.strip_chars().fill_null("")
        if (rows := rows.filter(cells == subheader[name])).is_empty():
            break
    return rows.to_list()


def _footers(frame: pl.DataFrame) -> list[int]:
    """The remarks under a report, which fill only the first cell. Each shard may have some."""
    if frame.width < 2 or frame.dtypes[0] != pl.String:
        return []
    # Polars takes some names, such as `^a$`, for patterns.
    first, *others = (column.rename("cells") for column in frame)
    lone = is_blank(others[-1]).arg_true()
    for column in others[:-1]:
        if (lone := lone.filter(is_blank(column.gather(lone)))).is_empty():
            return []
    if (lone := lone.filter(~is_blank(first.gather(lone)))).is_empty():
        return []
    cells = as_text(first.gather(lone))
    found = cells.str.contains(_FOOTER)
    # Salesforce puts the report's name above its copyright, and three lines below.
    for at in cells.str.contains(_SALESFORCE).arg_true():
        if at > 0 and at + 3 < len(lone) and lone[at + 3] - lone[at - 1] == 4:
            found = found.scatter(list(range(at - 1, at + 4)), True)
    rest = pl.repeat(True, frame.height, eager=True).scatter(lone, False).arg_true()
    if _starts_with_ids(frame[rest.head(_SAMPLE_ROWS)]):
        found |= ~cells.str.contains(_ID_OR_DATE)
    return lone.filter(found).to_list()


def _starts_with_ids(sample: pl.DataFrame) -> bool:
    """Whether the first column has ids or dates, and so the text is in a longer one."""
    ids = as_text(sample.to_series()).filter(~is_blank(sample.to_series()))
    sizes = [as_text(one).str.len_bytes().sum() for one in sample if one.dtype == pl.String]
    return ids.str.contains(_ID_OR_DATE).sum() > 0.9 * len(ids) and sizes[0] < max(sizes)


def _totals(frame: pl.DataFrame) -> list[int]:
    """The rows that have a word such as `Total` and otherwise only numbers, and fit no record."""
    if frame.width < 2:
        return []
    texts = [one for one in frame if one.dtype == pl.String]
    # The longest texts rule out nearly all rows, so the other columns cost next to nothing.
    texts.sort(key=lambda one: -as_text(one.head(_SAMPLE_ROWS)).str.len_bytes().sum())
    texts = [one.rename("cells") for one in texts]
    if not texts:
        return []
    rows = (texts[0].str.len_bytes().fill_null(0) <= _LONGEST_TOTAL).arg_true()
    spaces = texts[0].gather(rows).str.strip_chars().str.count_matches(" ", literal=True)
    rows = rows.filter(spaces.fill_null(0) < _MOST_TOTAL_WORDS)
    if rows.is_empty():
        return []
    has_word = pl.repeat(False, len(rows), eager=True)
    for column in texts:
        cells = as_text(column if len(rows) == frame.height else column.gather(rows))
        # Each pattern is anchored at one end, so that it reads only a few characters of a text.
        allowed = cells.str.contains(rf"^\s*$|{_AMOUNT}|{ERROR_PATTERN}").fill_null(True)
        word = (cells.str.contains(_TOTAL) | cells.str.contains(_SUBTOTAL)).fill_null(False)
        has_word = (has_word | word).filter(allowed | word)
        if (rows := rows.filter(allowed | word)).is_empty():
            return []
    if (rows := rows.filter(has_word)).is_empty():
        return []
    others = pl.repeat(True, frame.height, eager=True).scatter(rows, False) & ~is_blank_row(frame)
    if not others.any():
        return []
    return rows.filter(_fit_no_record(frame, rows, others)).to_list()


def _fit_no_record(frame: pl.DataFrame, rows: pl.Series, others: pl.Series) -> pl.Series:
    """Which of `rows` are unlike the `others`. The text "total" may well have the label 1."""
    no = pl.repeat(False, len(rows), eager=True)
    total, subtotal, has_sum, misplaced, has_gap, exceeds = no, no, no, no, no, no
    for column in frame:
        cells = as_text(column.gather(rows)).fill_null("")
        number, word = cells.str.contains(_AMOUNT), cells.str.contains(_TOTAL)
        usual = as_text(column.filter(others).tail(10 * _SAMPLE_ROWS))
        filled = usual.filter(~is_blank(usual))
        has_gap |= is_blank(cells) & (len(filled) > 0.9 * len(usual))
        # A number before the word is the row's id.
        has_sum |= number & (total | subtotal)
        numbers = filled.str.contains(_AMOUNT).sum()
        if numbers > 0.9 * len(filled):
            misplaced |= word
            if not _counts_rows(filled):
                largest = _numbers(filled).max() or 0
                exceeds |= total & (_numbers(cells) > largest).fill_null(False)
        elif len(filled) and not numbers:
            misplaced |= number
            groups = cells.str.extract(f"^(.+){_SUBTOTAL}")
            if groups.count():
                subtotal |= groups.is_in(as_text(column).unique().implode()).fill_null(False)
        misplaced |= total & word
        total |= word
    last = rows > others.arg_true().max()
    return (has_gap & has_sum) | (total & (misplaced | (last & (exceeds | has_gap))))


def _numbers(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Float64, strict=False)


def _counts_rows(cells: pl.Series) -> bool:
    return len(cells) > 2 and bool((_numbers(cells).diff().drop_nulls() == 1).all())
