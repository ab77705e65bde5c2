"""Finding the rows of a file that a project already has, and keeping their new cells."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from operator import add
from typing import NamedTuple

import polars as pl

from tamis.data.added_columns import export_prefix
from tamis.data.cells import as_fields, as_text, is_blank
from tamis.data.column_names import look_up, normalise_name
from tamis.data.references.asreview import ASREVIEW_LABEL
from tamis.project import documents
from tamis.project.imports.column_groups import (
    IncomingTable,
    field_columns,
    uncompared_columns,
    uncopied_columns,
)
from tamis.project.imports.row_pairs import Cells, pair_rows
from tamis.project.keys import asreview_cell_key, cell_key, normalise_text, text_keys
from tamis.project.store import Project

_NO_TEXT = -1
"""One id for all documents without text, which only their other cells tell apart."""
_KEY_CACHE_SIZE = 2**16


class StoredRow(NamedTuple):
    """The stored row that an incoming row repeats."""

    id: int
    import_id: int
    document: int
    is_complete: bool
    """Whether it is known to have every cell of the incoming row."""


def match_rows(
    project: Project,
    table: IncomingTable,
    keys: Sequence[bytes | None],
    document_by_key: dict[bytes, int],
    paper_documents: list[int | None] | None = None,
) -> dict[int, StoredRow]:
    """Map each row of `table` that repeats a stored row to that row.

    `keys` are the rows' text keys. For references, `paper_documents` has the document of each
    row's paper, which is used in place of the document with the same text.
    """
    matches: dict[int, StoredRow] = {}
    if not document_by_key:
        return matches
    first_guess = paper_documents
    if first_guess is None:
        first_guess = [None if key is None else document_by_key.get(key) for key in keys]
    # An export has the columns of all files, so a blank cell in it tells nothing.
    strict = paper_documents is not None and export_prefix(table.frame.columns) is None
    fallbacks = _fallback_documents(project, table, keys, document_by_key)
    for row_documents in chain([first_guess], fallbacks):
        rows_by_document: dict[int, list[int]] = defaultdict(list)
        for row, document in enumerate(row_documents):
            if document is not None and row not in matches:
                rows_by_document[document].append(row)
        if rows_by_document:
            used_row_ids = {match.id for match in matches.values()}
            matches |= _match_within_documents(
                project, table, rows_by_document, used_row_ids, strict=strict
            )
        if len(matches) == len(keys):
            break
    return matches


def fill_blanks(project: Project, table: IncomingTable, matches: dict[int, StoredRow]) -> set[int]:
    """Copy the table's cells into blank cells of matched rows. Returns the rows that gave any."""
    frame = table.frame
    uncopied = uncopied_columns(project, table)
    names = [name for name in frame.columns if normalise_name(name) not in uncopied]
    matches = {row: match for row, match in matches.items() if not match.is_complete}
    if not (names and matches):
        return set()
    matched_documents = {match.document for match in matches.values()}
    stored, refs = documents.read_rows_with_refs(project, matched_documents)
    index_by_id = {ref.id: index for index, ref in enumerate(refs)}
    rows = pl.Series(list(matches))
    stored_indices = [index_by_id[match.id] for match in matches.values()]
    changed: set[int] = set()
    for name in names:
        is_new = ~_is_empty(frame[name].gather(rows))
        if stored_name := look_up(stored.columns, name):
            is_new &= _is_empty(stored[stored_name].gather(stored_indices))
        rows_by_import: dict[int, list[int]] = defaultdict(list)
        for row in rows.filter(is_new):
            rows_by_import[matches[row].import_id].append(row)
        for import_id, import_rows in rows_by_import.items():
            row_ids = [matches[row].id for row in import_rows]
            documents.set_cells(project, import_id, row_ids, frame[name].gather(import_rows))
            changed.update(import_rows)
    return changed


def comparable_rows(
    project: Project, table: IncomingTable, rows: list[int], stored: pl.DataFrame
) -> tuple[list[Cells], list[Cells]]:
    """Return the cell keys of these `rows` and of the `stored` rows, as input for `pair_rows`."""
    compared, _ = _shared_columns(project, table, stored)
    to_keys = _key_function(project, table, list(compared))
    new_cells = _text_rows(table.frame[rows], list(compared))
    stored_cells = _text_rows(stored, list(compared.values()))
    return list(map(to_keys, new_cells)), list(map(to_keys, stored_cells))


