"""Read a codebook from a file or a project."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from tamis.data.cells import as_text, is_blank
from tamis.data.codebook import is_codebook_header, parse_codebook
from tamis.data.codebook_entry import CodebookEntry
from tamis.data.reader import Table
from tamis.data.source import Source
from tamis.datasets.class_descriptions import normalise_texts
from tamis.datasets.column_roles import TableReader
from tamis.datasets.imported_labels import find_label_columns
from tamis.datasets.project_import import read_data_rows
from tamis.errors import AmbiguousHeader, AmbiguousSheetError, TamisError, quoted
from tamis.project.classes import class_names
from tamis.project.codebook import list_entries, read_codebook
from tamis.project.store import Project, is_project

_SHEET_NAMES = ("codebook", "code book", "codes", "classes", "categories", "labels")
# A "header" of this many words is taken for the first definition.
_MIN_DEFINITION_WORDS = 3
_MAX_ROWS_INSPECTED = 2_000


def open_codebook(data: Any, notes: list[str]) -> list[CodebookEntry]:
    """Read the codebook in a file, a data frame or a project. Remarks are added to `notes`."""
    if is_project(data):
        with Project(data) as project, project.read_transaction():
            return list_entries(class_names(project), read_codebook(project))
    table = _open_table(data, TableReader())
    source = table.source
    frame = read_data_rows(table).first
    if source.texts_only:
        frame = _parse_lines(frame.to_series(), source)
    elif (
        frame.height == 1
        and not source.spreadsheet
        and not any(map(is_codebook_header, frame.columns))
    ):
        # A JSON object from each label to its definition.
        definitions = [as_text(column)[0] for column in frame.iter_columns()]
        frame = pl.DataFrame({"label": frame.columns, "description": definitions})
    notes += source.notes
    return parse_codebook(frame, source.name, notes)


def has_labels(frame: pl.DataFrame, source: Source, entries: Sequence[CodebookEntry]) -> bool:
    """Return whether a column is named as labels are, or mostly holds the codebook's classes."""
    if any(not is_blank(frame[name]).all() for name in find_label_columns(frame, source)):
        return True
    if source.texts_only or frame.width < 2:
        return False
    known = normalise_texts(
        pl.Series([text for entry in entries for text in (entry.label, entry.name)])
    )
    classes = set(known) - {""}
    for column in frame.iter_columns():
        cells = as_text(column.filter(~is_blank(column)).head(_MAX_ROWS_INSPECTED))
        # A cell may list several classes, and then starts with one.
        firsts = cells.str.extract(r"^([^,;|]*)")
        is_class = normalise_texts(cells).is_in(classes) | normalise_texts(firsts).is_in(classes)
        if 2 * is_class.sum() > len(cells):
            return True
    return False


def _open_table(data: Any, reader: TableReader) -> Table:
    """Open the table, finding its sheet by name, and noticing if it has no header."""
    try:
        table = reader.open(data)
    except AmbiguousHeader:
        return reader.with_options(header_row=0).open(data)
    except AmbiguousSheetError as error:
        sheets = [name for name in error.sheets if name.strip().casefold() in _SHEET_NAMES]
        if len(sheets) != 1:
            raise TamisError(
                f"The codebook's file has the sheets {quoted(error.sheets)}. "
                'Name the right one "Codebook", or save it as a file of its own.'
            ) from None
        return _open_table(data, reader.with_options(sheet=sheets[0]))
    columns = table.first.columns
    starts_with_definition = len(columns) == 2 and len(columns[1].split()) >= _MIN_DEFINITION_WORDS
    if table.source.spreadsheet and starts_with_definition and not is_codebook_header(columns[0]):
        return reader.with_options(header_row=0).open(data)
    return table


def _parse_lines(lines: pl.Series, source: Source) -> pl.DataFrame:
    """Read a file that has a label on each line, perhaps with a colon and a definition."""
    if lines.str.contains("|", literal=True).all():
        raise TamisError(
            f"{source.name} is a table drawn in text. Save it as a spreadsheet or as CSV."
        )
    if lines.str.contains(": ", literal=True).all():
        parts = lines.str.splitn(": ", 2)
        return parts.struct.rename_fields(["label", "description"]).struct.unnest()
    has_header = is_codebook_header(lines[0]) and " " not in lines[0].strip()
    return lines.slice(1 if has_header else 0).to_frame("label")
