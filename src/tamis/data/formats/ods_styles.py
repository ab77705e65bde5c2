"""Number formats and links in an .ods file (OpenDocument 1.3, part 3), in Excel's terms."""

import re
import zipfile
from collections.abc import Iterator
from functools import cache
from typing import Any

from lxml import etree

from tamis.data.formats.sheet_styles import Marks, Place, places_between

_SPACE = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}"
_TABLE, _STYLE, _NUMBER = (_SPACE % name for name in ("table", "style", "datastyle"))
_LINK, _TARGET = _SPACE % "text" + "a", "{http://www.w3.org/1999/xlink}href"
_HYPERLINK = re.compile(r'(?:\w+:)?=HYPERLINK\("((?:[^"]|"")+)"\s*[;)]')
# The short and the long form of each part of a date.
_PARTS = {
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
_AXES = "rows", "columns"
_COLOURS = {"#ff0000": "[Red]", "#0000ff": "[Blue]", "#00ff00": "[Green]"}


def read_marks(package: zipfile.ZipFile, sheet_name: str, size: Place) -> Marks:
    sheet = _read_sheet(package, sheet_name, size)
    return Marks(sheet.formats, sheet.links)


def merged_ranges(package: zipfile.ZipFile, sheet_name: str) -> list[tuple[Place, Place]]:
    if b"rows-spanned" not in package.read("content.xml"):
        return []
    return _read_sheet(package, sheet_name, (0, 0)).merged


def _read_sheet(package: zipfile.ZipFile, sheet_name: str, size: Place) -> "_Sheet":
    styles: dict[str, Any] = {}
    if "styles.xml" in package.namelist():
        styles |= _named(etree.fromstring(package.read("styles.xml")))
    sheet = _Sheet(styles, size)
    tags = "{*}automatic-styles", f"{_TABLE}table-column", f"{_TABLE}table-row"
    with package.open("content.xml") as content:
        for _, element in etree.iterparse(content, tag=tags, huge_tree=True):
            table = next(element.iterancestors(f"{_TABLE}table"), None)
            if table is None:
                styles |= _named(element)
                continue
            if table.get(f"{_TABLE}name") == sheet_name:
                sheet.add(element)
            element.clear()
    return sheet


class _Sheet:
    """The formats and links that the rows of a sheet have shown so far."""

    def __init__(self, styles: dict[str, Any], size: Place) -> None:
        self.formats: list[tuple[int, int, str]] = []
        self.links: list[tuple[int, int, str]] = []
        self.merged: list[tuple[Place, Place]] = []
        self._size, self._row = size, 0
        self._defaults: list[str | None] = []
        self._code = cache(lambda name: _cell_code(styles, name))

    def add(self, element: Any) -> None:
        default = element.get(f"{_TABLE}default-cell-style-name")
        if element.tag.endswith("column"):
            self._defaults += [default] * min(_repeats(element, "columns"), self._size[1])
            return
        last, place = self._row + _repeats(element, "rows") - 1, 0
        for cell in element:
            width = _repeats(cell, "columns")
            down, across = (int(cell.get(f"{_TABLE}number-{x}-spanned", 1)) - 1 for x in _AXES)
            if down:
                self.merged.append(((self._row, place), (self._row + down, place + across)))
            if len(cell):
                style, link = cell.get(f"{_TABLE}style-name") or default, _link_in(cell)
                for at in places_between(
                    (self._row, place), (last + down, place + width - 1), self._size
                ):
                    column_style = self._defaults[at[1]] if at[1] < len(self._defaults) else None
                    if code := self._code(style or column_style):
                        self.formats.append((*at, code))
                    if link:
                        self.links.append((*at, link))
            place += width
        self._row = last + 1


def _repeats(element: Any, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}-repeated", 1))


def _link_in(cell: Any) -> str | None:
    if (link := next(cell.iter(_LINK), None)) is not None:
        # A relative path starts inside the file, as if that were a folder.
        return str(link.get(_TARGET, "")).removeprefix("../")
    found = _HYPERLINK.match(cell.get(f"{_TABLE}formula", ""))
    return found[1].replace('""', '"') if found else None


def _named(root: Any) -> dict[str, Any]:
    """The styles of cells and of numbers, by name."""
    found = root.iter(f"{_STYLE}style", f"{_NUMBER}*")
    return {one.get(f"{_STYLE}name"): one for one in found if one.get(f"{_STYLE}name")}


def _cell_code(styles: dict[str, Any], name: str | None) -> str | None:
    """A cell's style may have its number format from a parent."""
    seen = set()
    while name in styles and name not in seen:
        seen.add(name)
        if (number_style := styles[name].get(f"{_STYLE}data-style-name")) in styles:
            code = ";".join(_sections(styles, styles[number_style]))
            return None if code in ("", "General") else code
        name = styles[name].get(f"{_STYLE}parent-style-name")
    return None


def _sections(styles: dict[str, Any], style: Any) -> Iterator[str]:
    """Excel needs no conditions for the usual order: positive, negative, zero and text."""
    for case in style.iterfind(f"{_STYLE}map"):
        condition = case.get(f"{_STYLE}condition", "").removeprefix("value()")
        prefix = "" if condition in (">=0", ">0", "<0", "=0") else f"[{condition}]"
        if (applied := case.get(f"{_STYLE}apply-style-name")) in styles:
            yield prefix + _section(styles[applied])
    yield _section(style)


def _section(style: Any) -> str:
    is_percentage = style.tag.endswith("percentage-style")
    code = "".join(_part(one, is_percentage=is_percentage) for one in style.iterchildren("{*}*"))
    if style.get(f"{_NUMBER}truncate-on-overflow") == "false":
        return re.sub(r"^([hms]+)", r"[\1]", code)
    return code


def _part(element: Any, *, is_percentage: bool) -> str:
    name, text = etree.QName(element).localname, element.text or ""
    given = {etree.QName(key).localname: value for key, value in element.items()}
    places = min(int(given.get("decimal-places", 0)), 30)
    needed = min(int(given.get("min-decimal-places", places)), places)
    decimals = ("." + "0" * needed).ljust(places + 1, "#") if places else ""
    digits = "0" * min(int(given.get("min-integer-digits", 0)), 100)
    if name in _PARTS:
        code = _PARTS[name][given.get("style") == "long"]
        return ("mm" if given.get("textual") == "true" else "") + code + decimals
    if name == "number":
        if given.get("grouping") == "true":
            digits = digits.rjust(4, "#")
            return f"{digits[:-3]},{digits[-3:]}{decimals}"
        is_general = digits == "0" and "decimal-places" not in given
        return "General" if is_general else (digits or "#") + decimals
    if name == "scientific-number":
        return (
            f"{digits or '#'}{decimals}E+{'0' * min(int(given.get('min-exponent-digits', 2)), 9)}"
        )
    if name == "fraction":
        marks = "?" * len(given.get("max-denominator-value", "9"))
        return f"# {marks}/{given.get('denominator-value', marks)}"
    if name in ("text", "currency-symbol"):
        return "%".join(map(_literal, text.split("%"))) if is_percentage else _literal(text)
    return _COLOURS.get(given.get("color", ""), "")


def _literal(text: str) -> str:
    return text if set(text) <= set(" -/:()$+") else '"' + text.replace('"', '"\\""') + '"'
