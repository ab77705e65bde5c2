"""Routes for inspecting an upload, previewing its import, and importing it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
from fastapi import APIRouter
from pydantic import Field

from tamis.api.add import add_as
from tamis.data.cells import as_text
from tamis.data.column_names import normalise_name
from tamis.data.columns.ambiguity import first_duplicate_name
from tamis.data.columns.roles import match_fields
from tamis.data.non_data_rows import drop_non_data_rows
from tamis.data.references.asreview import DECISION_COLUMNS
from tamis.data.source import Source
from tamis.datasets.column_roles import TableReader, require_rows, resolve_field_columns
from tamis.datasets.imported_labels import find_label_columns, has_screening_decisions
from tamis.datasets.label_columns import find_indicator_columns, format_span
from tamis.datasets.label_suggestion import find_known_label_column, suggest_label_column
from tamis.errors import AmbiguousSheetError, EncodingError, TamisError, shorten
from tamis.options.commands.add import AddOptions
from tamis.options.read import ReadOptions
from tamis.project.actions import Actor, stored_answer
from tamis.project.documents import column_names
from tamis.project.imports.record_counts import count_records
from tamis.project.store import default_project_path
from tamis.results.add import AddResult
from tamis.web.schemas import SettingsChanges, UploadRequest, WriteRequest
from tamis.web.state import AppState, CurrentAnnotator, CurrentState
from tamis.web.uploads import delete_upload, hide_folder, naming_upload

router = APIRouter()
_PREVIEW_ROWS = 3
_PREVIEW_CELL_LENGTH = 90
_MAX_COLUMNS_SHOWN = 200
_MAX_VALUES_SHOWN = 200


class PreviewRequest(SettingsChanges, UploadRequest):
    """An upload, with the roles of its columns."""

    text: list[str] | None = None
    label: str | None = None
    label_separator: str | None = None
    classes: list[str] = Field(default_factory=list)
    codebook: str | None = None
    """Another upload, which holds a codebook."""
    positives: bool = False
    """Whether the file is a list of known positives."""


class ImportRequest(PreviewRequest, WriteRequest):
    """An upload to import."""


@router.post("/columns")
def inspect_upload(app: CurrentState, body: UploadRequest) -> Any:
    """Return an upload's columns, with those that tamis would take as text and as labels.

    If the user must first choose a sheet or an encoding, the response says so instead.
    """
    path = app.upload_path(body.upload)
    with naming_upload(path):
        try:
            table = TableReader(ReadOptions(sheet=body.sheet, encoding=body.encoding)).open(path)
            frame = table.read_all()
        except AmbiguousSheetError as error:
            return {"sheets": error.sheets}
        except EncodingError as error:
            return {"undecodable": hide_folder(error.cause, path)}
    source = table.source
    source.name = path.name
    require_rows(frame, source)
    frame = drop_non_data_rows(frame, source.subheaders)

    label_columns, text_columns = _suggest_columns(app, frame, source)
    indicators = find_indicator_columns(frame, source, ())
    has_decisions = len(label_columns) == 1 and has_screening_decisions(frame, label_columns[0])
    label = (
        format_span(label_columns) if len(label_columns) > 1 else next(iter(label_columns), None)
    )
    # The page sends back the names that it shows, so these must tell repeated headers apart.
    unique_names = {name: first_duplicate_name(name) for name in source.duplicate_headers}
    previews, values = _preview_columns(frame.rename(unique_names))
    return {
        "rows": frame.height,
        "values": values,
        "columns": previews,
        "text": [unique_names.get(name, name) for name in text_columns],
        "label": unique_names.get(label or "", label),
        "indicators": format_span(indicators) if indicators else None,
        "decisions": has_decisions,
        "encoding": source.guessed_encoding,
    }


@router.post("/preview")
def preview_import(app: CurrentState, annotator: CurrentAnnotator, body: PreviewRequest) -> Any:
    """Say what importing would do, by importing into a temporary copy of the project."""
    path = app.upload_path(body.upload)
    with naming_upload(path):
        result = add_as(Actor(annotator.name), _add_options(app, path, body, dry_run=True))
    assert result is not None
    rows = [
        row
        | {
            "fields": [
                (name, shorten(text, _PREVIEW_CELL_LENGTH)) for name, text in row["fields"].items()
            ]
        }
        for row in result.first_rows
    ]
    notes = [note for note in _page_notes(result, path) if note not in result.warnings]
    return result.to_dict() | {"first_rows": rows, "notes": notes}


@router.post("/import")
def import_upload(app: CurrentState, annotator: CurrentAnnotator, body: ImportRequest) -> Any:
    """Import an upload into the open project, or into a new one that is named after it."""
    actor = body.actor(annotator)
    with app.open_lock:
        if app.is_open:
            with app.session.read_transaction():
                if answer := stored_answer(app.session.project, actor):
                    return {"notes": [answer["message"]]}
        path = app.upload_path(body.upload)
        options = _add_options(app, path, body, dry_run=False)
        with naming_upload(path):
            result = add_as(actor, options)
        assert result is not None
        if not app.is_open:
            app.open(options.project)
    delete_upload(path)
    return {"notes": [result.describe_changes(), *_page_notes(result, path)]}


@router.get("/imports")
def list_imports(app: CurrentState) -> Any:
    """Return each imported file's numbers of records, duplicates and removed documents."""
    with app.session.project.new_connection() as project, project.read_transaction():
        return {"files": list(map(vars, count_records(project)))}


