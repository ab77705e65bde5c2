"""The entries of an RSS, Atom, RDF or JSON feed, and the feeds that a web page points to."""

import re
from contextlib import suppress
from datetime import datetime
from html.entities import html5
from typing import Any, NamedTuple

import fastfeedparser
import lxml.html
from lxml import etree

from tamis.data.markup import decoded, one_line, title_text
from tamis.fetch.addresses import web_link
from tamis.fetch.client import FetchError

LONGEST_TITLE, _LONGEST_NAME = 1_000, 200
_FEED_TYPES = re.compile(r"application/(?:(?:rss|atom|rdf)\+xml|feed\+json)|^application/json$")
_PLAIN_GUID = re.compile(rb"<guid\b[^<>]*(?<!/)>(?!\s*(?:<!\[CDATA\[\s*)?http|\s*</)")
_AMPERSAND = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)(\w{1,32};)?", re.S
)


class Entry(NamedTuple):
    title: str
    link: str
    """An http or https address, or empty."""
    author: str
    summary: str
    """In HTML."""
    published: float | None
    guid: str
    comments: str = ""


class Feed(NamedTuple):
    title: str
    entries: list[Entry]


def read_feed(content: bytes, base: str) -> Feed:
    """Relative links are taken from `base`."""
    try:
        # The parser would take a GUID such as 12 for a missing date or link.
        marked = _PLAIN_GUID.sub(rb"\g<0>guid:", as_xml(content))
        parsed = fastfeedparser.parse(marked, include_tags=False, include_media=False)
        site = web_link(str(parsed.feed.get("link") or ""), base)
        entries = [_entry(one, base or site) for one in parsed.entries]
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError, etree.LxmlError):
        raise FetchError("It is no RSS, Atom, RDF or JSON feed. Check the address.") from None
    title = title_text(str(parsed.feed.get("title") or ""))[:_LONGEST_NAME]
    return Feed(title, [one for one in entries if one.title or one.link or one.summary])


def as_xml(content: bytes) -> bytes:
    """In UTF-8. The ampersands that XML forbids, and at which a parser drops text, are escaped."""
    text = re.sub(r"^<\?xml[^>]*>", "", decoded(content).lstrip("\ufeff \t\r\n"))
    if text.startswith("<"):
        text = _AMPERSAND.sub(_escaped, text)
    return text.encode(errors="replace")


def feeds_in_page(page: bytes, base: str) -> list[str]:
    """Those that it declares, comments last, and then its links that look like feeds."""
    try:
        tree = lxml.html.document_fromstring(page)
    except (etree.LxmlError, ValueError):
        return []
    base = web_link(next(iter(tree.xpath("//base/@href")), ""), base) or base
    declared = [
        one.get("href", "")
        for one in tree.iter("link")
        if "alternate" in one.get("rel", "").lower()
        and _FEED_TYPES.search(one.get("type", "").lower())
    ]
    declared.sort(key=lambda link: "comment" in link.lower() or "wp-json" in link)
    likely = r"(?i)(?:\b(?:feed|rss|atom)(?:\.xml|/)?|\.(?:rss|atom))$"
    linked = [link for link in tree.xpath("//a/@href") if re.search(likely, link)]
    return list(dict.fromkeys(filter(None, (web_link(link, base) for link in declared + linked))))


def _escaped(found: re.Match[str]) -> str:
    if found[0][0] == "<":
        return found[0]
    if found[1] in html5:
        return "".join(f"&#{ord(character)};" for character in html5[found[1]])
    return "&amp;" + found[0][1:]


def _entry(parsed: Any, base: str) -> Entry:
    def text(name: str) -> str:
        return str(parsed.get(name) or "")

    # A podcast's entry may have only its file, and a link blog's only what it points to.
    others = [*(parsed.get("links") or ()), *(parsed.get("enclosures") or ())]
    links = [text("link"), *(str(one.get("href") or one.get("url") or "") for one in others)]
    link = next(filter(None, (web_link(one, base) for one in links if one)), "")
    content = next((one.get("value") for one in parsed.get("content") or ()), "")
    published = None
    with suppress(ValueError, OverflowError):
        published = datetime.fromisoformat(text("published") or text("updated")).timestamp()
    return Entry(
        title_text(text("title")[: 2 * LONGEST_TITLE])[:LONGEST_TITLE],
        link,
        # RSS wants an address, with the name in brackets after it.
        one_line(re.sub(r"^\S+@\S+ \((.+)\)$", r"\1", text("author")[:_LONGEST_NAME])),
        str(content or text("description")),
        published,
        text("id").strip(),
        web_link(text("comments"), base),
    )
