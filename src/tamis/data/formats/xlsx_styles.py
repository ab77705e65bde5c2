"""Number formats and links in an .xlsx file (ECMA-376, part 1).

openpyxl reads these too, but builds an object for every cell, which is many times slower.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from lxml import etree
from xlsxwriter.utility import xl_cell_to_rowcol

from tamis.data.formats.sheet_styles import CellText, Marks, Place, link_to, places_between
from tamis.data.origin import BUILT_IN

_DIGITS = "0123456789"
_TERM = r'"(?:[^"]|"")*"|\$?[A-Z]{1,3}\$?\d+'
_HYPERLINK = re.compile(
    rf"\s*HYPERLINK\(\s*(?:(?:_xlfn\.)?CONCAT(?:ENATE)?\((?P<listed>(?:\s*(?:{_TERM})\s*[,&]?)+)\)"
    rf"|(?P<joined>(?:\s*(?:{_TERM})\s*&?)+))\s*[,)]",
    re.IGNORECASE,
)


class _Relation(NamedTuple):
    kind: str
    target: str


def read_marks(package: zipfile.ZipFile, sheet_name: str, size: Place, text: CellText) -> Marks:
    """There are none for an .xlsb file, whose parts are not XML."""
    book = _part_of_kind(package, "", "officeDocument")
    if book is None or not book.endswith(".xml"):
        return Marks()
    sheets = _parsed(package, book).iterfind("{*}sheets/{*}sheet")
    numbers = {sheet.get("name"): _relation_id(sheet) for sheet in sheets}
    part = _resolved(book, _relations(package, book)[numbers[sheet_name]].target)
    codes, content = _number_formats(package, book), _read(package, part)
    scan = _Scan(codes, text, has_formulas=b"HYPERLINK(" in content or b"hyperlink(" in content)
    if not (codes or scan.has_formulas or b"hyperlink" in content):
        return Marks()
    relations = _relations(package, part)
    tags = "{*}row", "{*}hyperlink", "{*}mergeCell"
    for _, element in etree.iterparse(io.BytesIO(content), tag=tags, huge_tree=True):
        if element.tag.endswith("row"):
            scan.add_row(element)
        elif element.tag.endswith("mergeCell"):
            scan.merge_down(_cells_in(element.get("ref", ""), size))
        elif link := _declared_link(element, relations):
            scan.links.update(dict.fromkeys(_cells_in(element.get("ref", ""), size), link))
        element.clear()
    return scan.marks()


class _Scan:
    """The formats and links that the rows of a sheet have shown so far."""

    def __init__(self, codes: dict[str, str], text: CellText, *, has_formulas: bool) -> None:
        self.has_formulas = has_formulas
        self.links: dict[Place, str] = {}
        self._formats: list[tuple[int, int, str]] = []
        self._codes, self._text, self._row = codes, text, -1
        self._columns: dict[str, int] = {}
        self._shared: dict[str, tuple[Place, list[str]]] = {}
        self._merged: dict[Place, list[Place]] = {}

    def add_row(self, element: Any) -> None:
        """A row or a cell that does not state its place follows the one before it."""
        self._row = int(element.get("r", self._row + 2)) - 1
        codes, columns, place = self._codes, self._columns, -1
        for cell in element if codes or self.has_formulas else ():
            if letters := cell.get("r", "").rstrip(_DIGITS):
                if letters not in columns:
                    columns[letters] = _place(letters + "1")[1]
                place = columns[letters]
            else:
                place += 1
            if code := codes.get(cell.get("s", "0")):
                self._formats.append((self._row, place, code))
            if self.has_formulas and (formula := cell.find("{*}f")) is not None:
                self._add_formula(formula, (self._row, place))

    def merge_down(self, cells: list[Place]) -> None:
        """The value of a cell that is merged down a column is read for each row."""
        if cells and cells[0][1] == cells[-1][1]:
            self._merged[cells[0]] = cells[1:]

    def marks(self) -> Marks:
        links = [(*place, link) for place, link in self.links.items()]
        return Marks(self._spread(self._formats), self._spread(links))

    def _spread(self, marks: list[tuple[int, int, str]]) -> Iterator[tuple[int, int, str]]:
        yield from marks
        for row, place, text in marks if self._merged else ():
            yield from ((*below, text) for below in self._merged.get((row, place), ()))

    def _add_formula(self, formula: Any, place: Place) -> None:
        """HYPERLINK, with an address that is made of quoted texts and cells of the table."""
        home, terms = self._shared.get(formula.get("si"), (place, []))
        if found := _HYPERLINK.match(formula.text or ""):
            home, terms = place, re.findall(_TERM, found["listed"] or found["joined"])
            if formula.get("si") is not None:
                self._shared[formula.get("si")] = home, terms
        parts = [self._value(term, place[0] - home[0], place[1] - home[1]) for term in terms]
        if None not in parts and (link := "".join(filter(None, parts))):
            self.links[place] = link

    def _value(self, term: str, down: int, across: int) -> str | None:
        """A shared formula's references move with its cell, unless a dollar sign fixes them."""
        if term.startswith('"'):
            return term[1:-1].replace('""', '"')
        row, place = _place(term)
        return self._text(row + down * ("$" not in term[1:]), place + across * (term[0] != "$"))


