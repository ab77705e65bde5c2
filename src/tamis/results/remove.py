"""What `tamis.remove` returns."""

from dataclasses import dataclass
from typing import Any

from tamis.errors import plural, quoted
from tamis.report.blocks import Block
from tamis.results.base import Result


@dataclass(frozen=True, kw_only=True, repr=False)
class RemoveResult(Result):
    """What was taken out of a project, and what it now holds."""

    project: str
    """The project's file."""
    action: str
    """What was done, in the words of the app's History. It is empty if nothing was."""
    dry_run: bool
    """Whether this is only what would happen."""
    removed: int
    """The number of documents that were removed or erased."""
    documents: int
    """The number of documents that are left."""
    labelled: int
    """How many of them have a label."""
    classes: list[str]
    """The classes that are left."""

    def blocks(self) -> list[Block]:
        change = "Nothing to remove."
        if self.action:
            change = f"{'Not done, in a dry run' if self.dry_run else 'Done'}: {self.action}."
        verb = "would have" if self.dry_run else "has"
        classes = f" Classes: {quoted(self.classes)}." if self.classes else ""
        return [
            change,
            f"{self.project} {verb} {plural(self.documents, 'document')}, {self.labelled:,} with "
            f"a label.{classes}",
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `project`, `action`, `dry_run`, `removed`, `documents`, `labelled`, `classes` and
        `notes`.
        """
        names = "project", "action", "dry_run", "removed", "documents", "labelled", "classes"
        return {name: getattr(self, name) for name in (*names, "notes")}
