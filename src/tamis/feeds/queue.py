"""The reading queue: rules first, then the best unread items within a budget, and random picks."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tamis.errors import counted
from tamis.feeds.candidates import MOST_LABELS, Candidates, candidate_ids, read_candidates
from tamis.feeds.configuration import liked_class
from tamis.feeds.ranker import MIN_LABELS_PER_CLASS, FeedRanker, TermWeight
from tamis.feeds.rules import Rule, match_rules, read_rules
from tamis.native.arrays import Bools, Float32s, Int64s
from tamis.project.annotations import AnnotationLog
from tamis.project.settings import Settings
from tamis.project.store import Project

_REASONS = 4
_BY = {"word": '"{}"', "host": "at {}", "author": "by {}", "source": "from {}"}


@dataclass(frozen=True)
class QueueState:
    """A project's labels and rules at one moment, apart from its ledger."""

    settings: Settings
    rules: list[Rule]
    is_judged: Bools
    lots: Any
    labelled: Int64s
    """In the order in which they were labelled."""
    liked: Bools
    sampled: Bools
    """Whether the model had no say in their being shown."""

    @classmethod
    def of(
        cls, project: Project, annotation_log: AnnotationLog, settings: Settings
    ) -> "QueueState":
        good = liked_class(annotation_log.class_names, settings.positive)
        live, labels = annotation_log.live, annotation_log.labels
        order = sorted(labels, key=lambda document: live[document][0].id or 0)[-MOST_LABELS:]
        sample = set(annotation_log.unswayed())
        marks = [good in labels[n] for n in order], [n in sample for n in order]
        state = (
            read_rules(project),
            annotation_log.is_judged.copy(),
            annotation_log.lots,
            np.array(order, np.int64),
        )
        return cls(settings, *state, *(np.array(one, bool) for one in marks))

    @property
    def enough(self) -> bool:
        return bool(min(self.liked.sum(), (~self.liked).sum()) >= MIN_LABELS_PER_CLASS)


@dataclass(frozen=True)
class RankedQueue:
    """Its arrays hold rows of the shelf."""

    candidates: Candidates
    ranker: FeedRanker
    standing: QueueState
    basis: str
    """What the order comes from: model, description or date."""
    weights: Float32s | None
    scores: Float32s
    """One for each row of the shelf."""
    deciders: Int64s
    queue: Int64s
    """What rules always show, and then the rest, the best first."""
    picks: Int64s
    hidden: Int64s
    unread: int

    def items(self, rows: Int64s) -> list[dict[str, Any]]:
        picked, ids = np.isin(rows, self.picks).tolist(), self.candidates.documents[rows].tolist()
        reasons: list[list[TermWeight]] = [[]] * rows.size
        if self.weights is not None:
            reasons = self.ranker.reasons(self.weights, rows, _REASONS)
        items = self.candidates.items[rows].to_dicts()
        for at, (item, row) in enumerate(zip(items, rows.tolist(), strict=True)):
            why = self._why(row, picked[at], reasons[at])
            item |= {"url": item["url"] or None, "score": float(self.scores[row])}
            item |= {"id": ids[at], "random": picked[at], "why": why}
        return items

    def mixed(self) -> Int64s:
        """The queue with its picks at even steps. At the end of it, few would ever be marked."""
        rest = self.queue[~np.isin(self.queue, self.picks)]
        steps = (np.arange(self.picks.size) + 0.5) * rest.size / max(self.picks.size, 1)
        return np.insert(rest, steps.astype(np.int64), self.picks)

    def describe(self) -> list[str]:
        """What a reader should know about the order."""
        notes, liked = list(self.ranker.feature_matrix.notes), self.standing.liked
        if self.basis != "model":
            order = "your description" if self.basis == "description" else "date"
            notes.append(
                f"There are too few labels to learn from, so the order is by {order}. It takes "
                f"{MIN_LABELS_PER_CLASS} likes and {MIN_LABELS_PER_CLASS} dislikes, and there are "
                f"{liked.sum():,} and {(~liked).sum():,}."
            )
        first = self.standing.settings.read_before
        if older := int((~self.standing.is_judged[first : self.candidates.first]).sum()):
            notes.append(f"Left out {counted(older, 'older item')}.")
        return notes

    def _why(self, row: int, picked: bool, reasons: list[TermWeight]) -> str:
        if self.deciders[row] >= 0:
            return f"Your rule: {self.standing.rules[self.deciders[row]]}."
        if picked:
            return "A random pick. These measure the ranking, and let new interests in."
        if self.weights is None:
            return "Like your description." if self.scores[row] > 0 else "Among the newest."
        parts = [
            _BY.get(one.kind, f"{one.kind} {{}}").replace("{}", one.name, 1) for one in reasons
        ]
        return f"In its favour: {', '.join(parts)}." if parts else "Little speaks against it."


def load_candidates(
    project: Project, annotation_log: AnnotationLog, settings: Settings, days: float | None = None
) -> Candidates:
    return read_candidates(project, settings, *candidate_ids(project, annotation_log, days))


def rank_queue(candidates: Candidates, ranker: FeedRanker, standing: QueueState) -> RankedQueue:
    settings = standing.settings
    documents = candidates.documents
    everything = np.arange(candidates.documents.size)
    weights, scores, basis = None, np.zeros(documents.size, np.float32), "date"
    if standing.enough:
        weights = ranker.learn(documents.searchsorted(standing.labelled), standing.liked)
        scores, basis = ranker.scores(weights, everything), "model"
    if settings.description and documents.size:
        likeness = ranker.feature_matrix.likeness(settings.description)
        # It fades as likes take over.
        scores = scores + likeness / np.float32(1 + standing.enough * standing.liked.sum())
        basis = "description" if basis == "date" and likeness.any() else basis
    deciders = match_rules(standing.rules, candidates.items)
    shows = np.array([rule.action == "show" for rule in standing.rules] + [False])[deciders]
    unread = candidates.unread(standing.is_judged, settings)
    dates = candidates.items["published"].rank("dense").to_numpy().astype(np.int64)
    order = np.lexsort((-everything, -dates, -scores))
    order = order[unread[order]]
    free = order[deciders[order] < 0]
    count = min(budget_of(settings.top, free.size), free.size)
    # A pick owes nothing to its score, so it may well be one that would have been shown anyway.
    drawn = int(count * settings.share_at_random + 0.5) if basis == "model" else 0
    picks = free[np.argsort(standing.lots[documents[free]], kind="stable")[:drawn]]
    chosen = np.isin(free, picks)
    chosen[(~chosen).nonzero()[0][: count - drawn]] = True
    queue = np.append(order[shows[order]], free[chosen])
    hidden = order[(deciders[order] >= 0) & ~shows[order]]
    found = basis, weights, scores, deciders, queue, picks, hidden, order.size
    return RankedQueue(candidates, ranker, standing, *found)


def budget_of(top: str, unread: int) -> int:
    return math.ceil(float(top[:-1]) * unread / 100 - 1e-9) if top.endswith("%") else int(top)
