"""Store entries as a project's documents, each once."""

import json
import random
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from tamis.errors import TamisError, shortened
from tamis.feeds.fingerprints import Marks, marks_of
from tamis.feeds.hacker_news import NAMES
from tamis.feeds.legacy_items import earlier_items
from tamis.feeds.markup import html_text
from tamis.feeds.parser import Entry
from tamis.feeds.sources import Source
from tamis.options.project import MAX_DOCUMENTS
from tamis.project.store import Project

COLUMNS = ("title", "url", "author", "source", "published", "text", "page", "comments")
_LONGEST_SUMMARY, _TITLE_FROM_TEXT = 5_000, 120


def store_entries(
    project: Project, source: Source, entries: Sequence[Entry], read_until: float | None = None
) -> int:
    """Call this inside a transaction. Returns the number of new items.

    `read_until` is the source's last fetch, if an earlier version of the feed reader made it.
    """
    assert source.id is not None
    database, now, settings = project.database, time.time(), project.settings()
    # The oldest come first, so that the order of documents is that of time.
    entries = sorted(entries, key=lambda entry: -(entry.published or now))[::-1]
    marks = marks_of(entries, source.id, aggregator=source.address in NAMES)
    asked = json.dumps([mark for one in marks for mark in (*one.own, one.link)])
    query = (
        "SELECT mark, document, source FROM marks WHERE mark IN (SELECT value FROM json_each(?))"
    )
    known = {mark: (document, by) for mark, document, by in database.execute(query, [asked])}

    def document_of(found: Marks) -> int | None:
        own, link = found
        elsewhere = [link] if link in known and known[link][1] != source.id else []
        return next((known[mark][0] for mark in own + elsewhere if mark in known), None)

    earlier: dict[int, int] = {}
    if read_until is not None:
        held = list(map(document_of, marks))
        unknown = {
            place: json.loads(_cells(entry, source, now))
            for place, entry in enumerate(entries)
            if held[place] is None and (entry.published or 0) <= read_until
        }
        earlier = earlier_items(project, source.id, unknown, held) if unknown else {}
    first = project.size()
    fresh, learnt = list[tuple[Entry, int]](), list[tuple[int, int, int]]()
    for place, (entry, (own, link)) in enumerate(zip(entries, marks, strict=True)):
        document = earlier.get(place, document_of(marks[place]))
        if document is None:
            document = first + len(fresh)
            fresh.append((entry, own[0]))
        for mark in (*own, link):
            if mark is not None and mark not in known:
                known[mark] = document, source.id
                learnt.append((mark, document, source.id))
    if first + len(fresh) > MAX_DOCUMENTS:
        raise TamisError(
            f"The project has reached its limit of {MAX_DOCUMENTS:,} documents. Export its labels "
            "and sources, and add them to a new one."
        )
    numbers, batch = range(first, first + len(fresh)), settings.feed_import
    rows = project.insert_rows(batch, numbers, (_cells(entry, source, now) for entry, _ in fresh))
    keys = [mark.to_bytes(8, signed=True) for _, mark in fresh]
    lots = random.Random(f"{settings.seed} {first}")
    project.insert_documents(batch, keys, rows, (lots.random() for _ in fresh))
    database.executemany("INSERT INTO items VALUES (?, ?, 0)", ((n, now) for n in numbers))
    database.executemany("INSERT INTO marks VALUES (?, ?, ?)", learnt)
    if fresh:
        project.note_growth(batch)
    return len(fresh)


def _cells(entry: Entry, source: Source, now: float) -> str:
    text = html_text(entry.summary[: 10 * _LONGEST_SUMMARY])[:_LONGEST_SUMMARY]
    # A date in the future would keep an item on top.
    moment = datetime.fromtimestamp(min(max(entry.published or now, 0), now), UTC)
    title = entry.title or shortened(text, _TITLE_FROM_TEXT) or entry.link
    about = entry.author, source.name, moment.isoformat(timespec="seconds")
    cells = title, entry.link, *about, "" if text == title else text, "", entry.comments
    named = {name: cell or None for name, cell in zip(COLUMNS, cells, strict=True)}
    return json.dumps(named, ensure_ascii=False).encode(errors="replace").decode()
