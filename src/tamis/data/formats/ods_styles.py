"""Read the number formats and links of an .ods file (OpenDocument 1.3, part 3).

OpenDocument describes a number format in XML, which is translated to Excel's format code.
"""

import re
import zipfile
from collections.abc import Iterator
from functools import cache
from typing import Any

from lxml import etree

from tamis.data.formats.sheet_styles import (
    CellEntry,
    CellPosition,
    CellRange,
    SheetSize,
    SheetStyles,
    list_cells,
)

_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}"
_TABLE = _NAMESPACE % "table"
_STYLE = _NAMESPACE % "style"
_NUMBER = _NAMESPACE % "datastyle"
_LINK_TAG = _NAMESPACE % "text" + "a"
_HREF = "{http://www.w3.org/1999/xlink}href"
_HYPERLINK_FORMULA = re.compile(r'(?:\w+:)?=HYPERLINK\("((?:[^"]|"")+)"\s*[;)]')
# Excel's short and long code for each part of a date or a time, and for the cell's text.
_FIELD_CODES = {
    "day": ("d", "dd"),
    "day-of-week": ("ddd", "dddd"),
    "month": ("m", "mm"),
    "year": ("yy", "yyyy"),
    "hours": ("h", "hh"),
    "minutes": ("m", "mm"),
    "seconds": ("s", "ss"),
    "am-pm": ("AM/PM", "AM/PM"),
    "text-content": ("@", "@"),
}
_COLOUR_CODES = {"#ff0000": "[Red]", "#0000ff": "[Blue]", "#00ff00": "[Green]"}
# These caps keep a hostile file from asking for a huge format code.
_MAX_DECIMAL_PLACES = 30
_MAX_INTEGER_DIGITS = 100
_MAX_EXPONENT_DIGITS = 9


def read_styles(package: zipfile.ZipFile, sheet_name: str, size: SheetSize) -> SheetStyles:
    """Read the number formats and links of one sheet."""
    scanner = _scan_sheet(package, sheet_name, size)
    return SheetStyles(scanner.formats, scanner.links)


def read_merged_ranges(package: zipfile.ZipFile, sheet_name: str) -> list[CellRange]:
    """Read the merged cells of one sheet that span several rows."""
    if b"rows-spanned" not in package.read("content.xml"):
        return []
    return _scan_sheet(package, sheet_name, (0, 0)).merged_ranges


class _SheetScanner:
    """Collects formats, links and merged cells from a sheet's columns and rows, in order."""

    def __init__(self, styles: dict[str, Any], size: SheetSize) -> None:
        self.formats: list[CellEntry] = []
        self.links: list[CellEntry] = []
        self.merged_ranges: list[CellRange] = []
        self._size = size
        self._row = 0
        self._column_styles: list[str | None] = []
        self._find_code = cache(lambda style_name: _find_format_code(styles, style_name))

    def add_column(self, element: Any) -> None:
        count = min(_count_repeats(element, "columns"), self._size[1])
        self._column_styles += [element.get(f"{_TABLE}default-cell-style-name")] * count

    def add_row(self, element: Any) -> None:
        row_style = element.get(f"{_TABLE}default-cell-style-name")
        last_row = self._row + _count_repeats(element, "rows") - 1
        column = 0
        for cell in element:
            repeats = _count_repeats(cell, "columns")
            extra_rows = int(cell.get(f"{_TABLE}number-rows-spanned", 1)) - 1
            extra_columns = int(cell.get(f"{_TABLE}number-columns-spanned", 1)) - 1
            first = self._row, column
            if extra_rows:
                self.merged_ranges.append((first, (self._row + extra_rows, column + extra_columns)))
            # A cell without child elements is empty.
            if len(cell):
                last = last_row + extra_rows, column + repeats - 1
                style = cell.get(f"{_TABLE}style-name") or row_style
                self._add_cells(list_cells(first, last, self._size), style, _find_link(cell))
            column += repeats
        self._row = last_row + 1

    def _add_cells(self, cells: list[CellPosition], style: str | None, link: str | None) -> None:
        column_styles = self._column_styles
        for row, column in cells:
            column_style = column_styles[column] if column < len(column_styles) else None
            if code := self._find_code(style or column_style):
                self.formats.append((row, column, code))
            if link:
                self.links.append((row, column, link))


def _scan_sheet(package: zipfile.ZipFile, sheet_name: str, size: SheetSize) -> _SheetScanner:
    # The scanner shares this dict, so it also sees the styles that content.xml adds below.
    styles: dict[str, Any] = {}
    if "styles.xml" in package.namelist():
        styles |= _index_styles(etree.fromstring(package.read("styles.xml")))
    scanner = _SheetScanner(styles, size)
    tags = "{*}automatic-styles", f"{_TABLE}table-column", f"{_TABLE}table-row"
    with package.open("content.xml") as content:
        for _, element in etree.iterparse(content, tag=tags, huge_tree=True):
            table = next(element.iterancestors(f"{_TABLE}table"), None)
            if table is None:
                styles |= _index_styles(element)
                continue
            if table.get(f"{_TABLE}name") == sheet_name:
                if element.tag.endswith("column"):
                    scanner.add_column(element)
                else:
                    scanner.add_row(element)
            element.clear()
    return scanner


