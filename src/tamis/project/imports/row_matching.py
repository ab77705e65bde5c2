"""Find the rows of a file that a project already has, and keep the cells that are new in them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from operator import add
from typing import NamedTuple

import polars as pl

from tamis.data.added_columns import export_columns, export_prefix, prediction_columns
from tamis.data.cells import as_fields, as_text, is_blank
from tamis.data.column_names import LABEL_NAME, look_up, normalise_name
from tamis.data.origin import Origin
from tamis.data.references.asreview import ASREVIEW_COLUMNS, ASREVIEW_LABEL, EXPORTED_DECISION
from tamis.project import documents
from tamis.project.imports.row_pairs import Cells, asreview_cell_key, cell_key, folded, pair_rows
from tamis.project.store import Project

_NO_TEXT = -1
"""Stands for all documents without text, which only their other cells tell apart."""
# What ASReview adds to a table besides its own columns is a first one of row numbers.
_ASREVIEW_ADDED = re.compile(r"asreview_.*|column_1(_\d+)?|unnamed: 0(\.\d+)?")
_ASREVIEW_TYPED = re.compile(r"asreview_(note|tag.*)")


@dataclass(frozen=True)
class IncomingTable:
    frame: pl.DataFrame
    fields: dict[str, list[str]]
    label_column: str | None
    returning: bool
    """Whether it may be this project's export, whose rows have their text in various columns."""
    origin: Origin
    indicators: tuple[str, ...] = ()
    """Where each class has a column of its own, those."""


class StoredRow(NamedTuple):
    number: int
    batch: int
    document: int
    complete: bool
    """Whether it is known to have every cell of the new row."""


def text_keys(fields: pl.DataFrame) -> list[bytes | None]:
    """The key of each row's document, or None if the row has no text."""
    columns = (map(folded, texts) for texts in fields)
    contents = map("\n".join, zip(*columns, strict=True))
    return [digest(content) if content.strip() else None for content in contents]


def digest(content: str) -> bytes:
    return hashlib.blake2b(content.encode(), digest_size=16).digest()


def find_known(
    project: Project,
    table: IncomingTable,
    keys: Sequence[bytes | None],
    numbers: dict[bytes, int],
    papers: list[int | None] | None = None,
) -> dict[int, StoredRow]:
    """The stored row that each row repeats, if any. `numbers` has each key's document.

    Among references, `papers` has the document of each row's paper, which goes before its text.
    """
    known: dict[int, StoredRow] = {}
    if not numbers:
        return known
    ways = _candidates(project, table, keys, numbers)
    by_text = next(ways)
    if papers is not None:
        by_text = papers
    # An export has the columns of all files, so there a blank cell tells nothing.
    strict = papers is not None and export_prefix(table.frame.columns) is None
    for candidates in chain([by_text], ways):
        groups: dict[int, list[int]] = defaultdict(list)
        for row, document in enumerate(candidates):
            if document is not None and row not in known:
                groups[document].append(row)
        if groups:
            taken = {one.number for one in known.values()}
            known |= _paired(project, table, groups, taken, strict=strict)
        if len(known) == len(keys):
            break
    return known


def fill_blanks(project: Project, table: IncomingTable, known: dict[int, StoredRow]) -> bool:
    """Give stored rows the cells that they lack. Returns whether there were any."""
    frame, passed_over = table.frame, _unkept_columns(project, table)
    names = [name for name in frame.columns if normalise_name(name) not in passed_over]
    known = {row: one for row, one in known.items() if not one.complete}
    if not (names and known):
        return False
    stored, numbers = documents.read_numbered_rows(
        project, {one.document for one in known.values()}
    )
    places = {number: place for place, (number, _, _) in enumerate(numbers)}
    rows, own_places = pl.Series(list(known)), [places[one.number] for one in known.values()]
    changed = False
    for name in names:
        gained = ~_blank(frame[name].gather(rows))
        if own := look_up(stored.columns, name):
            gained &= _blank(stored[own].gather(own_places))
        by_import: dict[int, list[int]] = defaultdict(list)
        for row in rows.filter(gained):
            by_import[known[row].batch].append(row)
        for batch, chosen in by_import.items():
            targets = [known[row].number for row in chosen]
            documents.set_cells(project, batch, targets, frame[name].gather(chosen))
            changed = True
    return changed


def _blank(column: pl.Series) -> pl.Series:
    texts = as_text(column)
    return is_blank(texts) | texts.eq_missing("[]")


