"""Files that overlap, repeat or come back: no row doubles, and none is lost."""

import datetime
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tamis
from tamis.project.annotations import AnnotationLog
from tamis.project.imports.row_pairs import pair_rows
from tamis.project.session import Session
from tamis.project.store import Project

P = "p.tamis.db"
FORMATS = ["csv", "tsv", "xlsx", "json", "jsonl", "parquet", "ris"]
TEXTS = st.sampled_from(["one", "two", "three", None])


def exported(*columns, path=P):
    return tamis.export(path, predictions=False).table[columns].rows()


def after(files, columns, shown):
    Path(P).unlink(missing_ok=True)
    for rows in files:
        frame = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
        tamis.add(P, frame, text="text")
    return exported(*shown)


@st.composite
def imports_of(draw, row):
    """Files of these rows, and the same files shuffled, repeated and with their rows shuffled."""
    files = draw(st.lists(st.lists(row, min_size=1, max_size=6), min_size=1, max_size=3))
    repeats = draw(st.lists(st.sampled_from(files), max_size=2))
    return files, [draw(st.permutations(one)) for one in draw(st.permutations(files + repeats))]


@settings(max_examples=40)
@given(imports_of(st.tuples(TEXTS, st.sampled_from(["aB", "Ab", "7", "007"]))))
def test_each_row_is_there_as_often_as_in_the_file_that_has_it_most(folder, imports):
    files, shuffled = imports
    expected = Counter()
    for rows in files:
        expected |= Counter(rows)
    assert Counter(after(shuffled, ["text", "id"], ["text", "id"])) == expected


@settings(max_examples=40)
@given(imports_of(st.tuples(st.sampled_from(["one", "two"]), st.sampled_from(["x", "y", None]))))
def test_the_order_of_files_with_blank_cells_does_not_matter(folder, imports):
    columns = ["text", "topic"]
    first, second = (Counter(after(files, columns, columns)) for files in imports)
    assert first == second


@settings(max_examples=40)
@given(
    st.lists(
        st.dictionaries(
            st.sampled_from(["one", "two"]), st.sampled_from(["a", "b", None]), min_size=1
        ),
        min_size=1,
        max_size=5,
    )
)
def test_the_latest_file_that_labels_a_text_decides(folder, files):
    expected = {}
    for said in files:
        expected |= {text: label or expected.get(text) for text, label in said.items()}
    columns = ["text", "label"]
    assert sorted(after([list(one.items()) for one in files], columns, columns)) == sorted(
        expected.items()
    )


ROWS = st.lists(st.tuples(*[st.sampled_from([None, 1, 2])] * 3), max_size=8)


@given(ROWS, ROWS)
def test_only_rows_that_agree_are_paired_and_no_such_two_are_left(new, stored):
    def agree(row, place):
        both = [a == b for a, b in zip(new[row], stored[place], strict=True) if a and b]
        return all(both) if both else not (any(new[row]) and any(stored[place]))

    pairs = pair_rows(new, stored)
    assert len(set(pairs.values())) == len(pairs)
    assert all(agree(*pair) for pair in pairs.items())
    rows, places = set(range(len(new))) - set(pairs), set(range(len(stored))) - {*pairs.values()}
    assert not any(agree(row, place) for row in rows for place in places)
    assert len(pair_rows(new, new[::-1])) == len(new)


def test_many_rows_of_one_text_are_known_in_any_order(folder):
    frame = pl.DataFrame({"id": range(400), "text": ["same"] * 200 + list(map(str, range(200)))})
    tamis.add(P, frame)
    assert tamis.add(P, frame.reverse()).known == 400
    assert tamis.add(P, {"id": [5, 400], "text": ["same", "same"]}).copies == 1
    assert exported("id") == [(number,) for number in range(401)]


