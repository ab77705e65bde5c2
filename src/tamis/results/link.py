"""What `tamis.link` returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from tamis.errors import plural, shorten
from tamis.report.blocks import Block, ReportTable
from tamis.results.base import TableResult

_MAX_TARGETS_SHOWN = 10
_MAX_NAME_LENGTH = 70


@dataclass(frozen=True, kw_only=True, repr=False)
class LinkResult(TableResult):
    """The closest targets of each document."""

    table: pl.DataFrame
    """A row for each link, and one with no `target_row` for each document that has none."""
    threshold: float
    """The lowest score that counted as a match."""
    description: str
    """A sentence on what was read."""
    output: str | None
    """Where the links were saved."""

    @property
    def rows(self) -> int:
        """The number of documents."""
        return self.table["row"].n_unique()

    @property
    def unmatched(self) -> int:
        """How many of them have no match."""
        return self.table["target_row"].null_count()

    def blocks(self) -> list[Block]:
        best_links = self.table.filter(pl.col("rank") == 1).drop_nulls("target_row")
        summary = f"Linked {plural(best_links.height, 'document')}."
        if self.unmatched:
            summary += (
                f" {self.unmatched:,} had no match, with no score of {self.threshold:g} or more."
            )
        if self.output:
            summary += f" Saved {self.output}."
        counts = best_links.group_by("target_row", "target").len()
        counts = counts.sort("len", "target_row", descending=[True, False])
        rows = [
            (row, shorten(name, _MAX_NAME_LENGTH), count)
            for row, name, count in counts[:_MAX_TARGETS_SHOWN].rows()
        ]
        tables = [ReportTable(("row", "target", "closest to"), rows)] if rows else []
        return [self.description, summary, *tables]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `rows`, `unmatched`, `threshold`, `output`, `notes` and, without `-o`, `links`.
        """
        values: dict[str, Any] = {"rows": self.rows, "unmatched": self.unmatched}
        if not self.output:
            values["links"] = self.table.to_dicts()
        return values | {"threshold": self.threshold, "output": self.output, "notes": self.notes}
