"""What `tamis.export` returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from tamis.errors import plural
from tamis.options.aliases import FilePath
from tamis.project.screening_summary import ScreeningSummary
from tamis.report.blocks import Block
from tamis.report.screening import describe_status, screening_to_dict, write_screening_report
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
    # What the screening report is made from, if one was asked for.
    summary: ScreeningSummary | None = None

    @property
    def screening(self) -> dict[str, Any] | None:
        """With `report`, its counts and its `methods` paragraph."""
        return None if self.summary is None else screening_to_dict(self.summary)

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self.table.height

    def blocks(self) -> list[Block]:
        saved = f" Saved {self.output}." if self.output else ""
        status = [] if self.summary is None else [describe_status(self.summary)]
        return [f"{plural(self.rows, 'row')}, {self.labelled:,} with a label.{saved}", *status]

    def save_report(self, path: FilePath) -> None:
        """Write the result as one HTML file. With `report`, that is the screening report."""
        if self.summary is None:
            super().save_report(path)
        else:
            write_screening_report(self.summary, path)

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `rows`, `labelled`, `output` and `notes`, and with `report` also `screening`.
        """
        values = {name: getattr(self, name) for name in ("rows", "labelled", "output", "notes")}
        return values if self.summary is None else values | {"screening": self.screening}
