"""Classes from their names alone, or from a few labels, where some are rare."""

import numpy as np
import polars as pl
import pytest

import tamis
from tamis import Classifier, TamisError
from tamis.learners.label_shift import estimate_label_shift, offsets_for_counts
from tamis.model.classifier import fitted_model
from tamis.native.arrays import softmax


@pytest.fixture(scope="module")
def sample(tickets):
    """So many tickets of each of these classes."""

    def take(**counts):
        frame = pl.DataFrame(dict(zip(("text", "label"), tickets, strict=True)))
        rows = pl.concat([frame.filter(label=name).head(n) for name, n in counts.items()])
        return rows["text"].to_list(), rows["label"].to_numpy()

    return take


@pytest.mark.parametrize("counts", [(40, 40), (55, 14), (55, 5), (55, 1), (2, 55)])
def test_names_do_no_worse_than_the_plain_cosine_at_any_skew(sample, counts):
    texts, labels = sample(exchange_rate=counts[0], change_pin=counts[1])
    names = np.array(["exchange_rate", "change_pin"])
    cosines = tamis.embed(texts) @ tamis.embed(["exchange rate", "change pin"]).T
    plain = (names[cosines.argmax(axis=1)] == labels).mean()
    assert tamis.train(texts, classes=names.tolist()).model.score(texts, labels) >= plain


def test_names_alone_claim_no_certainty(tickets, command):
    pl.DataFrame({"text": tickets[0]}).write_csv("unlabelled.csv")
    command("train", "unlabelled.csv", "--classes", ",".join(set(tickets[1])), "-o", "m.tamis")
    assert "not calibrated" in command("predict", "m.tamis", "unlabelled.csv", "-o", "out.csv").err
    assert pl.read_csv("out.csv")["confidence"].quantile(0.99) == pytest.approx(0.8, abs=0.01)
    assert "not calibrated" in command("explain", "m.tamis", "change my pin").err
    assert "not calibrated" in command("distill", "m.tamis", "unlabelled.csv", "-o", "s.tamis").err
    assert not fitted_model(tamis.load("s.tamis")).calibrated


@pytest.mark.parametrize("texts", [["my pin"], ["my pin"] * 5, ["my pin", "?"]])
def test_very_few_rows_leave_the_names_to_decide(texts):
    model = tamis.train(texts, classes=["cooking", "sport", "banking"]).model
    new = ["simmer the onions", "a late goal won the football match", "open a savings account"]
    assert model.predict(new).tolist() == ["cooking", "sport", "banking"]


def test_options_of_the_decision_are_used_or_refused(sample):
    texts, _ = sample(exchange_rate=20, change_pin=20)
    names = ["exchange rate", "pin"]
    for options in ({"positive": "pin", "threshold": 0.01}, {"class_weight": {"pin": 100}}):
        assert set(tamis.train(texts, classes=names, **options).model.predict(texts)) == {"pin"}
    for options in ({"threshold": "f1"}, {"class_weight": "balanced"}, {"l2": 2}, {"augment": 1}):
        with pytest.raises(TamisError, match="needs labels"):
            tamis.train(texts, classes=names, **options)


def test_skewed_unlabelled_rows_do_not_pull_prototypes_to_the_large_class(sample):
    few = sample(card_arrival=3, card_delivery_estimate=3)
    unlabelled, truth = sample(card_arrival=55, card_delivery_estimate=2)
    alone, helped = (Classifier("semantic").fit(*few, unlabelled=p) for p in (None, unlabelled))
    assert helped.score(unlabelled, truth) > alone.score(unlabelled, truth) - 0.04


@pytest.mark.parametrize("classes", [2, 7])
def test_offsets_give_each_class_its_count(classes):
    rng = np.random.default_rng(classes)
    reference = rng.standard_normal((1_000, classes)) + np.linspace(0, 2, classes)
    scores = rng.standard_normal((1_000, classes)) + 5 * rng.random(classes)
    shifted = scores + offsets_for_counts(scores, reference)
    found, wanted = (np.bincount(one.argmax(axis=1)) for one in (shifted, reference))
    assert found == pytest.approx(wanted, abs=6)


def test_label_shift_finds_the_shares_of_two_gaussians():
    rng = np.random.default_rng(0)

    def posteriors(share):
        points = rng.normal(np.where(rng.random(2_000) < share, 1.5, -1.5))
        return softmax(np.c_[-1.5 * points, 1.5 * points])

    assert estimate_label_shift(posteriors(0.1), posteriors(0.5)) == pytest.approx(
        [1.8, 0.2], abs=0.1
    )


def test_a_codebook_gives_the_classes_of_data_without_labels(sample):
    texts, _ = sample(exchange_rate=10, change_pin=10)
    codebook = pl.DataFrame({"code": ["A1", "B2"], "name": ["exchange rate", "change the PIN"]})
    model = tamis.train(pl.DataFrame({"text": texts}), codebook=codebook).model
    assert model.predict(["What do I get for a euro?", "I want a new PIN"]).tolist() == ["A1", "B2"]
