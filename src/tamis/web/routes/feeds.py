"""Routes for the reading queue, its rules, its sources and its quality."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from tamis.api.following import opml_of, source_view
from tamis.api.queueing import rules_at_work
from tamis.errors import TamisError
from tamis.feeds.quality import measure, strongest
from tamis.feeds.rules import add_rule, remove_rule
from tamis.feeds.setup import BAD, liked_class, open_for_feeds
from tamis.feeds.sources import Source, add_sources, read_sources, remove_source
from tamis.feeds.subscriptions import sources_for, sources_in_list
from tamis.project.classes import classes_for, find_class
from tamis.project.store import SUFFIX, Project, change_project
from tamis.report.blocks import plain
from tamis.web.routes.documents import Number, Writing
from tamis.web.routes.project import free_project_name, uploaded
from tamis.web.state import InRoom, Who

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
def queue(room: InRoom, count: Annotated[int, Query(ge=1, le=10_000)] = 30) -> Any:
    ranked = room.feeds.ranked()
    return {
        "items": ranked.items(ranked.mixed()[:count]),
        "queued": ranked.queue.size,
        "unread": ranked.unread,
        "hidden": ranked.hidden.size,
        "end": int(ranked.shelf.documents.max(initial=-1)) + 1,
        "notes": ranked.describe(),
        "working": room.feeds.fetching,
    }


@router.post("/mark")
def mark(room: InRoom, who: Who, body: Marking) -> Any:
    project = room.desk.project
    with room.desk.reading() as ledger:
        good = liked_class(ledger.names, ledger.settings.positive)
        others = (n for n in (find_class(project, BAD), *ledger.names) if n not in (None, good))
        bad = next(others, None)
        disliked = [] if ledger.settings.multi_label else [bad]
    if disliked == [None] and body.mark == "dislike":
        with room.desk.writing():
            disliked = [*classes_for(project, [BAD]).values()]
    classes: Any = {"like": [good], "dislike": disliked, "read": None}[body.mark]
    chosen = "picked" if body.picked else "queue"
    room.desk.mark(who.name, body.request, body.document, classes, chosen)
    return {}


@router.post("/undo")
def undo(room: InRoom, who: Who, body: Writing) -> Any:
    undone = room.desk.undo(who.name, body.request)
    return {"document": undone and undone.document}


@router.post("/clear")
def clear(room: InRoom, body: Chosen) -> Any:
    """Everything before this document counts as read."""
    with room.desk.writing() as ledger:
        room.desk.project.change(read_before=min(body.id, ledger.taken.size))
    return {}


@router.get("/rules")
def rules(room: InRoom) -> Any:
    ranked = room.feeds.ranked()
    unread = ranked.shelf.unread(ranked.standing.taken, ranked.standing.settings)
    every, hidden = rules_at_work(ranked.standing.rules, ranked.shelf.items.filter(unread))
    return {"rules": every, "hidden": hidden[:_HIDDEN_LISTED], "total": len(hidden)}


@router.post("/rules")
def new_rule(room: InRoom, body: NewRule) -> Any:
    with room.desk.writing():
        return vars(add_rule(room.desk.project, body.action, body.kind, body.value))


@router.post("/rules/remove")
def drop_rule(room: InRoom, body: Chosen) -> Any:
    with room.desk.writing():
        remove_rule(room.desk.project, body.id)
    return {}


@router.get("/quality")
def quality(room: InRoom) -> Any:
    ranked = room.feeds.ranked()
    found, liked = measure(ranked), ranked.standing.liked
    counts = {"liked": int(liked.sum()), "disliked": int((~liked).sum())}
    return plain(
        vars(found) | counts | {"sentences": found.describe(), "weights": strongest(ranked)}
    )


@router.get("/sources")
def sources(room: InRoom) -> Any:
    with room.desk.reading():
        every = list(map(source_view, read_sources(room.desk.project)))
    return {"sources": every, "working": room.feeds.fetching, "outcome": room.feeds.outcome}


@router.post("/sources")
def follow(room: InRoom, body: Following) -> Any:
    """People on other machines cannot point the server at its own files or network."""
    notes = list[str]()
    if body.upload is None:
        found = sources_for(body.address, "named" if room.local else "public", notes)
    else:
        found = sources_in_list(uploaded(room, body.upload), notes, named=room.local)

    def change(project: Project) -> list[Source]:
        open_for_feeds(project)
        return add_sources(project, found)

    with room.opening:
        path = room.desk.project.path if room.is_open else free_project_name(f"feeds{SUFFIX}")
        new = change_project(path, change)
        if not room.is_open:
            room.open(path)
    if not new:
        raise TamisError("You follow that already.")
    room.feeds.fetch_now()
    return {"added": [one.name for one in new], "notes": notes}


@router.post("/sources/remove")
def unfollow(room: InRoom, body: Chosen) -> Any:
    with room.desk.writing():
        remove_source(room.desk.project, str(body.id))
    return {}


@router.get("/opml")
def opml(room: InRoom) -> Response:
    with room.desk.reading():
        content = opml_of(room.desk.project.path, read_sources(room.desk.project))
    return Response(content, media_type="application/octet-stream")


@router.post("/fetch")
def fetch(room: InRoom) -> Any:
    room.feeds.fetch_now()
    return {}
