"""`add`, `export` and `backup`."""

import datetime
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis
from tamis import TamisError
from tamis.project import classes, schema
from tamis.project.annotations import AnnotationLog
from tamis.project.full_text_search import index_next_batch, search
from tamis.project.imports import rows
from tamis.project.session import Session
from tamis.project.store import Project

P = "p.tamis.db"


def labels(path=P):
    return tamis.export(path, predictions=False).table["label"].to_list()


def dump(path=P):
    with closing(sqlite3.connect(path)) as database:
        return list(database.iterdump())


def test_a_file_added_twice_adds_nothing(command, examples):
    first = command("add", P, examples / "tickets.csv", "--label", "topic", "--json").json
    assert (first["added"], first["added_labels"], first["text"]) == (600, 600, ["message"])
    before = dump()
    again = command("add", P, examples / "tickets.csv", "--label", "topic", "--json").json
    assert (again["added"], again["added_labels"], again["known"]) == (0, 0, 600)
    assert dump() == before
    assert sorted(path.name for path in Path().iterdir()) == [P]


@pytest.mark.parametrize("kind", ["csv", "xlsx", "jsonl", "parquet"])
def test_an_export_added_back_adds_nothing(folder, kind):
    texts = ["=1+1 is a sum", "- a list", "plain words", "plain words"]
    tamis.add(
        P,
        {
            "n": [1.5, 2, 3, 4],
            "at": [datetime.datetime(2024, 1, 2, 3)] * 4,
            "text": texts,
            "label": ["a", "b", None, None],
        },
    )
    tamis.export(P, f"out.{kind}")
    result = tamis.add(P, f"out.{kind}")
    assert (result.added, result.copies, result.added_labels) == (0, 0, 0)


def test_rows_with_one_text_are_labelled_once_and_all_exported(folder):
    tamis.add(
        P, {"id": [1, 2, 3], "text": ["Thank you", "thank  YOU", "no"], "label": ["a", None, None]}
    )
    later = tamis.add(
        P, {"ID": [2, 9], "Text": ["thank  YOU", "Thank you"], "month": ["May", "May"]}
    )
    assert (later.added, later.copies, later.known, later.documents) == (0, 1, 1, 2)
    table = tamis.export(P).table
    assert table["id", "month", "label"].rows() == [
        (1, None, "a"),
        (2, "May", "a"),
        (3, None, None),
        (9, "May", "a"),
    ]


def test_columns_come_back_with_their_types(folder):
    frame = pl.DataFrame(
        {
            "text": ["a b", "", ""],
            "^count$": [2**62, None, -1],
            "share": [0.1, 1e-300, None],
            "day": [datetime.date(2024, 2, 29), None, None],
            "moment": [datetime.datetime(2024, 1, 2, 3, 4, 5, 6, datetime.UTC), None, None],
            "tags": [["x", "y"], [], None],
            "flag": [True, False, None],
        }
    )
    assert tamis.add(P, frame).documents == 3
    assert tamis.export(P).table[:, : frame.width].equals(frame)


@given(st.lists(st.text(max_size=12).map(lambda text: "x" + text), min_size=1, max_size=8))
def test_any_text_comes_back_as_it_was(folder, texts):
    Path(P).unlink(missing_ok=True)
    tamis.add(P, {"text": texts})
    assert tamis.add(P, {"text": texts[::-1]}).known == len(texts)
    assert tamis.export(P).table["text"].to_list() == texts


def test_only_a_column_named_for_it_gives_labels(folder, ticket_frame):
    result = tamis.add(P, ticket_frame)
    assert (result.labelled, result.classes) == (0, [])
    assert '"topic" has some, give --label' in result.notes[0]
    assert tamis.add(P, ticket_frame, label="topic").added_labels == 600


def test_a_later_file_corrects_a_label_but_overrules_no_person(folder):
    texts = ["one", "two", "three"]
    tamis.add(P, {"text": texts, "label": ["a", "a", "b"]})
    with Session(P) as session:
        session.judge("ana", "r1", 0, [2], "search")
    later = tamis.add(P, {"text": texts, "label": ["c", "C", None]})
    assert "what people said of 1 document" in later.notes[-1]
    table = tamis.export(P, predictions=False).table
    assert table["label"].str.to_lowercase().to_list() == ["b", "c", "b"]
    assert table["imported_label"].to_list() == ["a", "a", "b"]


def test_copies_that_disagree_are_a_conflict(folder):
    tamis.add(P, {"text": ["same", "same"], "label": ["a", "b"]})
    assert tamis.export(P).table["label", "chosen"].rows() == [(None, "in conflict")] * 2


