"""A project goes to ASReview and comes back.

ASReview needs older versions of pandas and rispy, so it runs in another process, with the packages
in the folder that `ASREVIEW_PACKAGES` names.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import tamis
from tamis.datasets.column_roles import TableReader
from tamis.project.session import Session

P = "p.tamis.db"
TITLES = ["Ants", "Bees", "Crabs", "Ducks", "Eels", "Frogs"]
# Ants and Bees are labelled by a file, and Crabs and Ducks by a person.
BEFORE = dict(zip(TITLES, [1, 0, 1, 0, None, None], strict=True))
CHANGES = {"Ants": 0, "Bees": 1, "Crabs": 0, "Eels": 1}
TRIPS = [("ris", "ris"), ("ris", "csv"), ("ris", "xlsx"), ("csv", "csv"), ("csv", "tsv")]
TRIPS += [("tsv", "xlsx"), ("xlsx", "xlsx"), ("xlsx", "csv")]
WORDS = {"references": ("relevant", "irrelevant"), "table": ("relevant", "irrelevant")}
WORDS |= {"own_words": ("in", "out")}


def labels(path=P):
    return dict(tamis.export(path, predictions=False).table["title", "label"].rows())


def reference(title, *notes):
    lines = ["TY  - JOUR", f"TI  - {title}", *(f"N1  - {note}" for note in notes), "ER  - "]
    return "\n".join(lines) + "\n"


def screened(folder, start):
    """A project with the decisions `BEFORE`, made from a RIS file or a table."""
    path, (yes, no) = folder / f"{start}.db", WORDS[start]
    table = {"title": TITLES, "abstract": [f"Of {title}" for title in TITLES], "issue": ["03"] * 6}
    if start == "references":
        marks = ["Seen. ASReview_relevant", "ASReview_irrelevant", *["mine"] * 4]
        tags = (
            "AU  - Ito, B\nAU  - Ng, C\nSN  - 11\nSN  - 22\nLB  - shelf 3\nIS  - 03\nPY  - 2020\nER"
        )
        content = "".join(map(reference, TITLES, marks)).replace("ER  -", f"{tags}  -")
        (folder / "start.ris").write_text(content)
        tamis.add(path, folder / "start.ris")
    elif start == "table":
        tamis.add(path, table | {"included": [1, 0, -1, -1, -1, -1]})
    else:
        given = {"label": [yes, no, None, None, None, None], "url": ["http://a.example"] * 6}
        tamis.add(path, table | given, classes=[yes, no], positive=yes)
    with Session(path) as session:
        session.judge("ana", "r1", 2, [1], "search")
        session.judge("ana", "r2", 3, [2], "search", "a; b")
    return path


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    """A folder with each project and what ASReview wrote, and what it read in each export."""
    if not (packages := os.environ.get("ASREVIEW_PACKAGES")):
        assert not os.environ.get("CI"), "ASReview is needed"
        pytest.skip("ASREVIEW_PACKAGES is not set")
    folder, jobs = tmp_path_factory.mktemp("asreview"), []
    for start in WORDS:
        path = screened(folder, start)
        for there in dict(TRIPS):
            tamis.export(path, folder / f"{start}.{there}", predictions=False)
            outputs = [f"{start}.{there}.{back}" for one, back in TRIPS if one == there]
            jobs.append({"source": f"{start}.{there}", "decisions": CHANGES, "outputs": outputs})
    run = subprocess.run(
        [sys.executable, Path(__file__).with_name("asreview_screener.py")],
        input=json.dumps(jobs),
        capture_output=True,
        text=True,
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(Path(packages).absolute())},
    )
    assert run.returncode == 0, run.stderr
    return folder, list(map(json.loads, run.stdout.splitlines()))


def test_asreview_reads_the_decisions_in_each_export(trips):
    assert trips[1] == [BEFORE] * 12


@pytest.mark.parametrize("start", WORDS)
@pytest.mark.parametrize(("there", "back"), TRIPS)
def test_decisions_changed_in_asreview_come_back(trips, folder, start, there, back):
    returned, (yes, no) = trips[0] / f"{start}.{there}.{back}", WORDS[start]
    expected = {title: {1: yes, 0: no}.get(one) for title, one in (BEFORE | CHANGES).items()}
    shutil.copy(trips[0] / f"{start}.db", P)
    columns = tamis.export(P, predictions=False).table.columns
    result = tamis.add(P, returned)
    assert (result.known, result.classes) == (6, [yes, no])
    assert (result.added_labels, result.changed_labels) == (1, 3)
    assert labels() == expected
    table = tamis.export(P, predictions=False).table
    assert table["asreview_note"].to_list() == [f"on {t}" if t in CHANGES else None for t in TITLES]
    gained = {"asreview_note", "imported_label", "imported_included"}
    assert set(table.columns) - set(columns) <= gained
    assert tamis.add(P, returned).added_labels == 0
    if there != "ris" or back == "ris":
        assert dict(TableReader().read_all(returned)[0]["title", "label"].rows()) == expected
    tamis.add("new.db", returned)
    assert labels("new.db") == expected


def test_a_mark_counts_anywhere_in_a_note_and_the_first_one_wins(folder):
    notes = {
        "Ants": ["Read twice. ASReview_relevant. Check the table."],
        "Bees": ["mine", "<p>ASReview_irrelevant, wrong species</p>"],
        "Crabs": ["ASReview_not_seen", "Once ASReview_relevant"],
        "Ducks": ["tamis_comment: not ASReview_relevant"],
    }
    Path("a.ris").write_text("".join(reference(title, *one) for title, one in notes.items()))
    tamis.add(P, "a.ris")
    assert list(labels().values()) == ["relevant", "irrelevant", None, None]
    assert tamis.export(P).table["notes"][0].to_list() == notes["Ants"]


def test_asreviews_mark_outranks_the_label_that_tamis_wrote(folder):
    Path("a.ris").write_text(
        reference("Ants", "ASReview_irrelevant", "tamis_label: relevant")
        + reference("Bees", "tamis_label: irrelevant", "ASReview_relevant")
        + reference("Crabs", "ASReview_not_seen", "tamis_label: relevant")
    )
    assert TableReader().read_all("a.ris")[0]["label"].to_list() == [
        "irrelevant",
        "relevant",
        "relevant",
    ]


def test_a_mark_is_read_in_the_projects_own_words(folder):
    tamis.add(P, {"title": ["Ants"], "label": ["in"]}, classes="in,out", positive="in")
    Path("a.ris").write_text(reference("Ants", "ASReview_irrelevant", "tamis_label: in"))
    assert (tamis.add(P, "a.ris").classes, labels()) == (["in", "out"], {"Ants": "out"})


def with_decisions(path, decisions):
    pl.read_csv(path).with_columns(asreview_label=pl.Series(decisions)).write_csv(path)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["a", "b", "c", None], ["irrelevant", "a", "c", "a"]),
        ([["a", "b"], ["b"], ["c"], None], [["b"], ["a", "b"], ["c"], ["a"]]),
    ],
)
def test_a_decision_changes_only_what_it_is_about(folder, before, after):
    tamis.add(P, {"title": TITLES[:4], "label": before}, positive="a")
    tamis.export(P, "out.csv", predictions=False)
    with_decisions("out.csv", ["0.00", "1.0", "0", " Yes"])
    tamis.add(P, "out.csv")
    assert list(labels().values()) == after


def test_a_label_given_after_the_export_stands(folder, monkeypatch):
    path = screened(folder, "table")
    tamis.export(path, "out.csv", predictions=False)
    with_decisions("out.csv", [1, 0, 0, 0, 1, None])
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    with Session(path) as session:
        session.judge("ben", "r3", 2, [1], "review")
        session.judge("ben", "r4", 4, [2], "search")
    assert "what people said of 2 documents" in tamis.add(path, "out.csv").notes[-1]
    assert (labels(path)["Crabs"], labels(path)["Eels"]) == ("relevant", "irrelevant")


def test_asreviews_column_outranks_the_one_that_it_started_from(folder):
    tamis.add(P, {"title": TITLES[:2], "label": [1, 0], "asreview_label": [0, 1]})
    assert list(labels().values()) == ["irrelevant", "relevant"]


def test_an_imported_column_of_decisions_is_kept_if_it_says_something_else(folder):
    tamis.add(P, {"title": TITLES[:3], "included": [1, 0, -1]})
    tamis.add(P, {"title": TITLES[1:3], "label": ["relevant"] * 2})
    table = tamis.export(P, "out.csv", predictions=False).table
    assert table["included", "imported_included"].rows() == [(1, 1), (1, 0), (1, -1)]


def test_a_project_written_as_references_has_its_present_labels(folder):
    Path("a.ris").write_text(reference("Ants", "ASReview_relevant"))
    tamis.add(P, "a.ris")
    tamis.add(P, {"title": ["Ants"], "abstract": [None], "label": ["irrelevant"]})
    tamis.prepare(P, "out.ris", dedupe=True)
    assert TableReader().read_all("out.ris")[0]["label"].to_list() == ["irrelevant"]