def _number_formats(package: zipfile.ZipFile, book: str) -> dict[str, str]:
    """The format of each cell style that has another than General."""
    if (part := _part_of_kind(package, book, "styles")) is None:
        return {}
    styles = _parsed(package, part)
    own = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = {one.get("numFmtId"): one.get("formatCode", "") for one in own}
    numbers = (one.get("numFmtId", "0") for one in styles.iterfind("{*}cellXfs/{*}xf"))
    found = (codes.get(number, f"{BUILT_IN}{int(number)}") for number in numbers)
    general = "", "general", f"{BUILT_IN}0"
    return {str(style): code for style, code in enumerate(found) if code.lower() not in general}


def _declared_link(element: Any, relations: dict[str, _Relation]) -> str:
    relation = relations.get(_relation_id(element))
    return link_to(relation.target if relation else None, element.get("location"))


def _cells_in(reference: str, size: Place) -> list[Place]:
    first, _, last = reference.partition(":")
    return places_between(_place(first), _place(last), size) if last else [_place(first)]


def _place(reference: str) -> Place:
    if not re.fullmatch(r"\$?[A-Za-z]{1,3}\$?\d+", reference):
        raise ValueError(f'"{reference}" names no cell')
    row, place = xl_cell_to_rowcol(reference.upper())
    return row, place


def _relation_id(element: Any) -> str:
    """Its namespace differs between the strict and the transitional format."""
    return next((value for name, value in element.items() if name.endswith("}id")), "")


def _relations(package: zipfile.ZipFile, part: str) -> dict[str, _Relation]:
    folder, name = posixpath.split(part)
    if _entry(package, path := posixpath.join(folder, "_rels", f"{name}.rels")) is None:
        return {}
    found = _parsed(package, path).iterfind("{*}Relationship")
    return {one.get("Id"): _Relation(one.get("Type", ""), one.get("Target", "")) for one in found}


def _part_of_kind(package: zipfile.ZipFile, part: str, kind: str) -> str | None:
    related = (one for one in _relations(package, part).values() if one.kind.endswith(f"/{kind}"))
    paths = (_resolved(part, one.target) for one in related)
    return next((path for path in paths if _entry(package, path)), None)


def _resolved(part: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(part), target)).lstrip("/")


def _entry(package: zipfile.ZipFile, part: str) -> str | None:
    """Names of parts match in any letter case, and some programs write them with backslashes."""
    names = {name.replace("\\", "/").lower(): name for name in package.namelist()}
    return names.get(part.lower())


def _read(package: zipfile.ZipFile, part: str) -> bytes:
    return package.read(_entry(package, part) or part)


def _parsed(package: zipfile.ZipFile, part: str) -> Any:
    return etree.fromstring(_read(package, part))
