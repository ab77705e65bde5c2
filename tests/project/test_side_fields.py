import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from tamis.learners.incremental_svm import IncrementalSVM
from tamis.native.sparse import from_dense
from tamis.project.active_learning.feature_matrix import build_feature_matrix
from tamis.project.active_learning.relevance_sampling import RelevanceSampler
from tamis.project.active_learning.uncertainty_sampling import UncertaintySampler
from tamis.project.settings import Settings

FIELDS = {"message": "text", "desk": "category"}


@pytest.fixture
def dealt(ticket_frame):
    desks = np.random.default_rng(0).integers(4, size=ticket_frame.height)
    return ticket_frame.with_columns(desk=pl.Series(desks).cast(pl.String))


def labels_of(relevant, count):
    return {row: (1 if relevant[row] else 2,) for row in range(count)}


def area_found(frame, fields, relevant):
    """The AUC of the order of the unread rows, as 40 labels come in one by one."""
    settings = Settings(fields, goal="find", positive=1)
    finder = RelevanceSampler(build_feature_matrix(frame, settings), settings, 1)
    for count in range(1, 41):
        taken = np.arange(frame.height) < count
        order = finder.rank(labels_of(relevant, count), taken, frame.height)
    return roc_auc_score(relevant[order], -np.arange(order.size))


def test_find_is_not_misled_by_a_category_of_noise(dealt):
    relevant = dealt["topic"].str.contains("card_arrival|card_delivery").to_numpy()
    alone = area_found(dealt, {"message": "text"}, relevant)
    assert area_found(dealt, FIELDS, relevant) > alone - 0.01


def test_find_learns_a_category_that_matters(dealt):
    assert area_found(dealt, FIELDS, (dealt["desk"] == "0").to_numpy()) > 0.99


def test_find_learns_from_a_category_when_every_text_is_empty(dealt):
    silent = dealt.with_columns(message=pl.lit(""))
    assert area_found(silent, FIELDS, (dealt["desk"] == "0").to_numpy()) == 1


def test_a_category_of_noise_hardly_changes_uncertainty_sampling(dealt):
    labels = labels_of(dealt["topic"].str.contains("card_arrival|card_delivery").to_numpy(), 40)
    piles = (
        build_feature_matrix(dealt, Settings(fields)) for fields in (FIELDS, {"message": "text"})
    )
    taken = np.arange(dealt.height) < 40
    beside, alone = (
        UncertaintySampler(one, 0, multi_label=False).rank(labels, taken, 20) for one in piles
    )
    assert len(set(beside) & set(alone)) >= 15


def test_giving_a_weight_a_variance_is_the_same_as_scaling_its_column():
    rng = np.random.default_rng(0)
    table, scales = rng.random((30, 5), np.float32), np.array([1, 0.1, 2, 0.5, 1], np.float32)
    lesson = np.arange(30), table[:, 1] > 0.5, np.ones(30)
    scaled = IncrementalSVM(from_dense(table * scales), 5, 0).learn(*lesson)
    weights = IncrementalSVM(from_dense(table), 5, 0, scales**2).learn(*lesson)
    assert weights == pytest.approx(scaled * scales, abs=1e-4)
