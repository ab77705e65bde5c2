"""Reasons for exclusion, and the report with the PRISMA counts and the methods paragraph."""

import itertools
from pathlib import Path

import polars as pl
import pytest

import tamis
from tamis import TamisError
from tamis.project.action_kinds import ACTION_KINDS
from tamis.project.actions import Actor, last_standing_action
from tamis.project.active_learning.retrainer import Retrainer
from tamis.project.label_actions import Decision, store_bulk_label
from tamis.project.people import remove_person
from tamis.project.reasons import (
    REASONS_TABLE,
    ReasonEntry,
    list_reasons,
    replace_reasons,
    store_reason,
)
from tamis.project.removal.documents import remove_documents
from tamis.project.removal.purge import purge_documents
from tamis.project.reservations import reserve
from tamis.project.session import Session
from tamis.project.undo import undo_action
from tamis.web.serializers import serialize_state

PROJECT = "r.tamis.db"
YES, NO = [1], [2]
POPULATION, DESIGN = 1, 2
requests = map(str, itertools.count())


def write_papers(name, numbers):
    titles = [f"Trial number {number} of a drug" for number in numbers]
    pl.DataFrame({"title": titles, "database": name}).write_csv(name)


@pytest.fixture
def session(folder):
    """A review of 100 papers, from two files that have 10 in common."""
    write_papers("pubmed.csv", range(60))
    write_papers("embase.csv", range(50, 100))
    reasons = "Wrong population, <b>Wrong design"
    tamis.add(PROJECT, "pubmed.csv", text="title", labels=False, goal="find", reasons=reasons)
    tamis.add(PROJECT, "embase.csv", labels=False)
    with Session(PROJECT) as session:
        yield session


def screen(session, person, document, classes, reason=None, chosen_by="find"):
    with session.write_transaction():
        reserve(session.project, document, person, chosen_by, YES[0])
    session.decide(Actor(person, next(requests)), Decision(document, classes, reason=reason))


def act(session, change, person="ana"):
    session.run_action(Actor(person), change, [REASONS_TABLE])


def undo(session, person="ana"):
    with session.write_transaction() as log:
        action = last_standing_action(session.project, person)
        undone = undo_action(session.project, log, Actor(person), action, ACTION_KINDS)["undone"]
    return undone["description"]


def exported_reason(document):
    return tamis.export(PROJECT, predictions=False).table["exclusion_reason"][document]


def report():
    return tamis.export(PROJECT, report="report.html", predictions=False).to_dict()["screening"]


def test_a_reason_comes_with_its_label_and_can_be_changed_cleared_and_undone(session):
    screen(session, "ana", 3, NO, POPULATION)
    assert exported_reason(3) == "Wrong population"
    act(session, lambda log: store_reason(log, 3, DESIGN))
    act(session, lambda log: store_reason(log, 3, None))
    assert exported_reason(3) is None
    undo(session)
    assert exported_reason(3) == "<b>Wrong design"
    undo(session)
    assert exported_reason(3) == "Wrong population"
    assert undo(session) == "the label “irrelevant” with the reason “Wrong population”"
    screen(session, "ana", 3, NO)
    assert exported_reason(3) is None


@pytest.mark.parametrize("name", ["out.csv", "out.ris"])
def test_an_export_brings_its_reasons_to_a_new_project(session, name):
    screen(session, "ana", 0, YES)
    for document, reason in [(1, POPULATION), (2, None), (3, POPULATION), (55, DESIGN)]:
        screen(session, "ana", document, NO, reason)
    tamis.export(PROJECT, name, predictions=False)
    tamis.add("new.tamis.db", name)
    exported = tamis.export("new.tamis.db", report="report.html", predictions=False)
    counts = exported.to_dict()["screening"]
    assert counts["reasons"] == {"Wrong population": 2, "<b>Wrong design": 1}
    assert counts["excluded"] == 4


def test_reasons_that_do_not_fit_the_list_do_not_stop_an_import(folder):
    reasons = ["long " * 50, *(f"Reason {number}" for number in range(51))]
    columns = {"label": "out", "labelled_by": "ana", "chosen": "find", "exclusion_reason": reasons}
    rows = pl.DataFrame({"text": [f"Paper {number}" for number in range(52)]} | columns)
    added = tamis.add(PROJECT, rows, classes="in,out", positive="in")
    assert any("Left out 2 reasons" in note for note in added.notes)
    assert report()["reasons"] == dict.fromkeys(reasons[1:51], 1)


