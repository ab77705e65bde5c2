"""Preparing a project for feed items: its fields, its classes, and the import that holds them."""

from tamis.data.column_names import TITLE_NAMES, normalise_name
from tamis.errors import TamisError, quoted
from tamis.feeds.items import ITEM_COLUMNS
from tamis.project.classes import class_names, find_class, get_or_add_classes, require_class
from tamis.project.store import Project

LIKED = "good"
DISLIKED = "bad"
_DEFAULT_FIELDS = {
    "title": "text",
    "text": "text",
    "page": "text",
    "url": "url",
    "author": "category",
    "source": "category",
}
_COLUMN_SYNONYMS = {"by": "author", "submitter": "author", "user": "author", "feed": "source"}


def configure_for_feeds(project: Project, positive: object = None) -> None:
    """Make a project ready to store items. Call this inside a transaction.

    A project that was made from a table keeps its fields, and items are mapped onto those.
    """
    if not project.settings().fields:
        project.update_settings(fields=_DEFAULT_FIELDS, goal="follow")
    if not class_names(project):
        get_or_add_classes(project, [LIKED if positive is None else str(positive), DISLIKED])
    if positive is not None:
        project.update_settings(positive=require_class(project, str(positive)))
    elif project.settings().positive is None and (liked_id := find_class(project, LIKED)):
        project.update_settings(positive=liked_id)
    if project.settings().feed_import is None:
        import polars as pl

        from tamis.project.documents import create_import

        schema = pl.Schema(dict.fromkeys(ITEM_COLUMNS, pl.String))
        mapping = _map_item_columns(project.settings().fields)
        project.update_settings(feed_import=create_import(project, "feeds", schema, mapping))


def require_liked_class(names: dict[int, str], positive: int | None) -> int:
    """Return the id of the class that means "liked", or ask the user to name one."""
    if positive is None:
        raise TamisError(
            f"Which class do you like? Name one of {quoted(names.values())} with "
            "tamis feed add PROJECT --positive CLASS."
        )
    return positive


def _map_item_columns(fields: dict[str, str]) -> dict[str, list[str]]:
    """Return the columns of an item that supply each of the project's fields."""
    if fields == _DEFAULT_FIELDS:
        return {name: [name] for name in fields}
    mapping: dict[str, list[str]] = {name: [] for name in fields}
    for name, kind in fields.items():
        key = normalise_name(name)
        column = "url" if kind == "url" else _COLUMN_SYNONYMS.get(key, key)
        if kind != "text" and column in ITEM_COLUMNS:
            mapping[name].append(column)
    text_fields = [name for name, kind in fields.items() if kind == "text"]
    if text_fields:
        title = next((name for name in text_fields if normalise_name(name) in TITLE_NAMES), None)
        body = next((name for name in text_fields if name != title), text_fields[0])
        mapping[title or text_fields[0]].append("title")
        mapping[body] += ["text", "page"]
    return mapping
