import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from tamis.model.calibration import (
    apply_slopes,
    best_threshold,
    fit_slopes,
    fit_softmax_weights,
    invert_slopes,
)
from tamis.native.arrays import softmax


def test_the_blend_recovers_known_weights_and_respects_its_bounds():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 4, 30_000)).astype(np.float32)
    shares = softmax(np.einsum("v,vkn->nk", [2.0, 0.5, -0.3], scores))
    truth = (shares.cumsum(axis=1) < rng.random((30_000, 1))).sum(axis=1)
    arguments = scores, truth, np.ones(30_000), np.full(3, 5.0)
    assert fit_softmax_weights(*arguments, np.full(3, -np.inf)) == pytest.approx(
        [2, 0.5, -0.3], abs=0.05
    )
    assert fit_softmax_weights(*arguments, np.zeros(3)) == pytest.approx([2, 0.5, 0], abs=0.1)


def test_slopes_on_a_worked_example():
    logits, slopes = np.array([[8.0, 0.0, 1.0, 4.0, -2.0]]), np.array([0.5, 2.0, 1.0, 0.25])
    assert apply_slopes(logits, slopes).tolist() == [[7.5, -0.5, 0.0, 5.0, -1.5]]


def test_known_slopes_are_recovered():
    rng, slopes = np.random.default_rng(0), np.array([0.6, 1.5, 1.0, 0.4])
    logits = rng.normal(0, 4, (40_000, 6)).astype(np.float32)
    truth = (softmax(apply_slopes(logits, slopes)).cumsum(axis=1) < rng.random((40_000, 1))).sum(
        axis=1
    )
    assert fit_slopes(logits, truth, np.ones(40_000)) == pytest.approx(slopes, abs=0.15)


@given(
    st.lists(st.floats(-20, 20), min_size=3, max_size=8),
    st.lists(st.floats(0.1, 3), min_size=4, max_size=4),
)
def test_inverted_slopes_are_undone_by_applying_them(logits, slopes):
    logits, slopes = np.array([logits]), np.array(slopes)
    restored = apply_slopes(invert_slopes(logits[0], slopes)[None], slopes)
    assert softmax(restored) == pytest.approx(softmax(logits), abs=1e-5)


@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), max_size=25))
def test_the_threshold_has_the_best_f1_of_any(rows):
    scores, truth = map(np.array, zip((5, True), *rows, strict=True))
    scores = scores / 10
    threshold = best_threshold(scores, truth, np.ones(truth.size), "f1")
    best = max(f1_score(truth, scores >= cut) for cut in set(scores))
    assert f1_score(truth, scores >= threshold) == pytest.approx(best)
