"""Clean a column of labels: blanks, errors, lists of several, levels and spelling."""

from collections.abc import Collection

import polars as pl

from tamis.data.cells import ERROR_PATTERN, as_text, group_into_lists
from tamis.data.column_names import LABEL_NAME, normalise_name
from tamis.data.columns.ambiguity import check_unambiguous
from tamis.data.labels.hierarchy import cut_to_depth, no_levels_error
from tamis.data.labels.lists import ListStyle, detect_list_style
from tamis.data.labels.spellings import find_respellings
from tamis.data.name_hints import split_name
from tamis.data.references.asreview import DECISION_COLUMNS
from tamis.data.source import Source
from tamis.errors import quoted

# A shorter list of zeros and ones can be a list of the classes 0 and 1.
_SHORTEST_VECTOR = 3


def clean_labels(
    column: pl.Series,
    source: Source,
    separator: str | None,
    depth: int | None = None,
    classes: Collection[str] = (),
) -> pl.Series:
    """One label or one list of labels for each row, and null where a row has none.

    `classes` are known already, and keep their spelling.
    """
    cells = clean_label_cells(column, source, as_strings=separator is not None)
    style = detect_label_style(count_label_cells(cells), source, column.name, separator, classes)
    labels = truncate_labels(split_labels(cells, style), source, depth)
    return merge_spellings(labels, source, classes)


def clean_label_cells(column: pl.Series, source: Source, *, as_strings: bool = False) -> pl.Series:
    """The column with null for blanks and spreadsheet errors, and for ASReview's -1."""
    check_unambiguous(source, "label", [column.name])
    name, column = column.name, column.rename("label")
    if column.dtype == pl.Array:
        column = column.arr.to_list()
    if column.dtype == pl.List:
        return column
    column = _single(as_text(column) if as_strings or source.spreadsheet else column)
    if normalise_name(name) in DECISION_COLUMNS:
        column = column.set(as_text(column).is_in(["-1", "-1.0"]).fill_null(False), None)
    if column.dtype != pl.String:
        return column
    if errors := _errors(column):
        note = f"Read the spreadsheet's {quoted(errors, 3)} as no label."
        source.notes += [] if note in source.notes else [note]
        column = _without_errors(column)
    return column


def count_label_cells(labels: pl.Series) -> dict[str, int]:
    """How often each cell occurs, if they are text."""
    if labels.dtype != pl.String:
        return {}
    return dict(labels.drop_nulls().rename("label").value_counts().rows())


def detect_label_style(
    counts: dict[str, int],
    source: Source,
    column: str,
    separator: str | None,
    classes: Collection[str] = (),
) -> ListStyle | None:
    """A project's labels and the names of a `ClassLabel` are one class each, as they stand."""
    if separator is None and (column in source.class_names or _is_projects(source, column)):
        return None
    where, tags = f"{quoted([column])} of {source.name}", "tags" in split_name(column)
    return detect_list_style(counts, separator, where, classes, tags=tags)


def split_labels(cells: pl.Series, style: ListStyle | None) -> pl.Series:
    """Lists without blanks or repeats, if there is a `style` or the cells are lists already."""
    if style is not None and cells.dtype == pl.String:
        distinct = cells.drop_nulls().unique()
        parts = [[part.strip() for part in style.split(cell)] for cell in distinct]
        lists = pl.Series(parts, dtype=pl.List(pl.String))
        places = cells.replace_strict(distinct, range(len(distinct)), return_dtype=pl.UInt32)
        cells = lists.gather(places) if len(distinct) else cells.cast(lists.dtype)
    if cells.dtype != pl.List:
        return cells
    lists = _from_vectors(cells)
    return _relisted(_without_errors(_single(_flat(lists))), lists)


def truncate_labels(
    labels: pl.Series, source: Source, depth: int | None, classes: Collection[str] | None = None
) -> pl.Series:
    """Labels such as `Contingency.Cause.Result`, cut to their first `depth` levels.

    It is refused if they have none. With `classes`, which are known to be cut already, those stay
    as they are, and the labels need have no levels.
    """
    if depth is None:
        return labels
    flat = _flat(labels)
    distinct = set(flat.drop_nulls().unique()).difference(classes or ())
    cuts = cut_to_depth(distinct, depth) if flat.dtype == pl.String else {}
    if distinct and not cuts and classes is None:
        raise no_levels_error(distinct, source.name)
    return _relisted(_single(flat.replace(cuts)), labels) if cuts else labels


def merge_spellings(labels: pl.Series, source: Source, classes: Collection[str] = ()) -> pl.Series:
    """With one spelling for each class."""
    flat = _flat(labels)
    changes = (
        {} if source.project else find_respellings(count_label_cells(flat), source.notes, classes)
    )
    return _relisted(flat.replace(changes), labels) if changes else labels


def _from_vectors(lists: pl.Series) -> pl.Series:
    """`[0, 1, 1]` in every row is an indicator for each class, which is known by its place."""
    sizes = lists.drop_nulls().list.len().unique()
    if len(sizes) != 1 or sizes[0] < _SHORTEST_VECTOR:
        return lists
    if not as_text(_flat(lists.drop_nulls())).is_in(["0", "1"]).fill_null(False).all():
        return lists
    marked = pl.element().cast(pl.Float64) == 1
    return lists.list.eval(marked.arg_true().cast(pl.Int64))


def _without_errors(labels: pl.Series) -> pl.Series:
    errors = _errors(labels) if labels.dtype == pl.String else []
    return labels.set(labels.is_in(errors).fill_null(False), None) if errors else labels


def _errors(labels: pl.Series) -> list[str]:
    distinct = labels.unique()
    return sorted(distinct.filter(distinct.str.contains(ERROR_PATTERN)))


def _is_projects(source: Source, column: str) -> bool:
    return source.project is not None and column == LABEL_NAME


def _single(column: pl.Series) -> pl.Series:
    """Whole numbers and booleans keep their type, all else is text, and a blank is null."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        column = whole if whole.eq_missing(column).all() else column
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column
    column = as_text(column)
    return column.set(column.str.contains(r"^\s*$").fill_null(True), None)


def _flat(labels: pl.Series) -> pl.Series:
    """The items of all lists. A row with none gives one null."""
    return labels.explode() if labels.dtype == pl.List else labels


def _relisted(flat: pl.Series, like: pl.Series) -> pl.Series:
    """The inverse of `_flat`, without nulls and repeats in a list."""
    if like.dtype != pl.List:
        return flat
    rows = like.to_frame("label").with_row_index().explode("label")["index"]
    lists = group_into_lists(flat, rows, len(like))
    return pl.select(label=pl.when(like.is_not_null()).then(lists)).to_series()
