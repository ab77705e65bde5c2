"""A result is shown as sentences, tables and charts, which render as plain text or as HTML."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Any, TypeAlias

from tamis.data.files import AnyPath
from tamis.errors import shortened


@dataclass(frozen=True)
class Grid:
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


Block: TypeAlias = str | Grid | Heading | Chart | Map


class Result:
    """What a command returns. It prints well, and renders in a notebook."""

    title = "tamis"
    notes: list[str]
    """What tamis noticed or decided on the way."""

    def blocks(self) -> list[Block]:
        """What the terminal shows."""
        raise NotImplementedError

    def details(self) -> list[Block]:
        """What a report adds."""
        return []

    def page(self) -> list[Block]:
        """All that a report shows."""
        return [*self.blocks(), *self.details()]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return plain(vars(self))

    def save_report(self, path: AnyPath) -> None:
        """Write one HTML file that needs no network."""
        from tamis.report.page import write_page

        write_page(self.title, [*self.notes, *self.page()], path)

    def save_charts(self, folder: AnyPath, formats: Sequence[str] = ("png", "svg")) -> list[Path]:
        """Write each chart of the report into `folder`, and return the files."""
        from tamis.report.page import write_charts

        return write_charts(self.details(), folder, formats)

    def __repr__(self) -> str:
        return as_text([*self.notes, *self.blocks()])

    def _repr_html_(self) -> str:
        from tamis.report.page import for_notebook

        return for_notebook(self.title, [*self.notes, *self.page()])


def plain(values: dict[str, Any]) -> dict[str, Any]:
    """With records as dicts and with None for numbers that JSON lacks."""

    def simple(value: Any) -> Any:
        if is_dataclass(value) or isinstance(value, dict):
            return plain(value if isinstance(value, dict) else vars(value))
        if isinstance(value, list | tuple):
            return list(map(simple, value))
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return {key: simple(value) for key, value in values.items()}


def as_text(blocks: Sequence[Block]) -> str:
    shown = [block for block in blocks if isinstance(block, str | Grid)]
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


def _aligned(grid: Grid) -> str:
    rows = [list(map(cell_text, row)) for row in (grid.header, *grid.rows)]
    for place in range(len(grid.header)):
        width = max(_width(row[place]) for row in rows)
        numeric = grid.is_numeric(place)
        for row in rows:
            space = " " * (width - _width(row[place]))
            row[place] = space + row[place] if numeric else row[place] + space
    return "\n".join("  ".join(row).rstrip() for row in rows)
