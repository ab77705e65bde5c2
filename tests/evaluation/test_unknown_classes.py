from pathlib import Path

import polars as pl
import pytest
from sklearn import metrics

import tamis


@pytest.fixture
def mixed(checked, folder):
    """The checked tickets, of which every fifth has one of ten labels that the model lacks."""
    texts, labels = checked
    labels = [label if n % 5 else f"new{n % 50}" for n, label in enumerate(labels)]
    pl.DataFrame({"message": texts, "topic": labels}).write_csv("mixed.csv")
    return texts, labels


def test_known_and_unknown_classes_are_scored_apart(command, model, mixed):
    (texts, labels), classifier = mixed, tamis.load(model)
    answers, classes = classifier.predict(texts), classifier.classes_.tolist()
    known = [n for n in range(100) if n % 5]
    truth = [labels[n] for n in known]
    found = command("evaluate", model, "mixed.csv", "--metric", "macro_f1", "--json").json
    assert found["accuracy"] == metrics.accuracy_score(labels, answers)
    macro = metrics.f1_score(labels, answers, labels=classes, average="macro")
    assert found["macro_f1"] == pytest.approx(macro) == found["score"]
    shares = classifier.predict_proba(texts)[known]
    assert found["log_loss"] == pytest.approx(metrics.log_loss(truth, shares))
    assert [one["label"] for one in found["per_class"]] == classes
    assert found["known"]["rows"] == 80
    assert found["known"]["accuracy"] == metrics.accuracy_score(truth, answers[known])
    alone = metrics.f1_score(truth, answers[known], average="macro")
    assert found["known"]["macro_f1"] == pytest.approx(alone)
    assert found["unknown"]["rows"] == 20
    first, *others = found["unknown"]["classes"]
    assert (first["label"], first["rows"], len(others)) == ("new0", 2, 9)
    assert first["taken_for"] in answers[[0, 50]]


def test_the_text_and_the_report_of_a_test_file_show_both(command, examples, mixed):
    run = command("train", examples / "tickets.csv", "--test", "mixed.csv", "--report", "r.html")
    for shown in (run.out, Path("r.html").read_text()):
        assert "Unknown classes: 20 rows with 10 labels" in shown
        assert "Known classes alone: accuracy" in shown and "new45" in shown


def test_without_unknown_classes_neither_part_is_there(command, model, examples):
    found = command("evaluate", model, examples / "checked.csv", "--json").json
    assert not {"known", "unknown"} & found.keys()


def test_a_class_that_starts_after_a_split_in_time_is_unknown_to_it():
    labels = ["a", "b"] * 40 + ["a", "b", "late", "late"] * 5
    texts = [f"{label}{label} w{n} v{n}" for n, label in enumerate(labels)]
    data = {"text": texts, "label": labels, "day": range(100)}
    result = tamis.train(data, time="day", holdout=0.2, preset="fast")
    assert (result.rows, result.accuracy) == (20, 0.5)
    assert (result.known.rows, result.known.accuracy, result.known.macro_f1) == (10, 1, 1)
    assert [(one.label, one.rows) for one in result.unknown.classes] == [("late", 10)]
    notes = tamis.compare(data, "nb", time="day", holdout=0.2).notes
    assert '"late" had no training row for 10 scored labels' in " ".join(notes)


def test_unknown_labels_of_multi_label_rows_are_set_aside_and_the_rows_stay():
    model = tamis.Classifier("fast").fit(
        ["cat", "dog", "cat dog"] * 5, [["c"], ["d"], ["c", "d"]] * 5
    )
    result = tamis.evaluate(model, {"text": ["cat", "dog"], "label": [["c", "new"], ["d"]]})
    assert (result.accuracy, result.macro_f1, result.micro_f1) == (0.5, 1, pytest.approx(0.8))
    assert (result.known.rows, result.known.accuracy, result.unknown.rows) == (2, 1, 1)
