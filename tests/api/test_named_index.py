"""A pandas frame's named index is a column in files and projects, which have no index."""

import io

import pandas as pd
import polars as pl
import pytest

import tamis

TEXTS = ["my card is lost", "the parcel is late", "my card is lost", "a parcel went astray"]
LABELS = ["card", "post", "card", "post"]
KEYS = ["T7", "T3", "T9", "T1"]


@pytest.fixture(scope="module")
def model():
    return tamis.Classifier(preset="fast").fit(TEXTS, LABELS)


@pytest.fixture
def frame():
    return pd.DataFrame({"text": TEXTS}, index=pd.Index(KEYS, name="key"))


def test_each_written_row_has_its_own_key(model, frame, tmp_path):
    path = tmp_path / "out.csv"
    tamis.predict(model, frame, path, keep="post")
    assert pl.read_csv(path)[:, :2].rows() == [("T3", TEXTS[1]), ("T1", TEXTS[3])]
    tamis.predict(model, frame["text"], stream := io.BytesIO())
    assert pl.read_csv(stream.getvalue())["key"].to_list() == KEYS
    result = tamis.prepare(frame, path, dedupe=True)
    assert pl.read_csv(path)["key"].to_list() == ["T7", "T3", "T1"]
    assert list(result.to_pandas().columns) == ["text"]


def test_a_project_keeps_the_keys(frame, tmp_path):
    assert tamis.add(tmp_path / "p.db", frame).text == ["text"]
    assert tamis.export(tmp_path / "p.db").table["key"].to_list() == KEYS
    assert tamis.add(tmp_path / "p.db", frame).known == 4


@pytest.mark.parametrize(
    ("change", "columns"),
    [
        (lambda rows: rows.rename_axis(None), ["text"]),
        (lambda rows: rows.reset_index().set_index("key", drop=False), ["key", "text"]),
        (lambda rows: rows.assign(key=1), ["index_key", "text", "key"]),
        (lambda rows: rows.assign(n=1).set_index("n", append=True), ["key", "n", "text"]),
        (lambda rows: rows.set_axis(pd.period_range("2020", periods=4, name="y")), ["y", "text"]),
        (lambda rows: rows.set_axis(pd.date_range("2020", periods=4, name="d")), ["d", "text"]),
    ],
)
def test_only_named_levels_are_added_and_none_twice(frame, tmp_path, change, columns):
    tamis.prepare(change(frame), tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").columns == columns
