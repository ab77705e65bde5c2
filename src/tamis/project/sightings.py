"""Sightings: when a person was first shown another's label for a document.

Whatever they say of that document afterwards is not an independent opinion.
"""

import json
from collections.abc import Iterable, Sequence

from tamis.project.annotations import AnnotationLog


def find_new_sightings(log: AnnotationLog, person: str, documents: Iterable[int]) -> list[int]:
    """Return the documents with another's label that the person has not been shown before."""
    candidates = [
        document
        for document in documents
        if any(
            judgement.action == "label"
            and judgement.annotator != person
            and judgement.import_id is None
            for judgement in log.active.get(document, ())
        )
    ]
    if not candidates:
        return []
    query = (
        "SELECT value FROM json_each(?) WHERE NOT EXISTS "
        "(SELECT 1 FROM sightings WHERE document = value AND person = ?)"
    )
    rows = log.project.database.execute(query, [json.dumps(candidates), person])
    return [document for (document,) in rows]


def record_sightings(log: AnnotationLog, person: str, documents: Sequence[int]) -> None:
    """Store that the person has now seen the labels of these documents."""
    statement = "INSERT OR IGNORE INTO sightings SELECT value, ?, ? FROM json_each(?)"
    log.project.database.execute(statement, [person, log.last_judgement_id, json.dumps(documents)])


def read_sightings(log: AnnotationLog) -> dict[int, dict[str, int]]:
    """Return, by document and person, the id of the last judgement before their first sighting."""
    sightings: dict[int, dict[str, int]] = {}
    query = "SELECT document, person, last_judgement FROM sightings ORDER BY last_judgement"
    for document, person, last_judgement in log.project.database.execute(query):
        by_person = sightings.setdefault(log.merged_documents.get(document, document), {})
        by_person.setdefault(person, last_judgement)
    return sightings
