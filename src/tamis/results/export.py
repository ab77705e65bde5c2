"""What `tamis.export` returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from tamis.errors import counted
from tamis.report.blocks import Block
from tamis.results.base import TableResult


@dataclass(frozen=True, kw_only=True, repr=False)
class ExportResult(TableResult):
    """A project's rows, with their labels and predictions."""

    table: pl.DataFrame
    """The rows, or what `judgements` or `codebook` asks for."""
    labelled: int
    """How many of them have a label."""
    output: str | None
    """Where they were saved."""

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self.table.height

    def blocks(self) -> list[Block]:
        saved = f" Saved {self.output}." if self.output else ""
        return [f"{counted(self.rows, 'row')}, {self.labelled:,} with a label.{saved}"]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `rows`, `labelled`, `output` and `notes`.
        """
        return {name: getattr(self, name) for name in ("rows", "labelled", "output", "notes")}
