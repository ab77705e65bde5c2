"""A project as tables: one to train on, one with all that was imported, and one of judgements."""

from datetime import UTC, datetime

import polars as pl

from tamis.data.cells import as_text, is_blank
from tamis.data.labels import spelling_key
from tamis.data.names import LABEL_NAME, free_prefix, plain
from tamis.data.reading import Table
from tamis.data.source import ProjectRoles, ReadOptions, Source
from tamis.errors import TamisError, counted
from tamis.project.documents import read_rows
from tamis.project.ledger import Label, Ledger
from tamis.project.store import Project


def open_project_table(project: Project) -> tuple[Table, Ledger]:
    """A row for each document, in order."""
    with project.reading():
        ledger, (frame, _) = Ledger(project), read_rows(project, firsts=True)
    if not frame.height:
        raise TamisError(f"{project.name} has no documents. Import some with tamis add.")
    return as_table(project.name, frame, ledger, list(range(frame.height))), ledger


def as_table(name: str, frame: pl.DataFrame, ledger: Ledger, documents: list[int]) -> Table:
    """These documents with their labels, given a `frame` of all."""
    settings, sample = ledger.settings, set(ledger.sample())
    roles = ProjectRoles(
        {kind: settings.columns(kind) for kind in ("category", "url")},
        ledger.names[settings.positive]
        if settings.positive and ledger.counts[settings.positive]
        else None,
        [row for row, document in enumerate(documents) if document in sample],
        {
            row: given
            for row, document in enumerate(documents)
            if (given := ledger.provisional_name(document))
        },
    )
    source = Source(None, name, ReadOptions(), texts=tuple(settings.columns("text")), project=roles)
    if ledger.conflicts:
        source.notes.append(
            f"People or files disagree on {counted(len(ledger.conflicts), 'document')}, which "
            "have no label until that is settled in tamis label."
        )
    frame = frame[:, [name for name in frame.columns if plain(name) != LABEL_NAME]]
    frame = frame if len(documents) == frame.height else frame[documents]
    labels = label_column(ledger, [ledger.labels.get(document) for document in documents])
    return Table(source, frame.hstack([labels]), iter(()))


def label_column(ledger: Ledger, labels: list[Label | None]) -> pl.Series:
    names = [None if label is None else [ledger.names[n] for n in label] for label in labels]
    if ledger.settings.multi_label:
        return pl.Series(LABEL_NAME, names, pl.List(pl.String))
    return pl.Series(LABEL_NAME, [one[0] if one else None for one in names], pl.String)


def with_labels(rows: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    """An imported column called `label` gives way, and is kept if it says anything else."""
    for name in [name for name in rows.columns if plain(name) == LABEL_NAME]:
        pairs = zip(as_text(rows[name]), as_text(labels), is_blank(rows[name]), strict=True)
        if all(blank or spelling_key(old) == spelling_key(new or "") for old, new, blank in pairs):
            rows = rows[:, [other for other in rows.columns if other != name]]
        else:
            kept = "imported_label"
            rows = rows.rename({name: free_prefix([kept], rows.columns) + kept})
    return rows.hstack([labels])


def provenance(ledger: Ledger) -> pl.DataFrame:
    """For each document: who gave its label, when, how it was chosen, and all notes."""
    rows: list[tuple[str | None, ...]] = [(None,) * 4] * ledger.taken.size
    for document, live in ledger.live.items():
        votes = ledger.votes(document) or live[-1:]
        if votes:
            how = "skipped" if document in ledger.skipped else live[0].chosen
            rows[document] = (
                ", ".join(dict.fromkeys(one.person for one in votes)),
                _moment(max(one.time for one in votes)),
                "in conflict" if document in ledger.conflicts else how,
                "\n".join(dict.fromkeys(one.note for one in live if one.note)) or None,
            )
    names = "labelled_by", "labelled_at", "chosen", "comment"
    table = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
    if not ledger.provisional:
        return table
    given = map(ledger.provisional_name, range(table.height))
    return table.with_columns(provisional_label=pl.Series(list(given), dtype=pl.String))


def judgement_table(ledger: Ledger) -> pl.DataFrame:
    """Everything that anybody said, in order."""
    every = ledger.all
    return pl.DataFrame(
        [
            pl.Series("judgement", [one.id for one in every], pl.Int64),
            pl.Series("document", [one.document for one in every], pl.Int64),
            pl.Series("person", [one.person for one in every], pl.String),
            pl.Series("time", [_moment(one.time) for one in every], pl.String),
            pl.Series("action", [one.action for one in every], pl.String),
            label_column(ledger, [j.classes if j.action == "label" else None for j in every]),
            pl.Series("chosen", [one.chosen for one in every], pl.String),
            pl.Series("comment", [one.note for one in every], pl.String),
            pl.Series("undoes", [one.undoes for one in every], pl.Int64),
        ]
    )


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
