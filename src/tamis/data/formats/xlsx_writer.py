"""Write an Excel workbook in which no text can become a formula, a link or markup.

A cell that came from a workbook gets back the type, the number format and the link that it had.
"""

import datetime
import math
import re
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice, repeat
from typing import Any, BinaryIO

import polars as pl
import xlsxwriter
from xlsxwriter.url import Url

from tamis.data.cells import as_text, cast_to_text
from tamis.data.origin import BUILT_IN, STYLE_SCHEMA, Styles, styles_of_columns
from tamis.errors import TamisError, quoted

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 1_048_576, 16_384, 32_767
MOST_LINKS = 65_530
_LONGEST_FORMULA_TEXT = 255
_LONGEST_SHEET_NAME = 31
_REMEDY = "Write a .csv or .parquet file instead."
# Excel keeps fifteen digits of a number, and its calendar is wrong before March 1900.
_LARGEST_EXACT = 10**15
_FIRST_YEAR = 1901
_TIME_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_DURATION = re.compile(r"(?:(-?\d+) days?, |PT)?(\d+)[:H](\d\d)[:M](\d\d(?:\.\d+)?)S?")
_Style = tuple[bool | None, str | None, str | None]
"""A cell's `typed`, `format` and `link`."""
_PLAIN: _Style = None, None, None


