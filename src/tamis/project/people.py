"""The people of a project: their links, and removing them. Call these inside a transaction.

A link carries a random token, of which the project stores only the hash. A person can have several
links, and each works until it is revoked.
"""

import hashlib
import secrets
from dataclasses import dataclass

from tamis.errors import TamisError
from tamis.project.actions import Action, Outcome, read_undo_data
from tamis.project.annotations import AnnotationLog
from tamis.project.store import Project

REMOVED_PEOPLE = "removed_people"
"""The table that `remove_person` and `restore_person` change, for `run_action` to track."""
_TOKEN_BYTES = 24
_LABEL_COUNTS = """
    SELECT person, count(DISTINCT document) FROM judgements
    WHERE import IS NULL AND action = 'label'
    AND id NOT IN (SELECT undoes FROM judgements WHERE undoes IS NOT NULL)
    AND document NOT IN (SELECT document FROM removed) GROUP BY person"""


@dataclass(frozen=True)
class Person:
    """Somebody who has labelled, has been invited, or has been removed."""

    name: str
    labels: int
    """The number of documents to which they gave a label that was not undone."""
    links: int
    is_owner: bool
    is_removed: bool
    is_withdrawn: bool
    """Whether they were removed together with their labels and notes."""


def list_people(project: Project) -> list[Person]:
    """Return everybody, those with the most labels first and the removed ones last."""
    database = project.database
    labels = dict(database.execute(_LABEL_COUNTS))
    links = dict(database.execute("SELECT person, count(*) FROM tokens GROUP BY person"))
    owners = {name for (name,) in database.execute("SELECT person FROM tokens WHERE owner")}
    removed = dict(database.execute("SELECT person, withdrawn FROM removed_people"))
    query = (
        "SELECT json_extract(undo_data, '$.person') FROM actions "
        "WHERE kind = 'revoke links' AND undone_by IS NULL"
    )
    revoked = {name for (name,) in database.execute(query) if name}
    people = [
        Person(
            name=name,
            labels=labels.get(name, 0),
            links=links.get(name, 0),
            is_owner=name in owners,
            is_removed=name in removed,
            is_withdrawn=bool(removed.get(name)),
        )
        for name in revoked.union(labels, links, removed)
    ]
    return sorted(people, key=lambda person: (person.is_removed, -person.labels, person.name))


def is_removed(project: Project, name: str) -> bool:
    """Return whether the person has been removed from the project."""
    return bool(project.query_value("SELECT 1 FROM removed_people WHERE person = ?", name))


def require_member(project: Project, name: str) -> None:
    """Raise an error if the person has been removed from the project."""
    if is_removed(project, name):
        raise TamisError(
            f"{name} has been removed from this project, and can be brought back on the Team page."
        )


def create_token() -> str:
    """Return a new random token."""
    return secrets.token_urlsafe(_TOKEN_BYTES)


def add_link(project: Project, name: str, token: str, *, owner: bool = False) -> None:
    """Let the token identify this person. Their other links keep working."""
    require_member(project, name)
    project.database.execute("INSERT INTO tokens VALUES (?, ?, ?)", [name, _hash(token), owner])


def find_link(project: Project, token: str) -> tuple[str, bool] | None:
    """Return whose token this is and whether they are the owner, or None if it is not valid."""
    query = "SELECT person, owner FROM tokens WHERE hash = ?"
    row = project.database.execute(query, [_hash(token)]).fetchone()
    return None if row is None else (row[0], bool(row[1]))


def has_link(project: Project, name: str) -> bool:
    """Return whether the person has a link that has not been revoked."""
    return bool(project.query_value("SELECT 1 FROM tokens WHERE person = ?", name))


def renew_link(project: Project, name: str, token: str) -> Outcome:
    """Invite a person with this token, and revoke any links that they have.

    The answer's "owner" says whether the new link is an owner's.
    """
    if not has_link(project, name):
        add_link(project, name, token)
        return Outcome("invite", f"inviting {name}", {"person": name}, {"owner": False})
    is_owner = _is_owner(project, name)
    undo_data = _delete_links(project, name)
    add_link(project, name, token, owner=is_owner)
    description = f"revoking the earlier links of {name}"
    return Outcome("revoke links", description, undo_data, {"owner": is_owner})


def revoke_links(project: Project, name: str) -> Outcome:
    """End all of a person's links, and free the document that was assigned to them."""
    if not has_link(project, name):
        return Outcome()
    project.database.execute("DELETE FROM handouts WHERE person = ?", [name])
    return Outcome("revoke links", f"revoking the links of {name}", _delete_links(project, name))


def remove_person(project: Project, name: str, *, withdraw_labels: bool) -> Outcome:
    """Stop a person from working on the project. Their labels count unless they are withdrawn."""
    if is_removed(project, name):
        raise TamisError(f"{name} has been removed already.")
    project.database.execute("INSERT INTO removed_people VALUES (?, ?)", [name, withdraw_labels])
    project.database.execute("DELETE FROM handouts WHERE person = ?", [name])
    project.bump_revision()
    labels = "and their labels" if withdraw_labels else "while keeping their labels"
    return Outcome("remove person", f"removing {name} {labels}")


def restore_person(project: Project, name: str) -> Outcome:
    """Bring a removed person back, with their links and their labels."""
    if not is_removed(project, name):
        return Outcome()
    project.database.execute("DELETE FROM removed_people WHERE person = ?", [name])
    project.bump_revision()
    return Outcome("restore person", f"bringing {name} back")


def reverse_invitation(project: Project, log: AnnotationLog, action: Action) -> None:
    """End the invited person's links, unless they have begun to work."""
    name = read_undo_data(project, action).get("person")
    query = "SELECT 1 FROM actions WHERE person = ? AND id > ? AND undone_by IS NULL"
    if project.query_value(query, name, action.id):
        raise TamisError(f"{name} has begun to work. Revoke their link on the Team page.")
    for table in ("tokens", "handouts"):
        project.database.execute(f"DELETE FROM {table} WHERE person = ?", [name])


def reverse_revocation(project: Project, log: AnnotationLog, action: Action) -> None:
    """Make the revoked links work again. A link that replaced them keeps working too."""
    data = read_undo_data(project, action)
    rows = [
        (data["person"], bytes.fromhex(token_hash), is_owner)
        for token_hash, is_owner in data.get("links", ())
    ]
    project.database.executemany("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?)", rows)


def _delete_links(project: Project, name: str) -> dict[str, object]:
    """Delete a person's links, and return what `reverse_revocation` needs."""
    statement = "DELETE FROM tokens WHERE person = ? RETURNING hex(hash), owner"
    return {"person": name, "links": project.database.execute(statement, [name]).fetchall()}


def _is_owner(project: Project, name: str) -> bool:
    return bool(project.query_value("SELECT max(owner) FROM tokens WHERE person = ?", name))


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
