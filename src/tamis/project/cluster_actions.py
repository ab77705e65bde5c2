"""Actions on whole clusters: label them first, or give them a provisional label.

Neither is a judgement, since nobody has read the documents. Call these inside a transaction.
"""

import json
import time

from tamis.project.store import Project


def set_priority_documents(project: Project, documents: list[int]) -> None:
    """Show these documents to annotators before all others, replacing any earlier choice."""
    project.database.execute("DELETE FROM favoured")
    project.database.execute(
        "INSERT INTO favoured SELECT value FROM json_each(?)", [json.dumps(documents)]
    )
    project.bump_revision()


def add_provisional_labels(
    project: Project, documents: list[int], class_id: int, annotator: str
) -> None:
    """Give documents a provisional label, which trains the model until they get a real one."""
    statement = "REPLACE INTO provisional SELECT value, ?, ?, ? FROM json_each(?)"
    project.database.execute(statement, [class_id, annotator, time.time(), json.dumps(documents)])
    project.bump_revision()


def remove_provisional_labels(project: Project, documents: list[int] | None) -> None:
    """Remove the provisional labels of these documents, or of all documents if None."""
    if documents is None:
        project.database.execute("DELETE FROM provisional")
    else:
        statement = "DELETE FROM provisional WHERE document IN (SELECT value FROM json_each(?))"
        project.database.execute(statement, [json.dumps(documents)])
    project.bump_revision()
