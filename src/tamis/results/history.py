"""What `tamis.history` returns."""

from dataclasses import dataclass
from typing import Any

from tamis.report.blocks import Block, ReportTable
from tamis.results.base import Result


@dataclass(frozen=True, kw_only=True, repr=False)
class HistoryResult(Result):
    """A project's latest actions."""

    actions: list[dict[str, Any]]
    """Each action's `id`, `time`, `person`, `kind`, `description` and whether it is `undone`."""
    undone: str | None
    """The description of the action that this call undid, if any."""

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
