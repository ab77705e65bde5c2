"""How well the queue ranks, measured forward in time: each label by a model of earlier ones."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tamis.evaluation.intervals import Interval, auc_interval, wilson_interval
from tamis.evaluation.ranking_metrics import recall_at_share, roc_auc
from tamis.feeds.queue import RankedQueue, budget_of
from tamis.feeds.ranker import MIN_LABELS_PER_CLASS, TermWeight
from tamis.native.arrays import Bools, Float64s

_FOLDS, _FEWEST_SCORED, _LISTED = 10, 30, 12


@dataclass(frozen=True)
class Quality:
    rows: int = 0
    """The labels that were scored."""
    basis: str | None = None
    """"random picks", or "marked items" while those are too few. None if nothing can be said."""
    auc: float | None = None
    auc_interval: Interval | None = None
    budget: float = 0.0
    """As a share of the items."""
    caught: float | None = None
    """The share of liked items within the budget. Only random picks can show it."""
    caught_interval: Interval | None = None

    def describe(self) -> list[str]:
        if self.auc is None or self.auc_interval is None:
            return [
                f"Quality is unknown. It takes {_FEWEST_SCORED} marks, with "
                f"{MIN_LABELS_PER_CLASS} of "
                "each kind, after the first ones that the model learnt from."
            ]
        low, high = self.auc_interval
        scored = self.basis if self.caught is None else "random picks or imported labels"
        lines = [
            f"AUC {self.auc:.3f} ({low:.3f} to {high:.3f}) on {self.rows:,} {scored}, each "
            "scored by a model of earlier marks. Chance gives 0.5."
        ]
        if self.caught is None or self.caught_interval is None:
            return [
                *lines,
                "The queue chose those items, so the figure is rough, and what it misses is "
                "unknown. Mark the random picks to find out.",
            ]
        low, high = self.caught_interval
        caught = f"{self.caught:.0%} of what you like ({low:.0%} to {high:.0%})"
        return [*lines, f"The top {self.budget:.0%} of items holds {caught}."]


def measure_quality(ranked: RankedQueue) -> Quality:
    standing, unread = ranked.standing, max(ranked.unread, 1)
    budget = min(budget_of(standing.settings.top, unread) / unread, 1)
    if standing.settings.top.endswith("%"):
        budget = float(standing.settings.top[:-1]) / 100
    scores = _forward_scores(ranked)
    for basis, among in (("random picks", standing.sampled), ("marked items", True)):
        scored = np.isfinite(scores) & among
        some, liked = scores[scored], standing.liked[scored]
        if liked.size >= _FEWEST_SCORED and _has_both(liked):
            area, likes = roc_auc(some, liked), int(liked.sum())
            share = recall_at_share(some, liked, budget) if basis == "random picks" else None
            ends = auc_interval(area, likes, liked.size - likes)
            reach = None if share is None else wilson_interval(share, likes)
            return Quality(liked.size, basis, area, ends, budget, share, reach)
    return Quality(budget=budget)


def top_terms(ranked: RankedQueue) -> dict[str, dict[str, list[TermWeight]]]:
    """For words, hosts and each category, those that speak most for an item and against it."""
    if ranked.weights is None:
        return {}
    rows = ranked.candidates.documents.searchsorted(ranked.standing.labelled)
    weights, found = ranked.ranker.weights_of(ranked.weights, rows), {}
    for kind in sorted({one.kind for one in weights}, key=lambda k: (k != "word", k != "host", k)):
        alike = [one for one in weights if one.kind == kind]
        sides = [o for o in alike if o.weight > 0], [o for o in reversed(alike) if o.weight < 0]
        found[kind] = {"for": sides[0][:_LISTED], "against": sides[1][:_LISTED]}
    return found


def _forward_scores(ranked: RankedQueue) -> Float64s:
    """NaN for the first labels. Each model's scores are put on one scale, over the rows that it did
    not see, so that they can be pooled."""
    ranker, liked = ranked.ranker, ranked.standing.liked
    rows = ranked.candidates.documents.searchsorted(ranked.standing.labelled)
    scores, everything = np.full(rows.size, np.nan), np.arange(ranked.candidates.documents.size)
    for start, stop in pairwise(np.linspace(0, rows.size, _FOLDS + 1).astype(int)):
        if _has_both(liked[:start]) and stop > start:
            found = ranker.scores(ranker.learn(rows[:start], liked[:start]), everything)
            unseen = np.delete(found, rows[:start])
            scores[start:stop] = (found[rows[start:stop]] - unseen.mean()) / (unseen.std() or 1)
    return scores


def _has_both(liked: Bools) -> bool:
    return bool(min(liked.sum(), (~liked).sum()) >= MIN_LABELS_PER_CLASS)
