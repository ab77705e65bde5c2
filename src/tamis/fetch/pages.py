"""The articles behind links. Each is kept as it comes, so a run that was cut short resumes."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress

from tamis.data.caches import cache_or_scratch
from tamis.data.markup import Article, article_in, decoded
from tamis.fetch.addresses import host_of, without_password
from tamis.fetch.client import Client, FetchError, Response
from tamis.fetch.pool import fetch_each

_COLUMNS = "link TEXT, private, title TEXT, text TEXT, error TEXT, PRIMARY KEY (link, private)"
_DAY = 86_400
_KEPT, _FAILURES_KEPT = 30 * _DAY, _DAY


def fetch_articles(
    links: Iterable[str], *, allow_private: bool
) -> Iterator[tuple[str, Article | FetchError]]:
    """Each distinct link with its article, in no set order."""

    async def download(client: Client, link: str) -> Response:
        accepted = {"Accept": "text/html, application/xhtml+xml, text/plain;q=0.5"}
        return await client.get(link, "any" if allow_private else "public", accepted, page=True)

    with ExitStack() as stack:
        cache, missing = cache_or_scratch(stack, "pages", _COLUMNS), []
        query = "SELECT title, text, error FROM pages WHERE link = ? AND private = ?"
        for link in dict.fromkeys(links):
            if found := cache.execute(query, [link, allow_private]).fetchone():
                yield link, FetchError(found[2]) if found[2] else Article(*found[:2])
            else:
                missing.append(link)
        for link, response in fetch_each(download, missing, host_of):
            result = response if isinstance(response, FetchError) else _read(response)
            if link == without_password(link):
                _keep(cache, link, allow_private, result)
            yield link, result


def _read(response: Response) -> Article | FetchError:
    if response.headers.get("Content-Type", "").startswith("text/plain"):
        article = Article("", decoded(response.content).strip())
    else:
        article = article_in(response.content)
    return article if article.text else FetchError("The page has no article.")


def _keep(cache: sqlite3.Connection, link: str, private: bool, found: Article | FetchError) -> None:
    if isinstance(found, FetchError) and (found.passing or found.guarded):
        return
    cells = (
        (_KEPT, *found, "") if isinstance(found, Article) else (_FAILURES_KEPT, "", "", str(found))
    )
    with suppress(sqlite3.Error), cache:
        row = time.time() + float(cells[0]), link, private, *cells[1:]
        cache.execute("REPLACE INTO pages VALUES (?, ?, ?, ?, ?, ?)", row)
