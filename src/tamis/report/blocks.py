"""A result is shown as sentences and tables, which render as plain text or as HTML."""

import html
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tamis.errors import shortened


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


Block: TypeAlias = str | Grid


class Result:
    """What a command returns. It prints well, and renders in a notebook."""

    notes: list[str]
    """What tamis noticed or decided on the way."""

    def blocks(self) -> list[Block]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text([*self.notes, *self.blocks()])

    def _repr_html_(self) -> str:
        return "\n".join(map(_html, [*self.notes, *self.blocks()]))


def as_text(blocks: Sequence[Block]) -> str:
    text = "\n".join(_line(b) if isinstance(b, str) else f"\n{_aligned(b)}\n" for b in blocks)
    return text.replace("\n\n\n", "\n\n").strip("\n")


def _line(text: str) -> str:
    # Users' labels and words must not carry line breaks or escape codes to a terminal.
    return shortened(text, len(text))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if type(value) is int else _line("" if value is None else str(value))


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.category(c) == "Mn" else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def _aligned(grid: Grid) -> str:
    rows = [list(map(_cell, row)) for row in (grid.header, *grid.rows)]
    for place in range(len(grid.header)):
        width = max(_width(row[place]) for row in rows)
        numeric = any(isinstance(row[place], int | float) for row in grid.rows)
        for row in rows:
            space = " " * (width - _width(row[place]))
            row[place] = space + row[place] if numeric else row[place] + space
    return "\n".join("  ".join(row).rstrip() for row in rows)


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{html.escape(block)}</p>"

    def row(cells: Sequence[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(_cell(c))}</{tag}>" for c in cells) + "</tr>"

    return f"<table>{row(block.header, 'th')}{''.join(row(r, 'td') for r in block.rows)}</table>"
