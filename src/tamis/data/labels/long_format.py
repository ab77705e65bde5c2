"""Tables in long format: a record has a row for each of its labels, and its id in all of them."""

from collections.abc import Sequence

import polars as pl

from tamis.data.cells import as_text, is_blank
from tamis.data.labels.lists import NO_SEPARATOR
from tamis.data.name_hints import split_name
from tamis.errors import TamisError, quoted

_ID_WORDS = {"id", "uid", "uuid", "key", "number", "no", "nr", "pmid", "doi"}
# Fewer records than these with several labels are corrections or slips.
_FEWEST_RECORDS, _LEAST_SHARE = 3, 0.01


def find_record_starts(
    frame: pl.DataFrame,
    labels: pl.Series,
    fields: Sequence[str],
    source: str,
    *,
    multi_label: bool = False,
) -> pl.Series | None:
    """For each row, the first labelled row of its record. None unless the table is in long format.

    `labels` has the name of its column. `multi_label` says that records are known to have
    several. Two classes exclude each other, and rows that often agree are annotators' votes.
    """
    column, labels = labels.name, labels.rename("label")
    ids = [name for name in frame.columns if _ID_WORDS.intersection(split_name(name)[-1:])]
    if (
        not ids
        or labels.dtype == pl.List
        or (labels.drop_nulls().n_unique() < 3 and not multi_label)
    ):
        return None
    for name in ids:
        if name in fields or (rows := _repeated_records(frame, labels, name, fields)) is None:
            continue
        records = rows.group_by("start").agg(differ=pl.col("label").n_unique() == pl.len())
        enough = max(
            _FEWEST_RECORDS, _LEAST_SHARE * frame[name].rename("id").n_unique(), 0.9 * len(records)
        )
        if multi_label or records["differ"].sum() >= enough:
            if not multi_label and (other := _differing(frame, rows, column)):
                raise long_format_error(
                    f"Rows of {source} with the same {quoted([name])} differ in their label and in "
                    f"{quoted([other])}, so they could be several labels or several opinions."
                )
            return pl.int_range(frame.height, eager=True).scatter(rows["row"], rows["start"])
    return None


def pool_record_labels(labels: pl.Series, starts: pl.Series) -> pl.Series:
    """For each labelled row, the list of all its record's labels."""
    label = pl.col("label")
    lists = label.unique(maintain_order=True).over("start", mapping_strategy="join")
    rows = pl.DataFrame({"label": labels.rename("label"), "start": starts})
    return rows.select(label=pl.when(label.is_not_null()).then(lists)).to_series()


def long_format_error(cause: str) -> TamisError:
    return TamisError(
        f"{cause} Put each record's labels in one cell, or give --label-separator {NO_SEPARATOR} "
        "to read each row on its own."
    )


def _repeated_records(
    frame: pl.DataFrame, labels: pl.Series, name: str, fields: Sequence[str]
) -> pl.DataFrame | None:
    """The labelled rows that have the id and the fields of another, if `name` is a record's id."""
    ids = frame[name].rename("id")
    if ids.dtype.is_nested() or ids.n_unique() == frame.height:
        return None
    places = (labels.is_not_null() & ~is_blank(ids) & ids.is_duplicated()).arg_true()
    keys = {str(at): as_text(frame[one]).gather(places) for at, one in enumerate([name, *fields])}
    # The id of a customer or of a conversation comes with many texts.
    sample = pl.DataFrame(keys).head(5_000)
    if sample["0"].n_unique() < 0.9 * sample.n_unique() or sample.is_empty():
        return None
    rows = pl.DataFrame(keys | {"row": places, "label": labels.gather(places)})
    rows = rows.select("row", "label", start=pl.col("row").first().over(list(keys)))
    return rows.filter(pl.len().over("start") > 1)


def _differing(frame: pl.DataFrame, rows: pl.DataFrame, label: str) -> str | None:
    """A column such as an annotator or a date, which varies in a record and not with the label."""
    for column in frame:
        cells = rows.with_columns(
            cell=as_text(column.rename("cell").gather(rows["row"])).str.to_lowercase()
        )
        varies = cells.n_unique(["start", "cell"]) > cells["start"].n_unique()
        if (
            varies
            and column.name != label
            and cells.n_unique(["label", "cell"]) > cells["label"].n_unique()
        ):
            return column.name
    return None
