"""Put a table's rows into a project. Rows with one text, or of one paper, are one document."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, repeat

import numpy as np
import polars as pl

from tamis.data.added_columns import export_column, export_prefix
from tamis.data.cells import as_fields, as_text, value_as_text
from tamis.data.column_names import look_up
from tamis.data.references.asreview import ASREVIEW_LABEL, EXPORTED_DECISION
from tamis.errors import TamisError
from tamis.features.documents import check_lengths
from tamis.options.project import MAX_DOCUMENTS
from tamis.project import documents
from tamis.project.annotations import REVISED, Judgement, record_alike
from tamis.project.cell_styles import store_styles
from tamis.project.imports.file_labels import FileLabels, new_labels
from tamis.project.imports.papers import match_papers, unite
from tamis.project.imports.row_matching import (
    IncomingTable,
    digest,
    fill_blanks,
    find_known,
    text_keys,
)
from tamis.project.imports.row_pairs import cell_key, folded
from tamis.project.imports.text_updates import complete_rows
from tamis.project.store import Project

_IDENTIFIERS = ("doi", "url", "id", "title")


@dataclass(frozen=True)
class ImportSummary:
    name: str
    records: int
    documents: int
    """Those that are new."""
    copies: int
    """New rows with the text or the paper of another row."""
    known: int
    """Rows that were there already."""
    labels: int
    """Those for documents that had none."""
    changed: int
    """Documents whose label was replaced."""
    overruled: int
    """Documents whose label in the file differs from a person's, which stands."""
    merged: int
    """Documents of the project that turned out to be the same paper as another."""


def add_rows(
    project: Project, name: str, table: IncomingTable, labels: FileLabels, *, given: bool = False
) -> ImportSummary:
    """Call this inside a transaction.

    Rows that are `given` are known positives. They are looked for in the pile by more than their
    text, and those that it lacks teach the model without becoming part of it.
    """
    # A file's name need not be valid text.
    name = name.encode(errors="replace").decode()
    table = replace(table, frame=documents.storable(table.frame))
    database, frame, first = project.database, table.frame, project.size()
    fields = as_fields(frame, table.fields)
    check_lengths(dict(fields.to_dict()))
    texts = text_keys(fields)
    keys = [key or _textless_key(frame, row) for row, key in enumerate(texts)]
    numbers: dict[bytes, int] = dict(database.execute("SELECT key, id FROM documents"))
    merges = project.merges()
    numbers |= {key: merges[number] for key, number in numbers.items() if number in merges}
    papers = match_papers(project, table, keys)
    matched = papers.documents() if papers else None
    known = {} if given else find_known(project, table, texts, numbers, matched)
    completed, gained_text = ({}, False) if given else complete_rows(project, table, known, numbers)
    known |= completed
    found = [known[row].document if row in known else None for row in range(frame.height)]
    if given and first:
        found = _identified(project, frame, texts)
    if papers:
        found, keys = papers.with_documents(found, given=given), papers.keys(keys, numbers)
    owners, fresh = _owners(numbers, keys, found)
    for row in fresh if given else ():
        if texts[row] is None:
            raise TamisError(
                f"Row {row + 1} of {name} matches no document and has no text. "
                "Correct it, or take it out."
            )
    rows = fresh if given else [row for row in range(frame.height) if row not in known]
    judged = new_labels(project, name, owners, labels)
    joining = [] if given else _joining(project, frame, owners)
    filled = fill_blanks(project, table, known) or gained_text
    places: dict[int, int] = {}
    if rows or judged.plain or judged.revised or joining or filled:
        kept = _kept_columns(table)
        repeats = len(known) if _is_new_source(project, name, frame) else 0
        batch = documents.begin_import(
            project, name, kept, table.fields, table.label_column, repeats
        )
        lots = np.random.default_rng([project.settings().seed, batch]).random(first + len(fresh))
        lines = documents.as_lines(kept if len(rows) == kept.height else kept[rows])
        inserted = project.insert_rows(batch, [owners[r] for r in rows], lines)
        places = dict(zip(rows, inserted, strict=True))
        own_lots = repeat(None) if given else lots[first:].tolist()
        project.insert_documents(
            batch, [keys[r] for r in fresh], (places[r] for r in fresh), own_lots
        )
        statement = "UPDATE documents SET lot = ?, import = ? WHERE id = ?"
        database.executemany(statement, ((float(lots[n]), batch, n) for n in joining))
        like = Judgement(None, 0, name, 0, "label", (), "given" if given else "imported")
        record_alike(project, like._replace(source=batch), judged.plain)
        record_alike(project, like._replace(source=batch, chosen=REVISED), judged.revised)
        if fresh and not given:
            project.note_growth(batch)
        grown = {row: one.number for row, one in known.items() if filled and not one.complete}
        store_styles(project, table.origin, places | grown)
        project.update_settings()
    added = {row: (number, owners[row]) for row, number in places.items()}
    merged = unite(project, papers, added) if papers else 0
    of_labels = judged.added, judged.changed, judged.overruled
    copies, passed_over = len(rows) - len(fresh), frame.height - len(rows)
    return ImportSummary(name, frame.height, len(fresh), copies, passed_over, *of_labels, merged)


