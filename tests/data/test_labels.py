import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.data.folds import group_duplicates, stratified_folds
from tamis.data.labels.cleanup import clean_labels
from tamis.data.source import Source, SourceOptions
from tamis.errors import TamisError


def clean(labels, separator=None, spreadsheet=True):
    source = Source(None, "f", SourceOptions(), spreadsheet=spreadsheet)
    return clean_labels(pl.Series(labels), source, separator).to_list(), source.notes


def test_case_and_outer_spaces_merge_to_the_commonest_spelling():
    labels, notes = clean(["spam", "Spam", " spam ", "Not spam", "STRASSE", "Straße", "Straße"])
    assert labels == ["spam"] * 3 + ["Not spam"] + ["Straße"] * 3
    assert '"Spam" as "spam"' in notes[0]


@pytest.mark.parametrize("spreadsheet", [True, False])
def test_case_and_wrapping_punctuation_merge_in_every_format(spreadsheet):
    typed = ["Sports.", "Sports.", "**sports**", '"Sports"', "`SPORTS`", "[sports]", "sports"]
    assert clean(typed, spreadsheet=spreadsheet)[0] == ["sports"] * 7
    assert clean([["Tax."], ["tax", "TAX!"]], spreadsheet=spreadsheet)[0] == [["tax"], ["tax"]]


def test_punctuation_that_belongs_to_a_name_keeps_classes_apart():
    names = ["C", "C#", "C++", "A", "A*", "A+", "A-", ".NET", "NET", "!", ".", "+", "yes", "yes?"]
    assert clean(names) == (names, [])


def test_a_whole_number_is_one_class_with_or_without_decimals():
    assert clean(["1.0", "1.0", "1", "2,0", "2", "-1.00", "-1"])[0] == [*"11122", "-1", "-1"]
    assert clean(["1.000000000000000000e+00", "1"])[0] == ["1", "1"]
    codes = ["0111", "111", "1.1", "1.10", "10", "10.000"]
    assert clean(codes)[0] == codes


@pytest.mark.parametrize(
    "error",
    "#N/A #DIV/0! #NAME? #REF! #NV #WERT! #¡VALOR! #¿NOMBRE? #N/D #Н/Д #ЗНАЧ! #YOK Err:502".split(),  # noqa: SIM905
)
def test_a_spreadsheet_error_is_no_label(error):
    labels, notes = clean(["#bug", error, "#AI", "#1"])
    assert labels == ["#bug", None, "#AI", "#1"]
    assert error in notes[0]


@pytest.mark.parametrize(
    "form",
    ["{}; {}", "{}|{}", "{}#{}", "{}, {}", "{}\n{}", "{};#{}", "{};{};", "[{}, {}]", "{{{},{}}}"],
)
def test_cells_are_lists_where_their_parts_also_occur_alone(form):
    cells = ["tax", "law", "art", form.format("tax", "Law"), form.format("art", "new"), "law", None]
    lists = [["tax"], ["law"], ["art"], ["tax", "law"], ["art", "new"], ["law"], None]
    assert clean(cells)[0] == lists


@pytest.mark.parametrize(
    "names",
    [
        ["C#", "F#", "C", "Java"],
        ["C#", ".NET", "C#.NET"],
        ["Food, drink", "Travel", "Health, beauty"],
        ["Food, drink", "Food", "Travel"],
        ["Yes", "Yes, definitely", "Yes, somewhat", "No", "No, never"],
        ["Billing", "Billing|Refund", "Billing|Invoice", "Card|Lost", "Card|New"],
        ["Hardware", "Software", "Hardware/Software", "Sci/Tech"],
        ["positive", "negative", "very positive", "very negative"],
        ["Issue #1", "Issue #2", "Other"],
        ["[0, 10)", "[10, 20)", "(none)"],
    ],
)
def test_a_name_that_merely_contains_a_separator_is_one_class(names):
    assert clean(names * 3)[0] == names * 3


def test_names_with_the_separator_in_them_stay_whole_in_a_list():
    cells = ["Food, drink", "Travel", "Art", "Food, drink, Travel", "Art, Travel"]
    assert clean(cells)[0][0::3] == [["Food, drink"], ["Food, drink", "Travel"]]
    assert clean(["C#", "Go", "C##Go", "Go#C#"])[0] == [["C#"], ["Go"], ["C#", "Go"], ["Go", "C#"]]
    assert clean(["C#", "F#", "Go", "C#; F#"])[0][3] == ["C#", "F#"]


