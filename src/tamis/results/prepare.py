"""What `tamis.prepare` returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from tamis.errors import plural, shorten
from tamis.report.blocks import Block, ReportTable
from tamis.results.base import TableResult

_MAX_DROPPED_SHOWN = 10
_MAX_TEXT_LENGTH = 70
_DROPPED_KEYS = ("row", "kept_row", "similarity")


@dataclass(frozen=True, kw_only=True, repr=False)
class PrepareResult(TableResult):
    """A rewritten table, and what each step did to it."""

    table: pl.DataFrame
    """The rows after all steps."""
    dropped: pl.DataFrame | None
    """Each `row` that `dedupe` dropped, the `kept_row` that it repeats, and their `similarity`."""
    counts: dict[str, int]
    """By step: "fetched" and "failed", "duplicates", "resolved" and "copies"."""
    summary: list[str]
    """A sentence on each step."""
    output: str | None
    """Where the table was saved."""

    @property
    def rows(self) -> int:
        """The number of rows after all steps."""
        return self.table.height

    @property
    def fetched(self) -> int | None:
        """With `fetch`, the number of pages that were read."""
        return self.counts.get("fetched")

    @property
    def failed(self) -> int | None:
        """With `fetch`, the number that could not be."""
        return self.counts.get("failed")

    @property
    def duplicates(self) -> int | None:
        """With `dedupe`, the number of rows that were dropped."""
        return self.counts.get("duplicates")

    @property
    def resolved(self) -> int | None:
        """With `resolve_pronouns`, the count of that step."""
        return self.counts.get("resolved")

    @property
    def copies(self) -> int | None:
        """With `augment`, the number of rows that were added."""
        return self.counts.get("copies")

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [*self.summary]
        if self.dropped is not None and self.dropped.height:
            shown = self.dropped.head(_MAX_DROPPED_SHOWN).select(*_DROPPED_KEYS, "text")
            rows = [(*keys, shorten(text, _MAX_TEXT_LENGTH)) for *keys, text in shown.rows()]
            blocks.append(ReportTable(("dropped row", "repeats row", "similarity", "text"), rows))
            if self.dropped.height > len(rows):
                blocks.append("--dropped FILE lists them all.")
        opening = f"Saved {self.output}, with" if self.output else "That leaves"
        return [*blocks, f"{opening} {plural(self.table.height, 'row')}."]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `rows`, `output` and `notes`. The steps add `fetched` and `failed`, `duplicates` and
        `dropped` (`row`, `kept_row`, `similarity`), `resolved`, and `copies`.
        """
        values: dict[str, Any] = {"rows": self.table.height, **self.counts}
        if self.dropped is not None:
            values["dropped"] = self.dropped.select(_DROPPED_KEYS).to_dicts()
        return values | {"output": self.output, "notes": self.notes}
