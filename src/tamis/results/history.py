"""What `tamis.history` returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from tamis.report.blocks import Block, ReportTable
from tamis.results.base import TableResult


@dataclass(frozen=True, kw_only=True, repr=False)
class HistoryResult(TableResult):
    """A project's latest actions."""

    actions: list[dict[str, Any]]
    """Each action's `id`, `time`, `person`, `kind`, `description` and whether it is `undone`."""
    undone: str | None
    """The description of the action that this call undid, if any."""

    @property
    def table(self) -> pl.DataFrame:
        """A row for each action."""
        texts = dict.fromkeys(("time", "person", "kind", "description"), str)
        return pl.DataFrame(self.actions, {"id": int, **texts, "undone": bool})

    def blocks(self) -> list[Block]:
        if self.undone is not None:
            return [f"Undid {self.undone}."]
        if not self.actions:
            return ["There are no actions to list."]
        rows = [
            [
                str(action["id"]),
                action["time"],
                action["person"],
                action["description"] + (" (undone)" if action["undone"] else ""),
            ]
            for action in self.actions
        ]
        return [ReportTable(["number", "time", "person", "action"], rows)]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `actions`, `undone` and `notes`.
        """
        return {"actions": self.actions, "undone": self.undone, "notes": self.notes}
