"""The ways in which one JSON document can hold the rows of a table."""

import re
from collections.abc import Collection
from itertools import chain
from typing import Any

from tamis.data.column_names import format_option, look_up, unused_prefix
from tamis.data.name_hints import name_hint
from tamis.data.source import Source
from tamis.errors import SeveralSheets, TamisError, quoted

_KEYS_JUDGED = 200


def records_of(value: Any, source: Source) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if _is_split(value):
        names = list(map(str, value["columns"]))
        rows = [dict(zip(names, row, strict=False)) for row in value["data"]]
        return _with_index(rows, value.get("index"))
    if lists := named_lists(value):
        return lists[_chosen(lists, source)]
    inner = list(value.values())
    if inner and all(isinstance(v, list) and len(v) == len(inner[0]) for v in inner):
        return [dict(zip(value, row, strict=True)) for row in zip(*inner, strict=True)]
    if inner and all(isinstance(v, dict) for v in inner):
        keys = list(dict.fromkeys(chain.from_iterable(inner)))
        if not _is_by_column(value, keys, source):
            return _with_index(inner, list(value))
        rows = [{name: column.get(key) for name, column in value.items()} for key in keys]
        return _with_index(rows, keys)
    return [value]


def named_lists(value: Any) -> dict[str, list[Any]]:
    """The lists of objects under the keys of a document."""
    items = value.items() if isinstance(value, dict) else ()
    return {key: v for key, v in items if isinstance(v, list) and v and isinstance(v[0], dict)}


def _is_split(value: dict[str, Any]) -> bool:
    """pandas' `orient="split"`."""
    rows = value.get("data")
    has_rows = isinstance(rows, list) and bool(rows) and all(isinstance(r, list) for r in rows)
    return has_rows and isinstance(value.get("columns"), list)


def _chosen(lists: dict[str, list[Any]], source: Source) -> str:
    if (asked := source.options.sheet) is not None:
        if (found := look_up(lists, asked)) is None:
            raise TamisError(
                f"{source.name} has no list of rows {quoted([asked])}. It has {quoted(lists)}."
            )
        return found
    longest = max(lists, key=lambda name: len(lists[name]))
    if len(lists) > 1:
        raise SeveralSheets(
            f"{source.name} has several lists of rows: {quoted(lists)}. "
            f"Choose one with {format_option('sheet', longest)}.",
            lists,
        )
    return longest


def _is_by_column(value: dict[str, Any], keys: list[str], source: Source) -> bool:
    """Whether it is `{column: {id: cell}}`, as pandas writes by default, and not `{id: row}`."""
    outer, inner = _like_columns(value, source), _like_columns(keys, source)
    if outer == inner:
        raise TamisError(
            f"The columns of {source.name} could be {quoted(value)} or {quoted(keys)}. "
            'Save it as a list of rows, in pandas with orient="records".'
        )
    return outer > inner


def _like_columns(keys: Collection[str], source: Source) -> tuple[float, ...]:
    """Ids have digits. Names of columns are asked for or have a meaning, and are the fewer."""
    judged = list(keys)[:_KEYS_JUDGED]
    return (
        any(look_up(judged, name) for name in source.options.expected),
        not all(key.isdigit() for key in judged),
        not all(re.search(r"\d", key) for key in judged),
        sum(name_hint(key) is not None for key in judged) >= len(judged) / 3,
        -len(keys),
    )


def _with_index(rows: list[dict[str, Any]], index: Any) -> list[dict[str, Any]]:
    """The ids become a first column, `index`, unless they only count the rows from 0."""
    if not isinstance(index, list) or len(index) != len(rows):
        return rows
    if all(str(key) == str(place) for place, key in enumerate(index)):
        return rows
    name = unused_prefix(["index"], set(chain.from_iterable(rows))) + "index"
    return [{name: key} | row for key, row in zip(index, rows, strict=True)]