def test_only_an_excluded_document_has_a_reason(session):
    with pytest.raises(TamisError, match="Only an exclusion"):
        screen(session, "ana", 3, YES, POPULATION)
    with pytest.raises(TamisError, match="no longer on the project's list"):
        screen(session, "ana", 3, NO, 9)
    with pytest.raises(TamisError, match="Exclude it first"):
        act(session, lambda log: store_reason(log, 3, DESIGN))
    screen(session, "ana", 3, NO, POPULATION)
    session.judge("bo", next(requests), 3, NO, "review")
    assert exported_reason(3) == "Wrong population"
    session.judge("bo", next(requests), 3, YES, "review")
    assert exported_reason(3) is None


def test_the_list_can_be_renamed_shortened_and_restored(session):
    screen(session, "ana", 3, NO, POPULATION)
    act(session, lambda log: replace_reasons(log.project, [ReasonEntry("Children", POPULATION)]))
    assert exported_reason(3) == "Children"
    act(session, lambda log: replace_reasons(log.project, [ReasonEntry("Animals")]))
    assert exported_reason(3) is None
    undo(session)
    undo(session)
    assert list(list_reasons(session.project).values()) == ["Wrong population", "<b>Wrong design"]
    with pytest.raises(TamisError, match="listed twice"):
        act(session, lambda log: replace_reasons(log.project, [ReasonEntry("a"), ReasonEntry("A")]))


def test_adding_a_reason_cannot_be_undone_while_a_colleague_uses_it(session):
    act(session, lambda log: replace_reasons(log.project, [ReasonEntry("Animals")]))
    screen(session, "bo", 3, NO, 3)
    with pytest.raises(TamisError, match="Documents have the reason"):
        undo(session)


def test_an_unfinished_screening_accounts_for_every_record_and_claims_no_stop(session):
    tamis.add(PROJECT, positives=["A paper that no search found"])
    screen(session, "ana", 0, YES)
    screen(session, "bo", 0, YES, chosen_by="overlap")
    screen(session, "ana", 1, NO, DESIGN)
    screen(session, "bo", 1, NO, chosen_by="overlap")
    screen(session, "ana", 2, NO, chosen_by="random")
    screen(session, "ana", 3, YES)
    screen(session, "bo", 3, NO, chosen_by="overlap")
    screen(session, "ana", 4, None)
    act(session, lambda log: store_bulk_label(log.project, log, Actor("ana"), [5, 6], NO))
    act(session, lambda log: remove_documents(log.project, [7, 8, 9]))
    tamis.add(PROJECT, recall=0.9)

    counts = report()
    assert counts["sources"] == {"pubmed.csv": 60, "embase.csv": 50}
    expected = {"identified": 110, "duplicates": 10, "removed": 3, "unread": 90, "skipped": 1}
    expected |= {"bulk_excluded": 2, "screened": 4, "excluded": 2, "conflicts": 1, "included": 1}
    assert {name: counts[name] for name in expected} == expected
    assert (counts["finished"], counts["known_elsewhere"]) == (False, 1)
    for phrase in (
        "3 presented in the model's order and 1 drawn at random",
        "It has not been met",
        # Three of six votes are relevant, and one pair of three differs: 1 - 5 * 1 / 9.
        "agreed on 2 (66.7%; Krippendorff's alpha 0.44)",
        "Disagreement on 1 record has not been resolved",
        "changes were made to the target recall.",
    ):
        assert phrase in counts["methods"]
    page = Path("report.html").read_text()
    assert "Records not screened yet (n = 90)" in page
    assert "automation tools (n = 0)" in page
    assert "&lt;b&gt;Wrong design (n = 1)" in page
    assert "Studies included in review (n = ______)" in page


