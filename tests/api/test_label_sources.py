"""Labels come from the columns and rows that hold them, and from no others."""

import polars as pl
import pytest

import tamis
from tamis.errors import TamisError

WORDS = {"art": "paint canvas", "law": "court judge", "tax": "levy income"}
LABELS = list(WORDS) * 30
TEXTS = [f"the {WORDS[label]} is in note n{n}" for n, label in enumerate(LABELS)]
TABLE = pl.DataFrame({"text": TEXTS, "label": LABELS})


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(data, **options):
    return tamis.train(data, preset="fast", **options)


@pytest.fixture(scope="module")
def model():
    return train(TABLE).model


def test_a_model_is_not_scored_against_its_own_answers(model):
    tamis.predict(model, TABLE.drop("label"), "once.csv", top=2)
    tamis.predict(model, "once.csv", "twice.csv")
    for name in ("once.csv", "twice.csv"):
        with pytest.raises(TamisError, match=r"no column of labels.*came from tamis"):
            tamis.evaluate(model, name)
    with pytest.raises(TamisError, match="came from tamis"):
        train(TABLE, test="once.csv")
    assert tamis.evaluate(model, "once.csv", label="prediction").accuracy == 1


def test_the_suggestions_of_an_audit_are_no_labels():
    tamis.audit(TABLE, "audit.csv", preset="fast")
    with pytest.raises(TamisError, match="came from tamis"):
        train(pl.read_csv("audit.csv").drop("label"))


def test_evaluate_names_a_label_column_that_is_not_the_models(model):
    corrected = ["law", *LABELS[1:]]
    table = pl.DataFrame({"text": TEXTS, "prediction": LABELS, "corrected": corrected})
    result = tamis.evaluate(model, table)
    assert result.accuracy == pytest.approx(89 / 90)
    assert any("corrected" in note for note in result.notes)
