"""Put a table's rows into a project. Rows with the same text are one document, labelled once."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import as_fields, as_text, value_as_text
from tamis.data.names import LABEL_NAME, look_up, plain
from tamis.errors import TamisError
from tamis.features.documents import check_lengths
from tamis.project import documents
from tamis.project.ledger import Judgement, Label, Ledger, record_alike
from tamis.project.settings import MOST_DOCUMENTS
from tamis.project.store import Project

_IDENTIFIERS = ("doi", "url", "id", "title")


@dataclass(frozen=True)
class Incoming:
    name: str
    frame: pl.DataFrame
    fields: dict[str, list[str]]
    """For each of the project's fields, the columns that stand for it."""
    label_column: str | None = None
    labels: Sequence[Label | None] | None = None


@dataclass(frozen=True)
class Imported:
    documents: int
    """Those that are new."""
    copies: int
    """New rows with the text of another row."""
    known: int
    """Rows that were there already."""
    labels: int


def add_rows(project: Project, incoming: Incoming, *, given: bool = False) -> Imported:
    """Call this inside a transaction.

    Rows that are `given` are known positives. They are looked for in the pile by more than their
    text, and those that it lacks teach the model without becoming part of it.
    """
    database, frame, first = project.database, documents.storable(incoming.frame), project.size()
    fields = as_fields(frame, incoming.fields).to_dict()
    check_lengths(dict(fields))
    keys = _keys(frame, fields)
    found = _identified(project, frame, fields) if given and first else [None] * len(keys)
    owners, fresh = _owners(project, keys, found)
    for row in fresh if given else ():
        if not "".join(texts[row] for texts in fields.values()).strip():
            raise TamisError(
                f"Row {row + 1} of {incoming.name} matches no document and has no text. "
                "Correct it, or take it out."
            )
    lines = [line for part in frame.iter_slices() for line in part.write_ndjson().split("\n")[:-1]]
    rows = fresh if given else _new_rows(project, lines, owners, incoming.label_column)
    judged = _new_labels(project, owners, incoming.labels or ())
    outside = {n for (n,) in database.execute("SELECT id FROM documents WHERE lot IS NULL")}
    joining = [] if given else sorted(outside.intersection(owners))
    if rows or judged or joining:
        batch = documents.begin_import(project, incoming.name, frame, incoming.fields)
        lots = np.random.default_rng([project.settings().seed, batch]).random(first + len(fresh))
        numbers = project.insert_rows(batch, [owners[r] for r in rows], (lines[r] for r in rows))
        places = dict(zip(rows, numbers, strict=True))
        own_lots = repeat(None) if given else lots[first:].tolist()
        project.insert_documents(
            batch, [keys[r] for r in fresh], (places[r] for r in fresh), own_lots
        )
        statement = "UPDATE documents SET lot = ?, import = ? WHERE id = ?"
        database.executemany(statement, ((float(lots[n]), batch, n) for n in joining))
        how = "given" if given else "imported"
        record_alike(
            project, Judgement(None, 0, incoming.name, 0, "label", (), how, source=batch), judged
        )
        if fresh and not given:
            project.note_growth(batch)
        project.change()
    return Imported(len(fresh), len(rows) - len(fresh), frame.height - len(rows), len(judged))


def _owners(
    project: Project, keys: list[bytes], found: Sequence[int | None]
) -> tuple[list[int], list[int]]:
    """Each row's document, where that is not `found` yet, and the rows that open a new one."""
    numbers: dict[bytes, int] = dict(project.database.execute("SELECT key, id FROM documents"))
    owners, fresh = list[int](), list[int]()
    for row, (key, number) in enumerate(zip(keys, found, strict=True)):
        if number is None and (number := numbers.get(key)) is None:
            numbers[key] = number = len(numbers)
            fresh.append(row)
        owners.append(number)
    if len(numbers) > MOST_DOCUMENTS:
        raise TamisError(
            f"The project would have {len(numbers):,} documents, and the limit is "
            f"{MOST_DOCUMENTS:,}. Label a sample, and sort the rest with tamis predict."
        )
    return owners, fresh


