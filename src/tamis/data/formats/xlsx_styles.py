"""Read the number formats and links of an .xlsx file (ECMA-376, part 1).

openpyxl reads these too, but builds an object for every cell, which is many times slower.

The standard calls the ZIP file a package and each file in it a part. Parts refer to each other
through relationships.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from lxml import etree
from xlsxwriter.utility import xl_cell_to_rowcol

from tamis.data.formats.sheet_styles import (
    CellEntry,
    CellPosition,
    CellTextGetter,
    SheetSize,
    SheetStyles,
    join_link,
    list_cells,
)
from tamis.data.origin import BUILT_IN_PREFIX

_DIGITS = "0123456789"
# A quoted string or a cell reference.
_OPERAND = r'"(?:[^"]|"")*"|\$?[A-Z]{1,3}\$?\d+'
# A HYPERLINK whose address is operands that are joined with CONCATENATE or with &.
_HYPERLINK_FORMULA = re.compile(
    r"\s*HYPERLINK\(\s*"
    rf"(?:(?:_xlfn\.)?CONCAT(?:ENATE)?\((?P<arguments>(?:\s*(?:{_OPERAND})\s*[,&]?)+)\)"
    rf"|(?P<expression>(?:\s*(?:{_OPERAND})\s*&?)+))\s*[,)]",
    re.IGNORECASE,
)


class _Relationship(NamedTuple):
    type: str
    target: str


def read_styles(
    package: zipfile.ZipFile, sheet_name: str, size: SheetSize, get_text: CellTextGetter
) -> SheetStyles:
    """Read the number formats and links of one sheet. An .xlsb file gives none: it is not XML."""
    book_part = _find_related_part(package, "", "officeDocument")
    if book_part is None or not book_part.endswith(".xml"):
        return SheetStyles()
    sheet_part = _find_sheet_part(package, book_part, sheet_name)
    codes = _read_format_codes(package, book_part)
    content = _read_part(package, sheet_part)
    has_link_formulas = b"HYPERLINK(" in content or b"hyperlink(" in content
    if not (codes or has_link_formulas or b"hyperlink" in content):
        return SheetStyles()
    scanner = _SheetScanner(codes, get_text, has_link_formulas=has_link_formulas)
    relationships = _read_relationships(package, sheet_part)
    tags = "{*}row", "{*}hyperlink", "{*}mergeCell"
    for _, element in etree.iterparse(io.BytesIO(content), tag=tags, huge_tree=True):
        if element.tag.endswith("row"):
            scanner.add_row(element)
        elif element.tag.endswith("mergeCell"):
            scanner.add_merged_range(_parse_range(element.get("ref", ""), size))
        elif link := _resolve_hyperlink(element, relationships):
            scanner.add_link(_parse_range(element.get("ref", ""), size), link)
        element.clear()
    return scanner.styles()


class _SheetScanner:
    """Collects formats and links from the elements of a sheet, in order."""

    def __init__(
        self, codes: dict[str, str], get_text: CellTextGetter, *, has_link_formulas: bool
    ) -> None:
        self._codes = codes
        self._get_text = get_text
        self._has_link_formulas = has_link_formulas
        self._row = -1
        self._formats: list[CellEntry] = []
        self._links: dict[CellPosition, str] = {}
        self._column_by_letters: dict[str, int] = {}
        # For each shared formula: the cell that defines it, and the operands of its address.
        self._shared_formulas: dict[str, tuple[CellPosition, list[str]]] = {}
        # For each cell that is merged down a column: the cells below that it covers.
        self._covered_cells: dict[CellPosition, list[CellPosition]] = {}

    def add_row(self, element: Any) -> None:
        """Scan a row. A row or a cell that does not state its position follows the previous one."""
        row_number = element.get("r")
        self._row = self._row + 1 if row_number is None else int(row_number) - 1
        if not (self._codes or self._has_link_formulas):
            return
        column = -1
        for cell in element:
            if letters := cell.get("r", "").rstrip(_DIGITS):
                if letters not in self._column_by_letters:
                    self._column_by_letters[letters] = _parse_reference(letters + "1")[1]
                column = self._column_by_letters[letters]
            else:
                column += 1
            if code := self._codes.get(cell.get("s", "0")):
                self._formats.append((self._row, column, code))
            if self._has_link_formulas and (formula := cell.find("{*}f")) is not None:
                self._add_formula(formula, (self._row, column))

    def add_link(self, cells: list[CellPosition], link: str) -> None:
        self._links.update(dict.fromkeys(cells, link))

    def add_merged_range(self, cells: list[CellPosition]) -> None:
        """Record a range merged down one column, whose rows all get its value and its style."""
        if cells and cells[0][1] == cells[-1][1]:
            self._covered_cells[cells[0]] = cells[1:]

    def styles(self) -> SheetStyles:
        links = [(row, column, link) for (row, column), link in self._links.items()]
        return SheetStyles(self._fill_merged_down(self._formats), self._fill_merged_down(links))

    def _fill_merged_down(self, entries: list[CellEntry]) -> Iterator[CellEntry]:
        yield from entries
        if not self._covered_cells:
            return
        for row, column, value in entries:
            for covered in self._covered_cells.get((row, column), ()):
                yield *covered, value

    def _add_formula(self, formula: Any, cell: CellPosition) -> None:
        """Evaluate a HYPERLINK whose address is made of quoted strings and cells of the table."""
        shared_id = formula.get("si")
        if match := _HYPERLINK_FORMULA.match(formula.text or ""):
            anchor = cell
            operands = re.findall(_OPERAND, match["arguments"] or match["expression"])
            if shared_id is not None:
                self._shared_formulas[shared_id] = anchor, operands
        elif shared_id in self._shared_formulas:
            anchor, operands = self._shared_formulas[shared_id]
        else:
            return
        row_shift = cell[0] - anchor[0]
        column_shift = cell[1] - anchor[1]
        parts = [self._evaluate(operand, row_shift, column_shift) for operand in operands]
        link = "".join(filter(None, parts))
        if link and None not in parts:
            self._links[cell] = link

    def _evaluate(self, operand: str, row_shift: int, column_shift: int) -> str | None:
        """Return an operand's text, or None if it refers to a cell outside the table."""
        if operand.startswith('"'):
            return operand[1:-1].replace('""', '"')
        # A shared formula's references move with its cell, unless a dollar sign fixes them.
        row, column = _parse_reference(operand)
        if "$" not in operand[1:]:
            row += row_shift
        if not operand.startswith("$"):
            column += column_shift
        return self._get_text(row, column)


