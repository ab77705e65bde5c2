"""Open an SQLite database at any path, and recognise databases and their sidecar files."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

SIDECAR_SUFFIXES = ("-wal", "-shm", "-journal")
"""SQLite adds these to a database's name for the files that it keeps beside it."""
_MAGIC = b"SQLite format 3\0"


def database_uri(path: PurePath, mode: str) -> str:
    """Return the URI that opens a database in `mode`.

    Path separators are escaped too, because SQLite refuses the host in the usual URI of a UNC path.
    """
    return f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"


def connect(path: str | os.PathLike[str], mode: str, timeout: float = 0) -> sqlite3.Connection:
    """Connect in autocommit mode, for use from any thread. Waits `timeout` seconds for a lock."""
    uri = database_uri(Path(path).expanduser().resolve(), mode)
    return sqlite3.connect(
        uri, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
    )


def connect_immutable(path: Path) -> sqlite3.Connection:
    """Connect read-only to the main file alone. This takes no lock and creates no sidecar file."""
    return connect(path, "ro&immutable=1")


def is_database(path: Path) -> bool:
    """Return whether a file is an SQLite database, even a corrupt one."""
    if not path.is_file():
        return False
    # Ask SQLite first: opening and closing the file ourselves drops this process's locks on it.
    with suppress(sqlite3.Error), closing(connect_immutable(path)) as database:
        return bool(database.execute("PRAGMA page_count").fetchone()[0])
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC
    return False


def sidecar_path(path: Path, suffix: str) -> Path:
    """Return the path of a sidecar file. It is beside the database, not beside a link to it."""
    return Path(f"{path.resolve()}{suffix}")


def find_sidecar_owner(path: Path) -> Path | None:
    """Return the database that would treat `path` as one of its sidecar files, if there is one."""
    name = str(path.resolve())
    for suffix in SIDECAR_SUFFIXES:
        if name.lower().endswith(suffix):
            database = Path(name[: -len(suffix)])
            if is_database(database):
                return database
    return None
