"""One SQLite file: opening it, writing to it all at once or not at all, and copying it."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from tamis.data.files import AnyPath, check_output, replacing, unpacked_name
from tamis.errors import TamisError
from tamis.project import schema
from tamis.project.settings import Settings

SUFFIX = ".tamis.db"
# The size of pages counts only in a new file. An abstract would half fill one of the usual size.
_PRAGMAS = ("page_size = 16384", "journal_mode = WAL", "synchronous = FULL", "trusted_schema = OFF")
_REMEDIES = {
    "SQLITE_FULL": "cannot be written, since the disk is full. Free some space",
    "SQLITE_IOERR": "could not be written or read. Check that the disk has free space",
    "SQLITE_BUSY": "is busy with a long write, such as an import. Wait for that",
    "SQLITE_READONLY": "is read-only. Make it and its folder writable, or copy it",
    "SQLITE_CANTOPEN": "cannot be opened. Make it and its folder writable, or copy it",
    "SQLITE_CORRUPT": "is damaged. Restore a backup",
    "SQLITE_NOTADB": "is damaged. Restore a backup",
}


class StorageError(TamisError):
    """The file could not be read or written. The same request may work later."""


def is_project(path: Any) -> bool:
    """Whether `path` names a SQLite file. `Project` checks the rest."""
    if not isinstance(path, str | PathLike) or not Path(path).expanduser().is_file():
        return False
    # Closing any handle on a file drops this process's locks on it, so SQLite itself is asked.
    try:
        with closing(_connect(Path(path), "ro&immutable=1")) as database:
            return bool(database.execute("PRAGMA page_count").fetchone()[0])
    except sqlite3.Error as error:
        return error.sqlite_errorname == "SQLITE_CORRUPT"


def project_for(data: Path) -> Path:
    """The usual name of the project that is made from a file or folder, beside it."""
    data = (
        data.resolve()
        if data.is_dir()
        else data.with_name(Path(data.name[: len(unpacked_name(data))]).stem)
    )
    return data.with_name(data.name + SUFFIX)


class Project:
    """Use it in a `with` block. One thread at a time may call it."""

    def __init__(self, path: AnyPath, *, create: bool = False, patience: float = 60) -> None:
        """`patience` is how many seconds to wait for another writer."""
        self.path, self.name = Path(path).expanduser(), str(path)
        if not is_project(path):
            if self.path.exists() and (self.path.is_dir() or self.path.stat().st_size):
                raise self._foreign()
            if not create:
                raise TamisError(
                    f"There is no project {path}. Make one with tamis add PROJECT DATA."
                )
            check_output(path)
        with self._explained():
            self.database = _connect(self.path, "rwc", patience)
        try:
            with self._explained():
                self._prepare()
        except BaseException:
            self.database.close()
            raise

    @classmethod
    @contextmanager
    def changing(cls, path: AnyPath, *, create: bool = True) -> Iterator[Self]:
        """Open it for one transaction. If that fails, a file that was made for it is removed."""
        new = not Path(path).expanduser().exists()
        project = cls(path, create=create)
        try:
            with project.writing():
                yield project
            new = False
        finally:
            unused = new and not project.value("SELECT count(*) FROM imports")
            project.close()
            if unused:
                project.path.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def again(self) -> Project:
        """Another connection, for another thread."""
        return Project(self.path)

    def close(self) -> None:
        """The last connection to close moves the write-ahead log into the file."""
        self.database.close()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """All that is read within sees the file as it was at one moment."""
        with self._transaction("BEGIN"):
            yield self.database

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """When the block has ended with no error, its changes are on the disk."""
        with self._transaction("BEGIN IMMEDIATE"):
            yield self.database

    def settings(self) -> Settings:
        return Settings(**json.loads(self.value("SELECT settings FROM project")))

    def change(self, **changes: Any) -> None:
        """Store settings. This also tells every reader that more than judgements has changed."""
        text = json.dumps(asdict(replace(self.settings(), **changes)))
        self.database.execute("UPDATE project SET settings = ?, revision = revision + 1", [text])

    def note_growth(self, batch: int | None) -> None:
        """This import has added to the pile, so what was drawn before was not drawn from it all."""
        self.database.execute("UPDATE handouts SET chosen = 'earlier' WHERE chosen != 'overlap'")
        latest = self.value("SELECT coalesce(max(id), 0) FROM judgements")
        self.database.execute("UPDATE imports SET last_judgement = ? WHERE id = ?", [latest, batch])

    def value(self, query: str, *parameters: Any) -> Any:
        """The first cell of the first row, or None."""
        row = self.database.execute(query, parameters).fetchone()
        return row and row[0]

    def copy_to(self, output: AnyPath) -> None:
        """A whole, consistent copy, whoever is writing meanwhile."""
        if Path(f"{Path(output).expanduser()}-wal").exists():
            raise TamisError(f"{output} is a project in use. Choose another name.")
        with (
            replacing(output, named=True) as file,
            self._explained(output),
            closing(sqlite3.connect(file.name)) as copy,
        ):
            # A copy that fails is thrown away, and a journal would outlive it.
            copy.execute("PRAGMA journal_mode = OFF")
            self.database.backup(copy)

    def _prepare(self) -> None:
        ours = self.value("PRAGMA application_id") == schema.APPLICATION_ID
        if not ours and self.value("SELECT count(*) FROM sqlite_master"):
            raise self._foreign()
        if (version := schema.version_of(self.database)) > len(schema.MIGRATIONS):
            raise TamisError(
                f"{self.name} has project format {version}, which is newer than this tamis reads "
                f"({len(schema.MIGRATIONS)}). Upgrade tamis."
            )
        for pragma in _PRAGMAS:
            self.database.execute(f"PRAGMA {pragma}")
        if version < len(schema.MIGRATIONS):
            with self.writing() as database:
                schema.migrate(database)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self.database.in_transaction:
            yield
            return
        with self._explained():
            self.database.execute(begin)
            try:
                yield
                self.database.commit()
            finally:
                self.database.rollback()

    @contextmanager
    def _explained(self, written: AnyPath | None = None) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            if kind not in _REMEDIES:
                raise
            raise StorageError(
                f"{written or self.name} {_REMEDIES[kind]}, and try again."
            ) from None

    def _foreign(self) -> TamisError:
        return TamisError(
            f"{self.name} is not a tamis project, and was left as it is. "
            f"Name the project first, like pile{SUFFIX}."
        )


def _connect(path: Path, mode: str, patience: float = 0) -> sqlite3.Connection:
    address = f"{path.expanduser().resolve().as_uri()}?mode={mode}"
    return sqlite3.connect(
        address, timeout=patience, isolation_level=None, check_same_thread=False, uri=True
    )