def _find_sheet_part(package: zipfile.ZipFile, book_part: str, sheet_name: str) -> str:
    sheets = _parse_part(package, book_part).iterfind("{*}sheets/{*}sheet")
    ids = {sheet.get("name"): _get_relationship_id(sheet) for sheet in sheets}
    relationship = _read_relationships(package, book_part)[ids[sheet_name]]
    return _resolve_target(book_part, relationship.target)


def _read_format_codes(package: zipfile.ZipFile, book_part: str) -> dict[str, str]:
    """Return the format code of each cell style, by its index, leaving out General."""
    styles_part = _find_related_part(package, book_part, "styles")
    if styles_part is None:
        return {}
    root = _parse_part(package, styles_part)
    custom_codes = {
        element.get("numFmtId"): element.get("formatCode", "")
        for element in root.iterfind("{*}numFmts/{*}numFmt")
    }
    codes = {}
    for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
        format_id = style.get("numFmtId", "0")
        code = custom_codes.get(format_id, f"{BUILT_IN_PREFIX}{int(format_id)}")
        if code.lower() not in ("", "general", f"{BUILT_IN_PREFIX}0"):
            codes[str(index)] = code
    return codes


def _resolve_hyperlink(element: Any, relationships: dict[str, _Relationship]) -> str:
    relationship = relationships.get(_get_relationship_id(element))
    return join_link(relationship.target if relationship else None, element.get("location"))


def _parse_range(reference: str, size: SheetSize) -> list[CellPosition]:
    """List the cells of a reference such as `B2` or `B2:B9`."""
    first, _, last = reference.partition(":")
    if not last:
        return [_parse_reference(first)]
    return list_cells(_parse_reference(first), _parse_reference(last), size)


def _parse_reference(reference: str) -> CellPosition:
    if not re.fullmatch(r"\$?[A-Za-z]{1,3}\$?\d+", reference):
        raise ValueError(f'"{reference}" names no cell')
    row, column = xl_cell_to_rowcol(reference.upper())
    return row, column


def _get_relationship_id(element: Any) -> str:
    # The attribute's namespace differs between the strict and the transitional format.
    return next((value for name, value in element.items() if name.endswith("}id")), "")


def _read_relationships(package: zipfile.ZipFile, part: str) -> dict[str, _Relationship]:
    folder, name = posixpath.split(part)
    path = posixpath.join(folder, "_rels", f"{name}.rels")
    if _find_zip_entry(package, path) is None:
        return {}
    return {
        element.get("Id"): _Relationship(element.get("Type", ""), element.get("Target", ""))
        for element in _parse_part(package, path).iterfind("{*}Relationship")
    }


def _find_related_part(package: zipfile.ZipFile, part: str, type_name: str) -> str | None:
    """Return the first existing part that `part` has a relationship of this type with."""
    for relationship in _read_relationships(package, part).values():
        if relationship.type.endswith(f"/{type_name}"):
            path = _resolve_target(part, relationship.target)
            if _find_zip_entry(package, path):
                return path
    return None


def _resolve_target(part: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(part), target)).lstrip("/")


def _find_zip_entry(package: zipfile.ZipFile, part: str) -> str | None:
    """Return a part's name in the ZIP file, which may differ in case or have backslashes."""
    names = {name.replace("\\", "/").lower(): name for name in package.namelist()}
    return names.get(part.lower())


def _read_part(package: zipfile.ZipFile, part: str) -> bytes:
    return package.read(_find_zip_entry(package, part) or part)


def _parse_part(package: zipfile.ZipFile, part: str) -> Any:
    return etree.fromstring(_read_part(package, part))
