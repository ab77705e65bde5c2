"""Storing feed entries as a project's documents, without duplicates."""

import json
import random
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from tamis.errors import TamisError, shorten
from tamis.feeds import hacker_news
from tamis.feeds.fingerprints import Fingerprints, fingerprint_entries
from tamis.feeds.legacy_items import match_legacy_items
from tamis.feeds.markup import html_text
from tamis.feeds.parser import Entry
from tamis.feeds.sources import Source
from tamis.options.project import MAX_DOCUMENTS
from tamis.project.store import Project

ITEM_COLUMNS = ("title", "url", "author", "source", "published", "text", "page", "comments")
_MAX_SUMMARY_LENGTH = 5_000
_MAX_SUMMARY_MARKUP_LENGTH = 10 * _MAX_SUMMARY_LENGTH
_FALLBACK_TITLE_LENGTH = 120

_KnownHashes = dict[int, tuple[int, int]]
"""The document and the source of each stored fingerprint."""


def store_entries(
    project: Project, source: Source, entries: Sequence[Entry], legacy_until: float | None = None
) -> int:
    """Store the entries that are new, and return their number. Call this inside a transaction.

    `legacy_until` is the time of the source's last fetch, if an earlier parser version made it.
    """
    assert source.id is not None
    now = time.time()
    # Oldest first, so that document ids follow time. Feeds list the newest first, so ties reverse.
    entries = sorted(entries, key=lambda entry: -(entry.published or now))[::-1]
    is_aggregator = source.address in hacker_news.ALIASES
    fingerprints = fingerprint_entries(entries, source.id, aggregator=is_aggregator)
    known = _look_up_hashes(project, fingerprints)

    legacy_matches: dict[int, int] = {}
    if legacy_until is not None:
        matched = [_find_document(hashes, known, source.id) for hashes in fingerprints]
        unmatched_rows = {
            index: json.loads(_to_json_row(entry, source, now))
            for index, entry in enumerate(entries)
            if matched[index] is None and (entry.published or 0) <= legacy_until
        }
        if unmatched_rows:
            legacy_matches = match_legacy_items(project, source.id, unmatched_rows, matched)

    first_id = project.size()
    new_items: list[tuple[Entry, int]] = []
    new_hashes: list[tuple[int, int, int]] = []
    for index, (entry, hashes) in enumerate(zip(entries, fingerprints, strict=True)):
        document = legacy_matches.get(index, _find_document(hashes, known, source.id))
        if document is None:
            document = first_id + len(new_items)
            new_items.append((entry, hashes.identifying[0]))
        for value in (*hashes.identifying, hashes.link):
            if value is not None and value not in known:
                known[value] = document, source.id
                new_hashes.append((value, document, source.id))
    _insert_items(project, source, new_items, now)
    project.database.executemany("INSERT INTO marks VALUES (?, ?, ?)", new_hashes)
    return len(new_items)


def _look_up_hashes(project: Project, fingerprints: list[Fingerprints]) -> _KnownHashes:
    values = [value for hashes in fingerprints for value in (*hashes.identifying, hashes.link)]
    query = (
        "SELECT mark, document, source FROM marks WHERE mark IN (SELECT value FROM json_each(?))"
    )
    rows = project.database.execute(query, [json.dumps(values)])
    return {value: (document, source_id) for value, document, source_id in rows}


def _find_document(hashes: Fingerprints, known: _KnownHashes, source_id: int) -> int | None:
    for value in hashes.identifying:
        if value in known:
            return known[value][0]
    if hashes.link in known:
        document, link_source_id = known[hashes.link]
        if link_source_id != source_id:
            return document
    return None


def _insert_items(
    project: Project, source: Source, items: list[tuple[Entry, int]], now: float
) -> None:
    """Insert a row and a document for each (entry, key) pair."""
    settings = project.settings()
    first_id = project.size()
    if first_id + len(items) > MAX_DOCUMENTS:
        raise TamisError(
            f"The project has reached its limit of {MAX_DOCUMENTS:,} documents. Export its labels "
            "and sources, and add them to a new one."
        )
    if not items:
        return
    documents = range(first_id, first_id + len(items))
    rows = (_to_json_row(entry, source, now) for entry, _ in items)
    row_ids = project.insert_rows(settings.feed_import, documents, rows)
    keys = [key.to_bytes(8, signed=True) for _, key in items]
    rng = random.Random(f"{settings.seed} {first_id}")
    project.insert_documents(settings.feed_import, keys, row_ids, (rng.random() for _ in items))
    arrivals = ((document, now) for document in documents)
    project.database.executemany("INSERT INTO items VALUES (?, ?, 0)", arrivals)
    project.record_pool_growth(settings.feed_import)


def _to_json_row(entry: Entry, source: Source, now: float) -> str:
    text = html_text(entry.summary[:_MAX_SUMMARY_MARKUP_LENGTH])[:_MAX_SUMMARY_LENGTH]
    title = entry.title or shorten(text, _FALLBACK_TITLE_LENGTH) or entry.link
    # A date in the future would keep an item on top of the queue.
    timestamp = min(max(entry.published or now, 0), now)
    cells = {
        "title": title,
        "url": entry.link,
        "author": entry.author,
        "source": source.name,
        "published": datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds"),
        "text": "" if text == title else text,
        "comments": entry.comments,
    }
    row = {name: cells.get(name) or None for name in ITEM_COLUMNS}
    return json.dumps(row, ensure_ascii=False).encode(errors="replace").decode()