def test_records_left_unread_after_the_stop_are_reported_as_the_tools_exclusions(session):
    tamis.add(PROJECT, recall=0.8)
    for document in range(70):
        screen(session, "ana", document, YES if document < 20 else NO)
    # The Label page says so too, even if the model has not finished a round.
    session.retrainer.stop()
    session.retrainer = Retrainer(session.project.path, session.read_transaction, None)
    state = serialize_state(session)
    assert (state["reached"], state["is_random_order"]) == (True, True)
    counts = report()
    assert (counts["finished"], counts["included"], counts["excluded"]) == (True, 20, 50)
    assert "It was met: with 30 records unread" in counts["methods"]
    assert "One reviewer" in counts["methods"]
    assert "changes were made" not in counts["methods"]
    assert "when the stopping rule was met (n = 30)" in Path("report.html").read_text()


def test_records_labelled_in_bulk_after_the_stop_are_not_reported_as_read(session):
    tamis.add(PROJECT, recall=0.8)
    for document in range(70):
        screen(session, "ana", document, YES if document < 20 else NO)
    rest = [0, *range(70, 100)]
    act(session, lambda log: store_bulk_label(log.project, log, Actor("ana"), rest, NO))
    methods = report()["methods"]
    assert "not been met: with 31 records labelled in bulk instead of being screened," in methods
    assert "They replaced an earlier decision on 1 record" in methods
    assert "counts the 31 records excluded in bulk as relevant" in methods
    assert "unread" not in methods and "skipped" not in methods


def test_a_skip_is_not_reported_as_a_bulk_label(session):
    screen(session, "ana", 0, YES)
    screen(session, "ana", 1, None)
    methods = report()["methods"]
    assert "with 98 records unread and 1 record skipped," in methods
    assert "bulk" not in methods


@pytest.mark.parametrize("remove", [remove_documents, purge_documents])
def test_records_removed_after_screening_still_count_as_screened(session, remove):
    for document, votes in enumerate([(YES, YES), (NO, NO), (YES, NO), (YES, YES), (NO, NO)]):
        screen(session, "ana", document, votes[0])
        screen(session, "bo", document, votes[1], chosen_by="overlap")
    before = report()
    act(session, lambda log: remove(log.project, [0, 1, 2, 55]))

    counts = report()
    expected = {"identified": 110, "duplicates": 10, "removed": 1, "unread": 94, "screened": 5}
    expected |= {"removed_after_screening": 3, "included": 1, "excluded": 1, "conflicts": 0}
    assert {name: counts[name] for name in expected} == expected
    assert counts["agreement"] == before["agreement"]
    assert "1 other record left 99. Of these, 5 were screened" in counts["methods"]
    assert "after screening, 1 had been included and 1 was in conflict" in counts["methods"]
    assert "recall among the 96 remaining records is" in counts["methods"]
    assert "All disagreements were resolved" not in counts["methods"]
    assert "removed after screening (n = 3)" in Path("report.html").read_text()


def test_a_decision_changed_outside_and_a_withdrawn_reviewer_are_reported(session):
    screen(session, "ana", 0, NO)
    screen(session, "bo", 0, NO, chosen_by="overlap")
    screen(session, "cy", 1, NO)
    act(session, lambda log: remove_person(log.project, "cy", withdraw_labels=True))
    tamis.export(PROJECT, "out.ris", predictions=False)
    exported = Path("out.ris")
    exported.write_text(exported.read_text().replace("ASReview_irrelevant", "ASReview_relevant"))
    tamis.add(PROJECT, exported)
    counts = report()
    assert counts["included"] == 1
    assert "on 1 record came from a file; on 1 of these it was changed outside" in counts["methods"]
    assert "The decisions of 1 reviewer were withdrawn" in counts["methods"]


def test_imported_decisions_are_not_credited_to_a_model_or_a_reviewer(folder):
    labels = ["relevant", "irrelevant", "irrelevant"]
    tamis.add(PROJECT, pl.DataFrame({"text": ["one", "two", "three"], "label": labels}))
    methods = report()["methods"]
    assert "3 imported with a decision made elsewhere" in methods
    assert "No model ranked" in methods
    assert "reviewer" not in methods


def test_a_project_with_no_class_to_find_has_no_report_and_writes_nothing(folder):
    tamis.add(PROJECT, ["one", "two"], classes="a,b")
    with pytest.raises(TamisError, match="no class to find"):
        tamis.export(PROJECT, "out.csv", report="report.html")
    assert not list(folder.glob("out.csv")) + list(folder.glob("*.html"))
