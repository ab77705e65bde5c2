"""Discourse relations in the JSON of the CoNLL-2016 shared task, as a plain table."""

import polars as pl

from tamis.data.column_names import LABEL_NAME, look_up
from tamis.data.source import Source

TEXTS = ("Arg1", "Connective", "Arg2")


def flattened(frame: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Each span as its text, and the first sense as the label. Any other table is left alone."""
    kinds = [frame.schema.get(name) for name in TEXTS]
    if not all(isinstance(kind, pl.Struct) and "RawText" in dict(kind) for kind in kinds):
        return frame
    first, source.text_columns = not source.text_columns, TEXTS
    texts = {name: pl.col(name).struct.field("RawText").cast(pl.String) for name in TEXTS}
    if "Type" in frame.columns:
        implicit = pl.col("Type").cast(pl.String).str.strip_chars().str.to_lowercase() == "implicit"
        texts["Connective"] = pl.when(implicit).then(pl.lit("")).otherwise(texts["Connective"])
        if first:
            source.notes.append(
                "Read CoNLL discourse relations. The connectives of implicit relations were "
                "inserted during annotation and give the sense away, so they are blanked."
            )
    if "Sense" in frame.columns and look_up(frame.columns, LABEL_NAME) is None:
        sense = pl.col("Sense")
        sense = sense.list.first() if frame.schema["Sense"] == pl.List else sense
        texts[LABEL_NAME] = sense.cast(pl.String)
    return frame.with_columns(**texts)
