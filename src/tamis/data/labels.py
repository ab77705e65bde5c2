"""Clean a column of labels: blanks, spelling, and lists of several."""

import ast
import json
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import polars as pl

from tamis.data.ambiguity import require_clear
from tamis.data.cells import as_lists, as_text, is_blank
from tamis.data.hierarchy import cut_to_depth, no_levels
from tamis.data.source import Source
from tamis.errors import TamisError, quoted


def clean_labels(
    column: pl.Series,
    source: Source,
    separator: str | None,
    depth: int | None = None,
    classes: Collection[str] | None = None,
) -> pl.Series:
    """One label or one list of labels for each row, and null where a row has none.

    `depth` cuts labels such as `Contingency.Cause.Result` to their first levels, and is refused if
    they have none. With `classes`, which are known to be cut already, those stay as they are, and
    the labels need have no levels.
    """
    if separator == "":
        raise TamisError(
            'The label separator is empty. Give the character between labels, such as ";".'
        )
    require_clear(source, "label", [column.name])
    column = column.rename("label")
    if column.dtype == pl.Array:
        column = column.arr.to_list()
    if column.dtype != pl.List:
        if separator is not None or source.spreadsheet:
            column = as_text(column)
        column = _single(column)
        if column.dtype == pl.String:
            column = _split(column, separator)
    if column.dtype != pl.List:
        return _respelt(_cut(column, source, depth, classes), source)
    flat = column.to_frame("label").with_row_index().explode("label")
    labels = flat["label"]
    labels = _single(
        labels.str.strip_chars() if separator and labels.dtype == pl.String else labels
    )
    labels = _respelt(_cut(labels, source, depth, classes), source)
    lists = as_lists(labels, flat["index"], len(column))
    return pl.select(pl.when(column.is_not_null()).then(lists)).to_series()


def spelling_key(label: str) -> str:
    """Equal for labels that differ only in letter case, outer spaces or how accents are stored."""
    return unicodedata.normalize("NFC", label.strip().casefold())


def _single(column: pl.Series) -> pl.Series:
    """Whole numbers and booleans keep their type, all else is text, and a blank is null."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        column = whole if whole.eq_missing(column).all() else column
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column
    column = as_text(column)
    return column.set(is_blank(column), None)


def _split(column: pl.Series, separator: str | None) -> pl.Series:
    """Split at the separator, or read the `["a", "b"]` that pandas and tamis write to CSV."""
    bracketed = column.str.contains(r"^\s*\[.*\]\s*$").all()
    cells = column.drop_nulls().unique().to_list() if bracketed else []
    parsed = {cell: _parse_list(cell.strip()) for cell in cells}
    if parsed and None not in parsed.values():
        return pl.Series(column.name, list(map(parsed.get, column)), dtype=pl.List(pl.String))
    return column if separator is None else column.replace("[]", "").str.split(separator)


def _parse_list(cell: str) -> Sequence[str] | None:
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                # NumPy prints its arrays with no commas, and Python would join those strings.
                items = parse(cell if parse is json.loads else cell.replace("' '", "', '"))
        except (ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            continue
        if isinstance(items, list) and all(isinstance(item, str | int) for item in items):
            return list(map(str, items))
    return None


def _cut(
    labels: pl.Series, source: Source, depth: int | None, classes: Collection[str] | None
) -> pl.Series:
    if depth is None:
        return labels
    distinct = set(labels.drop_nulls().unique()).difference(classes or ())
    cuts = cut_to_depth(distinct, depth) if labels.dtype == pl.String else {}
    if distinct and not cuts and classes is None:
        raise no_levels(distinct, source.name)
    return _single(labels.replace(cuts)) if cuts else labels


def _respelt(labels: pl.Series, source: Source) -> pl.Series:
    typed = (
        dict(labels.drop_nulls().rename("label").value_counts().rows())
        if source.spreadsheet
        else {}
    )
    return labels.replace(changes) if (changes := respellings(typed, source)) else labels


def respellings(typed: Mapping[str, int], source: Source) -> dict[str, str]:
    """Given their counts, the labels that are to take their class's commonest spelling."""
    uses = Counter[str]()
    for label, count in typed.items():
        uses[label.strip()] += count
    commonest = {spelling_key(label): label for label in sorted(uses, key=lambda s: (uses[s], s))}
    changes = {old: new for old in sorted(typed) if (new := commonest[spelling_key(old)]) != old}
    if changes:
        merges = [f"{quoted([old])} as {quoted([new])}" for old, new in changes.items()]
        more = f", and {len(merges) - 5:,} more" if len(merges) > 5 else ""
        source.notes.append(
            "Merged labels that differ only in letter case or outer spaces: "
            f"read {', '.join(merges[:5])}{more}."
        )
    return changes
