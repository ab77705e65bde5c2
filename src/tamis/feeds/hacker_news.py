"""Hacker News: new stories from Algolia's search, and the top ones from Firebase."""

import asyncio
import html
import json
import time
from typing import Any
from urllib.parse import urlencode

from tamis.data.html_text import one_line
from tamis.feeds.parser import LONGEST_TITLE, Entry
from tamis.fetch.client import Client, FetchError
from tamis.fetch.urls import to_web_url

NEW, FRONT = "hn", "hn:front"
NAMES = {"hn": NEW, "hn:new": NEW, "hn:front": FRONT, "hn:top": FRONT}
TITLE = "Hacker News"
# Algolia gives no more hits than this to one query, and 10,000 answers an hour.
_HITS, _MOST_QUERIES, _MOST_IDS = 1_000, 2_000, 500
# Stories reach Algolia's index a little late.
_OVERLAP = 1_800

State = dict[str, Any]


async def new_stories(client: Client, base: str, state: State) -> tuple[list[Entry], State]:
    """Those since the last call. At first, those since `state["since"]`, or else the latest 1,000.

    Each query asks for what is no later than the oldest hit of the one before.
    """
    since, before, stories = state.get("since"), None, dict[str, Entry]()
    newest = since or 0
    for _ in range(_MOST_QUERIES):
        filters = [f"created_at_i>{max((since or 0) - _OVERLAP, 0):.0f}"]
        filters += [f"created_at_i<{before}"] if before else []
        query = {"tags": "story", "hitsPerPage": _HITS, "numericFilters": ",".join(filters)}
        answer = await _json(client, f"{base.rstrip('/')}/search_by_date?{urlencode(query)}")
        if not isinstance(answer, dict) or not isinstance(answer.get("hits"), list):
            raise _strange()
        hits = [one for one in answer["hits"] if _has(one, "created_at_i") and "objectID" in one]
        for hit in hits:
            parts = map(hit.get, ("title", "url", "author", "story_text", "created_at_i"))
            stories.setdefault(str(hit["objectID"]), _story(hit["objectID"], *parts))
        times = [hit["created_at_i"] for hit in hits]
        newest = max([newest, *times])
        if not hits or since is None or answer.get("nbHits") == len(hits) < _HITS:
            break
        # The oldest second is asked for again, since it may have been cut short.
        before = min(times) + (before is None or min(times) + 1 < before)
    cursor = {"since": min(newest, int(time.time()))} if newest else {}
    return [one for one in stories.values() if one.title], cursor


async def top_stories(client: Client, base: str, state: State) -> tuple[list[Entry], State]:
    """Those on the list that were not fetched before. One that is null or fails is tried again."""
    listed = await _json(client, f"{base.rstrip('/')}/topstories.json")
    if not isinstance(listed, list):
        raise _strange()
    ids = [number for number in listed[:_MOST_IDS] if isinstance(number, int)]
    seen = set(state.get("seen", ())) & set(ids)
    wanted = [number for number in ids if number not in seen]
    asked = (_json(client, f"{base.rstrip('/')}/item/{number}.json") for number in wanted)
    items, entries = await asyncio.gather(*asked, return_exceptions=True), []
    if items and all(isinstance(item, BaseException) for item in items):
        raise items[0]
    for number, item in zip(wanted, items, strict=True):
        if isinstance(item, dict):
            seen.add(number)
            if item.get("title") and not (item.get("deleted") or item.get("dead")):
                entries.append(
                    _story(number, *map(item.get, ("title", "url", "by", "text", "time")))
                )
    return entries, {"seen": sorted(seen)}


def _story(number: Any, title: Any, url: Any, author: Any, text: Any, moment: Any) -> Entry:
    discussion = to_web_url(f"https://news.ycombinator.com/item?id={number}")
    return Entry(
        one_line(html.unescape(str(title or "")))[:LONGEST_TITLE],
        to_web_url(str(url or "")) or discussion,
        one_line(str(author or "")),
        str(text or ""),
        moment if isinstance(moment, int) else None,
        str(number),
        discussion,
    )


def _has(hit: Any, name: str) -> bool:
    return isinstance(hit, dict) and isinstance(hit.get(name), int)


async def _json(client: Client, link: str) -> Any:
    content = (await client.get(link, "named")).content
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise _strange() from None


def _strange() -> FetchError:
    return FetchError(
        "The answer is not that of Hacker News. Check its base address.", transient=True
    )
