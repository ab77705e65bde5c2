"""`tamis.backup`: a whole copy of a project, which needs nothing but SQLite."""

from dataclasses import dataclass

from tamis.data.files import AnyPath
from tamis.errors import counted
from tamis.project.backup import copy_project
from tamis.project.store import Project
from tamis.report.blocks import Block
from tamis.report.result import Result


@dataclass(frozen=True, repr=False)
class Backup(Result):
    documents: int
    judgements: int
    output: str
    notes: list[str]

    def blocks(self) -> list[Block]:
        held = f"{counted(self.documents, 'document')} and {counted(self.judgements, 'judgement')}"
        return [f"Saved {self.output}, with {held}."]


def backup(project: AnyPath, output: AnyPath) -> Backup:
    """Copy a project, whole, even while people are labelling.

    It replaces no file but an older backup that holds nothing which the project lacks.
    """
    with Project(project) as opened:
        copy_project(opened, output)
    with Project(output) as copy:
        documents, judgements = (
            copy.query_value(f"SELECT count(*) FROM {name}") for name in ("documents", "judgements")
        )
    return Backup(documents, judgements, str(output), [])
