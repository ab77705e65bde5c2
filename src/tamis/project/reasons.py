"""Reasons for exclusion: the project's list of them, and the reason that each document was given.

A reason belongs to the label that it came with, so undoing the label also takes the reason away.
"""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tamis.data.labels.spellings import spelling_key
from tamis.errors import TamisError, quoted
from tamis.project.actions import Action, Outcome, read_row_changes, read_undo_data
from tamis.project.annotations import AnnotationLog, Judgement, Label
from tamis.project.store import Project

REASONS_TABLE = "reasons"
MAX_REASONS = 50
_MAX_NAME_LENGTH = 200


class ReasonEntry(NamedTuple):
    """A line of the list of reasons. With an `id` it renames that reason."""

    name: str
    id: int | None = None


def list_reasons(project: Project) -> dict[int, str]:
    """Return the name of each reason by id, in the list's order."""
    query = "SELECT id, name FROM reasons WHERE position IS NOT NULL ORDER BY position"
    return dict(project.database.execute(query))


def replace_reasons(project: Project, entries: Sequence[ReasonEntry]) -> Outcome:
    """Make `entries` the list of reasons. Run it as an action that tracks `REASONS_TABLE`.

    A reason that is left out is only hidden. If its name comes back, its documents have it again.
    """
    if entries and project.settings().positive is None:
        raise TamisError("Reasons for exclusion need a class to find. Choose that first.")
    return _store_entries(project, entries)


def _store_entries(project: Project, entries: Sequence[ReasonEntry]) -> Outcome:
    entries = [entry._replace(name=" ".join(entry.name.split())) for entry in entries]
    _check_entries(project, entries)
    database = project.database
    before = list(list_reasons(project).items())
    stored_ids = {
        spelling_key(name): reason_id
        for reason_id, name in database.execute("SELECT id, name FROM reasons ORDER BY position")
    }
    named_ids = {entry.id for entry in entries}
    database.execute("UPDATE reasons SET position = NULL")
    for position, (name, reason_id) in enumerate(entries):
        earlier_id = stored_ids.get(spelling_key(name))
        if reason_id is None and earlier_id not in named_ids:
            reason_id = earlier_id
        database.execute("REPLACE INTO reasons VALUES (?, ?, ?)", [reason_id, name, position])
    if list(list_reasons(project).items()) == before:
        return Outcome()
    project.bump_revision()
    return Outcome("reasons", "changing the reasons for exclusion")


def add_reasons(project: Project, names: Sequence[str]) -> None:
    """Add to the end of the list the names that it lacks."""
    replace_reasons(project, _extend_list(project, names))


def find_unlistable_reasons(project: Project, names: Sequence[str]) -> list[str]:
    """Return the names that are too long for the list, or for which it has no room."""
    entries = _extend_list(project, [name for name in names if len(name) <= _MAX_NAME_LENGTH])
    keys = {spelling_key(entry.name) for entry in entries[:MAX_REASONS]}
    return [
        name for name in names if len(name) > _MAX_NAME_LENGTH or spelling_key(name) not in keys
    ]


def attach_imported_reasons(project: Project, import_id: int, names: Mapping[int, str]) -> None:
    """Give an import's labels their reasons. `names` has the name of each document's reason.

    The project needs no class to find yet, because that is set after the files are read.
    """
    if not names:
        return
    query = "SELECT id, document FROM judgements WHERE import = ?"
    labels = project.database.execute(query, [import_id])
    by_judgement = {
        judgement: names[document] for judgement, document in labels if document in names
    }
    used_names = list(dict.fromkeys(by_judgement.values()))
    _store_entries(project, _extend_list(project, used_names))
    ids_by_key = {spelling_key(name): reason for reason, name in list_reasons(project).items()}
    ids = {name: ids_by_key[spelling_key(name)] for name in used_names}
    for judgement_id, name in by_judgement.items():
        _write_reason(project, judgement_id, ids[name])


def _extend_list(project: Project, names: Sequence[str]) -> list[ReasonEntry]:
    entries = {
        spelling_key(name): ReasonEntry(name, reason_id)
        for reason_id, name in list_reasons(project).items()
    }
    for name in names:
        entries.setdefault(spelling_key(name), ReasonEntry(name))
    return list(entries.values())


def read_document_reasons(log: AnnotationLog) -> dict[int, int]:
    """Return the id of the reason of each excluded document that has one."""
    query = "SELECT judgement, reason FROM judgement_reasons"
    by_judgement = dict(log.project.database.execute(query))
    if not by_judgement:
        return {}
    listed = list_reasons(log.project)
    reasons = ((document, _latest_reason(log, document, by_judgement)) for document in log.labels)
    return {document: reason for document, reason in reasons if reason and reason in listed}


def read_reason(log: AnnotationLog, document: int) -> int | None:
    """Return the id of a document's reason, if it is excluded and has one."""
    query = (
        "SELECT judgement, reason FROM judgement_reasons WHERE judgement IN "
        "(SELECT value FROM json_each(?))"
    )
    judgement_ids = [judgement.id for judgement in log.active.get(document, ())]
    by_judgement = dict(log.project.database.execute(query, [json.dumps(judgement_ids)]))
    reason = _latest_reason(log, document, by_judgement)
    return reason if reason in list_reasons(log.project) else None


