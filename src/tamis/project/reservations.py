"""Reservations: the documents that have been assigned to an annotator and not yet judged."""

import json
import time

from tamis.project.store import Project


def reserve(
    project: Project, document: int, annotator: str, chosen_by: str, target_class: int | None
) -> None:
    """Assign a document to an annotator, noting how it was selected."""
    values = document, annotator, time.time(), chosen_by, target_class
    project.database.execute("REPLACE INTO handouts VALUES (?, ?, ?, ?, ?)", values)


def release(project: Project, document: int, annotator: str) -> tuple[str, int | None] | None:
    """End an annotator's reservation, and return its `chosen_by` and target class if it existed."""
    statement = "DELETE FROM handouts WHERE document = ? AND person = ? RETURNING chosen, sought"
    rows = project.database.execute(statement, [document, annotator]).fetchall()
    return rows[0] if rows else None


def release_documents(project: Project, documents: list[int]) -> None:
    """End everybody's reservations of these documents."""
    statement = "DELETE FROM handouts WHERE document IN (SELECT value FROM json_each(?))"
    project.database.execute(statement, [json.dumps(documents)])
