"""Vectors on disk, by encoder and text, so that a second run embeds nothing.

A cache only saves time. Where it cannot be read or written, work goes on without it.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from tamis.data.caches import cache_database
from tamis.errors import TamisError, quoted

_USUAL_MEGABYTES = 1_000
_KEYS_AT_ONCE = 10_000
_bypassed = ContextVar("bypassed", default=False)


@contextmanager
def bypassed() -> Iterator[None]:
    """Within this, the calling thread neither reads nor writes vectors."""
    token = _bypassed.set(True)
    try:
        yield
    finally:
        _bypassed.reset(token)


def keys_of(texts: Sequence[str], encoder: str) -> list[bytes]:
    salt = encoder.encode()
    return [
        hashlib.blake2b(text.encode(errors="replace"), digest_size=16, key=salt).digest()
        for text in texts
    ]


def look_up(keys: Sequence[bytes]) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    with suppress(sqlite3.Error, OSError), _opened() as database:
        if database is None:
            return found
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            some = keys[start : start + _KEYS_AT_ONCE]
            query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(some))})"
            found.update(database.execute(query, some))
    return found


def store(vectors: Mapping[bytes, bytes]) -> None:
    """Past the cap, the oldest vectors make room."""
    with suppress(sqlite3.Error, OSError), _opened() as database:
        if database is None:
            return
        with database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())
            while (used := _used_bytes(database)) > cap() and database.execute(
                "DELETE FROM vectors WHERE rowid <= "
                "(SELECT min(rowid) + (max(rowid) - min(rowid)) * ? FROM vectors)",
                [1 - 0.9 * cap() / used],
            ).rowcount:
                pass


def _used_bytes(database: sqlite3.Connection) -> int:
    names = "page_count", "freelist_count", "page_size"
    pages, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in names)
    return int((pages - free) * size)


def cap() -> float:
    """In bytes."""
    given = os.environ.get("TAMIS_CACHE_MB") or str(_USUAL_MEGABYTES)
    if not given.strip().isdecimal():
        raise TamisError(f"TAMIS_CACHE_MB is {quoted([given])}. Give whole megabytes, or 0.")
    return int(given) * 1e6


@contextmanager
def _opened() -> Iterator[sqlite3.Connection | None]:
    if _bypassed.get() or not cap():
        yield None
        return
    with cache_database("vectors", "key BLOB UNIQUE, vector BLOB") as database:
        yield database
