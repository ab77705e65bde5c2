"""`balanced` with unlabelled rows."""

import numpy as np
import polars as pl
import pytest

import tamis
from tamis import Classifier, TamisError
from tamis.model.classifier import fitted_model


def topics(count, seed):
    """Each class has 300 words of its own, far more than a few labels show."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 3, count)
    words = np.random.default_rng(0).permutation(900)
    texts = [" ".join(f"w{word}" for word in rng.choice(words[label::3], 4)) for label in labels]
    return texts, labels


def test_words_that_come_with_known_ones_are_learnt():
    train, unlabelled, test = topics(60, 1), topics(3_000, 2)[0], topics(1_000, 3)
    alone, helped = Classifier().fit(*train), Classifier().fit(*train, unlabelled=unlabelled)
    assert (alone.score(*test) < 0.8, helped.score(*test) > 0.93) == (True, True)
    again = Classifier(threads=1).fit(*train, unlabelled=unlabelled)
    assert np.array_equal(fitted_model(again).logits(test[0]), fitted_model(helped).logits(test[0]))
    assert fitted_model(helped).fingerprints.size == 60


def test_labels_that_mean_nothing_give_no_confidence_and_no_score():
    """Were a held-out label to reach a student through the unlabelled rows, both would be high."""
    texts, labels = topics(200, 1)[0], np.random.default_rng(5).integers(0, 2, 200)
    unlabelled = [f"{text} {n}a {n}b {n}c" for n, text in enumerate(5 * texts)]
    frame = pl.DataFrame({"text": texts + unlabelled, "label": [*labels.tolist(), *[None] * 1_000]})
    result = tamis.train(frame)
    assert "Also learnt from 1,000 unlabelled rows." in result.notes
    assert result.accuracy < 0.6
    assert result.model.predict_proba(texts).max(axis=1).mean() < 0.8


@pytest.mark.parametrize(("labelled", "unlabelled"), [(20, 500), (60, 50), (60, 0)])
def test_too_few_of_either_change_nothing(labelled, unlabelled):
    train, (others, _), (new, _) = topics(labelled, 1), topics(unlabelled, 2), topics(50, 3)
    helped = Classifier().fit(*train, unlabelled=[*others, "", " "])
    assert np.array_equal(
        fitted_model(helped).logits(new), fitted_model(Classifier().fit(*train)).logits(new)
    )


def test_experiments_give_them_to_the_models_that_can_use_them():
    (texts, labels), unlabelled = topics(90, 1), topics(2_000, 2)[0]
    data = {"text": texts, "label": labels.tolist()}
    alone, helped = (
        tamis.compare(data, "balanced,svm", unlabelled=p).results for p in (None, unlabelled)
    )
    assert helped[0].accuracy > alone[0].accuracy + 0.05
    assert helped[1].accuracy == alone[1].accuracy
    assert tamis.curve(data, values=[10, "all"], unlabelled=unlabelled).points[1].test > 0.9
    assert tamis.train(data, unlabelled=unlabelled, resample="smote").accuracy > 0.9
    assert tamis.audit(data, unlabelled=unlabelled).score > 0.9
    with pytest.raises(TamisError, match="no use for unlabelled"):
        tamis.train(data, unlabelled=unlabelled, preset="fast")
