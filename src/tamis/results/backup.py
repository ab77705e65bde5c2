"""What `tamis.backup` returns."""

from dataclasses import dataclass
from typing import Any

from tamis.errors import plural
from tamis.report.blocks import Block
from tamis.results.base import Result


@dataclass(frozen=True, kw_only=True, repr=False)
class BackupResult(Result):
    """What a copy of a project holds."""

    documents: int
    """The number of documents."""
    judgements: int
    """The number of labels, skips and undos."""
    output: str
    """Where the copy was saved."""

    def blocks(self) -> list[Block]:
        documents = plural(self.documents, "document")
        judgements = plural(self.judgements, "judgement")
        return [f"Saved {self.output}, with {documents} and {judgements}."]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `documents`, `judgements`, `output` and `notes`.
        """
        names = "documents", "judgements", "output", "notes"
        return {name: getattr(self, name) for name in names}
