"""Values inside objects, as columns that are named by dotted paths such as `comment.body`."""

from collections.abc import Collection, Iterator

import polars as pl

from tamis.data.names import look_up


def with_paths(frame: pl.DataFrame, asked: Collection[str] = ()) -> pl.DataFrame:
    """The frame with a column for each value inside an object, and for each path in `asked`.

    A path through a list gives a list, or one item if it has a number, as `comments.0.body` has.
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


def without_paths(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame without the columns that only repeat a value inside one of its objects."""
    if not any(kind.is_nested() for kind in frame.dtypes):
        return frame

    def repeats(name: str) -> bool:
        cells = _at(frame, name)
        return cells is not None and cells.equals(frame[name])

    return pl.DataFrame([frame[name] for name in frame.columns if not repeats(name)])


def first_item(frame: pl.DataFrame, path: str) -> str | None:
    """The path to the first item, if `path` leads through a list that has several in some row."""
    if not (frame[path].rename("cells").list.len() > 1).any():
        return None
    firsts = (f"{outer}.0.{rest}" for outer, rest in _splits(path) if rest)
    return next((first for first in firsts if _at(frame, first) is not None), None)


def _leaves(path: str, column: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    for key in _keys(column):
        inner = _inside(column, key)
        if _keys(inner):
            yield from _leaves(f"{path}.{key}", inner)
        elif column.dtype == pl.Struct or inner.dtype == pl.List(pl.String):
            yield f"{path}.{key}", inner


def _keys(column: pl.Series) -> list[str]:
    """Those of a column of objects, or of lists of objects."""
    kind = column.dtype.inner if isinstance(column.dtype, pl.List) else column.dtype
    fields = kind.fields if isinstance(kind, pl.Struct) else []
    # Polars takes these names for patterns that select other fields.
    return [one.name for one in fields if one.name != "*" and not one.name.startswith("^")]


def _inside(column: pl.Series, key: str) -> pl.Series:
    column = column.rename("cells")
    if column.dtype == pl.List:
        return column.list.eval(pl.element().struct.field(key))
    return column.struct.field(key)


def _at(frame: pl.DataFrame, path: str) -> pl.Series | None:
    for name, rest in _splits(path):
        column = look_up(frame.columns, name) if rest else None
        if column is not None and (cells := _below(frame[column], rest)) is not None:
            return cells
    return None


def _below(column: pl.Series, path: str) -> pl.Series | None:
    if not path:
        return column
    for step, rest in _splits(path):
        if (key := look_up(_keys(column), step)) is not None:
            return _below(_inside(column, key), rest)
        if column.dtype == pl.List and step.isdecimal() and len(step) < 10:
            return _below(column.rename("cells").list.get(int(step), null_on_oob=True), rest)
    return None


def _splits(path: str) -> list[tuple[str, str]]:
    """Each way to take a first step, since a key may hold dots itself."""
    steps = path.split(".")
    return [(".".join(steps[:at]), ".".join(steps[at:])) for at in range(1, len(steps) + 1)]
