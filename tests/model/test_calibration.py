import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from tamis.model.calibration import best_f1_threshold, fit_blend, softmax


def test_the_blend_recovers_known_weights_and_respects_its_bounds():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 4, 30_000)).astype(np.float32)
    shares = softmax(np.einsum("v,vkn->nk", [2.0, 0.5, -0.3], scores))
    truth = (shares.cumsum(axis=1) < rng.random((30_000, 1))).sum(axis=1)
    arguments = scores, truth, np.ones(30_000), np.full(3, 5.0)
    assert fit_blend(*arguments, np.full(3, -np.inf)) == pytest.approx([2, 0.5, -0.3], abs=0.05)
    assert fit_blend(*arguments, np.zeros(3)) == pytest.approx([2, 0.5, 0], abs=0.1)


@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), max_size=25))
def test_the_threshold_has_the_best_f1_of_any(rows):
    scores, truth = map(np.array, zip((5, True), *rows, strict=True))
    scores = scores / 10
    threshold = best_f1_threshold(scores, truth, np.ones(truth.size))
    best = max(f1_score(truth, scores >= cut) for cut in set(scores))
    assert f1_score(truth, scores >= threshold) == pytest.approx(best)
