"""Find the rows of a table in one JSON document, whichever layout it has."""

import re
from collections.abc import Collection
from itertools import chain
from typing import Any

from tamis.data.column_names import format_option, look_up, unused_prefix
from tamis.data.name_hints import name_hint
from tamis.data.source import Source
from tamis.errors import AmbiguousSheetError, TamisError, quoted

_SAMPLE_KEYS = 200


def extract_rows(document: Any, source: Source) -> list[Any]:
    """Return the rows of a document.

    It may be a list of rows, an object with such a list under a key, an object of equally long
    lists, pandas' `split`, `index` or `columns` layout, or a single row.
    """
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        return [document]
    if _is_split_layout(document):
        names = list(map(str, document["columns"]))
        rows = [dict(zip(names, row, strict=False)) for row in document["data"]]
        return _add_index_column(rows, document.get("index"))
    if row_lists := find_row_lists(document):
        return row_lists[_choose_row_list(row_lists, source)]
    values = list(document.values())
    if values and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) for value in values):
        inner_keys = list(dict.fromkeys(chain.from_iterable(values)))
        if not _is_columns_layout(document, inner_keys, source):
            return _add_index_column(values, list(document))
        rows = [{name: column.get(key) for name, column in document.items()} for key in inner_keys]
        return _add_index_column(rows, inner_keys)
    return [document]


def find_row_lists(document: Any) -> dict[str, list[Any]]:
    """Return the lists of objects under the top-level keys of a document."""
    if not isinstance(document, dict):
        return {}
    return {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }


def _is_split_layout(document: dict[str, Any]) -> bool:
    """Return whether it is what pandas writes with `orient="split"`."""
    rows = document.get("data")
    if not (isinstance(rows, list) and rows and all(isinstance(row, list) for row in rows)):
        return False
    return isinstance(document.get("columns"), list)


def _choose_row_list(row_lists: dict[str, list[Any]], source: Source) -> str:
    """Return the key that `--sheet` names, or else the only one."""
    sheet = source.options.sheet
    if sheet is not None:
        key = look_up(row_lists, sheet)
        if key is None:
            raise TamisError(
                f"{source.name} has no list of rows {quoted([sheet])}. It has {quoted(row_lists)}."
            )
        return key
    longest = max(row_lists, key=lambda key: len(row_lists[key]))
    if len(row_lists) > 1:
        raise AmbiguousSheetError(
            f"{source.name} has several lists of rows: {quoted(row_lists)}. "
            f"Choose one with {format_option('sheet', longest)}.",
            row_lists,
        )
    return longest


def _is_columns_layout(document: dict[str, Any], inner_keys: list[str], source: Source) -> bool:
    """Return whether it is `{column: {id: cell}}`, pandas' default, and not `{id: row}`."""
    outer_score = _score_as_column_names(document, source)
    inner_score = _score_as_column_names(inner_keys, source)
    if outer_score == inner_score:
        raise TamisError(
            f"The columns of {source.name} could be {quoted(document)} or {quoted(inner_keys)}. "
            'Save it as a list of rows, in pandas with orient="records".'
        )
    return outer_score > inner_score


def _score_as_column_names(keys: Collection[str], source: Source) -> tuple[float, ...]:
    """Rate how much keys look like column names and not like row ids, strongest evidence first."""
    sample = list(keys)[:_SAMPLE_KEYS]
    has_expected_name = any(look_up(sample, name) for name in source.options.expected)
    are_numbers = all(key.isdigit() for key in sample)
    all_have_digits = all(re.search(r"\d", key) for key in sample)
    are_familiar = sum(name_hint(key) is not None for key in sample) >= len(sample) / 3
    # Tables usually have fewer columns than rows.
    return has_expected_name, not are_numbers, not all_have_digits, are_familiar, -len(keys)


def _add_index_column(rows: list[dict[str, Any]], index: Any) -> list[dict[str, Any]]:
    """Insert the row ids as a first column, `index`, unless they only count the rows from 0."""
    if not isinstance(index, list) or len(index) != len(rows):
        return rows
    if all(str(key) == str(position) for position, key in enumerate(index)):
        return rows
    name = unused_prefix(["index"], set(chain.from_iterable(rows))) + "index"
    return [{name: key} | row for key, row in zip(index, rows, strict=True)]
