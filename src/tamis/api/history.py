"""`tamis.history`: list a project's actions, and undo one."""

from datetime import UTC, datetime
from typing import Any

from tamis.data.added_columns import TIME_FORMAT
from tamis.errors import TamisError
from tamis.interface.functions import takes
from tamis.options.commands.history import HistoryOptions
from tamis.project.action_kinds import ACTION_KINDS
from tamis.project.actions import Action, command_actor, list_actions, read_action
from tamis.project.annotations import AnnotationLog
from tamis.project.label_actions import SINGLE_JUDGEMENT_KINDS
from tamis.project.store import Project
from tamis.project.undo import undo_action
from tamis.results.history import HistoryResult


@takes(HistoryOptions)
def history(options: HistoryOptions) -> HistoryResult:
    """List the actions that people and commands have taken, after undoing one if asked to.

    These are the actions of the app's History page, so either can undo what the other did.
    """
    with Project(options.project) as project:
        undone = None if options.undo is None else _undo(project, options.undo)
        with project.read_transaction():
            hidden_kinds = () if options.labels else SINGLE_JUDGEMENT_KINDS
            actions = list_actions(
                project, options.limit, person=options.person, without=hidden_kinds
            )
    return HistoryResult(actions=list(map(_as_dict, actions)), undone=undone, notes=[])


def _undo(project: Project, action_id: int) -> str:
    """Undo an action, and return its description."""
    with project.write_transaction():
        action = read_action(project, action_id)
        if action is None:
            raise TamisError(f"There is no action {action_id}. List the history for their numbers.")
        undo_action(project, AnnotationLog(project), command_actor(), action, ACTION_KINDS)
    return action.description


def _as_dict(action: Action) -> dict[str, Any]:
    return {
        "id": action.id,
        "time": datetime.fromtimestamp(action.time, UTC).strftime(TIME_FORMAT),
        "person": action.person,
        "kind": action.kind,
        "description": action.description,
        "undone": action.undone_by is not None,
    }
