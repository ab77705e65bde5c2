"""No output replaces a project, and a backup replaces only what the project also holds."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest

import tamis
from tamis import TamisError
from tamis.data.files import atomic_write
from tamis.data.sqlite_files import database_uri
from tamis.project import classes
from tamis.project.connection import draft_database
from tamis.project.session import Session
from tamis.project.store import Project

DATA = {"text": ["one", "two", "three"], "label": ["a", "b", None]}


def labels(path):
    return tamis.export(path, predictions=False).table["label"].to_list()


def judge(path, document=2, label=1):
    with Session(path) as session:
        session.judge("ana", f"{path} {document}", document, [label], "search")


def change(path, function, *arguments):
    with Project(path) as project, project.write_transaction():
        function(project, *arguments)


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("backup other.db -o", "a.db"),
        ("export other.db --no-predictions -o", "a.csv"),
        ("export other.db --judgements -o", "a.parquet"),
        ("train data.csv --preset fast -o", "a.tamis"),
        ("train data.csv --preset fast -o m.tamis --report", "a.html"),
        ("predict model data.csv -o", "a.xlsx"),
        ("evaluate model data.csv --report", "a.html"),
        ("prepare data.csv --text message --dedupe -o", "a.jsonl"),
        ("audit data.csv --preset fast -o", "a.csv"),
        ("feed list news.db -o", "a.opml"),
        ("feed queue news.db -o", "a.atom"),
    ],
)
def test_no_command_writes_over_a_project(command, model, examples, line, name, linked):
    shutil.copy(examples / "tickets.csv", "data.csv")
    shutil.copy(model, "model")
    shutil.copy(Path(__file__).with_name("formats") / "2.tamis.db", "news.db")
    tamis.add("other.db", DATA)
    tamis.add("mine.db", DATA)
    if linked:
        Path(name).symlink_to("mine.db")
    else:
        Path("mine.db").rename(name)
    before = Path(name).read_bytes()
    run = command(*line.split(), name)
    assert (run.status, run.err.count("\n"), "a project" in run.err) == (1, 1, True), run.err
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("name", ["p.db", "p.db-wal", "p.db-shm", "p.db-journal", "link"])
def test_nothing_is_saved_over_a_part_of_an_open_project(folder, model, name):
    tamis.add("p.db", DATA)
    tamis.add("other.db", DATA)
    Path("link").symlink_to("p.db-wal")
    with Session("p.db") as session:
        session.judge("ana", "r1", 2, [1], "search")
        for save in (tamis.load(model).save, lambda path: tamis.backup("other.db", path)):
            with pytest.raises(TamisError, match="Choose another"):
                save(name)
    assert labels("p.db") == ["a", "b", "a"]


def test_a_project_that_appears_while_an_output_is_written_stays(folder):
    with pytest.raises(TamisError, match="would be lost"), atomic_write("p.db"):
        tamis.add("p.db", DATA)
    assert (labels("p.db"), os.listdir()) == (["a", "b", None], ["p.db"])  # noqa: PTH208


@pytest.mark.parametrize("ending", ["-wal", "-shm", "-journal"])
def test_a_new_project_does_not_take_another_for_its_sidecar_file(folder, ending):
    tamis.add(f"news{ending}", DATA)
    with pytest.raises(TamisError, match="would overwrite"):
        tamis.add("news", DATA)
    assert labels(f"news{ending}") == ["a", "b", None]


def test_an_older_backup_is_replaced(folder):
    tamis.add("p.db", DATA)
    for step in (
        lambda: judge("p.db"),
        lambda: tamis.add("p.db", {"text": ["one", "four"], "year": [2020, 2021]}),
        lambda: change("p.db", classes.rename_class, 1, "alpha"),
        lambda: change("p.db", classes.merge_class, 2, 1),
        lambda: tamis.add("p.db", recall=0.9),
    ):
        tamis.backup("p.db", "copy.db")
        step()
    assert tamis.backup("p.db", "copy.db").documents == 4
    assert labels("copy.db") == ["alpha", "alpha", "alpha", None]
    assert sorted(path.name for path in folder.iterdir()) == ["copy.db", "p.db"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_backup_in_an_earlier_format_is_replaced(folder, version):
    for name in ("p.db", "copy.db"):
        shutil.copy(Path(__file__).with_name("formats") / f"{version}.tamis.db", name)
    judge("p.db")
    tamis.backup("p.db", "copy.db")
    assert labels("copy.db") == labels("p.db")


@pytest.mark.parametrize(
    ("work", "named"),
    [
        (lambda: judge("copy.db"), "labels"),
        (lambda: (judge("copy.db", 2, 1), judge("p.db", 2, 2), judge("p.db", 0, 2)), "labels"),
        (lambda: tamis.add("copy.db", ["four"]), "imports"),
        (lambda: change("copy.db", classes.rename_class, 1, "alpha"), "classes"),
        (lambda: change("copy.db", classes.merge_class, 2, 1), "merged classes"),
        (lambda: tamis.add("copy.db", description="numbers"), "settings"),
    ],
)
def test_a_backup_in_which_somebody_has_worked_stays(folder, work, named):
    tamis.add("p.db", DATA)
    tamis.backup("p.db", "copy.db")
    work()
    before = Path("copy.db").read_bytes()
    with pytest.raises(TamisError, match=f"with {named} that p.db lacks"):
        tamis.backup("p.db", "copy.db")
    assert Path("copy.db").read_bytes() == before


@pytest.mark.parametrize("name", ["source.csv", "sheet.xlsx", "m.tamis", "notes.db", "link.db"])
def test_a_backup_replaces_no_file_of_another_kind(command, model, name):
    Path("source.csv").write_text("text,label\none,a\ntwo,b\n")
    tamis.add("p.db", "source.csv")
    tamis.export("p.db", output="sheet.xlsx", predictions=False)
    shutil.copy(model, "m.tamis")
    Path("notes.db").write_text("x")
    Path("link.db").symlink_to("source.csv")
    before = Path(name).read_bytes()
    run = command("backup", "p.db", "-o", name)
    assert (run.status, run.err.count("\n"), "not a backup of p.db" in run.err) == (1, 1, True)
    assert Path(name).read_bytes() == before


def test_a_backup_fills_an_empty_file_such_as_mktemp_makes(folder):
    tamis.add("p.db", DATA)
    Path("empty").touch()
    assert tamis.backup("p.db", "empty").documents == 3


def test_a_backup_replaces_no_damaged_project_and_no_other_database(folder):
    tamis.add("p.db", DATA)
    Path("cut.db").write_bytes(Path("p.db").read_bytes()[:20_000])
    with closing(sqlite3.connect("other.db")) as database:
        database.execute("CREATE TABLE theirs (a)")
    for name, cause in (("cut.db", "damaged"), ("other.db", "another program")):
        with pytest.raises(TamisError, match=cause):
            tamis.backup("p.db", name)


def test_a_backup_does_not_replace_a_project_in_use_through_a_link(folder):
    tamis.add("p.db", DATA)
    tamis.backup("p.db", "copy.db")
    Path("link.db").symlink_to("p.db")
    with Session("p.db") as session:
        session.judge("ana", "r1", 2, [1], "search")
        with pytest.raises(TamisError, match="in use"):
            tamis.backup("copy.db", "link.db")
    assert labels("p.db") == ["a", "b", "a"]


def test_a_draft_keeps_its_name_while_it_is_open(folder):
    """Apple's SQLite fails on a file that was unlinked."""
    with draft_database("p.db") as database:
        database.execute("CREATE TABLE some (a)")
        draft = Path(database.execute("PRAGMA database_list").fetchone()[2])
        assert draft.is_file()
    assert not draft.exists()


