"""Read the number formats and links of an .xls file."""

import io
import struct

import xlrd

from tamis.data.formats.sheet_styles import SheetSize, SheetStyles, join_link, list_cells
from tamis.data.origin import BUILT_IN_PREFIX

# Lower ids are those of Excel's built-in formats, and 0 is General.
_FIRST_CUSTOM_FORMAT_ID = 164


def read_styles(content: bytes, sheet_name: str, size: SheetSize) -> SheetStyles:
    """Read the number formats and links of one sheet. Raises `ValueError` for a damaged file."""
    try:
        book = xlrd.open_workbook(
            file_contents=content,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
            logfile=io.StringIO(),
        )
        sheet = book.sheet_by_name(sheet_name)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, struct.error, AssertionError) as error:
        raise ValueError(str(error) or "it is damaged") from None
    height, width = size
    codes = [_find_format_code(book, style.format_key) for style in book.xf_list]
    formats = [
        (row, column, code)
        for row in range(min(sheet.nrows, height))
        for column in range(min(sheet.row_len(row), width))
        if (code := codes[sheet.cell_xf_index(row, column)])
    ]
    links = []
    for hyperlink in sheet.hyperlink_list:
        target = hyperlink.url_or_path
        if isinstance(target, bytes):
            target = target.decode("cp1252", "replace")
        if link := join_link(target, hyperlink.textmark):
            first = hyperlink.frowx, hyperlink.fcolx
            last = hyperlink.lrowx, hyperlink.lcolx
            links += [(row, column, link) for row, column in list_cells(first, last, size)]
    return SheetStyles(formats, links)


def _find_format_code(book: xlrd.Book, format_id: int) -> str | None:
    if format_id < _FIRST_CUSTOM_FORMAT_ID:
        return f"{BUILT_IN_PREFIX}{format_id}" if format_id else None
    code: str | None = book.format_map[format_id].format_str
    return None if (code or "").lower() == "general" else code
