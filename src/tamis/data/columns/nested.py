"""Values inside objects, as columns that are named by dotted paths such as `comment.body`."""

from collections.abc import Collection, Iterator

import polars as pl

from tamis.data.cells import cast_to_text
from tamis.data.column_names import look_up
from tamis.data.columns.atlassian import document_texts, has_documents

_ROWS_JUDGED, _MOST_FIELDS = 1_000, 500
_FIELD_NAMES = ("id", "gid", "key", "name", "field", "field_id")


def add_path_columns(frame: pl.DataFrame, asked: Collection[str] = ()) -> pl.DataFrame:
    """The frame with a column for each value inside an object, and for each path in `asked`.

    A path through lists gives all their items. A step can choose one by its place, as in
    `comments.0.body`, or by a value, as in `headers.name=Subject.value`.
    """
    nested = [name for name, kind in frame.schema.items() if kind.is_nested()]
    if not nested:
        return frame
    found = {path: cells for name in nested for path, cells in _leaves(name, frame[name])}
    for path in asked:
        known = look_up([*frame.columns, *found], path)
        if known is None and (cells := _at(frame, path)) is not None:
            found[path] = cells
    return frame.hstack([found[path].rename(path) for path in found if path not in frame.schema])


def add_path_columns_like(frame: pl.DataFrame, first: pl.DataFrame) -> pl.DataFrame:
    """A later batch of a table, with the paths that the `first` got from its content."""
    found = {path: _at(frame, path) for path in first.columns if path not in frame.schema}
    return frame.hstack([cells.rename(path) for path, cells in found.items() if cells is not None])


def drop_path_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame without the columns that only repeat a value inside one of its objects."""
    if not any(kind.is_nested() for kind in frame.dtypes):
        return frame

    def repeats(name: str) -> bool:
        cells = _at(frame, name)
        return cells is not None and cells.equals(frame[name])

    return pl.DataFrame([frame[name] for name in frame.columns if not repeats(name)])


def structs_to_text(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its objects as text, so that the columns of their paths repeat nothing."""
    return cast_to_text(frame, lambda kind: pl.Struct not in (kind, getattr(kind, "inner", None)))


def first_item(frame: pl.DataFrame, path: str) -> str | None:
    """The path to the first item, if `path` leads through a list that has several in some row."""
    if not (frame[path].rename("cells").list.len() > 1).any():
        return None
    firsts = (f"{outer}.0.{rest}" for outer, rest in _splits(path) if rest)
    return next((first for first in firsts if _at(frame, first) is not None), None)


def _leaves(path: str, column: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    if has_documents(column):
        yield f"{path}.text", document_texts(column)
        return
    if steps := _field_steps(column):
        for step in steps:
            if (cells := _below(column, f"{step}.value")) is not None:
                yield f"{path}.{step}.value", cells
        return
    for key in _keys(column):
        inner = _inside(column, key)
        if has_documents(inner):
            yield f"{path}.{key}", document_texts(inner)
        elif _keys(inner):
            yield from _leaves(f"{path}.{key}", inner)
        elif column.dtype == pl.Struct or inner.dtype == pl.List(pl.String):
            yield f"{path}.{key}", inner


def _field_steps(column: pl.Series) -> list[str]:
    """The step to each item, if a list holds unrelated fields as `{"id": 7, "value": ...}`.

    In a list of chosen options, each id has only one value.
    """
    keys = _keys(column)
    name = next((name for name in _FIELD_NAMES if name in keys), None)
    if column.dtype != pl.List or name is None or "value" not in keys:
        return []
    sample = column.drop_nulls().head(_ROWS_JUDGED).rename("cells")
    item = pl.element().struct
    described = pl.struct(item.field(name, "value"), place=pl.int_range(pl.len()))
    items = sample.list.eval(described).explode().drop_nulls().struct.unnest()
    if items.schema[name].is_nested():
        return []
    ids = items[name].drop_nulls().cast(pl.String).unique(maintain_order=True)
    if not 1 < ids.len() <= _MOST_FIELDS or items.n_unique([name, "value"]) <= ids.len():
        return []
    if items.n_unique([name, "place"]) == ids.len() == items["place"].n_unique():
        return [str(place) for place in range(ids.len())]
    return [f"{name}={one}" for one in ids]


def _keys(column: pl.Series) -> list[str]:
    """Those of a column of objects, or of lists of objects."""
    kind = column.dtype.inner if isinstance(column.dtype, pl.List) else column.dtype
    fields = kind.fields if isinstance(kind, pl.Struct) else []
    # Polars takes these names for patterns that select other fields.
    return [one.name for one in fields if one.name != "*" and not one.name.startswith("^")]


def _inside(column: pl.Series, key: str) -> pl.Series:
    column = column.rename("cells")
    if column.dtype == pl.List:
        cells = column.list.eval(pl.element().struct.field(key))
        if isinstance(cells.dtype, pl.List) and cells.dtype.inner == pl.List:
            return cells.list.eval(pl.element().explode().drop_nulls())
        return cells
    return column.struct.field(key)


def _at(frame: pl.DataFrame, path: str) -> pl.Series | None:
    for name, rest in _splits(path):
        column = look_up(frame.columns, name) if rest else None
        if column is not None and (cells := _below(frame[column], rest)) is not None:
            return cells
    return None


def _below(column: pl.Series, path: str) -> pl.Series | None:
    if path in ("", "text") and has_documents(column):
        return document_texts(column)
    if not path:
        return column
    for step, rest in _splits(path):
        if (key := look_up(_keys(column), step)) is not None:
            return _below(_inside(column, key), rest)
        if column.dtype == pl.List and step.isdecimal() and len(step) < 10:
            return _below(column.rename("cells").list.get(int(step), null_on_oob=True), rest)
        item = _item_with(column, step)
        if item is not None and (cells := _below(item, rest)) is not None:
            return cells
    return None


def _item_with(column: pl.Series, step: str) -> pl.Series | None:
    """For a step such as `id=7`, the first item of each list that has this value."""
    key, equals, value = step.partition("=")
    if not (equals and key in _keys(column) and column.dtype == pl.List):
        return None
    if _inside(column.clear().rename("cells").list.first(), key).dtype.is_nested():
        return None
    chosen = pl.element().struct.field(key).cast(pl.String) == value
    return column.rename("cells").list.eval(pl.element().filter(chosen)).list.first()


def _splits(path: str) -> list[tuple[str, str]]:
    """Each way to take a first step, since a key may hold dots itself."""
    steps = path.split(".")
    return [(".".join(steps[:at]), ".".join(steps[at:])) for at in range(1, len(steps) + 1)]
