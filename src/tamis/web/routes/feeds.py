"""Routes for the reading queue, its rules, its sources and its quality."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from tamis.errors import TamisError
from tamis.feeds.configuration import DISLIKED, configure_for_feeds, require_liked_class
from tamis.feeds.quality import measure_quality, top_terms
from tamis.feeds.rule_actions import RULE_TABLES, change_rules, mute_host
from tamis.feeds.rule_effects import describe_rule_effects, preview_rule
from tamis.feeds.rules import Rule, parse_rule
from tamis.feeds.source_actions import follow_outcome, unfollow_outcome
from tamis.feeds.source_status import source_to_dict, sources_to_opml
from tamis.feeds.sources import add_sources, read_sources, remove_source
from tamis.feeds.subscriptions import resolve_sources, sources_from_opml
from tamis.project.actions import Outcome, run_action, stored_answer
from tamis.project.annotations import AnnotationLog
from tamis.project.classes import find_class, get_or_add_classes
from tamis.project.label_actions import Decision, store_decision
from tamis.project.row_changes import SETTINGS
from tamis.project.session import Session
from tamis.project.store import SUFFIX, Project, is_project, update_project
from tamis.report.blocks import to_json_safe
from tamis.web.schemas import Id, WriteRequest
from tamis.web.state import AppState, CurrentAnnotator, CurrentState

router = APIRouter(prefix="/feed")
_MAX_HIDDEN_LISTED = 100
_DEFAULT_PROJECT = f"feeds{SUFFIX}"
_MARK_DESCRIPTIONS = {"like": "a like", "dislike": "a dislike", "read": "marking an item as read"}


class MarkRequest(WriteRequest):
    """The reader's verdict on an item."""

    document: Id
    mark: Literal["like", "dislike", "read"]
    picked: bool = False
    """Whether it was shown as a random pick."""


class RuleFields(BaseModel):
    """A rule as it was typed."""

    action: Literal["block", "show"]
    kind: Literal["host", "author", "words", "regex"]
    value: str


class RuleRequest(RuleFields, WriteRequest):
    """A rule to add."""


class MuteRequest(WriteRequest):
    """A host to block."""

    host: str


class IdRequest(WriteRequest):
    """The id of a document, a rule or a source."""

    id: Id


class SourceRequest(WriteRequest):
    """What to follow: an address, or else an uploaded OPML list."""

    address: Annotated[str, Field(max_length=4_000)] = ""
    upload: str | None = None


