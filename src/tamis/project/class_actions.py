"""The actions that change a project's classes or settings. Run them tracking `CLASS_TABLES`."""

from dataclasses import asdict
from typing import Any

from tamis.project.actions import Outcome
from tamis.project.classes import add_class, class_names, merge_class, rename_class
from tamis.project.configuration import configure_project
from tamis.project.store import Project

# Settings whose names would mean little to the reader of a description.
_SETTING_TITLES = {
    "positive": "class to find",
    "preset": "model",
    "multi_label": "number of classes per document",
    "random_share": "share drawn at random",
    "show": "columns shown",
    "top": "length of the queue",
    "pages": "fetching of linked pages",
    "fetch_every": "time between fetches",
}


def add_named_class(project: Project, name: str) -> Outcome:
    """Add a class, unless somebody has just added it. The answer has its "id"."""
    name = name.strip()
    class_ids = {known: class_id for class_id, known in class_names(project).items()}
    if name in class_ids:
        return Outcome(answer={"id": class_ids[name]})
    class_id = add_class(project, name)
    return Outcome("add class", f"adding the class “{name}”", answer={"id": class_id})


def change_class_name(project: Project, class_id: int, name: str) -> Outcome:
    """Rename a class."""
    old_name = class_names(project).get(class_id)
    answer = {"id": class_id}
    if old_name == name.strip():
        return Outcome(answer=answer)
    rename_class(project, class_id, name)
    return Outcome("rename class", f"renaming “{old_name}” to “{name.strip()}”", answer=answer)


def merge_classes(project: Project, class_id: int, into: int) -> Outcome:
    """Merge a class into another."""
    names = class_names(project)
    merge_class(project, class_id, into)
    description = f"merging “{names[class_id]}” into “{names[into]}”"
    return Outcome("merge classes", description, answer={"id": class_id})


def change_settings(project: Project, **changes: Any) -> Outcome:
    """Apply the keywords of `configure_project`."""
    before = asdict(project.settings())
    configure_project(project, **changes)
    after = asdict(project.settings())
    titles = [_SETTING_TITLES.get(name, name) for name in after if after[name] != before[name]]
    if not titles:
        return Outcome()
    return Outcome("settings", f"changing the settings ({', '.join(titles)})")
