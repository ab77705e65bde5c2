"""Read the types, number formats and links of a sheet's cells. calamine reads only their values."""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import polars as pl
from python_calamine import CellError

from tamis.data.cells import as_text
from tamis.data.formats.sheet_styles import CellEntry, CellRange, CellTextGetter, SheetStyles
from tamis.data.origin import STYLE_SCHEMA, Origin, Styles
from tamis.errors import TamisError, first_line

_TEXT_TYPES = {str, CellError, type(None)}
_ZIP_MAGIC = b"PK"


@dataclass(frozen=True)
class SheetTable:
    """A table, and where in a workbook it was read."""

    content: bytes
    """The whole workbook file."""
    file_name: str
    sheet_name: str
    first_row: int
    """The index in the sheet of the frame's first row."""
    column_indices: dict[str, int]
    """The index in the sheet of each of the frame's columns."""
    frame: pl.DataFrame


def make_sheet_origin(table: SheetTable, body: Sequence[Sequence[Any]]) -> Origin:
    """Return an origin that reads the table's styles on demand. `body` has its original cells."""
    typed_masks = {}
    for name, index in table.column_indices.items():
        if table.frame.schema[name] == pl.String:
            types = list(map(type, map(itemgetter(index), body)))
            if not _TEXT_TYPES.issuperset(types):
                typed_masks[name] = pl.Series([cell_type not in _TEXT_TYPES for cell_type in types])
    return Origin(readers=(partial(_read_styles, table, typed_masks),), sheet=table.sheet_name)


def is_open_document(content: bytes) -> bool:
    """Return whether a workbook that calamine has opened is an .ods file."""
    if not content.startswith(_ZIP_MAGIC):
        return False
    return "content.xml" in zipfile.ZipFile(io.BytesIO(content)).namelist()


def read_ods_merged_ranges(content: bytes, sheet_name: str, file_name: str) -> list[CellRange]:
    """Return the merged cells of an .ods sheet. calamine reads them only in other formats."""
    from tamis.data.formats import ods_styles

    with _report_damage(file_name):
        return ods_styles.read_merged_ranges(zipfile.ZipFile(io.BytesIO(content)), sheet_name)


def _read_styles(table: SheetTable, typed_masks: dict[str, pl.Series]) -> Styles:
    """Build the styles table. `typed_masks` marks the non-text cells of columns of mixed type."""
    sheet_styles = _read_sheet_styles(table)
    formats = _group_by_column(sheet_styles.formats, table)
    links = _group_by_column(sheet_styles.links, table)
    parts = [STYLE_SCHEMA.to_frame()]
    for name, index in table.column_indices.items():
        values = table.frame[name].rename("values")
        cells = pl.select(
            row=pl.int_range(len(values)),
            column=pl.lit(name),
            typed=typed_masks.get(name, values.dtype != pl.String),
            format=formats.get(index, pl.lit(None, pl.String)),
            link=links.get(index, pl.lit(None, pl.String)),
        )
        if values.dtype == pl.String and index in formats:
            # calamine leaves a duration of a day or more in an .ods file as text.
            is_duration = values.str.contains(r"^PT\d+H") & cells["format"].str.starts_with("[h")
            cells = cells.with_columns(typed=cells["typed"] | is_duration.fill_null(False))
        is_formatted = values.is_not_null() & (cells["typed"] | cells["format"].is_not_null())
        parts.append(cells.filter(is_formatted | cells["link"].is_not_null()))
    return pl.concat(parts)


def _group_by_column(entries: Iterable[CellEntry], table: SheetTable) -> dict[int, pl.Series]:
    """For each column of the sheet that has entries, return a value or null for each table row."""
    height = table.frame.height
    columns: dict[int, list[str | None]] = {}
    for sheet_row, column, value in entries:
        row = sheet_row - table.first_row
        if 0 <= row < height:
            if column not in columns:
                columns[column] = [None] * height
            columns[column][row] = value
    return {column: pl.Series(values, dtype=pl.String) for column, values in columns.items()}


def _read_sheet_styles(table: SheetTable) -> SheetStyles:
    height = table.first_row + table.frame.height
    width = max(table.column_indices.values(), default=0) + 1
    size = height, width
    with _report_damage(table.file_name):
        if not table.content.startswith(_ZIP_MAGIC):
            from tamis.data.formats import xls_styles

            return xls_styles.read_styles(table.content, table.sheet_name, size)
        from tamis.data.formats import ods_styles, xlsx_styles

        package = zipfile.ZipFile(io.BytesIO(table.content))
        if is_open_document(table.content):
            return ods_styles.read_styles(package, table.sheet_name, size)
        return xlsx_styles.read_styles(package, table.sheet_name, size, _make_text_getter(table))


@contextmanager
def _report_damage(file_name: str) -> Iterator[None]:
    """Turn the errors that a damaged workbook causes into a `TamisError`."""
    try:
        yield
    # lxml's errors are subclasses of `SyntaxError`.
    except (SyntaxError, zipfile.BadZipFile, zlib.error, LookupError, ValueError) as error:
        raise TamisError(
            f"The formats and links of {file_name} cannot be read ({first_line(error)}). "
            "Open it in a spreadsheet program, and save a copy."
        ) from None


def _make_text_getter(table: SheetTable) -> CellTextGetter:
    names = {index: name for name, index in table.column_indices.items()}
    texts: dict[int, list[str]] = {}

    def get_text(sheet_row: int, column: int) -> str | None:
        row = sheet_row - table.first_row
        if column not in names or not 0 <= row < table.frame.height:
            return None
        if column not in texts:
            texts[column] = as_text(table.frame[names[column]]).fill_null("").to_list()
        return texts[column][row]

    return get_text
