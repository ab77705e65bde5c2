"""`tamis.add`: make a project, or add documents, labels and settings to one."""

import shlex
from dataclasses import astuple, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from tamis.data.added_columns import export_prefix
from tamis.data.cells import is_blank_row
from tamis.data.column_names import LABEL_NAME, find_first_column, look_up, normalise_name
from tamis.data.columns.roles import label_candidates
from tamis.data.files import AnyPath
from tamis.data.formats import reference_rows
from tamis.data.name_hints import name_hint, reference_columns
from tamis.data.non_data_rows import is_data_row
from tamis.data.reader import Table
from tamis.data.references.citations import has_citations, title_and_abstract
from tamis.data.shards.reader import find_shards
from tamis.data.writer import OUTPUT_SUFFIXES
from tamis.datasets.column_roles import (
    Reading,
    find_non_header_rows,
    require_rows,
    resolve_field_columns,
    take_options,
)
from tamis.datasets.field_columns import FieldColumns, match_field_columns
from tamis.datasets.imported_labels import find_label_columns, read_labels
from tamis.datasets.label_columns import (
    find_indicator_columns,
    format_label_option,
    make_label_source,
)
from tamis.datasets.labelled_rows import require_label_not_feature
from tamis.datasets.returned_exports import restore_export_columns
from tamis.errors import TamisError, counted, quoted
from tamis.features.settings import NAMED_KINDS, Field
from tamis.options.unused import among, refuse
from tamis.options.values import as_values
from tamis.progress import Progress, no_progress
from tamis.project.annotations import AnnotationLog
from tamis.project.classes import get_or_add_classes
from tamis.project.configuration import configure_project
from tamis.project.documents import column_names, field_mappings
from tamis.project.imports.file_labels import FileLabels
from tamis.project.imports.record_counts import RecordCount, count_records
from tamis.project.imports.row_matching import IncomingTable
from tamis.project.imports.rows import ImportSummary, add_rows
from tamis.project.settings import checked
from tamis.project.store import SUFFIX, Project, is_project, update_project
from tamis.project.tables import open_project_rows
from tamis.report.blocks import Block, ReportTable
from tamis.report.result import Result

_LABEL_OPTIONS = ("label_separator", "label_depth")


@dataclass(frozen=True, repr=False)
class Addition(Result):
    project: str
    added: int
    """New documents."""
    copies: int
    """New rows with the text or the paper of another row, which share its label."""
    known: int
    """Rows that were there already."""
    records: int
    """The rows that were read."""
    duplicates: int
    """Those that made no new document."""
    sources: list[RecordCount]
    """The records and duplicates of each file that the project has had."""
    added_labels: int
    """Those for documents that had none."""
    changed_labels: int
    """Documents whose label was replaced by the file's."""
    documents: int
    labelled: int
    text: list[str]
    classes: list[str]
    goal: str
    notes: list[str]

    def blocks(self) -> list[Block]:
        added = (
            f"Added {counted(self.added, 'document')} and {counted(self.added_labels, 'label')}."
        )
        if self.changed_labels:
            added += f" Changed {counted(self.changed_labels, 'label')} that the project had."
        if self.copies:
            copies = counted(self.copies, "more row")
            added += f" {copies} with the text or the paper of another will share its label."
        if self.known:
            added += f" Passed over {counted(self.known, 'row')} that the project had."
        classes = f" Classes: {quoted(self.classes)}." if self.classes else ""
        by_source = []
        if len(self.sources) > 1 or any(one.duplicates for one in self.sources):
            rows = [astuple(one) for one in self.sources]
            by_source.append(ReportTable(("source", "records", "duplicates"), rows))
        return [
            added,
            *by_source,
            f"{self.project} has {counted(self.documents, 'document')}, {self.labelled:,} with a "
            f"label. Text: {quoted(self.text)}.{classes} Goal: {self.goal}.",
            f"Next: tamis label {shlex.quote(self.project)}",
        ]


