"""What every preset and learner must do."""

import functools
import os
import pickle
from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import tamis
from tamis import Classifier, TamisError
from tamis.model.classifier import fitted_model
from tamis.model.config import ModelConfig
from tamis.model.presets import REGISTRY

QUICK = {"forest": {"trees": 15}, "boosting": {"trees": 25}, "svd-svm": {"dimensions": 40}}
VARIANTS = {name: {"learner": name, **QUICK.get(name, {})} for name in REGISTRY} | {
    # Each epoch takes many seconds. test_finetune.py tests the default schedule.
    "finetune": {"learner": "finetune", "epochs": 1},
    "rbf": {"learner": "svd-svm", "dimensions": 40, "kernel": "rbf"},
    "poly": {"learner": "svd-svm", "dimensions": 40, "kernel": "poly"},
    "lbfgs": {"learner": "maxent", "optimizer": "lbfgs", "epochs": 20},
    "elastic": {"learner": "logistic", "optimizer": "minibatch", "l1": 0.01, "l2": 0.01},
}


@pytest.fixture(scope="module", params=VARIANTS)
def make(request):
    if request.param == "finetune" and not (find_spec("transformers") or os.environ.get("CI")):
        pytest.skip("needs the finetune extra")
    return functools.partial(Classifier, **VARIANTS[request.param])


@pytest.fixture(scope="module")
def fitted(make, tickets):
    return make().fit(*tickets)


def test_it_learns_and_gives_probabilities(fitted, checked):
    texts, labels = checked
    shares = fitted.predict_proba(texts)
    assert fitted.score(texts, labels) > 0.82
    assert shares.min() >= 0
    assert shares.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(fitted.classes_[shares.argmax(axis=1)], fitted.predict(texts))
    assert abs(shares.max(axis=1).mean() - fitted.score(texts, labels)) < 0.15


def test_it_survives_a_file_a_pickle_and_a_clone(fitted, tickets, checked, tmp_path):
    fitted.save(tmp_path / "m.tamis")
    loaded = tamis.load(tmp_path / "m.tamis")
    for copy in (loaded, pickle.loads(pickle.dumps(fitted)), clone(loaded).fit(*tickets)):
        assert np.array_equal(copy.predict_proba(checked[0]), fitted.predict_proba(checked[0]))
        assert copy.get_params() == fitted.get_params()


def test_threads_and_neighbours_change_nothing(make, fitted, tickets, checked):
    texts, exact = checked[0], fitted_model(fitted).name not in (*QUICK, "semantic", "finetune")
    expected = pytest.approx(fitted.predict_proba(texts), abs=0 if exact else 1e-4, rel=0)
    # PyTorch rounds differently on another number of threads, and so tunes another network.
    if not fitted_model(fitted).config.preset.finetunes:
        assert make(threads=1).fit(*tickets).predict_proba(texts) == expected
    assert np.vstack([fitted.predict_proba([text]) for text in texts]) == expected


def test_an_empty_text_gets_the_class_shares(fitted, tickets):
    shares = np.unique(tickets[1], return_counts=True)[1] / 600
    unknown = ["", " " if fitted_model(fitted).config.preset.uses_encoder else "中"]
    assert fitted.predict_proba(unknown) == pytest.approx(np.array([shares] * 2), abs=1e-4)
    assert fitted.predict([]).size == 0


def test_it_explains_with_words(fitted):
    (of_class,) = tamis.explain(fitted, label="change_pin", top=5).classes
    (of_text,) = tamis.explain(fitted, "hello, a new pin", label="change_pin", top=2).classes
    for terms in (of_class.terms, of_text.terms):
        assert any("pin" in term.term.split() and term.weight > 0 for term in terms)


@pytest.mark.parametrize("labels", [["a", "b"], [True, False], [["x"], ["y"]], ["a", "b", "c"]])
def test_one_row_of_each_class_is_enough(make, labels):
    texts = ["red apple", "blue sky", "green grass"][: len(labels)]
    model = make().fit(texts, labels)
    assert np.isfinite(model.predict_proba(texts)).all()
    assert list(model.predict(texts)) == labels


@pytest.mark.parametrize(
    "help",
    [
        {"class_weight": "balanced"},
        {"threshold": "f1"},
        *({"resample": how} for how in ("over", "under", "smote")),
    ],
    ids=lambda help: "".join(help.values()),
)
def test_a_rare_class_can_be_helped_and_probabilities_stay_true(make, noisy, help):
    if "resample" in help and not ModelConfig.of(**make.keywords).preset.takes("resample"):
        pytest.skip("it weighs its loss, and takes no resampling")
    training, (texts, labels) = noisy(700, 0.12), noisy(1500, 0.12, seed=1)
    options = {"ngrams": 1} | (
        {"l2": 1} if ModelConfig.of(**make.keywords).preset.uses_gradient_descent else {}
    )
    plain, helped = (make(**options, **extra).fit(*training) for extra in ({}, help))
    rare = np.array(labels) == "rare"
    found = [(model.predict(texts)[rare] == "rare").mean() for model in (plain, helped)]
    assert found[1] > found[0] + 0.1
    assert helped.predict_proba(texts)[:, 0].mean() == pytest.approx(0.12, abs=0.06)


def test_row_weights_settle_a_contested_word(make):
    texts = [f"{word} n{number}" for number in range(40) for word in ("up", "down", "side", "side")]
    labels = ["a", "b", "a", "b"] * 40
    for weights, winner in (([1, 1, 9, 1], "a"), ([1, 1, 1, 9], "b")):
        model = make(edges=False).fit(texts, labels, weights * 40)
        assert model.predict(["side n3"])[0] == winner


def test_several_labels_fields_and_characters(make, tickets, tmp_path):
    texts, topics = tickets
    frame = pl.DataFrame({"text": texts, "by": ["ann", "bo", "cy"] * 200})
    labels = [sorted({topic, "ann"} if n % 3 == 0 else {topic}) for n, topic in enumerate(topics)]
    model = make(category="by", char_ngrams=(3, 4)).fit(frame[:500], labels[:500])
    model.save(tmp_path / "m.tamis")
    result = tamis.evaluate(
        tmp_path / "m.tamis", frame[500:].with_columns(label=pl.Series(labels[500:]))
    )
    assert result.micro_f1 > 0.8
    assert next(one.f1 for one in result.per_class if one.label == "ann") > 0.7


def test_a_class_with_no_weight_is_never_the_answer(make, tickets):
    model = make().fit(*tickets, [label != "card_arrival" for label in tickets[1]])
    assert "card_arrival" not in model.predict(tickets[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "knn"}, 'no learner "knn"'),
        ({"learner": "nb", "preset": "fast"}, "Give one"),
        ({"learner": "svm", "batch_size": 5}, "svm has no setting batch_size.*maxent"),
        ({"learner": "svm", "l2": 0}, "above 0"),
        ({"learner": "maxent", "l2": -1}, "l2 is"),
        ({"learner": "maxent", "l2": float("nan")}, "l2 is"),
        ({"learner": "maxent", "optimizer": "adam"}, "one of sgd"),
        ({"learner": "maxent", "optimizer": "lbfgs", "batch_size": 9}, "has no batch_size"),
        ({"learner": "maxent", "batchsize": 9}, 'Did you mean "batch_size"'),
        ({"learner": "maxent", "early_stopping": 0.001}, "too few"),
        ({"threshold": "recall=90"}, "recall=0.9"),
    ],
)
def test_a_wrong_setting_is_named(options, message, tickets):
    with pytest.raises(TamisError, match=message):
        Classifier(**options).fit(*tickets)
