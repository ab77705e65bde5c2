"""Reading a codebook, and turning it into descriptions of a training table's classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from tamis.data.cells import as_text, is_blank
from tamis.data.codebook import is_codebook_header, match_classes, parse_codebook
from tamis.data.codebook_entry import CodebookEntry
from tamis.data.source import Source
from tamis.datasets.column_roles import TableReader, require_rows
from tamis.datasets.imported_labels import find_label_columns
from tamis.datasets.project_import import read_data_rows
from tamis.errors import SeveralSheets, TamisError, counted, quoted
from tamis.native.arrays import Array
from tamis.options.read import ReadOptions
from tamis.project.classes import class_names
from tamis.project.codebook import list_entries, read_codebook
from tamis.project.store import Project, is_project

_SHEET_NAMES = ("codebook", "code book", "codes", "classes", "categories", "labels")
# A shorter example may occur inside a row by chance, and not because it was copied from there.
_MIN_EXCERPT_WORDS = 5
_MAX_ROWS_INSPECTED = 2_000


def open_codebook(
    data: Any, notes: list[str], options: ReadOptions | None = None
) -> list[CodebookEntry]:
    """Read the codebook in a file, a data frame or a project. Remarks are added to `notes`."""
    if is_project(data):
        with Project(data) as project, project.read_transaction():
            return list_entries(class_names(project), read_codebook(project))
    reader = TableReader(options or ReadOptions())
    try:
        table = reader.open(data)
    except SeveralSheets as error:
        sheets = [name for name in error.sheets if name.strip().casefold() in _SHEET_NAMES]
        if len(sheets) != 1:
            raise TamisError(
                f"The codebook's file has the sheets {quoted(error.sheets)}. "
                'Name the right one "Codebook", or save it as a file of its own.'
            ) from None
        table = reader.with_options(sheet=sheets[0]).open(data)
    source = table.source
    frame = read_data_rows(table).first
    if source.texts_only:
        frame = _name_column_of_lines(frame, source)
    notes += source.notes
    return parse_codebook(frame, source.name, notes)


def describe_training_classes(
    entries: Sequence[CodebookEntry], classes: Array, texts: pl.DataFrame, notes: list[str]
) -> dict[Any, str]:
    """Return the description of each of `classes` that has one, and note those that differ.

    An example that was copied from one of the labelled `texts` is left out. It would teach nothing
    new, and would give that row's label away when the row is held out.
    """
    labels = {str(label): label for label in classes.tolist()}
    entries = match_classes(entries, labels)
    used = [entry for entry in entries if entry.label in labels]
    if not used:
        raise TamisError(
            f"The codebook has {quoted(entry.label for entry in entries)}, but the data has "
            f"{quoted(labels)}. Give the data's classes in the codebook's column \"label\"."
        )
    if missing := sorted(labels.keys() - {entry.label for entry in used}):
        notes.append(f"The codebook lacks {quoted(missing)}.")
    if unused := [entry.label for entry in entries if entry.label not in labels]:
        notes.append(
            f"No row has {counted(len(unused), 'class')} of the codebook, which the model "
            f"therefore cannot predict: {quoted(unused)}."
        )
    copied = _find_copied([example for entry in used for example in entry.examples], texts)
    descriptions = {}
    for entry in used:
        examples = tuple(example for example in entry.examples if example not in copied)
        if text := replace(entry, examples=examples).as_text():
            descriptions[labels[entry.label]] = text
    return descriptions


def has_labels(frame: pl.DataFrame, source: Source, entries: Sequence[CodebookEntry]) -> bool:
    """Return whether a column is named as labels are, or mostly holds the codebook's classes."""
    if any(not is_blank(frame[name]).all() for name in find_label_columns(frame, source)):
        return True
    if source.texts_only or frame.width < 2:
        return False
    known = _normalise(pl.Series([text for entry in entries for text in (entry.label, entry.name)]))
    classes = set(known) - {""}
    for column in frame.iter_columns():
        cells = as_text(column.filter(~is_blank(column)).head(_MAX_ROWS_INSPECTED))
        # A cell may list several classes, and then starts with one.
        firsts = cells.str.extract(r"^([^,;|]*)")
        is_class = _normalise(cells).is_in(classes) | _normalise(firsts).is_in(classes)
        if 2 * is_class.sum() > len(cells):
            return True
    return False


def _name_column_of_lines(frame: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Take a file with one text a line as a list of labels, with or without a header."""
    labels = frame.to_series().rename("label")
    frame = labels.slice(1 if is_codebook_header(labels[0]) else 0).to_frame()
    require_rows(frame, source)
    return frame


def _find_copied(examples: list[str], texts: pl.DataFrame) -> set[str]:
    """Return the examples that equal a row or a cell of `texts`, or are an excerpt of a row."""
    if not examples or not texts.width:
        return set()
    keys = _normalise(pl.Series(examples))
    cells = [_normalise(as_text(column)) for column in texts.iter_columns()]
    rows = pl.select(pl.concat_str(cells, separator=" ").str.strip_chars()).to_series()
    is_copied = keys.is_in(pl.concat([rows, *cells]).implode())
    excerpts = keys.filter(keys.str.count_matches(" ") + 1 >= _MIN_EXCERPT_WORDS).to_list()
    if excerpts:
        occurrences = rows.str.extract_many(excerpts, overlapping=True).explode()
        is_copied |= keys.is_in(occurrences.drop_nulls().implode())
    return set(pl.Series(examples).filter(is_copied))


def _normalise(texts: pl.Series) -> pl.Series:
    """Reduce texts to their words in lower case, with single spaces between them."""
    return texts.fill_null("").str.to_lowercase().str.replace_all(r"\W+", " ").str.strip_chars()