@pytest.mark.parametrize("first", [{}, {"label": "topic"}])
@pytest.mark.parametrize("second", [{}, {"label": "topic"}])
def test_a_copy_with_more_labels_adds_no_rows(folder, first, second):
    texts = ["one", "two", "two", None]
    tamis.add(P, {"id": [1, 2, 3, 4], "text": texts, "topic": ["a", None, None, None]}, **first)
    tamis.add(P, {"id": [1, 2, 3, 4], "text": texts, "topic": ["a", "b", "b", "c"]}, **second)
    assert exported("id", "topic") == [(1, "a"), (2, "b"), (3, "b"), (4, "c")]


@pytest.mark.parametrize("step", [1, -1])
def test_copies_that_were_filled_in_by_two_people_add_up(folder, step):
    blank = {"text": ["one", "two"], "ana": [None, None], "ben": [None, None]}
    for filled in [{"ana": ["a", "b"]}, {"ben": ["b", None]}][::step]:
        tamis.add(P, blank | filled)
    assert exported("text", "ana", "ben") == [("one", "a", "b"), ("two", "b", None)]


def test_a_column_that_gave_labels_once_never_tells_rows_apart(folder):
    tamis.add(P, {"text": ["one", "two"], "topic": ["a", "b"]}, label="topic")
    assert tamis.add(P, {"text": ["one", "two"], "topic": ["b", "a"]}).known == 2


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
def test_a_row_without_an_id_matches_only_one_of_two_with_ids(folder, order):
    files = [{"text": ["ok"]}, {"text": ["ok"], "id": [1]}, {"text": ["ok"], "id": [2]}]
    for number in order:
        tamis.add(P, files[number])
    assert sorted(exported("id")) == [(1,), (2,)]


def test_a_cell_of_another_type_is_filled_in_as_text(folder):
    tamis.add(P, {"text": ["one", "two"], "year": [2020, None]})
    tamis.add(P, {"text": ["two"], "Year": ["in press"]})
    assert exported("year") == [("2020",), ("in press",)]


def test_opening_a_file_again_does_not_undo_a_later_correction(folder):
    pl.DataFrame({"text": ["one", "two"], "label": ["a", "a"]}).write_csv("pile.csv")
    tamis.add(P, "pile.csv", merge=False)
    tamis.add(P, {"text": ["one"], "label": ["b"]})
    pl.DataFrame({"text": ["one", "two"], "label": ["a", "c"]}).write_csv("pile.csv")
    tamis.add(P, "pile.csv", merge=False)
    assert exported("label") == [("b",), ("c",)]


def awkward_cells():
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5, 678_901)
    frame = {
        "message": ["=1+1", "two\nlines", "same", "same", None, None],
        "code": ["007", "-x", "TRUE", None, "a", "b"],
        "share": [1 / 3, 1e-300, 2.0, None, 1e20, -0.5],
        "big": [2**62, 1, None, 3, 4, 5],
        "at": [moment, moment.replace(hour=0, minute=0, second=0, microsecond=0)] * 3,
        "zoned": [moment.replace(tzinfo=datetime.UTC)] * 6,
        "day": [moment.date()] * 6,
        "tags": [["x", "y"], [], ["x"], None, ["é", "z"], ["x"]],
        "flag": [True, False, None] * 2,
        "comment": ["mine"] * 6,
        "author": ["Ito, B"] * 6,
        "label": ["a", "b", None, None, "a", None],
    }
    tamis.add(P, frame, text="message")


def several_files():
    tamis.add(P, {"id": [1, 2], "text": ["one", "two"], "topic": ["a", "b"]}, label="topic")
    tamis.add(P, {"head": ["three"], "rest": ["more"]}, text=["head", "rest"])
    tamis.add(P, ["four", "one"])
    Path("in.ris").write_text("TY  - BOOK\nTI  - Five\nAB  - six\nAU  - A\nAU  - B\nER  - \n")
    tamis.add(P, "in.ris")


def two_fields_without_labels():
    tamis.add(
        P, {"title": ["A", "B", None], "text": ["x", None, "z"], "url": ["http://a.example"] * 3}
    )


