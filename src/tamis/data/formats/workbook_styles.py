"""The types, number formats and links of a sheet's cells. calamine reads only their values."""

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
from tamis.data.formats.sheet_styles import CellText, Marks, Place
from tamis.data.origin import STYLE_SCHEMA, Origin, Styles
from tamis.errors import TamisError, first_line

_UNTYPED = {str, CellError, type(None)}


@dataclass(frozen=True)
class SheetTable:
    """A table, and where in a workbook it was read."""

    content: bytes
    file_name: str
    sheet_name: str
    first_row: int
    places: dict[str, int]
    """The column of the sheet for each column of the frame."""
    frame: pl.DataFrame


def sheet_origin(table: SheetTable, body: Sequence[Sequence[Any]]) -> Origin:
    """`body` has the cells from which the frame was made."""
    mixed = {}
    for name, place in table.places.items():
        if table.frame.schema[name] == pl.String:
            kinds = list(map(type, map(itemgetter(place), body)))
            if not _UNTYPED.issuperset(kinds):
                mixed[name] = pl.Series([kind not in _UNTYPED for kind in kinds])
    return Origin(readers=(partial(_read_styles, table, mixed),), sheet=table.sheet_name)


def is_open_document(content: bytes) -> bool:
    """For a file that calamine has opened as a workbook."""
    if not content.startswith(b"PK"):
        return False
    return "content.xml" in zipfile.ZipFile(io.BytesIO(content)).namelist()


def merged_in_ods(content: bytes, sheet_name: str, file_name: str) -> list[tuple[Place, Place]]:
    """The first and last place of each merged cell, which calamine reads in other formats."""
    from tamis.data.formats import ods_styles

    with _explained(file_name):
        return ods_styles.merged_ranges(zipfile.ZipFile(io.BytesIO(content)), sheet_name)


def _read_styles(table: SheetTable, mixed: dict[str, pl.Series]) -> Styles:
    """`mixed` says which cells were not text, in the columns that became text."""
    marks = _read_marks(table)
    formats = _by_column(marks.formats, table)
    links = _by_column(marks.links, table)
    columns = [STYLE_SCHEMA.to_frame()]
    for name, place in table.places.items():
        values = table.frame[name].rename("values")
        cells = pl.select(
            row=pl.int_range(len(values)),
            column=pl.lit(name),
            typed=mixed.get(name, values.dtype != pl.String),
            format=formats.get(place, pl.lit(None, pl.String)),
            link=links.get(place, pl.lit(None, pl.String)),
        )
        if values.dtype == pl.String and place in formats:
            # calamine leaves a duration of a day or more in an .ods file as text.
            lasts = values.str.contains(r"^PT\d+H") & cells["format"].str.starts_with("[h")
            cells = cells.with_columns(typed=cells["typed"] | lasts.fill_null(False))
        shown = values.is_not_null() & (cells["typed"] | cells["format"].is_not_null())
        columns.append(cells.filter(shown | cells["link"].is_not_null()))
    return pl.concat(columns)


def _by_column(marks: Iterable[tuple[int, int, str]], table: SheetTable) -> dict[int, pl.Series]:
    """For each column of the sheet that has marks, the mark of each row of the table."""
    height, start = table.frame.height, table.first_row
    columns: dict[int, list[str | None]] = {}
    for row, place, text in marks:
        if 0 <= row - start < height:
            if place not in columns:
                columns[place] = [None] * height
            columns[place][row - start] = text
    return {place: pl.Series(texts, dtype=pl.String) for place, texts in columns.items()}


def _read_marks(table: SheetTable) -> Marks:
    size = table.first_row + table.frame.height, max(table.places.values(), default=0) + 1
    with _explained(table.file_name):
        if not table.content.startswith(b"PK"):
            from tamis.data.formats import xls_styles

            return xls_styles.read_marks(table.content, table.sheet_name, size)
        from tamis.data.formats import ods_styles, xlsx_styles

        package = zipfile.ZipFile(io.BytesIO(table.content))
        if is_open_document(table.content):
            return ods_styles.read_marks(package, table.sheet_name, size)
        return xlsx_styles.read_marks(package, table.sheet_name, size, _cell_text(table))


@contextmanager
def _explained(file_name: str) -> Iterator[None]:
    """lxml's errors are `SyntaxError`s."""
    try:
        yield
    except (SyntaxError, zipfile.BadZipFile, zlib.error, LookupError, ValueError) as error:
        raise TamisError(
            f"The formats and links of {file_name} cannot be read ({first_line(error)}). "
            "Open it in a spreadsheet program, and save a copy."
        ) from None


def _cell_text(table: SheetTable) -> CellText:
    names = {place: name for name, place in table.places.items()}
    columns: dict[int, list[str]] = {}

    def text(row: int, place: int) -> str | None:
        if place not in names or not 0 <= row - table.first_row < table.frame.height:
            return None
        if place not in columns:
            columns[place] = as_text(table.frame[names[place]]).fill_null("").to_list()
        return columns[place][row - table.first_row]

    return text
