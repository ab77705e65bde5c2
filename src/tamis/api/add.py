"""`tamis.add`: make a project, or add documents, labels and settings to one."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tamis.data.reader import Table
from tamis.data.writer import OUTPUT_SUFFIXES
from tamis.datasets.column_roles import TableReader
from tamis.datasets.project_import import (
    import_known_positives,
    import_table,
    read_data_rows,
    read_import_tables,
)
from tamis.errors import TamisError, counted
from tamis.interface.functions import takes
from tamis.options.commands.add import AddOptions
from tamis.options.read import FieldOptions, LabelOptions, LayoutOptions
from tamis.options.values import as_values
from tamis.project.annotations import AnnotationLog
from tamis.project.classes import get_or_add_classes
from tamis.project.configuration import configure_project
from tamis.project.imports.record_counts import RecordCount, count_records
from tamis.project.imports.rows import ImportSummary
from tamis.project.settings import given_settings
from tamis.project.store import SUFFIX, Project, update_project
from tamis.results.add import AddResult


@takes(AddOptions)
def add(options: AddOptions) -> AddResult:
    """Make a project to label, or add documents, labels and settings to one.

    Either everything is added, or nothing is. The project keeps the settings.
    """
    settings = given_settings(options)
    _check_project(options)
    options.progress("Reading", None)
    reader = TableReader.of(options)
    tables = [] if options.data is None else read_import_tables(options.data, reader)
    positives = None
    if options.positives is not None:
        # The options of file layout are for the data, if there is any.
        positives_reader = reader if options.data is None else TableReader()
        positives = read_data_rows(positives_reader.open(options.positives))
    options.progress("Importing", None)
    return update_project(options.project, partial(_import, options, settings, tables, positives))


def _check_project(options: AddOptions) -> None:
    project = options.project
    path = Path(project).expanduser()
    if not path.exists() and (path.suffix.lower() in OUTPUT_SUFFIXES or project == "-"):
        raise TamisError(
            f"{project} is no name for a project. Name it first, like reviews{SUFFIX}."
        )
    if options.data is None:
        # With nothing to import, the project must exist.
        Project(project).close()
        layout = LayoutOptions.declared if options.positives is None else ()
        options.refuse(
            *FieldOptions.declared, *LabelOptions.declared, *layout, where="without DATA"
        )


def _import(
    options: AddOptions,
    settings: dict[str, Any],
    tables: list[Table],
    positives: Table | None,
    project: Project,
) -> AddResult:
    """Make every change to the project. The caller holds the transaction."""
    notes: list[str] = []
    summaries: list[ImportSummary] = []
    is_new = not project.query_value("SELECT count(*) FROM imports")
    classes = [] if options.classes is None else as_values(options.classes)
    get_or_add_classes(project, [str(name) for name in classes])
    reader = TableReader.of(options)
    for table in tables:
        if not project.size() and "seed" in settings:
            # The seed fixes the random order of the documents, so it must be stored before them.
            project.update_settings(seed=settings["seed"])
        summary = import_table(
            project, table, reader, labels=options.labels, resumed=not options.merge
        )
        summaries.append(summary)
        if not (options.merge or is_new or summaries[0].known):
            raise TamisError(
                f"{options.project} holds other documents than {table.source.name}. To join them, "
                "use tamis add. For a new project, rename one of the two."
            )
        notes += table.source.notes + _describe_conflicts(summary)
    configure_project(project, (), options.positive, seeking=positives is not None, **settings)
    if positives is not None:
        summary = replace(import_known_positives(project, positives), known=0)
        summaries.append(summary)
        notes += positives.source.notes
        if summary.documents:
            notes.append(
                f"The project lacks {summary.documents:,} of {positives.first.height:,} known "
                "positives. Those teach the model, and count in no score or recall."
            )
    return _make_result(project, summaries, list(dict.fromkeys(notes)))


def _describe_conflicts(summary: ImportSummary) -> list[str]:
    notes = []
    if summary.overruled:
        notes.append(
            f"The file differs from what people said of {counted(summary.overruled, 'document')}. "
            "Their labels stand, and can be changed in tamis label."
        )
    if summary.merged:
        notes.append(
            f"{counted(summary.merged, 'document')} of the project turned out to be the same paper "
            "as another. Their rows and labels were joined."
        )
    return notes


def _make_result(project: Project, summaries: list[ImportSummary], notes: list[str]) -> AddResult:
    annotation_log = AnnotationLog(project)
    sources = {source.name: source for source in count_records(project)}
    for summary in summaries:
        # A file that brought nothing new leaves no trace in the project, so it is listed only now.
        sources.setdefault(
            summary.name, RecordCount(summary.name, summary.records, summary.records)
        )
    return AddResult(
        project=project.name,
        added=sum(summary.documents for summary in summaries),
        copies=sum(summary.copies for summary in summaries),
        known=sum(summary.known for summary in summaries),
        records=sum(summary.records for summary in summaries),
        duplicates=sum(summary.records - summary.documents for summary in summaries),
        sources=list(sources.values()),
        added_labels=sum(summary.labels for summary in summaries),
        changed_labels=sum(summary.changed for summary in summaries),
        documents=annotation_log.size,
        labelled=len(annotation_log.labels),
        text=annotation_log.settings.columns("text"),
        classes=list(annotation_log.class_names.values()),
        goal=annotation_log.settings.goal,
        notes=notes,
    )
