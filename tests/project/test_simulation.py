import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array, random_array
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import tamis
from tamis.learners import svm
from tamis.learners.incremental_svm import IncrementalSVM
from tamis.learners.projection import topic_vectors
from tamis.native.simd import LANES
from tamis.native.sparse import from_scipy
from tamis.project.active_learning.feature_matrix import build_feature_matrix
from tamis.project.active_learning.uncertainty_sampling import UncertaintySampler
from tamis.project.settings import Settings


def test_find_reports_what_its_order_shows(command, examples, ticket_frame):
    options = "--positive", "change_pin", "--seed", 3, "--report", "r.html", "--json"
    found = command("simulate", examples / "tickets.csv", "-o", "order.csv", *options).json
    table = pl.read_csv("order.csv")
    relevant = (ticket_frame["topic"] == "change_pin").to_numpy()[table["row"]]
    assert sorted(table["row"]) == list(range(600))
    assert (relevant[:2].tolist(), table["chosen"][:2].to_list()) == ([True, False], ["given"] * 2)
    assert found["loss"] == pytest.approx(1 - roc_auc_score(relevant, -np.arange(600)))
    assert found["loss"] < 0.01
    read = np.argmax(relevant.cumsum() >= 0.95 * relevant.sum()) + 1
    assert found["wss_95"] == pytest.approx((600 - read) / 600 - 0.05)
    assert read < found["stopped_at"] < 500
    assert found["recall_at_stop"] == relevant[: found["stopped_at"]].sum() / relevant.sum()
    assert found["recall_curve"][-1] == {"read": 600, "recall": 1}


def test_a_seed_fixes_the_order_and_hidden_labels_do_not_affect_it(ticket_frame):
    def order(frame, seed=0):
        return (
            tamis.simulate(frame, positive="change_pin", seed=seed, budget=60)
            .table["row"][:60]
            .to_list()
        )

    first = order(ticket_frame)
    assert order(ticket_frame, seed=1) != first
    # Rows that are never read swap among the other classes, which leaves the first two draws alone.
    others = pl.col("topic") != "change_pin"
    assert (
        order(ticket_frame.with_columns(topic=pl.when(others).then(pl.lit("x")).otherwise("topic")))
        == first
    )


def test_labels_that_the_text_says_nothing_of_cannot_be_found(ticket_frame):
    labels = np.where(np.random.default_rng(0).random(600) < 0.2, "yes", "no")
    result = tamis.simulate(ticket_frame.select("message", label=pl.Series(labels)))
    assert (result.positive, result.loss) == ("yes", pytest.approx(0.5, abs=0.1))


def test_uncertainty_sampling_beats_random_sampling(ticket_frame, checked):
    def accuracy(rows):
        return tamis.Classifier().fit(rows["message"], rows["topic"]).score(*checked)

    taught = [
        tamis.simulate(ticket_frame, budget=40, seed=seed, every=4).table[:40] for seed in range(3)
    ]
    drawn = [ticket_frame.sample(40, seed=seed) for seed in range(10)]
    assert np.mean(list(map(accuracy, taught))) > np.mean(list(map(accuracy, drawn))) + 0.03


def test_teach_is_scored_on_a_model_that_also_uses_the_unlabelled_rows(ticket_frame, checked):
    test = {"message": checked[0], "topic": checked[1]}
    run = tamis.simulate(ticket_frame, budget=40, random_share=0, test=test)
    read, rest = run.table[:40], run.table["message"][40:]
    alone, helped = (
        tamis.Classifier().fit(read["message"], read["topic"], unlabelled=others).score(*checked)
        for others in (None, rest)
    )
    assert abs(run.lessons[-1].accuracy - helped) < abs(run.lessons[-1].accuracy - alone)


def test_uncertainty_sampling_skips_near_duplicates_of_what_it_selected():
    topics = ["red apple pie", "fast blue car", "cold winter snow"]
    texts = [f"{topic} {n}" for topic in topics for n in range(20)]
    ticket_frame = build_feature_matrix(pl.DataFrame({"text": texts}), Settings({"text": "text"}))
    picks = UncertaintySampler(ticket_frame, 0, multi_label=False).rank({}, np.zeros(60, bool), 3)
    assert sorted(picks // 20) == [0, 1, 2]


@pytest.mark.parametrize("texts", [["", " ", "", ""], ["a", "a", "a", "b"]])
def test_datasets_with_almost_no_text_can_be_simulated(texts):
    result = tamis.simulate({"text": texts, "label": list("xyxy")}, positive="x")
    assert sorted(result.table["row"]) == [0, 1, 2, 3]


def test_find_needs_a_class(command, examples):
    assert "--positive" in command("simulate", examples / "tickets.csv", "--goal", "find").err


@pytest.mark.parametrize("seed", range(3))
def test_the_incremental_svm_stays_close_to_one_trained_from_scratch(seed):
    rng = np.random.default_rng(seed)
    rows = from_scipy(normalize(random_array((200, 80), density=0.1, rng=rng).tocsr()))
    truth, growing = rng.random(200) < 0.3, IncrementalSVM(rows, 80, seed)
    for count in range(2, 150):
        truth[0] ^= count == 140
        found = growing.learn(np.arange(count), truth[:count], np.full(count, 0.2))
    signs = np.tile(np.where(truth[:count], 1, -1).astype("f")[:, None], LANES)
    weights, _ = svm.solve(
        rows.slice_rows(0, count), 80, signs, np.full(count, 0.2, "f"), 0, None, 1e-9
    )
    assert rows.matvec(found, np.arange(200)) == pytest.approx(rows.matmul(weights)[:, 0], abs=0.05)


def test_topics_keep_the_angles_of_rows_that_have_few():
    rng = np.random.default_rng(0)
    table = normalize(rng.random((100, 5)) ** 4 @ rng.random((5, 60)) ** 4)
    topics = topic_vectors(from_scipy(csr_array(table)), 60, 32, 0)
    assert topics @ topics.T == pytest.approx(table @ table.T, abs=0.01)


def test_recall_at_the_end_of_a_budget_is_that_of_the_rows_read(ticket_frame):
    run = tamis.simulate(ticket_frame, positive="change_pin", budget=10)
    found = (run.table["topic"][:10] == "change_pin").sum()
    assert (
        run.to_dict()["recall_at_stop"] == found / (ticket_frame["topic"] == "change_pin").sum() < 1
    )
