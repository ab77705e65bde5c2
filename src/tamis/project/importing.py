"""Put a table's rows into a project. Rows with the same text are one document, labelled once."""

import hashlib
import json
import re
import time
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import as_fields, as_text, value_as_text
from tamis.data.names import LABEL_NAME, look_up, plain
from tamis.errors import TamisError
from tamis.features.documents import chunks
from tamis.project import documents
from tamis.project.ledger import Judgement, Label, Ledger, record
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


def add_rows(
    project: Project,
    incoming: Incoming,
    *,
    given: bool = False,
) -> Imported:
    """Call this inside a transaction.

    Rows that are `given` are known positives. They are looked for in the pile by more than their
    text, and those that it lacks teach the model without becoming part of it.
    """
    database, frame = project.database, documents.storable(incoming.frame)
    fields = as_fields(frame, incoming.fields).to_dict()
    # This refuses a text that is over the limit.
    chunks(dict(fields))
    first = project.value("SELECT count(*) FROM documents")
    numbers: dict[bytes, int] = dict(database.execute("SELECT key, id FROM documents"))
    keys = _keys(frame, fields)
    found = _identified(project, frame, fields) if given and first else [None] * len(keys)
    owners, fresh = list[int](), list[int]()
    for row, (key, number) in enumerate(zip(keys, found, strict=True)):
        if number is None and (number := numbers.get(key)) is None:
            if given and not "".join(texts[row] for texts in fields.values()).strip():
                raise TamisError(
                    f"Row {row + 1} of {incoming.name} matches no document and has no text. "
                    "Correct it, or take it out."
                )
            numbers[key] = number = first + len(fresh)
            fresh.append(row)
        owners.append(number)
    if (total := first + len(fresh)) > MOST_DOCUMENTS:
        raise TamisError(
            f"The project would have {total:,} documents, and the limit is {MOST_DOCUMENTS:,}. "
            "Label a sample, and sort the rest with tamis predict."
        )
    lines = [line for part in frame.iter_slices() for line in part.write_ndjson().split("\n")[:-1]]
    rows = fresh if given else _new_rows(project, lines, owners, first, incoming.label_column)
    judged = _new_labels(project, owners, incoming.labels or ())
    outside = {n for (n,) in database.execute("SELECT id FROM documents WHERE lot IS NULL")}
    joining = [] if given else sorted(outside.intersection(owners))
    if rows or judged or joining:
        entry = (
            incoming.name,
            time.time(),
            documents.stored_columns(frame),
            json.dumps(incoming.fields),
        )
        source = database.execute(
            "INSERT INTO imports SELECT NULL, ?, ?, ?, ?, coalesce(max(id), 0) FROM judgements",
            entry,
        ).lastrowid
        start = project.value("SELECT coalesce(max(id), 0) + 1 FROM rows")
        ids = dict(zip(rows, range(start, start + len(rows)), strict=True))
        lots = np.random.default_rng([project.settings().seed, source or 0]).random(total).tolist()
        database.executemany(
            "INSERT INTO documents VALUES (?, ?, ?, ?, ?)",
            (
                (owners[r], keys[r], ids[r], None if given else lots[owners[r]], source)
                for r in fresh
            ),
        )
        database.executemany(
            "UPDATE documents SET lot = ?, import = ? WHERE id = ?",
            ((lots[number], source, number) for number in joining),
        )
        database.executemany(
            "INSERT INTO rows VALUES (?, ?, ?, ?)",
            ((ids[row], source, owners[row], lines[row]) for row in rows),
        )
        how = "given" if given else "imported"
        record(
            project,
            (
                Judgement(None, n, incoming.name, 0, "label", c, how, source=source)
                for n, c in judged
            ),
        )
        if fresh and not given:
            project.note_growth(source)
        project.change()
    return Imported(len(fresh), len(rows) - len(fresh), frame.height - len(rows), len(judged))


def _folded(text: str) -> str:
    """Without what differs between copies: letter case, spacing, how accents are stored,
    and a spreadsheet's guard."""
    text = unicodedata.normalize("NFC", text)
    spaced = text.isprintable() and "  " not in text
    return (text.rstrip() if spaced else " ".join(text.split())).casefold().lstrip("' ")


def _keys(frame: pl.DataFrame, fields: dict[str, pl.Series]) -> list[bytes]:
    """Rows with no text are told apart by their other cells."""
    keys = []
    for row, texts in enumerate(zip(*fields.values(), strict=True)):
        content = "\n".join(map(_folded, texts))
        if not content.strip():
            content = "\n\n" + repr(list(map(_cell, frame.row(row))))
        keys.append(hashlib.blake2b(content.encode(), digest_size=16).digest())
    return keys


def _cell(value: Any) -> str:
    """Equal for a number or a time, whichever format it came in."""
    return re.sub(r"(?<=\d)\.0+$|(?<=-\d\d)[t ](?=\d\d:)", "", _folded(value_as_text(value) or ""))


def _new_rows(
    project: Project, lines: list[str], owners: list[int], first: int, label: str | None
) -> list[int]:
    """A row is there already if one of its document's agrees with it wherever both have a column.

    Labels do not count, so that a file can come again with more of them.
    """
    ignored = {plain(label or LABEL_NAME), LABEL_NAME}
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
        if not any(one.action == "label" and one.classes == label for one in live.get(number, ()))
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
