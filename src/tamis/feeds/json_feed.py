"""Parsing JSON Feed 1 and 1.1 (jsonfeed.org) into the structure that feedparser returns."""

import json
from typing import Any


def parse_json_feed(content: bytes) -> dict[str, Any]:
    """Parse a JSON Feed. The result's `version` is empty if this is some other JSON object."""
    # Like XML feeds, these may have raw control characters, or a server's output after their end.
    feed, _ = json.JSONDecoder(strict=False).raw_decode(content.decode())
    is_feed = "jsonfeed.org" in _get_text(feed, "version") or (
        "title" in feed and isinstance(feed.get("items"), list)
    )
    items = [item if isinstance(item, dict) else {} for item in feed.get("items") or ()]
    return {
        "version": "json" if is_feed else "",
        "feed": {
            "title_detail": _plain_text_detail(feed, "title"),
            "link": _get_text(feed, "home_page_url"),
        },
        "entries": list(map(_convert_item, items)),
    }


def _convert_item(item: dict[str, Any]) -> dict[str, Any]:
    urls = [_get_text(item, "url"), _get_text(item, "external_url")]
    urls += [_get_text(attachment, "url") for attachment in _as_objects(item.get("attachments"))]
    return {
        "id": _get_text(item, "id"),
        "title_detail": _plain_text_detail(item, "title"),
        "links": [{"href": url} for url in urls],
        "content": [
            {"type": "text/html", "value": _get_text(item, "content_html")},
            _plain_text_detail(item, "content_text"),
        ],
        "summary_detail": _plain_text_detail(item, "summary"),
        "authors": _as_objects(item.get("authors") or item.get("author")),
        "published": _get_text(item, "date_published"),
        "updated": _get_text(item, "date_modified"),
    }


def _get_text(parent: dict[str, Any], key: str) -> str:
    value = parent.get(key)
    return str(value) if isinstance(value, str | int | float) else ""


def _plain_text_detail(parent: dict[str, Any], key: str) -> dict[str, str]:
    return {"type": "text/plain", "value": _get_text(parent, key)}


def _as_objects(value: Any) -> list[dict[str, Any]]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]
