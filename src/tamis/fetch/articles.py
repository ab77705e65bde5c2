"""Fetching the articles behind URLs. Each is cached as it arrives, so that a run can resume."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing

from tamis.data.caches import Cache
from tamis.data.html_text import Article, decode_html, extract_article
from tamis.fetch.client import Client, FetchError, Response
from tamis.fetch.pool import fetch_each
from tamis.fetch.urls import host_of, strip_credentials

_SECONDS_PER_DAY = 86_400
_ARTICLE_TTL = 30 * _SECONDS_PER_DAY
# A refusal by robots.txt is a failure, and RFC 9309 lets that file be trusted for a day.
_FAILURE_TTL = _SECONDS_PER_DAY
_ACCEPT_PAGES = {"Accept": "text/html, application/xhtml+xml, text/plain;q=0.5"}


def fetch_articles(
    urls: Iterable[str], *, allow_private: bool
) -> Iterator[tuple[str, Article | FetchError]]:
    """Yield each distinct URL with its article or its error, in no fixed order."""

    async def download(client: Client, url: str) -> Response:
        return await client.get(url, "any" if allow_private else "public", _ACCEPT_PAGES, page=True)

    def cache_key(url: str) -> bytes:
        return json.dumps([url, allow_private]).encode()

    with closing(Cache("pages")) as cache:
        uncached = []
        for url in dict.fromkeys(urls):
            key = cache_key(url)
            if cached := cache.look_up([key]).get(key):
                value = json.loads(cached)
                yield url, FetchError(value) if isinstance(value, str) else Article(*value)
            else:
                uncached.append(url)
        for url, response in fetch_each(download, uncached, host_of):
            result = response if isinstance(response, FetchError) else _to_article(response)
            # What was fetched with a password is not written to the cache.
            if url == strip_credentials(url):
                _cache_result(cache, cache_key(url), result)
            yield url, result


def _to_article(response: Response) -> Article | FetchError:
    if response.headers.get("Content-Type", "").startswith("text/plain"):
        article = Article("", decode_html(response.content).strip())
    else:
        article = extract_article(response.content)
    return article if article.text else FetchError("The page has no article.")


def _cache_result(cache: Cache, key: bytes, result: Article | FetchError) -> None:
    if isinstance(result, Article):
        cache.store({key: json.dumps(result).encode()}, _ARTICLE_TTL)
    elif not (result.transient or result.private_address):
        cache.store({key: json.dumps(str(result)).encode()}, _FAILURE_TTL)
