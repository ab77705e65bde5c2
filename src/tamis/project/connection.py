"""Connections to SQLite files, old and new, and what their errors mean to a user."""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tamis.data.files import AnyPath, atomic_write
from tamis.data.sqlite_files import SIDECAR_SUFFIXES, connect, is_database, sidecar_path
from tamis.errors import TamisError

_REMEDIES = {
    "SQLITE_FULL": "cannot be written, since the disk is full. Free some space",
    "SQLITE_IOERR": "could not be written or read. Check that the disk has free space",
    "SQLITE_BUSY": "is busy with a long write, such as an import. Wait for that",
    "SQLITE_READONLY": "is read-only. Make it and its folder writable, or copy it",
    "SQLITE_CANTOPEN": "cannot be opened. Make it and its folder writable, or copy it",
    "SQLITE_CORRUPT": "is damaged. Restore a backup",
    "SQLITE_NOTADB": "is damaged. Restore a backup",
}
# It counts only in a new file. An abstract would half fill a page of the usual size.
_PAGES = "PRAGMA page_size = 16384"
# Where a file's header says that it has a write-ahead log, and how.
_WAL_AT, _WAL_MARK = 18, b"\2\2"


class StorageError(TamisError):
    """The file could not be read or written. The same request may work later."""


def share_safely(database: sqlite3.Connection) -> None:
    """Readers do not wait for a writer, and a commit is on the disk when it returns."""
    database.execute(_PAGES)
    # Without it, a commit on macOS reaches only the drive's cache.
    database.execute("PRAGMA fullfsync = ON")
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "trusted_schema = OFF"):
        database.execute(f"PRAGMA {pragma}")


def require_side_names(output: AnyPath) -> None:
    """SQLite deletes what has the name of one of a new database's side files."""
    for ending in SIDECAR_SUFFIXES:
        if is_database(side := sidecar_path(Path(output).expanduser(), ending)):
            raise TamisError(
                f"A project called {output} would overwrite {side.name}. Choose another name."
            )


@contextmanager
def draft_database(
    output: AnyPath, last_check: Callable[[], None] | None = None
) -> Iterator[sqlite3.Connection]:
    """An empty database that becomes `output` if the block ends without an error.

    Without a `last_check` the name must be free, as `replacing` says.
    """
    require_side_names(output)
    # SQLite's file needs its name while it is open. In the temporary folder, that name is not left
    # among the user's files by a kill.
    with (
        atomic_write(output, new=last_check is None, last_check=last_check) as file,
        tempfile.TemporaryDirectory(prefix="tamis-") as scratch,
    ):
        draft = Path(scratch, "draft")
        name = f"{output}, which is first written in {tempfile.gettempdir()},"
        with explained(name), closing(connect(draft, "rwc")) as database:
            database.executescript(f"{_PAGES}; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            yield database
        with draft.open("rb") as content:
            shutil.copyfileobj(content, file, 2**20)
        file.seek(_WAL_AT)
        file.write(_WAL_MARK)


@contextmanager
def explained(name: AnyPath) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        if kind not in _REMEDIES:
            raise
        raise StorageError(f"{name} {_REMEDIES[kind]}, and try again.") from None
