"""Filling the standard bibliographic fields, where databases used different column names."""

import io

import polars as pl

from tamis.data.cells import as_text
from tamis.data.column_names import look_up
from tamis.data.references.fields import standard_fields
from tamis.project.documents import NOT_REMOVED
from tamis.project.store import Project

_SCHEMAS_AND_ROW_COUNTS = (
    "SELECT columns, count(*) FROM imports JOIN rows ON rows.import = imports.id "
    f"WHERE {NOT_REMOVED} GROUP BY imports.id ORDER BY imports.id"
)


def fill_standard_fields(project: Project, rows: pl.DataFrame) -> pl.DataFrame:
    """Fill each field's main columns from the column that each file used for that field.

    `rows` must be all the project's rows, in the order of `read_rows`.
    """
    # A field has up to two main columns: the first file's, which the user knows, and the one with
    # the preferred name, which is written to RIS.
    main_columns = {
        tag: {min(names, key=rows.columns.index), names[0]}
        for tag, names in standard_fields(rows.columns).items()
        if len(names) > 1
    }
    if not main_columns:
        return rows
    start = 0
    for blob, row_count in project.database.execute(_SCHEMAS_AND_ROW_COUNTS).fetchall():
        columns = list(pl.read_parquet_schema(io.BytesIO(blob)))
        in_import = pl.int_range(pl.len()).is_between(start, start + row_count, closed="left")
        for tag, names in standard_fields(columns).items():
            source = look_up(rows.columns, names[0])
            for target in main_columns.get(tag, ()):
                if source and source != target:
                    rows = _fill_nulls(rows, target, source, in_import)
        start += row_count
    return rows


def _fill_nulls(rows: pl.DataFrame, target: str, source: str, where: pl.Expr) -> pl.DataFrame:
    target_cells, source_cells = rows[target], rows[source]
    if target_cells.dtype != source_cells.dtype:
        target_cells, source_cells = as_text(target_cells), as_text(source_cells)
    filled = pl.coalesce(target_cells, pl.when(where).then(source_cells))
    return rows.with_columns(filled.alias(target))
