import polars as pl
import pytest

import tamis
from tamis import Classifier, TamisError


@pytest.fixture(scope="module")
def frame(ticket_frame):
    return ticket_frame[:120].with_columns(desk=pl.Series(["a", "b", None] * 40))


@pytest.fixture(scope="module")
def dicts(frame):
    """A key is missing where its cell is empty."""
    return [{key: row[key] for key in row if row[key] is not None} for row in frame.to_dicts()]


def test_functions_read_a_list_of_dicts_as_they_read_a_frame(frame, dicts, folder):
    options = {"label": "topic", "category": "desk", "preset": "fast"}
    trained = tamis.train(dicts, **options)
    assert trained.to_dict() == tamis.train(frame, **options).to_dict()
    model = trained.model
    assert tamis.predict(model, dicts).table.equals(tamis.predict(model, frame).table)
    assert tamis.evaluate(model, iter(dicts)).to_dict() == tamis.evaluate(model, frame).to_dict()
    assert tamis.prepare(tuple(dicts)).table.equals(frame)
    assert tamis.add("p.tamis.db", dicts, label="topic").text == ["message"]


def test_the_classifier_reads_a_list_of_dicts_as_it_reads_a_frame(frame, dicts):
    rows = [{key: row[key] for key in row if key != "topic"} for row in dicts]
    ours = Classifier("fast", category="desk").fit(rows, frame["topic"])
    theirs = Classifier("fast", category="desk").fit(frame.drop("topic"), frame["topic"])
    assert (ours.predict_proba(rows) == theirs.predict_proba(frame)).all()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([{"text": "a"}, "b"], "Row 1 is a str"),
        (["a", {"text": "b"}], "Row 1 of the data is a dict"),
        ([("a", "x"), ("b", "y")], "Row 0 of the data is a tuple"),
        ({"text": "one text"}, 'Column "text" is one str'),
        ({"text": ["a"], "label": ["x", "y"]}, "differ in length"),
        (7, "data is 7. Give a path or a table"),
    ],
)
def test_what_is_neither_texts_nor_a_table_is_refused(model, data, cause):
    with pytest.raises(TamisError, match=cause):
        tamis.predict(model, data)


@pytest.mark.parametrize("named", [{}, {"text": "message"}])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_classifier_warns_of_the_columns_that_it_does_not_read(frame, named, method):
    with pytest.warns(UserWarning, match='the column "desk" of X') as caught:
        getattr(Classifier(learner="maxent", **named), method)(frame.drop("topic"), frame["topic"])
    assert [one.filename for one in caught] == [__file__]
