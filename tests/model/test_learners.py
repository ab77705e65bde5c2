"""What is particular to one learner, or to one way of helping a rare class."""

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

import tamis
from tamis import Classifier, TamisError
from tamis.model.classifier import fitted_model
from tamis.model.config import ModelConfig
from tamis.model.featurize import featurize
from tamis.model.targets import encode_labels
from tamis.model.training import linear_blend
from tamis.model.training.fit import fit_model

TOPICS = ["activate_my_card", "change_pin", "request_refund"]


def of_topics(rows, topics):
    return map(
        list, zip(*(row for row in zip(*rows, strict=True) if row[1] in topics), strict=True)
    )


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_maxent_answers_as_scikit_learn_does(noisy, class_weight):
    texts, labels = noisy(600, 0.3)
    labels = [label + "x" * (n % 5 == 0) for n, label in enumerate(labels)]
    matrix = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    theirs = LogisticRegression(C=2, class_weight=class_weight, tol=1e-8).fit(matrix, labels)
    ours = Classifier(
        learner="maxent", optimizer="lbfgs", l2=0.5, ngrams=1, class_weight=class_weight
    )
    assert (ours.fit(texts, labels).predict(texts) == theirs.predict(matrix)).mean() > 0.995
    if class_weight is None:
        assert ours.predict_proba(texts) == pytest.approx(theirs.predict_proba(matrix), abs=2e-3)


def test_nb_has_the_weights_of_multinomial_naive_bayes(noisy):
    texts, labels = noisy(300, 0.5)
    labels = [label + "x" * (n % 3 == 0) for n, label in enumerate(labels)]
    (part,) = fitted_model(
        Classifier(learner="nb", smoothing=0.7, ngrams=1).fit(texts, labels)
    ).scorer.fields
    words = [term.strip() for term in part.vocabulary.lexicon.terms.to_list()]
    matrix = TfidfVectorizer(sublinear_tf=True, vocabulary=words).fit_transform(texts)
    theirs = MultinomialNB(alpha=0.7).fit(matrix, labels).feature_log_prob_.T + np.log(len(words))
    assert part.weights / np.abs(part.weights).max() == pytest.approx(
        theirs / np.abs(theirs).max(), abs=1e-4
    )


@pytest.mark.parametrize(("kernel", "learns"), [("linear", False), ("rbf", True), ("poly", True)])
def test_only_a_kernel_learns_exclusive_or(kernel, learns):
    texts = [f"{a} {b} n{n}" for n in range(30) for a in ("hot", "cold") for b in ("up", "down")]
    model = Classifier(
        learner="svd-svm", kernel=kernel, ngrams=1, edges=False, dimensions=3, l2=0.01
    )
    assert (model.fit(texts, [0, 1, 1, 0] * 30).score(texts, [0, 1, 1, 0] * 30) == 1) == learns


def test_l1_alone_zeroes_most_weights(tickets, checked):
    model = Classifier(learner="maxent", l1=0.1).fit(*tickets)
    assert np.mean(fitted_model(model).scorer.fields[0].weights == 0) > 0.95
    assert model.score(*checked) > 0.85


def test_without_shuffling_the_seed_does_not_matter(tickets):
    def logits(**options):
        return fitted_model(Classifier(learner="maxent", **options).fit(*tickets)).logits(
            ["new card"]
        )

    assert np.array_equal(logits(shuffle=False, seed=1), logits(shuffle=False, seed=2))
    assert not np.array_equal(logits(seed=1), logits(seed=2))


def test_stopping_on_dev_rows_keeps_the_weights_with_the_lowest_dev_loss(noisy):
    rows, dev = noisy(400, 0.4), noisy(400, 0.4, seed=1)
    model = Classifier(learner="maxent", l2=0, epochs=50).fit(*rows, dev=dev)
    best = min(model.history_[1:], key=lambda one: one.dev_loss)
    result = tamis.evaluate(model, {"text": dev[0], "label": dev[1]})
    assert (result.log_loss, result.accuracy) == pytest.approx((best.dev_loss, best.dev_accuracy))
    assert model.history_[-1].examples < 10 * 400


def test_stopping_on_a_share_does_not_train_on_it(noisy):
    model = Classifier(learner="logistic", early_stopping=0.25, epochs=1).fit(*noisy(400, 0.4))
    assert model.history_[-1].examples == 300


@pytest.mark.parametrize("learner", ["maxent", "logistic"])
def test_partial_fit_learns_new_words_and_classes_after_loading(
    learner, tickets, checked, tmp_path
):
    Classifier(learner=learner).fit(*of_topics(tickets, TOPICS[1:])).save(tmp_path / "m.tamis")
    model = tamis.load(tmp_path / "m.tamis").partial_fit(*of_topics(tickets, TOPICS))
    assert model.classes_.tolist() == TOPICS
    assert model.score(*of_topics(checked, TOPICS)) > 0.93
    model.partial_fit(["zebra crossing", "zebra stripes"] * 5, ["animals"] * 10).save(
        tmp_path / "m.tamis"
    )
    assert tamis.load(tmp_path / "m.tamis").predict(["zebra", "change my pin"]).tolist() == [
        "animals",
        "change_pin",
    ]


