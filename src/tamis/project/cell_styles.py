"""The types, number formats and links of the cells that were imported from workbooks."""

import io
from collections.abc import Mapping
from functools import partial

import polars as pl

from tamis.data.column_names import LABEL_NAME
from tamis.data.origin import Origin, Styles, select_style_rows
from tamis.project.store import Project


def store_styles(project: Project, origin: Origin, numbers: Mapping[int, int]) -> None:
    """`numbers` has the stored row for each of the file's rows whose styles are to be kept."""
    if not (origin.readers and numbers):
        return
    styles = origin.take(list(numbers)).styles()
    rows = pl.Series("row", list(numbers.values())).gather(styles["row"])
    packed = io.BytesIO()
    styles.with_columns(rows).write_parquet(packed, metadata={"sheet": origin.sheet or ""})
    project.database.execute("INSERT INTO styles VALUES (NULL, ?)", [packed.getvalue()])


def stored_origin(project: Project, *, one_per_document: bool) -> Origin:
    """For the rows that `read_rows` gives."""
    database = project.database
    packed = [cells for (cells,) in database.execute("SELECT cells FROM styles ORDER BY id")]
    if not packed:
        return Origin()
    query = "SELECT row FROM documents ORDER BY id"
    rows = database.execute(
        query if one_per_document else "SELECT id FROM rows ORDER BY import, id"
    )
    reader = partial(_unpacked, packed, pl.Series([row for (row,) in rows]))
    sheet = pl.read_parquet_metadata(io.BytesIO(packed[0])).get("sheet")
    return Origin(readers=(reader,), sheet=sheet)


def _unpacked(packed: list[bytes], rows: pl.Series) -> Styles:
    """A cell keeps the style that it came with. An export has a file's labels under a new name."""
    styles = pl.concat(pl.read_parquet(io.BytesIO(cells)) for cells in packed)
    if len(packed) > 1:
        styles = styles.unique(["row", "column"], keep="first")
    is_label = pl.col("column").str.to_lowercase() == LABEL_NAME
    return select_style_rows(styles, rows).with_columns(
        column=pl.when(is_label).then(pl.lit("imported_label")).otherwise("column")
    )
