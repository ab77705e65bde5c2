"""Write an Excel workbook in which no text can become a formula, a link or markup.

A cell that came from a workbook gets back the type, the number format and the link that it had.
"""

import datetime
import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, repeat
from typing import Any, BinaryIO

import polars as pl
import xlsxwriter
from xlsxwriter.url import Url

from tamis.data.cells import as_text, cast_to_text
from tamis.data.origin import BUILT_IN_PREFIX, STYLE_SCHEMA, Styles, select_style_columns
from tamis.errors import TamisError, quoted

# Excel's limits.
MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
MAX_LINKS = 65_530
_MAX_FORMULA_STRING_LENGTH = 255
_MAX_LINK_FORMULA_TEXT = 4_000
_MAX_SHEET_NAME_LENGTH = 31
# Excel keeps fifteen digits of a number, and its calendar is wrong before March 1900.
_MAX_EXACT_NUMBER = 10**15
_FIRST_SAFE_YEAR = 1901

_MAX_COLUMN_WIDTH = 60
_MAX_FLOAT_WIDTH = 10
_ROWS_SAMPLED_FOR_WIDTH = 200
_REMEDY = "Write a .csv or .parquet file instead."
_TIME_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
# A duration as Python prints it, or as OpenDocument stores it.
_DURATION = re.compile(r"(?:(-?\d+) days?, |PT)?(\d+)[:H](\d\d)[:M](\d\d(?:\.\d+)?)S?")

_Style = tuple[bool | None, str | None, str | None]
"""A cell's `typed`, `format` and `link`, as in `STYLE_SCHEMA`."""
_NO_STYLE: _Style = None, None, None


