"""Number formats and links in an .xls file."""

import io
import struct

import xlrd

from tamis.data.formats.sheet_styles import Marks, Place, link_to, places_between
from tamis.data.origin import BUILT_IN

_FIRST_OWN_FORMAT = 164


def read_marks(content: bytes, sheet_name: str, size: Place) -> Marks:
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
    codes = [_code(book, style.format_key) for style in book.xf_list]
    formats = [
        (row, place, code)
        for row in range(min(sheet.nrows, size[0]))
        for place in range(min(sheet.row_len(row), size[1]))
        if (code := codes[sheet.cell_xf_index(row, place)])
    ]
    links = []
    for one in sheet.hyperlink_list:
        target = one.url_or_path
        target = target.decode("cp1252", "replace") if isinstance(target, bytes) else target
        places = places_between((one.frowx, one.fcolx), (one.lrowx, one.lcolx), size)
        if link := link_to(target, one.textmark):
            links += [(*place, link) for place in places]
    return Marks(formats, links)


def _code(book: xlrd.Book, number: int) -> str | None:
    if number < _FIRST_OWN_FORMAT:
        return f"{BUILT_IN}{number}" if number else None
    code: str | None = book.format_map[number].format_str
    return None if (code or "").lower() == "general" else code