def write_workbook(
    frames: Iterable[pl.DataFrame],
    file: BinaryIO,
    styles: Styles | None = None,
    above: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> None:
    with tempfile.TemporaryDirectory(prefix="tamis-") as scratch:
        book = xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        styles = STYLE_SCHEMA.to_frame() if styles is None else styles
        target = _Sheet(book, _sheet_name(sheet or ""), styles, above or {})
        try:
            for frame in frames:
                target.add(cast_to_text(frame, _has_cell_type))
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            target.cells.row_data_fh.close()


class _Sheet:
    """A worksheet that is written from top to bottom."""

    def __init__(self, book: Any, name: str, styles: Styles, above: Mapping[str, str]) -> None:
        self.cells = book.add_worksheet(name)
        self._book, self._styles, self._above = book, styles, above
        self._header_rows = 2 if above else 1
        self._formats: dict[tuple[str | None, bool], Any] = {(None, False): None}
        self._written = self._links = 0

    def add(self, frame: pl.DataFrame) -> None:
        _check(frame, max(self._written, self._header_rows))
        if not self._written:
            self._start(frame)
        styles = zip(*(self._styles_of(name) for name in frame.columns), strict=False)
        for row, row_styles in zip(frame.iter_rows(), islice(styles, frame.height), strict=False):
            for place, (cell, style) in enumerate(zip(row, row_styles, strict=True)):
                if style is _PLAIN and type(cell) is str:
                    self._write_text(place, cell, None)
                elif cell is not None or style[2]:
                    self._write(place, cell, *style)
            self._written += 1

    def _start(self, frame: pl.DataFrame) -> None:
        styles = styles_of_columns(self._styles, frame.columns)
        self._columns = {name: part for (name,), part in styles.group_by("column")}
        bold = self._book.add_format({"bold": True})
        self.cells.freeze_panes(self._header_rows, 0)
        for place, name in enumerate(frame.columns):
            if name in self._above:
                self._write_text(place, self._above[name], bold)
        self._written = self._header_rows - 1
        for place, column in enumerate(frame):
            codes = self._columns.get(column.name, styles.clear())["format"]
            self.cells.set_column(place, place, _width(column, codes.drop_nulls().unique()))
            self._write_text(place, column.name, bold)
        self._written += 1

    def _styles_of(self, name: str) -> Iterable[_Style]:
        """Those of a column's cells, from the next row on, without end."""
        row = self._written - self._header_rows
        if name in self._columns:
            left = self._columns[name].filter(pl.col("row") >= row).sort("row")
            for at, typed, code, link in left.drop("column").iter_rows():
                if at >= row:
                    yield from repeat(_PLAIN, at - row)
                    yield typed, code, link
                    row = at + 1
        yield from repeat(_PLAIN)

    def _write(
        self, place: int, cell: Any, typed: bool | None, code: str | None, link: str | None
    ) -> None:
        if typed and isinstance(cell, str):
            cell = _value_of(cell)
        cell = link if cell is None else cell
        kind, cells, row = type(cell), self.cells, self._written
        style = self._format(code or _TIME_FORMATS.get(kind), linked=link is not None)
        if link is not None and self._links >= MOST_LINKS:
            if formula := _link_formula(link, cell):
                cells.write_formula(row, place, formula, style, cell)
                return
        elif link is not None:
            self._write_link(place, link)
        if kind is str:
            self._write_text(place, cell, style)
        elif kind is bool:
            cells.write_boolean(row, place, cell, style)
        elif kind in _TIME_FORMATS:
            if typed or getattr(cell, "year", _FIRST_YEAR) >= _FIRST_YEAR:
                cells.write_datetime(row, place, cell, style)
            else:
                cells.write_string(row, place, str(cell))
        elif math.isfinite(cell) if kind is float else typed or abs(cell) < _LARGEST_EXACT:
            cells.write_number(row, place, cell, style)
        else:
            cells.write_string(row, place, str(cell))

    def _write_text(self, place: int, text: str, style: Any) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter takes such a string for its own rich-text XML, and would not escape it.
            parts = [text[0], text[1], text[2:], *filter(None, [style])]
            self.cells.write_rich_string(self._written, place, *parts)
        else:
            self.cells.write_string(self._written, place, text, style)

    def _write_link(self, place: int, link: str) -> None:
        """The cell's value is written over the text that XlsxWriter gives a link."""
        if link.startswith("#"):
            link = f"internal:{link[1:]}"
        elif "://" not in link and not link.startswith("mailto:"):
            link = f"external:{link}"
        # Excel would not open a file with a link that XlsxWriter refuses.
        with suppress(ValueError, IndexError):
            self.cells.write_url(self._written, place, Url(link))
            self._links += 1

    def _format(self, code: str | None, *, linked: bool) -> Any:
        if (code, linked) not in self._formats:
            style = self._book.add_format({"underline": 1, "theme": 10} if linked else {})
            if code is not None:
                number = code.removeprefix(BUILT_IN)
                style.set_num_format(code if number == code else int(number))
            self._formats[code, linked] = style
        return self._formats[code, linked]


def _sheet_name(name: str) -> str:
    """OpenDocument allows names that Excel does not."""
    allowed = re.sub(r"[\[\]:*?/\\\x00-\x1f]", "_", name)
    return allowed[:_LONGEST_SHEET_NAME].strip("'") or "Sheet1"


def _has_cell_type(kind: pl.DataType) -> bool:
    native = kind.is_numeric() or kind == pl.Boolean or kind.is_temporal()
    return native and not getattr(kind, "time_zone", None)


def _value_of(text: str) -> Any:
    """The number, time or boolean that became this text, in a column that mixes types."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if found := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
        return datetime.timedelta(days, seconds, hours=hours, minutes=minutes)
    for parse in (float, datetime.date.fromisoformat, datetime.datetime.fromisoformat):
        with suppress(ValueError):
            value = parse(text)
            return text if getattr(value, "tzinfo", None) else value
    return text


def _link_formula(link: str, cell: Any) -> str | None:
    """A sheet holds only so many links, and has any more as formulas with two constants."""
    if type(cell) not in (str, int, float):
        return None
    shown = _constant(cell) if isinstance(cell, str) else cell
    return f"=HYPERLINK({_constant(link)},{shown})" if len(link + str(cell)) < 4_000 else None


def _constant(text: str) -> str:
    # Half the limit, since Excel counts an emoji as two characters.
    size = _LONGEST_FORMULA_TEXT if text.isascii() else _LONGEST_FORMULA_TEXT // 2
    parts = (text[at : at + size].replace('"', '""') for at in range(0, max(len(text), 1), size))
    return "&".join(f'"{part}"' for part in parts)


def _width(column: pl.Series, codes: Iterable[str]) -> int:
    """Excel shows a number that is too wide for its column as ####."""
    longest = max(map(len, ["", *as_text(column.head(200)).drop_nulls()]))
    longest = min(longest, 10) if column.dtype.is_float() else longest
    shown = [len(re.sub(r"\[\$-[^]]*\]|;.*|[\\\"]", "", code)) for code in codes]
    formatted = max(shown) + (8 if column.dtype.is_temporal() else longest) if shown else 0
    return min(max(len(column.name), longest, formatted) + 2, 60)


def _check(frame: pl.DataFrame, written: int) -> None:
    if frame.width > MOST_COLUMNS:
        raise TamisError(
            f"The output has {frame.width:,} columns, and Excel holds {MOST_COLUMNS:,}. {_REMEDY}"
        )
    if written + frame.height > MOST_ROWS:
        raise TamisError(
            f"The output has more than the {MOST_ROWS - 1:,} rows that Excel holds. {_REMEDY}"
        )
    for column in frame:
        cells = pl.Series([column.name])
        if column.dtype == pl.String:
            cells.append(column)
        # Excel counts UTF-16 units, of which an emoji takes two.
        sizes = cells.str.len_chars() + cells.str.count_matches(r"[\x{10000}-\x{10FFFF}]")
        for row in (sizes > LONGEST_CELL).arg_true()[:1]:
            raise TamisError(
                f"Row {written + row:,} of {quoted([column.name])} has {sizes[row]:,} characters, "
                f"and an Excel cell holds {LONGEST_CELL:,}. {_REMEDY}"
            )