def test_asreview_labels_are_kept_in_and_out(folder):
    pl.DataFrame(
        {"title": ["A", "B", "C"], "abstract": ["x", "y", "z"], "included": [1, 0, -1]}
    ).write_csv("a.csv")
    assert (tamis.add(P, "a.csv").goal, labels()) == ("find", ["relevant", "irrelevant", None])
    tamis.export(P, "out.ris")
    assert Path("out.ris").read_text().count("N1  - ASReview_") == 3
    tamis.add("q.db", {"title": ["D"], "abstract": ["w"]}, classes="in,out", positive="in")
    Path("b.ris").write_text("TY  - JOUR\nTI  - E\nN1  - ASReview_irrelevant\nER  - \n")
    assert (tamis.add("q.db", "b.ris").classes, labels("q.db")) == (["in", "out"], [None, "out"])


def test_known_positives_are_found_by_doi_or_title_and_others_stay_outside_the_pool(folder):
    frame = {
        "title": ["First", "Second.", "Third"],
        "abstract": ["a", "b", "c"],
        "doi": ["10.1/X", None, None],
    }
    Path("known.txt").write_text("https://doi.org/10.1/x\nsecond\nA paper from elsewhere\n")
    result = tamis.add(P, frame, positives="known.txt")
    assert (result.goal, labels()) == ("find", ["relevant", "relevant", None, "relevant"])
    assert "lacks 1 of 3" in result.notes[-1]
    with Project(P) as project:
        assert sorted(AnnotationLog(project).random_order) == [0, 1, 2]
    with pytest.raises(TamisError, match="matches no document"):
        tamis.add(P, positives={"doi": ["10.9/none"], "year": [2020]})


def test_renamed_and_merged_classes_keep_their_labels_and_old_names(folder):
    data = {"text": ["one", "two", "three"], "label": ["a", "b", "c"]}
    tamis.add(P, data, positive="c")
    with Project(P) as project, project.write_transaction():
        classes.rename_class(project, 1, "Alpha")
        classes.merge_class(project, 3, 2)
        classes.merge_class(project, 2, 1)
        assert project.settings().positive == 1
        classes.add_class(project, "new")
        with pytest.raises(TamisError, match="already a class"):
            classes.rename_class(project, 1, " NEW")
    assert tamis.add(P, data).added_labels == 0
    assert labels() == ["Alpha"] * 3


def test_cells_with_several_labels_make_a_multi_label_project(folder):
    tamis.add(
        P, {"text": ["one", "two", "three"], "label": ["a; b", "b", None]}, label_separator=";"
    )
    assert labels() == [["a", "b"], ["b"], None]
    with pytest.raises(TamisError, match="stays multi-label"):
        tamis.add(P, multi_label=False)


def test_a_failed_import_leaves_nothing(folder, monkeypatch):
    with pytest.raises(TamisError, match='no class "c"'):
        tamis.add(P, ["one", "two"], classes="a,b", positive="c")
    assert list(folder.iterdir()) == []
    tamis.add(P, ["one", "two"])
    before = dump()
    monkeypatch.setattr(rows, "MAX_DOCUMENTS", 2)
    with pytest.raises(TamisError, match="the limit is 2"):
        tamis.add(P, {"text": ["three"], "label": ["a"]})
    assert dump() == before


def test_other_files_are_never_taken_for_a_project(command, folder, examples):
    shutil.copy(examples / "new.csv", "mine.csv")
    with closing(sqlite3.connect("other.db")) as database:
        database.execute("CREATE TABLE theirs (a)")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for name in ("mine.csv", "other.db", "new.csv", "."):
        run = command("add", name, examples / "tickets.csv")
        assert (run.status, run.err.count("\n")) == (1, 1)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_no_model_is_saved_over_a_project(command, find_project, examples):
    assert "would be lost" in command("train", examples / "tickets.csv", "-o", find_project).err
    assert len(labels(find_project)) == 600


def test_a_damaged_project_is_named_as_such(command, find_project):
    find_project.write_bytes(find_project.read_bytes()[:20_000])
    run = command("export", find_project, "-o", "out.csv")
    assert (run.status, "damaged" in run.err) == (1, True)


def test_a_backup_includes_what_is_still_in_the_write_ahead_log(command, find_project):
    with Session(find_project) as session:
        session.judge("ana", "r1", 5, [1], "search")
        assert Path(f"{find_project}-wal").stat().st_size
        assert command("backup", find_project, "-o", "copy.db", "--json").json["judgements"] == 1
        assert "in use" in command("backup", "copy.db", "-o", find_project).err
    assert labels("copy.db")[5] == "relevant"
    assert sorted(path.name for path in Path().iterdir()) == ["copy.db", find_project.name]
    assert "also an input" in command("backup", find_project, "-o", find_project).err


