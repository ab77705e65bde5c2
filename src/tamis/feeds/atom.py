"""Writing the queue as an Atom feed (RFC 4287), for use in another feed reader."""

import re
import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from lxml import etree

from tamis.data.html_text import one_line

_NAMESPACE = "http://www.w3.org/2005/Atom"
_RFC_3339_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:\d\d)"


def as_atom(name: str, items: Iterable[Mapping[str, Any]]) -> bytes:
    """Return the items as an Atom document. Entry ids are stable, so a reader shows each once."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    feed = etree.Element(f"{{{_NAMESPACE}}}feed", nsmap={None: _NAMESPACE})
    _add_texts(feed, title=f"{name} (tamis)", id=_stable_id(name), updated=now)
    _add_texts(_add_child(feed, "author"), name="tamis")
    for item in items:
        entry = _add_child(feed, "entry")
        _add_texts(
            entry,
            title=item["title"],
            id=_stable_id(f"{name} {item['id']} {item['url']}"),
            updated=item["published"] if re.fullmatch(_RFC_3339_TIME, item["published"]) else now,
            content=f"{item['why']} {item['text']}",
        )
        for relation, url in (("alternate", item["url"]), ("replies", item["comments"])):
            if url:
                _add_child(entry, "link", rel=relation, href=one_line(url))
        if item["author"]:
            _add_texts(_add_child(entry, "author"), name=item["author"])
    return bytes(etree.tostring(feed, xml_declaration=True, encoding="utf-8", pretty_print=True))


def _add_child(parent: Any, tag: str, **attributes: str) -> Any:
    return etree.SubElement(parent, f"{{{_NAMESPACE}}}{tag}", attributes)


def _add_texts(parent: Any, **texts: str) -> None:
    for tag, text in texts.items():
        _add_child(parent, tag).text = one_line(text)


def _stable_id(text: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, one_line(text)).urn
