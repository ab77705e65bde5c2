"""Routes for the reasons for exclusion, and for the screening report."""

import secrets
from typing import Any

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel
from starlette.background import BackgroundTask

from tamis.project.annotations import AnnotationLog
from tamis.project.reasons import REASONS_TABLE, ReasonEntry, replace_reasons, store_reason
from tamis.project.screening_summary import summarise_screening
from tamis.report.screening import write_screening_report
from tamis.web.schemas import Id, WriteRequest
from tamis.web.serializers import serialize_state
from tamis.web.state import CurrentAnnotator, CurrentState

router = APIRouter()


class ListedReason(BaseModel):
    """A line of the list. A new one has no id."""

    name: str
    id: Id | None = None


class ReasonListRequest(WriteRequest):
    """The whole list of reasons, in order."""

    reasons: list[ListedReason]


class ReasonRequest(WriteRequest):
    """The reason for an excluded document, or None to clear it."""

    document: Id
    reason: Id | None


@router.post("/reasons")
def save_reason_list(
    app: CurrentState, annotator: CurrentAnnotator, body: ReasonListRequest
) -> Any:
    """Add, rename, reorder and remove reasons."""
    entries = [ReasonEntry(reason.name, reason.id) for reason in body.reasons]
    app.session.run_action(
        body.actor(annotator), lambda log: replace_reasons(log.project, entries), [REASONS_TABLE]
    )
    return {"state": serialize_state(app.session)}


@router.post("/reason")
def save_reason(app: CurrentState, annotator: CurrentAnnotator, body: ReasonRequest) -> Any:
    """Change a document's reason, without labelling it again."""
    return app.session.run_action(
        body.actor(annotator), lambda log: store_reason(log, body.document, body.reason)
    )


@router.get("/report")
def download_report(app: CurrentState) -> FileResponse:
    """Return the screening report."""
    # It reads every judgement, so it uses its own connection and does not hold the session's lock.
    with app.session.project.new_connection() as project, project.read_transaction():
        summary = summarise_screening(AnnotationLog(project))
    path = app.scratch / f"{secrets.token_hex(8)}.html"
    write_screening_report(summary, path)
    return FileResponse(path, filename="report.html", background=BackgroundTask(path.unlink))
