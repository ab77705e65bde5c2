"""Routes for undoing actions."""

from typing import Any

from fastapi import APIRouter, HTTPException

from tamis.api.action_kinds import ACTION_KINDS
from tamis.project.actions import Action, last_standing_action, read_action, stored_answer
from tamis.project.annotations import BLIND_CHOICES, AnnotationLog
from tamis.project.label_actions import find_judgement
from tamis.project.store import Project
from tamis.project.undo import is_reversible, undo_action
from tamis.web.auth import Annotator
from tamis.web.schemas import Id, WriteRequest
from tamis.web.serializers import serialize_state
from tamis.web.state import CurrentAnnotator, CurrentState

router = APIRouter()
_JUDGEMENT_KINDS = ("label", "skip", "note")


class UndoRequest(WriteRequest):
    """A request to undo one action, or else the sender's latest."""

    action: Id | None = None
    ask: bool = False
    """Only name the latest action, so that the page can ask before undoing it."""
    page: str | None = None
    """Where the undo key was pressed: "label", "queue", "review", "conflict", "search" or
    "history". An action that was not made on that page is named first, as with `ask`."""


@router.post("/undo")
def undo(app: CurrentState, annotator: CurrentAnnotator, body: UndoRequest) -> Any:
    """Undo an action and say which, or ask for confirmation if the sender may not expect it."""
    session = app.session
    with session.write_transaction() as log:
        answer = stored_answer(session.project, body.actor(annotator))
        if answer is None:
            answer = _undo_or_ask(session.project, log, annotator, body)
    if answer.get("undone"):
        answer["undone"] = {"address": _address(answer["undone"])} | answer["undone"]
    return answer | {"state": serialize_state(session, body.revision)}


def _undo_or_ask(
    project: Project, log: AnnotationLog, annotator: Annotator, body: UndoRequest
) -> dict[str, Any]:
    if body.action is None:
        action = last_standing_action(project, annotator.name)
        if action is None:
            return {"undone": None}
        if is_reversible(action, ACTION_KINDS) and _needs_confirmation(log, action, body):
            return {"undone": None, "confirm": {"id": action.id, "description": action.description}}
    else:
        action = read_action(project, body.action)
        if action is None:
            raise HTTPException(404, "There is no such action. Reload the page.")
        if action.person != annotator.name and not annotator.is_owner:
            raise HTTPException(403, f"Only {action.person} or the project's owner can undo that.")
    return undo_action(project, log, body.actor(annotator), action, ACTION_KINDS)


def _needs_confirmation(log: AnnotationLog, action: Action, body: UndoRequest) -> bool:
    if body.ask or ACTION_KINDS[action.kind].is_large:
        return True
    if body.page is None:
        return False
    if action.kind not in _JUDGEMENT_KINDS:
        return ACTION_KINDS[action.kind].page != body.page
    judgement = find_judgement(log, action.first_judgement)
    return judgement is not None and _page_of(judgement.chosen_by) != body.page


def _page_of(chosen_by: str) -> str:
    """Return the page on which a judgement was made."""
    if chosen_by in BLIND_CHOICES:
        return "label"
    if chosen_by in ("queue", "picked"):
        return "queue"
    return chosen_by if chosen_by in ("review", "conflict", "search") else "history"


def _address(undone: dict[str, Any]) -> str | None:
    """Return where the page should go to show what was undone, or None if it should stay."""
    if undone["kind"] not in _JUDGEMENT_KINDS:
        return None
    page = _page_of(undone["chosen"])
    if page == "queue":
        return None
    return "#/" if page == "label" else f"#/document?id={undone['document']}&from={page}"