def _count_repeats(element: Any, axis: str) -> int:
    return int(element.get(f"{_TABLE}number-{axis}-repeated", 1))


def _find_link(cell: Any) -> str | None:
    link = next(cell.iter(_LINK_TAG), None)
    if link is not None:
        # A relative path starts inside the file, as if the file were a folder.
        return str(link.get(_HREF, "")).removeprefix("../")
    match = _HYPERLINK_FORMULA.match(cell.get(f"{_TABLE}formula", ""))
    return match[1].replace('""', '"') if match else None


def _index_styles(root: Any) -> dict[str, Any]:
    """Return the cell styles and number styles under `root`, by name."""
    styles = root.iter(f"{_STYLE}style", f"{_NUMBER}*")
    return {style.get(f"{_STYLE}name"): style for style in styles if style.get(f"{_STYLE}name")}


def _find_format_code(styles: dict[str, Any], name: str | None) -> str | None:
    """Return the format code of a cell style, which may inherit it from a parent style."""
    visited = set()
    while name in styles and name not in visited:
        visited.add(name)
        number_style = styles[name].get(f"{_STYLE}data-style-name")
        if number_style in styles:
            code = ";".join(_translate_sections(styles, styles[number_style]))
            return None if code in ("", "General") else code
        name = styles[name].get(f"{_STYLE}parent-style-name")
    return None


def _translate_sections(styles: dict[str, Any], style: Any) -> Iterator[str]:
    """Yield a section of the format code for each condition of a style, and then the default."""
    for case in style.iterfind(f"{_STYLE}map"):
        condition = case.get(f"{_STYLE}condition", "").removeprefix("value()")
        # Excel needs no conditions for its usual order: positive, negative, zero and text.
        prefix = "" if condition in (">=0", ">0", "<0", "=0") else f"[{condition}]"
        applied_style = case.get(f"{_STYLE}apply-style-name")
        if applied_style in styles:
            yield prefix + _translate_section(styles[applied_style])
    yield _translate_section(style)


def _translate_section(style: Any) -> str:
    is_percentage = style.tag.endswith("percentage-style")
    parts = style.iterchildren("{*}*")
    code = "".join(_translate_part(part, is_percentage=is_percentage) for part in parts)
    if style.get(f"{_NUMBER}truncate-on-overflow") == "false":
        # An elapsed time, whose first unit does not wrap around: [h]:mm.
        return re.sub(r"^([hms]+)", r"[\1]", code)
    return code


def _translate_part(element: Any, *, is_percentage: bool) -> str:
    name = etree.QName(element).localname
    attributes = {etree.QName(key).localname: value for key, value in element.items()}
    decimals = _decimals_code(attributes)
    digits = "0" * min(int(attributes.get("min-integer-digits", 0)), _MAX_INTEGER_DIGITS)
    if name in _FIELD_CODES:
        short_code, long_code = _FIELD_CODES[name]
        code = long_code if attributes.get("style") == "long" else short_code
        # A month's name is mmm or mmmm.
        prefix = "mm" if attributes.get("textual") == "true" else ""
        return prefix + code + decimals
    if name == "number":
        if attributes.get("grouping") == "true":
            digits = digits.rjust(4, "#")
            return f"{digits[:-3]},{digits[-3:]}{decimals}"
        is_general = digits == "0" and "decimal-places" not in attributes
        return "General" if is_general else (digits or "#") + decimals
    if name == "scientific-number":
        exponent = "0" * min(int(attributes.get("min-exponent-digits", 2)), _MAX_EXPONENT_DIGITS)
        return f"{digits or '#'}{decimals}E+{exponent}"
    if name == "fraction":
        placeholders = "?" * len(attributes.get("max-denominator-value", "9"))
        return f"# {placeholders}/{attributes.get('denominator-value', placeholders)}"
    if name in ("text", "currency-symbol"):
        text = element.text or ""
        # The sign of a percentage must stay outside quotes, where it scales the number.
        return "%".join(map(_quote_text, text.split("%"))) if is_percentage else _quote_text(text)
    return _COLOUR_CODES.get(attributes.get("color", ""), "")


def _decimals_code(attributes: dict[str, str]) -> str:
    """Return a code such as `.0##`, with 0 for each required decimal and # for each optional."""
    places = min(int(attributes.get("decimal-places", 0)), _MAX_DECIMAL_PLACES)
    required = min(int(attributes.get("min-decimal-places", places)), places)
    return ("." + "0" * required).ljust(places + 1, "#") if places else ""


def _quote_text(text: str) -> str:
    """Quote literal text for a format code, unless Excel shows all its characters as they are."""
    return text if set(text) <= set(" -/:()$+") else '"' + text.replace('"', '"\\""') + '"'
