"""Parsing RSS, Atom, RDF and JSON feeds into entries, and finding the feeds of a web page."""

import calendar
import html
import io
import re
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import feedparser
import lxml.html
from lxml import etree

from tamis.data.html_text import one_line, title_text
from tamis.errors import plural
from tamis.feeds.dates import parse_timestamp
from tamis.feeds.json_feed import parse_json_feed
from tamis.feeds.markup import html_text, repair_xml
from tamis.fetch.client import FetchError
from tamis.fetch.urls import strip_credentials, to_web_url

MAX_TITLE_LENGTH = 1_000
_MAX_TITLE_MARKUP_LENGTH = 10 * MAX_TITLE_LENGTH
_MAX_NAME_LENGTH = 200
_FEED_TYPES = re.compile(r"application/(?:(?:rss|atom|rdf)\+xml|feed\+json)|^application/json$")
_FEED_LIKE_URL = re.compile(r"(?i)(?:\b(?:feed|rss|atom)(?:\.xml|/)?|\.(?:rss|atom))$")
_EMAIL = re.compile(r"[(<]?[\w.+:-]+@[\w.-]+[)>]?")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
# A local file gets this base URL, since feedparser applies xml:base only to an absolute one.
_PLACEHOLDER_BASE = "http://file.invalid/folder/"
_PLACEHOLDER_PREFIX = re.compile(r"^http://file\.invalid(?:/folder/)?")

# The patterns below match comments and CDATA sections too, so as to skip what is inside them.
_COMMENT_OR_CDATA = rb"<!--(?:[^-]++|-(?!->))*+|<!\[CDATA\[(?:[^\]]++|\](?!\]>))*+|"
_ROOT_TAG = re.compile(_COMMENT_OR_CDATA + rb"<(?:[\w.-]++:)?((?i:html|rss|feed|rdf))[\s>/]")
# feedparser would take a GUID such as 12 for a relative link.
_NON_URL_GUID = re.compile(
    _COMMENT_OR_CDATA + rb"(<(?:guid|id)(?:\s[^<>]*)?(?<!/)>)(?!\s*(?:<!\[CDATA\[\s*)?http|\s*</)"
)
# It would also prefer these elements to an item's own description.
_MEDIA_CAPTION = re.compile(
    _COMMENT_OR_CDATA + rb"<(/?)(?:media:description|itunes:summary)(?:\s[^<>]*)?(?<!/)>"
)
_ENTRY_START = re.compile(rb"<(?:item|entry)(?:\s[^<>]*)?>\s*<(?:title|link|guid|id|description)\b")
_ENTRY_TAG = re.compile(_COMMENT_OR_CDATA + rb"<(?P<slash>/?)(?:item|entry)(?:\s[^<>]*)?(?<!/)>")
# Their length is bounded, since they are parsed again with each entry.
_ANCESTOR_TAG = re.compile(rb"<(?:[\w.-]++:)?(?i:rss|feed|rdf|channel)(?:\s[^<>]{0,10000})?>")
_END_OF_FEED = re.compile(rb"</(?:[\w.-]++:)?(?i:rss|feed|rdf)\s*>")
# After an unclosed quote, a link includes that quote or the markup that follows it.
_GARBLED_LINK = re.compile(r"""<|["']https?:""")
_PARSER_ERRORS = (ValueError, TypeError, LookupError, OverflowError, AssertionError, RecursionError)


class UnreadableFeedError(FetchError):
    """The content is a feed, but none of its entries can be read."""


class Entry(NamedTuple):
    """One entry of a feed. A missing text is an empty string."""

    title: str
    link: str
    """An http or https URL, or empty."""
    author: str
    summary: str
    """In HTML."""
    published: float | None
    guid: str
    comments: str = ""
    """The URL of its discussion."""


class Feed(NamedTuple):
    """A parsed feed."""

    title: str
    entries: list[Entry]
    error: str | None = None
    """A message for the user, if some entries could not be read."""


