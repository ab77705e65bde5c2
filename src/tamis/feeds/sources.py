"""The sources that a project follows, and how each has fared."""

import json
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path
from typing import Any

from tamis.errors import TamisError, quoted
from tamis.feeds.hacker_news import NAMES
from tamis.fetch.urls import canonical_url, host_of, parse_typed_url, strip_credentials, to_web_url
from tamis.project.store import Project

MOST_SOURCES = 10_000


@dataclass(frozen=True)
class Source:
    address: str
    """hn, hn:front, a URL, or the absolute path of a file."""
    title: str = ""
    named: bool = True
    """Whether the user gave this very address, which may then be a private one."""
    state: dict[str, Any] = field(default_factory=dict)
    """What the next fetch needs, to ask only for what is new."""
    fetched: float | None = None
    """When it last answered well."""
    error: str | None = None
    failures: int = 0
    not_before: float = 0.0
    items: int = 0
    id: int | None = None

    @property
    def link(self) -> str:
        return to_web_url(self.address)

    @property
    def display_address(self) -> str:
        return strip_credentials(self.address)

    @property
    def name(self) -> str:
        return self.title or host_of(self.link) or self.address.rpartition("/")[2]

    @property
    def key(self) -> str:
        return canonical_url(self.link) if self.link else self.address


_COLUMNS = ", ".join(one.name for one in fields(Source))


def read_sources(project: Project) -> list[Source]:
    rows = project.database.execute(f"SELECT {_COLUMNS} FROM sources ORDER BY id")
    return [Source(row[0], row[1], bool(row[2]), json.loads(row[3]), *row[4:]) for row in rows]


def add_sources(project: Project, sources: list[Source]) -> list[Source]:
    """Call this inside a transaction. Returns those that were not followed yet."""
    known = {key for one in read_sources(project) for key in (one.key, one.state.get("was"))}
    new = list({one.key: one for one in reversed(sources) if one.key not in known}.values())[::-1]
    if project.query_value("SELECT count(*) FROM sources") + len(new) > MOST_SOURCES:
        raise TamisError(f"A project can follow {MOST_SOURCES:,} sources. Make another for these.")
    marks = ",".join("?" * len(fields(Source)))
    project.database.executemany(
        f"INSERT INTO sources ({_COLUMNS}) VALUES ({marks})", map(_row, new)
    )
    return new


def update_source(project: Project, source: Source) -> None:
    """One that was removed meanwhile stays removed."""
    marks = ",".join("?" * len(fields(Source)))
    statement = f"UPDATE sources SET ({_COLUMNS}) = ({marks}) WHERE id = ?"
    project.database.execute(statement, [*_row(source), source.id])


def remove_source(project: Project, typed: str) -> Source:
    """By its number, its address, its title or its site. Its items and their labels stay."""
    sources, typed = read_sources(project), typed.strip()
    forms = (
        NAMES.get(typed.lower(), typed),
        parse_typed_url(typed),
        str(Path(typed).expanduser().resolve()),
    )
    keys = {Source(form).key for form in forms if form}
    found = (
        [one for one in sources if str(one.id) == typed or keys & {one.key, one.state.get("was")}]
        or [one for one in sources if one.name.casefold() == typed.casefold()]
        or [
            one
            for one in sources
            if one.link and host_of(one.link) == host_of(forms[1]) and _is_site(forms[1])
        ]
    )
    if len(found) != 1:
        cause = "Several sources match" if found else "No source matches"
        raise TamisError(f"{cause} {quoted([typed])}. Give its number from tamis feed list.")
    project.database.execute("DELETE FROM sources WHERE id = ?", [found[0].id])
    return found[0]


def _is_site(link: str) -> bool:
    return link.rstrip("/").count("/") == 2


def _row(source: Source) -> list[Any]:
    return [json.dumps(cell) if isinstance(cell, dict) else cell for cell in astuple(source)]
