"""The folder in which tamis keeps what it could work out or fetch again."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path


def cache_folder() -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "tamis"
    return Path(os.environ.get("TAMIS_CACHE") or shared).expanduser()


@contextmanager
def cache_database(name: str, columns: str) -> Iterator[sqlite3.Connection]:
    """A file with one table of that name. It says much about the user's texts, so it is private."""
    cache_folder().mkdir(0o700, parents=True, exist_ok=True)
    path = cache_folder() / f"{name}.sqlite"
    if not path.exists():
        # Only then: closing any handle on the file drops the locks of other threads' connections.
        path.touch(0o600)
    with closing(sqlite3.connect(path, timeout=10)) as database:
        database.executescript(
            "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            f"CREATE TABLE IF NOT EXISTS {name} ({columns});"
        )
        yield database


def cache_or_scratch(stack: ExitStack, name: str, columns: str) -> sqlite3.Connection:
    """A table whose first column, `until`, is when a row expires. A cache only saves time, so where
    it cannot be written the table is a temporary one."""
    columns = f"until REAL, {columns}"
    try:
        cache = stack.enter_context(cache_database(name, columns))
        with cache:
            cache.execute(f"CREATE INDEX IF NOT EXISTS by_time ON {name} (until)")
            cache.execute(f"DELETE FROM {name} WHERE until < ?", [time.time()])
    except (sqlite3.Error, OSError):
        cache = stack.enter_context(closing(sqlite3.connect("")))
        cache.execute(f"CREATE TABLE {name} ({columns})")
    return cache
