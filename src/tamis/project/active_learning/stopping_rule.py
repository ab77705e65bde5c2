"""The stopping rule: when enough relevant documents have been found to claim a target recall.

This is the hypergeometric test of Callaghan and Müller-Hansen 2020, "Statistical stopping criteria
for automated screening in systematic reviews". Each run of the most recent draws is treated as a
random sample of the documents that were unread when it began. If a run holds too few relevant
documents, the hypothesis that recall is under the target is rejected. A model's top documents are
relevant more often than random ones, which makes the test conservative.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tamis.native.arrays import Array, Bools, Int64s
from tamis.native.kernels import kernel
from tamis.project.annotations import AnnotationLog

_ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ScreeningEvidence:
    """The counts on which the stopping rule decides."""

    draws: int
    """How many documents came from relevance sampling or at random, since the pool last grew."""
    hits: Int64s
    """The positions of the relevant documents among those draws."""
    found: int
    """The number of relevant documents known in the pool, however they were found."""
    unread: int
    skipped: int = 0
    """Skipped documents are never drawn again, so they all count as missed."""
    bulk_excluded: int = 0
    """Documents that were labelled irrelevant in bulk. They count as missed, like skipped ones."""
    bulk_included: int = 0
    """Those labelled relevant in bulk. They are not `found`, and stay in the test's population."""
    removed: int = 0
    """The number of documents that were removed from the pool after the first draw."""
    conflicts: int = 0
    """The number of documents whose annotators disagree."""
    second_opinions: int = 0
    """The number of documents that still need a second person's label."""

    def allows_stopping(self, recall: float, confidence: float) -> bool:
        """Return whether the work is done: the recall can be claimed, and no label is open."""
        if self.conflicts or self.second_opinions or not self.found:
            return False
        return self.reaches(recall, confidence)

    def reaches(self, recall: float, confidence: float) -> bool:
        """Return whether this `recall` can be claimed with this `confidence`."""
        # The fewest missed documents that would put recall under the target.
        too_many = math.floor(self.found / recall - self.found + _ROUNDING_TOLERANCE) + 1
        return self._rejects(too_many - self.skipped - self.bulk_excluded, confidence)

    def max_missed(self, confidence: float) -> int:
        """Return the upper confidence bound on the number of relevant documents not yet found."""
        counts = range(1, self.unread + 1)
        among_unread = bisect_left(counts, True, key=lambda count: self._rejects(count, confidence))
        return self.skipped + self.bulk_excluded + among_unread

    def recall(self, confidence: float) -> float | None:
        """Return the lower confidence bound on recall, or None if nothing has been found."""
        if not self.found:
            return None
        return self.found / (self.found + self.max_missed(confidence))

    def estimate_draws_left(self, recall: float, confidence: float) -> tuple[int, int]:
        """Return how many more draws the rule needs: if none is relevant, and as is likely."""

        def draws_needed(future_hits: Int64s) -> int:
            def is_enough(extra_draws: int) -> bool:
                return self._extend(extra_draws, future_hits).reaches(recall, confidence)

            return bisect_left(range(self.unread), True, key=is_enough)

        return draws_needed(self.hits[:0]), draws_needed(self._expected_hits)

    @cached_property
    def _expected_hits(self) -> Int64s:
        """The positions of future hits, if each doubling of the draws finds half as many."""
        recent = np.count_nonzero(self.hits >= self.draws / 2)
        if not recent:
            return np.empty(0, np.int64)
        return np.asarray(self.draws / (1 - np.arange(1, recent) / recent), np.int64)

    def _extend(self, extra_draws: int, future_hits: Int64s) -> ScreeningEvidence:
        """Return the evidence as it would be after more draws."""
        draws = self.draws + extra_draws
        new_hits = future_hits[future_hits < draws]
        hits = np.append(self.hits, new_hits)
        found = self.found + new_hits.size
        unread = self.unread - extra_draws
        return ScreeningEvidence(
            draws, hits, found, unread, bulk_included=self.bulk_included, removed=self.removed
        )

    def _rejects(self, missed: int, confidence: float) -> bool:
        """Return whether the test rejects that `missed` or more unread documents are relevant."""
        if not 0 < missed <= self.unread:
            return missed > 0
        # Earlier draws were a smaller share of the pool than they are of what is left of it.
        population = self.unread + self.bulk_included + self.removed
        # No p-value is below the chance that all draws avoid the missed documents. Early in a
        # screening that settles it, so that a label need not wait for the kernel to compile.
        chance_per_document = 1 - self.draws / (population + self.draws - missed + 1)
        if chance_per_document**missed > 1 - confidence + _ROUNDING_TOLERANCE:
            return False
        return _min_p_value(self.hits, self.draws, population, missed) < 1 - confidence


