"""Connections to SQLite files, old and new, and what their errors mean to a user."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tamis.data.files import AnyPath, draft_beside, replacing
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


def connect(path: AnyPath, mode: str, patience: float = 0) -> sqlite3.Connection:
    address = f"{Path(path).expanduser().resolve().as_uri()}?mode={mode}"
    return sqlite3.connect(
        address, timeout=patience, isolation_level=None, check_same_thread=False, uri=True
    )


def share_safely(database: sqlite3.Connection) -> None:
    """Readers do not wait for a writer, and a commit is on the disk when it returns."""
    database.execute(_PAGES)
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "trusted_schema = OFF"):
        database.execute(f"PRAGMA {pragma}")


@contextmanager
def drafted(output: AnyPath, *, new: bool = False) -> Iterator[sqlite3.Connection]:
    """An empty database that becomes `output` as `replacing` says. Even a kill leaves nothing."""
    draft = draft_beside(Path(output).expanduser().resolve())
    try:
        with replacing(output, new=new) as file, draft.open("xb+") as content:
            with explained(output), closing(connect(draft, "rw")) as database:
                # SQLite needs a name only to open it. Windows keeps that until it is closed.
                with suppress(PermissionError):
                    draft.unlink()
                database.executescript(
                    f"{_PAGES}; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"
                )
                yield database
            shutil.copyfileobj(content, file, 2**20)
            file.seek(_WAL_AT)
            file.write(_WAL_MARK)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def explained(name: AnyPath) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        if kind not in _REMEDIES:
            raise
        raise StorageError(f"{name} {_REMEDIES[kind]}, and try again.") from None
