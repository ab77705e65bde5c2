"""A model is no surer of rows that it trained on under guessed labels than it has reason to be."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse

import tamis
from tamis import Classifier
from tamis.learners.label_propagation import TermGraph
from tamis.model.classifier import fitted_model
from tamis.model.training.memorisation import rare_term_correction
from tamis.native.sparse import from_scipy
from tamis.project import cluster_actions
from tamis.project.store import Project


def opinions(count, seed, classes=2, shares=None):
    """Texts of Zipf-distributed words, each of which leans a little towards one class."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, count, p=shares)
    words = np.arange(3_000)
    chances = (1 + 1.5 * (words % classes == np.arange(classes)[:, None])) / (words + 20)
    chances /= chances.sum(axis=1, keepdims=True)
    names = ["".join(chr(97 + n) for n in row) for row in NAMES]
    texts = [" ".join(names[w] for w in rng.choice(words, 12, p=chances[k])) for k in labels]
    return texts, np.array([f"class {label}" for label in labels])


NAMES = np.random.default_rng(0).integers(0, 26, (3_000, 6))


def overconfidence(table, labels):
    return table["confidence"].mean() - (table["prediction"].to_numpy() == labels).mean()


def predicted(model, texts):
    return tamis.predict(model, texts).table


@pytest.mark.parametrize(("classes", "copies"), [(2, 1), (4, 1), (2, 3)])
def test_blank_rows_of_the_training_file_are_as_calibrated_as_new_ones(classes, copies, command):
    (texts, labels), new = opinions(1_800, 1, classes), opinions(1_500, 2, classes)
    blank = texts[300:] * copies
    given = [*labels[:300].tolist(), *[None] * len(blank)]
    pl.DataFrame({"text": texts[:300] + blank, "label": given}).write_csv("data.csv")
    assert "unlabelled rows" in command("train", "data.csv", "-o", "m.tamis", "--no-score").err
    own, fresh = predicted("m.tamis", texts[300:]), predicted("m.tamis", new[0])
    assert overconfidence(own, labels[300:]) == pytest.approx(
        overconfidence(fresh, new[1]), abs=0.04
    )


@pytest.mark.parametrize("preset", ["fast", "balanced"])
def test_a_student_is_calibrated_on_its_own_training_rows(preset, folder):
    teacher, (unlabelled, truth) = Classifier().fit(*opinions(600, 1, 4)), opinions(1_500, 2, 4)
    student = tamis.distill(teacher, unlabelled, "student.tamis", preset=preset).model
    assert overconfidence(predicted("student.tamis", unlabelled), truth) == pytest.approx(
        overconfidence(predicted(teacher, unlabelled), truth), abs=0.03
    )
    assert np.array_equal(
        fitted_model(tamis.load("student.tamis")).logits(unlabelled),
        fitted_model(student).logits(unlabelled),
    )


def provisional_project(texts, labels, read, wrong):
    """The first rows have real labels. The others have provisional ones, some of them wrong."""
    given = [*labels[:read].tolist(), *[None] * (len(texts) - read)]
    tamis.add("p.db", pl.DataFrame({"text": texts, "label": given}), label="label")
    flipped = np.random.default_rng(0).random(len(texts)) < wrong
    with Project("p.db") as project, project.write_transaction():
        for number, name in project.database.execute("SELECT rowid, name FROM classes").fetchall():
            rows = ((labels == name) != flipped).nonzero()[0]
            cluster_actions.add_provisional_labels(
                project, rows[rows >= read].tolist(), number, "me"
            )
    return flipped[read:]


def test_provisional_labels_are_not_echoed_back(folder):
    texts, labels = opinions(1_200, 1)
    flipped = provisional_project(texts, labels, 200, 0.3)
    table = tamis.export("p.db").table[200:]
    right = table["prediction"].to_numpy() == labels[200:]
    assert right[flipped].mean() == pytest.approx(right[~flipped].mean(), abs=0.08)
    new, truth = opinions(1_500, 2)
    fresh = predicted(tamis.train("p.db", score=False).model, new)
    assert overconfidence(table, labels[200:]) == pytest.approx(
        overconfidence(fresh, truth), abs=0.04
    )


