"""`tamis.feed.queue`, `rules` and `quality`: what to read, and how well it is chosen."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tamis.api.following import open_followed, spare_sources
from tamis.data.files import AnyPath, atomic_write, check_output, uncompressed_name
from tamis.data.writer import OUTPUT_SUFFIXES, write_table
from tamis.errors import TamisError, counted, shortened
from tamis.feeds.atom import as_atom
from tamis.feeds.quality import Quality, measure_quality, top_terms
from tamis.feeds.queue import QueueState, RankedQueue, load_candidates, rank_queue
from tamis.feeds.ranker import FeedRanker, TermWeight
from tamis.feeds.rules import Rule, add_rule, match_rules, read_rules, remove_rule
from tamis.feeds.sources import read_sources
from tamis.options.values import listed, number, parsed, whole
from tamis.progress import Progress, no_progress
from tamis.project.annotations import AnnotationLog
from tamis.project.classes import require_class
from tamis.project.settings import RANKING, RULE_ACTIONS, RULE_KINDS, checked
from tamis.report.blocks import Block, ReportTable, to_json_safe
from tamis.report.result import Result

_Views = list[dict[str, Any]]
_ATOM = (".atom", ".xml")
_HIDDEN_SHOWN = 50
_COLUMNS = {
    **dict.fromkeys(("title", "url", "host", "author", "source", "published"), pl.String),
    **{"score": pl.Float64, "random": pl.Boolean, "why": pl.String, "id": pl.Int64},
}


@dataclass(frozen=True, repr=False)
class Queue(Result):
    items: list[dict[str, Any]]
    """The best first, each with `title`, `url`, `score` and `why`."""
    unread: int
    hidden: int
    basis: str
    output: str | None
    notes: list[str]

    def blocks(self) -> list[Block]:
        hidden = f" Rules hid {self.hidden:,}." if self.hidden else ""
        summary = f"{len(self.items):,} of {counted(self.unread, 'unread item')}.{hidden}"
        if self.output:
            return [f"{summary} Saved {self.output}."]
        lines, width = [], len(str(len(self.items)))
        for place, item in enumerate(self.items, 1):
            lines.append(f"{place:{width}}. {item['title']}")
            lines += [" " * (width + 2) + line for line in (item["url"], item["why"]) if line]
        return [*lines, summary]


@dataclass(frozen=True, repr=False)
class Rules(Result):
    rules: list[dict[str, Any]]
    hidden: list[dict[str, Any]]
    """The unread items that they block, the newest first, each with its `rule`."""
    notes: list[str]

    def blocks(self) -> list[Block]:
        if not self.rules:
            return ["There are no rules. Add one with --block-host, --show-author or the like."]
        rules = [(one["id"], one["text"], one["items"]) for one in self.rules]
        hidden = [
            (o["rule"], shortened(o["title"], 70), o["url"]) for o in self.hidden[:_HIDDEN_SHOWN]
        ]
        blocks: list[Block] = [ReportTable(("number", "rule", "unread items"), rules)]
        if hidden:
            blocks.append(ReportTable(("rule", "hid", "link"), hidden))
        if more := len(self.hidden) - len(hidden):
            blocks.append(f"--json lists {more:,} more.")
        return blocks


@dataclass(frozen=True, repr=False)
class FeedQuality(Result):
    quality: Quality
    weights: dict[str, dict[str, list[TermWeight]]]
    """For words, hosts, authors and sources, those "for" and "against"."""
    notes: list[str]

    def blocks(self) -> list[Block]:
        rows = [
            (kind, side, ", ".join(one.name for one in some))
            for kind, sides in self.weights.items()
            for side, some in sides.items()
            if some
        ]
        grids = [ReportTable(("", "", "most weight"), rows)] if rows else []
        return [*self.quality.describe(), *grids]

    def to_dict(self) -> dict[str, Any]:
        return to_json_safe(vars(self.quality) | {"weights": self.weights, "notes": self.notes})


def queue(
    project: AnyPath,
    output: AnyPath | None = None,
    *,
    raw: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> Queue:
    """The unread items that are worth reading. `output` is an Atom feed or a table to write.

    `options`, such as `top`, `days` and `description`, hold for this call alone.
    """
    name = uncompressed_name(str(output))
    if output is not None:
        if not (str(output).lower().endswith(_ATOM) or name.endswith(OUTPUT_SUFFIXES)):
            raise TamisError(f"End {output} in .atom or .xml for a feed, or in .csv for a table.")
        check_output(output, [project])
        with open_followed(project) as opened:
            spare_sources(output, read_sources(opened))
    ranked = _ranked(project, progress, **options)
    items = ranked.items(ranked.queue)
    if output is not None and name.endswith(_ATOM):
        with atomic_write(output) as file:
            file.write(as_atom(Path(project).name, items))
    elif output is not None:
        write_table([pl.DataFrame(items, _COLUMNS)], output, raw=raw)
    saved = None if output is None else str(output)
    return Queue(items, ranked.unread, ranked.hidden.size, ranked.basis, saved, ranked.describe())


def rules(project: AnyPath, *, remove: Any = (), **new: Any) -> Rules:
    """List the rules and what they hide, after adding those given, such as `block_host="x.org"`."""
    known = {f"{action}_{kind}": (action, kind) for action in RULE_ACTIONS for kind in RULE_KINDS}
    for name in new.keys() - known.keys():
        raise TamisError(f'There is no rule "{name}". Choose from {", ".join(known)}.')
    with open_followed(project) as opened:
        with opened.write_transaction():
            for one in listed(remove):
                remove_rule(opened, parsed("remove", one, whole(1, 2**62)))
            for name, values in new.items():
                for value in listed(values):
                    add_rule(opened, *known[name], value)
        with opened.read_transaction():
            annotation_log, every = AnnotationLog(opened), read_rules(opened)
            candidates = load_candidates(opened, annotation_log, annotation_log.settings)
    unread = candidates.unread(annotation_log.is_judged, annotation_log.settings)
    return Rules(*rules_at_work(every, candidates.items.filter(unread)), [])


def quality(project: AnyPath, *, progress: Progress = no_progress, **options: Any) -> FeedQuality:
    """How well the queue ranks, measured forward in time, and what its model has learnt."""
    ranked = _ranked(project, progress, **options)
    return FeedQuality(
        measure_quality(ranked), top_terms(ranked), list(ranked.ranker.feature_matrix.notes)
    )


def rules_at_work(every: list[Rule], unread: pl.DataFrame) -> tuple[_Views, _Views]:
    """Each rule with the number of items that it decides, and the items that are hidden."""
    deciders = match_rules(every, unread)
    views = [
        vars(rule) | {"text": str(rule), "items": int((deciders == at).sum())}
        for at, rule in enumerate(every)
    ]
    blocked = [rule.id if rule.action == "block" else None for rule in every]
    hiding = pl.Series("rule", [*blocked, None], pl.Int64).gather(deciders)
    hidden = unread.select("title", "url", "author", hiding).drop_nulls("rule").reverse()
    return views, hidden.to_dicts()


def _ranked(
    project: AnyPath,
    progress: Progress,
    days: float | None = None,
    positive: object = None,
    threads: int | None = None,
    **options: Any,
) -> RankedQueue:
    changes, days = checked(options, RANKING), parsed("days", days, number(0, 100_000))
    progress("Ranking", None)
    with open_followed(project) as opened, opened.read_transaction():
        annotation_log = AnnotationLog(opened)
        if positive is not None:
            changes["positive"] = require_class(opened, str(positive))
        settings = replace(annotation_log.settings, **changes)
        standing = QueueState.of(opened, annotation_log, settings)
        candidates = load_candidates(opened, annotation_log, settings, days)
    return rank_queue(candidates, FeedRanker(candidates, settings, threads), standing)
