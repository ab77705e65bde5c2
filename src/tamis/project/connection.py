"""Configuring SQLite connections, creating databases atomically, and explaining SQLite's errors."""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tamis.data.files import AnyPath, atomic_write
from tamis.data.sqlite_files import SIDECAR_SUFFIXES, connect, is_database, sidecar_path
from tamis.errors import TamisError

_ERROR_MESSAGES = {
    "SQLITE_FULL": "cannot be written, since the disk is full. Free some space",
    "SQLITE_IOERR": "could not be written or read. Check that the disk has free space",
    "SQLITE_BUSY": "is busy with a long write, such as an import. Wait for that",
    "SQLITE_READONLY": "is read-only. Make it and its folder writable, or copy it",
    "SQLITE_CANTOPEN": "cannot be opened. Make it and its folder writable, or copy it",
    "SQLITE_CORRUPT": "is damaged. Restore a backup",
    "SQLITE_NOTADB": "is damaged. Restore a backup",
}
# One abstract would half fill a page of the default size. This only affects a new file.
_SET_PAGE_SIZE = "PRAGMA page_size = 16384"
# These two bytes of a database's header put it in write-ahead log (WAL) mode.
_WAL_FLAG_OFFSET = 18
_WAL_FLAG = b"\2\2"
_COPY_BUFFER_BYTES = 2**20


class StorageError(TamisError):
    """The file could not be read or written. The same request may work later."""


def configure_connection(database: sqlite3.Connection) -> None:
    """Turn on WAL mode, so that readers never wait for a writer, and make commits durable."""
    database.execute(_SET_PAGE_SIZE)
    # Without this, a commit on macOS reaches only the drive's cache.
    database.execute("PRAGMA fullfsync = ON")
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "trusted_schema = OFF"):
        database.execute(f"PRAGMA {pragma}")


def check_sidecar_names(output: AnyPath) -> None:
    """Refuse a name whose `-wal` or other sidecar file is a database: SQLite would delete it."""
    for suffix in SIDECAR_SUFFIXES:
        sidecar = sidecar_path(Path(output).expanduser(), suffix)
        if is_database(sidecar):
            raise TamisError(
                f"A project called {output} would overwrite {sidecar.name}. Choose another name."
            )


@contextmanager
def draft_database(
    output: AnyPath, last_check: Callable[[], None] | None = None
) -> Iterator[sqlite3.Connection]:
    """Yield an empty database that becomes `output` if the block ends without an error.

    `last_check` runs just before an existing `output` is replaced. Without one, an existing
    `output` raises FileExistsError.
    """
    check_sidecar_names(output)
    # SQLite needs a named file. It goes in the temporary folder, so that a killed process leaves
    # nothing among the user's files.
    with (
        atomic_write(output, new=last_check is None, last_check=last_check) as file,
        tempfile.TemporaryDirectory(prefix="tamis-") as scratch,
    ):
        draft = Path(scratch, "draft")
        name = f"{output}, which is first written in {tempfile.gettempdir()},"
        with translate_errors(name), closing(connect(draft, "rwc")) as database:
            database.executescript(
                f"{_SET_PAGE_SIZE}; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"
            )
            yield database
        with draft.open("rb") as content:
            shutil.copyfileobj(content, file, _COPY_BUFFER_BYTES)
        file.seek(_WAL_FLAG_OFFSET)
        file.write(_WAL_FLAG)


@contextmanager
def translate_errors(name: AnyPath) -> Iterator[None]:
    """Turn the SQLite errors that a user can remedy into a `StorageError` about the file `name`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        # An extended code such as SQLITE_IOERR_WRITE starts with its primary code.
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        if code not in _ERROR_MESSAGES:
            raise
        raise StorageError(f"{name} {_ERROR_MESSAGES[code]}, and try again.") from None
