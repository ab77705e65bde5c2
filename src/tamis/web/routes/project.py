"""Routes that change a project as a whole: its classes, its settings, and files in and out."""

import secrets
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request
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
from tamis.data.formats.registry import READABLE_FORMATS
from tamis.data.non_data_rows import drop_non_data_rows
from tamis.data.references.asreview import DECISION_COLUMNS
from tamis.datasets.column_roles import TableReader, require_rows, resolve_field_columns
from tamis.datasets.imported_labels import find_label_columns, has_screening_decisions
from tamis.datasets.label_columns import find_indicator_columns, format_span
from tamis.errors import SeveralSheets, TamisError, WrongEncoding, shortened
from tamis.options.read import ReadOptions
from tamis.options.values import listed
from tamis.project import classes
from tamis.project.configuration import configure_project
from tamis.project.store import SUFFIX, default_project_path, is_project
from tamis.web.routes.documents import Number
from tamis.web.serializers import project_state
from tamis.web.state import AppState, CurrentState, Who

router = APIRouter()
_ROWS_SHOWN, _COLUMNS_SHOWN, _VALUES_SHOWN = 3, 200, 200
# An encoder names a folder or a download on the server, which is for its command line to choose.
_CHANGEABLE = {
    "goal",
    "description",
    "preset",
    "recall",
    "confidence",
    "random_share",
    "overlap",
    "multi_label",
    "top",
    "pages",
    "fetch_every",
}


class ClassChange(BaseModel):
    """With no `id` a class is added. With `into` it is merged, and otherwise renamed."""

    id: Number | None = None
    name: str = ""
    into: Number | None = None


class Choices(BaseModel):
    positive: str | None = None
    settings: dict[str, Any] = {}

    def changes(self) -> dict[str, Any]:
        if others := self.settings.keys() - _CHANGEABLE:
            raise TamisError(f"The page cannot set {min(others)}. Use tamis add.")
        settings = {name: value for name, value in self.settings.items() if value is not None}
        return {"positive": self.positive} | settings


class Uploaded(BaseModel):
    upload: str
    sheet: str | None = None
    encoding: str | None = None


class Importing(Choices, Uploaded):
    text: list[str] | None = None
    label: str | None = None
    label_separator: str | None = None
    classes: list[str] = []
    positives: bool = False
    """Whether the file is a list of known positives."""


class Opening(BaseModel):
    name: str


@router.get("/state")
def state(app_state: CurrentState, who: Who) -> Any:
    found = {
        "person": who.name,
        "owner": who.owner,
        "local": app_state.local,
        "formats": READABLE_FORMATS,
    }
    if not app_state.is_open:
        return found | {"project": None, "projects": _projects_here(), "folder": str(Path.cwd())}
    return (
        found | {"project": app_state.session.project.path.name} | project_state(app_state.session)
    )


@router.post("/classes")
def change_class(app_state: CurrentState, body: ClassChange) -> Any:
    project, number = app_state.session.project, body.id
    with app_state.session.write_transaction() as annotation_log:
        if number is None:
            # Adding it twice, as after a dropped connection, is adding it once.
            same = [
                n for n, name in annotation_log.class_names.items() if name == body.name.strip()
            ]
            number = same[0] if same else classes.add_class(project, body.name)
        elif body.into is None:
            classes.rename_class(project, number, body.name)
        elif annotation_log.merged.get(number) != body.into:
            classes.merge_class(project, number, body.into)
    return {"id": number, "state": project_state(app_state.session)}


@router.post("/settings")
def change_settings(app_state: CurrentState, body: Choices) -> Any:
    with app_state.session.write_transaction():
        configure_project(app_state.session.project, **body.changes())
    return {"state": project_state(app_state.session)}


@router.post("/upload")
async def upload(
    app_state: CurrentState,
    request: Request,
    name: Annotated[str, Query(min_length=1, max_length=200)],
) -> Any:
    """The file keeps its name, which tells its format, in a folder of its own."""
    name = "".join(c if c.isprintable() and c not in '/\\:*?"<>|' else "_" for c in name)
    (folder := app_state.scratch / secrets.token_hex(8)).mkdir()
    with (folder / (name.lstrip(".- ") or "upload")).open("wb") as file:
        async for block in request.stream():
            file.write(block)
    return {"upload": folder.name}


