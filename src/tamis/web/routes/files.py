"""Routes for uploading, inspecting and importing a file, and for downloading results."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel
from starlette.background import BackgroundTask

from tamis.api.add import add
from tamis.api.backup import backup
from tamis.api.export import export
from tamis.api.train import train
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
from tamis.errors import SeveralSheets, TamisError, WrongEncoding, shortened
from tamis.options.read import ReadOptions
from tamis.options.values import listed
from tamis.project.store import default_project_path
from tamis.web.schemas import SettingsRequest
from tamis.web.state import AppState, CurrentState

router = APIRouter()
_PREVIEW_ROWS = 3
_PREVIEW_CELL_LENGTH = 90
_MAX_COLUMNS_SHOWN = 200
_MAX_VALUES_SHOWN = 200
_UNSAFE_IN_FILE_NAMES = '/\\:*?"<>|'


class UploadRequest(BaseModel):
    """An earlier upload, and how to read it."""

    upload: str
    sheet: str | None = None
    encoding: str | None = None


class ImportRequest(SettingsRequest, UploadRequest):
    """An upload to import, with the roles of its columns."""

    text: list[str] | None = None
    label: str | None = None
    label_separator: str | None = None
    classes: list[str] = []
    positives: bool = False
    """Whether the file is a list of known positives."""


@router.post("/upload")
async def upload_file(
    app: CurrentState, request: Request, name: Annotated[str, Query(min_length=1, max_length=200)]
) -> Any:
    """Save the body in a folder of its own, under `name`, whose suffix tells its format."""
    safe_name = "".join(
        character if character.isprintable() and character not in _UNSAFE_IN_FILE_NAMES else "_"
        for character in name
    )
    folder = app.scratch / secrets.token_hex(8)
    folder.mkdir()
    with (folder / (safe_name.lstrip(".- ") or "upload")).open("wb") as file:
        async for block in request.stream():
            file.write(block)
    return {"upload": folder.name}


@router.post("/columns")
def inspect_upload(app: CurrentState, body: UploadRequest) -> Any:
    """Return an upload's columns, with those that tamis would take as text and as labels.

    If the user must first choose a sheet or an encoding, the response says so instead.
    """
    path = app.upload_path(body.upload)
    try:
        table = TableReader(ReadOptions(sheet=body.sheet, encoding=body.encoding)).open(path)
        frame = table.read_all()
    except SeveralSheets as error:
        return {"sheets": error.sheets}
    except WrongEncoding as error:
        return {"undecodable": _hide_folder(error.cause, path)}
    except TamisError as error:
        raise TamisError(_hide_folder(str(error), path)) from None
    source = table.source
    source.name = path.name
    require_rows(frame, source)
    frame = drop_non_data_rows(frame, source.subheaders)

    label_columns = find_label_columns(frame, source)
    indicators = find_indicator_columns(frame, source, ())
    has_decisions = len(label_columns) == 1 and has_screening_decisions(frame, label_columns[0])
    label = (
        format_span(label_columns) if len(label_columns) > 1 else next(iter(label_columns), None)
    )
    text_columns = _suggest_text_columns(app, frame, source, label_columns, label)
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


@router.post("/import")
def import_upload(app: CurrentState, body: ImportRequest) -> Any:
    """Import an upload into the open project, or into a new one that is named after it."""
    path = app.upload_path(body.upload)
    options: dict[str, Any] = {"sheet": body.sheet, "encoding": body.encoding}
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
    with app.open_lock:
        project = app.project_path(default_project_path(Path(path.name)).name)
        try:
            result = add(project, classes=body.classes, **options | body.changes())
        except TamisError as error:
            raise type(error)(_hide_folder(str(error), path)) from None
        if not app.is_open:
            app.open(project)
    # The page has already asked about the label column and the encoding.
    notes = [
        _hide_folder(note, path)
        for note in result.notes
        if "--label" not in note and "--encoding" not in note
    ]
    return {"notes": [result.blocks()[0], *notes]}


@router.get("/export")
def download(
    app: CurrentState, kind: Literal["xlsx", "csv", "ris", "judgements.csv", "tamis", "tamis.db"]
) -> FileResponse:
    """Return the sorted rows, the judgements, a trained model or a backup, by its file suffix."""
    project = app.session.project.path
    path = app.scratch / f"{secrets.token_hex(8)}.{kind}"
    if kind == "tamis.db":
        backup(project, path)
    elif kind == "tamis":
        with app.session.read_transaction() as log:
            options = log.settings.model_options(app.threads)
        train(project, path, score=False, **options)
    else:
        judgements = kind == "judgements.csv"
        export(project, path, sort=not judgements, judgements=judgements, threads=app.threads)
    return FileResponse(path, background=BackgroundTask(path.unlink))


def _hide_folder(message: str, path: Path) -> str:
    """Name an upload as the user knows it, without the server's temporary folder."""
    return message.replace(str(path), path.name)


def _suggest_text_columns(
    app: AppState, frame: pl.DataFrame, source: Source, label_columns: list[str], label: str | None
) -> list[str]:
    """Return the columns that match the open project's text fields, or else the detected ones."""
    if app.is_open:
        with app.session.read_transaction() as log:
            fields = dict.fromkeys(log.settings.columns("text"), "text")
        with suppress(TamisError):
            matched = match_fields(frame, source.name, fields, listed(label))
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
        first_cells = [shortened(cell, _PREVIEW_CELL_LENGTH) for cell in cells[:_PREVIEW_ROWS]]
        previews.append([name, first_cells])
        # If the user takes this column as the labels, they pick the positive class from these.
        if normalise_name(name) not in DECISION_COLUMNS and cells.n_unique() <= _MAX_VALUES_SHOWN:
            values[name] = cells.unique().sort().to_list()
    return previews, values
