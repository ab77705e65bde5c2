"""One full column for each standard field, where databases had their own names for it."""

import io

import polars as pl

from tamis.data.cells import as_text
from tamis.data.column_names import look_up
from tamis.data.references.fields import standard_fields
from tamis.project.store import Project

_IMPORTS = (
    "SELECT columns, count(*) FROM imports JOIN rows ON rows.import = imports.id "
    "GROUP BY imports.id ORDER BY imports.id"
)


def fill_standard_fields(project: Project, rows: pl.DataFrame) -> pl.DataFrame:
    """Fill each field's main columns from the column that each file had for it.

    `rows` are all those of the project, in the order of `read_rows`.
    """
    # The first file's column is the one that the user knows, and the best name is written to RIS.
    shared = {
        tag: {min(names, key=rows.columns.index), names[0]}
        for tag, names in standard_fields(rows.columns).items()
        if names[1:]
    }
    start = 0
    for packed, size in project.database.execute(_IMPORTS).fetchall() if shared else ():
        columns = list(pl.read_parquet_schema(io.BytesIO(packed)))
        inside = pl.int_range(pl.len()).is_between(start, start + size, closed="left")
        for tag, names in standard_fields(columns).items():
            own = look_up(rows.columns, names[0])
            for main in shared.get(tag, ()):
                if own and own != main:
                    rows = _filled(rows, main, own, inside)
        start += size
    return rows


def _filled(rows: pl.DataFrame, main: str, own: str, inside: pl.Expr) -> pl.DataFrame:
    cells, others = rows[main], rows[own]
    if cells.dtype != others.dtype:
        cells, others = as_text(cells), as_text(others)
    return rows.with_columns(pl.coalesce(cells, pl.when(inside).then(others)).alias(main))
