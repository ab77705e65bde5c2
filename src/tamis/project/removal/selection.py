"""Finding the documents to remove or purge: by a text that they contain, or by their file."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from tamis.errors import TamisError, quoted
from tamis.project.caseless import fold_text, fold_texts
from tamis.project.store import Project

MIN_SEARCH_LENGTH = 2
_BATCH_ROWS = 10_000
_ESCAPED_IN_JSON = r'["\\\x00-\x1f]'


def documents_containing(project: Project, text: str) -> set[int]:
    """Return the documents, removed ones too, that have `text` in a cell or in any note.

    Texts are compared by `fold_text`. Notes that were undone or edited are searched as well.
    """
    wanted = fold_text(text.strip())
    if len(wanted) < MIN_SEARCH_LENGTH:
        raise TamisError(f"Give at least {MIN_SEARCH_LENGTH} characters to look for.")
    notes = project.database.execute("SELECT document, note FROM judgements WHERE note != ''")
    documents = {document for document, note in notes if wanted in fold_text(note)}

    # JSON escapes a quote, but not the full-width one that folds to it.
    fragment = max(re.split(_ESCAPED_IN_JSON, wanted), key=len)
    cursor = project.database.execute("SELECT document, cells FROM rows")
    while batch := cursor.fetchmany(_BATCH_ROWS):
        rows = pl.Series([cells for _, cells in batch])
        # The JSON also has the names of the columns, so a match in it is only a candidate.
        for index in fold_texts(rows).str.contains(fragment, literal=True).arg_true():
            document, cells = batch[index]
            if any(wanted in fold_text(value) for value in cell_values(json.loads(cells))):
                documents.add(document)
    return documents


def documents_from_file(project: Project, name: str) -> set[int]:
    """Return the documents that a file of this name was the first to bring."""
    query = "SELECT DISTINCT name FROM imports WHERE NOT undone"
    names = [stored for (stored,) in project.database.execute(query)]
    if name not in names:
        raise TamisError(
            f"No file called {quoted([name])} was imported. There are {quoted(names) or 'none'}."
        )
    query = (
        "SELECT documents.id FROM documents JOIN imports ON imports.id = import "
        "WHERE name = ? AND NOT undone AND documents.id NOT IN (SELECT document FROM merges)"
    )
    return {document for (document,) in project.database.execute(query, [name])}


def cell_values(cell: Any, *, numbers: bool = True) -> Iterator[str]:
    """Yield as text each value in a row or a cell that was parsed from JSON."""
    if isinstance(cell, dict | list):
        for item in cell.values() if isinstance(cell, dict) else cell:
            yield from cell_values(item, numbers=numbers)
    elif isinstance(cell, str) or (numbers and cell is not None):
        yield str(cell)
