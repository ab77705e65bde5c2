"""Recording what an import does to rows and documents, and taking that back.

Its labels, classes, settings and merges are reversed by the history, like those of any action.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tamis.errors import TamisError, plural, quoted
from tamis.project.actions import Action, read_undo_data
from tamis.project.annotations import AnnotationLog
from tamis.project.codebook import CODEBOOK_TABLES
from tamis.project.full_text_search import reindex
from tamis.project.removal.documents import IN_LIST, erase_documents
from tamis.project.store import Project

IMPORT = "import"
"""The kind of action."""
TRACKED_TABLES = (*CODEBOOK_TABLES, "reasons", "merges")
# An import can fill an older row's blanks, and change an older document's key, row and place in
# the pool. Triggers copy each of those before its first change, wherever the change is made.
_TRIGGERS = {
    "copy_row": """BEFORE UPDATE ON rows WHEN old.import < {imports} BEGIN
        INSERT OR IGNORE INTO old_rows VALUES ({change}, old.id, old.cells); END""",
    "copy_document": """BEFORE UPDATE ON documents WHEN old.id < {documents} BEGIN
        INSERT OR IGNORE INTO old_documents
        VALUES ({change}, old.id, old.key, old.row, old.lot, old.import); END""",
    "copy_columns": """BEFORE UPDATE OF columns ON imports WHEN old.id < {imports} BEGIN
        INSERT OR IGNORE INTO old_columns VALUES ({change}, old.id, old.columns); END""",
}
_RESTORE_STATEMENTS = (
    "UPDATE rows SET cells = old.cells FROM old_rows AS old WHERE change = ? AND id = old.row",
    "UPDATE documents SET (key, row, lot, import) = (old.key, old.row, old.lot, old.import) "
    "FROM old_documents AS old WHERE change = ? AND id = old.document",
    "UPDATE imports SET columns = old.columns FROM old_columns AS old "
    "WHERE change = ? AND id = old.import",
    "DELETE FROM old_rows WHERE change = ?",
    "DELETE FROM old_documents WHERE change = ?",
    "DELETE FROM old_columns WHERE change = ?",
)


@contextmanager
def record_changes(project: Project) -> Iterator[dict[str, Any]]:
    """Yield the undo data of the imports in the block. It is complete when the block ends."""
    first_ids = _next_ids(project)
    # Every change raises the revision, so no two imports that change something start from one.
    change = project.query_value("SELECT revision FROM project")
    for name, trigger in _TRIGGERS.items():
        definition = trigger.format(change=change, **first_ids)
        project.database.execute(f"CREATE TEMP TRIGGER {name} {definition}")
    undo_data = {"change": change}
    # After an error, the rollback drops the triggers.
    yield undo_data
    for name in _TRIGGERS:
        project.database.execute(f"DROP TRIGGER temp.{name}")
    for table, next_id in _next_ids(project).items():
        undo_data[table] = [first_ids[table], next_id]


def reverse_import(project: Project, log: AnnotationLog, action: Action) -> dict[str, Any]:
    """Take an import's documents and rows out, and put back what it changed in older ones.

    If that empties the project, the page is sent to where a file can be added.
    """
    undo_data = read_undo_data(project, action)
    documents = range(*undo_data["documents"])
    import_ids = [json.dumps(list(range(*undo_data["imports"])))]
    _require_no_later_import(project, undo_data["imports"][1])
    _require_no_work(log, documents)

    database = project.database
    change = [undo_data["change"]]
    changed = database.execute("SELECT document FROM old_documents WHERE change = ?", change)
    with ExitStack() as index_updates:
        for (document,) in changed.fetchall():
            index_updates.enter_context(reindex(project, document))
        # This comes first, because a new document may have the former key of an older one.
        erase_documents(project, list(documents), "undone")
        for statement in _RESTORE_STATEMENTS:
            database.execute(statement, change)
    database.execute(
        "UPDATE documents SET lot = NULL, import = ? WHERE id >= ? AND id < ?",
        [undo_data["imports"][0], documents.start, documents.stop],
    )
    database.execute(f"DELETE FROM rows WHERE import {IN_LIST}", import_ids)
    database.execute(f"UPDATE imports SET undone = 1 WHERE id {IN_LIST}", import_ids)
    database.execute("DELETE FROM styles WHERE id >= ? AND id < ?", undo_data["styles"])
    is_empty = project.size() == len(project.removed_documents())
    return {"address": "#/settings"} if is_empty else {}


def _next_ids(project: Project) -> dict[str, int]:
    next_ids = {
        table: project.query_value(f"SELECT coalesce(max(id), 0) + 1 FROM {table}")
        for table in ("imports", "styles")
    }
    return next_ids | {"documents": project.size()}


def _require_no_later_import(project: Project, next_import_id: int) -> None:
    """A later file was compared with this one's rows, and stored only what those lacked."""
    query = "SELECT name FROM imports WHERE id >= ? AND NOT undone ORDER BY id DESC"
    if name := project.query_value(query, next_import_id):
        raise TamisError(
            f"{quoted([name])} was added later, and builds on it. Undo that first, in History, or "
            "remove this file's documents in Settings."
        )


def _require_no_work(log: AnnotationLog, documents: range) -> None:
    """Refuse to lose the labels and notes that people have given the import's documents."""
    work = [
        judgement
        for document, judgements in log.active.items()
        if document in documents
        for judgement in judgements
        if judgement.import_id is None and judgement.action == "label"
    ]
    for document, notes in log.notes.items():
        if document in documents:
            work += notes.values()
    if work:
        people = quoted(dict.fromkeys(judgement.annotator for judgement in work))
        count = plural(len({judgement.document for judgement in work}), "document")
        raise TamisError(
            f"Since then, {count} of it got a label or a note from {people}, which would be "
            "lost. Undo those first, or remove the file's documents or classes in Settings."
        )
