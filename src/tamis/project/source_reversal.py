"""Undoing the following and the removal of feed sources. `feeds.source_actions` records those."""

from tamis.project.actions import Action, read_undo_data
from tamis.project.annotations import AnnotationLog
from tamis.project.store import Project


def reverse_follow(project: Project, log: AnnotationLog, action: Action) -> None:
    """Remove the sources again. As after any removal, their items stay."""
    ids = read_undo_data(project, action)["ids"]
    project.database.executemany("DELETE FROM sources WHERE id = ?", zip(ids))


def reverse_unfollow(project: Project, log: AnnotationLog, action: Action) -> None:
    """Put the sources back with their ids and state, except any that is followed again already."""
    for row in read_undo_data(project, action)["rows"]:
        statement = (
            f"INSERT INTO sources ({', '.join(row)}) SELECT :{', :'.join(row)} "
            "WHERE NOT EXISTS (SELECT 1 FROM sources WHERE address = :address)"
        )
        project.database.execute(statement, row)
