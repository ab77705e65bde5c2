import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from tamis.evaluation import intervals
from tamis.evaluation.scores import calibration_error, score
from tamis.model.targets import Targets


def single(seed, classes, rows=300):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, classes, rows)
    shares = rng.integers(1, 6, (rows, classes)) + 2.0 * (truth[:, None] == np.arange(classes))
    shares /= shares.sum(axis=1, keepdims=True)
    return Targets(np.arange(classes), "single", truth), shares, shares.argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_scores_match_scikit_learn(classes):
    targets, shares, chosen = single(0, classes)
    scores, truth = score(targets, shares, chosen, np.arange(300), None), targets.codes
    assert scores.accuracy == metrics.accuracy_score(truth, chosen)
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(truth, chosen, average="macro"))
    assert scores.log_loss == pytest.approx(metrics.log_loss(truth, shares))
    assert scores.baseline == np.bincount(truth).max() / 300
    ours = [(one.precision, one.recall, one.f1, one.rows) for one in scores.per_class]
    assert np.transpose(ours) == pytest.approx(
        np.array(metrics.precision_recall_fscore_support(truth, chosen))
    )
    matrix = metrics.confusion_matrix(truth, chosen)
    assert scores.confusions[0].rows == np.triu(matrix + matrix.T, 1).max()
    assert scores.auc == (
        pytest.approx(metrics.roc_auc_score(truth, shares[:, 1])) if classes == 2 else None
    )


def test_multi_label_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    shares = rng.random((200, 4))
    truth, chosen = rng.random((200, 4)) < shares, shares > 0.5
    scores = score(Targets(np.arange(4), "lists", truth), shares, chosen, np.arange(200), None)
    assert scores.accuracy == metrics.accuracy_score(truth, chosen)
    assert scores.micro_f1 == pytest.approx(metrics.f1_score(truth, chosen, average="micro"))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(truth, chosen, average="macro"))
    assert scores.log_loss == pytest.approx(metrics.log_loss(truth.ravel(), shares.ravel()))


def test_calibration_error_of_a_worked_example():
    confidence, right = np.array([1.0, 1.0, 0.5, 0.5]), np.array([True, False, True, False])
    assert calibration_error(confidence, right) == 0.25


@pytest.mark.parametrize(("right", "rows"), [(0, 10), (7, 10), (10, 10), (900, 1000)])
def test_wilson_matches_scipy(right, rows):
    expected = binomtest(right, rows).proportion_ci(method="wilson")
    assert intervals.wilson(right / rows, rows) == pytest.approx(tuple(expected), abs=1e-6)


@pytest.mark.parametrize("name", ["accuracy", "macro_f1", "auc"])
def test_intervals_cover_the_true_score_about_95_times_in_100(name):
    true = getattr(score(*single(0, 2, 200_000), np.arange(200_000), None), name)
    ranges = [
        getattr(score(*single(s, 2, 150), np.arange(150), None), f"{name}_interval")
        for s in range(150)
    ]
    assert 0.89 < np.mean([low <= true <= high for low, high in ranges]) < 0.995


def test_copies_of_a_row_do_not_narrow_the_interval():
    targets, shares, chosen = single(0, 3, 100)
    once, rows = score(targets, shares, chosen, np.arange(100), None), np.tile(np.arange(100), 9)
    copied = score(targets.take(rows), shares[rows], chosen[rows], rows, None)
    assert copied.accuracy_interval == pytest.approx(once.accuracy_interval)
    assert copied.macro_f1_interval == pytest.approx(once.macro_f1_interval)


def test_a_perfect_score_on_few_rows_is_still_uncertain():
    truth = np.array([0, 1] * 10)
    scores = score(
        Targets(np.arange(2), "single", truth), np.eye(2)[truth], truth, np.arange(20), 1
    )
    for low, high in (scores.accuracy_interval, scores.macro_f1_interval, scores.auc_interval):
        assert (low < 0.92, high) == (True, 1)