def _candidates(
    project: Project, table: IncomingTable, keys: Sequence[bytes | None], numbers: dict[bytes, int]
) -> Iterator[list[int | None]]:
    """For each way of finding it, the document among whose rows each row is to be looked for."""
    frame = table.frame
    yield [None if key is None else numbers.get(key) for key in keys]
    if table.returning or None in keys:
        for fields in documents.field_mappings(project):
            columns = {
                field: list(filter(None, (look_up(frame.columns, name) for name in names)))
                for field, names in fields.items()
            }
            if columns != table.fields:
                others = text_keys(as_fields(frame, columns))
                yield [
                    numbers.get(other) if other and (table.returning or key is None) else None
                    for key, other in zip(keys, others, strict=True)
                ]
    # An item's key comes from its feed, and its text grows when its page is fetched.
    link, title = look_up(frame.columns, "url"), look_up(frame.columns, "title")
    if link and title and (batch := project.settings().feed_import) is not None:
        query = (
            "SELECT json_extract(cells, '$.url'), json_extract(cells, '$.title'), document "
            "FROM rows WHERE import = ?"
        )
        items = {_item_key(*row[:2]): row[2] for row in project.database.execute(query, [batch])}
        yield list(map(items.get, map(_item_key, as_text(frame[link]), as_text(frame[title]))))
    yield [_NO_TEXT if key is None else None for key in keys]


def _item_key(link: str | None, title: str | None) -> tuple[str, str]:
    return link or "", folded(title or "")


def _paired(
    project: Project,
    table: IncomingTable,
    groups: dict[int, list[int]],
    taken: Collection[int],
    *,
    strict: bool,
) -> dict[int, StoredRow]:
    """With `strict`, records of a paper from two databases are two rows, however alike."""
    textless = _textless_documents(project) if _NO_TEXT in groups else set()
    stored, numbers = documents.read_numbered_rows(project, {*groups, *textless})
    places: dict[int, list[int]] = defaultdict(list)
    for place, (number, _, document) in enumerate(numbers):
        if number not in taken:
            places[_NO_TEXT if document in textless else document].append(place)
    shared = {name: look_up(stored.columns, name) for name in table.frame.columns}
    ignored = _uncompared_columns(project, table)
    compared = {
        name: own for name, own in shared.items() if own and normalise_name(name) not in ignored
    }
    # Labels tell no two rows apart, but among equal rows those with the same label belong together.
    unkept = _unkept_columns(project, table)
    labels = {n: own for n, own in shared.items() if own and normalise_name(n) in ignored - unkept}
    new_cells = _text_rows(table.frame, [*compared, *labels])
    stored_cells = _text_rows(stored, [*compared.values(), *labels.values()])
    as_keys = _key_maker(project, table, [*compared, *labels])
    has_columns = all(own or normalise_name(name) in unkept for name, own in shared.items())
    new_marks: list[Cells] = [()] * len(new_cells)
    stored_marks: list[Cells] = [()] * len(stored_cells)
    if strict:
        fields = _field_columns(project, table)
        passed_over = fields | ignored | {normalise_name(own) for own in shared.values() if own}
        new_marks = _marks(table.frame, fields, passed_over, "new")
        stored_marks = _marks(stored, fields, passed_over, "stored")
    known = {}
    for document, rows in groups.items():
        own = places[document]
        ours, theirs = [new_cells[row] for row in rows], [stored_cells[place] for place in own]
        our_marks, their_marks = [new_marks[n] for n in rows], [stored_marks[n] for n in own]
        equal = ours == theirs and our_marks == their_marks
        if equal:
            pairs = dict(enumerate(range(len(rows))))
        else:
            new_keys = list(map(add, our_marks, map(as_keys, ours)))
            stored_keys = list(map(add, their_marks, map(as_keys, theirs)))
            pairs = _pairs(new_keys, stored_keys, len(our_marks[0]) + len(compared))
        for row, place in pairs.items():
            known[rows[row]] = StoredRow(*numbers[own[place]], equal and has_columns)
    return known


