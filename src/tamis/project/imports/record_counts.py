"""How many records each file had, and how many were duplicates, as a PRISMA diagram needs them."""

from collections import Counter
from dataclasses import dataclass

from tamis.project.store import Project

_NEW_DOCUMENTS = (
    "SELECT import, count(*) FROM documents WHERE id NOT IN (SELECT document FROM merges) "
    "GROUP BY import"
)


@dataclass(frozen=True)
class RecordCount:
    name: str
    records: int
    duplicates: int
    """The records whose document came with an earlier record, of this file or another."""


def count_records(project: Project) -> list[RecordCount]:
    """For each name of a file, in the order of import."""
    database = project.database
    stored = dict(database.execute("SELECT import, count(*) FROM rows GROUP BY import"))
    new = dict(database.execute(_NEW_DOCUMENTS))
    records, documents = Counter[str](), Counter[str]()
    query = "SELECT id, name, repeats FROM imports WHERE id IS NOT ? ORDER BY id"
    for batch, name, repeats in database.execute(query, [project.settings().feed_import]):
        records[name] += stored.get(batch, 0) + repeats
        documents[name] += new.get(batch, 0)
    return [RecordCount(name, count, count - documents[name]) for name, count in (+records).items()]
