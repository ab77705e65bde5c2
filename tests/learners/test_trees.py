"""Trees are read out of their libraries. They must then score as they did inside."""

import lightgbm
import numpy as np
import pytest
from scipy.sparse import csr_matrix, random_array
from sklearn.ensemble._forest import BaseForest

from tamis.learners.maxent import Examples
from tamis.learners.tree_ensembles import grow_boosted_trees, grow_forest
from tamis.native.sparse import from_dense, from_scipy

KINDS = pytest.mark.parametrize(("outputs", "exclusive"), [(4, True), (1, False), (3, False)])


def problem(outputs, exclusive):
    rng = np.random.default_rng(0)
    matrix = random_array((600, 30), density=0.2, rng=rng, format="csr", dtype=np.float32)
    scores = matrix[:300] @ rng.normal(size=(30, outputs)) + rng.normal(0, 0.01, (300, outputs))
    truth = scores == scores.max(axis=1, keepdims=True) if exclusive else scores > 0
    rows, weights = from_scipy(matrix[:300]), np.ones(300, np.float32)
    return Examples(rows, 30, from_dense(truth), outputs, exclusive, weights), matrix


@KINDS
def test_a_forest_votes_as_in_scikit_learn(outputs, exclusive, monkeypatch):
    examples, matrix = problem(outputs, exclusive)
    forests, fit = [], BaseForest.fit
    monkeypatch.setattr(BaseForest, "fit", lambda *given: forests.append(given[0]) or fit(*given))
    ours = grow_forest(examples, 0, 1, trees=10, depth=None).sums(from_scipy(matrix))
    votes = [(one.predict_proba if exclusive else one.predict)(matrix) for one in forests]
    assert ours == pytest.approx(np.mean(votes, axis=0).reshape(600, -1), abs=1e-5)


@KINDS
def test_boosted_trees_score_as_in_lightgbm(outputs, exclusive, monkeypatch):
    examples, matrix = problem(outputs, exclusive)
    boosters, train = [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *a: boosters.append(train(*a)) or boosters[-1])
    trees = grow_boosted_trees(examples, 0, 1, trees=15, depth=None, learning_rate=0.2, l2=1.0)
    theirs = np.column_stack([one.predict(csr_matrix(matrix), raw_score=True) for one in boosters])
    assert theirs.std(axis=0).min() > 0.3
    assert trees.sums(from_scipy(matrix)) == pytest.approx(theirs, abs=1e-4)


def test_a_wide_matrix_keeps_its_informative_columns_in_their_places():
    rng = np.random.default_rng(0)
    table, truth = rng.random((400, 9000)) < 0.01, np.arange(400)[:, None] % 2 == 0
    table[:, [8765]] = truth
    examples = Examples(from_dense(table), 9000, from_dense(truth), 1, False, np.ones(400, "f"))
    trees = grow_boosted_trees(examples, 0, 1, trees=60, depth=1, learning_rate=0.5, l2=1.0)
    assert np.array_equal(trees.sums(examples.rows) > 0, truth)
