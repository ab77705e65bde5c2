"""Changing a project's settings while keeping them consistent with its classes and labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tamis.data.column_names import find_column
from tamis.data.references.asreview import IRRELEVANT, RELEVANT
from tamis.errors import TamisError, quoted
from tamis.project.classes import class_names, find_class, get_or_add_classes, require_class
from tamis.project.documents import column_names
from tamis.project.settings import parse_settings
from tamis.project.store import Project


def configure_project(
    project: Project,
    classes: Sequence[str] = (),
    positive: object = None,
    *,
    seeking: bool = False,
    **changes: Any,
) -> None:
    """Add `classes`, set the `positive` class and apply `changes`. Call this in a transaction.

    Unless `changes` names a goal, the goal becomes "find" when the project first gets a positive
    class. `seeking` says that the user's other options imply that goal.
    """
    changes = parse_settings(changes)
    before = project.settings()
    get_or_add_classes(project, classes)
    if changes.get("multi_label") is False and before.multi_label:
        require_single_labels(project)
    if changes.get("encoder"):
        replace(before, **changes).require_use_for_encoder()

    if changes.get("show"):
        columns = column_names(project)
        names = (find_column(columns, name, "the project") for name in changes["show"])
        changes["show"] = list(dict.fromkeys(names))

    seeking = changes.get("goal") == "find" or (seeking and "goal" not in changes)
    needs_positive = seeking or changes.get("description") or positive is not None
    if needs_positive and not class_names(project):
        get_or_add_classes(project, [RELEVANT if positive is None else str(positive), IRRELEVANT])
    if positive is not None:
        changes["positive"] = require_class(project, str(positive))
    elif before.positive is None and (relevant_id := find_class(project, RELEVANT)):
        changes["positive"] = relevant_id

    if before.positive is None and "positive" in changes:
        changes.setdefault("goal", "find")
        if len(class_names(project)) == 1 and not changes.get("multi_label", before.multi_label):
            get_or_add_classes(project, [IRRELEVANT])
    elif seeking and before.positive is None:
        raise TamisError(
            f"Which class is to be found? Name one of {quoted(class_names(project).values())} "
            "with --positive."
        )
    if any(value != getattr(before, name) for name, value in changes.items()):
        project.update_settings(**changes)


def require_single_labels(project: Project) -> None:
    """Check every label that was not undone, as it was given, since an undo can bring it back."""
    query = (
        "SELECT 1 FROM judgements WHERE action = 'label' AND json_array_length(classes) != 1 "
        "AND id NOT IN (SELECT undoes FROM judgements WHERE undoes IS NOT NULL)"
    )
    if project.query_value(query):
        raise TamisError(
            "Some documents have had several classes or none, so the project stays multi-label."
        )
