"""The entries of an RSS, Atom, RDF or JSON feed, and the feeds that a web page points to."""

import calendar
import html
import io
import re
from typing import Any, NamedTuple

import feedparser
import lxml.html
from lxml import etree

from tamis.data.html_text import one_line, title_text
from tamis.errors import counted
from tamis.feeds.dates import timestamp_of
from tamis.feeds.json_feed import parse_json_feed
from tamis.feeds.markup import as_xml, html_text
from tamis.fetch.client import FetchError
from tamis.fetch.urls import strip_credentials, to_web_url

LONGEST_TITLE, _LONGEST_NAME = 1_000, 200
_FEED_TYPES = re.compile(r"application/(?:(?:rss|atom|rdf)\+xml|feed\+json)|^application/json$")
_EMAIL = re.compile(r"[(<]?[\w.+:-]+@[\w.-]+[)>]?")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
# Stands for the address of a file, since feedparser follows xml:base only from an absolute one.
_NO_BASE = "http://file.invalid/folder/"
_IN_NO_BASE = re.compile(r"^http://file\.invalid(?:/folder/)?")

# These patterns match comments and CDATA sections too, so as to pass over what is in them.
_QUOTED = rb"<!--(?:[^-]++|-(?!->))*+|<!\[CDATA\[(?:[^\]]++|\](?!\]>))*+|"
_ROOT = re.compile(_QUOTED + rb"<(?:[\w.-]++:)?((?i:html|rss|feed|rdf))[\s>/]")
# feedparser would take a GUID such as 12 for a relative link.
_PLAIN_GUID = re.compile(
    _QUOTED + rb"(<(?:guid|id)(?:\s[^<>]*)?(?<!/)>)(?!\s*(?:<!\[CDATA\[\s*)?http|\s*</)"
)
# It would also let these outrank an item's own description.
_CAPTION = re.compile(_QUOTED + rb"<(/?)(?:media:description|itunes:summary)(?:\s[^<>]*)?(?<!/)>")
_ENTRY = re.compile(rb"<(?:item|entry)(?:\s[^<>]*)?>\s*<(?:title|link|guid|id|description)\b")


class UnreadableFeedError(FetchError):
    """It is a feed, but none of its entries can be read."""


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
    error: str | None = None
    """Says how many further entries could not be read."""


def read_feed(content: bytes, base: str) -> Feed:
    """Relative links are taken from `base`, or without one from the feed's own link."""
    content = as_xml(content)
    try:
        parsed = parse_json_feed(content) if content.startswith(b"{") else _parse(content, base)
    except (ValueError, TypeError, LookupError, OverflowError, AssertionError, RecursionError):
        parsed = {}
    if not parsed.get("version"):
        raise FetchError("It is no RSS, Atom, RDF or JSON feed. Check the address.")
    base = base or _link(parsed["feed"].get("link"), "")
    typed = not parsed["version"].startswith("rss")
    entries = [_entry(one, base, typed=typed) for one in parsed["entries"]]
    readable = [one for one in entries if one.title or one.link or one.summary]
    # Damaged XML can hide entries from the parser.
    hidden = len(_ENTRY.findall(content)) - len(entries) if parsed.get("bozo") else 0
    error = None
    if unread := max(hidden, 0) + (0 if readable else len(entries)):
        error = f"{counted(unread, 'item')} of this feed cannot be read. Tell its publisher."
        if not readable:
            raise UnreadableFeedError(error)
    return Feed(_title(parsed["feed"], typed=typed)[:_LONGEST_NAME], readable, error)


def feeds_in_page(page: bytes, base: str) -> list[str]:
    """Those that it declares, comments last, and then its links that look like feeds."""
    try:
        tree = lxml.html.document_fromstring(page)
    except (etree.LxmlError, ValueError):
        return []
    base = to_web_url(next(iter(tree.xpath("//base/@href")), ""), base) or base
    declared = [
        one.get("href", "")
        for one in tree.iter("link")
        if "alternate" in one.get("rel", "").lower()
        and _FEED_TYPES.search(one.get("type", "").lower())
    ]
    declared.sort(key=lambda link: "comment" in link.lower() or "wp-json" in link)
    likely = r"(?i)(?:\b(?:feed|rss|atom)(?:\.xml|/)?|\.(?:rss|atom))$"
    linked = [link for link in tree.xpath("//a/@href") if re.search(likely, link)]
    return list(dict.fromkeys(filter(None, (to_web_url(link, base) for link in declared + linked))))


