"""Excel and OpenDocument workbooks. Numbers and dates keep their type."""

import datetime
import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tamis.data.cells import value_as_text
from tamis.data.column_names import look_up, unnamed
from tamis.data.formats.workbook_styles import (
    SheetTable,
    is_open_document,
    merged_in_ods,
    sheet_origin,
)
from tamis.data.header import SAMPLE_ROWS, Header, find_header, name_columns
from tamis.data.limits import LARGEST_DOCUMENT, check_compression_ratio
from tamis.data.name_hints import split_name
from tamis.data.source import Source
from tamis.errors import SeveralSheets, TamisError, quoted

_Cells = list[list[Any]]
_COVER_NAMES = {"about", "cover", "info", "instructions", "intro", "notes", "read", "readme"}


def read_excel(source: Source) -> Iterator[pl.DataFrame]:
    source.spreadsheet = True
    with source.open(LARGEST_DOCUMENT) as file:
        content = io.BytesIO(source.whole(file))
    # The reader holds each entry to its stated size, and says what is wrong with what is no zip.
    size = 0
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):
        size = sum(entry.file_size for entry in zipfile.ZipFile(content).infolist())
    check_compression_ratio(content.getbuffer().nbytes, size, source.name)
    content.seek(0)
    try:
        sheet, cells = _choose_sheet(content.getvalue(), source)
    except CalamineError as error:
        if "Cell limit" in str(error):
            raise TamisError(
                f"{source.name} spans over 100 million cells. Delete those far from the table."
            ) from None
        raise TamisError(
            f"{source.name} cannot be opened as a workbook ({error}). If it is damaged or has a "
            "password, save a plain copy."
        ) from None
    header, head = _header(cells, source)
    names = name_columns(header, head[header.start :], source)
    body = cells[header.start :]
    while body and all(cell is None for cell in body[-1]):
        body.pop()
    columns = [_column([row[place] for row in body]) for place in range(len(cells[0]))]
    places = {
        names.get(place, unnamed(place)): place
        for place, column in enumerate(columns)
        if place in names or column.count()
    }
    frame = pl.DataFrame({name: columns[place] for name, place in places.items()})
    table = SheetTable(content.getvalue(), source.name, sheet, header.start, places, frame)
    source.origin = replace(sheet_origin(table, body), group_headers=source.origin.group_headers)
    yield frame


def _choose_sheet(content: bytes, source: Source) -> tuple[str, _Cells]:
    book, is_ods = CalamineWorkbook.from_filelike(io.BytesIO(content)), is_open_document(content)

    def cells(name: str) -> _Cells:
        sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
        grid: _Cells = sheet.to_python(
            skip_empty_area=False, preserve_errors=True, empty_as_none=True
        )
        merged = merged_in_ods(content, name, source.name) if is_ods else sheet.merged_cell_ranges
        # A cell merged down a column, such as one label beside several texts, holds for each row.
        for (top, left), (bottom, right) in merged if grid else ():
            for row in grid[top + 1 : bottom + 1] if left == right < len(grid[0]) else ():
                row[left] = grid[top][left]
        return grid

    if source.options.sheet is not None:
        found = look_up(book.sheet_names, source.options.sheet)
        if found is None:
            raise TamisError(
                f"{source.name} has no sheet {quoted([source.options.sheet])}. "
                f"Its sheets are {quoted(book.sheet_names)}."
            )
        return found, cells(found)
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    sheets = {name: grid for name in shown if (grid := cells(name))}
    if len(sheets) > 1:
        tables = {name: grid for name, grid in sheets.items() if not _is_cover(name, grid, source)}
        if len(tables) != 1:
            names = list(tables or sheets)
            longest = max(names, key=lambda name: len(sheets[name]))
            raise SeveralSheets(
                f"{source.name} has several sheets that could hold the data: "
                f'{quoted(names)}. Choose one with --sheet "{longest}".',
                names,
            )
        sheets = tables
        source.notes.append(f"Read the sheet {quoted(sheets)} of {source.name}.")
    return next(iter(sheets.items()), ("", []))


def _is_cover(name: str, cells: _Cells, source: Source) -> bool:
    """A line or two, or a few more in one column if the sheet's name says that it is a cover."""
    header, head = _header(cells, source)
    rows = sum(any(row) for row in head[header.start :])
    if not rows:
        return True
    if header.known or any(sum(map(bool, row)) > 1 for row in head):
        return False
    return sum(map(any, head)) <= (2 if _COVER_NAMES.isdisjoint(split_name(name)) else 11)


def _header(cells: _Cells, source: Source) -> tuple[Header, list[list[str]]]:
    head = [[_text(cell) or "" for cell in row] for row in cells[:SAMPLE_ROWS]]
    return find_header(head, source.options), head


def _text(cell: Any) -> str | None:
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.value if isinstance(cell, CellError) else value_as_text(cell) or None


def _column(cells: Sequence[Any]) -> pl.Series:
    """A column of one type keeps it. One that mixes types becomes text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(cells, dtype=pl.Float64, strict=False)
        whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    if kinds == {datetime.date, datetime.datetime}:
        return pl.Series(cells, dtype=pl.Datetime("us"), strict=False)
    if len(kinds) == 1 and kinds.isdisjoint({str, CellError}):
        return pl.Series(cells)
    return pl.Series(cells if kinds == {str} else list(map(_text, cells)), dtype=pl.String).replace(
        "", None
    )
