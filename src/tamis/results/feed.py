"""What the functions of `tamis.feed` return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from tamis.errors import plural, shorten
from tamis.feeds.source_status import describe_status, source_to_dict
from tamis.feeds.sources import Source
from tamis.report.blocks import Block, ReportTable, to_json_safe
from tamis.results.base import TableResult
from tamis.results.tables import records_table

# Fetching runs from cron, and should not pay for importing the model, nor listing for the client.
if TYPE_CHECKING:
    from tamis.evaluation.intervals import Interval
    from tamis.feeds.poll import PollResult
    from tamis.feeds.quality import Quality
    from tamis.feeds.ranker import TermWeight

_MAX_HIDDEN_SHOWN = 50
_MAX_NAME_LENGTH = 30
_MAX_CELL_LENGTH = 70
_SOURCE_SCHEMA = {
    "id": int,
    "title": str,
    "url": str,
    "items": int,
    "fetched": float,
    "error": str,
    "status": str,
}
_ITEM_SCHEMA = {
    **dict.fromkeys(("title", "url", "host", "author", "source", "published"), str),
    **{"score": float, "random": bool, "why": str, "id": int},
}


@dataclass(frozen=True, kw_only=True, repr=False)
class SourcesResult(TableResult):
    """The sources that a project follows."""

    sources: list[Source]
    """All of them, after any change."""
    summary: list[str]
    """Sentences on what was changed or saved. Without any, the sources are printed."""

    @property
    def table(self) -> pl.DataFrame:
        """A row for each source, with the keys that it has in JSON."""
        return pl.DataFrame(list(map(source_to_dict, self.sources)), _SOURCE_SCHEMA)

    def blocks(self) -> list[Block]:
        if self.summary:
            return [*self.summary]
        if not self.sources:
            return ["It follows nothing. Use tamis feed add."]
        rows = [
            (
                source.id,
                shorten(source.name, _MAX_NAME_LENGTH),
                shorten(source.display_address, _MAX_CELL_LENGTH),
                source.items,
                describe_status(source),
            )
            for source in self.sources
        ]
        return [ReportTable(("number", "source", "address", "items", "last fetch"), rows)]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `notes` and `sources`, each with `id`, `title`, `url`, `items`, `fetched`, `error`
        and `status`.
        """
        return {"sources": list(map(source_to_dict, self.sources)), "notes": self.notes}


@dataclass(frozen=True, kw_only=True, repr=False)
class FetchResult(TableResult):
    """What a fetch brought."""

    polled: list[PollResult]
    """For each source, the `source` itself and its number of `new` items."""
    pages: int | None
    """How many items got the text of their page, if pages were asked for."""

    @property
    def new(self) -> int:
        """The number of new items."""
        return sum(poll.new for poll in self.polled)

    @property
    def sources(self) -> list[Source]:
        """The sources that were polled."""
        return [poll.source for poll in self.polled]

    @property
    def failed(self) -> int:
        """The number of sources that could not be read."""
        return sum(poll.source.error is not None for poll in self.polled)

    @property
    def table(self) -> pl.DataFrame:
        """A row for each source, with the keys that it has in JSON."""
        return pl.DataFrame(self._sources(), _SOURCE_SCHEMA | {"new": int})

    def _sources(self) -> list[dict[str, Any]]:
        return [source_to_dict(poll.source) | {"new": poll.new} for poll in self.polled]

    def blocks(self) -> list[Block]:
        succeeded = len(self.polled) - self.failed
        text = f"{plural(self.new, 'new item')} from {plural(succeeded, 'source')}."
        if self.failed:
            text += f" {plural(self.failed, 'source')} failed."
        if self.pages is not None:
            text += f" Read {plural(self.pages, 'page')}."
        return [text]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `new`, `failed`, `pages`, `notes` and `sources`. Each source has `id`, `title`,
        `url`, `items`, `fetched`, `error`, `status` and its own `new`.
        """
        counts = {"new": self.new, "failed": self.failed, "pages": self.pages}
        return counts | {"sources": self._sources(), "notes": self.notes}


@dataclass(frozen=True, kw_only=True, repr=False)
class QueueResult(TableResult):
    """The unread items that are worth reading."""

    items: list[dict[str, Any]]
    """The items, the best first, each with the keys that it has in JSON."""
    unread: int
    """The number of unread items that they were chosen from."""
    hidden: int
    """The number of unread items that rules block."""
    basis: str
    """What the order goes by: "model", "description" or "date"."""
    output: str | None
    """Where the items were saved."""

    @property
    def table(self) -> pl.DataFrame:
        """A row for each item."""
        return pl.DataFrame(self.items, _ITEM_SCHEMA)

    def blocks(self) -> list[Block]:
        summary = f"{len(self.items):,} of {plural(self.unread, 'unread item')}."
        if self.hidden:
            summary += f" Rules hid {self.hidden:,}."
        if self.output:
            return [f"{summary} Saved {self.output}."]
        width = len(str(len(self.items)))
        indent = " " * (width + len(". "))
        lines = []
        for rank, item in enumerate(self.items, 1):
            lines.append(f"{rank:{width}}. {item['title']}")
            lines += [indent + line for line in (item["url"], item["why"]) if line]
        return [*lines, summary]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `items`, `unread`, `hidden`, `basis`, `output` and `notes`. Each item has `id`,
        `title`, `url`, `score`, `why` and `random`, among others.
        """
        names = "items", "unread", "hidden", "basis", "output", "notes"
        return to_json_safe({name: getattr(self, name) for name in names})


