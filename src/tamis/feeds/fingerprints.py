"""Which entries are the same item. No one part settles that: GUIDs change and repeat, links gain
tracking, titles are edited, and some feeds give every entry one link."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from tamis.feeds.parser import Entry
from tamis.fetch.urls import canonical_url


class Marks(NamedTuple):
    """Hashes of an entry, by any of which it is known again."""

    own: list[int]
    """The first tells the entries of one fetch apart."""
    link: int | None
    """That of its link alone, by which other sources know it."""


def marks_of(entries: Sequence[Entry], source: int, *, aggregator: bool) -> list[Marks]:
    """A mark that distinct entries share says nothing about this source, and is left out.

    An `aggregator` lists other people's links, so there the same link is always the same item.
    """
    every, users, shared = [], dict[int, int](), set[int]()
    for entry in entries:
        link, date, guid = entry.link and canonical_url(entry.link), entry.published, entry.guid
        title = entry.title.casefold() or entry.summary[:300]
        if aggregator:
            parts: list[tuple[object, ...]] = [("link", link)]
        elif link:
            parts = [("both", link, title), ("link", link)]
            parts += [("edited", link, source, one) for one in (guid, date) if one]
            if guid:
                parts.append(("moved", source, guid, title, date))
        else:
            parts = [("bare", source, title, date, entry.summary[:300])]
            parts += [("edited", source, guid, one) for one in (title, date) if guid and one]
        every.append(hashes := [_hashed(part) for part in parts])
        for mark in hashes:
            if users.setdefault(mark, hashes[0]) != hashes[0]:
                shared.add(mark)
    found = []
    for entry, hashes in zip(entries, every, strict=True):
        linked = hashes[0] if aggregator else hashes.pop(1) if entry.link else None
        own = [mark for mark in hashes if mark not in shared]
        found.append(Marks(own, None if linked in shared else linked))
    return found


def _hashed(parts: tuple[object, ...]) -> int:
    return int.from_bytes(
        hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), signed=True
    )
