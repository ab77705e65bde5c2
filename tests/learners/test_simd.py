import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.svm import LinearSVC

from tamis.learners import naive_bayes, svm
from tamis.native.simd import LANES
from tamis.native.sparse import from_scipy

HEIGHT, WIDTH = 80, 25


def problem(seed):
    rng = np.random.default_rng(seed)
    matrix = random_array((HEIGHT, WIDTH), density=0.2, format="csr", dtype=np.float32, rng=rng)
    signs = rng.choice(np.float32([-1, 0, 1]), (HEIGHT, LANES))
    return matrix, signs, rng.uniform(0.2, 2, HEIGHT).astype(np.float32), rng


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scaled", [False, True])
def test_every_lane_reaches_the_optimum_of_liblinear(seed, scaled):
    matrix, signs, costs, rng = problem(seed)
    variances = rng.uniform(0.1, 2, (WIDTH, LANES)).astype(np.float32) if scaled else None
    weights, biases = svm.solve(from_scipy(matrix), WIDTH, signs, costs, seed, variances, 1e-11)
    for lane in range(LANES):
        used, scale = signs[:, lane] != 0, np.sqrt(variances[:, lane]) if scaled else 1
        theirs = LinearSVC(tol=1e-9, intercept_scaling=svm.BIAS_VARIANCE**0.5)
        theirs.fit(matrix.toarray()[used] * scale, signs[used, lane], costs[used])
        assert weights[:, lane] == pytest.approx(theirs.coef_[0] * scale, abs=2e-3)
        assert biases[lane] == pytest.approx(theirs.intercept_[0], abs=2e-3)


@pytest.mark.parametrize("binary", [False, True])
def test_log_ratios_match_the_formula(binary):
    matrix, signs, weights, _ = problem(0)
    dense = (matrix.toarray() > 0 if binary else matrix.toarray()) * weights[:, None]
    p, q = dense.T @ (signs > 0) + 0.5, dense.T @ (signs < 0) + 0.5
    ratios, _ = naive_bayes.log_ratios(
        [svm.Block(from_scipy(matrix), signs, weights)], WIDTH, 0.5, binary=binary
    )
    assert ratios == pytest.approx(np.log(p / p.sum(0)) - np.log(q / q.sum(0)), abs=1e-4)
