"""Routes for the reading queue, its rules, its sources and its quality."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from tamis.errors import TamisError
from tamis.feeds.configuration import DISLIKED, configure_for_feeds, require_liked_class
from tamis.feeds.quality import measure_quality, top_terms
from tamis.feeds.rule_effects import describe_rule_effects
from tamis.feeds.rules import add_rule, remove_rule
from tamis.feeds.source_status import source_to_dict, sources_to_opml
from tamis.feeds.sources import Source, add_sources, read_sources, remove_source
from tamis.feeds.subscriptions import resolve_sources, sources_from_opml
from tamis.project.classes import find_class, get_or_add_classes
from tamis.project.session import Session
from tamis.project.store import SUFFIX, Project, update_project
from tamis.report.blocks import to_json_safe
from tamis.web.routes import history
from tamis.web.schemas import Id, WriteRequest
from tamis.web.state import CurrentAnnotator, CurrentState

router = APIRouter(prefix="/feed")
_MAX_HIDDEN_LISTED = 100


class MarkRequest(WriteRequest):
    """The reader's verdict on an item."""

    document: Id
    mark: Literal["like", "dislike", "read"]
    picked: bool = False
    """Whether it was shown as a random pick."""


class RuleRequest(BaseModel):
    """A rule to add."""

    action: Literal["block", "show"]
    kind: Literal["host", "author", "pattern"]
    value: str


class IdRequest(BaseModel):
    """The id of a document, a rule or a source."""

    id: Id


class SourceRequest(BaseModel):
    """What to follow: an address, or else an uploaded OPML list."""

    address: Annotated[str, Field(max_length=4_000)] = ""
    upload: str | None = None


@router.get("/queue")
def get_queue(app: CurrentState, count: Annotated[int, Query(ge=1, le=10_000)] = 30) -> Any:
    """Return the first `count` items of the queue, with its totals."""
    ranked = app.feeds.rank()
    return {
        "items": ranked.items(ranked.interleave_picks()[:count]),
        "queued": ranked.queue.size,
        "unread": ranked.unread,
        "hidden": ranked.hidden.size,
        "end": int(ranked.candidates.documents.max(initial=-1)) + 1,
        "notes": ranked.describe(),
        "working": app.feeds.is_fetching,
    }


@router.post("/mark")
def mark_item(app: CurrentState, annotator: CurrentAnnotator, body: MarkRequest) -> Any:
    """Store a like or a dislike as a label, and "read" as a skip."""
    with app.session.read_transaction() as log:
        liked = require_liked_class(log.class_names, log.settings.positive)
    classes = None
    if body.mark == "like":
        classes = [liked]
    elif body.mark == "dislike":
        classes = _dislike_label(app.session, liked)
    chosen_by = "picked" if body.picked else "queue"
    app.session.mark(annotator.name, body.request, body.document, classes, chosen_by)
    return {}


@router.post("/undo")
def undo(app: CurrentState, annotator: CurrentAnnotator, body: WriteRequest) -> Any:
    """Take back the reader's latest mark, and return its document."""
    undone = history.undo(app, annotator, history.UndoRequest(request=body.request))["undone"]
    return {"document": undone and undone.get("document")}


@router.post("/clear")
def clear_queue(app: CurrentState, body: IdRequest) -> Any:
    """Count every document before this id as read."""
    with app.session.write_transaction() as log:
        app.session.project.update_settings(read_before=min(body.id, log.is_judged.size))
    return {}


@router.get("/rules")
def get_rules(app: CurrentState) -> Any:
    """Return the rules, and the unread items that they hide."""
    ranked = app.feeds.rank()
    is_unread = ranked.candidates.unread(ranked.state.is_judged, ranked.state.settings)
    rules, hidden = describe_rule_effects(
        ranked.state.rules, ranked.candidates.items.filter(is_unread)
    )
    return {"rules": rules, "hidden": hidden[:_MAX_HIDDEN_LISTED], "total": len(hidden)}


@router.post("/rules")
def create_rule(app: CurrentState, body: RuleRequest) -> Any:
    """Add a rule, and return it."""
    with app.session.write_transaction():
        return vars(add_rule(app.session.project, body.action, body.kind, body.value))


@router.post("/rules/remove")
def delete_rule(app: CurrentState, body: IdRequest) -> Any:
    """Remove a rule."""
    with app.session.write_transaction():
        remove_rule(app.session.project, body.id)
    return {}


@router.get("/quality")
def get_quality(app: CurrentState) -> Any:
    """Return how well the queue ranks, and the terms that its model weights most."""
    ranked = app.feeds.rank()
    quality = measure_quality(ranked)
    is_liked = ranked.state.is_liked
    return to_json_safe(
        {
            **vars(quality),
            "liked": int(is_liked.sum()),
            "disliked": int((~is_liked).sum()),
            "sentences": quality.describe(),
            "weights": top_terms(ranked),
        }
    )


@router.get("/sources")
def get_sources(app: CurrentState) -> Any:
    """Return the sources, and the outcome of the latest fetch."""
    with app.session.read_transaction():
        sources = list(map(source_to_dict, read_sources(app.session.project)))
    return {"sources": sources, "working": app.feeds.is_fetching, "outcome": app.feeds.outcome}


@router.post("/sources")
def follow_source(app: CurrentState, body: SourceRequest) -> Any:
    """Add sources and fetch them, creating a project if none is open."""
    notes: list[str] = []
    # Remote users must not be able to point the server at its own files or its private network.
    if body.upload is None:
        sources = resolve_sources(body.address, "named" if app.local else "public", notes)
    else:
        sources = sources_from_opml(app.upload_path(body.upload), notes, named=app.local)

    def add_to(project: Project) -> list[Source]:
        configure_for_feeds(project)
        return add_sources(project, sources)

    with app.open_lock:
        path = app.project_path(f"feeds{SUFFIX}")
        added = update_project(path, add_to)
        if not app.is_open:
            app.open(path)
    if not added:
        raise TamisError("You follow that already.")
    app.feeds.fetch_now()
    return {"added": [source.name for source in added], "notes": notes}


@router.post("/sources/remove")
def unfollow_source(app: CurrentState, body: IdRequest) -> Any:
    """Remove a source. Its items and their labels stay."""
    with app.session.write_transaction():
        remove_source(app.session.project, str(body.id))
    return {}


@router.get("/opml")
def export_opml(app: CurrentState) -> Response:
    """Return the sources as an OPML file."""
    with app.session.read_transaction():
        content = sources_to_opml(app.session.project.path, read_sources(app.session.project))
    return Response(content, media_type="application/octet-stream")


@router.post("/fetch")
def fetch_now(app: CurrentState) -> Any:
    """Start fetching all sources in the background."""
    app.feeds.fetch_now()
    return {}


def _dislike_label(session: Session, liked: int) -> list[int]:
    """Return the classes of a dislike: none if multi-label, or else one that is not `liked`."""
    with session.read_transaction() as log:
        if log.settings.multi_label:
            return []
        for class_id in (find_class(session.project, DISLIKED), *log.class_names):
            if class_id is not None and class_id != liked:
                return [class_id]
    with session.write_transaction():
        return list(get_or_add_classes(session.project, [DISLIKED]).values())