def comparable_rows(
    project: Project, table: IncomingTable, rows: list[int], stored: pl.DataFrame
) -> tuple[list[Cells], list[Cells]]:
    """These `rows` of the table, and the `stored` ones, by the cells that tell rows apart."""
    shared = {name: look_up(stored.columns, name) for name in table.frame.columns}
    ignored = _uncompared_columns(project, table)
    compared = {
        name: own for name, own in shared.items() if own and normalise_name(name) not in ignored
    }
    as_keys = _key_maker(project, table, list(compared))
    new_cells = _text_rows(table.frame[rows], list(compared))
    stored_cells = _text_rows(stored, list(compared.values()))
    return list(map(as_keys, new_cells)), list(map(as_keys, stored_cells))


def _marks(frame: pl.DataFrame, fields: set[str], passed_over: set[str], side: str) -> list[Cells]:
    """Two more cells by which to compare each row: all its texts, whatever their columns are
    called, and its `side` if it has a cell in a column that the other side lacks."""
    texts = _text_rows(frame, [name for name in frame.columns if normalise_name(name) in fields])
    own = pl.repeat(False, frame.height, eager=True)
    for name in frame.columns:
        if normalise_name(name) not in passed_over:
            own |= ~_blank(frame[name])
    return [
        (frozenset(folded(text or "") for text in row) - {""}, side if has_own else None)
        for row, has_own in zip(texts, own, strict=True)
    ]


def _pairs(new: list[Cells], stored: list[Cells], compared: int) -> dict[int, int]:
    """Pair by all cells, and then what is left by the first `compared` of them."""
    pairs = pair_rows(new, stored)
    if len(pairs) < min(len(new), len(stored)) and compared < len(new[0]):
        rows = [row for row in range(len(new)) if row not in pairs]
        places = sorted(set(range(len(stored))) - set(pairs.values()))
        more = pair_rows([new[n][:compared] for n in rows], [stored[n][:compared] for n in places])
        pairs |= {rows[row]: places[place] for row, place in more.items()}
    return pairs


def _text_rows(frame: pl.DataFrame, names: list[str]) -> list[tuple[str | None, ...]]:
    columns = [as_text(frame[name]).to_list() for name in names]
    return list(zip(*columns, strict=True)) if columns else [()] * frame.height


def _key_maker(
    project: Project, table: IncomingTable, names: list[str]
) -> Callable[[Sequence[str | None]], Cells]:
    fields = _field_columns(project, table)
    usual = asreview_cell_key if ASREVIEW_LABEL in table.frame.columns else cell_key
    cached = lru_cache(2**16)(usual)

    def text_key(text: str) -> Hashable:
        return folded(text) or None

    makers = [text_key if normalise_name(name) in fields else cached for name in names]

    def as_keys(cells: Sequence[str | None]) -> Cells:
        return tuple(make(cell) if cell else None for make, cell in zip(makers, cells, strict=True))

    return as_keys


def _textless_documents(project: Project) -> set[int]:
    frame, owners = documents.read_rows(project, one_per_document=True)
    fields = [frame[look_up(frame.columns, name) or name] for name in project.settings().fields]
    keys = text_keys(pl.DataFrame([as_text(one).fill_null("").rename(one.name) for one in fields]))
    return {owner for owner, key in zip(owners, keys, strict=True) if key is None}


def _field_columns(project: Project, table: IncomingTable) -> set[str]:
    every = [table.fields, *documents.field_mappings(project)]
    return {normalise_name(name) for fields in every for names in fields.values() for name in names}


def _added_columns(table: IncomingTable) -> set[str]:
    """Those that say nothing of which row it is, since tamis or ASReview put them there."""
    columns = table.frame.columns
    added = {LABEL_NAME, EXPORTED_DECISION, ASREVIEW_LABEL, *export_columns(columns)}
    if ASREVIEW_LABEL in columns:
        added |= {name for name in columns if _ASREVIEW_ADDED.fullmatch(normalise_name(name))}
        added |= set(ASREVIEW_COLUMNS)
    if table.returning:
        # Each reference in RIS must have a type, so rows that had none were given one.
        added.add("type_of_reference")
    return set(map(normalise_name, added))


def _uncompared_columns(project: Project, table: IncomingTable) -> set[str]:
    labels = {table.label_column or LABEL_NAME, *documents.label_columns(project)}
    return _added_columns(table) | set(map(normalise_name, [*labels, *table.indicators]))


def _unkept_columns(project: Project, table: IncomingTable) -> set[str]:
    added = {name for name in _added_columns(table) if not _ASREVIEW_TYPED.fullmatch(name)}
    answers = map(normalise_name, prediction_columns(table.frame.columns))
    return {*added, *answers, *_field_columns(project, table)}
