"""The types, number formats and links of the cells that were imported from workbooks."""

import io
from collections.abc import Mapping
from functools import partial

import polars as pl

from tamis.data.column_names import LABEL_NAME
from tamis.data.origin import Origin, Styles, select_style_rows
from tamis.project.documents import NOT_REMOVED
from tamis.project.store import Project


def store_styles(project: Project, origin: Origin, row_ids: Mapping[int, int]) -> None:
    """Store the styles of a file's rows. `row_ids` maps each such row to its id in the project."""
    if not (origin.readers and row_ids):
        return
    styles = origin.take(list(row_ids)).styles()
    rows = pl.Series("row", list(row_ids.values())).gather(styles["row"])
    buffer = io.BytesIO()
    styles.with_columns(rows).write_parquet(buffer, metadata={"sheet": origin.sheet or ""})
    project.database.execute("INSERT INTO styles VALUES (NULL, ?)", [buffer.getvalue()])


def delete_styles(project: Project, row_ids: list[int]) -> None:
    """Delete the styles of these rows. A link in a cell can be personal data."""
    for style_id, blob in project.database.execute("SELECT id, cells FROM styles").fetchall():
        styles = pl.read_parquet(io.BytesIO(blob))
        kept = styles.filter(~pl.col("row").is_in(row_ids))
        if kept.height < styles.height:
            sheet = pl.read_parquet_metadata(io.BytesIO(blob)).get("sheet", "")
            buffer = io.BytesIO()
            kept.write_parquet(buffer, metadata={"sheet": sheet})
            statement = "UPDATE styles SET cells = ? WHERE id = ?"
            project.database.execute(statement, [buffer.getvalue(), style_id])


def stored_origin(project: Project, *, one_per_document: bool) -> Origin:
    """Return the stored styles, aligned with the rows that `read_rows` returns."""
    database = project.database
    blobs = [blob for (blob,) in database.execute("SELECT cells FROM styles ORDER BY id")]
    if not blobs:
        return Origin()
    if one_per_document:
        query = "SELECT row FROM documents ORDER BY id"
    else:
        query = f"SELECT id FROM rows WHERE {NOT_REMOVED} ORDER BY import, id"
    row_ids = pl.Series([row_id for (row_id,) in database.execute(query)])
    sheet = pl.read_parquet_metadata(io.BytesIO(blobs[0])).get("sheet")
    return Origin(readers=(partial(_read_styles, blobs, row_ids),), sheet=sheet)


def _read_styles(blobs: list[bytes], row_ids: pl.Series) -> Styles:
    styles = pl.concat(pl.read_parquet(io.BytesIO(blob)) for blob in blobs)
    if len(blobs) > 1:
        # A cell keeps the style that it was first imported with.
        styles = styles.unique(["row", "column"], keep="first")
    # An export renames a file's own `label` column, and the styles must follow it.
    is_label = pl.col("column").str.to_lowercase() == LABEL_NAME
    return select_style_rows(styles, row_ids).with_columns(
        column=pl.when(is_label).then(pl.lit("imported_label")).otherwise("column")
    )
