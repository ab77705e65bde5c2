"""Ask every source for what is new, and store it. One that fails holds up no other."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from tamis.feeds import hacker_news
from tamis.feeds.items import store_entries
from tamis.feeds.parser import Entry, read_feed
from tamis.feeds.sources import Source, read_sources, update_source
from tamis.feeds.subscriptions import ACCEPTED, feed_of_site, read_file
from tamis.fetch.client import Client, FetchError, Reach, Response
from tamis.fetch.pool import fetch_each
from tamis.fetch.urls import host_of
from tamis.project.settings import Settings
from tamis.project.store import Project

# After this many failures in a row a source rests, for twice as long each time.
_FAILURES_FORGIVEN, _FIRST_REST, _LONGEST_REST = 3, 600, 86_400
# Each commit waits for the disk, so answers that come close together share one.
_SECONDS_BETWEEN_COMMITS = 0.25
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
# Raise this when a change to `read_feed` gives entries other links, titles, dates or GUIDs.
_READER_VERSION = 2


@dataclass(frozen=True)
class PollResult:
    source: Source
    """As it stands afterwards."""
    new: int


class _Answer(NamedTuple):
    source: Source
    content: bytes | list[Entry]
    base: str = ""


def poll(
    project: Project, settings: Settings, done: Callable[[float], None], *, force: bool = False
) -> list[PollResult]:
    """`force` also asks the sources that are resting, but not those whose server said to wait."""

    async def ask(client: Client, source: Source) -> _Answer:
        return await _ask(client, source, settings)

    sources, now = read_sources(project), time.time()
    polled = {
        one.id: PollResult(one, 0)
        for one in sources
        if now < max(one.not_before, 0 if force else one.state.get("rests", 0))
    }
    due = [one for one in sources if one.id not in polled]
    before = {one.id: one for one in due}
    ready: list[tuple[Source, list[Entry]]] = []

    def commit() -> None:
        with project.write_transaction():
            for source, entries in ready:
                earlier = before[source.id]
                upgraded = earlier.state.get("reader") != source.state.get("reader")
                until = earlier.fetched if upgraded else None
                new = store_entries(project, source, entries, until) if entries else 0
                polled[source.id] = PollResult(replace(source, items=source.items + new), new)
                update_source(project, polled[source.id].source)
        ready.clear()

    for source, answer in fetch_each(ask, due, lambda one: host_of(one.link)):
        ready.append(_read(source, answer))
        if time.time() - now > _SECONDS_BETWEEN_COMMITS:
            commit()
            now = time.time()
            done(len(polled) / len(sources))
    commit()
    return [polled[one.id] for one in sources]


def _read(before: Source, answer: _Answer | FetchError) -> tuple[Source, list[Entry]]:
    try:
        if isinstance(answer, FetchError):
            raise answer
        source, entries, unread = answer.source, answer.content, None
        if isinstance(entries, bytes):
            title, entries, unread = read_feed(entries, answer.base)
            state = source.state | {"reader": _READER_VERSION}
            source = replace(source, title=source.title or title, state=state)
    except FetchError as error:
        extra = before.failures + 1 - _FAILURES_FORGIVEN
        rest = min(_FIRST_REST * 2 ** min(extra, 20), _LONGEST_REST) if extra >= 0 else 0
        changes: dict[str, Any] = {"error": str(error), "not_before": error.until}
        state = before.state | {"rests": time.time() + rest}
        return replace(before, failures=before.failures + 1, state=state, **changes), []
    # A feed with unread entries is asked for in full again, so that its error stays until mended.
    dropped = ("rests", *_VALIDATORS.values()) if unread else ("rests",)
    state = {name: value for name, value in source.state.items() if name not in dropped}
    return replace(source, state=state, fetched=time.time(), error=unread, failures=0), entries


async def _ask(client: Client, source: Source, settings: Settings) -> _Answer:
    if source.address in hacker_news.NAMES:
        if source.address == hacker_news.NEW:
            found = await hacker_news.new_stories(client, settings.hn_algolia, source.state)
        else:
            found = await hacker_news.top_stories(client, settings.hn_firebase, source.state)
        return _Answer(replace(source, state=found[1]), found[0])
    if not source.link:
        return _Answer(source, read_file(Path(source.address)))
    reach: Reach = "any" if settings.allow_private else "named" if source.named else "public"
    known = {name: source.state[name] for name in _VALIDATORS.values() if name in source.state}
    # A feed that an earlier reader read is read again, even if it has not changed.
    conditions = known if source.state.get("reader") == _READER_VERSION else {}
    response = await client.get(source.link, reach, ACCEPTED | conditions)
    if response.moved:
        source = _moved(source, response.url, response.private)
    if response.status == 304:
        return _Answer(source, [])
    if source.fetched is None and _is_page(response):
        # It could not be checked when it was added, or a list gave the site's address.
        onward: Reach = "any" if response.private or reach == "any" else "public"
        feed = await feed_of_site(client, response.content, response.url, onward)
        source = _moved(source, feed.address, feed.named)
        response = await client.get(source.link, onward, ACCEPTED)
    state = {name: value for name, value in source.state.items() if name not in known}
    for given, asked in _VALIDATORS.items():
        value = response.headers.get(given, "")
        state |= {asked: value} if value and value.isascii() and value.isprintable() else {}
    return _Answer(replace(source, state=state), response.content, response.url)


def _moved(source: Source, address: str, private: bool) -> Source:
    """The user did not name the new address, so one that is public now must stay so."""
    return replace(source, address=address, named=private, state={"was": source.key} | source.state)


def _is_page(response: Response) -> bool:
    start = response.content[:1_000].lower()
    return (b"<html" in start or b"<!doctype html" in start) and not any(
        root in start for root in (b"<rss", b"<feed", b"<rdf")
    )
