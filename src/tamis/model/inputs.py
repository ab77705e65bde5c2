"""Turn what Python users pass (lists, arrays, Series, frames) into columns of text."""

from __future__ import annotations

import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from tamis.data.column_names import find_column, look_up
from tamis.data.frames.arrow import from_arrow, is_arrow
from tamis.data.frames.dicts import dicts_to_columns, is_list_of_dicts
from tamis.errors import TamisError, quoted
from tamis.features.documents import Documents, Texts
from tamis.features.settings import Field
from tamis.model.targets import as_list
from tamis.options.values import Columns, listed

if TYPE_CHECKING:
    import polars as pl

    from tamis.model.scorer import Scorer

_ONLY_COLUMN = "text"


def choose_fields(data: Any, text: Columns, category: Columns, url: Columns) -> list[Field]:
    """The fields to train on. With no text column named, a frame's is found as in a file."""
    data, texts, others = _by_columns(data), listed(text), [*listed(category), *listed(url)]
    if not _is_table(data):
        if others or len(texts) > 1:
            raise TamisError("Several fields were named, but X has no columns. Pass a data frame.")
        return [Field(texts[0] if texts else _ONLY_COLUMN, "text")]
    if text is None:
        from tamis.data.columns.roles import choose_text

        texts = choose_text(_sample(_with_paths(data)), "X", others, optional=bool(others))
    fields = [Field(name, "text") for name in texts]
    fields += [Field(name, "category") for name in listed(category)]
    fields += [Field(name, "url") for name in listed(url)]
    if not fields:
        raise TamisError("No column was chosen. Name at least one with text, category or url.")
    return list(dict.fromkeys(fields))


def to_documents(
    data: Any, fields: Sequence[Field], *, by_name: bool = False, model: Scorer | None = None
) -> Documents:
    """The column of `data` for each field.

    Unless `by_name`, a text may have a new name, if its words look like those of any `model`.
    """
    data, wanted = _by_columns(data), list(dict.fromkeys(field.column for field in fields))
    if not _is_table(data):
        if len(wanted) > 1:
            raise TamisError(f"This model reads the columns {wanted}. Pass a data frame with them.")
        return {wanted[0]: _texts(data)}
    if not _names(data).keys() >= set(wanted):
        data = _with_paths(data, wanted)
    names = _names(data)
    found: Mapping[str, str | None]
    if names.keys() >= set(wanted):
        found = {name: name for name in wanted}
    elif not by_name and any(field.kind == "text" for field in fields):
        from tamis.data.columns.roles import match_fields
        from tamis.model.vocabulary_match import matches_vocabulary

        like = None if model is None else partial(matches_vocabulary, model)
        found = match_fields(_sample(data), "X", {f.column: f.kind for f in fields}, (), like)
    else:
        found = {name: find_column(list(names), name, "X") for name in wanted}
    read = {name: _texts(data[names[column]]) for name, column in found.items() if column}
    rows = max(map(len, read.values()))
    documents = {name: read[name] if name in read else [""] * rows for name in found}
    if len({len(texts) for texts in documents.values()}) > 1:
        raise TamisError("The columns of X differ in length. Give each one value for every row.")
    return documents


def warn_of_unused_columns(data: Any, fields: Sequence[Field]) -> None:
    """An estimator is handed features alone, so each column of `data` was meant to be used."""
    if not _is_table(data := _by_columns(data)):
        return
    names = list(_names(data))
    paths = [path for field in fields for path in (field.column, field.column.split(".")[0])]
    read = {look_up(names, path) for path in paths}
    if unread := [name for name in names if name not in read]:
        warnings.warn(
            f"Classifier does not use the {'columns' if unread[1:] else 'column'} {quoted(unread)} "
            "of X. Name each column in text=, category= or url=, or drop it from X.",
            stacklevel=3,
        )


def _by_columns(data: Any) -> Any:
    if is_arrow(data):
        return from_arrow(data)
    return dicts_to_columns(data) if is_list_of_dicts(data) else data


def row_texts(documents: Documents, fields: Sequence[Field]) -> Iterator[str]:
    """Each row's text fields as one text."""
    columns = [as_list(documents[field.column]) for field in fields if field.kind == "text"]
    return map("\n".join, zip(*columns, strict=True))


def _is_table(data: Any) -> bool:
    return not isinstance(data, list) and (
        isinstance(data, Mapping) or hasattr(type(data), "columns")
    )


def _names(table: Any) -> dict[str, Any]:
    names = table if isinstance(table, Mapping) else getattr(table, "column_names", table.columns)
    found = {str(name): name for name in names}
    if len(found) < len(names):
        repeated = [name for name, count in Counter(map(str, names)).items() if count > 1]
        raise TamisError(f"X has several columns called {quoted(repeated)}. Rename or drop some.")
    return found


def _with_paths(table: Any, asked: Sequence[str] = ()) -> Any:
    """The table with a column, such as `comment.body`, for each value inside its dicts."""
    import polars as pl

    from tamis.data.columns.nested import add_path_columns

    if isinstance(table, pl.DataFrame):
        return add_path_columns(table, asked)
    columns = {name: table[key] for name, key in _names(table).items()}
    nested = [name for name, cells in columns.items() if any(map(_has_keys, islice(cells, 100)))]
    for name in nested:
        cells = [cell if isinstance(cell, Mapping | list) else None for cell in columns.pop(name)]
        try:
            objects = pl.from_dicts([{name: cell} for cell in cells], infer_schema_length=None)
        except (pl.exceptions.PolarsError, TypeError):
            raise TamisError(
                f"The dicts in {quoted([name])} form no table. Give each key one kind of value."
            ) from None
        columns |= add_path_columns(objects, asked).drop(name).to_dict()
    return columns if nested else table


def _has_keys(cell: Any) -> bool:
    return isinstance(cell, Mapping) or (isinstance(cell, list) and is_list_of_dicts(cell))


def _sample(table: Any) -> pl.DataFrame:
    """Rows from all over a table, as text, by which to judge its columns."""
    import polars as pl

    from tamis.data.columns.profiles import sample_evenly
    from tamis.features.strings import to_series

    if isinstance(table, pl.DataFrame):
        return table
    columns = {name: sample_evenly(as_list(table[key])) for name, key in _names(table).items()}
    rows = min(map(len, columns.values()), default=0)
    return pl.DataFrame(
        {name: to_series(list(map(_cell, items[:rows]))) for name, items in columns.items()}
    )


def _texts(values: Any) -> Texts:
    polars = sys.modules.get("polars")
    if polars is not None and isinstance(values, polars.Series):
        from tamis.data.cells import as_text

        texts = values if values.dtype == polars.String else as_text(values)
        return texts.fill_null("") if texts.null_count() else texts
    if not isinstance(values, list):
        values = _flat(values)
    return values if set(map(type, values)) <= {str} else list(map(_text, values))


def _flat(values: Any) -> list[Any]:
    shape: Sequence[int] = getattr(values, "shape", (0,))
    if len(shape) == 2 and shape[1] == 1 and isinstance(values, np.ndarray):
        values = values[:, 0]
    elif len(shape) != 1 or isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TamisError(
            f"X is {'a table of numbers' if len(shape) > 1 else 'one ' + type(values).__name__}, "
            "but tamis reads a list of texts or a data frame. For a single text, pass [text]."
        )
    return as_list(values)


def _text(value: Any) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise TamisError(f"X holds a {type(value).__name__} where a text belongs. Pass strings.")
    return _cell(value)


def _cell(value: Any) -> str:
    """A value as text. Missing values are empty, and a whole number has no decimal point."""
    if isinstance(value, str):
        return str(value)
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