def test_a_project_is_made_where_there_are_no_hard_links(folder, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    monkeypatch.setattr(os, "link", refuse)
    tamis.add("p.db", DATA)
    assert [path.name for path in folder.iterdir()] == ["p.db"]


def test_commits_flush_the_drives_cache(folder):
    tamis.add("p.db", DATA)
    with Project("p.db") as project:
        assert (
            project.query_value("PRAGMA fullfsync"),
            project.query_value("PRAGMA synchronous"),
        ) == (1, 2)


@pytest.mark.skipif(os.name == "nt", reason="Elsewhere these are plain names of files")
@pytest.mark.parametrize(
    "path",
    [
        PureWindowsPath(r"\\server\share\my reviews\p.db"),
        PureWindowsPath(r"\\?\UNC\server\share\p.db"),
        PureWindowsPath(r"C:\100%25 #1\p.db"),
        PurePosixPath("p?mode=memory&é.db"),
    ],
)
def test_sqlite_is_given_the_path_as_the_system_spells_it(folder, path):
    with closing(sqlite3.connect(database_uri(path, "rwc"), uri=True)) as database:
        database.execute("CREATE TABLE some (a)")
    assert [made.name for made in folder.iterdir()] == [str(path)]


@pytest.mark.parametrize("name", ["a b#c%41.db", "é 新.db", "file:p.db", ":memory:", "p?.db"])
def test_a_project_can_have_any_name(folder, name):
    tamis.add(name, DATA)
    tamis.backup(name, f"{name} copy")
    assert labels(f"{name} copy") == ["a", "b", None]


def test_a_link_to_itself_is_no_output(folder):
    tamis.add("p.db", DATA)
    Path("loop").symlink_to("loop")
    with pytest.raises(TamisError, match="leads back to itself"):
        tamis.backup("p.db", "loop")
