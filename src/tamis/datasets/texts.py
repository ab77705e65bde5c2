"""A table that is read for its texts alone."""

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
    table: pl.DataFrame
    columns: list[str]
    source: Source

    @cached_property
    def joined(self) -> pl.Series:
        """Further rows of the header, and totals, have no text."""
        extra = ~is_data_row(self.table, self.source.subheaders)
        return join_columns(self.table, self.columns).set(extra, "")

    def describe(self, noun: str = "row") -> str:
        return f"{counted(self.table.height, noun)}. Text: {quoted(self.columns)}."


def open_texts(data: Any, reading: Reading) -> TextTable:
    refuse(among(vars(reading), "category", "url", *LABEL_OPTIONS), "where only texts are read")
    whole, source = reading.whole(data)
    return TextTable(whole, resolve_field_columns(whole, source, reading, [])["text"], source)


def check_similarity_preset(preset: str, encoder: str | None) -> str:
    """Texts are compared by meaning (semantic) or by their words alone (fast)."""
    preset = str(parsed("preset", preset, one_of("semantic", "fast")))
    if encoder is not None and preset == "fast":
        raise TamisError("Only the semantic preset has an encoder. Leave out --preset fast.")
    return preset
