"""Routes for listing the team, making and revoking links, and removing people."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, HTTPException

from tamis.errors import TamisError
from tamis.project import people
from tamis.project.actions import Outcome
from tamis.project.annotations import AnnotationLog
from tamis.web.auth import Annotator, validate_name
from tamis.web.schemas import WriteRequest
from tamis.web.serializers import serialize_state
from tamis.web.state import AppState, CurrentAnnotator, CurrentState

router = APIRouter()


class PersonRequest(WriteRequest):
    """A change that concerns one person."""

    name: str


class RemovalRequest(PersonRequest):
    """A person to remove."""

    withdraw_labels: bool = False


@router.get("/people")
def get_people(app: CurrentState) -> Any:
    """Return everybody who has labelled, been invited or been removed."""
    with app.session.project.new_connection() as project, project.read_transaction():
        return {"people": list(map(asdict, people.list_people(project)))}


@router.post("/invite")
def invite(app: CurrentState, annotator: CurrentAnnotator, body: PersonRequest) -> Any:
    """Make a link for a person, and revoke any that they had. Only the owner may."""
    _require_link_owner(app, annotator)
    project = app.session.project
    name = validate_name(body.name)
    token = people.create_token()
    with app.session.write_transaction():
        answer = app.session.run_action(
            body.actor(annotator), lambda _: people.renew_link(project, name, token)
        )
        # Tokens are not stored, so a retry, whose first answer was lost, gets another one.
        if people.find_link(project, token) is None:
            people.add_link(project, name, token, owner=answer.get("owner", False))
    return {"name": name, "token": token}


@router.post("/people/revoke")
def revoke_links(app: CurrentState, annotator: CurrentAnnotator, body: PersonRequest) -> Any:
    """End all of a person's links. Only the owner may."""
    _require_link_owner(app, annotator)
    if body.name == annotator.name:
        raise TamisError("That would lock you out. Make a new link for yourself instead.")
    project = app.session.project
    return app.session.run_action(
        body.actor(annotator), lambda _: people.revoke_links(project, body.name)
    )


@router.post("/people/remove")
def remove_person(app: CurrentState, annotator: CurrentAnnotator, body: RemovalRequest) -> Any:
    """Remove a person, with or without their labels. Only the owner may."""
    _require_owner(annotator)
    if body.name == annotator.name:
        raise TamisError("You cannot remove yourself. Ask a colleague, or use another name.")
    project = app.session.project

    def change(_: AnnotationLog) -> Outcome:
        if body.name not in {person.name for person in people.list_people(project)}:
            raise HTTPException(404, "There is nobody of that name here. Reload the page.")
        return people.remove_person(project, body.name, withdraw_labels=body.withdraw_labels)

    app.session.run_action(body.actor(annotator), change, [people.REMOVED_PEOPLE])
    return {"state": serialize_state(app.session)}


@router.post("/people/restore")
def restore_person(app: CurrentState, annotator: CurrentAnnotator, body: PersonRequest) -> Any:
    """Bring a removed person back. Only the owner may."""
    _require_owner(annotator)
    app.session.run_action(
        body.actor(annotator),
        lambda _: people.restore_person(app.session.project, body.name),
        [people.REMOVED_PEOPLE],
    )
    return {"state": serialize_state(app.session)}


def _require_owner(annotator: Annotator) -> None:
    if not annotator.is_owner:
        raise HTTPException(403, "Only whoever started the app can change the team.")


def _require_link_owner(app: AppState, annotator: Annotator) -> None:
    if app.local:
        raise HTTPException(403, "This app runs for one machine, where people type their name.")
    _require_owner(annotator)
