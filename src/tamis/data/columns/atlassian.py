"""Extract plain text from the Atlassian Document Format (ADF), in which Jira exports rich text."""

import polars as pl

from tamis.data.cells import item_dtype, with_safe_name

# In a document's JSON: a run of text, the start of a block, or a line break.
_TOKEN = r'"text":"(?:[^"\\]|\\.)*"|"content":\[|"type":"hardBreak"'


def is_adf_column(column: pl.Series) -> bool:
    """Return whether each cell is an ADF document, or a list of them."""
    dtype = item_dtype(column)
    fields = dict(dtype) if isinstance(dtype, pl.Struct) else {}
    return fields.keys() == {"type", "version", "content"} and fields["content"] == pl.List


def adf_to_text(column: pl.Series) -> pl.Series:
    """Convert each document to text, with every block on a new line."""
    if column.dtype == pl.List:
        return with_safe_name(column).list.eval(_extract_text(pl.element()))
    return column.to_frame("cells").select(_extract_text(pl.col("cells"))).to_series()


def _extract_text(document: pl.Expr) -> pl.Expr:
    """Pick the runs of text out of the document's JSON, which works at any depth of nesting."""
    tokens = document.struct.json_encode().str.extract_all(_TOKEN)
    # The runs keep their JSON escapes. Any other token becomes an escaped line feed.
    run = pl.element().str.extract(r'^"text":"(.*)"$').fill_null(r"\n")
    escaped = tokens.list.eval(run).list.join("")
    text = ('"' + escaped + '"').str.json_decode(pl.String).str.strip_chars()
    return pl.when(document.is_not_null()).then(text)
