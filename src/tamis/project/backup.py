"""Copy a project, and never over a file that holds something which the project lacks."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tamis.data.files import AnyPath, check_output
from tamis.data.sqlite_files import connect_immutable, is_database, sidecar_path
from tamis.errors import TamisError
from tamis.project import schema
from tamis.project.connection import draft_database
from tamis.project.store import Project

# What people put into a project, each with the first format that has it and a query for it.
# The search index, handouts, links and the state of fetching can all be made again.
_CONTENTS = (
    ("imports", 1, "SELECT id, name, time FROM imports"),
    ("labels", 1, "SELECT * FROM judgements"),
    ("classes", 1, "SELECT key FROM spellings"),
    ("merged classes", 1, "SELECT id FROM classes WHERE merged_into IS NOT NULL"),
    ("sources", 2, "SELECT address FROM sources"),
    ("rules", 2, "SELECT action, kind, value FROM rules"),
    ("provisional labels", 2, "SELECT document, class FROM provisional"),
)


def copy_project(project: Project, output: AnyPath) -> None:
    """A whole, consistent copy, whoever is writing meanwhile."""
    check_output(output, [project.path], database=True)
    path = Path(output).expanduser()
    checked = _stamp(path)

    def require_unchanged() -> None:
        if sidecar_path(path, "-wal").exists() or _stamp(path) != checked:
            raise TamisError(f"{output} is a project in use. Choose another name.")

    require_unchanged()
    with project.read_transaction():
        if path.exists() and (objection := _objection(project, path)):
            raise TamisError(f"{output} {objection}, and was left as it is. Choose another name.")
        with draft_database(output, require_unchanged) as copy:
            project.database.backup(copy)


def _stamp(path: Path) -> tuple[int, int, int] | None:
    if not path.exists():
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _objection(project: Project, path: Path) -> str | None:
    """Why the file at `path` may not be replaced, unless it is an older backup or is empty."""
    if not is_database(path):
        return f"is not a backup of {project.name}" if path.stat().st_size else None
    try:
        with closing(connect_immutable(path)) as other:
            if other.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
                return "is another program's database"
            if schema.version_of(other) > len(schema.MIGRATIONS):
                return "is a project of a newer tamis"
            lacking = _lacking(project.database, other)
    except sqlite3.DatabaseError:
        return "cannot be compared with the project, since one of the two is damaged"
    return lacking and f"is a project with {lacking} that {project.name} lacks"


def _lacking(ours: sqlite3.Connection, theirs: sqlite3.Connection) -> str | None:
    version = schema.version_of(theirs)
    for content, since, query in _CONTENTS:
        if version >= since and set(theirs.execute(query)) - set(ours.execute(query)):
            return content
    if not _has_rows(ours, theirs):
        return "rows"
    query = "SELECT revision, settings FROM project"
    our_revision, our_settings = ours.execute(query).fetchone()
    their_revision, their_settings = theirs.execute(query).fetchone()
    newer = their_revision >= our_revision and their_settings != our_settings
    return "settings" if newer else None


def _has_rows(ours: sqlite3.Connection, theirs: sqlite3.Connection) -> bool:
    """Rows are only ever appended, and only their blank cells are ever changed."""
    query = "SELECT document, cells FROM rows ORDER BY id"
    with closing(ours.execute(query)) as our_rows:
        for row in theirs.execute(query):
            our_row = our_rows.fetchone()
            if our_row == row:
                continue
            if our_row is None or our_row[0] != row[0]:
                return False
            our_cells = json.loads(our_row[1])
            for name, cell in json.loads(row[1]).items():
                blank = cell in (None, []) or not str(cell).strip()
                if not blank and our_cells.get(name) != cell:
                    return False
    return True
