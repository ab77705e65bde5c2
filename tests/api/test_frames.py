"""Tables from other libraries go in, and pandas frames come out."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import tamis


@pytest.fixture
def frame(ticket_frame):
    table = pd.DataFrame(ticket_frame.head(90).to_dict(as_series=False))
    table["topic"] = table["topic"].astype("category")
    table["seen"] = pd.date_range("2024-03-01", periods=90, tz="Europe/Paris")
    table[7] = pd.array([None, *range(89)], dtype="Int32")
    table["mixed"] = [1, "a", None] * 30
    table["plain"] = pd.Series(["a"] * 90, dtype=object)
    return table.set_axis(pd.Index([f"t{900 - n}" for n in range(90)], name="ticket"))


def assert_rows_of(frame, table):
    pd.testing.assert_frame_equal(table[frame.columns], frame.loc[table.index])


def test_predictions_have_the_index_and_the_types_of_the_input(model, frame):
    table = tamis.predict(model, frame).to_pandas()
    pd.testing.assert_frame_equal(table[frame.columns], frame)
    assert table["prediction"].tolist() == tamis.load(model).predict(frame["message"]).tolist()


def test_kept_rows_have_their_own_index(model, frame):
    every = tamis.predict(model, frame).to_pandas()
    wanted = every["prediction"].iloc[5]
    kept = tamis.predict(model, frame, keep=wanted).to_pandas()
    pd.testing.assert_frame_equal(kept, every[every["prediction"] == wanted])


def test_audited_rows_have_their_own_index(frame):
    table = tamis.audit(frame, text="message", label="topic", preset="fast").to_pandas()
    assert list(table.index) == list(frame.index[table["row"]]) != list(frame.index)
    assert_rows_of(frame, table)


def test_dropping_duplicates_keeps_an_index_with_levels_and_repeats():
    index = pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 2), ("a", 1)])
    frame = pd.DataFrame({"text": ["my card", "my card", "a loan", "the rate"]}, index)
    table = tamis.prepare(frame, dedupe=True).to_pandas()
    pd.testing.assert_frame_equal(table, frame.iloc[[0, 2, 3]])


def test_a_series_keeps_its_index_and_other_input_is_indexed_by_row(model, frame):
    assert tamis.predict(model, frame["message"]).to_pandas().index.equals(frame.index)
    table = tamis.prepare([{"text": text} for text in "aab"], dedupe=True).to_pandas()
    assert table["text"].to_dict() == {0: "a", 2: "b"}


def test_rows_that_were_written_are_not_there_to_convert(model, folder):
    with pytest.raises(tamis.TamisError, match="went to the output"):
        tamis.predict(model, ["my card"], "out.csv").to_pandas()


@pytest.mark.parametrize("function", [tamis.train, tamis.audit])
@pytest.mark.parametrize("kind", [list, pd.Series])
def test_texts_and_labels_apart_are_pointed_to_the_classifier(tickets, function, kind):
    with pytest.raises(tamis.TamisError, match=r"tamis\.Classifier\(\)\.fit\(X, y\)"):
        function(*map(kind, tickets))


def test_a_lazy_frame_is_a_table(model, ticket_frame):
    assert tamis.predict(model, ticket_frame.lazy().head(4)).rows == 4
    assert len(tamis.load(model).predict(ticket_frame.lazy().head(4))) == 4


@pytest.fixture(scope="module")
def with_arrow():
    """PyArrow changes how pandas works, and tamis must work without it, so it is kept apart."""
    if not (packages := os.environ.get("ARROW_PACKAGES")):
        assert not os.environ.get("CI"), "PyArrow and datasets are needed"
        pytest.skip("ARROW_PACKAGES is not set")
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), packages]))
    script = Path(__file__).with_name("arrow_user.py")
    done = subprocess.run(
        [sys.executable, script], env=os.environ | {"PYTHONPATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


DATASETS = ["dataset", "selected", "streamed"]


@pytest.mark.parametrize("kind", ["table", "batch", "reader", *DATASETS])
def test_arrow_tables_and_datasets_are_tables(with_arrow, kind):
    assert with_arrow[kind]["texts"] == ["lost card", "new loan"]
    assert with_arrow[kind]["fitted"] == ["card", "loan"]
    assert with_arrow[kind]["trained"] == (["card", "loan"] if kind in DATASETS else [0, 1])


def test_a_dataset_of_several_splits_is_refused(with_arrow):
    assert 'Pass one, as in data["train"]' in with_arrow["splits"]


def test_the_blanks_of_pandas_are_blank_in_dicts_too():
    rows = [{"text": "a", "label": one} for one in ("x", float("nan"), pd.NA, pd.NaT)]
    assert tamis.prepare(rows).table["label"].to_list() == ["x", None, None, None]
