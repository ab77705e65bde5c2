"""Make a project ready to take items: its fields, its classes, and the import that holds them."""

from tamis.data.column_names import TITLE_NAMES, normalise_name
from tamis.errors import TamisError, quoted
from tamis.feeds.items import COLUMNS
from tamis.project.classes import class_names, find_class, get_or_add_classes, require_class
from tamis.project.store import Project

GOOD, BAD = "good", "bad"
_FIELDS = {
    **dict.fromkeys(("title", "text", "page"), "text"),
    **{"url": "url", "author": "category", "source": "category"},
}
_SAME = {"by": "author", "submitter": "author", "user": "author", "feed": "source"}


def configure_for_feeds(project: Project, positive: object = None) -> None:
    """Call this inside a transaction. A project that was made from a table keeps its fields."""
    if not project.settings().fields:
        project.update_settings(fields=_FIELDS, goal="follow")
    if not class_names(project):
        get_or_add_classes(project, [GOOD if positive is None else str(positive), BAD])
    if positive is not None:
        project.update_settings(positive=require_class(project, str(positive)))
    elif project.settings().positive is None and (good := find_class(project, GOOD)):
        project.update_settings(positive=good)
    if project.settings().feed_import is None:
        import polars as pl

        from tamis.project.documents import begin_import

        like = pl.DataFrame(schema=dict.fromkeys(COLUMNS, pl.String))
        fields = _columns_for(project.settings().fields)
        project.update_settings(feed_import=begin_import(project, "feeds", like, fields))


def liked_class(names: dict[int, str], positive: int | None) -> int:
    if positive is None:
        raise TamisError(
            f"Which class do you like? Name one of {quoted(names.values())} with "
            "tamis feed add PROJECT --positive CLASS."
        )
    return positive


def _columns_for(fields: dict[str, str]) -> dict[str, list[str]]:
    """The columns of an item that stand for each field."""
    if fields == _FIELDS:
        return {name: [name] for name in fields}
    texts = [name for name, kind in fields.items() if kind == "text"]
    title = next((name for name in texts if normalise_name(name) in TITLE_NAMES), None)
    columns: dict[str, list[str]] = {name: [] for name in fields}
    for name, kind in fields.items():
        same = "url" if kind == "url" else _SAME.get(normalise_name(name), normalise_name(name))
        columns[name] += [same] if kind != "text" and same in COLUMNS else []
    if texts:
        columns[title or texts[0]].append("title")
        columns[next((name for name in texts if name != title), texts[0])] += ["text", "page"]
    return columns
