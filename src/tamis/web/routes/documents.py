"""Routes for reading and judging documents."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, Field

from tamis.options.project import MAX_NOTE_LENGTH
from tamis.project.annotations import Judgement
from tamis.project.full_text_search import search, unindexed
from tamis.web.serializers import document_view, fields_of, judgement_view, preview, project_state
from tamis.web.state import CurrentState, Who

router = APIRouter()
Number = Annotated[int, Field(ge=0, lt=2**62)]
DocumentId = Annotated[int, Path(ge=0, lt=2**62)]
_LISTED, _INDEXING_TURNS = 50, 30


class Asking(BaseModel):
    revision: int = -1
    """That of the classes and settings which the page has."""


class Writing(Asking):
    request: Annotated[str, Field(min_length=8, max_length=64)]
    """The same when a request is sent again, so that it is stored once."""


class Judging(Writing):
    document: Number
    classes: list[Number] | None
    note: Annotated[str, Field(max_length=MAX_NOTE_LENGTH)] = ""
    chosen: Literal["search", "history", "review", "conflict"] | None = None
    """Where the person found the document, if it was not handed to them."""


@router.post("/next")
def next_document(app_state: CurrentState, who: Who, body: Asking) -> Any:
    document = document_view(
        app_state.session, app_state.session.next_document(who.name), blind=True
    )
    return {"document": document, "state": project_state(app_state.session, body.revision)}


@router.post("/judge")
def judge(app_state: CurrentState, who: Who, body: Judging) -> Any:
    said = body.document, body.classes, body.chosen or "history", body.note
    document = document_view(
        app_state.session, app_state.session.judge(who.name, body.request, *said), blind=True
    )
    return {"document": document, "state": project_state(app_state.session, body.revision)}


@router.post("/undo")
def undo(app_state: CurrentState, who: Who, body: Writing) -> Any:
    undone = app_state.session.undo(who.name, body.request)
    found = undone and judgement_view(undone) | {"document": undone.document}
    return {"undone": found} | next_document(app_state, who, body)


@router.get("/documents/{document}")
def one_document(app_state: CurrentState, document: DocumentId) -> Any:
    return document_view(app_state.session, document, blind=False)


@router.get("/documents/{document}/guess")
def guess(app_state: CurrentState, document: DocumentId) -> Any:
    with app_state.session.read_transaction() as annotation_log:
        fields, sought = fields_of(app_state.session, document)[0], annotation_log.settings.sought
        name = None if sought is None else annotation_log.class_names[sought]
    return app_state.classifier_service.guess(fields, name)


@router.get("/search")
def search_documents(app_state: CurrentState, q: Annotated[str, Query(max_length=1_000)]) -> Any:
    # In a small pile, or after a small import, the index is whole in a moment.
    for _ in range(_INDEXING_TURNS):
        if not app_state.session.index_more():
            break
    # A search can take a while, so it has a connection of its own and holds nobody up.
    with app_state.session.project.again() as project:
        left, (best, total, words) = len(unindexed(project)), search(project, q, _LISTED)
    with app_state.session.read_transaction() as annotation_log:
        found = [preview(app_state.session, annotation_log, document, words) for document in best]
    return {"results": found, "total": total, "words": words, "unindexed": left}


@router.get("/history")
def history(
    app_state: CurrentState,
    who: Who,
    show: Literal["mine", "all", "skipped", "notes"] = "mine",
    label: int | None = None,
    start: Annotated[int, Query(ge=0)] = 0,
) -> Any:
    """For each document, its latest judgement of the kind asked for, newest first."""
    with app_state.session.read_transaction() as annotation_log:
        kinds: dict[str, Callable[[Judgement], bool]] = {
            "mine": lambda one: one.person == who.name and one.source is None,
            "all": lambda one: True,
            "skipped": lambda one: one.document in annotation_log.skipped,
            "notes": lambda one: bool(one.note),
        }
        latest, wanted = dict[int, Judgement](), kinds[show]
        for one in reversed(annotation_log.judgements):
            if len(latest) > start + _LISTED:
                break
            fits = label is None or label in annotation_log.labels.get(one.document, ())
            if fits and wanted(one) and one in annotation_log.live[one.document]:
                latest.setdefault(one.document, one)
        shown = [
            preview(app_state.session, annotation_log, one.document, [])
            | {"judgement": judgement_view(one)}
            for one in list(latest.values())[start : start + _LISTED]
        ]
        return {"results": shown, "more": len(latest) > start + _LISTED}
