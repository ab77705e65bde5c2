"""The sources that a project follows, with the state of their fetching."""

import json
from dataclasses import astuple, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from tamis.errors import TamisError, quoted
from tamis.feeds import hacker_news
from tamis.fetch.urls import canonical_url, host_of, parse_typed_url, strip_credentials, to_web_url
from tamis.project.store import Project

BACKOFF_UNTIL = "rests"
"""The key in `Source.state` of the time until which a failing source is not polled."""
_MAX_SOURCES = 10_000


@dataclass(frozen=True)
class Source:
    """One row of the `sources` table. The fields have the names of its columns."""

    address: str
    """"hn", "hn:front", a URL, or the absolute path of a file."""
    title: str = ""
    named: bool = True
    """Whether the user gave this very address, which may then be on a private network."""
    state: dict[str, Any] = field(default_factory=dict)
    """What the next fetch needs: HTTP validators or a cursor, the parser's version ("reader"),
    the end of a backoff ("rests"), and the key from before a permanent redirect ("was")."""
    fetched: float | None = None
    """The time of the last successful fetch."""
    error: str | None = None
    failures: int = 0
    """The number of failures in a row."""
    not_before: float = 0.0
    """The time until which the server's Retry-After asked not to be called."""
    items: int = 0
    id: int | None = None

    @property
    def url(self) -> str:
        """The address if it is a web URL, or else an empty string."""
        return to_web_url(self.address)

    @property
    def display_address(self) -> str:
        """The address without any user name and password."""
        return strip_credentials(self.address)

    @property
    def name(self) -> str:
        """The title, or else the host or the file's name."""
        return self.title or host_of(self.url) or self.address.rpartition("/")[2]

    @property
    def key(self) -> str:
        """A value that is equal for different spellings of the same address."""
        return canonical_url(self.url) if self.url else self.address


_COLUMNS = ", ".join(column.name for column in fields(Source))
_PLACEHOLDERS = ", ".join("?" for _ in fields(Source))


def read_sources(project: Project) -> list[Source]:
    """Return the project's sources, oldest first."""
    rows = project.database.execute(f"SELECT {_COLUMNS} FROM sources ORDER BY id")
    return [
        Source(address, title, bool(named), json.loads(state), *rest)
        for address, title, named, state, *rest in rows
    ]


def add_sources(project: Project, sources: list[Source]) -> list[Source]:
    """Add the sources that are not followed yet, and return those. Call this in a transaction."""
    followed = {key for source in read_sources(project) for key in _known_keys(source)}
    # Of sources with the same key, the first is kept.
    by_key = {source.key: source for source in reversed(sources) if source.key not in followed}
    added = list(reversed(by_key.values()))
    if project.query_value("SELECT count(*) FROM sources") + len(added) > _MAX_SOURCES:
        raise TamisError(f"A project can follow {_MAX_SOURCES:,} sources. Make another for these.")
    statement = f"INSERT INTO sources ({_COLUMNS}) VALUES ({_PLACEHOLDERS})"
    return [
        replace(source, id=project.database.execute(statement, _to_row(source)).lastrowid)
        for source in added
    ]


def update_source(project: Project, source: Source) -> None:
    """Store a source's new state. A source that was removed meanwhile stays removed."""
    statement = f"UPDATE sources SET ({_COLUMNS}) = ({_PLACEHOLDERS}) WHERE id = ?"
    project.database.execute(statement, [*_to_row(source), source.id])


def remove_source(project: Project, query: str) -> Source:
    """Remove a source by its id, address, title or site. Its items and their labels stay."""
    query = query.strip()
    matches = _find_sources(read_sources(project), query)
    if len(matches) != 1:
        cause = "Several sources match" if matches else "No source matches"
        raise TamisError(f"{cause} {quoted([query])}. Give its number from tamis feed list.")
    project.database.execute("DELETE FROM sources WHERE id = ?", [matches[0].id])
    return matches[0]


def _find_sources(sources: list[Source], query: str) -> list[Source]:
    """Return the sources with this id or address, or else this title, or else on this site."""
    url = parse_typed_url(query)
    path = str(Path(query).expanduser().resolve())
    addresses = (hacker_news.ALIASES.get(query.lower(), query), url, path)
    keys = {Source(address).key for address in addresses if address}
    by_address = [
        source for source in sources if str(source.id) == query or keys & _known_keys(source)
    ]
    if by_address:
        return by_address
    if by_title := [source for source in sources if source.name.casefold() == query.casefold()]:
        return by_title
    is_site_root = url.rstrip("/").count("/") == 2
    if not is_site_root:
        return []
    return [source for source in sources if source.url and host_of(source.url) == host_of(url)]


def _known_keys(source: Source) -> set[str | None]:
    return {source.key, source.state.get("was")}


def _to_row(source: Source) -> list[Any]:
    return [json.dumps(cell) if isinstance(cell, dict) else cell for cell in astuple(source)]
