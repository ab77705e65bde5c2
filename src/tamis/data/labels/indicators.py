"""Labels as indicator columns: one for each class, with 1 or 0, yes or no, or x or nothing."""

import re
from collections.abc import Collection, Sequence
from itertools import groupby

import polars as pl

from tamis.data.cells import ERROR_PATTERN, as_text, group_into_lists
from tamis.data.column_names import look_up
from tamis.data.labels.spellings import class_key
from tamis.data.non_data_rows import Subheader
from tamis.errors import TamisError, quoted

Indicators = dict[str, str]
"""The class of each column."""
Mark = str | int | None

_YES = {"1", "true", "t", "yes", "y", "x", "✓", "✔", "checked", "selected"}
_YES |= {"wahr", "ja", "vrai", "oui", "verdadero", "sí", "si", "sim", "waar", "истина", "да", "是"}
_NO = {"0", "false", "f", "no", "n", "-", "unchecked", "not selected"}
_NO |= {"falsch", "nein", "faux", "non", "falso", "não", "onwaar", "nee", "ложь", "нет", "否"}
_UNKNOWN = {"-1", "na", "n/a", "nan", "null"}
_MOST_SPELLINGS, _FIRST_ROWS = 20, 100


def find_indicator_runs(
    frame: pl.DataFrame, subheaders: Sequence[Subheader], taken: Collection[str]
) -> list[list[str]]:
    """Each run of two or more neighbouring columns that hold only marks, the longest first.

    An empty column counts between others: nobody has used that class yet.
    """

    def is_indicator(name: str) -> bool:
        column, heading = frame[name], _heading(name, subheaders)
        if name in taken:
            return False
        only_marks = all(
            len(cells := _distinct(rows)) <= _MOST_SPELLINGS
            and all(_is_mark(cell, heading) for cell in cells)
            for rows in (column.head(_FIRST_ROWS), column)
        )
        return only_marks and not _always_yes(column, heading)

    runs = [list(run) for found, run in groupby(frame.columns, is_indicator) if found]
    used = [[at for at, name in enumerate(run) if _distinct(frame[name])] for run in runs]
    runs = [run[at[0] : at[-1] + 1] for run, at in zip(runs, used, strict=True) if len(at) > 1]
    return sorted(runs, key=len, reverse=True)


def expand_column_ranges(names: Sequence[str], columns: Sequence[str]) -> list[str]:
    """The names, with each `FIRST:LAST` replaced by those two columns and all between."""
    return [column for name in names for column in _span(name, columns) or [name]]


def indicator_classes(columns: Sequence[str], subheaders: Sequence[Subheader]) -> Indicators:
    """Under a header of two rows, the lower one names the classes."""
    headings = [_heading(name, subheaders) for name in columns]
    if len(set(headings)) < len(columns):
        headings = list(columns)
    return dict(zip(columns, headings, strict=True))


def indicators_to_labels(frame: pl.DataFrame, indicators: Indicators, source: str) -> pl.Series:
    """A list of classes for each row. It is null where no column has a mark, for or against."""
    answered = pl.repeat(False, frame.height, eager=True)
    rows, names = [], []
    for column, name in indicators.items():
        cells = _distinct(frame[column])
        if wrong := sorted(cell for cell in cells if not _is_mark(cell, name)):
            raise TamisError(
                f"{quoted([column])} of {source} has {quoted(wrong, 3)}, but with several label "
                "columns that do not share their values, each is one class. Fill them with 1 and "
                "0, or give one --label."
            )
        yes, no = _yes_and_no(cells, name)
        texts = as_text(frame[column])
        answered |= texts.is_in(yes + no).fill_null(False)
        rows.append(texts.is_in(yes).arg_true())
        names.append(pl.repeat(name, len(rows[-1]), dtype=pl.String, eager=True))
    lists = group_into_lists(pl.concat(names), pl.concat(rows), frame.height)
    return pl.select(label=pl.when(answered).then(lists)).to_series()


def find_yes_no_values(frame: pl.DataFrame, indicators: Indicators) -> list[Mark]:
    """What these columns most often say for yes, and for no."""
    cells = pl.concat(as_text(frame[name]) for name in indicators).drop_nulls()
    counts = cells.value_counts().sort("count", "cells", descending=True)
    yes, no = _yes_and_no(counts["cells"].to_list(), "")
    if all(frame[name].dtype == pl.Boolean for name in indicators):
        return [True, False]
    if not yes or all(frame[name].dtype.is_numeric() for name in indicators):
        return [1, 0]
    return [yes[0], no[0] if no else None]


def mostly_marks(cells: pl.Series) -> bool:
    """Whether cells of text say yes or no, apart from some slips."""
    cells = cells.drop_nulls()
    commonest = cells.value_counts(sort=True).head(_MOST_SPELLINGS).rows()
    return sum(count for cell, count in commonest if _is_mark(cell, "")) >= 0.8 * len(cells)


def _span(name: str, columns: Sequence[str]) -> Sequence[str]:
    """A column's own name may hold a colon too."""
    for colon in () if look_up(columns, name) else re.finditer(":", name):
        first, last = look_up(columns, name[: colon.start()]), look_up(columns, name[colon.end() :])
        if first is not None and last is not None:
            start, end = sorted((columns.index(first), columns.index(last)))
            return columns[start : end + 1]
    return []


def _heading(column: str, subheaders: Sequence[Subheader]) -> str:
    """Qualtrics heads a choice with `question - Selected Choice - choice`, above a row of ids."""
    cells = [one[column] for one in subheaders if one.get(column, "")[:1] not in ("", "{")]
    return cells[-1].rpartition(" - ")[2] if cells else column


def _distinct(column: pl.Series) -> list[str]:
    """Blanks and spreadsheet errors say nothing."""
    cells = as_text(column.rename("cells").unique()).drop_nulls()
    return cells.filter(~cells.str.contains(rf"^\s*$|{ERROR_PATTERN}")).to_list()


def _always_yes(column: pl.Series, name: str) -> bool:
    """Such a column, like `checked`, tells no rows apart."""
    yes, _ = _yes_and_no(_distinct(column), name)
    return bool(as_text(column).is_in(yes).fill_null(False).all())


def _yes_and_no(cells: Sequence[str], name: str) -> tuple[list[str], list[str]]:
    """Survey tools mark a choice with its own name."""
    yes = [cell for cell in cells if class_key(cell) in _YES or cell.strip() == name]
    return yes, [cell for cell in cells if class_key(cell) in _NO and cell not in yes]


def _is_mark(cell: str, name: str) -> bool:
    return class_key(cell) in _UNKNOWN or any(_yes_and_no([cell], name))