def test_provisional_labels_alone_give_no_confidence(folder):
    provisional_project(*opinions(1_200, 1), 6, 0)
    result = tamis.export("p.db")
    assert any("not calibrated" in note for note in result.notes)
    assert (result.table["confidence"] > 0.9).mean() < 0.01


def test_a_rare_class_stays_rare_when_the_labelled_rows_are_balanced():
    few, (unlabelled, truth) = opinions(200, 1), opinions(2_000, 2, shares=[0.95, 0.05])
    alone, helped = Classifier().fit(*few), Classifier().fit(*few, unlabelled=unlabelled)
    assert helped.score(unlabelled, truth) > alone.score(unlabelled, truth) - 0.01


@pytest.mark.parametrize("seed", range(3))
def test_the_correction_is_ridge_regression(seed):
    rng = np.random.default_rng(seed)
    matrix = scipy.sparse.random_array((40, 600), density=0.02, rng=rng, format="csr")
    frequencies = np.bincount(matrix.indices, minlength=600)
    residuals, dense = rng.standard_normal((40, 3), np.float32), matrix.toarray()
    varied = dense.T / frequencies.clip(1)[:, None] ** 4
    expected = varied @ np.linalg.solve(dense @ varied + 0.003 * np.eye(40), residuals)
    found = rare_term_correction(from_scipy(matrix), frequencies, residuals)
    assert found == pytest.approx(expected, abs=0.01)


def test_propagation_gives_a_row_what_the_other_rows_say():
    rng = np.random.default_rng(0)
    matrix = scipy.sparse.random_array((30, 50), density=0.2, rng=rng, format="csr")
    shares, dense = rng.random((30, 2)), matrix.toarray()
    masses = (dense**2).sum(axis=0)
    likeness = dense / (masses + 0.01 * masses.sum() / 30) @ dense.T
    np.fill_diagonal(likeness, 0)
    expected = likeness @ ((shares - shares.mean(axis=0)) / shares.std(axis=0))
    _, from_others, _ = TermGraph(from_scipy(matrix), 50).propagate(shares)
    assert from_others == pytest.approx(expected, abs=0.01)


def test_classes_of_one_row_warn_of_classes_that_were_never_seen(tickets, checked):
    """A quarter of all rows are each of a class of their own, so no model can get those right."""
    texts, labels = tickets[0][::5], tickets[1][::5]
    strangers = [f"stranger {number}" for number in range(40)]
    model = Classifier().fit(texts + tickets[0][1:200:5], labels + strangers)
    assert predicted(model, checked[0])["confidence"].mean() < 0.75


@pytest.mark.parametrize("preset", ["fast", "balanced"])
def test_a_dozen_labels_give_little_confidence(preset):
    new, truth = opinions(500, 99, 4)
    models = (Classifier(preset).fit(*opinions(12, seed, 4)) for seed in range(6))
    assert np.mean([overconfidence(predicted(model, new), truth) for model in models]) < 0.2


@pytest.mark.parametrize("blank", [0, 150])
def test_copies_under_other_ticket_numbers_give_no_confidence(blank):
    def tickets(count, seed):
        texts, labels = opinions(count, seed)
        numbered = [
            f"{text} ticket {seed}{row}x{n}" for row, text in enumerate(texts) for n in "12345"
        ]
        return numbered, labels.repeat(5)

    new, truth = tickets(150, 2)
    model = Classifier().fit(*tickets(50, 1), unlabelled=new if blank else None)
    assert overconfidence(predicted(model, new), truth) < 0.12
    assert fitted_model(model).fingerprints.size == 250


def test_few_patterns_calibrate_only_if_the_blank_rows_follow_them():
    texts, labels = opinions(10, 1)
    known, same = ([f"{text} {n}" for text in texts for n in range(a, a + 6)] for a in (0, 6))
    unlabelled_sets = same, opinions(100, 2)[0]
    models = [
        Classifier().fit(known, labels.repeat(6), unlabelled=unlabelled)
        for unlabelled in unlabelled_sets
    ]
    assert [fitted_model(model).calibrated for model in models] == [True, False]
