"""The queue as an Atom feed (RFC 4287), for the reader that a user already has."""

import re
import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from lxml import etree

from tamis.data.html_text import one_line

_SPACE = "http://www.w3.org/2005/Atom"
_MOMENT = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:\d\d)"


def as_atom(name: str, items: Iterable[Mapping[str, Any]]) -> bytes:
    """An entry keeps its id from one writing to the next, so a reader shows it once."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    feed = etree.Element(f"{{{_SPACE}}}feed", nsmap={None: _SPACE})
    _add(feed, title=f"{name} (tamis)", id=_urn(name), updated=now)
    _add(_child(feed, "author"), name="tamis")
    for item in items:
        entry, date = _child(feed, "entry"), item["published"]
        _add(entry, title=item["title"], id=_urn(f"{name} {item['id']} {item['url']}"))
        _add(entry, updated=date if re.fullmatch(_MOMENT, date) else now)
        _add(entry, content=f"{item['why']} {item['text']}")
        for relation, link in (("alternate", item["url"]), ("replies", item["comments"])):
            if link:
                _child(entry, "link", rel=relation, href=one_line(link))
        if item["author"]:
            _add(_child(entry, "author"), name=item["author"])
    return bytes(etree.tostring(feed, xml_declaration=True, encoding="utf-8", pretty_print=True))


def _child(parent: Any, tag: str, **attributes: str) -> Any:
    return etree.SubElement(parent, f"{{{_SPACE}}}{tag}", attributes)


def _add(parent: Any, **texts: str) -> None:
    for tag, text in texts.items():
        _child(parent, tag).text = one_line(text)


def _urn(text: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, one_line(text)).urn