@router.get("/queue")
def get_queue(
    app: CurrentState,
    count: Annotated[int, Query(ge=1, le=10_000)] = 30,
    listed: Annotated[list[Id] | None, Query()] = None,
) -> Any:
    """Return the queue's first `count` items, its totals, and the status of those `listed`."""
    # This is read first: a fetch stores its items before it ends.
    is_fetching = app.feeds.is_fetching
    ranked = app.feeds.rank()
    return {
        "items": ranked.items(ranked.interleave_picks()[:count]),
        "statuses": ranked.statuses(listed or []),
        "queued": ranked.queue.size,
        "unread": ranked.unread,
        "hidden": ranked.hidden.size,
        "end": int(ranked.candidates.documents.max(initial=-1)) + 1,
        "notes": ranked.describe(),
        "working": is_fetching,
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
    actor = body.actor(annotator)
    chosen_by = "picked" if body.picked else "queue"
    decision = Decision(body.document, classes, chosen_by)

    def change(log: AnnotationLog) -> Outcome:
        outcome = store_decision(app.session.project, log, actor, decision)
        return replace(outcome, description=_MARK_DESCRIPTIONS[body.mark])

    return app.session.run_action(actor, change)


@router.post("/clear")
def clear_queue(app: CurrentState, annotator: CurrentAnnotator, body: IdRequest) -> Any:
    """Count every document before this id as read."""

    def change(log: AnnotationLog) -> Outcome:
        end = min(body.id, log.is_judged.size)
        if end <= log.settings.read_before:
            return Outcome()
        app.session.project.update_settings(read_before=end)
        return Outcome("mark all read", "marking all as read")

    return app.session.run_action(body.actor(annotator), change, [SETTINGS])


@router.get("/rules")
def get_rules(app: CurrentState) -> Any:
    """Return the rules, and the unread items that they hide."""
    ranked = app.feeds.rank()
    is_unread = ranked.candidates.unread(ranked.state.is_judged, ranked.state.settings)
    rules, hidden = describe_rule_effects(
        ranked.state.rules, ranked.candidates.items.filter(is_unread)
    )
    return {"rules": rules, "hidden": hidden[:_MAX_HIDDEN_LISTED], "total": len(hidden)}


@router.get("/rules/preview")
def get_rule_preview(app: CurrentState, fields: Annotated[RuleFields, Query()]) -> Any:
    """Return what a rule would hide or show, or else the `reason` why it cannot be added."""
    try:
        rule = parse_rule(fields.action, fields.kind, fields.value)
    except TamisError as error:
        return {"reason": str(error)}
    return _preview(app, rule)


@router.post("/rules")
def create_rule(app: CurrentState, annotator: CurrentAnnotator, body: RuleRequest) -> Any:
    """Add a rule, and say what it does."""
    rule = parse_rule(body.action, body.kind, body.value)
    effects = _preview(app, rule)
    return effects | app.session.run_action(
        body.actor(annotator), lambda _: change_rules(app.session.project, [rule]), RULE_TABLES
    )


@router.post("/mute")
def mute(app: CurrentState, annotator: CurrentAnnotator, body: MuteRequest) -> Any:
    """Block a host, and say what that does."""
    rule = parse_rule("block", "host", body.host)
    effects = _preview(app, rule)
    return effects | app.session.run_action(
        body.actor(annotator), lambda _: mute_host(app.session.project, rule), RULE_TABLES
    )


@router.post("/rules/remove")
def delete_rule(app: CurrentState, annotator: CurrentAnnotator, body: IdRequest) -> Any:
    """Remove a rule."""
    project = app.session.project
    return app.session.run_action(
        body.actor(annotator), lambda _: change_rules(project, remove=[body.id]), RULE_TABLES
    )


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
    # These are read first: a fetch stores its results before it ends.
    is_fetching = app.feeds.is_fetching
    active_ids = app.feeds.active_sources.ids
    with app.session.read_transaction():
        sources = [
            source_to_dict(source) | {"fetching": source.id in active_ids}
            for source in read_sources(app.session.project)
        ]
    return {"sources": sources, "working": is_fetching, "outcome": app.feeds.outcome}


@router.post("/sources")
def follow_source(app: CurrentState, annotator: CurrentAnnotator, body: SourceRequest) -> Any:
    """Add sources and fetch them. With no project open, they go to the folder's feeds project."""
    actor = body.actor(annotator)
    if app.is_open:
        # A retry must not need the upload or the site again.
        with app.session.read_transaction():
            earlier_answer = stored_answer(app.session.project, actor)
        if earlier_answer is not None:
            return earlier_answer | {"notes": []}
    notes: list[str] = []
    # Remote users must not be able to point the server at its own files or its private network.
    if body.upload is None:
        sources = resolve_sources(body.address, "named" if app.local else "public", notes)
    else:
        sources = sources_from_opml(app.upload_path(body.upload), notes, named=app.local)

    def add_to(project: Project) -> dict[str, Any]:
        configure_for_feeds(project)
        return run_action(project, actor, lambda: follow_outcome(add_sources(project, sources)))

    with app.open_lock:
        path = app.project_path(_DEFAULT_PROJECT)
        if not app.is_open and is_project(_DEFAULT_PROJECT):
            path = Path(_DEFAULT_PROJECT)
            notes.append(f"Opened {path}, which has your earlier sources.")
        answer = update_project(path, add_to)
        if not app.is_open:
            app.open(path)
    app.feeds.start_fetch()
    return answer | {"notes": notes}


@router.post("/sources/remove")
def unfollow_source(app: CurrentState, annotator: CurrentAnnotator, body: IdRequest) -> Any:
    """Remove a source. Its items and their labels stay."""

    def change(log: AnnotationLog) -> Outcome:
        project = app.session.project
        if not project.query_value("SELECT count(*) FROM sources WHERE id = ?", body.id):
            return Outcome()
        return unfollow_outcome([remove_source(project, str(body.id))])

    return app.session.run_action(body.actor(annotator), change)


@router.get("/opml")
def export_opml(app: CurrentState) -> Response:
    """Return the sources as an OPML file."""
    with app.session.read_transaction():
        content = sources_to_opml(app.session.project.path, read_sources(app.session.project))
    return Response(content, media_type="application/octet-stream")


@router.post("/fetch")
def fetch_now(app: CurrentState) -> Any:
    """Start fetching all sources in the background."""
    app.feeds.start_fetch()
    return {}


def _preview(app: AppState, rule: Rule) -> dict[str, Any]:
    ranked = app.feeds.rank()
    state = ranked.state
    is_unread = ranked.candidates.unread(state.is_judged, state.settings)
    is_liked = np.isin(ranked.candidates.documents, state.labelled[state.is_liked])
    return preview_rule(rule, state.rules, ranked.candidates.items, is_unread, is_liked)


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
