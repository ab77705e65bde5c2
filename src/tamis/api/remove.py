"""`tamis.remove`: take documents or classes out of a project, or erase personal data."""

from dataclasses import replace
from functools import partial

from tamis.errors import TamisError
from tamis.interface.functions import takes
from tamis.options.commands.remove import RemoveOptions
from tamis.options.values import as_values, parse_value, whole
from tamis.project.actions import Outcome, command_actor, run_action
from tamis.project.annotations import AnnotationLog
from tamis.project.classes import require_class
from tamis.project.removal import purge
from tamis.project.removal.classes import remove_classes
from tamis.project.removal.documents import remove_documents
from tamis.project.removal.selection import documents_containing, documents_from_file
from tamis.project.store import Project, preview_update
from tamis.results.remove import RemoveResult

_TARGETS = ("containing", "source", "documents", "classes", "person")


@takes(RemoveOptions)
def remove(options: RemoveOptions) -> RemoveResult:
    """Remove documents or classes from a project, or erase personal data from it for good.

    A removal can be undone in the project's history. A purge cannot.
    """
    _check_options(options)
    with Project(options.project) as project:
        if options.dry_run or (options.purge and not options.yes):
            result = preview_update(options.project, partial(_apply, options))
            if options.dry_run:
                return result
            raise TamisError(
                f"That means {result.action} for good. Nothing was changed. To go on, add --yes."
            )
        with project.write_transaction():
            result = _apply(options, project)
        if not options.purge:
            return result
        notes = purge.finish_purge(project, options.containing, options.person)
        return replace(result, notes=notes)


def _check_options(options: RemoveOptions) -> None:
    if len([name for name in _TARGETS if getattr(options, name) is not None]) != 1:
        flags = ", ".join(f"--{name}" for name in _TARGETS)
        raise TamisError(f"Say what to remove, with exactly one of {flags}.")
    if options.purge:
        options.refuse("classes", where="with --purge")
    elif options.person is not None:
        raise TamisError("A person's name can only be erased for good. Add --purge.")
    else:
        options.refuse("yes", where="without --purge")


def _apply(options: RemoveOptions, project: Project) -> RemoveResult:
    """Make the change. The caller holds the transaction."""
    outcome = Outcome()

    def change() -> Outcome:
        nonlocal outcome
        outcome = _change(options, project)
        return outcome

    actor = command_actor()
    run_action(project, actor, change)
    if actor.person == options.person:
        # The record of the purge itself must not bring the name back.
        statement = "UPDATE actions SET person = ? WHERE person = ?"
        project.database.execute(statement, [outcome.answer["pseudonym"], actor.person])
    log = AnnotationLog(project)
    return RemoveResult(
        project=project.name,
        action=outcome.description,
        dry_run=options.dry_run,
        removed=outcome.answer.get("removed", 0),
        documents=log.size,
        labelled=len(log.labels),
        classes=list(log.class_names.values()),
        notes=[],
    )


def _change(options: RemoveOptions, project: Project) -> Outcome:
    if options.person is not None:
        return purge.purge_person(project, options.person)
    if options.classes is not None:
        names = as_values(options.classes)
        return remove_classes(project, [require_class(project, str(name)) for name in names])
    if options.containing is not None:
        documents = documents_containing(project, options.containing)
    elif options.source is not None:
        documents = documents_from_file(project, options.source)
    else:
        numbers = as_values(options.documents)
        documents = {parse_value("documents", number, whole(0)) for number in numbers}
    if options.purge:
        return purge.purge_documents(project, documents, options.containing)
    return remove_documents(project, documents)
