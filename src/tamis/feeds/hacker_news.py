"""Hacker News as a source: new stories from Algolia's search, and the top ones from Firebase."""

import asyncio
import html
import json
import time
from typing import Any
from urllib.parse import urlencode

from tamis.data.html_text import one_line
from tamis.feeds.parser import MAX_TITLE_LENGTH, Entry
from tamis.fetch.client import Client, FetchError
from tamis.fetch.urls import to_web_url

NEW = "hn"
FRONT = "hn:front"
ALIASES = {"hn": NEW, "hn:new": NEW, "hn:front": FRONT, "hn:top": FRONT}
"""What a user may type, and the source's address for each."""
TITLE = "Hacker News"
# Algolia returns at most 1,000 hits for a query, and answers 10,000 queries an hour.
_HITS_PER_QUERY = 1_000
_MAX_QUERIES = 2_000
_MAX_TOP_STORIES = 500
# Stories reach Algolia's index a little late, so each fetch overlaps the last.
_OVERLAP_SECONDS = 1_800
# Each API's keys for a story's title, URL, author, text and time.
_ALGOLIA_KEYS = ("title", "url", "author", "story_text", "created_at_i")
_FIREBASE_KEYS = ("title", "url", "by", "text", "time")

State = dict[str, Any]


async def fetch_new_stories(client: Client, base: str, state: State) -> tuple[list[Entry], State]:
    """Return the stories since `state["since"]`, or else the latest 1,000, and the next state.

    Results are paged by time: each query asks for what is no newer than the last one's oldest hit.
    """
    since = state.get("since")
    newest = since or 0
    before = None
    stories: dict[str, Entry] = {}
    for _ in range(_MAX_QUERIES):
        hits, total = await _search(client, base, max((since or 0) - _OVERLAP_SECONDS, 0), before)
        for hit in hits:
            stories.setdefault(str(hit["objectID"]), _to_entry(hit["objectID"], hit, _ALGOLIA_KEYS))
        times = [hit["created_at_i"] for hit in hits]
        newest = max([newest, *times])
        is_last_page = total == len(hits) and len(hits) < _HITS_PER_QUERY
        if not hits or since is None or is_last_page:
            break
        # The oldest second may have been cut short, so it is asked for again, unless that would
        # repeat this very query.
        oldest = min(times)
        before = oldest + 1 if before is None or oldest + 1 < before else oldest
    next_state = {"since": min(newest, int(time.time()))} if newest else {}
    return [story for story in stories.values() if story.title], next_state


async def fetch_top_stories(client: Client, base: str, state: State) -> tuple[list[Entry], State]:
    """Return the top stories that were not fetched before, and the next state.

    A story that is null or that fails is tried again next time.
    """
    base = base.rstrip("/")
    listing = await _get_json(client, f"{base}/topstories.json")
    if not isinstance(listing, list):
        raise _unexpected_response()
    story_ids = [story_id for story_id in listing[:_MAX_TOP_STORIES] if isinstance(story_id, int)]
    seen = set(state.get("seen", ())) & set(story_ids)
    new_ids = [story_id for story_id in story_ids if story_id not in seen]
    requests = (_get_json(client, f"{base}/item/{story_id}.json") for story_id in new_ids)
    items = await asyncio.gather(*requests, return_exceptions=True)
    if items and all(isinstance(item, BaseException) for item in items):
        raise items[0]
    entries = []
    for story_id, item in zip(new_ids, items, strict=True):
        if isinstance(item, dict):
            seen.add(story_id)
            if item.get("title") and not (item.get("deleted") or item.get("dead")):
                entries.append(_to_entry(story_id, item, _FIREBASE_KEYS))
    return entries, {"seen": sorted(seen)}


async def _search(
    client: Client, base: str, after: float, before: int | None
) -> tuple[list[dict[str, Any]], Any]:
    """Return the newest stories between two times, and Algolia's count of all that match."""
    filters = f"created_at_i>{after:.0f}"
    if before:
        filters += f",created_at_i<{before}"
    query = urlencode({"tags": "story", "hitsPerPage": _HITS_PER_QUERY, "numericFilters": filters})
    response = await _get_json(client, f"{base.rstrip('/')}/search_by_date?{query}")
    if not isinstance(response, dict) or not isinstance(response.get("hits"), list):
        raise _unexpected_response()
    return list(filter(_is_valid_hit, response["hits"])), response.get("nbHits")


def _is_valid_hit(hit: Any) -> bool:
    return isinstance(hit, dict) and isinstance(hit.get("created_at_i"), int) and "objectID" in hit


def _to_entry(story_id: Any, story: dict[str, Any], keys: tuple[str, ...]) -> Entry:
    title, url, author, text, timestamp = map(story.get, keys)
    discussion = to_web_url(f"https://news.ycombinator.com/item?id={story_id}")
    return Entry(
        title=one_line(html.unescape(str(title or "")))[:MAX_TITLE_LENGTH],
        link=to_web_url(str(url or "")) or discussion,
        author=one_line(str(author or "")),
        summary=str(text or ""),
        published=timestamp if isinstance(timestamp, int) else None,
        guid=str(story_id),
        comments=discussion,
    )


async def _get_json(client: Client, url: str) -> Any:
    response = await client.get(url, "named")
    try:
        return json.loads(response.content)
    except (ValueError, RecursionError):
        raise _unexpected_response() from None


def _unexpected_response() -> FetchError:
    return FetchError(
        "The answer is not that of Hacker News. Check its base address.", transient=True
    )
