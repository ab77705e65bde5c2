import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from tamis.project.active_learning.stopping_rule import ScreeningEvidence, find_stopping_point
from tamis.report.stopping_rule import describe_stopping


def published(labels, size, recall):
    """The p-value as the paper defines it, over every run of latest draws."""
    runs, seen = np.arange(1, len(labels) + 1), np.cumsum(labels[::-1])
    found = int(seen[-1])
    in_urn = math.floor(found / Fraction(str(recall))) + 1 - (found - seen)
    chances = hypergeom.cdf(seen, size - len(labels) + runs, in_urn, runs)
    # Where too few are unread for the target to be missed, the hypothesis is impossible.
    return np.nan_to_num(chances).min()


def evidence_of(labels, unread, skipped=0):
    return ScreeningEvidence(len(labels), np.flatnonzero(labels), sum(labels), unread, skipped)


orders = st.builds(
    lambda early, late: [*early, *late],
    st.lists(st.booleans(), min_size=1, max_size=60),
    st.lists(st.sampled_from([False] * 30 + [True]), min_size=20, max_size=200),
)


@given(orders, st.integers(0, 120), st.sampled_from([0.8, 0.9, 0.95, 1]))
def test_the_stopping_rule_matches_the_published_test(labels, unread, recall):
    p = published(labels, len(labels) + unread, recall)
    for confidence in (0.7001, 0.9501, 0.9901):
        assert evidence_of(labels, unread).reaches(recall, confidence) == (p < 1 - confidence)


@given(orders, st.integers(1, 120), st.integers(0, 3))
def test_the_recall_that_is_claimed_is_the_highest_that_passes(labels, unread, skipped):
    evidence = evidence_of([True, *labels], unread, skipped)
    claimed = evidence.recall(0.95)
    assert evidence.reaches(claimed, 0.95)
    assert claimed == 1 or not evidence.reaches(min(claimed + 1e-4, 1), 0.95)


@given(orders, st.integers(1, 400))
def test_the_minimum_draws_left_is_the_stopping_point_without_further_hits(labels, unread):
    least, likely = evidence_of(labels, unread).estimate_draws_left(0.9, 0.95)
    met = [
        evidence_of(labels + [False] * more, unread - more).reaches(0.9, 0.95)
        for more in range(unread + 1)
    ]
    assert (least, likely <= unread) == (met.index(True), True)


def test_recall_meets_the_target_in_95_of_100_runs_and_the_stop_is_the_published_one():
    rng, met = np.random.default_rng(0), []
    for run in range(200):
        relevant = np.arange(1_000) < 80
        order = relevant[np.argsort(-(rng.normal(size=1_000) + (1 + run % 3) * relevant))]
        stop = find_stopping_point(order, 0, 1_000, 0.95, 0.95)
        met.append(order[:stop].sum() >= 76)
        assert (
            published(order[:stop], 1_000, 0.95)
            < 0.05
            <= published(order[: stop - 1], 1_000, 0.95) + 1e-9
        )
    assert np.mean(met) >= 0.95


@pytest.mark.parametrize(
    ("evidence", "verdict", "words"),
    [
        (evidence_of([True] * 40 + [False] * 900, 100), "You can stop", "at least 97.5%"),
        (evidence_of([True] * 40 + [False] * 90, 900), "Keep going", "expect to read at least"),
        (evidence_of([False] * 9, 900), "Keep going", "no recall can be claimed"),
        (evidence_of([True] * 40 + [False] * 900, 100, 4), "Only skipped", "4 skipped documents"),
        (evidence_of([True, False], 0), "You have read everything", "all 1"),
    ],
)
def test_the_stopping_verdict_is_explained_in_sentences(evidence, verdict, words):
    said, sentences = describe_stopping(evidence, 0.95, 0.95, "relevant")
    assert said.startswith(verdict)
    assert words in " ".join(sentences)