def read_feed(content: bytes, base: str) -> Feed:
    """Parse a feed. Relative links are resolved against `base`, or else the feed's own link."""
    content = repair_xml(content)
    parsed = _parse(content, base)
    is_malformed = bool(parsed.get("bozo"))
    parsed_entries = _parse_entries_separately(content, base) if is_malformed else parsed["entries"]
    base = base or _resolve_link(parsed["feed"].get("link"), "")
    is_rss = parsed["version"].startswith("rss")
    entries = [_to_entry(entry, base, is_rss=is_rss) for entry in parsed_entries]
    if is_malformed:
        entries = [
            entry._replace(link="") if _GARBLED_LINK.search(entry.link) else entry
            for entry in entries
        ]
    readable = [entry for entry in entries if entry.title or entry.link or entry.summary]

    lost_count = 0 if readable else len(entries)
    if is_malformed:
        lost_count = max(lost_count, _count_written_entries(content) - len(readable))
    error = None
    if lost_count:
        error = f"{plural(lost_count, 'item')} of this feed cannot be read. Tell its publisher."
        if not readable:
            raise UnreadableFeedError(error)
    if is_malformed and not readable and not _END_OF_FEED.search(content):
        raise UnreadableFeedError("The feed ends before its first item. Try again later.")
    return Feed(_read_title(parsed["feed"], is_rss=is_rss)[:_MAX_NAME_LENGTH], readable, error)


def discover_feeds(page: bytes, base: str) -> list[str]:
    """Return the feeds that a page declares, comment feeds last, and then its feed-like links."""
    try:
        tree = lxml.html.document_fromstring(page)
    except (etree.LxmlError, ValueError):
        return []
    base = to_web_url(next(iter(tree.xpath("//base/@href")), ""), base) or base
    declared = [
        link.get("href", "")
        for link in tree.iter("link")
        if "alternate" in link.get("rel", "").lower()
        and _FEED_TYPES.search(link.get("type", "").lower())
    ]
    declared.sort(key=lambda url: "comment" in url.lower() or "wp-json" in url)
    linked = [url for url in tree.xpath("//a/@href") if _FEED_LIKE_URL.search(url)]
    return list(dict.fromkeys(filter(None, (to_web_url(url, base) for url in declared + linked))))


def _parse(content: bytes, base: str) -> Any:
    """Return a feed in feedparser's structure, or raise `FetchError` if this is not one."""
    is_json = content.startswith(b"{")
    try:
        parsed = parse_json_feed(content) if is_json else _parse_xml(content, base)
    except _PARSER_ERRORS:
        if is_json and b"jsonfeed.org" in content:
            raise UnreadableFeedError("This JSON feed is damaged. Tell its publisher.") from None
        parsed = {}
    if not parsed.get("version"):
        raise FetchError("It is no RSS, Atom, RDF or JSON feed. Check the address.")
    return parsed


def _parse_entries_separately(content: bytes, base: str) -> list[Any]:
    """Parse each entry of malformed XML by itself, leaving out one that is cut off at the end.

    In a single pass, one unclosed tag would cost all later entries their title and text.
    """
    tags = _find_entry_tags(content)
    bounds = [tag.start() for tag in tags if not tag["slash"]]
    if not bounds:
        return list(_parse(content, base)["entries"])
    # A cut-off entry is not stored, since it would keep its partial link and text for good.
    if not _ends_inside_entry(content, tags):
        bounds.append(len(content))
    ancestors = _open_ancestors(content[: bounds[0]])
    entries = []
    for start, stop in pairwise(bounds):
        with suppress(*_PARSER_ERRORS):
            entries += _parse_xml(ancestors + content[start:stop], base).get("entries", ())
    return entries


def _find_entry_tags(content: bytes) -> list[re.Match[bytes]]:
    return [match for match in _ENTRY_TAG.finditer(content) if match["slash"] is not None]


def _ends_inside_entry(content: bytes, tags: list[re.Match[bytes]]) -> bool:
    return bool(tags) and not tags[-1]["slash"] and not _END_OF_FEED.search(content, tags[-1].end())


def _open_ancestors(head: bytes) -> bytes:
    """Return the start tags that enclose the entries, which declare namespaces and xml:base."""
    root = _find_root(head)
    if root is None:
        return b""
    tags = _ANCESTOR_TAG.findall(head, root.start())
    # In RSS the channel is still open. In RDF it has ended, and the items are its siblings.
    return b"".join(tags[: 1 if b"</channel" in head else 2])


def _count_written_entries(content: bytes) -> int:
    """Count entries by their start or end tags, since malformed XML hides some from the parser."""
    tags = _find_entry_tags(content)
    by_end_tags = sum(bool(tag["slash"]) for tag in tags)
    if _ends_inside_entry(content, tags):
        by_end_tags += 1
    # Start tags are counted inside comments and CDATA too, in case one of those was never closed.
    return max(len(_ENTRY_START.findall(content)), by_end_tags)


