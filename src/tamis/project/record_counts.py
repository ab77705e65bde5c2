"""How many records each file had, and how many were duplicates, as a PRISMA diagram needs them."""

from dataclasses import dataclass

from tamis.project.store import Project

_QUERY = """
WITH firsts AS (
    SELECT min(id) AS row FROM rows LEFT JOIN merges USING (document)
    GROUP BY coalesce(merged_into, document)
), counts AS (
    SELECT import, count(*) AS stored, count(row) AS new FROM rows LEFT JOIN firsts ON row = id
    GROUP BY import
)
SELECT name, sum(coalesce(stored, 0) + repeats) AS records, sum(coalesce(new, 0))
FROM imports LEFT JOIN counts ON import = id
WHERE id IS NOT ? GROUP BY name HAVING records ORDER BY min(id)
"""


@dataclass(frozen=True)
class RecordCount:
    name: str
    records: int
    duplicates: int
    """The records whose document came with an earlier record, of this file or another."""


def record_counts(project: Project) -> list[RecordCount]:
    """For each name of a file, in the order of import."""
    found = project.database.execute(_QUERY, [project.settings().feed_import])
    return [RecordCount(name, records, records - new) for name, records, new in found]
