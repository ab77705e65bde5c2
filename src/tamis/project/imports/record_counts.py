"""How many records each file had, and how many were duplicates, as a PRISMA diagram needs them."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass

from tamis.project.store import Project

_DOCUMENTS_PER_IMPORT = (
    "SELECT import, count(*) FROM documents WHERE id NOT IN (SELECT document FROM merges) "
    "GROUP BY import"
)
_REMOVED_PER_IMPORT = (
    "SELECT import, count(*) FROM removed JOIN documents ON id = document "
    "WHERE id NOT IN (SELECT document FROM merges) GROUP BY import"
)


@dataclass(frozen=True)
class RecordCount:
    """The counts for all imports of one file name."""

    name: str
    records: int
    duplicates: int
    """The records whose document came with an earlier record, of this file or another."""
    removed: int = 0
    """How many of the documents that it brought have been removed or purged."""


def count_records(project: Project, without: Container[int] = ()) -> list[RecordCount]:
    """Return the counts for each imported file that had records, in the order of import.

    `without` has the ids of imports to leave out.
    """
    database = project.database
    row_counts = dict(database.execute("SELECT import, count(*) FROM rows GROUP BY import"))
    document_counts = dict(database.execute(_DOCUMENTS_PER_IMPORT))
    removed_counts = dict(database.execute(_REMOVED_PER_IMPORT))
    removed = Counter[str]()
    records = Counter[str]()
    documents = Counter[str]()
    query = "SELECT id, name, repeats FROM imports WHERE id IS NOT ? AND NOT undone ORDER BY id"
    for import_id, name, repeats in database.execute(query, [project.settings().feed_import]):
        if import_id in without:
            continue
        records[name] += row_counts.get(import_id, 0) + repeats
        documents[name] += document_counts.get(import_id, 0)
        removed[name] += removed_counts.get(import_id, 0)
    return [
        RecordCount(name, count, count - documents[name], removed[name])
        for name, count in records.items()
        if count
    ]
