"""The articles behind links. Each is kept as it comes, so a run that was cut short resumes."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing

from tamis.data.caches import Cache
from tamis.data.html_text import Article, decode_html, extract_article
from tamis.fetch.client import Client, FetchError, Response
from tamis.fetch.pool import fetch_each
from tamis.fetch.urls import host_of, strip_credentials

_DAY = 86_400
# A refusal by robots.txt is a failure, and RFC 9309 lets that file be trusted for a day.
_KEPT, _FAILURES_KEPT = 30 * _DAY, _DAY


def fetch_articles(
    links: Iterable[str], *, allow_private: bool
) -> Iterator[tuple[str, Article | FetchError]]:
    """Each distinct link with its article, in no set order."""

    async def download(client: Client, link: str) -> Response:
        accepted = {"Accept": "text/html, application/xhtml+xml, text/plain;q=0.5"}
        return await client.get(link, "any" if allow_private else "public", accepted, page=True)

    def key_of(link: str) -> bytes:
        return json.dumps([link, allow_private]).encode()

    with closing(Cache("pages")) as cache:
        missing = []
        for link in dict.fromkeys(links):
            if kept := cache.look_up([key_of(link)]).get(key_of(link)):
                found = json.loads(kept)
                yield link, FetchError(found) if isinstance(found, str) else Article(*found)
            else:
                missing.append(link)
        for link, response in fetch_each(download, missing, host_of):
            result = response if isinstance(response, FetchError) else _read(response)
            if link == strip_credentials(link):
                _keep(cache, key_of(link), result)
            yield link, result


def _read(response: Response) -> Article | FetchError:
    if response.headers.get("Content-Type", "").startswith("text/plain"):
        article = Article("", decode_html(response.content).strip())
    else:
        article = extract_article(response.content)
    return article if article.text else FetchError("The page has no article.")


def _keep(cache: Cache, key: bytes, found: Article | FetchError) -> None:
    if isinstance(found, Article):
        cache.store({key: json.dumps(found).encode()}, _KEPT)
    elif not (found.transient or found.private_address):
        cache.store({key: json.dumps(str(found)).encode()}, _FAILURES_KEPT)
