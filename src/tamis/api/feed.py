"""`tamis.feed`: a function for each of the `tamis feed` commands.

The HTTP client, the parsers and the model take longer to import than most of these functions take
to run, so each function imports what it needs.
"""

import builtins
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tamis.data.files import atomic_write, check_output, uncompressed_name
from tamis.errors import TamisError, plural, quoted
from tamis.feeds.source_actions import follow_outcome, unfollow_outcome
from tamis.feeds.source_status import describe_status, sources_to_opml
from tamis.feeds.sources import Source, add_sources, read_sources, remove_source
from tamis.interface.functions import takes
from tamis.options.aliases import FilePath
from tamis.options.commands.feed import (
    FeedAddOptions,
    FeedFetchOptions,
    FeedListOptions,
    FeedQualityOptions,
    FeedQueueOptions,
    FeedRemoveOptions,
    FeedRulesOptions,
)
from tamis.options.values import as_items, listed
from tamis.project.actions import Outcome, command_actor, run_action
from tamis.project.row_changes import SETTINGS
from tamis.project.settings import given_settings
from tamis.project.store import SUFFIX, Project, is_project, update_project
from tamis.report.fetch_failures import describe_fetch_failures
from tamis.results.feed import FetchResult, QualityResult, QueueResult, RulesResult, SourcesResult

if TYPE_CHECKING:
    from tamis.feeds.queue import RankedQueue

__all__ = [
    "FetchResult",
    "QualityResult",
    "QueueResult",
    "RulesResult",
    "SourcesResult",
    "add",
    "fetch",
    "list",
    "quality",
    "queue",
    "remove",
    "rules",
]

_ATOM_SUFFIXES = (".atom", ".xml")
_MAX_SOURCES_NAMED = 3

# The function `list` hides the built-in type in this module.
_Sources = builtins.list[Source]


@takes(FeedAddOptions)
def add(options: FeedAddOptions) -> SourcesResult:
    """Follow each of `sources`, making the project if need be. The project keeps the settings."""
    from tamis.feeds.configuration import configure_for_feeds
    from tamis.feeds.subscriptions import resolve_sources

    settings = given_settings(options)
    if not is_project(options.project):
        if not options.sources or "://" in str(options.project):
            raise TamisError(
                f"There is no project {options.project}. Name a project and then a source, like: "
                f"tamis feed add news{SUFFIX} hn"
            )
        check_output(options.project)
    options.progress("Looking for feeds", None)
    notes: builtins.list[str] = []
    requested: _Sources = []
    for address in options.sources:
        requested += resolve_sources(
            str(address), "any" if options.allow_private else "named", notes, options.days
        )

    def update(project: Project) -> tuple[_Sources, _Sources]:
        added: _Sources = []

        def change() -> Outcome:
            before = project.settings()
            configure_for_feeds(project, options.positive)
            if settings:
                replace(project.settings(), **settings).require_use_for_encoder()
                project.update_settings(**settings)
            added.extend(add_sources(project, requested))
            if added or project.settings() == before:
                return follow_outcome(added)
            return Outcome("settings", "changing the settings of the queue")

        # A project stays ready for items, whatever is undone, so that is no part of the action.
        if project.settings().feed_import is None:
            configure_for_feeds(project, options.positive)
        run_action(project, command_actor(), change, [SETTINGS])
        return added, read_sources(project)

    added, sources = update_project(options.project, update)
    sentences = []
    if len(added) > _MAX_SOURCES_NAMED:
        sentences.append(f"Added {plural(len(added), 'source')}.")
    elif added:
        sentences.append(f"Added {quoted(source.name for source in added)}.")
    if settings:
        sentences.append("Saved the settings.")
    if len(requested) > len(added):
        sentences.append(f"Passed over {len(requested) - len(added):,} that it followed.")
    sentences.append(f"{options.project} follows {plural(len(sources), 'source')}.")
    next_step = f"Next: tamis feed fetch {shlex.quote(str(options.project))}"
    return SourcesResult(sources=sources, summary=[" ".join(sentences), next_step], notes=notes)


@takes(FeedListOptions)
def list(options: FeedListOptions) -> SourcesResult:
    """List the sources that a project follows, or write them as OPML."""
    output = options.output
    if output is not None:
        if Path(output).suffix.lower() not in (".opml", ".xml"):
            raise TamisError(f"The list is written as OPML, so end {output} in .opml.")
        check_output(output, [options.project])
    with _open_project(options.project) as project, project.read_transaction():
        sources = read_sources(project)
    if output is None:
        return SourcesResult(sources=sources, summary=[], notes=[])
    _refuse_overwriting_source(output, sources)
    with atomic_write(output) as file:
        file.write(sources_to_opml(options.project, sources))
    summary = f"Saved {output}, with {plural(len(sources), 'source')}."
    return SourcesResult(sources=sources, summary=[summary], notes=[])


@takes(FeedRemoveOptions)
def remove(options: FeedRemoveOptions) -> SourcesResult:
    """Stop following sources. Their items and labels stay."""
    with _open_project(options.project) as project, project.write_transaction():
        removed = [remove_source(project, str(source)) for source in options.sources]
        run_action(project, command_actor(), lambda: unfollow_outcome(removed))
        summary = f"Removed {quoted(source.name for source in removed)}. The items stay."
        return SourcesResult(sources=read_sources(project), summary=[summary], notes=[])


