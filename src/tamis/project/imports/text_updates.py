"""Rows that come again under their id, with a text that was blank or without one that they had."""

from collections import Counter

import polars as pl

from tamis.data.cells import as_fields, as_text, is_blank
from tamis.data.column_names import look_up
from tamis.data.name_hints import split_name
from tamis.project import documents
from tamis.project.full_text_search import reindexing
from tamis.project.imports.row_matching import IncomingTable, StoredRow, comparable_rows, text_keys
from tamis.project.imports.row_pairs import pair_rows
from tamis.project.store import Project

_ID_WORDS = {"id", "key", "uuid"}


def complete_rows(
    project: Project, table: IncomingTable, known: dict[int, StoredRow], numbers: dict[bytes, int]
) -> tuple[dict[int, StoredRow], bool]:
    """The stored row for each such row that is not `known`, and whether any gained a text.

    A document keeps its number and its labels. `numbers` gets its new key in place of the old.
    """
    pairs, stored = _pairs(project, table, known)
    if not pairs:
        return {}, False
    before = as_fields(stored, table.fields)
    after = as_fields(table.frame, table.fields)[list(pairs)]
    old_keys, new_keys = text_keys(before), text_keys(after)
    filled = [
        pl.DataFrame([~is_blank(column).rename(column.name) for column in side]).to_numpy()
        for side in (before, after)
    ]
    sizes = Counter(number for (number,) in project.database.execute("SELECT document FROM rows"))
    found, changed = {}, False
    for place, (row, one) in enumerate(pairs.items()):
        had, has = filled[0][place], filled[1][place]
        if not (had & has).any():
            continue
        if (gained := has & ~had).any():
            old, new = old_keys[place], new_keys[place]
            # The other rows of a document would not have the new text.
            if sizes[one.document] > 1 or not (old and new) or new in numbers:
                continue
            if numbers.get(old) != one.document:
                continue
            names = [
                columns[0] for columns, on in zip(table.fields.values(), gained, strict=True) if on
            ]
            _fill(project, one, table.frame[row, names], new)
            numbers[new], changed = numbers.pop(old), True
        found[row] = one
    return found, changed


def _pairs(
    project: Project, table: IncomingTable, known: dict[int, StoredRow]
) -> tuple[dict[int, StoredRow], pl.DataFrame]:
    """Rows with the id of a stored row that they agree with, and the cells of those stored rows."""
    frame, own_columns = table.frame, documents.column_names(project)
    ids = (name for name in frame.columns if _ID_WORDS.intersection(split_name(name)[-1:]))
    name = next((name for name in ids if look_up(own_columns, name)), None)
    one_each = len(table.fields) > 1 and all(len(one) == 1 for one in table.fields.values())
    batches = documents.imports_with(project, table.fields)
    if name is None or not (one_each and batches) or len(known) == frame.height:
        return {}, frame.clear()
    stored, numbers = documents.read_numbered_rows(project, range(project.size()))
    ours, theirs = as_text(frame[name]), as_text(stored[look_up(stored.columns, name) or name])
    taken = {one.number for one in known.values()}
    rows = [row for row in ours.is_in(theirs.implode()).arg_true() if row not in known]
    places = [
        place
        for place in theirs.is_in(ours.gather(rows).implode()).arg_true()
        if numbers[place][0] not in taken and numbers[place][1] in batches
    ]
    if not places:
        return {}, frame.clear()
    found = pair_rows(*comparable_rows(project, table, rows, stored[places]))
    found = {row: place for row, place in found.items() if ours[rows[row]] == theirs[places[place]]}
    pairs = {}
    for row, place in found.items():
        number, batch, document = numbers[places[place]]
        pairs[rows[row]] = StoredRow(number, batch, document, complete=False)
    texts = [columns[0] for columns in table.fields.values()]
    cells = stored[[places[place] for place in found.values()]]
    return pairs, pl.DataFrame([cells[look_up(cells.columns, n) or n].rename(n) for n in texts])


def _fill(project: Project, row: StoredRow, cells: pl.DataFrame, key: bytes) -> None:
    with reindexing(project, row.document):
        for column in cells:
            documents.set_cells(project, row.batch, [row.number], column)
    project.database.execute("UPDATE documents SET key = ? WHERE id = ?", [key, row.document])
