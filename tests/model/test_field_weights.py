import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis
from tamis.model.targets import Targets
from tamis.model.training import field_weights
from tamis.native.arrays import normalise_rows
from tamis.native.sparse import from_dense

LABELS = 60


def category(values):
    return from_dense(np.eye(max(values) + 1, dtype=np.float32)[values])


def labelled(codes):
    return Targets(np.arange(max(*codes, 1) + 1), "single", np.array(codes))


def weight(values, codes):
    (found,) = field_weights.side_weights(
        [category(values)], [], np.arange(len(codes)), labelled(codes)
    )
    return found


def accuracy(frame, learner, **roles):
    """Of the first rows' model on the others."""
    features, topics = frame.drop("topic"), frame["topic"]
    model = tamis.Classifier(learner=learner, **{"text": "message"} | roles)
    model.fit(features[:LABELS], topics[:LABELS])
    return model.score(features[LABELS:], topics[LABELS:])


@pytest.mark.parametrize("learner", ["fast", "maxent", "logistic", "nbsvm", "nb", "svd-svm"])
@pytest.mark.parametrize(
    ("role", "values"), [("category", 4), ("category", 20), ("url", 6), ("text", 4)]
)
def test_a_column_of_noise_does_not_outweigh_the_text(ticket_frame, learner, role, values):
    cells = np.random.default_rng(0).integers(values, size=ticket_frame.height)
    spelling = "https://site{}.example/news" if role == "url" else "desk{}"
    noisy = ticket_frame.with_columns(noise=pl.format(spelling, pl.Series(cells)))
    roles = {role: ["message", "noise"] if role == "text" else "noise"}
    assert accuracy(noisy, learner, **roles) > accuracy(ticket_frame, learner) - 0.025


@pytest.mark.parametrize("learner", ["fast", "balanced", "maxent", "forest"])
def test_a_column_that_decides_the_label_is_learnt_from_few_rows(ticket_frame, learner):
    desks = np.random.default_rng(0).integers(4, size=ticket_frame.height)
    frame = ticket_frame.with_columns(
        desk=pl.Series(desks).cast(pl.String), topic=pl.Series(desks % 2)
    )
    assert accuracy(frame, learner, category="desk") > 0.97


def test_a_field_gains_weight_as_the_labels_depend_on_it():
    values, flipped = np.arange(80) % 4, np.arange(80) // 4
    weights = [weight(values, (values % 2) ^ (flipped < flips)) for flips in (10, 6, 3, 0)]
    assert weights == sorted(weights)
    assert (weights[0], weights[-1]) == (pytest.approx(0, abs=0.005), 1)


def test_a_field_that_never_varies_takes_nothing_from_the_text():
    assert weight([0] * 100, [0, 1] * 50) < 0.001


def test_with_ample_labels_all_fields_weigh_the_same():
    assert weight([0, 0, 1, 1] * 2_500, [0, 1] * 5_000) == 1


@pytest.mark.parametrize("classes", [2, 5, 40])
def test_dependence_under_chance_has_mean_zero_and_a_standard_error_of_one(classes):
    rng = np.random.default_rng(0)
    rows = from_dense(normalise_rows((rng.random((400, 30)) < 0.1).astype(np.float32)))
    draws = [labelled(rng.integers(classes, size=400)) for _ in range(200)]
    found = [field_weights._measure(rows, targets).dependence for targets in draws]
    assert (np.mean(found), np.std(found)) == pytest.approx((0, 1), abs=0.2)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 20)), min_size=1, max_size=40))
def test_a_weight_is_above_zero_and_at_most_one_in_any_order_of_rows(pairs):
    found = weight(*map(list, zip(*pairs, strict=True)))
    assert 0 < found <= 1
    assert weight(*map(list, zip(*sorted(pairs), strict=True))) == pytest.approx(found, abs=1e-3)
