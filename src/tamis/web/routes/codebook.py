"""Routes for reading, editing, importing and downloading the codebook."""

import secrets
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse
from pydantic import BaseModel
from starlette.background import BackgroundTask

from tamis.api.export import export
from tamis.data.cells import replace_surrogates
from tamis.data.codebook_entry import CodebookEntry, clean_examples
from tamis.datasets.codebook import open_codebook
from tamis.project.actions import Outcome, run_action, stored_answer
from tamis.project.codebook import (
    CODEBOOK_TABLES,
    CodebookChanges,
    edit_entry,
    import_codebook,
)
from tamis.project.store import Project, preview_update, update_project
from tamis.web.schemas import Id, WriteRequest
from tamis.web.serializers import serialize_state
from tamis.web.state import AppState, CurrentAnnotator, CurrentState
from tamis.web.uploads import delete_upload, hide_folder, naming_upload

router = APIRouter(prefix="/codebook")
_PAGE_SIZE = 50
_PREVIEW_ROWS = 3


class EntryFields(BaseModel):
    """The parts of an entry that a person can edit."""

    name: str = ""
    description: str = ""
    examples: list[str] = []
    parent: str = ""

    def to_entry(self) -> CodebookEntry:
        """Return the parts as they would be stored, with a blank label."""
        name, description, parent = (
            replace_surrogates(text).strip() for text in (self.name, self.description, self.parent)
        )
        examples = clean_examples(map(replace_surrogates, self.examples))
        return CodebookEntry("", name, description, examples, parent)


class EntryRequest(WriteRequest):
    """A class's entry as the person left it, and as they found it."""

    id: Id
    edited: EntryFields
    original: EntryFields


class CodebookUpload(WriteRequest):
    """An earlier upload that holds a codebook."""

    upload: str


@router.get("")
def list_codebook(
    app: CurrentState,
    q: Annotated[str, Query(max_length=1_000)] = "",
    start: Annotated[int, Query(ge=0)] = 0,
    ids: Annotated[list[int] | None, Query()] = None,
) -> Any:
    """Return a page of the classes whose entries have every word of `q`, or else those of `ids`."""
    # The log replaces these when they change, so they can be searched without its lock.
    with app.session.read_transaction() as log:
        names = log.class_names
        stored = log.codebook
    class_ids = list(names) if ids is None else [number for number in ids if number in names]

    def get_entry(class_id: int) -> CodebookEntry:
        return stored.get(class_id) or CodebookEntry(names[class_id])

    if words := q.casefold().split():
        ranks = {class_id: _search_rank(get_entry(class_id), words) for class_id in class_ids}
        class_ids = sorted(filter(ranks.__getitem__, class_ids), key=ranks.__getitem__)
    page = class_ids[start : start + _PAGE_SIZE]
    return {
        "entries": [{"id": class_id} | vars(get_entry(class_id)) for class_id in page],
        "total": len(class_ids),
        "page_size": _PAGE_SIZE,
    }


@router.post("/entry")
def change_entry(app: CurrentState, annotator: CurrentAnnotator, body: EntryRequest) -> Any:
    """Store a class's name, definition, examples and parent."""
    project = app.session.project
    app.session.run_action(
        body.actor(annotator),
        lambda _: edit_entry(project, body.id, body.edited.to_entry(), body.original.to_entry()),
        ["codebook"],
    )
    return {"state": serialize_state(app.session)}


@router.post("/preview")
def preview_upload(app: CurrentState, body: CodebookUpload) -> Any:
    """Return how an upload is read and what importing it would change, and store nothing."""
    notes: list[str] = []
    entries = _read_upload(app, body.upload, notes)
    changes = CodebookChanges([entry.label for entry in entries], [], [])
    if app.is_open:
        changes = preview_update(
            app.session.project.path, lambda project: import_codebook(project, entries)
        )
    first_entries = [vars(entry) for entry in entries[:_PREVIEW_ROWS]]
    return {"message": changes.describe(), "entries": first_entries, "notes": notes}


@router.post("/import")
def import_upload(app: CurrentState, annotator: CurrentAnnotator, body: CodebookUpload) -> Any:
    """Import an upload into the codebook, as one action."""
    actor = body.actor(annotator)
    # After a restart the upload is gone, but a retry must still get its answer.
    with app.session.read_transaction():
        answer = stored_answer(app.session.project, actor)
    if answer is None:
        entries = _read_upload(app, body.upload, [])

        def change(project: Project) -> Outcome:
            changes = import_codebook(project, entries)
            answer = {"message": changes.describe()}
            if not changes.added and not changes.changed:
                return Outcome(answer=answer)
            return Outcome("codebook import", "importing a codebook", answer=answer)

        answer = update_project(
            app.session.project.path,
            lambda project: run_action(project, actor, lambda: change(project), CODEBOOK_TABLES),
        )
        delete_upload(app.upload_path(body.upload))
    return answer | {"state": serialize_state(app.session)}


@router.get("/export")
def download_codebook(app: CurrentState, kind: Literal["xlsx", "csv"]) -> FileResponse:
    """Return the codebook as a table that can be imported again."""
    path = app.scratch / f"{secrets.token_hex(8)}.{kind}"
    export(app.session.project.path, path, codebook=True)
    return FileResponse(path, background=BackgroundTask(path.unlink))


def _read_upload(app: AppState, upload: str, notes: list[str]) -> list[CodebookEntry]:
    """Read an uploaded codebook. Errors name the file without the server's temporary folder."""
    path = app.upload_path(upload)
    file_notes: list[str] = []
    with naming_upload(path):
        entries = open_codebook(path, file_notes)
    notes += [hide_folder(note, path) for note in file_notes]
    return entries


def _search_rank(entry: CodebookEntry, words: list[str]) -> int:
    """Return 1 if the label and name have every word, 2 if the whole entry does, and else 0."""
    heading = f"{entry.label} {entry.name}".casefold()
    if all(word in heading for word in words):
        return 1
    text = " ".join((heading, entry.description, entry.parent, *entry.examples)).casefold()
    return 2 if all(word in text for word in words) else 0