def _fallback_documents(
    project: Project,
    table: IncomingTable,
    keys: Sequence[bytes | None],
    document_by_key: dict[bytes, int],
) -> Iterator[list[int | None]]:
    """Yield a candidate document for each row, once for each way other than by its own text."""
    frame = table.frame
    # The text may be in the columns that an earlier import used.
    if table.returning or None in keys:
        for mapping in documents.field_mappings(project):
            columns = {
                field: list(filter(None, (look_up(frame.columns, name) for name in names)))
                for field, names in mapping.items()
            }
            if columns != table.fields:
                other_keys = text_keys(as_fields(frame, columns))
                yield [
                    document_by_key.get(other)
                    if other and (table.returning or key is None)
                    else None
                    for key, other in zip(keys, other_keys, strict=True)
                ]
    # A feed item's key comes from its feed, and its text grows when its page is fetched.
    url_column = look_up(frame.columns, "url")
    title_column = look_up(frame.columns, "title")
    feed_import = project.settings().feed_import
    if url_column and title_column and feed_import is not None:
        query = (
            "SELECT json_extract(cells, '$.url'), json_extract(cells, '$.title'), document "
            "FROM rows WHERE import = ?"
        )
        items = {
            _feed_item_key(url, title): document
            for url, title, document in project.database.execute(query, [feed_import])
        }
        item_keys = map(_feed_item_key, as_text(frame[url_column]), as_text(frame[title_column]))
        yield list(map(items.get, item_keys))
    yield [_NO_TEXT if key is None else None for key in keys]


def _feed_item_key(url: str | None, title: str | None) -> tuple[str, str]:
    return url or "", normalise_text(title or "")


def _match_within_documents(
    project: Project,
    table: IncomingTable,
    rows_by_document: dict[int, list[int]],
    used_row_ids: Collection[int],
    *,
    strict: bool,
) -> dict[int, StoredRow]:
    """Pair incoming rows with the stored rows of their candidate document, by their cells.

    With `strict`, records of one paper from two databases stay two rows, however alike they are.
    """
    textless = _textless_documents(project) if _NO_TEXT in rows_by_document else set()
    stored, refs = documents.read_rows_with_refs(project, {*rows_by_document, *textless})
    stored_by_document: dict[int, list[int]] = defaultdict(list)
    for index, ref in enumerate(refs):
        if ref.id not in used_row_ids:
            stored_by_document[_NO_TEXT if ref.document in textless else ref.document].append(index)

    compared, labels = _shared_columns(project, table, stored)
    new_cells = _text_rows(table.frame, [*compared, *labels])
    stored_cells = _text_rows(stored, [*compared.values(), *labels.values()])
    to_keys = _key_function(project, table, [*compared, *labels])
    new_extras: list[Cells] = [()] * len(new_cells)
    stored_extras: list[Cells] = [()] * len(stored_cells)
    if strict:
        new_extras, stored_extras = _strict_cells(project, table, stored)
    has_all_columns = _has_all_columns(project, table, stored)

    matches = {}
    for document, rows in rows_by_document.items():
        indices = stored_by_document[document]
        new = [new_cells[row] for row in rows]
        old = [stored_cells[index] for index in indices]
        new_extra = [new_extras[row] for row in rows]
        old_extra = [stored_extras[index] for index in indices]
        is_identical = new == old and new_extra == old_extra
        if is_identical:
            pairs = {position: position for position in range(len(rows))}
        else:
            new_keys = list(map(add, new_extra, map(to_keys, new)))
            old_keys = list(map(add, old_extra, map(to_keys, old)))
            pairs = _pair_labels_first(new_keys, old_keys, len(new_extra[0]) + len(compared))
        is_complete = is_identical and has_all_columns
        for new_position, old_position in pairs.items():
            matches[rows[new_position]] = StoredRow(*refs[indices[old_position]], is_complete)
    return matches


