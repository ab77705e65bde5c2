"""When to stop looking for relevant documents.

The test is that of Callaghan and Müller-Hansen 2020, "Statistical stopping criteria for automated
screening in systematic reviews". Each run of latest draws is taken as a random sample of what was
unread when it began. If a run holds too few relevant documents for that many to be left, they are
not. Draws that a model ranks best hold more than random ones would, which makes the test cautious.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tamis.native.arrays import Array, Bools, Int64s
from tamis.native.kernels import kernel
from tamis.project.annotations import AnnotationLog


@dataclass(frozen=True)
class ScreeningEvidence:
    draws: int
    """The documents that were ranked or drawn at random, since the pile last grew."""
    hits: Int64s
    """The places, among those, of the relevant ones."""
    found: int
    """All relevant documents of the pile, however they were found."""
    unread: int
    skipped: int = 0
    """They are never drawn again, so the draws say nothing of them. All count as missed."""

    def reaches(self, recall: float, confidence: float) -> bool:
        # The fewest missed documents with which recall would be under the target.
        too_many = math.floor(self.found / recall - self.found + 1e-9) + 1
        return self._rules_out(too_many - self.skipped, confidence)

    def max_missed(self, confidence: float) -> int:
        counts = range(1, self.unread + 1)
        return self.skipped + bisect_left(
            counts, True, key=lambda n: self._rules_out(n, confidence)
        )

    def recall(self, confidence: float) -> float:
        """The recall that can be claimed."""
        missed = self.max_missed(confidence)
        return self.found / (self.found + missed) if missed else 1.0

    def estimate_draws_left(self, recall: float, confidence: float) -> tuple[int, int]:
        """Draws until the test is met: if none of them is relevant, and as is likely."""
        return tuple(  # type: ignore[return-value]
            bisect_left(
                range(self.unread),
                True,
                key=lambda more: self._after(more, coming).reaches(recall, confidence),
            )
            for coming in (self.hits[:0], self._coming)
        )

    @cached_property
    def _coming(self) -> Int64s:
        """Where more hits are likely, if each doubling of the draws finds half as many."""
        recent = np.count_nonzero(self.hits >= self.draws / 2)
        places = self.draws / (1 - np.arange(1, recent) / recent) if recent else self.hits[:0]
        return np.asarray(places, np.int64)

    def _after(self, more: int, coming: Int64s) -> "ScreeningEvidence":
        hits = np.append(self.hits, coming[coming < self.draws + more])
        found = self.found + hits.size - self.hits.size
        return ScreeningEvidence(self.draws + more, hits, found, self.unread - more)

    def _rules_out(self, missed: int, confidence: float) -> bool:
        """Whether this many of the unread, or more, are too unlikely to be relevant."""
        if not 0 < missed <= self.unread:
            return missed > 0
        return _least_chance(self.hits, self.draws, self.unread, missed) < 1 - confidence


def collect_evidence(annotation_log: AnnotationLog) -> ScreeningEvidence:
    """Documents that were searched for, given in advance or chosen to teach are not draws."""
    draws = (annotation_log.drawn > annotation_log.grown_after).nonzero()[0]
    hits = annotation_log.relevant[draws[annotation_log.drawn[draws].argsort()]].nonzero()[0]
    found, read = (
        int(marks[annotation_log.random_order].sum())
        for marks in (annotation_log.relevant, annotation_log.is_judged)
    )
    return ScreeningEvidence(
        draws.size,
        hits,
        found,
        annotation_log.random_order.size - read,
        len(annotation_log.skipped),
    )


def find_stopping_point(
    relevant: Bools, given: int, size: int, recall: float, confidence: float
) -> int:
    """How many of a pile's documents have been read, in this order, when the test is first met.

    The first `given` are not draws. If the test is never met, the answer is `size`.
    """
    hits: Array = relevant[given:].nonzero()[0]
    evidence, found = ScreeningEvidence(0, hits, 0, size), relevant.cumsum().tolist()
    for read in range(given + 1, relevant.size + 1):
        count = found[read - 1]
        known = hits[: hits.size - found[-1] + count]
        evidence = replace(
            evidence, draws=read - given, hits=known, found=count, unread=size - read
        )
        if evidence.reaches(recall, confidence):
            return read
    return size


@kernel
def _least_chance(hits: Int64s, draws: int, unread: int, missed: int) -> float:
    """Over runs of latest draws, the least chance of no more hits than the run has, were `missed`
    of the `unread` relevant. It is exact below a half.

    For a number of hits the longest run tells most, so only those that start after a hit are tried.
    """
    least = 1.0
    for seen in range(hits.size + 1):
        run = draws if seen == hits.size else draws - 1 - hits[hits.size - 1 - seen]
        urn, relevant = unread + run, missed + seen
        if seen * urn >= run * relevant:
            continue
        # The hypergeometric chance of exactly `seen`, and then of each smaller number.
        term = math.exp(
            math.lgamma(relevant + 1) - math.lgamma(seen + 1) - math.lgamma(missed + 1)
            + math.lgamma(urn - relevant + 1) - math.lgamma(run - seen + 1)
            - math.lgamma(unread - missed + 1)
            - math.lgamma(urn + 1) + math.lgamma(run + 1) + math.lgamma(unread + 1)
        )  # fmt: skip
        chance = term
        for count in range(seen, 0, -1):
            term *= (
                count
                * (urn - relevant - run + count)
                / ((relevant - count + 1) * (run - count + 1))
            )
            chance += term
            if term < 1e-12 * chance or chance > least:
                break
        least = min(least, chance)
    return least