def add(
    project: AnyPath,
    data: Any = None,
    *,
    positives: Any = None,
    classes: Any = None,
    positive: object = None,
    labels: bool = True,
    merge: bool = True,
    progress: Progress = no_progress,
    **options: Any,
) -> Addition:
    """Import a file or data frame, and a list of known `positives`. All of it goes in, or nothing.

    `options` are those of `tamis add`. Without `labels`, those in `data` are not imported. Without
    `merge`, `data` must be what the project was made from, or a later version of that.
    """
    reading = take_options(Reading, options)
    checked(options)
    path = Path(project).expanduser()
    if not path.exists() and (path.suffix.lower() in OUTPUT_SUFFIXES or project == "-"):
        raise TamisError(f"{project} is no name for a project. Name it first, like pile{SUFFIX}.")
    if data is None:
        Project(project).close()
        columns = among(vars(reading), *NAMED_KINDS, "label", *_LABEL_OPTIONS)
        refuse(vars(reading) if positives is None else columns, "without DATA")
    progress("Reading", None)
    piles = [] if data is None else list(map(_whole, _open_piles(data, reading)))
    layout = reading if data is None else Reading()
    known = None if positives is None else _whole(layout.open(positives))

    def change(opened: Project) -> Addition:
        notes, counts = list[str](), list[ImportSummary]()
        is_empty = not opened.query_value("SELECT count(*) FROM imports")
        get_or_add_classes(
            opened, [str(one) for one in as_values(() if classes is None else classes)]
        )
        for pile in piles:
            if not opened.size() and options.get("seed") is not None:
                opened.update_settings(**checked({"seed": options["seed"]}))
            counts.append(_add_pile(opened, pile, reading, labels=labels, resumed=not merge))
            if not (merge or is_empty or counts[0].known):
                raise TamisError(
                    f"{project} holds other documents than {pile.source.name}. To join them, "
                    "use tamis add. For a new project, rename one of the two."
                )
            notes += pile.source.notes + _about_overruled(counts[-1]) + _about_merged(counts[-1])
        configure_project(opened, (), positive, seeking=known is not None, **options)
        if known is not None:
            counts.append(replace(_add_positives(opened, known), known=0))
            notes += known.source.notes + _about_positives(known, counts[-1])
        return _summed_up(opened, counts, list(dict.fromkeys(notes)))

    progress("Importing", None)
    return update_project(project, change)


def _summed_up(project: Project, counts: list[ImportSummary], notes: list[str]) -> Addition:
    annotation_log = AnnotationLog(project)
    return Addition(
        project=project.name,
        added=sum(one.documents for one in counts),
        copies=sum(one.copies for one in counts),
        known=sum(one.known for one in counts),
        records=sum(one.records for one in counts),
        duplicates=sum(one.records - one.documents for one in counts),
        sources=_sources(project, counts),
        added_labels=sum(one.labels for one in counts),
        changed_labels=sum(one.changed for one in counts),
        documents=annotation_log.size,
        labelled=len(annotation_log.labels),
        text=annotation_log.settings.columns("text"),
        classes=list(annotation_log.class_names.values()),
        goal=annotation_log.settings.goal,
        notes=notes,
    )


def _sources(project: Project, counts: list[ImportSummary]) -> list[RecordCount]:
    """A file that brought nothing new leaves no trace in the project, and is listed this once."""
    sources = {one.name: one for one in count_records(project)}
    for one in counts:
        sources.setdefault(one.name, RecordCount(one.name, one.records, one.records))
    return list(sources.values())


def _open_piles(data: Any, reading: Reading) -> list[Table]:
    """Files of references are imported one by one, since each database has its own columns."""
    if is_project(data):
        return [_every_row(data)]
    if (shards := find_shards(data)) is not None:
        each = reading.shared_by(data)
        # A look at a pipe would use it up.
        files = [path for path in shards.paths if path.is_file()]
        if not files or any(_has_references(each.open(path)) for path in files):
            tables = list(map(each.open, shards.paths))
            return [table for table in tables if table.first.height] or tables[:1]
    return [reading.open(data)]


def _has_references(table: Table) -> bool:
    columns = table.first.columns
    if table.source.text_columns == reference_rows.TEXT_COLUMNS:
        return True
    return has_citations(columns) and bool(title_and_abstract(columns)[0])


def _every_row(path: AnyPath) -> Table:
    with Project(path) as project, project.read_transaction():
        return open_project_rows(project, AnnotationLog(project))


def _whole(table: Table) -> Table:
    """Without the rows that are empty or repeat the header."""
    whole, source = table.read_all(), table.source
    kept = ~is_blank_row(whole) & find_non_header_rows(whole, source, whole.columns)
    kept &= is_data_row(whole, source.subheaders)
    whole, source.origin = whole.filter(kept), source.origin.take(kept.arg_true())
    require_rows(whole, source)
    return Table(source, whole, iter(()))


def _add_pile(
    project: Project, table: Table, reading: Reading, *, labels: bool, resumed: bool
) -> ImportSummary:
    references = table.source.text_columns == reference_rows.TEXT_COLUMNS
    table, reading = restore_export_columns(project, table, reading)
    frame, source = table.first, table.source
    labelled = reading.named(frame, source)["label"] or find_label_columns(frame, source)
    origin = make_label_source(frame, source, reading, labelled) if labelled else None
    label = origin.column if origin else None
    if fields := project.settings().fields:
        optional = project.settings().goal == "follow"
        wanted = _present(fields, table, reading) if optional else fields
        columns = _paper_columns(project, table, reading) or _matched(wanted, table, reading, label)
        columns = {name: columns.get(name, []) for name in fields}
    else:
        roles = resolve_field_columns(frame, source, reading, labelled)
        fields = {name: kind for kind in NAMED_KINDS for name in roles[kind]}
        columns = {name: [name] for name in fields}
        project.update_settings(fields=fields)
    used = [name for names in columns.values() for name in names]
    for name in (*labelled, *(one for one in used if normalise_name(one) == LABEL_NAME)):
        require_label_not_feature(name, used)
    name = Path(source.name).name if isinstance(source.path, PathLike) else source.name
    if label is None and labels and (run := find_indicator_columns(frame, source, used)):
        source.notes.append(
            f"Imported no labels. For a column per class, give {format_label_option(run)}."
        )
    elif label is None and labels and (likely := _likely_labels(frame, used)):
        source.notes.append(f"Imported no labels. If {quoted(likely)} has some, give --label.")
    if not (label and labels):
        refuse(among(vars(reading), *_LABEL_OPTIONS), "where no labels are imported")
    found = read_labels(project, table, origin, used) if origin and labels else FileLabels()
    returning = references or export_prefix(frame.columns) is not None
    indicators = tuple(labelled) if labelled[1:] else ()
    frame = source.origin.with_index(frame)
    new = IncomingTable(frame, columns, label, returning, source.origin, indicators)
    return add_rows(project, name, new, replace(found, resumed=resumed))


