import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.data.folds import deal, group_duplicates
from tamis.data.labels import clean_labels
from tamis.data.source import ReadOptions, Source


def clean(labels, separator=None, spreadsheet=True):
    source = Source(None, "f", ReadOptions(), spreadsheet=spreadsheet)
    return clean_labels(pl.Series(labels), source, separator).to_list(), source.notes


def test_case_and_outer_spaces_merge_to_the_commonest_spelling():
    labels, notes = clean(["spam", "Spam", " spam ", "Not spam", "STRASSE", "Straße", "Straße"])
    assert labels == ["spam"] * 3 + ["Not spam"] + ["Straße"] * 3
    assert '"Spam" as "spam"' in notes[0]


def test_typed_files_keep_case_apart():
    assert clean(["US", "us"], spreadsheet=False) == (["US", "us"], [])


def test_only_blanks_are_missing():
    assert clean(["NA", "None", "null", "nan", "", " ", None])[0] == [
        "NA",
        "None",
        "null",
        "nan",
        *[None] * 3,
    ]


def test_numbers_are_strings_in_a_spreadsheet_and_numbers_elsewhere():
    assert clean([1.0, 2.0, None])[0] == ["1", "2", None]
    assert clean([1.0, float("nan")], spreadsheet=False)[0] == [1, None]
    assert clean([1.0, 1.5], spreadsheet=False)[0] == ["1", "1.5"]


def test_a_separator_splits_labels():
    labels, _ = clean(["a; b", "A;a;", None, ";", "[]", "b", "a"], ";")
    assert labels == [["a", "b"], ["a"], None, [], [], ["b"], ["a"]]


@pytest.mark.parametrize("cell", ['["a", "b c"]', "['a', 'b c']", "['a' 'b c']"])
def test_lists_written_as_text(cell):
    assert clean([cell, "[]", None])[0] == [["a", "b c"], [], None]


def test_brackets_alone_do_not_make_a_list():
    assert clean(["[bug]", "[idea]"])[0] == ["[bug]", "[idea]"]


def test_list_columns_keep_empty_lists_apart_from_missing_ones():
    assert clean([[2, 1], [], None], spreadsheet=False)[0] == [[2, 1], [], None]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60), st.integers(2, 7), st.integers(0, 99))
def test_folds_spread_every_class_evenly(classes, count, seed):
    classes = np.array(classes)
    folds = deal(classes, count, seed)
    for chosen in [classes >= 0, *(classes == k for k in range(4))]:
        assert np.ptp(np.bincount(folds[chosen], minlength=count)) <= 1


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40))
def test_duplicates_are_grouped_under_their_first_row(prints):
    groups, firsts = group_duplicates(np.array(prints, np.uint64))
    assert firsts[groups].tolist() == [prints.index(value) for value in prints]
