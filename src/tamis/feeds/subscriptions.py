"""From what a user types to the sources that it means: a feed, a site's feed, or a list of them."""

import time
from pathlib import Path
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

from tamis.errors import TamisError, counted, shortened
from tamis.feeds import hacker_news
from tamis.feeds.opml import read_opml
from tamis.feeds.parser import UnreadableFeedError, feeds_in_page, read_feed
from tamis.feeds.sources import Source
from tamis.fetch.client import MAX_BYTES, Client, FetchError, Reach
from tamis.fetch.pool import fetch_each
from tamis.fetch.urls import host_of, parse_typed_url, strip_credentials, to_web_url

ACCEPTED = {
    "Accept": "application/atom+xml, application/rss+xml, application/feed+json, "
    "application/xml;q=0.9, */*;q=0.5"
}
_USUAL_PLACES = ("/feed", "/rss.xml", "/atom.xml", "/feed.xml", "/index.xml", "/rss")
_FILE_ENDINGS = (".opml", ".xml", ".rss", ".atom", ".rdf", ".json")
_MOST_TRIED = 4


def resolve_sources(
    typed: str, reach: Reach, notes: list[str], days: float | None = None
) -> list[Source]:
    """Files are read only where the `reach` is more than public. `days` is for `hn`."""
    typed = typed.strip()
    if name := hacker_news.NAMES.get(typed.lower()):
        since = {"since": int(time.time() - 86_400 * days)} if days and name == "hn" else {}
        return [Source(name, hacker_news.TITLE, state=since)]
    path, link = _path(typed), parse_typed_url(typed)
    if reach != "public" and "://" not in typed.removeprefix("file://"):
        if path.is_file():
            return _in_file(path, notes)
        # "subs.opml" is a mistyped file rather than a host.
        link = "" if "/" not in typed and typed.lower().endswith(_FILE_ENDINGS) else link
    if not link:
        raise TamisError(
            f"{shortened(strip_credentials(typed), 200)} is no file or web address. Give hn, "
            "hn:front, a feed, a site or an OPML list."
        )

    async def look(client: Client, link: str) -> list[Source]:
        return await _at_address(client, link, reach, notes)

    ((_, found),) = fetch_each(look, [link], host_of)
    if not isinstance(found, FetchError):
        return found
    if not found.transient:
        raise TamisError(f"{strip_credentials(link)} was not added. {found}")
    notes.append(f"{strip_credentials(link)} cannot be read now, and was added unchecked. {found}")
    return [Source(link, named=reach != "public", not_before=found.until)]


def sources_in_list(path: Path, notes: list[str], *, named: bool) -> list[Source]:
    if (listed := read_opml(read_file(path))) is None:
        raise TamisError(f"{path.name} is no OPML list. Export one from your reader.")
    return _listed(listed, notes, named=named, files=False)


def read_file(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise FetchError(f"There is no file {path}.")
        if path.stat().st_size > MAX_BYTES:
            raise FetchError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB.")
        return path.read_bytes()
    except OSError as error:
        raise FetchError(f"{path} cannot be read ({error.strerror}).") from None


async def feed_of_site(client: Client, page: bytes, link: str, reach: Reach) -> Source:
    """The first of the feeds that a page names, or of the usual places, that works."""
    usual = [urljoin(link, place) for place in _USUAL_PLACES]
    for candidate in dict.fromkeys(feeds_in_page(page, link)[:_MOST_TRIED] + usual):
        try:
            response = await client.get(candidate, reach, ACCEPTED)
            title = read_feed(response.content, candidate).title
        except FetchError:
            continue
        return Source(candidate, title, named=response.private)
    raise FetchError("It is no feed, and names none that works. Give the address of the feed.")


async def _at_address(client: Client, link: str, reach: Reach, notes: list[str]) -> list[Source]:
    response = await client.get(link, reach, ACCEPTED)
    if (listed := read_opml(response.content)) is not None:
        # A list from the internet is somebody else's, and cannot vouch for a private address.
        return _listed(listed, notes, named=response.private, files=False)
    try:
        return [Source(link, read_feed(response.content, link).title, reach != "public")]
    except UnreadableFeedError:
        raise
    except FetchError:
        onward: Reach = "any" if response.private or reach == "any" else "public"
        return [await feed_of_site(client, response.content, response.url, onward)]


def _in_file(path: Path, notes: list[str]) -> list[Source]:
    content = read_file(path)
    if (listed := read_opml(content)) is not None:
        return _listed(listed, notes, named=True, files=True)
    try:
        return [Source(str(path.resolve()), read_feed(content, "").title)]
    except UnreadableFeedError as error:
        raise TamisError(f"{path} was not added. {error}") from None
    except FetchError:
        raise TamisError(
            f"{path} is no RSS, Atom, RDF or JSON feed, and no OPML list. To import a table, use "
            "tamis add."
        ) from None


def _listed(
    listed: list[tuple[str, str]], notes: list[str], *, named: bool, files: bool
) -> list[Source]:
    sources = []
    for typed, title in listed:
        address = hacker_news.NAMES.get(typed) or parse_typed_url(typed)
        if files and typed.startswith("file://"):
            address = str(_path(typed))
        sources += [Source(address, title, named)] if address else []
    if not sources:
        raise FetchError("The list has no feeds. Export it again from your reader.")
    if passed := len(listed) - len(sources):
        notes.append(f"Passed over {counted(passed, 'item')} of the list with no web address.")
    return sources


def exported_address(source: Source) -> str:
    is_file = not (to_web_url(source.address) or source.address in hacker_news.NAMES)
    return Path(source.address).as_uri() if is_file else source.address


def _path(typed: str) -> Path:
    return Path(
        url2pathname(urlsplit(typed).path) if typed.startswith("file://") else typed
    ).expanduser()