def _add_options(app: AppState, path: Path, body: PreviewRequest, *, dry_run: bool) -> AddOptions:
    options: dict[str, Any] = {"sheet": body.sheet, "encoding": body.encoding} | body.changes()
    if body.positives:
        options["positives"] = path
    else:
        options |= {
            "data": path,
            "text": body.text,
            "label": body.label,
            "labels": bool(body.label),
            "label_separator": body.label_separator,
        }
    if body.codebook:
        options["codebook"] = app.upload_path(body.codebook)
    project = app.project_path(default_project_path(Path(path.name)).name)
    options = {name: value for name, value in options.items() if value is not None}
    return AddOptions(project, classes=body.classes, dry_run=dry_run, **options)


def _page_notes(result: AddResult, path: Path) -> list[str]:
    # The page has already asked about the encoding.
    return [hide_folder(note, path) for note in result.notes if "--encoding" not in note]


def _suggest_columns(
    app: AppState, frame: pl.DataFrame, source: Source
) -> tuple[list[str], list[str]]:
    """Return the columns to offer as labels and as text. The preview shows what they lead to."""
    label_columns = find_label_columns(frame, source)
    fields: list[str] = []
    earlier_columns: list[str] = []
    if app.is_open:
        with app.session.project.new_connection() as project:
            fields = project.settings().columns("text")
            earlier_columns = column_names(project)
            label_columns = label_columns or find_known_label_column(project, frame)
    text_columns = _suggest_text_columns(frame, source, fields, label_columns)
    # A column that an earlier file had, and that was not taken as its labels, is not offered again.
    label_columns = label_columns or suggest_label_column(frame, text_columns, earlier_columns)
    return label_columns, text_columns


def _suggest_text_columns(
    frame: pl.DataFrame, source: Source, fields: list[str], label_columns: list[str]
) -> list[str]:
    """Return the columns that match the project's text `fields`, or else the detected ones."""
    if fields:
        with suppress(TamisError):
            matched = match_fields(frame, source.name, dict.fromkeys(fields, "text"), label_columns)
            return list(filter(None, matched.values()))
    try:
        return resolve_field_columns(frame, source, TableReader(), label_columns)["text"]
    except TamisError:
        return []


def _preview_columns(frame: pl.DataFrame) -> tuple[list[Any], dict[str, list[str]]]:
    """Return each column's name with its first cells, and the values of the columns with few."""
    previews = []
    values = {}
    for name in frame.columns[:_MAX_COLUMNS_SHOWN]:
        cells = as_text(frame[name]).drop_nulls()
        first_cells = [shorten(cell, _PREVIEW_CELL_LENGTH) for cell in cells[:_PREVIEW_ROWS]]
        previews.append([name, first_cells])
        # If the user takes this column as the labels, they pick the positive class from these.
        if normalise_name(name) not in DECISION_COLUMNS and cells.n_unique() <= _MAX_VALUES_SHOWN:
            values[name] = cells.unique().sort().to_list()
    return previews, values
