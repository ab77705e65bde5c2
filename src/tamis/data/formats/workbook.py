"""Write an Excel workbook in which no text can become a formula, a link or markup."""

import datetime
import math
import tempfile
from collections.abc import Iterable
from typing import Any, BinaryIO

import polars as pl
import xlsxwriter

from tamis.data.cells import as_text, with_text
from tamis.errors import TamisError, quoted

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 1_048_576, 16_384, 32_767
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


def write_workbook(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    with tempfile.TemporaryDirectory(prefix="tamis-") as scratch:
        book = xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        sheet = book.add_worksheet()
        formats = {
            kind: book.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()
        }
        written = 0
        try:
            for frame in frames:
                cells = with_text(frame, _has_cell_type)
                _check(cells, max(written, 1))
                if not written:
                    _start(sheet, cells, book.add_format({"bold": True}))
                    written = 1
                for row in cells.iter_rows():
                    for place, cell in enumerate(row):
                        if cell is not None:
                            _write(sheet, written, place, cell, formats)
                    written += 1
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.row_data_fh.close()


def _has_cell_type(kind: pl.DataType) -> bool:
    native = kind.is_numeric() or kind == pl.Boolean or kind.is_temporal()
    return native and not getattr(kind, "time_zone", None)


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


def _start(sheet: Any, frame: pl.DataFrame, bold: Any) -> None:
    sheet.freeze_panes(1, 0)
    for place, column in enumerate(frame):
        longest = max(map(len, [column.name, *as_text(column.head(200)).drop_nulls()]))
        widest = 12 if column.dtype.is_float() and len(column.name) < 11 else 60
        sheet.set_column(place, place, min(longest + 2, widest))
        _write_text(sheet, 0, place, column.name, bold)


def _write(sheet: Any, row: int, place: int, cell: Any, formats: dict[type, Any]) -> None:
    if isinstance(cell, str):
        _write_text(sheet, row, place, cell)
    elif isinstance(cell, bool):
        sheet.write_boolean(row, place, cell)
    elif type(cell) in formats and getattr(cell, "year", _FIRST_YEAR) >= _FIRST_YEAR:
        sheet.write_datetime(row, place, cell, formats[type(cell)])
    elif type(cell) not in formats and (
        math.isfinite(cell) if isinstance(cell, float) else abs(cell) < _LARGEST_EXACT
    ):
        sheet.write_number(row, place, cell)
    else:
        sheet.write_string(row, place, str(cell))


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any = None) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own rich-text XML, and would not escape it.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, place, text, style)
