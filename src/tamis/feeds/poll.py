"""Polling every source for new entries, and storing them. A failing source delays no other."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tamis.feeds import hacker_news
from tamis.feeds.items import store_entries
from tamis.feeds.parser import Entry, read_feed
from tamis.feeds.sources import BACKOFF_UNTIL, Source, read_sources, update_source
from tamis.feeds.subscriptions import ACCEPT_FEEDS, find_site_feed, onward_reach, read_file
from tamis.fetch.client import Client, FetchError, Reach, Response
from tamis.fetch.pool import fetch_each
from tamis.fetch.urls import host_of
from tamis.project.settings import Settings
from tamis.project.store import Project

# Exponential backoff: from this many failures in a row, the wait doubles with each one.
_FAILURES_BEFORE_BACKOFF = 3
_MIN_BACKOFF_SECONDS = 600
_MAX_BACKOFF_SECONDS = 86_400
_MAX_DOUBLINGS = 20
# Each commit waits for the disk, so responses that arrive close together share one.
_SECONDS_BETWEEN_COMMITS = 0.25
# Each validator in a response, and the header that sends it back in a conditional request.
_CONDITIONAL_HEADERS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
# Raise this when a change to `read_feed` gives well-formed entries other fingerprints.
_PARSER_VERSION = 2
_SNIFF_BYTES = 1_000


@dataclass(frozen=True)
class PollResult:
    """A source's state after a poll, and the number of its new items."""

    source: Source
    new: int


class _Download(NamedTuple):
    source: Source
    content: bytes | list[Entry]
    """A feed to parse, or entries that need no parsing."""
    base_url: str = ""


class ActiveSources:
    """The sources that are being fetched. Polls that share this never fetch one source at once."""

    def __init__(self) -> None:
        self.ids: frozenset[int | None] = frozenset()
        self._lock = threading.Lock()

    def claim_due(self, project: Project, *, force: bool) -> tuple[list[Source], list[Source]]:
        """Return all sources, and those that the caller must now fetch and then release."""
        # Under the lock, no source can be stored and released between reading and claiming it.
        with self._lock:
            sources = read_sources(project)
            idle = [source for source in sources if source.id not in self.ids]
            due = [source for source in idle if _is_due(source, force=force)]
            self.ids |= {source.id for source in due}
        return sources, due

    def release(self, ids: Iterable[int | None]) -> None:
        """Let other polls fetch these sources again."""
        with self._lock:
            self.ids -= set(ids)


def poll(
    project: Project,
    settings: Settings,
    on_progress: Callable[[float], None],
    *,
    force: bool = False,
    active: ActiveSources | None = None,
) -> list[PollResult]:
    """Fetch every source that is due, and store its new entries as they arrive.

    Returns a result for each source. `force` ignores the backoff after failures, but still obeys a
    server's Retry-After.
    """

    async def download(client: Client, source: Source) -> _Download:
        return await _download(client, source, settings)

    claims = active or ActiveSources()
    sources, due = claims.claim_due(project, force=force)
    results = {source.id: PollResult(source, 0) for source in sources}
    unstored = {source.id: source for source in due}
    pending: dict[int | None, tuple[Source, list[Entry]]] = {}
    last_commit = time.time()

    def commit() -> None:
        nonlocal last_commit
        if pending:
            with project.write_transaction():
                for source_id, (source, entries) in pending.items():
                    results[source_id] = _store(project, unstored[source_id], source, entries)
            for source_id in pending:
                del unstored[source_id]
            claims.release(pending)
            pending.clear()
        last_commit = time.time()

    def commit_and_report() -> None:
        commit()
        on_progress(1 - len(unstored) / len(sources))

    try:
        outcomes = fetch_each(download, due, lambda source: host_of(source.url), commit_and_report)
        for source, outcome in outcomes:
            pending[source.id] = _parse_download(source, outcome)
            if time.time() - last_commit > _SECONDS_BETWEEN_COMMITS:
                commit_and_report()
        commit()
    finally:
        claims.release(unstored)
    return list(results.values())


def _is_due(source: Source, *, force: bool) -> bool:
    backoff_until = 0 if force else source.state.get(BACKOFF_UNTIL, 0)
    return bool(time.time() >= max(source.not_before, backoff_until))


