"""What `tamis.add` returns."""

import shlex
from dataclasses import astuple, dataclass, fields
from typing import Any

import polars as pl

from tamis.errors import counted, quoted
from tamis.project.imports.record_counts import RecordCount
from tamis.report.blocks import Block, ReportTable, to_json_safe
from tamis.results.base import TableResult
from tamis.results.tables import records_table


@dataclass(frozen=True, kw_only=True, repr=False)
class AddResult(TableResult):
    """What an import added, and what the project now holds."""

    project: str
    """The project's file."""
    added: int
    """The number of new documents."""
    copies: int
    """The number of new rows with the text or the paper of another row, whose label they share."""
    known: int
    """The number of rows that the project already had."""
    records: int
    """The number of rows that were read."""
    duplicates: int
    """How many of those made no new document."""
    sources: list[RecordCount]
    """The records and duplicates of each file that has been added so far."""
    added_labels: int
    """The number of labels for documents that had none."""
    changed_labels: int
    """The number of documents whose label was replaced by the file's."""
    documents: int
    """The number of documents in the project."""
    labelled: int
    """How many of them have a label."""
    text: list[str]
    """The project's text columns."""
    classes: list[str]
    """Its classes."""
    goal: str
    """Its goal."""

    @property
    def table(self) -> pl.DataFrame:
        """A row for each of `sources`, with `name`, `records` and `duplicates`."""
        return records_table(self.sources, {"name": str, "records": int, "duplicates": int})

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self._describe_changes()]
        if len(self.sources) > 1 or any(source.duplicates for source in self.sources):
            rows = [astuple(source) for source in self.sources]
            blocks.append(ReportTable(("source", "records", "duplicates"), rows))
        classes = f" Classes: {quoted(self.classes)}." if self.classes else ""
        return [
            *blocks,
            f"{self.project} has {counted(self.documents, 'document')}, {self.labelled:,} with a "
            f"label. Text: {quoted(self.text)}.{classes} Goal: {self.goal}.",
            f"Next: tamis label {shlex.quote(self.project)}",
        ]

    def _describe_changes(self) -> str:
        text = f"Added {counted(self.added, 'document')} and {counted(self.added_labels, 'label')}."
        if self.changed_labels:
            text += f" Changed {counted(self.changed_labels, 'label')} that the project had."
        if self.copies:
            copies = counted(self.copies, "more row")
            text += f" {copies} with the text or the paper of another will share its label."
        if self.known:
            text += f" Passed over {counted(self.known, 'row')} that the project had."
        return text

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `project`, `added` (documents), `copies` (new rows of a known text), `known` (rows
        that the project had), `records`, `duplicates`, `sources` (the `name`, `records` and
        `duplicates` of each file so far), `added_labels` (for documents that had none),
        `changed_labels`, `documents`, `labelled`, `text`, `classes`, `goal` and `notes`.
        """
        names = [field.name for field in fields(self) if field.name not in ("notes", "origin")]
        return to_json_safe({name: getattr(self, name) for name in (*names, "notes")})
