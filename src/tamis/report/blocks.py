"""A result is shown as sentences, tables and charts, which render as plain text or as HTML."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any, TypeAlias

from tamis.errors import shortened


@dataclass(frozen=True)
class ReportTable:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def is_numeric(self, place: int) -> bool:
        return any(isinstance(row[place], int | float) for row in self.rows)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Chart:
    name: str
    """That of its files."""
    title: str
    spec: dict[str, Any]
    """In Vega-Lite, with the data inside."""


@dataclass(frozen=True)
class Map:
    data: dict[str, Any]
    """What `map.js` draws."""


Block: TypeAlias = str | ReportTable | Heading | Chart | Map


def to_json_safe(values: dict[str, Any]) -> dict[str, Any]:
    """With records as dicts and with None for numbers that JSON lacks."""

    def simple(value: Any) -> Any:
        if is_dataclass(value) or isinstance(value, dict):
            return to_json_safe(value if isinstance(value, dict) else vars(value))
        if isinstance(value, list | tuple):
            return list(map(simple, value))
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return {key: simple(value) for key, value in values.items()}


def render_text(blocks: Sequence[Block]) -> str:
    shown = [block for block in blocks if isinstance(block, str | ReportTable)]
    text = "\n".join(_line(b) if isinstance(b, str) else f"\n{_aligned(b)}\n" for b in shown)
    return text.replace("\n\n\n", "\n\n").strip("\n")


def _line(text: str) -> str:
    # Users' labels and words must not carry line breaks or escape codes to a terminal.
    return shortened(text, len(text))


def cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:z.3f}"
    return f"{value:,}" if type(value) is int else _line("" if value is None else str(value))


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.category(c) == "Mn" else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def _aligned(grid: ReportTable) -> str:
    rows = [list(map(cell_text, row)) for row in (grid.header, *grid.rows)]
    for place in range(len(grid.header)):
        width = max(_width(row[place]) for row in rows)
        numeric = grid.is_numeric(place)
        for row in rows:
            space = " " * (width - _width(row[place]))
            row[place] = space + row[place] if numeric else row[place] + space
    return "\n".join("  ".join(row).rstrip() for row in rows)
