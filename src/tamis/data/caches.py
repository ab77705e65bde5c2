"""The folder in which tamis keeps what it could work out or fetch again."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tamis.native.checksums import checksum

_KEYS_AT_ONCE = 10_000
# These say nothing against the file itself.
_OBSTACLES = ("BUSY", "LOCKED", "PROTOCOL", "FULL", "IOERR", "CANTOPEN", "PERM", "INTERRUPT")


def cache_folder() -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "tamis"
    return Path(os.environ.get("TAMIS_CACHE") or shared).expanduser()


class Cache:
    """Bytes by key, in an SQLite file. It says much about the user's texts, so it is private.

    A cache only saves time. A damaged entry counts as missing, a damaged file is begun again, and
    where there can be no file nothing is kept.
    """

    def __init__(self, name: str) -> None:
        self._name, self._path = name, cache_folder() / f"{name}.sqlite"
        self._database: sqlite3.Connection | None = None
        self._is_usable = True

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}

        def read(database: sqlite3.Connection) -> None:
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                some = keys[start : start + _KEYS_AT_ONCE]
                rows = database.execute(
                    f"SELECT key, value, checksum FROM {self._name} "
                    f"WHERE key IN ({','.join('?' * len(some))}) AND (until IS NULL OR until > ?)",
                    [*some, time.time()],
                )
                found.update(
                    (key, value)
                    for key, value, stored in rows
                    if type(key) is type(value) is bytes and stored == checksum(value, key)
                )

        self._attempt(read)
        return found

    def store(self, entries: Mapping[bytes, bytes], seconds: float | None = None) -> None:
        """They expire after so many `seconds`, if that is given."""
        until = None if seconds is None else time.time() + seconds

        def write(database: sqlite3.Connection) -> None:
            rows = ((key, value, checksum(value, key), until) for key, value in entries.items())
            database.execute(f"DELETE FROM {self._name} WHERE until < ?", [time.time()])
            database.executemany(f"REPLACE INTO {self._name} VALUES (?, ?, ?, ?)", rows)

        self._attempt(write)

    def trim(self, most_bytes: float) -> None:
        """The oldest entries go."""

        def delete(database: sqlite3.Connection) -> None:
            statement = (
                f"DELETE FROM {self._name} WHERE rowid <= "
                f"(SELECT min(rowid) + (max(rowid) - min(rowid)) * ? FROM {self._name})"
            )
            while (used := _used_bytes(database)) > most_bytes:
                if not database.execute(statement, [1 - 0.9 * most_bytes / used]).rowcount:
                    return

        self._attempt(delete)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None

    def _attempt(self, work: Callable[[sqlite3.Connection], None]) -> None:
        """In one transaction. After damage, once more on a new file."""
        for _ in range(2 if self._is_usable else 0):
            try:
                with self._opened() as database:
                    work(database)
                return
            except OSError:
                break
            # SQLite can quote damaged bytes in its message, or believe a damaged length.
            except (sqlite3.Error, UnicodeDecodeError, MemoryError) as error:
                if any(name in getattr(error, "sqlite_errorname", "") for name in _OBSTACLES):
                    break
                self._discard()
        self._is_usable = False

    def _opened(self) -> sqlite3.Connection:
        if self._database is not None:
            return self._database
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if not self._path.exists():
            # Only then: closing any handle on the file drops the locks of other connections.
            self._path.touch(0o600)
        self._database = sqlite3.connect(self._path, timeout=10)
        self._database.executescript(
            "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "PRAGMA cell_size_check = ON;"
            f"CREATE TABLE IF NOT EXISTS {self._name} "
            "(key BLOB UNIQUE, value BLOB, checksum BLOB, until REAL);"
            f"CREATE INDEX IF NOT EXISTS by_time ON {self._name} (until) WHERE until IS NOT NULL;"
        )
        return self._database

    def _discard(self) -> None:
        self.close()
        for ending in ("-wal", "-shm", ""):
            with suppress(OSError):
                Path(f"{self._path}{ending}").unlink()


def _used_bytes(database: sqlite3.Connection) -> int:
    names = "page_count", "freelist_count", "page_size"
    pages, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in names)
    return int((pages - free) * size)
