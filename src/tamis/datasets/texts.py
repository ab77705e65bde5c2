"""Read a table for its texts alone, for the commands that use no labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from tamis.data.cells import join_columns
from tamis.data.non_data_rows import is_data_row
from tamis.data.source import Source
from tamis.datasets.column_roles import TableReader, resolve_field_columns
from tamis.errors import plural, quoted


@dataclass(frozen=True)
class TextTable:
    """A table, and which of its columns hold the text."""

    table: pl.DataFrame
    columns: list[str]
    source: Source

    @cached_property
    def joined(self) -> pl.Series:
        """Each row's text columns as one string. Extra header rows and totals are empty."""
        is_extra = ~is_data_row(self.table, self.source.subheaders)
        return join_columns(self.table, self.columns).set(is_extra, "")

    def describe(self, noun: str = "row") -> str:
        """Say how many rows were read, and from which columns."""
        return f"{plural(self.table.height, noun)}. Text: {quoted(self.columns)}."


def open_texts(data: Any, reader: TableReader) -> TextTable:
    """Read a table and find its text columns."""
    table, source = reader.read_all(data)
    return TextTable(table, resolve_field_columns(table, source, reader, [])["text"], source)