@router.post("/columns")
def columns(app_state: CurrentState, body: Uploaded) -> Any:
    """An upload's columns, with those that tamis would take as text and as labels."""
    path = uploaded(app_state, body.upload)
    try:
        table = TableReader(ReadOptions(sheet=body.sheet, encoding=body.encoding)).open(path)
        frame, source = table.read_all(), table.source
    except SeveralSheets as error:
        return {"sheets": error.sheets}
    except WrongEncoding as error:
        return {"undecodable": error.cause.replace(str(path), path.name)}
    except TamisError as error:
        raise TamisError(str(error).replace(str(path), path.name)) from None
    source.name = path.name
    require_rows(frame, source)
    frame = drop_non_data_rows(frame, source.subheaders)
    labelled = find_label_columns(frame, source)
    run = find_indicator_columns(frame, source, ())
    decisions = len(labelled) == 1 and has_screening_decisions(frame, labelled[0])
    label = format_span(labelled) if len(labelled) > 1 else next(iter(labelled), None)
    try:
        texts = resolve_field_columns(frame, source, TableReader(), labelled)["text"]
    except TamisError:
        texts = []
    if app_state.is_open:
        with app_state.session.read_transaction() as annotation_log:
            kinds = dict.fromkeys(annotation_log.settings.columns("text"), "text")
        with suppress(TamisError):
            same = match_fields(frame, source.name, kinds, listed(label))
            texts = list(filter(None, same.values()))
    # The page sends back the names that it shows, so these must tell repeated headers apart.
    firsts = {name: first_duplicate_name(name) for name in source.duplicate_headers}
    frame = frame.rename(firsts)
    texts, label = [firsts.get(name, name) for name in texts], firsts.get(label or "", label)
    shown, values = [], {}
    for name in frame.columns[:_COLUMNS_SHOWN]:
        cells = as_text(frame[name]).drop_nulls()
        shown.append([name, [shortened(cell, 90) for cell in cells[:_ROWS_SHOWN]]])
        # Were this column the labels, one of these would be the class to find.
        if normalise_name(name) not in DECISION_COLUMNS and cells.n_unique() <= _VALUES_SHOWN:
            values[name] = cells.unique().sort().to_list()
    return {
        "rows": frame.height,
        "values": values,
        "columns": shown,
        "text": texts,
        "label": label,
        "indicators": format_span(run) if run else None,
        "decisions": decisions,
        "encoding": source.guessed_encoding,
    }


@router.post("/import")
def import_upload(app_state: CurrentState, body: Importing) -> Any:
    path = uploaded(app_state, body.upload)
    pile = {"data": path, "text": body.text, "label": body.label, "labels": bool(body.label)}
    pile["label_separator"] = body.label_separator
    given: dict[str, Any] = {"positives": path} if body.positives else pile
    given |= {"sheet": body.sheet, "encoding": body.encoding}
    with app_state.opening:
        usual = default_project_path(Path(path.name)).name
        project = app_state.session.project.path if app_state.is_open else free_project_name(usual)
        try:
            result = add(project, classes=body.classes, **given | body.changes())
        except TamisError as error:
            raise type(error)(str(error).replace(str(path), path.name)) from None
        if not app_state.is_open:
            app_state.open(project)
    # The page has asked about these two.
    notes = [note for note in result.notes if "--label" not in note and "--encoding" not in note]
    notes = [note.replace(str(path), path.name) for note in notes]
    return {"notes": [result.blocks()[0], *notes]}


@router.post("/open")
def open_project(app_state: CurrentState, body: Opening) -> Any:
    with app_state.opening:
        if not app_state.is_open:
            if body.name not in _projects_here():
                raise HTTPException(404, "There is no such project here. Reload the page.")
            app_state.open(body.name)
    return {}


@router.get("/export")
def download(
    app_state: CurrentState,
    kind: Literal["xlsx", "csv", "ris", "judgements.csv", "tamis", "tamis.db"],
) -> FileResponse:
    project, path = (
        app_state.session.project.path,
        app_state.scratch / f"{secrets.token_hex(8)}.{kind}",
    )
    if kind == "tamis.db":
        backup(project, path)
    elif kind == "tamis":
        with app_state.session.read_transaction() as annotation_log:
            options = annotation_log.settings.model_options(app_state.threads)
        train(project, path, score=False, **options)
    else:
        judgements = kind == "judgements.csv"
        export(project, path, sort=not judgements, judgements=judgements, threads=app_state.threads)
    return FileResponse(path, background=BackgroundTask(path.unlink))


def uploaded(app_state: AppState, upload: str) -> Path:
    for folder in app_state.scratch.iterdir():
        if folder.name == upload and folder.is_dir():
            return next(folder.iterdir())
    raise HTTPException(404, "That upload is gone. Choose the file again.")


def free_project_name(usual: str) -> Path:
    stem = usual.removesuffix(SUFFIX)
    names = (Path(f"{stem}-{n}{SUFFIX}" if n > 1 else usual) for n in count(1))
    return next(name for name in names if not name.exists())


def _projects_here() -> list[str]:
    found = filter(is_project, Path.cwd().glob(f"*{SUFFIX}"))
    return [path.name for path in sorted(found, key=lambda path: -path.stat().st_mtime)]
