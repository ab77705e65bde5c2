"""tamis reads its own CSV files back without the apostrophes that guard against formulas."""

import csv
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis
from tamis.data.writer import write_table

TEXTS = ["=SUM(A1)", "-5 degrees", "@ana hi", "+44 no", "'tis so", "'quoted'", "'=real", "'-5", "-"]


def read_back(path):
    return tamis.prepare(path, header_row=1).table


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz"])
def test_predictions_are_read_back_as_they_were(model, folder, name):
    tamis.predict(model, {"message": TEXTS, "=sum": TEXTS[::-1]}, name)
    table = read_back(name)
    assert table["message"].to_list() == TEXTS
    assert table["=sum"].to_list() == TEXTS[::-1]


def test_a_second_round_trip_writes_the_same_file(folder):
    tamis.prepare({"id": range(len(TEXTS)), "text": TEXTS}, "one.csv")
    tamis.prepare("one.csv", "two.csv")
    assert Path("two.csv").read_text() == Path("one.csv").read_text()
    assert "\n0,'=SUM(A1)\n" in Path("two.csv").read_text()


@given(st.lists(st.text("'=+-@ 1a\t", min_size=1, max_size=5), max_size=6))
def test_reading_undoes_writing(folder, texts):
    texts = [*texts, "=x"]
    write_table([pl.DataFrame({"text": texts, "n": range(len(texts))})], "out.csv")
    assert read_back("out.csv")["text"].to_list() == texts


@pytest.mark.parametrize(
    "texts", [["'=' isn't a word", "'@home' is my tag", "'tis"], ["'=typed so", "=bare", "plain"]]
)
def test_apostrophes_of_a_file_that_is_not_guarded_stay(folder, texts):
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    assert read_back("in.csv")["text"].to_list() == texts


def test_labels_that_start_with_a_sign_are_the_same_classes_after_an_export(folder):
    tamis.add("a.tamis.db", {"text": ["good", "bad"], "label": ["+pos", "-neg"]})
    tamis.export("a.tamis.db", "out.csv", predictions=False)
    assert sorted(tamis.add("b.tamis.db", "out.csv").classes) == ["+pos", "-neg"]


def test_raw_is_refused_where_nothing_would_be_guarded(model, folder):
    with pytest.raises(tamis.TamisError, match="--raw has no effect except on CSV"):
        tamis.predict(model, TEXTS, "out.parquet", raw=True)
    tamis.prepare(["=a", "=a"], "out.xlsx", dedupe=True, dropped="dropped.csv", raw=True)
    assert ",=a," in Path("dropped.csv").read_text()