def collect_evidence(log: AnnotationLog) -> ScreeningEvidence:
    """Gather the stopping rule's counts from a project.

    Documents that were searched for, known in advance or selected by uncertainty are not draws.
    Nobody need have read a document that was labelled in bulk, so such a label can only weaken
    the evidence.
    """
    drawn = (log.draw_ids > log.pool_grew_after).nonzero()[0]
    drawn = drawn[log.draw_ids[drawn].argsort()]
    # This runs after every label, and masks are far quicker than indexing in the random order.
    in_pool = np.isfinite(log.random_keys)
    is_relevant = log.is_relevant & in_pool
    is_bulk = log.is_bulk_labelled & in_pool
    return ScreeningEvidence(
        draws=drawn.size,
        # A draw whose label was changed in bulk is relevant by one of its two labels.
        hits=(log.is_relevant | log.is_bulk_labelled)[drawn].nonzero()[0],
        found=int(np.count_nonzero(is_relevant & ~is_bulk)),
        unread=int(np.count_nonzero(in_pool & ~log.is_judged)),
        skipped=len(log.skipped),
        bulk_excluded=int(np.count_nonzero(is_bulk & ~is_relevant)),
        bulk_included=int(np.count_nonzero(is_bulk & is_relevant)),
        removed=int((log.removed_after >= log.draw_ids[drawn[0]]).sum()) if drawn.size else 0,
        conflicts=len(log.conflicts),
        second_opinions=len(log.needs_second_label),
    )


def find_stopping_point(
    is_relevant: Bools, seed_count: int, pool_size: int, recall: float, confidence: float
) -> int:
    """Return how many documents have been read when the rule is first met, or else `pool_size`.

    `is_relevant` is in the order of reading. Its first `seed_count` documents are not draws.
    """
    hits: Array = is_relevant[seed_count:].nonzero()[0]
    found_so_far = is_relevant.cumsum().tolist()
    evidence = ScreeningEvidence(0, hits, 0, pool_size)
    for read in range(seed_count + 1, is_relevant.size + 1):
        found = found_so_far[read - 1]
        later_hits = found_so_far[-1] - found
        evidence = replace(
            evidence,
            draws=read - seed_count,
            hits=hits[: hits.size - later_hits],
            found=found,
            unread=pool_size - read,
        )
        if evidence.reaches(recall, confidence):
            return read
    return pool_size


@kernel
def _min_p_value(hits: Int64s, draws: int, unread: int, missed: int) -> float:
    """Return the smallest p-value, over runs of the most recent draws, that `missed` are left.

    A run's p-value is the hypergeometric probability of at most its number of hits, if `missed`
    of the `unread` documents are relevant. The result is exact below one half. `hits` is 1-D and
    ascending. For each number of hits the longest run is the strongest, so only runs that start
    just after a hit are tried.
    """
    min_p = 1.0
    for run_hits in range(hits.size + 1):
        run = draws if run_hits == hits.size else draws - 1 - hits[hits.size - 1 - run_hits]
        population = unread + run
        relevant = missed + run_hits
        if run_hits * population >= run * relevant:
            # The run has at least the expected number of hits.
            continue
        # The probability of exactly `run_hits`, and then by recurrence of each smaller number.
        term = math.exp(
            math.lgamma(relevant + 1) - math.lgamma(run_hits + 1) - math.lgamma(missed + 1)
            + math.lgamma(population - relevant + 1) - math.lgamma(run - run_hits + 1)
            - math.lgamma(unread - missed + 1)
            - math.lgamma(population + 1) + math.lgamma(run + 1) + math.lgamma(unread + 1)
        )  # fmt: skip
        p_value = term
        for count in range(run_hits, 0, -1):
            term *= (
                count
                * (population - relevant - run + count)
                / ((relevant - count + 1) * (run - count + 1))
            )
            p_value += term
            if term < 1e-12 * p_value or p_value > min_p:
                break
        min_p = min(min_p, p_value)
    return min_p