def test_partial_fit_from_nothing_comes_close_to_fit(tickets, checked):
    model, (texts, labels) = Classifier(learner="maxent"), tickets
    model.partial_fit(texts[:1], labels[:1], classes=set(labels))
    for start in [*range(0, 600, 25)] * 2:
        model.partial_fit(texts[start : start + 25], labels[start : start + 25])
    assert model.score(*checked) > 0.88


def test_new_terms_and_a_tiny_step_change_no_score(tickets):
    frame = pl.DataFrame({"text": tickets[0], "by": list("abc") * 200})
    model = Classifier(learner="maxent", char_ngrams=(2, 4), category="by").fit(frame, tickets[1])
    new = {"text": ["refundz for my pinn", "qqq card"], "by": ["z", "a"]}
    before = fitted_model(model).logits(new)
    model.set_params(learning_rate=1e-12).partial_fit(new, ["change_pin"] * 2)
    assert fitted_model(model).logits(new) == pytest.approx(before, abs=1e-4)


def test_partial_fit_takes_lists_of_labels():
    model = Classifier(learner="logistic", epochs=20).partial_fit(
        ["red one", "blue one"], [["r"], []]
    )
    model.partial_fit(["red one", "blue one", "red and blue"], [["r"], ["b"], ["b", "r"]])
    assert model.predict(["red one", "red and blue"]) == [["r"], ["b", "r"]]


def test_partial_fit_says_what_it_cannot_do():
    assert not hasattr(Classifier(), "partial_fit")
    for options, labels, message in [
        ({"learner": "svm"}, [0, 1], 'learner="maxent"'),
        ({"learner": "maxent"}, [0, 0], "classes="),
        ({"learner": "maxent", "optimizer": "lbfgs"}, [0, 1], "sgd"),
        ({"learner": "maxent", "resample": "over"}, [0, 1], "all rows"),
    ]:
        with pytest.raises(TamisError, match=message):
            Classifier(**options).partial_fit(["a", "b"], labels)


@pytest.mark.parametrize(("how", "rows"), [("over", max), ("smote", max), ("under", min)])
def test_resampling_evens_classes_and_leaves_held_out_rows_unseen(noisy, how, rows, monkeypatch):
    texts, labels = noisy(600, 0.2)
    labels, tasks, train = labels[::-1], [], linear_blend.train_members
    monkeypatch.setattr(linear_blend, "train_members", lambda *a: tasks.append(a[1]) or train(*a))
    model, targets = ModelConfig.of(preset="fast", resample=how), encode_labels(labels)
    fit = fit_model(model, featurize(model, texts), targets, every_row=True)
    assert tasks[0].targets.totals().tolist() == [rows(targets.totals())] * 2
    # The labels are noise. A row that had leaked through a copy of itself would be recognised.
    rare = targets.codes == 0
    assert (fit.logits[rare, 0] < np.median(fit.logits)).mean() < 0.65


@pytest.mark.parametrize(("goal", "level"), [("recall", 0.9), ("precision", 0.5)])
def test_a_threshold_gives_the_wanted_recall_or_precision_on_new_rows(noisy, goal, level):
    model = Classifier(threshold=f"{goal}={level}").fit(*noisy(4000, 0.2))
    texts, labels = noisy(6000, 0.2, seed=1)
    found = tamis.evaluate(model, {"text": texts, "label": labels}).positive
    assert getattr(found, goal) == pytest.approx(level, abs=0.05)


@pytest.mark.parametrize("repeats_agree", [True, False])
def test_short_texts_are_memorised_unless_their_repeats_disagree(repeats_agree):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghij"), 7)) for _ in range(400)]
    labels = [int(word[-1] < "f") for word in words]
    again = [label if repeats_agree else 1 - label for label in labels[:40]]
    model = Classifier(char_ngrams=(1, 1)).fit(
        [*words, *words[:40], "bbbbbbb a"], [*labels, *again, 0]
    )
    (terms,) = tamis.explain(model, "bbbbbbb a", top=50).classes
    assert ("bbbbbbb a" in [term.term for term in terms.terms]) == repeats_agree


def test_rows_that_share_only_a_category_are_not_duplicates():
    rows = {
        "by": [f"author {n % 60}" for n in range(600)],
        "label": [n % 60 < 20 for n in range(600)],
    }
    trained = tamis.train(rows, category="by")
    assert trained.accuracy == 1
    assert trained.model.predict_proba({"by": ["author 3"]})[0, 1] > 0.9
    assert tamis.evaluate(trained.model, rows).repeated_rows == 0