def _find_root(content: bytes) -> re.Match[bytes] | None:
    return next((match for match in _ROOT_TAG.finditer(content) if match[1]), None)


def _parse_xml(content: bytes, base: str) -> Any:
    """Run feedparser from the root element on, which skips a DOCTYPE or a server's warning."""
    root = _find_root(content)
    if root is None or root[1].lower() == b"html":
        return {}
    content = content[root.start() :]
    content = _NON_URL_GUID.sub(_prefix_guid, content)
    content = _MEDIA_CAPTION.sub(_rename_caption, content)
    headers = {
        "content-type": "application/xml; charset=utf-8",
        "content-location": strip_credentials(base) or _PLACEHOLDER_BASE,
    }
    # Given bytes or a string, feedparser would open them as a file or a URL.
    stream = io.BytesIO(content)
    return feedparser.parse(
        stream, response_headers=headers, sanitize_html=False, resolve_relative_uris=False
    )


def _prefix_guid(match: re.Match[bytes]) -> bytes:
    return match[0] + b"guid:" if match[1] else match[0]


def _rename_caption(match: re.Match[bytes]) -> bytes:
    return match[0] if match[1] is None else b"<%scaption>" % match[1]


def _to_entry(parsed: Any, base: str, *, is_rss: bool) -> Entry:
    """Convert feedparser's entry. Unlike other formats, RSS does not say which texts are HTML."""
    links = parsed.get("links") or ()
    pages = [link for link in links if link.get("rel") == "alternate"]
    pages.sort(key=lambda link: link.get("type") not in _HTML_TYPES)
    # A podcast's entry may have only its audio file, and a link blog's only what it points to.
    urls = [link.get("href") for link in (*pages, {"href": parsed.get("link")}, *links)]
    return Entry(
        title=_read_title(parsed, is_rss=is_rss)[:MAX_TITLE_LENGTH],
        link=next(filter(None, (_resolve_link(url, base) for url in urls)), ""),
        author=_read_author(parsed, is_rss=is_rss),
        summary=_read_summary(parsed, is_rss=is_rss),
        published=_read_date(parsed),
        guid=str(parsed.get("id") or "").removeprefix("guid:").strip(),
        comments=_resolve_link(parsed.get("comments"), base),
    )


def _resolve_link(link: Any, base: str) -> str:
    return to_web_url(_PLACEHOLDER_PREFIX.sub("", str(link or "")), base)


def _read_title(parsed: Any, *, is_rss: bool) -> str:
    detail = parsed.get("title_detail") or {}
    title = detail.get("value", "")[:_MAX_TITLE_MARKUP_LENGTH]
    if detail.get("type") in _HTML_TYPES and (not is_rss or "</" in title):
        return html_text(title)
    return title_text(title) if is_rss else one_line(title)


def _read_author(parsed: Any, *, is_rss: bool) -> str:
    """Return the first author's name, or else their email address."""
    raw = str(parsed.get("author") or "")[:_MAX_NAME_LENGTH]
    if is_rss and "@" in raw:
        # RSS has both in one string, which feedparser splits inside long endings like .example.
        name = _EMAIL.sub("", raw).strip()
        if name.startswith("(") and name.endswith(")"):
            name = name[1:-1]
    else:
        authors = (*parsed.get("authors", ()), parsed.get("author_detail") or {})
        names = (author.get("name") or author.get("email") for author in authors)
        name = next(filter(None, names), "")
    return one_line(html.unescape(str(name or raw)))[:_MAX_NAME_LENGTH]


def _read_summary(parsed: Any, *, is_rss: bool) -> str:
    """Return the entry's content, or else its summary or its media's caption, as HTML."""
    for detail in (*parsed.get("content", ()), parsed.get("summary_detail") or {}):
        media_type = detail.get("type", "")
        value = str(detail.get("value") or "")
        if value and (is_rss or media_type in _HTML_TYPES):
            return value
        if value and media_type.startswith("text"):
            return html.escape(value, quote=False)
    caption = parsed.get("caption")
    return caption if isinstance(caption, str) else ""


def _read_date(parsed: Any) -> float | None:
    for name in ("published", "updated", "created"):
        if name not in parsed:
            continue
        if (timestamp := parse_timestamp(str(parsed[name]))) is not None:
            return timestamp
        # feedparser knows some dates in Greek, Hungarian and Korean.
        if time_tuple := parsed.get(f"{name}_parsed"):
            return calendar.timegm(time_tuple)
    return None
