"""Slots: columns such as `Code 1` and `Code 2`, each of which holds one of a row's labels."""

from collections.abc import Collection, Sequence

import polars as pl

from tamis.data.added_columns import answer_columns
from tamis.data.cells import ERROR_PATTERN, as_text
from tamis.data.column_names import LABEL_NAME, normalise_name
from tamis.data.columns.profiles import sample_evenly
from tamis.data.labels.cleanup import clean_label_cells
from tamis.data.labels.indicators import mostly_marks
from tamis.data.name_hints import split_name
from tamis.data.source import Source

# A row has a label once. Annotators, and ratings on one scale, agree far more often.
_MOST_REPEATS = 0.1


def is_multi_response(frame: pl.DataFrame, source: Source, columns: Sequence[str]) -> bool:
    """Whether they have one header or share their values, as the levels of a hierarchy do not."""
    if any(frame.schema[name].is_nested() for name in columns):
        return False
    keys = [_keys(frame[name]) for name in columns]
    if mostly_marks(pl.concat(keys)):
        return False
    if any(
        {first, *later}.issuperset(columns) for first, later in source.duplicate_headers.items()
    ):
        return True
    filled = pl.concat(one.to_frame("key").with_row_index() for one in keys).drop_nulls()
    further = filled.height - filled["index"].n_unique()
    if filled.height - filled.n_unique() > _MOST_REPEATS * further:
        return False
    values = [set(one.drop_nulls().unique()) for one in keys]
    return all(
        _overlap(own, set().union(*values[:at], *values[at + 1 :]))
        for at, own in enumerate(values)
        if own
    )


def find_multi_response_columns(
    frame: pl.DataFrame, source: Source, column: str, taken: Collection[str]
) -> list[str]:
    """The slots of a like name that `column` is one of, or none."""
    words, taken = set(split_name(column)), {*taken, *answer_columns(frame.columns)} - {column}
    # `label_source` and `old_label` stand beside `label` for other reasons than `label_2` does.
    is_like = words.__eq__ if normalise_name(column) == LABEL_NAME else words.intersection
    named = [name for name in frame.columns if name not in taken and is_like(set(split_name(name)))]
    if len(named) < 2:
        return []
    sample = sample_evenly(frame)
    found = [
        name
        for name in named
        if name == column
        or (_keys(sample[name]).count() and is_multi_response(sample, source, [column, name]))
    ]
    return found if len(found) > 1 else []


def multi_response_labels(frame: pl.DataFrame, source: Source, columns: Sequence[str]) -> pl.Series:
    """A list of each row's cells, with nulls for the empty ones. It is null if all are empty."""
    cells = [as_text(clean_label_cells(frame[name], source)) for name in columns]
    slots = pl.DataFrame({str(at): one for at, one in enumerate(cells)})
    given = pl.any_horizontal(pl.all().is_not_null())
    return slots.select(label=pl.when(given).then(pl.concat_list(pl.all()))).to_series()


def _keys(column: pl.Series) -> pl.Series:
    cells = as_text(column).str.replace(ERROR_PATTERN, "")
    return cells.str.strip_chars().str.to_lowercase().replace("", None)


def _overlap(own: set[str], others: set[str]) -> bool:
    return len(own & others) >= min(len(own), len(others)) / 2