def _folded(text: str) -> str:
    """Without what differs between copies: letter case, spacing, how accents are stored,
    and a spreadsheet's guard."""
    text = unicodedata.normalize("NFC", text)
    spaced = text.isprintable() and "  " not in text
    return (text.rstrip() if spaced else " ".join(text.split())).casefold().lstrip("' ")


def _keys(frame: pl.DataFrame, fields: dict[str, pl.Series]) -> list[bytes]:
    """Rows with no text are told apart by their other cells."""
    keys = []
    columns = (map(_folded, texts) for texts in fields.values())
    for row, content in enumerate(map("\n".join, zip(*columns, strict=True))):
        if not content.strip():
            content = "\n\n" + repr(list(map(_cell, frame.row(row))))
        keys.append(hashlib.blake2b(content.encode(), digest_size=16).digest())
    return keys


def _cell(value: Any) -> str:
    """Equal for a number or a time, whichever format it came in."""
    return re.sub(r"(?<=\d)\.0+$|(?<=-\d\d)[t ](?=\d\d:)", "", _folded(value_as_text(value) or ""))


def _new_rows(
    project: Project, lines: list[str], owners: list[int], label: str | None
) -> list[int]:
    """A row is there already if one of its document's agrees with it wherever both have a column.

    Labels do not count, so that a file can come again with more of them.
    """
    ignored, first = {plain(label or LABEL_NAME), LABEL_NAME}, project.size()
    if not first:
        return list(range(len(lines)))
    stored: dict[int, list[str]] = {}

    def cells(line: str) -> dict[str, Any]:
        return {plain(name): cell for name, cell in json.loads(line).items()}

    def alike(line: str, other: str) -> bool:
        ours, theirs = cells(line), cells(other)
        return all(_cell(ours[n]) == _cell(theirs[n]) for n in (ours.keys() & theirs) - ignored)

    new = []
    for row, (line, owner) in enumerate(zip(lines, owners, strict=True)):
        if owner < first and owner not in stored:
            query = "SELECT cells FROM rows WHERE document = ? ORDER BY id DESC"
            stored[owner] = [one for (one,) in project.database.execute(query, [owner])]
        others = stored.get(owner, [])
        # A text with very many rows is compared with the next few alone.
        for at in range(len(others) - 1, max(len(others) - 50, 0) - 1, -1):
            if line == others[at] or alike(line, others[at]):
                del others[at]
                break
        else:
            new.append(row)
    return new


def _new_labels(
    project: Project, owners: list[int], labels: Sequence[Label | None]
) -> list[tuple[int, Label]]:
    """Those that a document has not had before, from a file or from a person."""
    pairs = dict.fromkeys((n, c) for n, c in zip(owners, labels, strict=False) if c is not None)
    live = Ledger(project).live if pairs else {}
    return [
        (number, label)
        for number, label in pairs
        if number not in live
        or not any(one.action == "label" and one.classes == label for one in live[number])
    ]


def _identified(
    project: Project, frame: pl.DataFrame, fields: dict[str, pl.Series]
) -> list[int | None]:
    """For each row, the one document with the same DOI, URL, id or title."""
    pile, owners = documents.read_rows(project, firsts=False)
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
        blank = [not "".join(texts).strip() for texts in zip(*fields.values(), strict=True)]
        for row, cell in enumerate(as_text(frame[ours])):
            if found[row] is None and (name != "id" or blank[row] or frame.width == 1):
                found[row] = known.get(_identifier(cell))
    return found


def _identifier(cell: str | None) -> str:
    return re.sub(r"^(https?://(dx\.)?doi\.org/|doi: ?)|[./]$", "", _folded(cell or ""))
