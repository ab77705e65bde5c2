"""One GET, done politely and safely: limits, retries, redirects, robots.txt and the guard."""

from __future__ import annotations

import asyncio
import socket
import time
import urllib.request
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal, TypeAlias
from urllib.parse import urljoin

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from tamis.errors import TamisError, shortened
from tamis.fetch import urls
from tamis.fetch.charsets import self_described

Reach: TypeAlias = Literal["public", "named", "any"]
"""Where a request may go. An address that the user `named` may be private, and only then may it
redirect to another that is."""

MAX_BYTES = 20_000_000
PER_HOST = 4
TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=10, sock_read=15)
FIRST_PAUSE = 0.5
_TRIES, _MOST_REDIRECTS, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 3, 10, 10, 86_400
# Every status from 500 up passes too.
_PASSING = (408, 425, 429)
# The 500 KiB that RFC 9309 asks a crawler to read.
_ROBOTS_BYTES = 512_000
_Kind: TypeAlias = Literal["page", "robots", "other"]


class FetchError(TamisError):
    def __init__(
        self,
        message: str,
        *,
        transient: bool = False,
        private_address: bool = False,
        until: float = 0,
    ) -> None:
        super().__init__(message)
        self.private_address = private_address
        """Whether it was refused for leading to a private address."""
        self.transient = transient
        """Whether the same request may work later."""
        self.until = until
        """The server asked not to be called before this time."""


@dataclass(frozen=True)
class Response:
    url: str
    """Where the content came from."""
    status: int
    headers: Mapping[str, str]
    content: bytes
    private: bool
    """Whether that is no public address."""
    moved: bool = False
    """Whether it was reached by permanent redirects alone."""


@dataclass
class _Host:
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(PER_HOST))
    not_before: float = 0.0
    delay: float = 0.0
    lookup: asyncio.Future[Any] | None = None


