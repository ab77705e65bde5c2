"""What people decide about whole clusters. Neither is a judgement: nobody has read the documents.

Call these inside a transaction.
"""

import json
import time

from tamis.project.store import Project


def favour(project: Project, documents: list[int]) -> None:
    """These, and no others, are handed out before the rest."""
    project.database.execute("DELETE FROM favoured")
    project.database.execute(
        "INSERT INTO favoured SELECT value FROM json_each(?)", [json.dumps(documents)]
    )
    project.update_settings()


def label(project: Project, documents: list[int], number: int, person: str) -> None:
    """A provisional label trains the model until the document has a real one."""
    statement = "REPLACE INTO provisional SELECT value, ?, ?, ? FROM json_each(?)"
    project.database.execute(statement, [number, person, time.time(), json.dumps(documents)])
    project.update_settings()


def take_back(project: Project, documents: list[int] | None) -> None:
    """The provisional labels of these documents, or with None of all."""
    statement = (
        "DELETE FROM provisional WHERE ?1 = 'null' OR document IN (SELECT value FROM json_each(?1))"
    )
    project.database.execute(statement, [json.dumps(documents)])
    project.update_settings()
