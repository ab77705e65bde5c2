"""Flatten the discourse relations of the CoNLL-2016 shared task into a plain table."""

import polars as pl

from tamis.data.column_names import LABEL_NAME, look_up
from tamis.data.source import Source

_SPAN_COLUMNS = ("Arg1", "Connective", "Arg2")


def flatten_relations(frame: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Replace each span with its text, and use the first sense as the label.

    Any other table is returned unchanged.
    """
    dtypes = [frame.schema.get(name) for name in _SPAN_COLUMNS]
    if not all(isinstance(dtype, pl.Struct) and "RawText" in dict(dtype) for dtype in dtypes):
        return frame
    is_first_batch = not source.text_columns
    source.text_columns = _SPAN_COLUMNS
    columns = {name: pl.col(name).struct.field("RawText").cast(pl.String) for name in _SPAN_COLUMNS}
    if "Type" in frame.columns:
        relation_type = pl.col("Type").cast(pl.String).str.strip_chars().str.to_lowercase()
        columns["Connective"] = (
            pl.when(relation_type == "implicit").then(pl.lit("")).otherwise(columns["Connective"])
        )
        if is_first_batch:
            source.notes.append(
                "Read CoNLL discourse relations. The connectives of implicit relations were "
                "inserted during annotation and give the sense away, so they are blanked."
            )
    if "Sense" in frame.columns and look_up(frame.columns, LABEL_NAME) is None:
        sense = pl.col("Sense")
        if frame.schema["Sense"] == pl.List:
            sense = sense.list.first()
        columns[LABEL_NAME] = sense.cast(pl.String)
    return frame.with_columns(**columns)
