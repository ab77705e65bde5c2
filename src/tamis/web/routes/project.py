"""Routes for opening a project, and for changing its classes and settings."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from tamis.data.formats.registry import READABLE_FORMATS
from tamis.project import classes
from tamis.project.configuration import configure_project
from tamis.project.store import SUFFIX, is_project
from tamis.web.schemas import Id, SettingsRequest
from tamis.web.serializers import serialize_state
from tamis.web.state import CurrentAnnotator, CurrentState

router = APIRouter()


class ClassRequest(BaseModel):
    """Without an `id` a class is added. With `into` it is merged, and otherwise renamed."""

    id: Id | None = None
    name: str = ""
    into: Id | None = None


class OpenRequest(BaseModel):
    """The file name of a project in the working directory."""

    name: str


@router.get("/state")
def get_state(app: CurrentState, annotator: CurrentAnnotator) -> Any:
    """Return who is asking, and the open project's state or else the projects to choose from."""
    state = {
        "person": annotator.name,
        "owner": annotator.is_owner,
        "local": app.local,
        "formats": READABLE_FORMATS,
    }
    if not app.is_open:
        return state | {"project": None, "projects": _list_projects(), "folder": str(Path.cwd())}
    return state | {"project": app.session.project.path.name} | serialize_state(app.session)


@router.post("/classes")
def change_class(app: CurrentState, body: ClassRequest) -> Any:
    """Add, rename or merge a class. A retry after a dropped connection changes nothing more."""
    project = app.session.project
    class_id = body.id
    with app.session.write_transaction() as log:
        if class_id is None:
            class_ids = {name: known_id for known_id, name in log.class_names.items()}
            class_id = class_ids.get(body.name.strip()) or classes.add_class(project, body.name)
        elif body.into is None:
            classes.rename_class(project, class_id, body.name)
        elif log.merged_classes.get(class_id) != body.into:
            classes.merge_class(project, class_id, body.into)
    return {"id": class_id, "state": serialize_state(app.session)}


@router.post("/settings")
def change_settings(app: CurrentState, body: SettingsRequest) -> Any:
    """Change the project's settings."""
    with app.session.write_transaction():
        configure_project(app.session.project, **body.changes())
    return {"state": serialize_state(app.session)}


@router.post("/open")
def open_project(app: CurrentState, body: OpenRequest) -> Any:
    """Open a project of the working directory, unless one is open already."""
    with app.open_lock:
        if not app.is_open:
            if body.name not in _list_projects():
                raise HTTPException(404, "There is no such project here. Reload the page.")
            app.open(body.name)
    return {}


def _list_projects() -> list[str]:
    """Return the names of the projects in the working directory, the most recent first."""
    paths = filter(is_project, Path.cwd().glob(f"*{SUFFIX}"))
    return [path.name for path in sorted(paths, key=lambda path: -path.stat().st_mtime)]