def _parse(content: bytes, base: str) -> Any:
    """What comes before the root, such as a DOCTYPE or a server's warning, is left out."""
    root = next((found for found in _ROOT.finditer(content) if found[1]), None)
    if root is None or root[1].lower() == b"html":
        return {}
    content = content[root.start() :]
    content = _PLAIN_GUID.sub(lambda found: found[0] + (b"guid:" if found[1] else b""), content)
    content = _CAPTION.sub(
        lambda found: found[0] if found[1] is None else b"<%scaption>" % found[1], content
    )
    headers = {
        "content-type": "application/xml; charset=utf-8",
        "content-location": strip_credentials(base) or _NO_BASE,
    }
    # Given bytes or a string, feedparser would open them as a file or a URL.
    stream = io.BytesIO(content)
    return feedparser.parse(
        stream, response_headers=headers, sanitize_html=False, resolve_relative_uris=False
    )


def _entry(parsed: Any, base: str, *, typed: bool) -> Entry:
    """`typed` is whether the format says which texts are HTML, as RSS does not."""
    links = parsed.get("links") or ()
    pages = [one for one in links if one.get("rel") == "alternate"]
    pages.sort(key=lambda one: one.get("type") not in _HTML_TYPES)
    # A podcast's entry may have only its file, and a link blog's only what it points to.
    addresses = [one.get("href") for one in (*pages, {"href": parsed.get("link")}, *links)]
    return Entry(
        _title(parsed, typed=typed)[:LONGEST_TITLE],
        next(filter(None, (_link(one, base) for one in addresses)), ""),
        _author(parsed, typed=typed),
        _summary(parsed, typed=typed),
        _published(parsed),
        str(parsed.get("id") or "").removeprefix("guid:").strip(),
        _link(parsed.get("comments"), base),
    )


def _link(link: Any, base: str) -> str:
    return to_web_url(_IN_NO_BASE.sub("", str(link or "")), base)


def _title(parsed: Any, *, typed: bool) -> str:
    detail = parsed.get("title_detail") or {}
    title = detail.get("value", "")[: 10 * LONGEST_TITLE]
    if detail.get("type") in _HTML_TYPES and (typed or "</" in title):
        return html_text(title)
    return one_line(title) if typed else title_text(title)


def _author(parsed: Any, *, typed: bool) -> str:
    """The first one's name, or else their address."""
    written = str(parsed.get("author") or "")[:_LONGEST_NAME]
    if not typed and "@" in written:
        # RSS has both in one text, which feedparser cuts inside endings such as .example.
        name = _EMAIL.sub("", written).strip()
        name = name[1:-1] if name.startswith("(") and name.endswith(")") else name
    else:
        authors = (*parsed.get("authors", ()), parsed.get("author_detail") or {})
        name = next(filter(None, (one.get("name") or one.get("email") for one in authors)), "")
    return one_line(html.unescape(str(name or written)))[:_LONGEST_NAME]


def _summary(parsed: Any, *, typed: bool) -> str:
    for detail in (*parsed.get("content", ()), parsed.get("summary_detail") or {}):
        kind, value = detail.get("type", ""), str(detail.get("value") or "")
        if value and (kind in _HTML_TYPES or not typed):
            return value
        if value and kind.startswith("text"):
            return html.escape(value, quote=False)
    caption = parsed.get("caption")
    return caption if isinstance(caption, str) else ""


def _published(parsed: Any) -> float | None:
    for name in filter(parsed.__contains__, ("published", "updated", "created")):
        if (moment := timestamp_of(str(parsed[name]))) is not None:
            return moment
        # feedparser knows some dates in Greek, Hungarian and Korean.
        if fields := parsed.get(f"{name}_parsed"):
            return calendar.timegm(fields)
    return None
