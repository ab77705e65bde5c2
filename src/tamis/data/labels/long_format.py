"""Multi-label tables in long format: a record has a row for each label, all with the same id."""

from collections.abc import Sequence

import polars as pl

from tamis.data.cells import as_text, is_blank
from tamis.data.labels.lists import NO_SEPARATOR
from tamis.data.name_hints import split_name
from tamis.errors import TamisError, quoted

_ID_WORDS = {"id", "uid", "uuid", "key", "number", "no", "nr", "pmid", "doi"}
# If fewer records than this have several labels, they are corrections or mistakes.
_MIN_RECORDS = 3
_MIN_SHARE_OF_RECORDS = 0.01
# Where a record's rows often repeat a label, they are annotators' votes and not a list.
_MIN_SHARE_WITHOUT_REPEATS = 0.9
_SAMPLE_ROWS = 5_000


def find_record_starts(
    frame: pl.DataFrame,
    labels: pl.Series,
    fields: Sequence[str],
    source: str,
    *,
    multi_label: bool = False,
) -> pl.Series | None:
    """Return each row's record, as its first labelled row. None if this is not long format.

    `labels` must have the name of its column, and `fields` are the feature columns.
    `multi_label` says that records are already known to have several labels.
    """
    label_column = labels.name
    labels = labels.rename("label")
    id_columns = [name for name in frame.columns if _ID_WORDS.intersection(split_name(name)[-1:])]
    if not id_columns or labels.dtype == pl.List:
        return None
    # Two classes are taken to exclude each other.
    if not multi_label and labels.drop_nulls().n_unique() < 3:
        return None
    for id_column in id_columns:
        rows = None if id_column in fields else _group_records(frame, labels, id_column, fields)
        if rows is None:
            continue
        if not multi_label:
            if not _have_several_labels(rows, frame[id_column]):
                continue
            if other := _find_annotator_column(frame, rows, label_column):
                raise long_format_error(
                    f"Rows of {source} with the same {quoted([id_column])} differ in their label "
                    f"and in {quoted([other])}, so they could be several labels or several "
                    "opinions."
                )
        return pl.int_range(frame.height, eager=True).scatter(rows["row"], rows["start"])
    return None


def pool_record_labels(labels: pl.Series, starts: pl.Series) -> pl.Series:
    """Give each labelled row the list of all its record's labels."""
    label = pl.col("label")
    lists = label.unique(maintain_order=True).over("start", mapping_strategy="join")
    rows = pl.DataFrame({"label": labels.rename("label"), "start": starts})
    return rows.select(label=pl.when(label.is_not_null()).then(lists)).to_series()


def long_format_error(cause: str) -> TamisError:
    """Return an error with this cause, and the remedies for a table in long format."""
    return TamisError(
        f"{cause} Put each record's labels in one cell, or give --label-separator {NO_SEPARATOR} "
        "to read each row on its own."
    )


def _group_records(
    frame: pl.DataFrame, labels: pl.Series, id_column: str, fields: Sequence[str]
) -> pl.DataFrame | None:
    """Return the labelled rows that share their id and fields with another.

    The columns are `row`, `label`, and `start` for the record's first row. The result is None if
    `id_column` does not identify records, or has no repeats.
    """
    ids = frame[id_column].rename("id")
    if ids.dtype.is_nested() or ids.n_unique() == frame.height:
        return None
    indices = (labels.is_not_null() & ~is_blank(ids) & ids.is_duplicated()).arg_true()
    # The keys are numbered, so that no user's column name can clash. "0" is the id.
    keys = {
        str(number): as_text(frame[name]).gather(indices)
        for number, name in enumerate([id_column, *fields])
    }
    # The id of a customer or of a conversation occurs with many different texts.
    sample = pl.DataFrame(keys).head(_SAMPLE_ROWS)
    if sample.is_empty() or sample["0"].n_unique() < 0.9 * sample.n_unique():
        return None
    rows = pl.DataFrame(keys | {"row": indices, "label": labels.gather(indices)})
    rows = rows.select("row", "label", start=pl.col("row").first().over(list(keys)))
    return rows.filter(pl.len().over("start") > 1)


def _have_several_labels(rows: pl.DataFrame, ids: pl.Series) -> bool:
    """Return whether enough records have a different label in each of their rows."""
    records = rows.group_by("start").agg(all_differ=pl.col("label").n_unique() == pl.len())
    min_count = max(
        _MIN_RECORDS,
        _MIN_SHARE_OF_RECORDS * ids.rename("id").n_unique(),
        _MIN_SHARE_WITHOUT_REPEATS * len(records),
    )
    return bool(records["all_differ"].sum() >= min_count)


def _find_annotator_column(
    frame: pl.DataFrame, rows: pl.DataFrame, label_column: str
) -> str | None:
    """Return a column, such as an annotator or a date, that varies within records and labels."""
    for column in frame:
        if column.name == label_column:
            continue
        values = as_text(column.rename("cell").gather(rows["row"])).str.to_lowercase()
        cells = rows.with_columns(cell=values)
        if _varies_within(cells, "start") and _varies_within(cells, "label"):
            return column.name
    return None


def _varies_within(cells: pl.DataFrame, group: str) -> bool:
    return cells.n_unique([group, "cell"]) > cells[group].n_unique()