def write_workbook(
    frames: Iterable[pl.DataFrame],
    file: BinaryIO,
    styles: Styles | None = None,
    group_headers: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> None:
    """Write frames to one sheet, named `sheet`. `group_headers` go above the header."""
    if styles is None:
        styles = STYLE_SCHEMA.to_frame()
    with tempfile.TemporaryDirectory(prefix="tamis-") as scratch:
        book = xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        writer = _SheetWriter(book, _clean_sheet_name(sheet or ""), styles, group_headers or {})
        try:
            for frame in frames:
                writer.append(cast_to_text(frame, _is_excel_type))
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            # It wraps the `OSError`.
            raise error.args[0] from None
        finally:
            # After a failure, XlsxWriter leaves its temporary file open.
            writer.sheet.row_data_fh.close()


class _SheetWriter:
    """Writes a worksheet from top to bottom."""

    def __init__(
        self, book: Any, name: str, styles: Styles, group_headers: Mapping[str, str]
    ) -> None:
        self.sheet = book.add_worksheet(name)
        self._book = book
        self._styles = styles
        self._group_headers = group_headers
        self._header_rows = 2 if group_headers else 1
        self._styles_by_column: dict[Any, Styles] = {}
        self._formats: dict[tuple[str | None, bool], Any] = {(None, False): None}
        self._row = 0
        self._link_count = 0

    def append(self, frame: pl.DataFrame) -> None:
        """Write a frame's rows, after the header if it is the first frame."""
        _check_limits(frame, max(self._row, self._header_rows))
        if self._row == 0:
            self._write_header(frame)
        styles = zip(*(self._iterate_styles(name) for name in frame.columns), strict=False)
        for cells, row_styles in zip(frame.iter_rows(), islice(styles, frame.height), strict=False):
            for column, (cell, style) in enumerate(zip(cells, row_styles, strict=True)):
                if style is _NO_STYLE and type(cell) is str:
                    self._write_text(column, cell, None)
                    continue
                was_typed, code, link = style
                if cell is not None or link:
                    self._write_cell(column, cell, was_typed, code, link)
            self._row += 1

    def _write_header(self, frame: pl.DataFrame) -> None:
        styles = select_style_columns(self._styles, frame.columns)
        self._styles_by_column = {name: part for (name,), part in styles.group_by("column")}
        bold = self._book.add_format({"bold": True})
        self.sheet.freeze_panes(self._header_rows, 0)
        for index, name in enumerate(frame.columns):
            if name in self._group_headers:
                self._write_text(index, self._group_headers[name], bold)
        self._row = self._header_rows - 1
        for index, column in enumerate(frame):
            codes = self._styles_by_column.get(column.name, styles.clear())["format"]
            self.sheet.set_column(
                index, index, _estimate_width(column, codes.drop_nulls().unique())
            )
            self._write_text(index, column.name, bold)
        self._row += 1

    def _iterate_styles(self, name: str) -> Iterator[_Style]:
        """Yield the style of each cell of a column, from the next row on, without end."""
        next_row = self._row - self._header_rows
        if name in self._styles_by_column:
            remaining = self._styles_by_column[name].filter(pl.col("row") >= next_row).sort("row")
            for row, was_typed, code, link in remaining.drop("column").iter_rows():
                if row >= next_row:
                    yield from repeat(_NO_STYLE, row - next_row)
                    yield was_typed, code, link
                    next_row = row + 1
        yield from repeat(_NO_STYLE)

    def _write_cell(
        self, column: int, value: Any, was_typed: bool | None, code: str | None, link: str | None
    ) -> None:
        if was_typed and isinstance(value, str):
            value = _restore_type(value)
        if value is None:
            value = link
        code = code or _TIME_FORMATS.get(type(value))
        cell_format = self._get_format(code, is_link=link is not None)
        if link is not None:
            if self._link_count < MAX_LINKS:
                self._write_link(column, link)
            elif formula := _make_link_formula(link, value):
                self.sheet.write_formula(self._row, column, formula, cell_format, value)
                return
        value_type = type(value)
        if value_type is str:
            self._write_text(column, value, cell_format)
        elif value_type is bool:
            self.sheet.write_boolean(self._row, column, value, cell_format)
        elif not _fits_excel(value, was_typed):
            self.sheet.write_string(self._row, column, str(value))
        elif value_type in _TIME_FORMATS:
            self.sheet.write_datetime(self._row, column, value, cell_format)
        else:
            self.sheet.write_number(self._row, column, value, cell_format)

    def _write_text(self, column: int, text: str, cell_format: Any) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter takes such a string for its own rich-text XML, and would not escape it.
            # Written as rich text in several fragments, it is escaped.
            fragments = [text[0], text[1], text[2:]]
            if cell_format:
                fragments.append(cell_format)
            self.sheet.write_rich_string(self._row, column, *fragments)
        else:
            self.sheet.write_string(self._row, column, text, cell_format)

    def _write_link(self, column: int, link: str) -> None:
        """Attach a link to a cell. The caller then overwrites the text that XlsxWriter gives it."""
        if link.startswith("#"):
            link = f"internal:{link[1:]}"
        elif "://" not in link and not link.startswith("mailto:"):
            link = f"external:{link}"
        # A link that XlsxWriter refuses is dropped: Excel would not open a file with it.
        with suppress(ValueError, IndexError):
            self.sheet.write_url(self._row, column, Url(link))
            self._link_count += 1

    def _get_format(self, code: str | None, *, is_link: bool) -> Any:
        """Return XlsxWriter's format for a number format code, creating each only once."""
        if (code, is_link) not in self._formats:
            cell_format = self._book.add_format({"underline": 1, "theme": 10} if is_link else {})
            if code is not None and code.startswith(BUILT_IN_PREFIX):
                cell_format.set_num_format(int(code.removeprefix(BUILT_IN_PREFIX)))
            elif code is not None:
                cell_format.set_num_format(code)
            self._formats[code, is_link] = cell_format
        return self._formats[code, is_link]


def _clean_sheet_name(name: str) -> str:
    """Make a sheet's name valid in Excel, which is stricter than OpenDocument."""
    allowed = re.sub(r"[\[\]:*?/\\\x00-\x1f]", "_", name)
    return allowed[:_MAX_SHEET_NAME_LENGTH].strip("'") or "Sheet1"


def _is_excel_type(dtype: pl.DataType) -> bool:
    is_native = dtype.is_numeric() or dtype == pl.Boolean or dtype.is_temporal()
    return is_native and not getattr(dtype, "time_zone", None)


def _fits_excel(value: Any, was_typed: bool | None) -> bool:
    """Return whether Excel can hold a number or a time exactly. One from a workbook always fits."""
    if type(value) is float:
        return math.isfinite(value)
    if was_typed:
        return True
    if type(value) in _TIME_FORMATS:
        return bool(getattr(value, "year", _FIRST_SAFE_YEAR) >= _FIRST_SAFE_YEAR)
    return bool(abs(value) < _MAX_EXACT_NUMBER)


def _restore_type(text: str) -> Any:
    """Recover the number, time or boolean that was read as this text, in a column of mixed type."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if match := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
        return datetime.timedelta(days, seconds, hours=hours, minutes=minutes)
    for parse in (float, datetime.date.fromisoformat, datetime.datetime.fromisoformat):
        with suppress(ValueError):
            value = parse(text)
            # Excel has no time zones.
            return text if getattr(value, "tzinfo", None) else value
    return text


def _make_link_formula(link: str, value: Any) -> str | None:
    """Return a HYPERLINK formula of two constants, for a link past the sheet's `MAX_LINKS`."""
    if type(value) not in (str, int, float) or len(link + str(value)) >= _MAX_LINK_FORMULA_TEXT:
        return None
    display = _quote_for_formula(value) if isinstance(value, str) else value
    return f"=HYPERLINK({_quote_for_formula(link)},{display})"


def _quote_for_formula(text: str) -> str:
    """Return a text as string constants that are short enough for a formula, joined with &."""
    # Half the limit is used outside ASCII, because Excel counts an emoji as two characters.
    size = _MAX_FORMULA_STRING_LENGTH if text.isascii() else _MAX_FORMULA_STRING_LENGTH // 2
    chunks = (text[start : start + size] for start in range(0, max(len(text), 1), size))
    return "&".join('"' + chunk.replace('"', '""') + '"' for chunk in chunks)


def _estimate_width(column: pl.Series, codes: Iterable[str]) -> int:
    """Return a width that fits a column's values. Excel shows a number that does not as ####."""
    texts = as_text(column.head(_ROWS_SAMPLED_FOR_WIDTH)).drop_nulls()
    value_width = max(map(len, texts), default=0)
    if column.dtype.is_float():
        value_width = min(value_width, _MAX_FLOAT_WIDTH)
    # A code's locale, its later sections and its quotes take no room.
    code_widths = [len(re.sub(r"\[\$-[^]]*\]|;.*|[\\\"]", "", code)) for code in codes]
    formatted_width = 0
    if code_widths:
        # The names of days and months are longer than their codes.
        formatted_width = max(code_widths) + (8 if column.dtype.is_temporal() else value_width)
    return min(max(len(column.name), value_width, formatted_width) + 2, _MAX_COLUMN_WIDTH)


def _check_limits(frame: pl.DataFrame, rows_above: int) -> None:
    if frame.width > MAX_COLUMNS:
        raise TamisError(
            f"The output has {frame.width:,} columns, and Excel holds {MAX_COLUMNS:,}. {_REMEDY}"
        )
    if rows_above + frame.height > MAX_ROWS:
        raise TamisError(
            f"The output has more than the {MAX_ROWS - 1:,} rows that Excel holds. {_REMEDY}"
        )
    for column in frame:
        texts = pl.Series([column.name])
        if column.dtype == pl.String:
            texts.append(column)
        # Excel counts UTF-16 units, of which an emoji takes two.
        lengths = texts.str.len_chars() + texts.str.count_matches(r"[\x{10000}-\x{10FFFF}]")
        too_long = (lengths > MAX_CELL_LENGTH).arg_true()
        if len(too_long):
            row = too_long[0]
            raise TamisError(
                f"Row {rows_above + row:,} of {quoted([column.name])} has {lengths[row]:,} "
                f"characters, and an Excel cell holds {MAX_CELL_LENGTH:,}. {_REMEDY}"
            )
