"""SQLite files: opening one at any path, and telling one from other files."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

SIDECAR_SUFFIXES = ("-wal", "-shm", "-journal")
"""SQLite adds these to a database's name for the files that it keeps beside it."""
_MAGIC = b"SQLite format 3\0"


def database_uri(path: PurePath, mode: str) -> str:
    """Separators are escaped too, since SQLite refuses the host in the usual URI of a UNC path."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"


def connect(path: str | os.PathLike[str], mode: str, patience: float = 0) -> sqlite3.Connection:
    address = database_uri(Path(path).expanduser().resolve(), mode)
    return sqlite3.connect(
        address, timeout=patience, isolation_level=None, check_same_thread=False, uri=True
    )


def connect_immutable(path: Path) -> sqlite3.Connection:
    """Reads the main file alone, takes no lock, and leaves no file beside it."""
    return connect(path, "ro&immutable=1")


def is_database(path: Path) -> bool:
    """A damaged database counts."""
    if not path.is_file():
        return False
    # Closing any handle on a file drops this process's locks on it, so SQLite is asked first.
    with suppress(sqlite3.Error), closing(connect_immutable(path)) as database:
        return bool(database.execute("PRAGMA page_count").fetchone()[0])
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC
    return False


def sidecar_path(path: Path, ending: str) -> Path:
    """It lies beside the database itself, and not beside a link to it."""
    return Path(f"{path.resolve()}{ending}")


def database_beside(path: Path) -> Path | None:
    """The database that would take `path` for one of its side files."""
    name = str(path.resolve())
    for ending in SIDECAR_SUFFIXES:
        if name.lower().endswith(ending) and is_database(main := Path(name[: -len(ending)])):
            return main
    return None