def _shared_columns(
    project: Project, table: IncomingTable, stored: pl.DataFrame
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the shared columns that identify a row, and the shared label columns.

    Both map the table's name for a column to the stored name.
    """
    uncompared = uncompared_columns(project, table)
    uncopied = uncopied_columns(project, table)
    compared = {}
    labels = {}
    for name in table.frame.columns:
        stored_name = look_up(stored.columns, name)
        if not stored_name:
            continue
        if normalise_name(name) not in uncompared:
            compared[name] = stored_name
        elif normalise_name(name) not in uncopied:
            labels[name] = stored_name
    return compared, labels


def _has_all_columns(project: Project, table: IncomingTable, stored: pl.DataFrame) -> bool:
    """Return whether `stored` has every column that the table could add to it."""
    uncopied = uncopied_columns(project, table)
    return all(
        look_up(stored.columns, name) or normalise_name(name) in uncopied
        for name in table.frame.columns
    )


def _strict_cells(
    project: Project, table: IncomingTable, stored: pl.DataFrame
) -> tuple[list[Cells], list[Cells]]:
    """Return two extra cells to compare, for each incoming row and for each stored row.

    The first is the set of the row's texts, whatever their columns are called. The second names
    the row's side if it fills a column that the other side lacks, so two such rows never match.
    """
    fields = field_columns(project, table)
    shared = filter(None, (look_up(stored.columns, name) for name in table.frame.columns))
    ignored = fields | uncompared_columns(project, table) | set(map(normalise_name, shared))

    def extra_cells(frame: pl.DataFrame, side: str) -> list[Cells]:
        names = [name for name in frame.columns if normalise_name(name) in fields]
        has_own_cell = pl.repeat(False, frame.height, eager=True)
        for name in frame.columns:
            if normalise_name(name) not in ignored:
                has_own_cell |= ~_is_empty(frame[name])
        return [
            (frozenset(normalise_text(text or "") for text in texts) - {""}, side if own else None)
            for texts, own in zip(_text_rows(frame, names), has_own_cell, strict=True)
        ]

    return extra_cells(table.frame, "new"), extra_cells(stored, "stored")


def _pair_labels_first(new: list[Cells], stored: list[Cells], label_start: int) -> dict[int, int]:
    """Pair rows by all their cells, and then the rest without the cells from `label_start` on.

    A changed label does not make a row new, but among equal rows those with the same label belong
    together.
    """
    pairs = pair_rows(new, stored)
    if len(pairs) < min(len(new), len(stored)) and label_start < len(new[0]):
        new_left = [row for row in range(len(new)) if row not in pairs]
        stored_left = sorted(set(range(len(stored))) - set(pairs.values()))
        more_pairs = pair_rows(
            [new[row][:label_start] for row in new_left],
            [stored[row][:label_start] for row in stored_left],
        )
        pairs |= {new_left[row]: stored_left[other] for row, other in more_pairs.items()}
    return pairs


def _is_empty(column: pl.Series) -> pl.Series:
    texts = as_text(column)
    return is_blank(texts) | texts.eq_missing("[]")


def _text_rows(frame: pl.DataFrame, names: list[str]) -> list[tuple[str | None, ...]]:
    columns = [as_text(frame[name]).to_list() for name in names]
    return list(zip(*columns, strict=True)) if columns else [()] * frame.height


def _key_function(
    project: Project, table: IncomingTable, names: list[str]
) -> Callable[[Sequence[str | None]], Cells]:
    """Return a function that turns a row's cells in these columns into keys."""
    fields = field_columns(project, table)
    is_from_asreview = ASREVIEW_LABEL in table.frame.columns
    other_key = lru_cache(_KEY_CACHE_SIZE)(asreview_cell_key if is_from_asreview else cell_key)

    def field_key(text: str) -> Hashable:
        return normalise_text(text) or None

    functions = [field_key if normalise_name(name) in fields else other_key for name in names]

    def to_keys(cells: Sequence[str | None]) -> Cells:
        pairs = zip(functions, cells, strict=True)
        return tuple(to_key(cell) if cell else None for to_key, cell in pairs)

    return to_keys


def _textless_documents(project: Project) -> set[int]:
    frame, document_ids = documents.read_rows(project, one_per_document=True, with_removed=True)
    columns = [frame[look_up(frame.columns, name) or name] for name in project.settings().fields]
    fields = pl.DataFrame([as_text(column).fill_null("").rename(column.name) for column in columns])
    keys = text_keys(fields)
    return {document for document, key in zip(document_ids, keys, strict=True) if key is None}
