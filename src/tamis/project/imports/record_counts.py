"""How many records each file had, and how many were duplicates, as a PRISMA diagram needs them."""

from collections import Counter
from dataclasses import dataclass

from tamis.project.store import Project

_DOCUMENTS_PER_IMPORT = (
    "SELECT import, count(*) FROM documents WHERE id NOT IN (SELECT document FROM merges) "
    "GROUP BY import"
)


@dataclass(frozen=True)
class RecordCount:
    """The counts for all imports of one file name."""

    name: str
    records: int
    duplicates: int
    """The records whose document came with an earlier record, of this file or another."""


def count_records(project: Project) -> list[RecordCount]:
    """Return the counts for each imported file that had records, in the order of import."""
    database = project.database
    row_counts = dict(database.execute("SELECT import, count(*) FROM rows GROUP BY import"))
    document_counts = dict(database.execute(_DOCUMENTS_PER_IMPORT))
    records = Counter[str]()
    documents = Counter[str]()
    query = "SELECT id, name, repeats FROM imports WHERE id IS NOT ? ORDER BY id"
    for import_id, name, repeats in database.execute(query, [project.settings().feed_import]):
        records[name] += row_counts.get(import_id, 0) + repeats
        documents[name] += document_counts.get(import_id, 0)
    return [
        RecordCount(name, count, count - documents[name])
        for name, count in records.items()
        if count
    ]