def _store(project: Project, before: Source, after: Source, entries: list[Entry]) -> PollResult:
    has_new_parser = before.state.get("reader") != after.state.get("reader")
    legacy_until = before.fetched if has_new_parser else None
    new_count = store_entries(project, after, entries, legacy_until) if entries else 0
    source = replace(after, items=after.items + new_count)
    update_source(project, source)
    return PollResult(source, new_count)


def _parse_download(before: Source, outcome: _Download | FetchError) -> tuple[Source, list[Entry]]:
    """Return the source with its success or failure recorded, and its entries."""
    if isinstance(outcome, FetchError):
        return _record_failure(before, outcome), []
    source = outcome.source
    state = dict(source.state)
    error = None
    if isinstance(outcome.content, bytes):
        try:
            title, entries, error = read_feed(outcome.content, outcome.base_url)
        except FetchError as failure:
            return _record_failure(before, failure), []
        state["reader"] = _PARSER_VERSION
        source = replace(source, title=source.title or title)
    else:
        entries = outcome.content
    state.pop(BACKOFF_UNTIL, None)
    if error:
        # Without validators the feed is downloaded again, so its error shows until it is fixed.
        for header in _CONDITIONAL_HEADERS.values():
            state.pop(header, None)
    return replace(source, state=state, fetched=time.time(), error=error, failures=0), entries


def _record_failure(source: Source, error: FetchError) -> Source:
    failures = source.failures + 1
    backoff = 0
    if failures >= _FAILURES_BEFORE_BACKOFF:
        doublings = min(failures - _FAILURES_BEFORE_BACKOFF, _MAX_DOUBLINGS)
        backoff = min(_MIN_BACKOFF_SECONDS * 2**doublings, _MAX_BACKOFF_SECONDS)
    state = source.state | {BACKOFF_UNTIL: time.time() + backoff}
    return replace(source, failures=failures, state=state, error=str(error), not_before=error.until)


async def _download(client: Client, source: Source, settings: Settings) -> _Download:
    if source.address == hacker_news.NEW:
        entries, state = await hacker_news.fetch_new_stories(
            client, settings.hn_algolia, source.state
        )
        return _Download(replace(source, state=state), entries)
    if source.address in hacker_news.ALIASES:
        entries, state = await hacker_news.fetch_top_stories(
            client, settings.hn_firebase, source.state
        )
        return _Download(replace(source, state=state), entries)
    if not source.url:
        return _Download(source, read_file(Path(source.address)))
    if settings.allow_private:
        return await _download_feed(client, source, "any")
    return await _download_feed(client, source, "named" if source.named else "public")


async def _download_feed(client: Client, source: Source, reach: Reach) -> _Download:
    """Make a conditional request, and keep the source's address and validators up to date."""
    validators = {
        header: source.state[header]
        for header in _CONDITIONAL_HEADERS.values()
        if header in source.state
    }
    # A feed that an earlier parser read is downloaded again, even if it has not changed.
    conditions = validators if source.state.get("reader") == _PARSER_VERSION else {}
    response = await client.get(source.url, reach, ACCEPT_FEEDS | conditions)
    if response.moved:
        source = _with_new_address(source, response.url, response.private)
    if response.status == 304:
        return _Download(source, [])
    if source.fetched is None and _is_html_page(response):
        # It could not be checked when it was added, or an OPML list gave the site's address.
        reach = onward_reach(reach, response)
        feed = await find_site_feed(client, response.content, response.url, reach)
        source = _with_new_address(source, feed.address, feed.named)
        response = await client.get(source.url, reach, ACCEPT_FEEDS)
    state = {name: value for name, value in source.state.items() if name not in validators}
    for response_header, request_header in _CONDITIONAL_HEADERS.items():
        value = response.headers.get(response_header, "")
        if value and value.isascii() and value.isprintable():
            state[request_header] = value
    return _Download(replace(source, state=state), response.content, response.url)


def _with_new_address(source: Source, address: str, is_private: bool) -> Source:
    """Move a source. The user did not name the new address, so a public one must stay public."""
    state = {"was": source.key} | source.state
    return replace(source, address=address, named=is_private, state=state)


def _is_html_page(response: Response) -> bool:
    start = response.content[:_SNIFF_BYTES].lower()
    has_html = b"<html" in start or b"<!doctype html" in start
    return has_html and not any(root in start for root in (b"<rss", b"<feed", b"<rdf"))
