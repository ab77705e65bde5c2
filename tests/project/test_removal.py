"""Previewing and undoing imports, removing documents and classes, and purging personal data."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

import tamis
from tamis.data.caches import Cache, cache_folder
from tamis.project import full_text_search
from tamis.project.action_kinds import ACTION_KINDS
from tamis.project.actions import Actor, command_actor, list_actions, run_action
from tamis.project.active_learning.stopping_rule import collect_evidence
from tamis.project.annotations import AnnotationLog
from tamis.project.classes import require_class
from tamis.project.imports.record_counts import count_records
from tamis.project.label_actions import Decision, store_decision
from tamis.project.store import Project
from tamis.project.undo import undo_action

P = "p.tamis.db"
SECRET = "zebulon.quixote"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAMIS_CACHE", str(tmp_path / "cache"))


def tickets(name="a.csv", rows=range(20), **columns):
    table = {
        "id": [f"T{row}" for row in rows],
        "text": [f"{'refund my card' if row % 2 else 'parcel is late'} case{row}" for row in rows],
        "topic": ["billing" if row % 2 else "delivery" for row in rows],
    }
    pl.DataFrame(table | columns).write_csv(name)
    return name


def read_log():
    with Project(P) as project:
        return AnnotationLog(project)


def judge(person, document, name, chosen_by="search", note=""):
    with Project(P) as project, project.write_transaction():
        decision = Decision(document, [require_class(project, name)], chosen_by, note)
        log = AnnotationLog(project)
        actor = Actor(person)
        run_action(project, actor, lambda: store_decision(project, log, actor, decision))


def undo_last(person=None):
    """Undo the last action of a person, or else of the command, that is not a purge."""
    actor = Actor(person) if person else command_actor()
    with Project(P) as project, project.write_transaction():
        actions = list_actions(project, 100, person=actor.person, without=["purge"])
        action = next(action for action in actions if action.undone_by is None)
        undo_action(project, AnnotationLog(project), actor, action, ACTION_KINDS)
    return action.description


def search(query):
    with Project(P) as project, project.write_transaction():
        while full_text_search.unindexed_documents(project):
            full_text_search.index_next_batch(project)
        return sorted(full_text_search.search(project, query, 100)[0])


def exported():
    return tamis.export(P, predictions=False).table


def visible_state():
    log = read_log()
    with Project(P) as project:
        sources = count_records(project)
    pool = log.random_order.tolist()
    return exported().to_dicts(), log.settings, log.class_names, log.labels, pool, sources


def files_with(text):
    paths = [*Path().glob(f"{P}*"), *cache_folder().glob("*.sqlite*")]
    return [path.name for path in paths if text.lower().encode() in path.read_bytes().lower()]


def test_a_dry_run_says_what_the_import_then_does_and_stores_nothing():
    tamis.add(P, tickets(), label="topic")
    judge("ana", 12, "billing")
    topics = ["returns", "billing", "delivery", "returns", "delivery", "delivery"]
    later = tickets("b.csv", [10, 11, 12, 20, 22, 22], topic=topics, year=[2020] * 6)
    before = Path(P).read_bytes()

    preview = tamis.add(P, later, label="topic", dry_run=True).to_dict()
    assert Path(P).read_bytes() == before
    expected = {"added": 2, "copies": 1, "known": 3, "filled": 3, "added_labels": 2}
    expected |= {"changed_labels": 1, "overruled_labels": 1, "new_classes": ["returns"]}
    assert {name: preview[name] for name in expected} == expected
    rows = preview.pop("first_rows")
    assert [row["outcome"] for row in rows] == ["known"] * 3 + ["new", "new", "duplicate"]
    assert rows[0]["fields"] == {"text": "parcel is late case10"}
    assert rows[0]["label"] == ["returns"]
    assert tamis.add(P, later, label="topic").to_dict() == preview | {"dry_run": False}


def test_a_dry_run_makes_no_project_and_warns_of_a_class_for_every_row():
    result = tamis.add(P, tickets(), text="text", label="id", dry_run=True)
    assert "Would add 20 documents and 20 labels." in str(result)
    assert "20 new classes from 20 rows" in result.warnings[0]
    assert not tamis.add(P, "a.csv", label="topic", dry_run=True).warnings
    named = [f"T{row}" for row in range(20)]
    assert not tamis.add("other.db", "a.csv", label="id", classes=named).warnings
    assert not list(Path().glob(f"{P}*"))


def test_a_dry_run_needs_no_write_lock():
    tamis.add(P, tickets())
    with Project(P) as labeller, labeller.write_transaction():
        assert tamis.add(P, tickets("b.csv", range(25)), dry_run=True).added == 5


def test_labels_that_disagree_are_not_counted_as_added():
    pl.DataFrame({"text": ["one", "one", "two"], "label": ["a", "b", None]}).write_csv("c.csv")
    result = tamis.add(P, "c.csv")
    assert (result.added_labels, result.conflicts, result.labelled) == (0, 1, 0)


def test_undoing_an_import_puts_back_rows_cells_labels_classes_and_settings():
    tamis.add(P, tickets(), label="topic")
    before = visible_state()
    later = tickets("b.csv", range(10, 40), year=[2020] * 30, topic=["x;y", "x", "y"] * 10)
    options = {"label": "topic", "label_separator": ";", "overlap": 0.5}
    first = tamis.add(P, later, **options).to_dict()
    assert (first["added"], first["filled"], read_log().settings.multi_label) == (20, 10, True)
    assert search("case35") == [35]

    assert undo_last() == "importing b.csv"
    assert visible_state() == before
    assert search("case35") == []
    assert tamis.add(P, later, **options).to_dict() == first
    assert search("case35") == [55]


def test_the_first_import_can_be_undone_and_made_again_with_other_columns():
    tickets(text=[None, *(f"message number {row}" for row in range(19))])
    tamis.add(P, "a.csv", text="topic", label="id")
    undo_last()
    assert (read_log().size, read_log().class_names) == (0, {})
    with pytest.raises(tamis.TamisError, match="has no documents"):
        exported()
    again = tamis.add(P, "a.csv", text="text", label="topic", merge=False)
    assert (again.added, again.text, again.classes) == (20, ["text"], ["billing", "delivery"])
    assert tamis.export(P).table["label"].to_list() == ["delivery", "billing"] * 10


def test_undoing_an_import_parts_the_papers_that_it_merged():
    title = "Screening abstracts for systematic reviews with active learning"
    papers = {"title": [title, "Translated title of the work"], "abstract": [None, None]}
    papers |= {"doi": ["10.1000/a", None], "pmid": [None, "123456"]}
    tamis.add(P, pl.DataFrame(papers), text=["title", "abstract"], classes="in,out")
    judge("ana", 1, "in")
    before = visible_state()
    assert search("translated") == [1]
    link = {"title": [title], "abstract": ["We rank"], "doi": ["10.1000/a"], "pmid": ["123456"]}
    assert tamis.add(P, pl.DataFrame(link)).merged == 1
    assert search("rank") == [0]
    undo_last()
    assert visible_state() == before
    assert (search("rank"), search("translated")) == ([], [1])


def test_an_import_is_not_undone_while_people_have_labels_on_its_documents():
    tamis.add(P, tickets(), classes="yes,no")
    judge("ana", 3, "yes")
    before = visible_state()
    with pytest.raises(tamis.TamisError, match=r"1 document of it .* from .ana."):
        undo_last()
    assert visible_state() == before
    undo_last("ana")
    undo_last()
    assert read_log().size == 0


def test_removed_documents_leave_everything_and_come_back():
    tamis.add(P, tickets(), label="topic")
    before = visible_state()
    assert tamis.remove(P, containing="CASE1").removed == 11
    left = [0, *range(2, 10)]

    log = read_log()
    assert (log.size, sorted(log.labels), sorted(log.random_sample())) == (9, left, left)
    assert log.counts == {1: 4, 2: 5}
    assert search("refund") == [3, 5, 7, 9]
    assert tamis.export(P).table["id"].to_list() == [f"T{row}" for row in left]
    assert sorted(tamis.export(P, judgements=True).table["document"]) == left
    assert tamis.add("copy.tamis.db", P).documents == 9
    assert tamis.add(P, "a.csv", label="topic").documents == 9
    with pytest.raises(tamis.TamisError, match="has been removed"):
        judge("ana", 1, "billing")

    undo_last()
    assert visible_state() == before


def test_the_stopping_test_ignores_removed_documents_and_restarts_when_unread_ones_return():
    tamis.add(P, tickets(), positive="relevant")
    judge("ana", 0, "relevant", "random")
    judge("ana", 1, "relevant", "random")
    tamis.remove(P, documents=[1, 2, 3])
    judge("ana", 4, "irrelevant", "random")
    evidence = collect_evidence(read_log())
    assert (evidence.draws, evidence.found, evidence.unread) == (2, 1, 15)
    undo_last()
    evidence = collect_evidence(read_log())
    assert (evidence.draws, evidence.found, evidence.unread) == (0, 2, 17)


def test_removing_unread_documents_does_not_make_earlier_draws_count_for_more():
    tamis.add(P, tickets(rows=range(200)), positive="relevant")
    for document in range(20):
        judge("ana", document, "irrelevant" if document else "relevant", "random")
    tamis.remove(P, documents=list(range(21, 200)))
    # One document is left. Had the 19 misses been drawn from 20, it would be irrelevant at 95%.
    evidence = collect_evidence(read_log())
    assert (evidence.unread, evidence.removed) == (1, 179)
    assert not evidence.reaches(0.95, 0.9)
    assert replace(evidence, removed=0).reaches(0.95, 0.9)


def test_a_removed_class_unlabels_its_documents_and_revives_no_corrected_label():
    tamis.add(P, tickets(), label="topic")
    judge("ana", 0, "billing", note="really a refund")
    before = visible_state()
    result = tamis.remove(P, classes="billing")
    assert (result.classes, result.labelled) == (["delivery"], 9)
    log = read_log()
    assert not log.is_judged[[0, 1]].any()
    assert log.notes[0]["ana"].note == "really a refund"
    # Opening the project by its file, as `tamis label a.csv` does, leaves the class out.
    assert tamis.add(P, "a.csv", label="topic", merge=False).classes == ["delivery"]
    assert 0 not in read_log().labels
    undo_last()
    assert visible_state() == before


def test_the_class_to_find_cannot_be_removed():
    tamis.add(P, tickets(), label="topic", positive="billing")
    with pytest.raises(tamis.TamisError, match="is the class to find"):
        tamis.remove(P, classes="billing")


def test_a_purge_leaves_no_byte_of_the_text_while_the_project_is_open():
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["text", "contact", "email"])
        for row in range(1, 30):
            sheet.write_row(row, 0, [f"an ordinary message number {row}", "nobody", f"x{row}"])
        sheet.write_row(30, 0, [f"please forget {SECRET} xylophonist", "", SECRET])
        sheet.write_url(30, 1, f"https://example.org/{SECRET}", string="profile")
    tamis.add(P, "a.xlsx", text="text", classes="yes,no")
    with Project(P) as running_app:
        tamis.add(P, "a.xlsx", label="email")
        undo_last()
        tamis.add(P, exported().select("text", "contact", "email").with_columns(year=2020))
        judge("ana", 29, "yes", note="xylophonist phoned")
        judge("ana", 2, "no", note=f"see {SECRET}")
        undo_last("ana")
        assert search("xylophonist") == [29]
        with closing(Cache("pages")) as cache:
            cache.store({b"page": SECRET.encode()})
        assert len(files_with(SECRET)) >= 2

        with pytest.raises(tamis.TamisError, match="erasing 2 documents for good"):
            tamis.remove(P, containing=SECRET, purge=True)
        assert tamis.remove(P, containing=SECRET, purge=True, yes=True).documents == 28
        (styles,) = running_app.database.execute("SELECT cells FROM styles LIMIT 1").fetchone()
        assert SECRET not in str(pl.read_parquet(styles).rows())
        assert files_with("zebulon") == files_with("xylophon") == []

    assert search("ordinary") == [row for row in range(29) if row != 2]
    assert tamis.add(P, "a.xlsx", merge=False).documents == 28
    assert files_with("zebulon") == []
    # The import that filled a cell in the purged rows can still be undone.
    undo_last()
    assert files_with("zebulon") == []
    assert tamis.add(P, "a.xlsx").documents == 30


def test_a_purge_erases_the_text_from_settings_that_only_the_history_still_has():
    tamis.add(P, tickets(), description=f"mail from {SECRET}")
    tamis.add(P, description="late parcels", classes=SECRET)
    notes = tamis.remove(P, containing=SECRET, purge=True, yes=True).notes
    assert "still occur in the name of a class" in notes[0]
    tamis.remove(P, classes=SECRET)
    assert len(tamis.remove(P, containing=SECRET, purge=True, yes=True).notes) == 1
    assert files_with("zebulon") == []


def test_a_purge_deletes_the_codebooks_examples_that_quote_the_document():
    texts = [f"Hello, {SECRET} lost a card on Monday", *(f"message {row}" for row in range(19))]
    tamis.add(P, tickets(text=texts), text="text")
    entry = {"label": ["lost"], "description": ["a lost card"]}
    examples = [f"{SECRET} lost a card\nmy card is gone"]
    tamis.add(P, codebook=pl.DataFrame(entry | {"examples": examples}))
    tamis.remove(P, documents=0, purge=True, yes=True)
    assert [entry.examples for entry in read_log().codebook.values()] == [("my card is gone",)]
    assert files_with("zebulon") == []


def test_purging_a_person_keeps_their_labels_and_erases_their_name():
    name = "Zebulon Quixote"
    tamis.add(P, tickets(), classes="yes,no")
    judge(name, 0, "yes")
    judge(f"{name} II", 1, "no")
    judge("ana", 2, "no", note="as ZEBULON QUIXOTE said")
    tamis.remove(P, person=f"{name} II", purge=True, yes=True)
    assert exported()["labelled_by"][:2].to_list() == [name, "Erased person 1"]

    tamis.remove(P, person=name, purge=True, yes=True)
    assert files_with("zebulon") == []
    rows = exported().head(3)
    assert rows["labelled_by"].to_list() == ["Erased person 2", "Erased person 1", "ana"]
    assert rows["label"].to_list() == ["yes", "no", "no"]
    assert rows["comment"][2] == "as Erased person 2 said"


def test_a_backup_is_replaced_after_a_purge_but_not_if_it_has_work_of_its_own():
    tamis.add(P, tickets(text=[SECRET, *(f"message {row}" for row in range(19))]), text="text")
    tamis.backup(P, "old.tamis.db")
    tamis.backup(P, "fork.tamis.db")
    tamis.add("fork.tamis.db", classes="mine")
    tamis.remove(P, documents=0, purge=True, yes=True)
    assert tamis.backup(P, "old.tamis.db").documents == 19
    assert SECRET.encode() not in Path("old.tamis.db").read_bytes()
    with pytest.raises(tamis.TamisError, match="was left as it is"):
        tamis.backup(P, "fork.tamis.db")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of"),
        ({"documents": "3,99"}, "no document 99"),
        ({"containing": " "}, "at least 2 characters"),
        ({"source": "b.csv"}, "No file called"),
        ({"person": "ana"}, "Add --purge"),
        ({"person": "nobody at all", "purge": True, "yes": True}, "no person"),
    ],
)
def test_a_bad_removal_changes_nothing(options, message):
    tamis.add(P, tickets())
    with pytest.raises(tamis.TamisError, match=message):
        tamis.remove(P, **options)
    assert read_log().size == 20


def test_a_column_name_is_not_taken_for_a_documents_text():
    tamis.add(P, tickets())
    assert tamis.remove(P, containing="topic").removed == 0
    assert tamis.remove(P, source="a.csv", dry_run=True).removed == 20
    assert read_log().size == 20
