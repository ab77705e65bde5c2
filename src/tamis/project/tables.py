"""A project as tables: one to train on, one with all that was imported, and one of judgements."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from tamis.data.added_columns import ORIGIN_COLUMNS, TIME_FORMAT
from tamis.data.cells import as_text, is_blank
from tamis.data.column_names import (
    LABEL_NAME,
    find_first_column,
    look_up,
    normalise_name,
    unused_prefix,
)
from tamis.data.labels.spellings import spelling_key
from tamis.data.reader import Table
from tamis.data.references import asreview
from tamis.data.references.asreview import ASREVIEW_LABEL, EXPORTED_DECISION, INCLUDED
from tamis.data.source import ProjectRoles, Source, SourceOptions
from tamis.errors import TamisError, counted
from tamis.project.annotations import AnnotationLog, Label
from tamis.project.cell_styles import stored_origin
from tamis.project.documents import read_rows
from tamis.project.store import Project


def open_project_table(project: Project, annotation_log: AnnotationLog) -> Table:
    """A row for each document, in order. Call it in the transaction that read the log."""
    require_documents(project)
    frame, _ = read_rows(project, one_per_document=True)
    return as_table(project.name, frame, annotation_log, range(frame.height))


def open_project_documents(project: Project, annotation_log: AnnotationLog) -> Table:
    """As `open_project_table`, without the documents that were merged into others."""
    require_documents(project)
    frame, _ = read_rows(project, one_per_document=True)
    kept = [
        number for number in range(frame.height) if number not in annotation_log.merged_documents
    ]
    table = as_table(
        project.name,
        frame[kept] if annotation_log.merged_documents else frame,
        annotation_log,
        kept,
    )
    table.source.origin = stored_origin(project, one_per_document=True).take(kept)
    return table


def open_project_rows(project: Project, annotation_log: AnnotationLog) -> Table:
    """As `open_project_table`, with every row of each document."""
    require_documents(project)
    one_per_document, _ = read_rows(project, one_per_document=True)
    rows, owners = read_rows(project, one_per_document=False)
    # A later file may have had its text in other columns.
    for field in annotation_log.settings.fields:
        name = look_up(one_per_document.columns, field) or field
        texts = one_per_document[name].gather(owners)
        if name in rows.columns:
            texts = texts.zip_with(is_blank(rows[name]), as_text(rows[name]))
        rows = rows.with_columns(texts.rename(name))
    table = as_table(project.name, rows, annotation_log, owners.to_list())
    table.source.origin = stored_origin(project, one_per_document=False)
    return table


def require_documents(project: Project) -> None:
    if not project.size():
        raise TamisError(f"{project.name} has no documents. Import some with tamis add.")


def as_table(
    name: str, frame: pl.DataFrame, annotation_log: AnnotationLog, documents: Sequence[int]
) -> Table:
    """These documents with their labels, given a `frame` with a row for each."""
    settings, sample = annotation_log.settings, set(annotation_log.sample())
    given = map(annotation_log.provisional_name, documents) if annotation_log.provisional else ()
    positive = settings.positive
    roles = ProjectRoles(
        columns={kind: settings.columns(kind) for kind in ("category", "url")},
        positive=annotation_log.class_names[positive]
        if positive and annotation_log.counts[positive]
        else None,
        sample=[row for row, document in enumerate(documents) if document in sample],
        provisional={row: label for row, label in enumerate(given) if label},
    )
    texts = tuple(settings.columns("text"))
    source = Source(
        None,
        name,
        SourceOptions(),
        describe_conflicts(annotation_log),
        text_columns=texts,
        project=roles,
    )
    frame = frame[:, [name for name in frame.columns if normalise_name(name) != LABEL_NAME]]
    labels = label_column(annotation_log, map(annotation_log.labels.get, documents))
    return Table(source, frame.hstack([labels]), iter(()))


def describe_conflicts(annotation_log: AnnotationLog) -> list[str]:
    if not annotation_log.conflicts:
        return []
    return [
        f"People or files disagree on {counted(len(annotation_log.conflicts), 'document')}, which "
        "have no label until that is settled in tamis label."
    ]


def label_column(annotation_log: AnnotationLog, labels: Iterable[Label | None]) -> pl.Series:
    places: dict[Label | None, int] = {}
    rows = [places.setdefault(label, len(places)) for label in labels]
    names = [
        None if label is None else [annotation_log.class_names[n] for n in label]
        for label in places
    ]
    lists = pl.Series(LABEL_NAME, names, pl.List(pl.String))
    return (lists if annotation_log.settings.multi_label else lists.list.first()).gather(rows)


def with_labels(rows: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    """An imported column called `label` gives way, and is kept if it says anything else."""
    for name in [name for name in rows.columns if normalise_name(name) == LABEL_NAME]:
        pairs = pl.DataFrame({"old": as_text(rows[name]), "new": as_text(labels).fill_null("")})
        pairs = pairs.filter(~is_blank(rows[name])).unique()
        if all(spelling_key(old) == spelling_key(new) for old, new in pairs.iter_rows()):
            rows = rows[:, [other for other in rows.columns if other != name]]
        else:
            kept = "imported_label"
            rows = rows.rename({name: unused_prefix([kept], rows.columns) + kept})
    return rows.hstack([labels])


def with_asreview_columns(rows: pl.DataFrame, decisions: pl.Series) -> pl.DataFrame:
    """The rows with their decisions in the columns that ASReview reads.

    Among references, a column called `included` outranks the others there. It therefore gets the
    decisions too, and what it said is kept if that was anything else.
    """
    names = [ASREVIEW_LABEL, EXPORTED_DECISION]
    included = look_up(rows.columns, INCLUDED)
    if included and find_first_column(rows.columns, ("title", "primary_title", "abstract")):
        said = ~is_blank(rows[included]) & as_text(rows[included]).ne_missing("-1")
        before = asreview.parse_decisions(rows, included)
        if (said & (before != decisions).fill_null(True)).any():
            kept = "imported_included"
            rows = rows.hstack([rows[included].rename(unused_prefix([kept], rows.columns) + kept)])
        names.append(included)
    return rows.with_columns(decisions.rename(name) for name in names)


def provenance(annotation_log: AnnotationLog) -> pl.DataFrame:
    """For each document: who gave its label, when, how it was chosen, and all notes."""
    rows = [_origin(annotation_log, document) for document in range(annotation_log.is_judged.size)]
    kinds = dict(zip(ORIGIN_COLUMNS, (str, float, str, str), strict=True))
    table = pl.DataFrame(rows, kinds, orient="row")
    table = table.with_columns(_moments(table["labelled_at"]))
    if not annotation_log.provisional:
        return table
    given = map(annotation_log.provisional_name, range(table.height))
    return table.with_columns(provisional_label=pl.Series(list(given), dtype=pl.String))


def _origin(annotation_log: AnnotationLog, document: int) -> tuple[Any, ...]:
    if not (live := annotation_log.live.get(document)):
        return None, None, None, None
    how = "skipped" if document in annotation_log.skipped else live[0].chosen
    if len(live) == 1:
        return live[0].person, live[0].time, how, live[0].note or None
    votes = annotation_log.votes(document) or live[-1:]
    return (
        ", ".join(dict.fromkeys(one.person for one in votes)),
        max(one.time for one in votes),
        "in conflict" if document in annotation_log.conflicts else how,
        "\n".join(dict.fromkeys(one.note for one in live if one.note)) or None,
    )


def judgement_table(annotation_log: AnnotationLog) -> pl.DataFrame:
    """Everything that anybody said, in order."""
    every = annotation_log.judgements
    return pl.DataFrame(
        [
            pl.Series("judgement", [one.id for one in every], pl.Int64),
            pl.Series("document", [one.document for one in every], pl.Int64),
            pl.Series("person", [one.person for one in every], pl.String),
            _moments(pl.Series("time", [one.time for one in every], pl.Float64)),
            pl.Series("action", [one.action for one in every], pl.String),
            label_column(
                annotation_log, [j.classes if j.action == "label" else None for j in every]
            ),
            pl.Series("chosen", [one.chosen for one in every], pl.String),
            pl.Series("comment", [one.note for one in every], pl.String),
            pl.Series("undoes", [one.undoes for one in every], pl.Int64),
        ]
    )


def _moments(seconds: pl.Series) -> pl.Series:
    return pl.from_epoch(seconds.cast(pl.Int64)).dt.to_string(TIME_FORMAT)
