"""Vectors on disk, by encoder and text, so that a second run embeds nothing.

A cache only saves time. Where it cannot be read or written, work goes on without it.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from tamis.errors import TamisError, quoted

_USUAL_MEGABYTES = 1_000
_KEYS_AT_ONCE = 10_000
_bypassed = ContextVar("bypassed", default=False)


def cache_folder() -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "tamis"
    return Path(os.environ.get("TAMIS_CACHE") or shared).expanduser()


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
    # Vectors say much about their texts, so they are for this user alone.
    cache_folder().mkdir(0o700, parents=True, exist_ok=True)
    path = cache_folder() / "vectors.sqlite"
    if not path.exists():
        # Only then: closing any handle on the file drops the locks of other threads' connections.
        path.touch(0o600)
    with closing(sqlite3.connect(path, timeout=10)) as database:
        database.executescript(
            "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB);"
        )
        yield database
