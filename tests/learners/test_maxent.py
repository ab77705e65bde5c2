import numpy as np
import pytest
from scipy.sparse import random_array
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from tamis import TamisError
from tamis.learners.maxent import BIAS_RATE, Examples, SGDState, loss_and_gradient
from tamis.learners.optimisers import Monitor, OptimiserSettings, optimise
from tamis.native.sparse import from_dense, from_scipy

KINDS = [(4, True), (1, False), (3, False), (20, True)]


def problem(outputs, exclusive, rows=120, width=25, seed=0):
    rng = np.random.default_rng(seed)
    matrix = random_array((rows, width), density=0.15, rng=rng, format="csr", dtype=np.float32)
    scores = matrix @ rng.normal(0, 3, (width, outputs)) + rng.gumbel(size=(rows, outputs))
    truth = scores == scores.max(axis=1, keepdims=True) if exclusive else scores > 0.5
    weights = rng.uniform(0.5, 1.5, rows).astype(np.float32)
    examples = Examples(from_scipy(matrix), width, from_dense(truth), outputs, exclusive, weights)
    return examples, matrix.toarray().astype(float), truth


def how(optimizer, l2=0.0, l1=0.0, rate=None, size=None, epochs=None):
    return OptimiserSettings(optimizer, l2, l1, rate, size, epochs, shuffle=True)


@pytest.mark.parametrize(("outputs", "exclusive"), KINDS)
def test_the_gradient_matches_finite_differences(outputs, exclusive):
    examples, _, _ = problem(outputs, exclusive)
    point = np.random.default_rng(1).normal(size=(26, outputs))
    slopes = [
        (
            loss_and_gradient(examples, point + nudge)[0]
            - loss_and_gradient(examples, point - nudge)[0]
        )
        / 2e-5
        for nudge in 1e-5 * np.eye(point.size).reshape(-1, *point.shape)
    ]
    assert loss_and_gradient(examples, point)[1].ravel() == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize(("outputs", "exclusive"), KINDS)
def test_the_loss_is_exact_at_scores_that_would_overflow(outputs, exclusive):
    examples, dense, truth = problem(outputs, exclusive)
    point = np.random.default_rng(1).normal(size=(26, outputs)) * 1e4
    scores = dense @ point[:-1] + point[-1]
    totals = (
        np.logaddexp.reduce(scores, axis=1) if exclusive else np.logaddexp(0, scores).sum(axis=1)
    )
    loss, gradient = loss_and_gradient(examples, point)
    assert loss == pytest.approx(examples.weights @ (totals - (scores * truth).sum(axis=1)))
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize(("outputs", "exclusive"), KINDS)
@pytest.mark.parametrize(("size", "l2", "l1"), [(1, 0.2, 0), (7, 0, 0.004), (40, 0.02, 0.004)])
def test_lazy_steps_equal_steps_on_every_weight(outputs, exclusive, size, l2, l1):
    examples, dense, truth = problem(outputs, exclusive)
    descent = SGDState(examples, np.zeros((26, outputs), np.float32), size)
    sums, bias, threshold = np.zeros((25, outputs)), np.zeros(outputs), 0.0
    for epoch in range(3):
        order = np.random.default_rng(epoch).permutation(120)
        descent.advance(order, np.full(-(-120 // size), 0.8), l2, l1)
        for first in range(0, 120, size):
            batch = order[first : first + size]
            scores = dense[batch] @ (sums - sums.clip(-threshold, threshold)) + bias
            errors = (softmax(scores, axis=1) if exclusive else expit(scores)) - truth[batch]
            errors *= examples.weights[batch, None] * 0.8 / size
            bias -= BIAS_RATE * errors.sum(axis=0)
            rate = 0.8 * batch.size / size
            sums = (sums - dense[batch].T @ errors) / (1 + rate * l2)
            threshold = (threshold + rate * l1) / (1 + rate * l2)
    expected = np.vstack([sums - sums.clip(-threshold, threshold), bias])
    assert descent.parameters() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("outputs", "exclusive"), KINDS[:2])
@pytest.mark.parametrize(("l2", "l1"), [(0.5, 0), (0, 0.7), (0.3, 0.4)])
@pytest.mark.parametrize(
    ("optimizer", "epochs", "tolerance"),
    [("lbfgs", 500, 2e-3), ("gd", 4000, 5e-3), ("minibatch", 2000, 0.01), ("sgd", 2000, 0.02)],
)
def test_the_optimum_is_scikit_learns(outputs, exclusive, l2, l1, optimizer, epochs, tolerance):
    examples, dense, truth = problem(outputs, exclusive)
    theirs = LogisticRegression(
        C=1 / (l2 + l1),
        l1_ratio=l1 / (l2 + l1),
        solver="saga",
        tol=1e-9,
        max_iter=10**5,
        random_state=0,
    ).fit(dense, truth.argmax(axis=1) if exclusive else truth[:, 0], examples.weights)
    ours = optimise(examples, how(optimizer, l2, l1, epochs=epochs), 0, Monitor())
    scores = dense @ ours[:-1] + ours[-1]
    shares = softmax(scores, axis=1) if exclusive else expit(scores)
    assert shares == pytest.approx(theirs.predict_proba(dense)[:, -outputs:], abs=tolerance)
    assert abs(np.mean(ours[:-1] == 0) - np.mean(theirs.coef_ == 0)) < 0.1


@pytest.mark.parametrize("optimizer", ["sgd", "minibatch", "gd", "lbfgs"])
def test_history_starts_from_zero_weights_and_ends_near_the_optimum(optimizer):
    examples, _, _ = problem(4, True)
    monitor = Monitor(record=True)
    optimise(examples, how(optimizer, l2=1.0, epochs=60), 0, monitor)
    first, *_, last = monitor.history
    assert (first.examples, first.loss) == (0, pytest.approx(np.log(4) * examples.weights.mean()))
    assert last.loss < first.loss
    assert last.gradient_norm < first.gradient_norm / 5
    assert optimizer == "lbfgs" or last.examples == 60 * 120


@pytest.mark.parametrize("optimizer", ["sgd", "gd", "lbfgs"])
def test_early_stopping_keeps_the_best_weights(optimizer):
    examples, met = problem(4, True)[0], []

    def dev(parameters):
        met.append(parameters.copy())
        return abs(len(met) - 4), 0.5

    kept = optimise(examples, how(optimizer, epochs=200), 0, Monitor(dev=dev, stops=True))
    assert len(met) == 16
    assert np.array_equal(kept, met[3])


@pytest.mark.parametrize("optimizer", ["sgd", "minibatch", "gd"])
@pytest.mark.parametrize(("rate", "l2"), [(1e4, 0), (1e30, 0), (1e6, 0.01)])
def test_a_diverging_optimiser_stops_and_suggests_a_rate_that_works(optimizer, rate, l2):
    examples, _, _ = problem(4, True)
    with pytest.raises(TamisError, match=r"diverged.*lower rate") as caught:
        optimise(examples, how(optimizer, l2, rate=rate), 0, Monitor())
    suggested, monitor = float(str(caught.value).split()[-1][:-1]), Monitor(record=True)
    optimise(examples, how(optimizer, l2, rate=suggested), 0, monitor)
    assert monitor.history[-1].loss < monitor.history[0].loss