def one_of_two_texts():
    tamis.add(P, {"title": ["A", "B"], "abstract": ["x", "y"]}, text="title")


def known_positives():
    ticket_frame = {"title": ["A", "B", "C"], "abstract": ["x", "y", "z"], "included": [1, 0, -1]}
    tamis.add(P, ticket_frame, positives={"title": ["From elsewhere"]})
    with Session(P) as session:
        session.judge("ana", "r1", 1, [1], "search", "on second thought")


def several_labels():
    tamis.add(
        P, {"text": ["one", "two", "three"], "label": [["a", "b"], ["b"], None]}, positive="a"
    )


def stored(version):
    return lambda: shutil.copy(Path(__file__).with_name("formats") / f"{version}.tamis.db", P)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    "make",
    [
        awkward_cells,
        several_files,
        two_fields_without_labels,
        one_of_two_texts,
        known_positives,
        several_labels,
        pytest.param(stored(1), id="format_1"),
        pytest.param(stored(2), id="feeds"),
    ],
)
def test_a_project_is_the_same_after_its_export_is_added(folder, make, kind):
    def ticket_frame():
        with Project(P) as project:
            return AnnotationLog(project).random_order.tolist()

    make()
    before, order = tamis.export(P, predictions=False).table, ticket_frame()
    tamis.export(P, f"out.{kind}", predictions=False, sort=kind == "csv")
    result = tamis.add(P, f"out.{kind}")
    assert (result.added, result.copies, result.added_labels) == (0, 0, 0)
    assert tamis.export(P, predictions=False).table.to_dicts() == before.to_dicts()
    assert ticket_frame() == order


def test_labels_typed_into_an_export_are_imported(folder):
    tamis.add(P, {"title": ["A", "B", "C"], "label": ["relevant", "relevant", None]})
    tamis.export(P, "out.csv")
    typed = pl.Series("label", ["relevant", "irrelevant", "relevant"])
    pl.read_csv("out.csv").with_columns(typed).write_csv("out.csv")
    tamis.add(P, "out.csv")
    assert exported("title", "label") == list(zip("ABC", typed, strict=True))


def test_predictions_that_are_added_back_are_not_kept(folder, model, examples):
    tamis.add(P, examples / "new.csv")
    before = tamis.export(P).table
    tamis.predict(model, examples / "new.csv", "out.csv")
    tamis.add(P, "out.csv")
    assert tamis.export(P).table.equals(before)


def test_a_project_that_is_added_to_another_brings_all_its_rows(folder):
    tamis.add("other.db", {"id": [1, 2], "text": ["same", "Same"], "label": ["a", None]})
    tamis.add("other.db", {"id": [3], "body": ["more"]}, text="body")
    tamis.add(P, {"id": [2, 4], "text": ["Same", "mine"]})
    tamis.add(P, "other.db")
    expected = [(1, "same", "a"), (2, "Same", "a"), (3, "more", None), (4, "mine", None)]
    assert sorted(exported("id", "text", "label")) == expected
    assert tamis.add("other.db", "other.db").known == 3


def test_an_infinite_number_is_kept(folder):
    tamis.add(P, {"text": ["one", "two"], "ratio": [float("inf"), 0.5]})
    assert exported("ratio") == [("inf",), ("0.5",)]


def test_an_export_in_ris_is_known_under_the_column_names_that_it_has_there(folder):
    tamis.add(P, {"title": ["A", "B"], "text": ["one", "two"], "label": ["a", None]}, text="text")
    tamis.export(P, "out.ris", predictions=False)
    assert tamis.add(P, "out.ris", text=["title", "abstract"]).known == 2


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere a file's name is always text")
def test_a_file_whose_name_is_no_text(folder):
    Path(name := os.fsdecode(b"caf\xe9.csv")).write_text("text,label\none,a\n")
    tamis.add(P, name)
    assert exported("label", "labelled_by") == [("a", "caf?.csv")]
