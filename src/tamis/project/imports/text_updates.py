"""Rows that are imported again under the same id, with a text field added or left out.

Their text differs from the stored row's, so they can only be recognised by their id column.
"""

from collections import Counter
from itertools import compress

import polars as pl

from tamis.data.cells import as_fields, as_text, is_blank
from tamis.data.column_names import look_up
from tamis.data.name_hints import split_name
from tamis.native.arrays import Bools
from tamis.project import documents
from tamis.project.full_text_search import reindex
from tamis.project.imports.column_groups import IncomingTable
from tamis.project.imports.row_matching import StoredRow, comparable_rows
from tamis.project.imports.row_pairs import pair_rows
from tamis.project.keys import text_keys
from tamis.project.store import Project

_ID_WORDS = {"id", "key", "uuid"}


def apply_text_updates(
    project: Project,
    table: IncomingTable,
    matches: dict[int, StoredRow],
    document_by_key: dict[bytes, int],
) -> tuple[dict[int, StoredRow], set[int]]:
    """Match by id the rows that are not in `matches`, and fill the stored rows' blank fields.

    Returns the new matches, and the rows whose document gained text. Such a document keeps its id
    and its labels, and `document_by_key` gets its new key in place of the old.
    """
    pairs, stored = _match_by_id(project, table, matches)
    if not pairs:
        return {}, set()
    old_fields = as_fields(stored, table.fields)
    new_fields = as_fields(table.frame, table.fields)[list(pairs)]
    old_keys = text_keys(old_fields)
    new_keys = text_keys(new_fields)
    had_text = _has_text(old_fields)
    has_text = _has_text(new_fields)
    text_columns = [columns[0] for columns in table.fields.values()]
    row_documents = project.database.execute("SELECT document FROM rows")
    row_counts = Counter(document for (document,) in row_documents)

    new_matches = {}
    changed = set()
    for index, (row, match) in enumerate(pairs.items()):
        if not (had_text[index] & has_text[index]).any():
            continue
        is_gained = has_text[index] & ~had_text[index]
        if is_gained.any():
            old_key, new_key = old_keys[index], new_keys[index]
            if row_counts[match.document] > 1:
                # The document's other rows would not have the new text.
                continue
            if not (old_key and new_key) or new_key in document_by_key:
                continue
            if document_by_key.get(old_key) != match.document:
                continue
            cells = table.frame[row, list(compress(text_columns, is_gained))]
            _store_text(project, match, cells, new_key)
            document_by_key[new_key] = document_by_key.pop(old_key)
            changed.add(row)
        new_matches[row] = match
    return new_matches, changed


def _has_text(fields: pl.DataFrame) -> Bools:
    """Return which cells are not blank, with the shape (rows, fields)."""
    return pl.DataFrame([~is_blank(column).rename(column.name) for column in fields]).to_numpy()


def _find_id_column(project: Project, frame: pl.DataFrame) -> str | None:
    """Return the first column whose name ends in a word like "id", and that the project has too."""
    stored_columns = documents.column_names(project)
    for name in frame.columns:
        if _ID_WORDS.intersection(split_name(name)[-1:]) and look_up(stored_columns, name):
            return name
    return None


def _match_by_id(
    project: Project, table: IncomingTable, matches: dict[int, StoredRow]
) -> tuple[dict[int, StoredRow], pl.DataFrame]:
    """Pair unmatched rows with stored rows that have the same id and contradict no cell.

    Also returns the text columns of those stored rows, in the order of the pairs.
    """
    frame = table.frame
    id_column = _find_id_column(project, frame)
    import_ids = documents.imports_with_mapping(project, table.fields)
    has_separate_fields = len(table.fields) > 1 and all(
        len(columns) == 1 for columns in table.fields.values()
    )
    if (
        id_column is None
        or not (has_separate_fields and import_ids)
        or len(matches) == frame.height
    ):
        return {}, frame.clear()

    stored, refs = documents.read_rows_with_refs(project, range(project.size()))
    new_ids = as_text(frame[id_column])
    stored_ids = as_text(stored[look_up(stored.columns, id_column) or id_column])
    used_row_ids = {match.id for match in matches.values()}
    rows = [row for row in new_ids.is_in(stored_ids.implode()).arg_true() if row not in matches]
    candidates = [
        index
        for index in stored_ids.is_in(new_ids.gather(rows).implode()).arg_true()
        if refs[index].id not in used_row_ids and refs[index].import_id in import_ids
    ]
    if not candidates:
        return {}, frame.clear()

    local_pairs = pair_rows(*comparable_rows(project, table, rows, stored[candidates]))
    pairs = {rows[new]: candidates[old] for new, old in local_pairs.items()}
    pairs = {row: index for row, index in pairs.items() if new_ids[row] == stored_ids[index]}
    paired = stored[list(pairs.values())]
    names = [columns[0] for columns in table.fields.values()]
    texts = [paired[look_up(paired.columns, name) or name].rename(name) for name in names]
    new_matches = {}
    for row, index in pairs.items():
        ref = refs[index]
        new_matches[row] = StoredRow(ref.id, ref.import_id, ref.document, is_complete=False)
    return new_matches, pl.DataFrame(texts)


def _store_text(project: Project, row: StoredRow, cells: pl.DataFrame, key: bytes) -> None:
    with reindex(project, row.document):
        for column in cells:
            documents.set_cells(project, row.import_id, [row.id], column)
    project.database.execute("UPDATE documents SET key = ? WHERE id = ?", [key, row.document])
