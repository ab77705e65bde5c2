"""Multiple-response columns, such as `Code 1` and `Code 2`: each holds one of a row's labels."""

from collections.abc import Collection, Sequence

import polars as pl

from tamis.data.added_columns import answer_columns
from tamis.data.cells import ERROR_PATTERN, as_text
from tamis.data.column_names import LABEL_NAME, normalise_name
from tamis.data.columns.profiles import sample_evenly
from tamis.data.labels.cleanup import clean_label_cells
from tamis.data.labels.indicators import is_mostly_yes_no
from tamis.data.name_hints import split_name
from tamis.data.source import Source

# A row seldom lists a label twice. Columns for annotators, or for ratings on one scale, repeat a
# value far more often.
_MAX_REPEAT_RATE = 0.1


def is_multi_response(frame: pl.DataFrame, source: Source, columns: Sequence[str]) -> bool:
    """Return whether these columns share a header or draw on one set of classes.

    The levels of a hierarchy do neither.
    """
    if any(frame.schema[name].is_nested() for name in columns):
        return False
    keys = [_normalise_cells(frame[name]) for name in columns]
    if is_mostly_yes_no(pl.concat(keys)):
        return False
    duplicates = source.duplicate_headers.items()
    if any({first, *later}.issuperset(columns) for first, later in duplicates):
        return True
    answers = pl.concat(column.to_frame("key").with_row_index() for column in keys).drop_nulls()
    answers_after_first = answers.height - answers["index"].n_unique()
    repeated_answers = answers.height - answers.n_unique()
    if repeated_answers > _MAX_REPEAT_RATE * answers_after_first:
        return False
    value_sets = [set(column.drop_nulls().unique()) for column in keys]
    for index, values in enumerate(value_sets):
        others = set[str]().union(*value_sets[:index], *value_sets[index + 1 :])
        if len(values & others) < min(len(values), len(others)) / 2:
            return False
    return True


def find_multi_response_columns(
    frame: pl.DataFrame, source: Source, column: str, taken: Collection[str]
) -> list[str]:
    """Return the similarly named multiple-response columns that include `column`, if any."""
    words = set(split_name(column))
    excluded = {*taken, *answer_columns(frame.columns)} - {column}
    is_label = normalise_name(column) == LABEL_NAME

    def has_similar_name(name: str) -> bool:
        other_words = set(split_name(name))
        # Beside `label`, only names like `label_2` count: not `label_source` or `old_label`.
        return other_words == words if is_label else not words.isdisjoint(other_words)

    candidates = [name for name in frame.columns if name not in excluded and has_similar_name(name)]
    if len(candidates) < 2:
        return []
    sample = sample_evenly(frame)

    def pairs_with_column(name: str) -> bool:
        has_values = _normalise_cells(sample[name]).count() > 0
        return has_values and is_multi_response(sample, source, [column, name])

    columns = [name for name in candidates if name == column or pairs_with_column(name)]
    return columns if len(columns) > 1 else []


def multi_response_labels(frame: pl.DataFrame, source: Source, columns: Sequence[str]) -> pl.Series:
    """Return a list of each row's cells, with nulls for empty ones, or null if all are empty."""
    cells = [as_text(clean_label_cells(frame[name], source)) for name in columns]
    answers = pl.DataFrame({str(index): column for index, column in enumerate(cells)})
    has_answer = pl.any_horizontal(pl.all().is_not_null())
    return answers.select(label=pl.when(has_answer).then(pl.concat_list(pl.all()))).to_series()


def _normalise_cells(column: pl.Series) -> pl.Series:
    cells = as_text(column).str.replace(ERROR_PATTERN, "")
    return cells.str.strip_chars().str.to_lowercase().replace("", None)