def _is_new_source(project: Project, name: str, frame: pl.DataFrame) -> bool:
    """Whether the file is neither an export nor a later version of one that was imported."""
    seen = project.query_value("SELECT 1 FROM imports WHERE name = ?", name)
    return not seen and export_prefix(frame.columns) is None


def _kept_columns(table: IncomingTable) -> pl.DataFrame:
    """Decisions that only repeat the labels would go stale, and then look like changes to them."""
    repeated = table.returning and table.label_column is not None
    dropped = (ASREVIEW_LABEL, EXPORTED_DECISION) if repeated else ()
    return table.frame.drop(dropped, strict=False)


def _joining(project: Project, frame: pl.DataFrame, owners: list[int]) -> list[int]:
    """The known positives from outside the pile that this file brings into it."""
    outside = {n for (n,) in project.database.execute("SELECT id FROM documents WHERE lot IS NULL")}
    # An export has those too, which does not make them a part of the pile.
    in_pile = export_column(frame, "chosen").ne_missing("given")
    return sorted(outside.intersection(compress(owners, in_pile)))


def _owners(
    numbers: dict[bytes, int], keys: list[bytes], found: Sequence[int | None]
) -> tuple[list[int], list[int]]:
    """Each row's document, where that is not `found` yet, and the rows that open a new one.

    `numbers` has the document of each key, and gains the new ones.
    """
    owners, fresh = list[int](), list[int]()
    for row, (key, number) in enumerate(zip(keys, found, strict=True)):
        if number is None and (number := numbers.get(key)) is None:
            numbers[key] = number = len(numbers)
            fresh.append(row)
        owners.append(number)
    if len(numbers) > MAX_DOCUMENTS:
        raise TamisError(
            f"The project would have {len(numbers):,} documents, and the limit is "
            f"{MAX_DOCUMENTS:,}. Label a sample, and sort the rest with tamis predict."
        )
    return owners, fresh


def _textless_key(frame: pl.DataFrame, row: int) -> bytes:
    """Rows with no text are told apart by their other cells."""
    return digest("\n\n" + repr([cell_key(value_as_text(cell) or "") for cell in frame.row(row)]))


def _identified(
    project: Project, frame: pl.DataFrame, texts: list[bytes | None]
) -> list[int | None]:
    """For each row, the one document with the same DOI, URL, id or title."""
    pile, owners = documents.read_rows(project, one_per_document=False)
    found: list[int | None] = [None] * frame.height
    for name in _IDENTIFIERS:
        theirs, ours = look_up(pile.columns, name), look_up(frame.columns, name)
        # A bare list can hold any of them.
        ours = ours or (frame.columns[0] if frame.width == 1 else None)
        if theirs is None or ours is None:
            continue
        pairs = set(zip(map(_identifier, as_text(pile[theirs])), owners, strict=True))
        uses = Counter(key for key, _ in pairs)
        known = {key: owner for key, owner in pairs if key and uses[key] == 1}
        # Two files number their rows alike, so an id counts only where there is no text.
        for row, cell in enumerate(as_text(frame[ours])):
            if found[row] is None and (name != "id" or texts[row] is None or frame.width == 1):
                found[row] = known.get(_identifier(cell))
    return found


def _identifier(cell: str | None) -> str:
    return re.sub(r"^(https?://(dx\.)?doi\.org/|doi: ?)|[./]$", "", folded(cell or ""))
