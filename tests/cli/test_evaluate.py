from pathlib import Path

import pytest
from sklearn import metrics

import tamis


def test_scores_are_those_of_the_predictions(command, model, examples, checked):
    result, classifier = (
        command("evaluate", model, examples / "checked.csv", "--json").json,
        tamis.load(model),
    )
    texts, labels = checked
    assert result["rows"] == 100
    assert result["accuracy"] == metrics.accuracy_score(labels, classifier.predict(texts))
    assert result["log_loss"] == pytest.approx(
        metrics.log_loss(labels, classifier.predict_proba(texts))
    )
    assert "auc" not in result


def test_an_unknown_class_counts_as_wrong_and_spelling_is_forgiven(command, model):
    Path("d.csv").write_text(
        "message,topic\nchange my pin, CHANGE_PIN\nchange my pin,other\nhello,\n"
    )
    outcome = command("evaluate", model, "d.csv", "--json")
    assert (outcome.json["rows"], outcome.json["accuracy"]) == (2, 0.5)
    assert 'no class "other"' in outcome.err


@pytest.mark.parametrize(
    ("classes", "typed"),
    [([1, 0], ["1", "0"]), ([1, 0], ["1.0", "0.0"]), ([True, False], ["TRUE", "False"])],
)
def test_typed_classes_match_their_spelling_in_csv(command, classes, typed):
    tamis.Classifier().fit(["good", "bad"], classes).save("m.tamis")
    Path("d.csv").write_text("text,label\ngood,{}\nbad,{}\n".format(*typed))
    result = command("evaluate", "m.tamis", "d.csv", "--json").json
    assert (result["accuracy"], result["auc"]) == (1, 1)


def test_labels_of_another_task_are_refused(command, model):
    Path("d.csv").write_text("text,label\ngood,yes\nbad,no\n")
    status, _, err = command("evaluate", model, "d.csv")
    assert status == 1 and "is one of the model's classes" in err