def is_exclusion(log: AnnotationLog, label: Label | None) -> bool:
    """Return whether the project has a positive class, and this is a label without it."""
    positive = log.settings.positive
    return label is not None and positive is not None and positive not in label


def attach_reason(log: AnnotationLog, label: Label | None, reason: int) -> str:
    """Give a reason to the label that has just been stored, and return the reason's name."""
    if not is_exclusion(log, label):
        raise TamisError("Only an exclusion can have a reason. Reload the page.")
    name = _require_reason(log.project, reason)
    _write_reason(log.project, log.project.last_judgement_id(), reason)
    return name


def store_reason(log: AnnotationLog, document: int, reason: int | None) -> Outcome:
    """Give, change or clear an excluded document's reason, leaving its label alone."""
    document = log.merged_documents.get(document, document)
    if not is_exclusion(log, log.labels.get(document)):
        raise TamisError("Only an excluded document can have a reason. Exclude it first.")
    project = log.project
    name = None if reason is None else _require_reason(project, reason)
    if reason == read_reason(log, document):
        return Outcome()
    judgement_id = _list_exclusions(log, document)[-1].id
    undo_data = {
        "judgement": judgement_id,
        "before": _read_row(project, judgement_id),
        "after": [reason],
    }
    _write_reason(project, judgement_id, reason)
    description = f"the reason “{name}”" if name else "clearing a reason for exclusion"
    return Outcome("reason", description, undo_data)


def reverse_reason(project: Project, log: AnnotationLog, action: Action) -> None:
    """Put a document's earlier reason back, unless somebody has changed it again."""
    undo_data = read_undo_data(project, action)
    judgement_id = undo_data["judgement"]
    if _read_row(project, judgement_id) != undo_data["after"]:
        raise TamisError("The reason has been changed again since. Open the document to change it.")
    project.database.execute("DELETE FROM judgement_reasons WHERE judgement = ?", [judgement_id])
    if undo_data["before"]:
        _write_reason(project, judgement_id, undo_data["before"][0])


def require_added_reasons_unused(project: Project, log: AnnotationLog, action: Action) -> None:
    """Refuse to undo the adding of a reason that documents have been given since."""
    rows = read_row_changes(project, action).get(REASONS_TABLE)
    if rows is None:
        return
    added = {row[0] for row in rows["added"]} - {row[0] for row in rows["removed"]}
    in_use = added.intersection(read_document_reasons(log).values())
    if in_use:
        names = [name for reason, name in list_reasons(project).items() if reason in in_use]
        raise TamisError(f"Documents have the reason {quoted(names)}. Remove it in Settings.")


def _check_entries(project: Project, entries: Sequence[ReasonEntry]) -> None:
    if len(entries) > MAX_REASONS:
        raise TamisError(f"A project can have {MAX_REASONS} reasons for exclusion. List fewer.")
    unused_ids = {reason_id for (reason_id,) in project.database.execute("SELECT id FROM reasons")}
    keys = set()
    for name, reason_id in entries:
        if not 0 < len(name) <= _MAX_NAME_LENGTH:
            raise TamisError(f"A reason needs a name of 1 to {_MAX_NAME_LENGTH} characters.")
        if spelling_key(name) in keys:
            raise TamisError(f"The reason {quoted([name])} is listed twice. Remove one.")
        keys.add(spelling_key(name))
        if reason_id is not None and reason_id not in unused_ids:
            raise TamisError("The list of reasons has changed. Reload the page.")
        unused_ids.discard(reason_id)


def _list_exclusions(log: AnnotationLog, document: int) -> list[Judgement]:
    return [
        judgement
        for judgement in log.active.get(document, ())
        if judgement.action == "label" and is_exclusion(log, judgement.classes)
    ]


def _latest_reason(
    log: AnnotationLog, document: int, by_judgement: Mapping[int | None, int | None]
) -> int | None:
    """Return the reason that was given or cleared last. A label without one changes nothing."""
    if not is_exclusion(log, log.labels.get(document)):
        return None
    for judgement in reversed(_list_exclusions(log, document)):
        if judgement.id in by_judgement:
            return by_judgement[judgement.id]
    return None


def _require_reason(project: Project, reason: int) -> str:
    name = list_reasons(project).get(reason)
    if name is None:
        raise TamisError("That reason is no longer on the project's list. Choose another.")
    return name


def _read_row(project: Project, judgement_id: int | None) -> list[int | None]:
    """Return [reason] as it is stored for a judgement, or [] if none was ever given or cleared."""
    query = "SELECT reason FROM judgement_reasons WHERE judgement = ?"
    return [reason for (reason,) in project.database.execute(query, [judgement_id])]


def _write_reason(project: Project, judgement_id: int | None, reason: int | None) -> None:
    project.database.execute("REPLACE INTO judgement_reasons VALUES (?, ?)", [judgement_id, reason])