@dataclass(frozen=True, kw_only=True, repr=False)
class RulesResult(TableResult):
    """A project's rules, and what they hide."""

    rules: list[dict[str, Any]]
    """Each rule's `id`, `action`, `kind`, `value` and `text`, and the unread `items` it decides."""
    hidden: list[dict[str, Any]]
    """The unread items that are blocked, the newest first, each with its `rule`."""

    @property
    def table(self) -> pl.DataFrame:
        """A row for each rule."""
        texts = dict.fromkeys(("action", "kind", "value", "text"), str)
        return pl.DataFrame(self.rules, {"id": int, **texts, "items": int})

    def blocks(self) -> list[Block]:
        if not self.rules:
            return ["There are no rules. Add one with --block-host, --show-author or the like."]
        rules = [(rule["id"], rule["text"], rule["items"]) for rule in self.rules]
        blocks: list[Block] = [ReportTable(("number", "rule", "unread items"), rules)]
        hidden = [
            (item["rule"], shorten(item["title"], _MAX_CELL_LENGTH), item["url"])
            for item in self.hidden[:_MAX_HIDDEN_SHOWN]
        ]
        if hidden:
            blocks.append(ReportTable(("rule", "hid", "link"), hidden))
        if len(self.hidden) > len(hidden):
            blocks.append(f"--json lists {len(self.hidden) - len(hidden):,} more.")
        return blocks

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `rules`, the `hidden` items and `notes`.
        """
        return to_json_safe({"rules": self.rules, "hidden": self.hidden, "notes": self.notes})


@dataclass(frozen=True, kw_only=True, repr=False)
class QualityResult(TableResult):
    """How well the queue ranks, and what its model has learnt."""

    weights: dict[str, dict[str, list[TermWeight]]]
    """For words, hosts, authors and sources: the strongest "for" an item, and "against" it."""

    quality: Quality

    @property
    def rows(self) -> int:
        """The number of labels that were scored."""
        return self.quality.rows

    @property
    def basis(self) -> str | None:
        """Which labels those were: "random picks" or "marked items". None if they are too few."""
        return self.quality.basis

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve, with each label scored by a model of earlier ones."""
        return self.quality.auc

    @property
    def auc_interval(self) -> Interval | None:
        """The 95% interval of the AUC."""
        return self.quality.auc_interval

    @property
    def budget(self) -> float:
        """The share of the items that the queue shows."""
        return self.quality.budget

    @property
    def caught(self) -> float | None:
        """The share of liked items that are within the budget. Only random picks can show it."""
        return self.quality.caught

    @property
    def caught_interval(self) -> Interval | None:
        """The 95% interval of that share."""
        return self.quality.caught_interval

    @property
    def table(self) -> pl.DataFrame:
        """A row for each of `weights`, with `kind`, `name` and `weight`."""
        terms = [
            term for sides in self.weights.values() for side in sides.values() for term in side
        ]
        return records_table(terms, {"kind": str, "name": str, "weight": float})

    def blocks(self) -> list[Block]:
        rows = [
            (kind, side, ", ".join(term.name for term in terms))
            for kind, sides in self.weights.items()
            for side, terms in sides.items()
            if terms
        ]
        tables = [ReportTable(("", "", "most weight"), rows)] if rows else []
        return [*self.quality.describe(), *tables]

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `rows`, `basis`, `auc`, `auc_interval`, `budget`, `caught`, `caught_interval`,
        `weights` and `notes`.
        """
        return to_json_safe(vars(self.quality) | {"weights": self.weights, "notes": self.notes})
