"""The building blocks of a report (sentences, tables, charts), and their plain-text rendering."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any, TypeAlias

from tamis.errors import shorten


@dataclass(frozen=True)
class ReportTable:
    """A small table. Numbers are formatted and right-aligned when it is rendered."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def is_numeric(self, column: int) -> bool:
        """Whether any cell of a column is a number."""
        return any(isinstance(row[column], int | float) for row in self.rows)


@dataclass(frozen=True)
class Heading:
    """A section heading. Only HTML shows it."""

    text: str


@dataclass(frozen=True)
class Chart:
    """A chart, which is shown in HTML or saved as a picture."""

    name: str
    """Its file name, without the suffix."""
    title: str
    spec: dict[str, Any]
    """A Vega-Lite specification, with the data inline."""


@dataclass(frozen=True)
class Map:
    """An interactive map of documents and their clusters. Only HTML shows it."""

    data: dict[str, Any]
    """The argument of `drawMap` in `map.js`."""


@dataclass(frozen=True)
class FlowStep:
    """A box of a flow diagram, and beside it a box for what leaves there. Each has lines."""

    stage: str
    """The name of the stage that begins here, or an empty string."""
    main: Sequence[str]
    side: Sequence[str] = ()


@dataclass(frozen=True)
class FlowDiagram:
    """Boxes that lead from the top to the bottom. Only HTML shows it."""

    steps: Sequence[FlowStep]


Block: TypeAlias = str | ReportTable | Heading | Chart | Map | FlowDiagram
"""A string is a paragraph."""


def to_json_safe(values: dict[str, Any]) -> dict[str, Any]:
    """Convert dataclasses to dicts, tuples to lists, and NaN and infinity to None, recursively."""
    return {key: _to_json_value(value) for key, value in values.items()}


def _to_json_value(value: Any) -> Any:
    if isinstance(value, dict):
        return to_json_safe(value)
    if is_dataclass(value):
        return to_json_safe(vars(value))
    if isinstance(value, list | tuple):
        return list(map(_to_json_value, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def render_text(blocks: Sequence[Block]) -> str:
    """Render the paragraphs and tables for a terminal. Other blocks are left out."""
    parts = []
    for block in blocks:
        if isinstance(block, str):
            parts.append(to_printable_line(block))
        elif isinstance(block, ReportTable):
            parts.append(f"\n{_render_table(block)}\n")
    return "\n".join(parts).replace("\n\n\n", "\n\n").strip("\n")


def to_printable_line(text: str) -> str:
    """Remove line breaks and escape codes, which users' labels and words could carry."""
    return shorten(text, len(text))


def format_cell(value: object) -> str:
    """Format a float with three decimals, an integer with thousands separators, None as empty."""
    if isinstance(value, float):
        return f"{value:z.3f}"
    if type(value) is int:
        return f"{value:,}"
    return "" if value is None else to_printable_line(str(value))


def _display_width(text: str) -> int:
    """Count terminal cells: none for a combining mark, two for a wide East Asian character."""
    width = 0
    for character in text:
        if unicodedata.category(character) != "Mn":
            width += 2 if unicodedata.east_asian_width(character) in "WF" else 1
    return width


def _render_table(table: ReportTable) -> str:
    rows = [list(map(format_cell, row)) for row in (table.header, *table.rows)]
    for column in range(len(table.header)):
        width = max(_display_width(row[column]) for row in rows)
        is_numeric = table.is_numeric(column)
        for row in rows:
            padding = " " * (width - _display_width(row[column]))
            row[column] = padding + row[column] if is_numeric else row[column] + padding
    return "\n".join("  ".join(row).rstrip() for row in rows)
