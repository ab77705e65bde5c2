"""The text of documents in the Atlassian Document Format, in which Jira gives rich text."""

import polars as pl

# In a document's JSON: a run of text, the start of a block, or a line break.
_PIECE = r'"text":"(?:[^"\\]|\\.)*"|"content":\[|"type":"hardBreak"'


def has_documents(column: pl.Series) -> bool:
    """Whether it holds a document in each cell, or a list of them."""
    kind = column.dtype.inner if isinstance(column.dtype, pl.List) else column.dtype
    keys = dict(kind) if isinstance(kind, pl.Struct) else {}
    return keys.keys() == {"type", "version", "content"} and keys["content"] == pl.List


def document_texts(column: pl.Series) -> pl.Series:
    """Runs of text are joined, and each block starts a line."""
    if column.dtype == pl.List:
        return column.rename("cells").list.eval(_text(pl.element()))
    return column.to_frame("cells").select(_text(pl.col("cells"))).to_series()


def _text(document: pl.Expr) -> pl.Expr:
    pieces = document.struct.json_encode().str.extract_all(_PIECE)
    runs = pl.element().str.extract(r'^"text":"(.*)"$').fill_null(r"\n")
    escaped = pieces.list.eval(runs).list.join("")
    text = ('"' + escaped + '"').str.json_decode(pl.String).str.strip_chars()
    return pl.when(document.is_not_null()).then(text)