class Client(AbstractResolver):
    """It is its own resolver: a name is looked up once, so the address checked is the one used."""

    def __init__(self) -> None:
        self._hosts = defaultdict[str, _Host](_Host)
        self._robots: dict[tuple[URL, Reach], asyncio.Future[Any]] = {}
        self._proxies = urllib.request.getproxies()
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3, resolver=self),
            headers={"User-Agent": "tamis (a personal feed reader)"},
            cookie_jar=aiohttp.DummyCookieJar(),
            max_field_size=65_536,
            timeout=TIMEOUT,
        )

    async def get(
        self,
        link: str,
        reach: Reach,
        headers: Mapping[str, str] | None = None,
        *,
        page: bool = False,
    ) -> Response:
        """An answer of 2xx or 304. A `page` is fetched only where robots.txt allows it."""
        return await self._followed(link, reach, headers, "page" if page else "other")

    async def _followed(
        self, link: str, reach: Reach, headers: Mapping[str, str] | None, kind: _Kind
    ) -> Response:
        permanent = True
        for hop in range(_MOST_REDIRECTS):
            url = _parsed(link)
            private = await self._guard(url, reach)
            reach = "public" if reach == "named" and not private else reach
            if kind == "page":
                await self._obey_robots(url, reach)
            response = await self._patiently(url, headers, private, kind)
            if response.status < 300 or response.status == 304:
                return replace(response, url=link, moved=permanent and hop > 0)
            if response.status >= 400 or "Location" not in response.headers:
                raise FetchError(f"The server answered {response.status}. Check the address.")
            permanent &= response.status in (301, 308)
            link = _redirected(link, response.headers["Location"])
        raise FetchError(f"It redirects more than {_MOST_REDIRECTS} times. Check the address.")

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        shared: Any = {"hostname": host, "port": port, "proto": 0, "flags": socket.AI_NUMERICHOST}
        return [
            shared | {"host": to[0], "family": kind} for kind, *_, to in await self._found(host)
        ]

    async def close(self) -> None:
        """The resolver holds nothing."""

    async def _found(self, name: str) -> Any:
        host = self._hosts[name.rstrip(".")]
        if host.lookup is None:
            look_up = asyncio.get_running_loop().getaddrinfo(name, 0, type=socket.SOCK_STREAM)
            host.lookup = asyncio.ensure_future(look_up)
        return await asyncio.shield(host.lookup)

    async def _guard(self, url: URL, reach: Reach) -> bool:
        """Whether the address is private, where that is allowed."""
        try:
            found = await self._found(url.raw_host or "")
        except (OSError, UnicodeError):
            # Behind a proxy, only the proxy may know the names of the internet.
            if reach != "public" and self._proxy(url):
                return False
            raise FetchError(
                f"There is no host {url.host}. Check the address and the network.", transient=True
            ) from None
        private = not all(urls.is_public(to[0]) for *_, to in found)
        if private and reach == "public":
            raise FetchError(
                f"{url.host} is on this machine or a private network. To go there, give "
                "--allow-private.",
                private_address=True,
            )
        return private

    async def _obey_robots(self, url: URL, reach: Reach) -> None:
        key = url.origin(), reach
        if key not in self._robots:
            self._robots[key] = asyncio.ensure_future(self._read_robots(*key))
        rules = await asyncio.shield(self._robots[key])
        if not rules.can_fetch(str(url), "tamis"):
            raise FetchError("The site's robots.txt asks programs not to fetch it.")
        self._host(url).delay = min(rules.crawl_delay("tamis") or 0, _LONGEST_PAUSE)

    async def _read_robots(self, origin: URL, reach: Reach) -> Any:
        """As RFC 9309 says: a missing file allows all, and one that cannot be reached nothing."""
        from protego import Protego

        try:
            response = await self._followed(str(origin / "robots.txt"), reach, None, "robots")
        except FetchError as error:
            if not (error.transient or error.private_address):
                return Protego.parse("")
            raise FetchError(
                f"The site's robots.txt could not be read. {error}",
                transient=error.transient,
                private_address=error.private_address,
                until=error.until,
            ) from None
        lines = response.content[: _ROBOTS_BYTES + 1].splitlines(keepends=True)
        if len(response.content) > _ROBOTS_BYTES:
            # Half of a rule is another rule.
            lines.pop()
        return Protego.parse(b"".join(lines).decode("utf-8-sig", "replace"))

    async def _patiently(
        self, url: URL, headers: Mapping[str, str] | None, private: bool, kind: _Kind
    ) -> Response:
        host = self._host(url)
        for tried in range(_TRIES):
            async with host.turns:
                await _turn_at(host)
                try:
                    response = await self._once(url, headers, private, kind)
                except TimeoutError:
                    raise FetchError("It took too long to answer.", transient=True) from None
                except FetchError:
                    raise
                except (aiohttp.ClientError, OSError, ValueError) as error:
                    cause = shortened(getattr(error, "strerror", None) or str(error), 90)
                    failure = FetchError(f"The connection failed ({cause}).", transient=True)
                else:
                    if response.status < 500 and response.status not in _PASSING:
                        return response
                    until = _retry_time(response.headers.get("Retry-After", ""))
                    host.not_before = max(host.not_before, until)
                    message = f"The server answered {response.status}."
                    failure = FetchError(message, transient=True, until=until)
            if tried + 1 < _TRIES:
                await asyncio.sleep(FIRST_PAUSE * 2**tried)
        raise failure

    async def _once(
        self, url: URL, headers: Mapping[str, str] | None, private: bool, kind: _Kind
    ) -> Response:
        proxy, content = None if private else self._proxy(url), bytearray()
        async with self.session.get(
            url, headers=headers, allow_redirects=False, proxy=proxy
        ) as answer:
            if answer.status < 300:
                media = answer.content_type if "Content-Type" in answer.headers else "text/html"
                if kind == "page" and "html" not in media and media != "text/plain":
                    raise FetchError(f"It is {shortened(media)}, not a web page.")
                async for block in answer.content.iter_chunked(2**18):
                    content += block
                    if kind == "robots" and len(content) > _ROBOTS_BYTES:
                        break
                    if len(content) > MAX_BYTES:
                        raise FetchError(f"It is over the limit of {MAX_BYTES // 10**6} MB.")
            body = self_described(bytes(content), None if kind == "robots" else answer.charset)
            return Response(str(url), answer.status, answer.headers, body, private)

    def _host(self, url: URL) -> _Host:
        return self._hosts[(url.raw_host or "").rstrip(".")]

    def _proxy(self, url: URL) -> str | None:
        proxy = self._proxies.get(url.scheme)
        return proxy if proxy and not urllib.request.proxy_bypass(url.raw_host or "") else None


async def _turn_at(host: _Host) -> None:
    while (wait := host.not_before - time.time()) > 0:
        if wait > _LONGEST_PAUSE:
            message = f"The server asked for a pause of {wait / 60:,.0f} minutes."
            raise FetchError(message, transient=True, until=host.not_before)
        await asyncio.sleep(wait)
    host.not_before = time.time() + host.delay


def _parsed(link: str) -> URL:
    try:
        if urls.to_web_url(link):
            return URL(link)
    except ValueError:
        pass
    raise FetchError(f"{shortened(urls.strip_credentials(link))} is no http or https address.")


def _redirected(link: str, location: str) -> str:
    try:
        return urljoin(link, location)
    except ValueError:
        return location


def _retry_time(header: str) -> float:
    """Retry-After is a number of seconds or a date."""
    now, header = time.time(), header.strip()
    try:
        date = None if header.isdecimal() else parsedate_tz(header)
        return min(mktime_tz(date) if date else now + int(header), now + _LONGEST_RETRY_AFTER)
    except (ValueError, OverflowError):
        return 0
