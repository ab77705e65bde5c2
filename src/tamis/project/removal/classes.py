"""Removing classes. Their labels stay in the file, and count again if the removal is undone."""

import json
from collections.abc import Iterable

from tamis.errors import TamisError, plural, quoted
from tamis.project.actions import Action, Outcome, read_undo_data
from tamis.project.annotations import AnnotationLog
from tamis.project.classes import class_names, rename_class
from tamis.project.removal.documents import IN_LIST
from tamis.project.store import Project


def remove_classes(project: Project, class_ids: Iterable[int]) -> Outcome:
    """Remove classes. A document that had no other class is unlabelled again."""
    names = class_names(project)
    removed = sorted(set(class_ids))
    if not removed:
        return Outcome()
    if not names.keys() >= set(removed):
        raise TamisError("That class is no longer there. Reload the page.")
    settings = project.settings()
    if settings.goal == "follow":
        raise TamisError("A reading queue needs its classes, so they cannot be removed.")
    if settings.target_class in removed:
        name = names[settings.target_class]
        raise TamisError(
            f"{quoted([name])} is the class to find. Choose another class to "
            "find, or another goal, before you remove it."
        )
    was_positive = settings.positive if settings.positive in removed else None
    if was_positive:
        project.update_settings(positive=None)
    _set_removed(project, removed, True)
    subject = f"the class “{names[removed[0]]}”"
    if len(removed) > 1:
        subject = plural(len(removed), "class")
    undo_data = {"classes": removed, "positive": was_positive}
    return Outcome("remove classes", f"removing {subject}", undo_data)


def restore_classes(project: Project, log: AnnotationLog, action: Action) -> None:
    """Bring back the classes that an action removed, unless a new class has one of their names."""
    undo_data = read_undo_data(project, action)
    _set_removed(project, undo_data["classes"], False)
    for class_id in undo_data["classes"]:
        name = log.all_class_names[class_id]
        try:
            # A newer class may have taken the name meanwhile, and perhaps given it up again.
            rename_class(project, class_id, name)
        except TamisError:
            raise TamisError(f"There is a new class {quoted([name])}. Rename it first.") from None
    if undo_data["positive"] and log.settings.positive is None:
        project.update_settings(positive=undo_data["positive"])


def _set_removed(project: Project, class_ids: list[int], is_removed: bool) -> None:
    statement = f"UPDATE classes SET removed = ? WHERE id {IN_LIST}"
    project.database.execute(statement, [is_removed, json.dumps(class_ids)])
    project.bump_revision()
