"""JSON Feed 1 and 1.1 (jsonfeed.org), in the shape that feedparser gives to the XML formats."""

import json
from typing import Any


def parse_json_feed(content: bytes) -> dict[str, Any]:
    """The `version` is empty if this is other JSON."""
    feed = json.loads(content)
    is_feed = "jsonfeed.org" in _text(feed, "version") or (
        "title" in feed and isinstance(feed.get("items"), list)
    )
    items = [one if isinstance(one, dict) else {} for one in feed.get("items") or ()]
    return {
        "version": "json" if is_feed else "",
        "feed": {"title_detail": _plain(feed, "title"), "link": _text(feed, "home_page_url")},
        "entries": list(map(_entry, items)),
    }


def _entry(item: dict[str, Any]) -> dict[str, Any]:
    links = [_text(item, "url"), _text(item, "external_url")]
    links += [_text(one, "url") for one in _objects(item.get("attachments"))]
    return {
        "id": _text(item, "id"),
        "title_detail": _plain(item, "title"),
        "links": [{"href": link} for link in links],
        "content": [
            {"type": "text/html", "value": _text(item, "content_html")},
            _plain(item, "content_text"),
        ],
        "summary_detail": _plain(item, "summary"),
        "authors": _objects(item.get("authors") or item.get("author")),
        "published": _text(item, "date_published"),
        "updated": _text(item, "date_modified"),
    }


def _text(holder: dict[str, Any], name: str) -> str:
    value = holder.get(name)
    return str(value) if isinstance(value, str | int | float) else ""


def _plain(holder: dict[str, Any], name: str) -> dict[str, str]:
    return {"type": "text/plain", "value": _text(holder, name)}


def _objects(value: Any) -> list[dict[str, Any]]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]