@takes(FeedFetchOptions)
def fetch(options: FeedFetchOptions) -> FetchResult:
    """Pull what is new from every source. The settings hold for this call alone."""
    from tamis.feeds.poll import poll

    pages = None
    with _open_project(options.project) as project:
        settings = replace(project.settings(), **given_settings(options))
        polled = poll(project, settings, partial(options.progress, "Fetching"), force=options.force)
        if not polled:
            raise TamisError(f"{options.project} follows no source. Add one with tamis feed add.")
        failed = [result.source for result in polled if result.source.error]
        notes = [f"{s.name} ({s.display_address}): {describe_status(s)}" for s in failed]
        if settings.pages:
            from tamis.feeds.page_texts import add_page_texts

            on_progress = partial(options.progress, "Reading pages")
            pages, failures = add_page_texts(project, settings, on_progress)
            notes += describe_fetch_failures(failures)
    return FetchResult(polled=polled, pages=pages, notes=notes)


@takes(FeedQueueOptions)
def queue(options: FeedQueueOptions) -> QueueResult:
    """Rank the unread items, and give the best. The settings hold for this call alone."""
    from tamis.data.writer import write_table
    from tamis.feeds.atom import as_atom

    output = options.output
    if output is not None:
        _check_queue_output(output, options.project)
    ranked = _rank(options)
    result = QueueResult(
        items=ranked.items(ranked.queue),
        unread=ranked.unread,
        hidden=ranked.hidden.size,
        basis=ranked.basis,
        output=None if output is None else str(output),
        notes=ranked.describe(),
    )
    if output is not None and _is_atom(output):
        with atomic_write(output) as file:
            file.write(as_atom(Path(options.project).name, result.items))
    elif output is not None:
        write_table([result.table], output, raw=options.raw)
    return result


@takes(FeedRulesOptions)
def rules(options: FeedRulesOptions) -> RulesResult:
    """Add or remove rules, and list them with what they hide."""
    from tamis.feeds.queue import load_candidates
    from tamis.feeds.rule_actions import RULE_TABLES, change_rules
    from tamis.feeds.rule_effects import describe_rule_effects
    from tamis.feeds.rules import parse_rule, read_rules
    from tamis.project.annotations import AnnotationLog

    new_rules = []
    for name, values in options.given().items():
        if name not in ("project", "remove"):
            action, kind = name.split("_")
            new_rules += [parse_rule(action, kind, value) for value in listed(values)]
    with _open_project(options.project) as project:
        change = partial(change_rules, project, new_rules, as_items(options.remove))
        run_action(project, command_actor(), change, RULE_TABLES)
        with project.read_transaction():
            annotation_log = AnnotationLog(project)
            all_rules = read_rules(project)
            candidates = load_candidates(project, annotation_log, annotation_log.settings)
    is_unread = candidates.unread(annotation_log.is_judged, annotation_log.settings)
    described, hidden = describe_rule_effects(all_rules, candidates.items.filter(is_unread))
    return RulesResult(rules=described, hidden=hidden, notes=[])


@takes(FeedQualityOptions)
def quality(options: FeedQualityOptions) -> QualityResult:
    """Measure how well the queue ranks, forward in time, and list what its model has learnt.

    The settings hold for this call alone.
    """
    from tamis.feeds.quality import measure_quality, top_terms

    ranked = _rank(options)
    notes = [*ranked.ranker.feature_matrix.notes]
    return QualityResult(quality=measure_quality(ranked), weights=top_terms(ranked), notes=notes)


def _open_project(path: FilePath) -> Project:
    if not Path(path).expanduser().exists():
        raise TamisError(f"There is no project {path}. Make one with tamis feed add.")
    return Project(path)


def _refuse_overwriting_source(output: FilePath, sources: _Sources) -> None:
    """A source can be a local file, which no output may replace."""
    check_output(output, [source.address for source in sources if not source.url])


def _is_atom(output: FilePath) -> bool:
    return str(output).lower().endswith(_ATOM_SUFFIXES)


def _check_queue_output(output: FilePath, project_path: FilePath) -> None:
    from tamis.data.writer import OUTPUT_SUFFIXES

    if not (_is_atom(output) or uncompressed_name(str(output)).endswith(OUTPUT_SUFFIXES)):
        raise TamisError(f"End {output} in .atom or .xml for a feed, or in .csv for a table.")
    check_output(output, [project_path])
    with _open_project(project_path) as project:
        _refuse_overwriting_source(output, read_sources(project))


def _rank(options: FeedQueueOptions | FeedQualityOptions) -> "RankedQueue":
    from tamis.feeds.queue import QueueState, load_candidates, rank_queue
    from tamis.feeds.ranker import FeedRanker
    from tamis.project.annotations import AnnotationLog
    from tamis.project.classes import require_class

    changes = given_settings(options)
    options.progress("Ranking", None)
    with _open_project(options.project) as project, project.read_transaction():
        annotation_log = AnnotationLog(project)
        if options.positive is not None:
            changes["positive"] = require_class(project, str(options.positive))
        settings = replace(annotation_log.settings, **changes)
        state = QueueState.of(project, annotation_log, settings)
        candidates = load_candidates(project, annotation_log, settings, options.days)
    return rank_queue(candidates, FeedRanker(candidates, settings, options.threads), state)
