"""One SQLite file: opening it, and writing to it all at once or not at all."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import count, repeat
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

from tamis.data.files import AnyPath, check_output, uncompressed_name
from tamis.data.sqlite_files import connect, is_database, sidecar_path
from tamis.errors import TamisError
from tamis.project import schema
from tamis.project.connection import draft_database, explained, require_side_names, share_safely
from tamis.project.settings import Settings

SUFFIX = ".tamis.db"
_Result = TypeVar("_Result")


def is_project(path: Any) -> bool:
    """Whether `path` names a SQLite file. `Project` checks the rest."""
    return isinstance(path, str | PathLike) and is_database(Path(path).expanduser())


def default_project_path(data: Path) -> Path:
    """The usual name of the project that is made from a file or folder, beside it."""
    if data.is_dir():
        return data.resolve().with_name(data.resolve().name + SUFFIX)
    return data.with_name(Path(data.name[: len(uncompressed_name(data))]).stem + SUFFIX)


def update_project(path: AnyPath, change: Callable[[Project], _Result]) -> _Result:
    """Run `change` in one transaction. A project that is made for it appears only if that works."""
    place = Path(path).expanduser()
    if not (place.exists() or sidecar_path(place, "-wal").exists()):
        # Another process may be first, and the change then goes into its project.
        with suppress(FileExistsError), draft_database(path) as draft:
            project = Project(path, draft=draft)
            with project.write_transaction():
                return change(project)
    with Project(path, create=True) as project, project.write_transaction():
        return change(project)


class Project:
    """Use it in a `with` block. One thread at a time may call it."""

    def __init__(
        self,
        path: AnyPath,
        *,
        create: bool = False,
        patience: float = 60,
        draft: sqlite3.Connection | None = None,
    ) -> None:
        """`patience` is the seconds to wait for another writer. A `draft` is yet to be saved."""
        self.path, self.name = Path(path).expanduser(), str(path)
        if not (draft or is_project(path)):
            if self.path.exists() and (self.path.is_dir() or self.path.stat().st_size):
                raise self._foreign()
            if not create:
                raise TamisError(
                    f"There is no project {path}. Make one with tamis add PROJECT DATA."
                )
            check_output(path, database=True)
            require_side_names(path)
        # A draft's errors are explained by its maker, who knows where it lies.
        self._explained = nullcontext if draft else partial(explained, self.name)
        with self._explained():
            self.database = draft or connect(path, "rwc", patience)
            try:
                self._prepare(shared=draft is None)
            except BaseException:
                self.database.close()
                raise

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
    def read_transaction(self) -> Iterator[sqlite3.Connection]:
        """All that is read within sees the file as it was at one moment."""
        with self._transaction("BEGIN"):
            yield self.database

    @contextmanager
    def write_transaction(self) -> Iterator[sqlite3.Connection]:
        """When the block has ended with no error, its changes are on the disk."""
        with self._transaction("BEGIN IMMEDIATE"):
            yield self.database

    def settings(self) -> Settings:
        return Settings(**json.loads(self.query_value("SELECT settings FROM project")))

    def update_settings(self, **changes: Any) -> None:
        """Store settings. This also tells every reader that more than judgements has changed."""
        text = json.dumps(asdict(replace(self.settings(), **changes)))
        self.database.execute("UPDATE project SET settings = ?, revision = revision + 1", [text])

    def insert_rows(self, batch: int | None, owners: Sequence[int], cells: Iterable[str]) -> range:
        """Store rows of this import, each with its document. Returns their numbers."""
        start = self.query_value("SELECT coalesce(max(id), 0) + 1 FROM rows")
        numbers = range(start, start + len(owners))
        rows = zip(numbers, repeat(batch), owners, cells)
        self.database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?)", rows)
        return numbers

    def insert_documents(
        self,
        batch: int | None,
        keys: Sequence[bytes],
        rows: Iterable[int],
        lots: Iterable[float | None],
    ) -> None:
        """They are numbered on from the last, and each has its first row."""
        documents = zip(count(self.size()), keys, rows, lots, repeat(batch))
        self.database.executemany("INSERT INTO documents VALUES (?, ?, ?, ?, ?)", documents)

    def size(self) -> int:
        """The number of documents, with those that were merged into others."""
        return int(self.query_value("SELECT coalesce(max(id) + 1, 0) FROM documents"))

    def merges(self) -> dict[int, int]:
        """The documents that turned out to be the same paper as another, each with that other."""
        return dict(self.database.execute("SELECT document, merged_into FROM merges"))

    def note_growth(self, batch: int | None) -> None:
        """This import has added to the pile, so what was drawn before was not drawn from it all."""
        self.database.execute("UPDATE handouts SET chosen = 'earlier' WHERE chosen != 'overlap'")
        latest = self.query_value("SELECT coalesce(max(id), 0) FROM judgements")
        self.database.execute("UPDATE imports SET last_judgement = ? WHERE id = ?", [latest, batch])

    def query_value(self, query: str, *parameters: Any) -> Any:
        """The first cell of the first row, or None."""
        row = self.database.execute(query, parameters).fetchone()
        return row and row[0]

    def _prepare(self, *, shared: bool) -> None:
        ours = self.query_value("PRAGMA application_id") == schema.APPLICATION_ID
        if not ours and self.query_value("SELECT count(*) FROM sqlite_master"):
            raise self._foreign()
        if (version := schema.version_of(self.database)) > len(schema.MIGRATIONS):
            raise TamisError(
                f"{self.name} has project format {version}, which is newer than this tamis reads "
                f"({len(schema.MIGRATIONS)}). Upgrade tamis."
            )
        if shared:
            share_safely(self.database)
        if version < len(schema.MIGRATIONS):
            with self.write_transaction() as database:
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

    def _foreign(self) -> TamisError:
        return TamisError(
            f"{self.name} is not a tamis project, and was left as it is. "
            f"Name the project first, like pile{SUFFIX}."
        )
