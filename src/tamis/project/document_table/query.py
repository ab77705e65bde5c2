"""Filtering and sorting the documents."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from tamis.errors import TamisError, quoted
from tamis.native.arrays import Bools, Float64s, Int64s
from tamis.project.document_table.columns import Column, DocumentColumns
from tamis.project.document_table.labels import LabelSnapshot, Predictions, resize

Operator: TypeAlias = Literal["contains", "lacks", "is", "not", "min", "max", "empty", "filled"]
LabelFilter: TypeAlias = (
    int | Literal["labelled", "unlabelled", "skipped", "conflict", "note", "bulk", "disagrees"]
)
COLUMN_PREFIX = "column:"
_SECONDS_IN_DAY = 86_400
_OPPOSITES: dict[Operator, Operator] = {"lacks": "contains", "not": "is", "empty": "filled"}


class Condition(NamedTuple):
    """A test of one column. `min` and `max` include their bound."""

    column: str
    operator: Operator
    value: str


@dataclass(frozen=True)
class TableQuery:
    """Which documents to list, and in which order. Every filter must hold."""

    label: LabelFilter | None = None
    """A class id, a key of `LabelSnapshot.states`, or "disagrees" with the prediction."""
    prediction: int | None = None
    min_confidence: float | None = None
    """In percent, as is `max_confidence`."""
    max_confidence: float | None = None
    conditions: tuple[Condition, ...] = ()
    sort: str | None = None
    """One of "label", "prediction" and "confidence", or a column's name after `COLUMN_PREFIX`."""
    is_descending: bool = False

    @property
    def column_names(self) -> list[str]:
        """The columns that it filters or sorts by."""
        names = [condition.column for condition in self.conditions]
        if self.sort and self.sort.startswith(COLUMN_PREFIX):
            names.append(self.sort.removeprefix(COLUMN_PREFIX))
        return names


def filter_documents(
    query: TableQuery,
    labels: LabelSnapshot,
    predictions: Predictions,
    columns: DocumentColumns | None,
) -> Bools:
    """Return whether each document passes the filters. Only `conditions` need the `columns`."""
    passes = labels.is_listed.copy()
    if query.label == "disagrees":
        passes &= labels.labels.differs_from(predictions.labels)
    elif isinstance(query.label, str):
        passes &= labels.states[query.label]
    elif query.label is not None:
        passes &= labels.labels.has_class(query.label)
    if query.prediction is not None:
        passes &= predictions.labels.has_class(query.prediction)
    # The bounds apply to the figure that the table shows.
    percent = confidence_percent(predictions.confidence)
    if query.min_confidence is not None:
        passes &= percent >= query.min_confidence
    if query.max_confidence is not None:
        passes &= percent <= query.max_confidence
    for condition in query.conditions:
        passes &= resize(_test_documents(columns, condition), labels.size, False)
    return passes


def sort_documents(
    documents: Int64s,
    query: TableQuery,
    labels: LabelSnapshot,
    predictions: Predictions,
    columns: DocumentColumns | None,
) -> Int64s:
    """Sort documents. Those with no value come last either way, and ties keep their order."""
    if query.sort is None:
        return documents
    if query.sort == "label":
        keys = labels.labels.sort_keys(labels.class_names)
    elif query.sort == "prediction":
        keys = predictions.labels.sort_keys(labels.class_names)
    elif query.sort == "confidence":
        keys = predictions.confidence
    else:
        column = _require_column(columns, query.sort.removeprefix(COLUMN_PREFIX))
        keys = resize(column.keys, labels.size, np.nan)
    keys = -keys[documents] if query.is_descending else keys[documents]
    return documents[keys.argsort(kind="stable")]


def confidence_percent(confidence: Float64s) -> Float64s:
    """Return confidences as percentages with one decimal."""
    return np.round(100 * confidence, 1)


def _require_column(columns: DocumentColumns | None, name: str) -> Column:
    column = columns.find(name) if columns else None
    if column is None:
        raise TamisError(f"The project has no column {quoted([name])}. Clear the filters.")
    return column


def _test_documents(columns: DocumentColumns | None, condition: Condition) -> Bools:
    """A document passes if any of its rows does, or, for a negated test, if all of them do."""
    name = _require_column(columns, condition.column).name
    assert columns is not None
    operator = _OPPOSITES.get(condition.operator, condition.operator)
    is_match = _test_cells(columns.all_rows[name.casefold()], operator, condition.value.strip())
    has_match = columns.with_any_row(is_match)
    return ~has_match if condition.operator in _OPPOSITES else has_match


def _test_cells(column: Column, operator: Operator, value: str) -> Bools:
    if operator == "filled":
        return column.cells.is_not_null().to_numpy()
    if operator == "contains":
        return column.contains(value)
    if column.kind == "text":
        if operator in ("min", "max"):
            raise TamisError(
                f"{quoted([column.name])} holds neither numbers nor dates. Remove its filter."
            )
        return column.equals(value)
    low, high = _parse_bounds(column, value)
    if operator == "min":
        return column.keys >= low
    if operator == "max":
        return column.keys <= high
    return (column.keys >= low) & (column.keys <= high)


def _parse_bounds(column: Column, value: str) -> tuple[float, float]:
    """Return the lowest and the highest key that equal a value. A date covers its whole day."""
    try:
        if column.kind == "number":
            return float(value), float(value)
        start = datetime.combine(date.fromisoformat(value), time(), UTC).timestamp()
    except ValueError:
        example = "a number, like 12.5" if column.kind == "number" else "a date, like 2024-01-31"
        raise TamisError(
            f"{quoted([value])} cannot be compared with {quoted([column.name])}. Give {example}."
        ) from None
    return start, float(np.nextafter(start + _SECONDS_IN_DAY, start))
