"""A project's classes. Judgements name them by number, so renaming and merging rewrite none."""

from collections.abc import Iterable

from tamis.data.labels.spellings import spelling_key
from tamis.errors import TamisError, quoted
from tamis.model.targets import MAX_CLASSES
from tamis.project.store import Project

_LONGEST_NAME = 200


def class_names(project: Project) -> dict[int, str]:
    """Those that have not been merged into another, in the order in which they were added."""
    query = "SELECT id, name FROM classes WHERE merged_into IS NULL ORDER BY id"
    return dict(project.database.execute(query))


def merges(project: Project) -> dict[int, int]:
    """The class that each merged one is now part of."""
    query = "SELECT id, merged_into FROM classes WHERE merged_into IS NOT NULL"
    return dict(project.database.execute(query))


def find_class(project: Project, name: str) -> int | None:
    """The class that has this name, or once had it, in any letter case."""
    number: int | None = project.query_value(
        "SELECT class FROM spellings WHERE key = ?", spelling_key(name)
    )
    return number


def require_class(project: Project, name: str) -> int:
    if (number := find_class(project, name)) is None:
        names = quoted(class_names(project).values()) or "none yet"
        raise TamisError(f"There is no class {quoted([name])}. The project has {names}.")
    return number


def get_or_add_classes(project: Project, names: Iterable[str]) -> dict[str, int]:
    """The number of each, after adding those that are new."""
    return {name: find_class(project, name) or add_class(project, name) for name in names}


def add_class(project: Project, name: str) -> int:
    if project.query_value("SELECT count(*) FROM classes WHERE merged_into IS NULL") >= MAX_CLASSES:
        raise TamisError(
            f"A project can have {MAX_CLASSES:,} classes. Check that these are the labels."
        )
    number = project.database.execute("INSERT INTO classes (name) VALUES ('')").lastrowid
    assert number is not None
    rename_class(project, number, name)
    return number


def rename_class(project: Project, number: int, name: str) -> None:
    _require(project, number)
    if not 0 < len(name := name.strip()) <= _LONGEST_NAME:
        raise TamisError(
            f"{quoted([name])} cannot name a class. Give 1 to {_LONGEST_NAME} characters."
        )
    owner = find_class(project, name)
    used = project.query_value("SELECT name FROM classes WHERE id = ?", owner)
    if owner not in (None, number) and spelling_key(used) == spelling_key(name):
        raise TamisError(f"There is already a class {quoted([used])}. Merge, or choose a new name.")
    project.database.execute("UPDATE classes SET name = ? WHERE id = ?", [name, number])
    project.database.execute("REPLACE INTO spellings VALUES (?, ?)", [spelling_key(name), number])
    project.update_settings()


def merge_class(project: Project, number: int, into: int) -> None:
    _require(project, number, into)
    if number == into:
        raise TamisError("A class cannot be merged into itself. Choose another.")
    for statement in (
        "UPDATE classes SET merged_into = :into WHERE :number IN (id, merged_into)",
        "UPDATE spellings SET class = :into WHERE class = :number",
    ):
        project.database.execute(statement, {"number": number, "into": into})
    project.update_settings(**{"positive": into} if project.settings().positive == number else {})


def _require(project: Project, *numbers: int) -> None:
    query = "SELECT merged_into IS NULL FROM classes WHERE id = ?"
    if not all(project.query_value(query, number) for number in numbers):
        raise TamisError("That class is no longer there. Reload the page.")