def _paper_columns(project: Project, table: Table, reading: Reading) -> FieldColumns | None:
    """The title and the abstract of references, under any names, for a project that reads those."""
    settings, columns = project.settings(), table.first.columns
    own_title, own_abstract = title_and_abstract(settings.fields)
    title, abstract = title_and_abstract(columns)
    is_plain = list(settings.fields) in (own_title + own_abstract, own_abstract + own_title)
    cited = has_citations([*columns, *column_names(project)])
    if reading.text is not None or not (own_title and is_plain and cited and (title or abstract)):
        return None
    if own_abstract:
        return {own_title[0]: title, own_abstract[0]: abstract}
    # A project reads titles alone either by choice, or because its first file had no abstracts.
    used = [name for one in field_mappings(project) for names in one.values() for name in names]
    by_choice = title_and_abstract(column_names(project))[1] and not title_and_abstract(used)[1]
    return {own_title[0]: title if by_choice else title + abstract}


def _likely_labels(frame: pl.DataFrame, used: list[str]) -> list[str]:
    """The likeliest column, if any. The journals and years of references repeat, but are none."""
    likely = label_candidates(frame, used)
    if reference_columns(frame.columns):
        likely = [name for name in likely if name_hint(name) == "label"]
    return likely[:1]


def _present(fields: dict[str, str], table: Table, reading: Reading) -> dict[str, str]:
    """A table of past likes may have no more than titles."""
    named = reading.named(table.first, table.source)
    kept = {n: k for n, k in fields.items() if look_up(table.first.columns, n) and not named[k]}
    for kind in NAMED_KINDS:
        wanted = [name for name in fields if fields[name] == kind]
        needed = len(named[kind]) or (kind == "text" and "text" not in kept.values())
        kept |= dict.fromkeys(wanted[:needed], kind)
    return kept


def _matched(
    fields: dict[str, str], table: Table, reading: Reading, label: str | None
) -> FieldColumns:
    """The columns that stand for the project's fields."""
    texts = [name for name in fields if fields[name] == "text"]
    if table.source.texts_only:
        return {name: ["text"] if name == texts[-1] else [] for name in fields}
    if len(texts) == 1 and reading.text is None:
        columns = table.first.columns
        references = () if look_up(columns, texts[0]) else reference_columns(columns).values()
        reading = replace(reading, text=table.source.text_columns or tuple(references) or None)
    wanted = [Field(*pair) for pair in fields.items()]  # type: ignore[arg-type]
    return match_field_columns(wanted, label, table.first, table.source, reading, "project")


def _add_positives(project: Project, table: Table) -> ImportSummary:
    """A list of them may have no more than titles or identifiers."""
    settings, frame = project.settings(), table.first
    if settings.positive is None:
        raise TamisError("Which class do the known positives have? Name it with --positive.")
    columns = {name: list(filter(None, [look_up(frame.columns, name)])) for name in settings.fields}
    identified = find_first_column(frame.columns, ("doi", "url", "id"))
    if table.source.texts_only or not (identified or any(columns.values())):
        columns = _matched(settings.fields, table, Reading(), None)
    labels = FileLabels([(settings.positive,)] * frame.height)
    new = IncomingTable(frame, columns, None, returning=False, origin=table.source.origin)
    return add_rows(project, Path(table.source.name).name, new, labels, given=True)


def _about_overruled(imported: ImportSummary) -> list[str]:
    if not imported.overruled:
        return []
    return [
        f"The file differs from what people said of {counted(imported.overruled, 'document')}. "
        "Their labels stand, and can be changed in tamis label."
    ]


def _about_merged(imported: ImportSummary) -> list[str]:
    if not imported.merged:
        return []
    return [
        f"{counted(imported.merged, 'document')} of the project turned out to be the same paper as "
        "another. Their rows and labels were joined."
    ]


def _about_positives(table: Table, imported: ImportSummary) -> list[str]:
    if not imported.documents:
        return []
    return [
        f"The pile lacks {imported.documents:,} of {table.first.height:,} known positives. "
        "Those teach the model, and count in no score or recall."
    ]
