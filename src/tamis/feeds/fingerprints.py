"""Fingerprints by which a feed entry is recognised when it is fetched again.

No single part identifies an entry: GUIDs change and repeat, links gain tracking parameters, titles
are edited, and some feeds give every entry the same link. So an entry gets several fingerprints,
and a match on any one is enough. They are stored, so the tuples that are hashed must not change.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from tamis.feeds.parser import Entry
from tamis.fetch.urls import canonical_url

_SUMMARY_PREFIX = 300


class Fingerprints(NamedTuple):
    """The 64-bit hashes of one entry."""

    identifying: list[int]
    """Any of these identifies it. The first is its key among the entries of one fetch."""
    link: int | None
    """The hash of its link alone, which matches only the items of other sources."""


def fingerprint_entries(
    entries: Sequence[Entry], source_id: int, *, aggregator: bool
) -> list[Fingerprints]:
    """Return each entry's fingerprints, without those that different entries of this fetch share.

    An `aggregator` lists other sites' links, so there the same link is always the same item.
    """
    candidates = [_fingerprint(entry, source_id, aggregator) for entry in entries]
    key_by_hash: dict[int, int] = {}
    ambiguous: set[int] = set()
    for identifying, link in candidates:
        key = identifying[0]
        for value in (*identifying, link):
            if value is not None and key_by_hash.setdefault(value, key) != key:
                ambiguous.add(value)
    return [
        Fingerprints(
            [value for value in identifying if value not in ambiguous],
            None if link in ambiguous else link,
        )
        for identifying, link in candidates
    ]


def _fingerprint(entry: Entry, source_id: int, aggregator: bool) -> Fingerprints:
    link = canonical_url(entry.link) if entry.link else ""
    if aggregator:
        link_hash = _hash("link", link)
        return Fingerprints([link_hash], link_hash)
    summary = entry.summary[:_SUMMARY_PREFIX]
    title = entry.title.casefold() or summary
    date = entry.published
    guid = entry.guid
    if not link:
        hashes = [_hash("bare", source_id, title, date, summary)]
        if guid:
            hashes += [_hash("edited", source_id, guid, part) for part in (title, date) if part]
        return Fingerprints(hashes, None)
    hashes = [_hash("both", link, title)]
    hashes += [_hash("edited", link, source_id, part) for part in (guid, date) if part]
    if guid:
        hashes.append(_hash("moved", source_id, guid, title, date))
    return Fingerprints(hashes, _hash("link", link))


def _hash(*parts: object) -> int:
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
