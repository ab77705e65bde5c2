"""Resolving what a user types into sources: Hacker News, a feed, a site's feed or an OPML list."""

import time
from pathlib import Path
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

from tamis.errors import TamisError, plural, shorten
from tamis.feeds import hacker_news
from tamis.feeds.opml import read_opml
from tamis.feeds.parser import UnreadableFeedError, discover_feeds, read_feed
from tamis.feeds.sources import Source
from tamis.fetch.client import MAX_BYTES, Client, FetchError, Reach, Response
from tamis.fetch.pool import fetch_each
from tamis.fetch.urls import host_of, parse_typed_url, strip_credentials

ACCEPT_FEEDS = {
    "Accept": "application/atom+xml, application/rss+xml, application/feed+json, "
    "application/xml;q=0.9, */*;q=0.5"
}
_COMMON_FEED_PATHS = ("/feed", "/rss.xml", "/atom.xml", "/feed.xml", "/index.xml", "/rss")
_FILE_SUFFIXES = (".opml", ".xml", ".rss", ".atom", ".rdf", ".json")
_MAX_DISCOVERED_FEEDS = 4
_SECONDS_PER_DAY = 86_400


def resolve_sources(
    address: str, reach: Reach, notes: list[str], days: float | None = None
) -> list[Source]:
    """Return the sources that a typed address stands for, adding any warnings to `notes`.

    Local files are not read if `reach` is "public". `days` is how far back "hn" starts.
    """
    address = address.strip()
    if name := hacker_news.ALIASES.get(address.lower()):
        state = {}
        if days and name == hacker_news.NEW:
            state["since"] = int(time.time() - _SECONDS_PER_DAY * days)
        return [Source(name, hacker_news.TITLE, state=state)]
    url = parse_typed_url(address)
    if reach != "public" and "://" not in address.removeprefix("file://"):
        path = _to_path(address)
        if path.is_file():
            return _sources_in_file(path, notes)
        if "/" not in address and address.lower().endswith(_FILE_SUFFIXES):
            # "subs.opml" is more likely a mistyped file than a host.
            url = ""
    if not url:
        raise TamisError(
            f"{shorten(strip_credentials(address), 200)} is no file or web address. Give hn, "
            "hn:front, a feed, a site or an OPML list."
        )

    async def resolve(client: Client, url: str) -> list[Source]:
        return await _sources_at_url(client, url, reach, notes)

    [(_, result)] = fetch_each(resolve, [url], host_of)
    if not isinstance(result, FetchError):
        return result
    if not result.transient:
        raise TamisError(f"{strip_credentials(url)} was not added. {result}")
    notes.append(f"{strip_credentials(url)} cannot be read now, and was added unchecked. {result}")
    return [Source(url, named=reach != "public", not_before=result.until)]


def sources_from_opml(path: Path, notes: list[str], *, named: bool) -> list[Source]:
    """Return the web sources of an uploaded OPML list. With `named` they may be private."""
    feeds = read_opml(read_file(path))
    if feeds is None:
        raise TamisError(f"{path.name} is no OPML list. Export one from your reader.")
    return _to_sources(feeds, notes, named=named, allow_files=False)


def read_file(path: Path) -> bytes:
    """Read a local feed or list, with the same size limit and error type as a download."""
    try:
        if not path.is_file():
            raise FetchError(f"There is no file {path}.")
        if path.stat().st_size > MAX_BYTES:
            raise FetchError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB.")
        return path.read_bytes()
    except OSError as error:
        raise FetchError(f"{path} cannot be read ({error.strerror}).") from None


def onward_reach(reach: Reach, page: Response) -> Reach:
    """Return where a page's links may lead: a public page must not lead to a private address."""
    return "any" if page.private or reach == "any" else "public"


async def find_site_feed(client: Client, page: bytes, url: str, reach: Reach) -> Source:
    """Return the first working feed among those that a page links to and the common paths."""
    discovered = discover_feeds(page, url)[:_MAX_DISCOVERED_FEEDS]
    guessed = [urljoin(url, path) for path in _COMMON_FEED_PATHS]
    for candidate in dict.fromkeys(discovered + guessed):
        try:
            response = await client.get(candidate, reach, ACCEPT_FEEDS)
            title = read_feed(response.content, candidate).title
        except FetchError:
            continue
        return Source(candidate, title, named=response.private)
    raise FetchError("It is no feed, and names none that works. Give the address of the feed.")


def exported_address(source: Source) -> str:
    """Return a source's address for an OPML list, in which a file needs a file:// URL."""
    is_file = not (source.url or source.address in hacker_news.ALIASES)
    return Path(source.address).as_uri() if is_file else source.address


async def _sources_at_url(client: Client, url: str, reach: Reach, notes: list[str]) -> list[Source]:
    response = await client.get(url, reach, ACCEPT_FEEDS)
    if (feeds := read_opml(response.content)) is not None:
        # A list from the internet is somebody else's, and cannot vouch for a private address.
        return _to_sources(feeds, notes, named=response.private, allow_files=False)
    try:
        return [Source(url, read_feed(response.content, url).title, named=reach != "public")]
    except UnreadableFeedError:
        raise
    except FetchError:
        reach = onward_reach(reach, response)
        return [await find_site_feed(client, response.content, response.url, reach)]


def _sources_in_file(path: Path, notes: list[str]) -> list[Source]:
    content = read_file(path)
    if (feeds := read_opml(content)) is not None:
        return _to_sources(feeds, notes, named=True, allow_files=True)
    try:
        return [Source(str(path.resolve()), read_feed(content, "").title)]
    except UnreadableFeedError as error:
        raise TamisError(f"{path} was not added. {error}") from None
    except FetchError:
        raise TamisError(
            f"{path} is no RSS, Atom, RDF or JSON feed, and no OPML list. To import a table, use "
            "tamis add."
        ) from None


def _to_sources(
    feeds: list[tuple[str, str]], notes: list[str], *, named: bool, allow_files: bool
) -> list[Source]:
    """Convert the (URL, title) pairs of an OPML list, skipping those without a usable address."""
    sources = []
    for url, title in feeds:
        address = hacker_news.ALIASES.get(url) or parse_typed_url(url)
        if allow_files and url.startswith("file://"):
            address = str(_to_path(url))
        if address:
            sources.append(Source(address, title, named))
    if not sources:
        raise FetchError("The list has no feeds. Export it again from your reader.")
    if skipped := len(feeds) - len(sources):
        notes.append(f"Skipped {plural(skipped, 'item')} of the list with no web address.")
    return sources


def _to_path(address: str) -> Path:
    if address.startswith("file://"):
        address = url2pathname(urlsplit(address).path)
    return Path(address).expanduser()
