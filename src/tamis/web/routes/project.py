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
from tamis.data.columns.ambiguity import first_of_name
from tamis.data.columns.roles import match_fields
from tamis.data.extra_rows import records
from tamis.data.formats.registry import READABLE
from tamis.data.names import plain
from tamis.data.references.asreview import DECISION_COLUMNS
from tamis.datasets.column_roles import Reading, require_rows, settle_fields
from tamis.datasets.imported_labels import holds_decisions, label_columns_of
from tamis.datasets.label_columns import likely_indicators, span_of
from tamis.errors import SeveralSheets, TamisError, WrongEncoding, shortened
from tamis.options.values import listed
from tamis.project import classes
from tamis.project.setup import set_up
from tamis.project.store import SUFFIX, is_project, project_for
from tamis.web.routes.documents import Number
from tamis.web.serializers import project_state
from tamis.web.state import InRoom, Room, Who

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
        return {"positive": self.positive} | self.settings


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
def state(room: InRoom, who: Who) -> Any:
    found = {"person": who.name, "owner": who.owner, "local": room.local, "formats": READABLE}
    if not room.is_open:
        return found | {"project": None, "projects": _projects_here(), "folder": str(Path.cwd())}
    return found | {"project": room.desk.project.path.name} | project_state(room.desk)


@router.post("/classes")
def change_class(room: InRoom, body: ClassChange) -> Any:
    project, number = room.desk.project, body.id
    with room.desk.writing() as ledger:
        if number is None:
            # Adding it twice, as after a dropped connection, is adding it once.
            same = [n for n, name in ledger.names.items() if name == body.name.strip()]
            number = same[0] if same else classes.add_class(project, body.name)
        elif body.into is None:
            classes.rename_class(project, number, body.name)
        elif ledger.merged.get(number) != body.into:
            classes.merge_class(project, number, body.into)
    return {"id": number, "state": project_state(room.desk)}


@router.post("/settings")
def change_settings(room: InRoom, body: Choices) -> Any:
    with room.desk.writing():
        set_up(room.desk.project, **body.changes())
    return {"state": project_state(room.desk)}


@router.post("/upload")
async def upload(
    room: InRoom, request: Request, name: Annotated[str, Query(min_length=1, max_length=200)]
) -> Any:
    """The file keeps its name, which tells its format, in a folder of its own."""
    name = "".join(c if c.isprintable() and c not in '/\\:*?"<>|' else "_" for c in name)
    (folder := room.scratch / secrets.token_hex(8)).mkdir()
    with (folder / (name.lstrip(".- ") or "upload")).open("wb") as file:
        async for block in request.stream():
            file.write(block)
    return {"upload": folder.name}


@router.post("/columns")
def columns(room: InRoom, body: Uploaded) -> Any:
    """An upload's columns, with those that tamis would take as text and as labels."""
    path = uploaded(room, body.upload)
    try:
        table = Reading(sheet=body.sheet, encoding=body.encoding).open(path)
        frame, source = table.whole(), table.source
    except SeveralSheets as error:
        return {"sheets": error.sheets}
    except WrongEncoding as error:
        return {"undecodable": error.cause.replace(str(path), path.name)}
    except TamisError as error:
        raise TamisError(str(error).replace(str(path), path.name)) from None
    source.name = path.name
    require_rows(frame, source)
    frame = records(frame, source.subheaders)
    labelled = label_columns_of(frame, source)
    run = likely_indicators(frame, source, ())
    decisions = len(labelled) == 1 and holds_decisions(frame, labelled[0])
    label = span_of(labelled) if len(labelled) > 1 else next(iter(labelled), None)
    try:
        texts = settle_fields(frame, source, Reading(), labelled)["text"]
    except TamisError:
        texts = []
    if room.is_open:
        with room.desk.reading() as ledger:
            kinds = dict.fromkeys(ledger.settings.columns("text"), "text")
        with suppress(TamisError):
            same = match_fields(frame, source.name, kinds, listed(label))
            texts = list(filter(None, same.values()))
    # The page sends back the names that it shows, so these must tell repeated headers apart.
    firsts = {name: first_of_name(name) for name in source.repeated}
    frame = frame.rename(firsts)
    texts, label = [firsts.get(name, name) for name in texts], firsts.get(label or "", label)
    shown, values = [], {}
    for name in frame.columns[:_COLUMNS_SHOWN]:
        cells = as_text(frame[name]).drop_nulls()
        shown.append([name, [shortened(cell, 90) for cell in cells[:_ROWS_SHOWN]]])
        # Were this column the labels, one of these would be the class to find.
        if plain(name) not in DECISION_COLUMNS and cells.n_unique() <= _VALUES_SHOWN:
            values[name] = cells.unique().sort().to_list()
    return {
        "rows": frame.height,
        "values": values,
        "columns": shown,
        "text": texts,
        "label": label,
        "indicators": span_of(run) if run else None,
        "decisions": decisions,
        "encoding": source.guessed_encoding,
    }


@router.post("/import")
def import_upload(room: InRoom, body: Importing) -> Any:
    path = uploaded(room, body.upload)
    pile = {"data": path, "text": body.text, "label": body.label, "labels": bool(body.label)}
    pile["label_separator"] = body.label_separator
    given: dict[str, Any] = {"positives": path} if body.positives else pile
    given |= {"sheet": body.sheet, "encoding": body.encoding}
    with room.opening:
        usual = project_for(Path(path.name)).name
        project = room.desk.project.path if room.is_open else free_project_name(usual)
        try:
            result = add(project, classes=body.classes, **given | body.changes())
        except TamisError as error:
            raise type(error)(str(error).replace(str(path), path.name)) from None
        if not room.is_open:
            room.open(project)
    # The page has asked about these two.
    notes = [note for note in result.notes if "--label" not in note and "--encoding" not in note]
    notes = [note.replace(str(path), path.name) for note in notes]
    return {"notes": [result.blocks()[0], *notes]}


@router.post("/open")
def open_project(room: InRoom, body: Opening) -> Any:
    with room.opening:
        if not room.is_open:
            if body.name not in _projects_here():
                raise HTTPException(404, "There is no such project here. Reload the page.")
            room.open(body.name)
    return {}


@router.get("/export")
def download(
    room: InRoom, kind: Literal["xlsx", "csv", "ris", "judgements.csv", "tamis", "tamis.db"]
) -> FileResponse:
    project, path = room.desk.project.path, room.scratch / f"{secrets.token_hex(8)}.{kind}"
    if kind == "tamis.db":
        backup(project, path)
    elif kind == "tamis":
        with room.desk.reading() as ledger:
            options = ledger.settings.model_options(room.threads)
        train(project, path, score=False, **options)
    else:
        judgements = kind == "judgements.csv"
        export(project, path, sort=not judgements, judgements=judgements, threads=room.threads)
    return FileResponse(path, background=BackgroundTask(path.unlink))


def uploaded(room: Room, upload: str) -> Path:
    for folder in room.scratch.iterdir():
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
