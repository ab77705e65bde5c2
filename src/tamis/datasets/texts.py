"""Read a table for its texts alone, for the commands that use no labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from tamis.data.cells import join_columns
from tamis.data.non_data_rows import is_data_row
from tamis.data.source import Source
from tamis.datasets.column_roles import LABEL_OPTIONS, Reading, resolve_field_columns
from tamis.errors import TamisError, counted, quoted
from tamis.options.unused import among, refuse
from tamis.options.values import one_of, parsed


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
        return f"{counted(self.table.height, noun)}. Text: {quoted(self.columns)}."


def open_texts(data: Any, reading: Reading) -> TextTable:
    """Read a table and find its text columns. Options about other columns are refused."""
    refuse(among(vars(reading), "category", "url", *LABEL_OPTIONS), "where only texts are read")
    table, source = reading.whole(data)
    return TextTable(table, resolve_field_columns(table, source, reading, [])["text"], source)


def check_similarity_preset(preset: str, encoder: str | None) -> str:
    """Validate how texts are to be compared: by embeddings (semantic) or by words (fast)."""
    preset = str(parsed("preset", preset, one_of("semantic", "fast")))
    if encoder is not None and preset == "fast":
        raise TamisError("Only the semantic preset has an encoder. Leave out --preset fast.")
    return preset
