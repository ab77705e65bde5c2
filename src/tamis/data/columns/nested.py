"""Expose the values inside JSON objects as columns, named by dotted paths like `comment.body`."""

from collections.abc import Collection, Iterator

import polars as pl

from tamis.data.cells import cast_to_text, holds_structs, item_dtype, with_safe_name
from tamis.data.column_names import look_up
from tamis.data.columns.atlassian import adf_to_text, is_adf_column

_SAMPLE_ROWS = 1_000
_MAX_CUSTOM_FIELDS = 500
_MAX_INDEX_DIGITS = 9
# The keys that can identify a custom field, as in {"id": 7, "value": ...}.
_FIELD_ID_KEYS = ("id", "gid", "key", "name", "field", "field_id")


def add_path_columns(frame: pl.DataFrame, requested: Collection[str] = ()) -> pl.DataFrame:
    """Add a column for each value inside an object, and for each path in `requested`.

    A path through a list gives all its items. A step can choose one item by its index, as in
    `comments.0.body`, or by a value, as in `headers.name=Subject.value`.
    """
    nested = [name for name, dtype in frame.schema.items() if dtype.is_nested()]
    if not nested:
        return frame
    columns = {path: cells for name in nested for path, cells in _find_leaves(name, frame[name])}
    for path in requested:
        if look_up([*frame.columns, *columns], path) is None:
            cells = _resolve_path(frame, path)
            if cells is not None:
                columns[path] = cells
    return frame.hstack(
        [columns[path].rename(path) for path in columns if path not in frame.schema]
    )


def add_path_columns_like(frame: pl.DataFrame, first: pl.DataFrame) -> pl.DataFrame:
    """Add to a later batch the path columns that the `first` batch has."""
    columns = {
        path: _resolve_path(frame, path) for path in first.columns if path not in frame.schema
    }
    return frame.hstack(
        [cells.rename(path) for path, cells in columns.items() if cells is not None]
    )


def drop_path_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop the columns that only repeat a value inside one of the frame's objects."""
    if not any(dtype.is_nested() for dtype in frame.dtypes):
        return frame

    def is_path_column(name: str) -> bool:
        cells = _resolve_path(frame, name)
        return cells is not None and cells.equals(frame[name])

    return pl.DataFrame([frame[name] for name in frame.columns if not is_path_column(name)])


def structs_to_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Convert objects to JSON text, so that `drop_path_columns` keeps their path columns."""
    return cast_to_text(frame, lambda dtype: not holds_structs(dtype))


def find_first_item_path(frame: pl.DataFrame, path: str) -> str | None:
    """Return a path like `comments.0.body` for `comments.body`, if some row has several items."""
    if not (with_safe_name(frame[path]).list.len() > 1).any():
        return None
    for head, rest in _list_first_steps(path):
        candidate = f"{head}.0.{rest}"
        if rest and _resolve_path(frame, candidate) is not None:
            return candidate
    return None


def _find_leaves(path: str, column: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    """Yield the path and the cells of each value inside a nested column."""
    if is_adf_column(column):
        yield f"{path}.text", adf_to_text(column)
        return
    if steps := _find_custom_field_steps(column):
        for step in steps:
            cells = _follow_path(column, f"{step}.value")
            if cells is not None:
                yield f"{path}.{step}.value", cells
        return
    for key in _list_keys(column):
        child = _get_field(column, key)
        if is_adf_column(child):
            yield f"{path}.{key}", adf_to_text(child)
        elif _list_keys(child):
            yield from _find_leaves(f"{path}.{key}", child)
        elif column.dtype == pl.Struct or child.dtype == pl.List(pl.String):
            yield f"{path}.{key}", child


def _find_custom_field_steps(column: pl.Series) -> list[str]:
    """Return the step to each item, if lists hold unrelated fields as `{"id": 7, "value": ...}`."""
    keys = _list_keys(column)
    id_key = next((key for key in _FIELD_ID_KEYS if key in keys), None)
    if column.dtype != pl.List or id_key is None or "value" not in keys:
        return []
    sample = with_safe_name(column.drop_nulls().head(_SAMPLE_ROWS))
    item = pl.struct(pl.element().struct.field(id_key, "value"), position=pl.int_range(pl.len()))
    items = sample.list.eval(item).explode().drop_nulls().struct.unnest()
    if items.schema[id_key].is_nested():
        return []
    ids = items[id_key].drop_nulls().cast(pl.String).unique(maintain_order=True)
    if not 1 < ids.len() <= _MAX_CUSTOM_FIELDS:
        return []
    if items.n_unique([id_key, "value"]) <= ids.len():
        # Each id has only one value, so this is a list of chosen options.
        return []
    if items.n_unique([id_key, "position"]) == ids.len() == items["position"].n_unique():
        # Each field is always at the same position.
        return [str(position) for position in range(ids.len())]
    return [f"{id_key}={field_id}" for field_id in ids]


def _list_keys(column: pl.Series) -> list[str]:
    """Return the keys of a column of objects, or of lists of objects."""
    dtype = item_dtype(column)
    fields = dtype.fields if isinstance(dtype, pl.Struct) else []
    # Polars would interpret these names as patterns that select other fields.
    return [field.name for field in fields if field.name != "*" and not field.name.startswith("^")]


def _get_field(column: pl.Series, key: str) -> pl.Series:
    """Return the values under a key. Lists of objects give one flat list for each row."""
    column = with_safe_name(column)
    if column.dtype != pl.List:
        return column.struct.field(key)
    cells = column.list.eval(pl.element().struct.field(key))
    if item_dtype(cells) == pl.List:
        return cells.list.eval(pl.element().explode().drop_nulls())
    return cells


def _resolve_path(frame: pl.DataFrame, path: str) -> pl.Series | None:
    """Return the cells at a path that starts with a column's name, or None if there are none."""
    for head, rest in _list_first_steps(path):
        name = look_up(frame.columns, head) if rest else None
        if name is not None and (cells := _follow_path(frame[name], rest)) is not None:
            return cells
    return None


def _follow_path(column: pl.Series, path: str) -> pl.Series | None:
    """Return the cells at a path inside a column, or None if there are none."""
    if path in ("", "text") and is_adf_column(column):
        return adf_to_text(column)
    if not path:
        return column
    for step, rest in _list_first_steps(path):
        key = look_up(_list_keys(column), step)
        if key is not None:
            return _follow_path(_get_field(column, key), rest)
        if column.dtype == pl.List and step.isdecimal() and len(step) <= _MAX_INDEX_DIGITS:
            return _follow_path(with_safe_name(column).list.get(int(step), null_on_oob=True), rest)
        item = _select_item(column, step)
        if item is not None and (cells := _follow_path(item, rest)) is not None:
            return cells
    return None


def _select_item(column: pl.Series, step: str) -> pl.Series | None:
    """For a step such as `id=7`, return the first item of each list that has this value."""
    key, equals_sign, value = step.partition("=")
    if not (equals_sign and key in _list_keys(column) and column.dtype == pl.List):
        return None
    column = with_safe_name(column)
    if _get_field(column.clear().list.first(), key).dtype.is_nested():
        return None
    has_value = pl.element().struct.field(key).cast(pl.String) == value
    return column.list.eval(pl.element().filter(has_value)).list.first()


def _list_first_steps(path: str) -> list[tuple[str, str]]:
    """List each way to split a path into a first step and the rest. A key may contain dots."""
    parts = path.split(".")
    return [(".".join(parts[:end]), ".".join(parts[end:])) for end in range(1, len(parts) + 1)]
