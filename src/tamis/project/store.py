"""The project file: opening or creating the SQLite database, and its transactions."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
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
from tamis.project.connection import (
    check_sidecar_names,
    configure_connection,
    draft_database,
    translate_errors,
)
from tamis.project.settings import Settings

SUFFIX = ".tamis.db"
_COPY_TIMEOUT = 60
_Result = TypeVar("_Result")


def is_project(path: Any) -> bool:
    """Return whether `path` names a SQLite file. `Project` checks that tamis made it."""
    return isinstance(path, str | PathLike) and is_database(Path(path).expanduser())


def default_project_path(data: Path) -> Path:
    """Return the path for a project made from a file or folder: beside it, with the same stem."""
    if data.is_dir():
        folder = data.resolve()
        return folder.with_name(folder.name + SUFFIX)
    name = data.name[: len(uncompressed_name(data))]
    return data.with_name(Path(name).stem + SUFFIX)


def update_project(path: AnyPath, update: Callable[[Project], _Result]) -> _Result:
    """Run `update` in one transaction. A new project appears on disk only if that succeeds."""
    file = Path(path).expanduser()
    if not (file.exists() or sidecar_path(file, "-wal").exists()):
        # If another process creates the project first, the update runs again on that project.
        with suppress(FileExistsError), draft_database(path) as draft:
            project = Project(path, draft=draft)
            with project.write_transaction():
                return update(project)
    with Project(path, create=True) as project, project.write_transaction():
        return update(project)


def preview_update(path: AnyPath, update: Callable[[Project], _Result]) -> _Result:
    """Run `update` on a temporary copy of the project, or on an empty one if there is none.

    Making the copy only reads the project, so nobody who is labelling has to wait.
    """
    file = Path(path).expanduser()
    # Without a name, SQLite makes a private file that it deletes at once and uses while it is open.
    with (
        translate_errors(f"A temporary copy of {path}"),
        closing(sqlite3.connect("", isolation_level=None)) as copy,
    ):
        if is_database(file):
            with translate_errors(path), closing(connect(file, "rw", _COPY_TIMEOUT)) as source:
                source.backup(copy)
        elif file.exists() and (file.is_dir() or file.stat().st_size):
            raise _not_a_project_error(path)
        project = Project(path, draft=copy)
        with project.write_transaction():
            return update(project)


def _not_a_project_error(path: AnyPath) -> TamisError:
    return TamisError(
        f"{path} is not a tamis project, and was left as it is. "
        f"Name the project first, like tickets{SUFFIX}."
    )


class Project:
    """A connection to a project file. Use it in a `with` block, from one thread at a time."""

    def __init__(
        self,
        path: AnyPath,
        *,
        create: bool = False,
        timeout: float = 60,
        draft: sqlite3.Connection | None = None,
    ) -> None:
        """Open the project, and migrate it if its format is older.

        `timeout` is how many seconds to wait for another writer. `draft` is a connection from
        `draft_database`, to use in place of the file.
        """
        self.path = Path(path).expanduser()
        self.name = str(path)
        if not (draft or is_project(path)):
            if self.path.exists() and (self.path.is_dir() or self.path.stat().st_size):
                raise _not_a_project_error(self.name)
            if not create:
                raise TamisError(
                    f"There is no project {path}. Make one with tamis add PROJECT DATA."
                )
            check_output(path, database=True)
            check_sidecar_names(path)
        # `draft_database` translates a draft's errors itself, since it knows where the draft is.
        self._translate_errors = nullcontext if draft else partial(translate_errors, self.name)
        with self._translate_errors():
            self.database = draft or connect(path, "rwc", timeout)
            try:
                self._check_and_migrate(is_draft=draft is not None)
            except BaseException:
                self.database.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def new_connection(self) -> Project:
        """Open the same project again, for use by another thread."""
        return Project(self.path)

    def close(self) -> None:
        """Close the connection. The last one to close moves the write-ahead log into the file."""
        self.database.close()

    @contextmanager
    def read_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield the connection. All reads in the block see one snapshot of the file."""
        with self._transaction("BEGIN"):
            yield self.database

    @contextmanager
    def write_transaction(self, *, bookkeeping: bool = False) -> Iterator[sqlite3.Connection]:
        """Yield the connection. The block's changes are committed, or on an error rolled back.

        Any change raises the project's version, unless it is only `bookkeeping` that no page
        shows, such as reservations and the search index.
        """
        is_outermost = not self.database.in_transaction
        with self._transaction("BEGIN IMMEDIATE"):
            changes_before = self.database.total_changes
            yield self.database
            if is_outermost and not bookkeeping and self.database.total_changes > changes_before:
                self.database.execute("UPDATE project SET version = version + 1")

    def version(self) -> int:
        """Return a number that rises with every change, by any process."""
        with self._translate_errors():
            return int(self.query_value("SELECT version FROM project"))

    def unique_id(self) -> str:
        """Return the random id that the project got when it was made, and keeps when it moves."""
        return str(self.query_value("SELECT id FROM project"))

    def last_judgement_id(self) -> int:
        """Return the id of the newest judgement, or 0 if there is none."""
        return int(self.query_value("SELECT coalesce(max(id), 0) FROM judgements"))

    def settings(self) -> Settings:
        """Read the stored settings."""
        return Settings(**json.loads(self.query_value("SELECT settings FROM project")))

    def update_settings(self, **changes: Any) -> None:
        """Store changes to the settings, and raise the revision."""
        text = json.dumps(asdict(replace(self.settings(), **changes)))
        self.database.execute("UPDATE project SET settings = ?, revision = revision + 1", [text])

    def bump_revision(self) -> None:
        """Tell every `AnnotationLog` to reload, after a change other than a judgement."""
        self.update_settings()

    def insert_rows(
        self, import_id: int | None, documents: Sequence[int], cells: Iterable[str]
    ) -> range:
        """Store rows, given each one's document and its cells as JSON. Returns their ids."""
        start = self.query_value("SELECT coalesce(max(id), 0) + 1 FROM rows")
        row_ids = range(start, start + len(documents))
        rows = zip(row_ids, repeat(import_id), documents, cells)
        self.database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?)", rows)
        return row_ids

    def insert_documents(
        self,
        import_id: int | None,
        keys: Sequence[bytes],
        main_row_ids: Iterable[int],
        random_keys: Iterable[float | None],
    ) -> None:
        """Store documents under the next ids. One without a random key is outside the pool."""
        documents = zip(count(self.size()), keys, main_row_ids, random_keys, repeat(import_id))
        self.database.executemany("INSERT INTO documents VALUES (?, ?, ?, ?, ?)", documents)

    def size(self) -> int:
        """Return the number of documents, including those that were merged or removed."""
        return int(self.query_value("SELECT coalesce(max(id) + 1, 0) FROM documents"))

    def merges(self) -> dict[int, int]:
        """Map each document that proved to be a duplicate paper to the one it was merged into."""
        return dict(self.database.execute("SELECT document, merged_into FROM merges"))

    def removed_documents(self) -> set[int]:
        """Return the documents that were removed or purged, or whose import was undone."""
        return {document for (document,) in self.database.execute("SELECT document FROM removed")}

    def record_pool_growth(self, import_id: int | None) -> None:
        """Record that an import has added documents to the pool.

        Earlier draws did not come from the whole pool, so the stopping rule starts counting again.
        """
        self.database.execute("UPDATE handouts SET chosen = 'earlier' WHERE chosen != 'overlap'")
        statement = "UPDATE imports SET last_judgement = ? WHERE id = ?"
        self.database.execute(statement, [self.last_judgement_id(), import_id])

    def query_value(self, query: str, *parameters: Any) -> Any:
        """Run a query and return the first cell of its first row, or None if it has no rows."""
        row = self.database.execute(query, parameters).fetchone()
        return None if row is None else row[0]

    def _check_and_migrate(self, *, is_draft: bool) -> None:
        is_tamis_file = self.query_value("PRAGMA application_id") == schema.APPLICATION_ID
        if not is_tamis_file and self.query_value("SELECT count(*) FROM sqlite_master"):
            raise _not_a_project_error(self.name)
        version = schema.read_version(self.database)
        if version > len(schema.MIGRATIONS):
            raise TamisError(
                f"{self.name} has project format {version}, which is newer than this tamis reads "
                f"({len(schema.MIGRATIONS)}). Upgrade tamis."
            )
        if not is_draft:
            configure_connection(self.database)
        if schema.pending_statements(self.database):
            with self.write_transaction() as database:
                schema.migrate(database)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        """Run the block in a transaction. A nested block joins the outer transaction."""
        if self.database.in_transaction:
            yield
            return
        with self._translate_errors():
            self.database.execute(begin)
            try:
                yield
                self.database.commit()
            finally:
                self.database.rollback()