def test_export_sorts_the_positive_class_first(folder, ticket_frame):
    known = ticket_frame.with_row_index().select(
        "message", label=pl.when(pl.col("index") < 200).then("topic"), truth="topic"
    )
    tamis.add(P, known, text="message", positive="change_pin")
    table = tamis.export(P, sort=True).table
    count = (ticket_frame["topic"] == "change_pin").sum()
    assert (table["truth"][:count] == "change_pin").mean() > 0.9
    assert (table["prediction"] == table["truth"]).mean() > 0.9


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("nudge", [0, 1]), ("NUDGING doctor", [0]), ('"doctors nudging"', []), ("cafe", [1]),
        ("doctors OR 新闻", [0, 2]), ("nudge -doctors", [1]), ("doc*", [0]), ("闻新", []),
        ('NEAR(" ) : ^ AND', []), ("OR -", []), ("text:nudge", []),
    ],
)  # fmt: skip
def test_full_text_search_understands_phrases_and_operators(folder, typed, found):
    tamis.add(P, ["Nudging doctors", "Nudges in a café", "今天的新闻很多"])
    with Project(P) as project, project.write_transaction():
        index_next_batch(project)
        assert sorted(search(project, typed, 10)[0]) == found


def test_format_1_opens_whole(folder):
    shutil.copy(Path(__file__).with_name("formats") / "1.tamis.db", P)
    table = tamis.export(P).table
    assert table["id", "label", "labelled_by", "chosen", "comment"].rows() == [
        (1, "cards", "The data", "imported", None),
        (2, "money", "ana", "search", "sure"),
        (3, None, "ana, ben", "in conflict", None),
        (4, None, "ben", "skipped", None),
        (5, "cards", "The data", "imported", None),
    ]
    assert tamis.export(P, judgements=True).table.height == 7
    again = tamis.add(P, table["id", "text"])
    assert (again.known, again.goal) == (5, "find")
    with Project(P) as project:
        assert search(project, "refunds", 5)[0] == [1, 2]


def test_format_2_opens_whole(folder):
    shutil.copy(Path(__file__).with_name("formats") / "2.tamis.db", P)
    assert tamis.export(P, predictions=False).table["title", "label", "chosen"].rows() == [
        ("Ferry returns", "good", "queue"),
        ("Tram delayed", "bad", "picked"),
        ("Bridge opens", None, None),
        ("Buy now", None, None),
    ]
    assert [one.items for one in tamis.feed.list(P).sources] == [4]
    assert [one["title"] for one in tamis.feed.rules(P).hidden] == ["Buy now"]
    assert [one["title"] for one in tamis.feed.queue(P).items] == ["Bridge opens"]


def test_every_version_has_a_stored_file():
    stored = {path.name for path in Path(__file__).with_name("formats").glob("*.db")}
    assert stored == {f"{number + 1}.tamis.db" for number in range(len(schema.MIGRATIONS))}


def test_a_migration_runs_whole_or_not_at_all_and_newer_files_are_refused(
    find_project, monkeypatch
):
    before, steps = dump(find_project), schema.MIGRATIONS
    step = ["ALTER TABLE classes ADD colour TEXT"]
    monkeypatch.setattr(schema, "MIGRATIONS", [*steps, step, ["SELECT * FROM nowhere"]])
    with pytest.raises(sqlite3.OperationalError):
        Project(find_project)
    assert dump(find_project) == before
    monkeypatch.setattr(schema, "MIGRATIONS", [*steps, step])
    with Project(find_project) as project:
        assert project.query_value("SELECT count(*) FROM classes WHERE colour IS NULL") == 2
    monkeypatch.setattr(schema, "MIGRATIONS", steps)
    with pytest.raises(TamisError, match="Upgrade tamis"):
        Project(find_project)


def test_imports_that_race_to_make_a_project_all_land_in_it(folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: tamis.add(P, [f"text {n} {m}" for m in range(2_000)]), range(4)))
    assert tamis.export(P, predictions=False).table["text"].n_unique() == 8_000
    assert [path.name for path in folder.iterdir()] == [P]


def test_a_short_random_sample_is_named_as_what_makes_confidences_rough(folder, examples):
    tamis.add(P, examples / "tickets.csv", label="topic")
    # The new texts are most of the pool, so the 600 earlier documents cannot stand in for it.
    tamis.add(P, [f"a new text {n}" for n in range(700)])
    assert "random sample is too small to calibrate" in " ".join(
        tamis.train(P, preset="fast").notes
    )


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("add p.tamis.db --text text", "--text"),
        ("add p.tamis.db --sheet one", "--sheet"),
        ("add p.tamis.db --positives more.txt --label-depth 1", "--label-depth"),
        ("add p.tamis.db more.txt --label-separator ;", "--label-separator"),
        ("export p.tamis.db -o out.csv --judgements --sort", "--sort"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(command, line, option):
    tamis.add(P, ["one", "two"], description="numbers")
    Path("more.txt").write_text("one\nthree\n")
    assert f"{option} has no effect" in command(*line.split()).err


def test_known_positives_alone_are_read_as_the_options_say(folder):
    tamis.add(P, ["café", "thé"], description="coffee")
    Path("known.txt").write_bytes("café\n".encode("cp437"))
    tamis.add(P, positives="known.txt", encoding="cp437")
    assert labels() == ["relevant", None]