def test_separators_may_be_mixed():
    assert clean(["a", "b", "c", "a; b", "b;c", "a, c"])[0][3:] == [[*"ab"], [*"bc"], [*"ac"]]


@pytest.mark.parametrize(
    ("cells", "mark"),
    [
        (["a|b", "b|c", "c|a"], "|"),
        (["a", "a; b", "c; d"], ";"),
        (["a#b#c", "d#e#f", "g#a#h", "i#j#k", "l#d#m", "n#o#p"], "#"),
        (["a", "b", "c", "a/b", "b/c", "a/c"], "/"),
        (["a", "b", "c", "a b", "b c", "a c"], " "),
        (["1", "2", "5", "1,5", "2,5"], ","),
    ],
)
def test_cells_that_may_be_lists_are_asked_about(cells, mark):
    with pytest.raises(TamisError) as caught:
        clean(cells)
    assert f'--label-separator "{mark}" for several, or --label-separator none' in str(caught.value)
    assert clean(cells, "none")[0] == cells
    assert clean(cells, mark)[0] == [cell.replace("; ", ";").split(mark) for cell in cells]


_NAMES = st.lists(st.text("abcdé _", min_size=1, max_size=6), min_size=2, max_size=5).map(
    lambda names: [f"{name.strip()}{number}" for number, name in enumerate(names)]
)


@given(_NAMES, st.sampled_from(["; ", "|", "#", ", "]), st.data())
def test_joined_labels_are_read_back(names, joiner, data):
    several = st.lists(st.sampled_from(names), min_size=2, unique=True)
    rows = [[name] for name in names] + data.draw(st.lists(several, min_size=1, max_size=8))
    if not all(map(str.isdigit, names)):
        assert clean([joiner.join(row) for row in rows])[0] == rows


@given(st.lists(st.text("a1;,|#[]{}()'\"*. \n\\", max_size=8), min_size=1, max_size=8))
def test_any_cells_are_read_or_asked_about(cells):
    try:
        labels, _ = clean(cells)
    except TamisError as error:
        assert "--label-separator" in str(error)
    else:
        assert [one is None for one in labels] == [not cell.strip() for cell in cells]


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


@pytest.mark.parametrize(
    "cell",
    [
        '["a", "b c"]',
        "['a', 'b c']",
        "['a' 'b c']",
        "('a', 'b c')",
        "{'a', 'b c'}",
        'c("a", "b c")',
        "[a, b c]",
        '{"choices": ["a", "b c"]}',
    ],
)
def test_lists_written_as_text(cell):
    assert clean([cell, "[]", None])[0] == [["a", "b c"], [], None]


def test_brackets_alone_do_not_make_a_list():
    assert clean(["[bug]", "[idea]"])[0] == ["[bug]", "[idea]"]


def test_multi_hot_vectors_give_classes_by_position():
    assert clean([[0, 1, 1], [0, 0, 0], None], spreadsheet=False)[0] == [[1, 2], [], None]
    assert clean(["[1, 0, 0]", "[0, 0, 1]"])[0] == [[0], [2]]
    assert clean([[0, 1], [1, 0]], spreadsheet=False)[0] == [[0, 1], [1, 0]]


def test_an_error_in_a_list_is_left_out():
    assert clean(["a", "b", "a; b", "b; #N/A"])[0] == [["a"], ["b"], ["a", "b"], ["b"]]


def test_list_columns_keep_empty_lists_apart_from_missing_ones():
    assert clean([[2, 1], [], None], spreadsheet=False)[0] == [[2, 1], [], None]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60), st.integers(2, 7), st.integers(0, 99))
def test_folds_spread_every_class_evenly(classes, count, seed):
    classes = np.array(classes)
    folds = stratified_folds(classes, count, seed)
    for chosen in [classes >= 0, *(classes == k for k in range(4))]:
        assert np.ptp(np.bincount(folds[chosen], minlength=count)) <= 1


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40))
def test_duplicates_are_grouped_under_their_first_row(prints):
    groups, firsts = group_duplicates(np.array(prints, np.uint64))
    assert firsts[groups].tolist() == [prints.index(value) for value in prints]
