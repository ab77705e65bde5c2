"""The history of actions: every change that a person makes to a project, from a page or a command.

`run_action` is the one way to make such a change. It stores who made it, a description, and what
`project.undo` needs to reverse it. A request that arrives twice is carried out once.
"""

import getpass
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tamis.project.row_changes import RowChanges, changes_since, take_snapshot
from tamis.project.store import Project

UNDO = "undo"
"""The kind of an action that reverses another."""
NO_CHANGE = "none"
"""The kind of a request that changed nothing. It is stored only for its request id."""
_COLUMNS = "id, person, time, kind, description, first_judgement, last_judgement, undone_by, made"


class Actor(NamedTuple):
    """Who makes a change, and with which request."""

    person: str
    request_id: str | None = None
    """The client's idempotency key, which is the same on a retry. Commands have none."""
    made: float | None = None
    """When the person acted, in Unix seconds by their own clock. It can arrive much later."""


@dataclass(frozen=True)
class Outcome:
    """What a change did. `undo_data` and `answer` must be JSON."""

    kind: str = NO_CHANGE
    """A key of `project.action_kinds.ACTION_KINDS`."""
    description: str = ""
    """Words that complete "Undid ...", such as "muting example.org"."""
    undo_data: dict[str, Any] = field(default_factory=dict)
    """What the kind's reverser needs, apart from judgements and tracked rows."""
    answer: dict[str, Any] = field(default_factory=dict)
    """What `run_action` returns, now and on every retry."""


class Action(NamedTuple):
    """One row of the `actions` table, without its JSON."""

    id: int
    person: str
    time: float
    kind: str
    description: str
    first_judgement: int
    last_judgement: int
    undone_by: int | None
    """The id of the action that reversed this one, or None if it still stands."""
    made: float | None

    @property
    def judgement_ids(self) -> range:
        """The ids of the judgements that the action stored."""
        return range(self.first_judgement, self.last_judgement + 1)


def command_actor() -> Actor:
    """Return the actor for a command or a Python call: the user who is logged in."""
    try:
        return Actor(getpass.getuser())
    except (KeyError, OSError):
        return Actor("me")


def run_action(
    project: Project, actor: Actor, change: Callable[[], Outcome], tracked: Sequence[str] = ()
) -> dict[str, Any]:
    """Run `change` and record it, in one transaction, and return its answer.

    If the actor's request was stored before, nothing runs and the first answer is returned. An
    undo voids the judgements that `change` stores, and restores the rows that it changes in the
    `tracked` tables ("settings" counts as a table). Those are read whole, so keep them small.
    """
    with project.write_transaction() as database:
        answer = stored_answer(project, actor)
        if answer is not None:
            return answer
        snapshot = take_snapshot(project, tracked)
        first_judgement = project.last_judgement_id() + 1
        outcome = change()
        if outcome.kind == NO_CHANGE and actor.request_id is None:
            return outcome.answer
        values = {
            "person": actor.person,
            "time": time.time(),
            "kind": outcome.kind,
            "description": outcome.description,
            "request": actor.request_id,
            "made": actor.made,
            "first_judgement": first_judgement,
            "last_judgement": project.last_judgement_id(),
            "undo_data": json.dumps(outcome.undo_data),
            "row_changes": json.dumps(changes_since(project, snapshot)),
            "answer": json.dumps(outcome.answer),
        }
        database.execute(
            f"INSERT INTO actions ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})",
            list(values.values()),
        )
        return outcome.answer


def stored_answer(project: Project, actor: Actor) -> dict[str, Any] | None:
    """Return the answer that the actor's request got, or None if the request is new."""
    stored = project.query_value("SELECT answer FROM actions WHERE request = ?", actor.request_id)
    return None if stored is None else dict(json.loads(stored))


def was_made_after(project: Project, judgement_id: int, actor: Actor) -> bool:
    """Return whether the actor made a stored judgement after the request that arrives now."""
    query = (
        "SELECT made > ? FROM actions WHERE person = ? "
        "AND ? BETWEEN first_judgement AND last_judgement ORDER BY id DESC"
    )
    return bool(actor.made and project.query_value(query, actor.made, actor.person, judgement_id))


def read_action(project: Project, action_id: int) -> Action | None:
    """Return the action with this id, if there is one."""
    return next(iter(_select(project, "id = ?", [action_id], 1)), None)


def last_standing_action(project: Project, person: str) -> Action | None:
    """Return the person's latest action that has not been undone and is not itself an undo."""
    condition = "person = ? AND undone_by IS NULL AND kind NOT IN (?, ?)"
    return next(iter(_select(project, condition, [person, UNDO, NO_CHANGE], 1)), None)


def list_actions(
    project: Project, limit: int, *, person: str | None = None, without: Sequence[str] = ()
) -> list[Action]:
    """Return the newest actions, of one person or of all, except those of the kinds `without`.

    Undos are not listed: the action that was undone says so.
    """
    kinds = [UNDO, NO_CHANGE, *without]
    condition = f"kind NOT IN ({', '.join('?' * len(kinds))})"
    if person is None:
        return _select(project, condition, kinds, limit)
    return _select(project, f"{condition} AND person = ?", [*kinds, person], limit)


def read_undo_data(project: Project, action: Action) -> dict[str, Any]:
    """Return the `undo_data` of the action's outcome."""
    query = "SELECT undo_data FROM actions WHERE id = ?"
    return dict(json.loads(project.query_value(query, action.id)))


def read_row_changes(project: Project, action: Action) -> RowChanges:
    """Return the action's changes to the tables that it tracked."""
    query = "SELECT row_changes FROM actions WHERE id = ?"
    return dict(json.loads(project.query_value(query, action.id)))


def _select(project: Project, condition: str, values: Sequence[Any], limit: int) -> list[Action]:
    query = f"SELECT {_COLUMNS} FROM actions WHERE {condition} ORDER BY id DESC LIMIT ?"
    return list(map(Action._make, project.database.execute(query, [*values, limit])))
