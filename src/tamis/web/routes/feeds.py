"""Routes for the reading queue, its rules, its sources and its quality."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from tamis.errors import TamisError
from tamis.feeds.configuration import BAD, configure_for_feeds, liked_class
from tamis.feeds.quality import measure_quality, top_terms
from tamis.feeds.rule_effects import describe_rule_effects
from tamis.feeds.rules import add_rule, remove_rule
from tamis.feeds.source_status import source_to_dict, sources_to_opml
from tamis.feeds.sources import Source, add_sources, read_sources, remove_source
from tamis.feeds.subscriptions import resolve_sources, sources_in_list
from tamis.project.classes import find_class, get_or_add_classes
from tamis.project.store import SUFFIX, Project, update_project
from tamis.report.blocks import to_json_safe
from tamis.web.routes.documents import Number, Writing
from tamis.web.routes.project import free_project_name, uploaded
from tamis.web.state import CurrentState, Who

router = APIRouter(prefix="/feed")
_HIDDEN_LISTED = 100


class Marking(Writing):
    document: Number
    mark: Literal["like", "dislike", "read"]
    picked: bool = False
    """Whether it was shown as a random pick."""


class NewRule(BaseModel):
    action: Literal["block", "show"]
    kind: Literal["host", "author", "pattern"]
    value: str


class Chosen(BaseModel):
    id: Number


class Following(BaseModel):
    address: Annotated[str, Field(max_length=4_000)] = ""
    upload: str | None = None
    """An OPML list."""


@router.get("/queue")
def queue(app_state: CurrentState, count: Annotated[int, Query(ge=1, le=10_000)] = 30) -> Any:
    ranked = app_state.feeds.ranked()
    return {
        "items": ranked.items(ranked.mixed()[:count]),
        "queued": ranked.queue.size,
        "unread": ranked.unread,
        "hidden": ranked.hidden.size,
        "end": int(ranked.candidates.documents.max(initial=-1)) + 1,
        "notes": ranked.describe(),
        "working": app_state.feeds.fetching,
    }


@router.post("/mark")
def mark(app_state: CurrentState, who: Who, body: Marking) -> Any:
    project = app_state.session.project
    with app_state.session.read_transaction() as annotation_log:
        good = liked_class(annotation_log.class_names, annotation_log.settings.positive)
        others = (
            n
            for n in (find_class(project, BAD), *annotation_log.class_names)
            if n not in (None, good)
        )
        bad = next(others, None)
        disliked = [] if annotation_log.settings.multi_label else [bad]
    if disliked == [None] and body.mark == "dislike":
        with app_state.session.write_transaction():
            disliked = [*get_or_add_classes(project, [BAD]).values()]
    classes: Any = {"like": [good], "dislike": disliked, "read": None}[body.mark]
    chosen = "picked" if body.picked else "queue"
    app_state.session.mark(who.name, body.request, body.document, classes, chosen)
    return {}


@router.post("/undo")
def undo(app_state: CurrentState, who: Who, body: Writing) -> Any:
    undone = app_state.session.undo(who.name, body.request)
    return {"document": undone and undone.document}


@router.post("/clear")
def clear(app_state: CurrentState, body: Chosen) -> Any:
    """Everything before this document counts as read."""
    with app_state.session.write_transaction() as annotation_log:
        app_state.session.project.update_settings(
            read_before=min(body.id, annotation_log.is_judged.size)
        )
    return {}


@router.get("/rules")
def rules(app_state: CurrentState) -> Any:
    ranked = app_state.feeds.ranked()
    unread = ranked.candidates.unread(ranked.standing.is_judged, ranked.standing.settings)
    every, hidden = describe_rule_effects(
        ranked.standing.rules, ranked.candidates.items.filter(unread)
    )
    return {"rules": every, "hidden": hidden[:_HIDDEN_LISTED], "total": len(hidden)}


@router.post("/rules")
def new_rule(app_state: CurrentState, body: NewRule) -> Any:
    with app_state.session.write_transaction():
        return vars(add_rule(app_state.session.project, body.action, body.kind, body.value))


@router.post("/rules/remove")
def drop_rule(app_state: CurrentState, body: Chosen) -> Any:
    with app_state.session.write_transaction():
        remove_rule(app_state.session.project, body.id)
    return {}


@router.get("/quality")
def quality(app_state: CurrentState) -> Any:
    ranked = app_state.feeds.ranked()
    found, liked = measure_quality(ranked), ranked.standing.liked
    counts = {"liked": int(liked.sum()), "disliked": int((~liked).sum())}
    return to_json_safe(
        vars(found) | counts | {"sentences": found.describe(), "weights": top_terms(ranked)}
    )


@router.get("/sources")
def sources(app_state: CurrentState) -> Any:
    with app_state.session.read_transaction():
        every = list(map(source_to_dict, read_sources(app_state.session.project)))
    return {
        "sources": every,
        "working": app_state.feeds.fetching,
        "outcome": app_state.feeds.outcome,
    }


@router.post("/sources")
def follow(app_state: CurrentState, body: Following) -> Any:
    """People on other machines cannot point the server at its own files or network."""
    notes = list[str]()
    if body.upload is None:
        found = resolve_sources(body.address, "named" if app_state.local else "public", notes)
    else:
        found = sources_in_list(uploaded(app_state, body.upload), notes, named=app_state.local)

    def change(project: Project) -> list[Source]:
        configure_for_feeds(project)
        return add_sources(project, found)

    with app_state.opening:
        path = (
            app_state.session.project.path
            if app_state.is_open
            else free_project_name(f"feeds{SUFFIX}")
        )
        new = update_project(path, change)
        if not app_state.is_open:
            app_state.open(path)
    if not new:
        raise TamisError("You follow that already.")
    app_state.feeds.fetch_now()
    return {"added": [one.name for one in new], "notes": notes}


@router.post("/sources/remove")
def unfollow(app_state: CurrentState, body: Chosen) -> Any:
    with app_state.session.write_transaction():
        remove_source(app_state.session.project, str(body.id))
    return {}


@router.get("/opml")
def opml(app_state: CurrentState) -> Response:
    with app_state.session.read_transaction():
        content = sources_to_opml(
            app_state.session.project.path, read_sources(app_state.session.project)
        )
    return Response(content, media_type="application/octet-stream")


@router.post("/fetch")
def fetch(app_state: CurrentState) -> Any:
    app_state.feeds.fetch_now()
    return {}
