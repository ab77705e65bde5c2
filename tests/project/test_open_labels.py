"""Second opinions and conflicts: who is asked, what counts as blind, and what they hold back."""

import itertools
from pathlib import Path

import polars as pl
import pytest

import tamis
from tamis.project.action_kinds import ACTION_KINDS
from tamis.project.actions import Actor, last_standing_action
from tamis.project.active_learning.stopping_rule import collect_evidence
from tamis.project.agreement import independent_labels
from tamis.project.label_actions import store_bulk_label
from tamis.project.session import Session
from tamis.project.undo import undo_action
from tamis.report.stopping_rule import describe_stopping
from tamis.web.serializers import serialize_state

YES, NO = [1], [2]
requests = map(str, itertools.count())


@pytest.fixture
def session(folder):
    """A review of four documents, all of which two people must label."""
    tamis.add("r.tamis.db", ["aspirin", "bypass", "cancer", "dialysis"], goal="find", overlap=1)
    with Session("r.tamis.db") as session:
        yield session


def label_next(session, person, classes):
    document = session.next_document(person)
    session.judge(person, next(requests), document, classes, None)
    return document


def undo(session, person):
    with session.write_transaction() as log:
        action = last_standing_action(session.project, person)
        undo_action(session.project, log, Actor(person), action, ACTION_KINDS)


def blind_labels(session):
    with session.read_transaction() as log:
        return independent_labels(log)


def verdict(session):
    with session.read_transaction() as log:
        evidence = collect_evidence(log)
    title, sentences = describe_stopping(evidence, 0.95, 0.95, "relevant")
    return title, " ".join(sentences), evidence.allows_stopping(0.95, 0.95)


def test_nobody_is_told_to_stop_while_a_second_opinion_or_a_conflict_is_open(session):
    documents = [label_next(session, "ana", label) for label in (YES, NO, NO, NO)]
    title, text, can_stop = verdict(session)
    assert (title, can_stop) == ("Second opinions are still owed", False)
    assert "owed on 4 documents" in text
    assert not serialize_state(session)["reached"]

    assert [label_next(session, "bo", label) for label in (YES, YES, NO, NO)] == documents
    title, text, can_stop = verdict(session)
    assert (title, can_stop) == ("Conflicts are still open", False)
    assert "found all" not in text

    session.judge("ana", next(requests), documents[1], NO, "conflict")
    title, text, can_stop = verdict(session)
    assert (title, can_stop) == ("You have read everything", True)
    assert "found all 1" in text


def test_no_recall_is_claimed_when_nothing_was_found(session):
    tamis.add("r.tamis.db", overlap=0)
    for _ in range(4):
        label_next(session, "ana", NO)
    with session.read_transaction() as log:
        assert collect_evidence(log).recall(0.95) is None
    _, text, can_stop = verdict(session)
    assert "no recall to claim" in text
    assert not can_stop


def test_a_second_readers_skip_leaves_the_document_for_a_third(session):
    document = label_next(session, "ana", YES)
    assert label_next(session, "bo", None) == document
    assert session.next_document("bo") != document
    assert label_next(session, "cy", NO) == document
    assert blind_labels(session) == [{"ana": (1,), "cy": (2,)}]


def test_a_vote_after_seeing_the_first_is_a_second_opinion_but_not_a_blind_one(session):
    document = label_next(session, "ana", YES)
    session.record_labels_shown("bo", range(4))
    assert label_next(session, "bo", YES) == document
    assert blind_labels(session) == []
    assert serialize_state(session)["second_opinions"] == 0

    # The other documents had no label when Bo saw them.
    label_next(session, "bo", NO)
    label_next(session, "cy", NO)
    assert blind_labels(session) == [{"bo": (2,), "cy": (2,)}]


@pytest.mark.parametrize(("saw_the_conflict", "counted"), [(False, (1,)), (True, (2,))])
def test_an_undo_changes_a_blind_vote_only_until_the_other_is_seen(
    session, saw_the_conflict, counted
):
    document = label_next(session, "ana", YES)
    label_next(session, "bo", NO)
    if saw_the_conflict:
        session.record_conflicts_shown("bo")
    undo(session, "bo")
    assert label_next(session, "bo", YES) == document
    assert blind_labels(session) == [{"ana": (1,), "bo": counted}]


def test_a_label_from_search_shows_the_first_even_if_it_is_undone(session):
    document = label_next(session, "ana", YES)
    session.judge("bo", next(requests), document, YES, "search")
    undo(session, "bo")
    session.project.database.execute("DELETE FROM handouts")
    assert label_next(session, "bo", YES) == document
    assert blind_labels(session) == []


def test_a_correction_before_anybody_else_has_voted_is_blind_and_a_bulk_label_is_not(session):
    document = label_next(session, "ana", YES)
    session.judge("ana", next(requests), document, NO, "history")
    label_next(session, "bo", NO)
    actor = Actor("cy")
    session.run_action(
        actor, lambda log: store_bulk_label(session.project, log, actor, range(4), YES)
    )
    assert blind_labels(session) == [{"ana": (2,), "bo": (2,)}]


def test_exports_say_which_labels_are_open_and_call_only_unread_documents_unseen(session):
    conflict, owed, skipped = (label_next(session, "ana", label) for label in (YES, NO, None))
    label_next(session, "bo", NO)

    result = tamis.export("r.tamis.db", "out.csv", predictions=False)
    assert "owed on 1 document" in result.notes[1]
    unresolved = pl.read_csv("out.csv")["unresolved"]
    assert unresolved[conflict] == "in conflict: ana said relevant, bo said irrelevant"
    assert (unresolved[owed], unresolved[skipped]) == ("awaiting a second opinion", None)

    tamis.export("r.tamis.db", "out.ris", predictions=False, sort=True)
    references = Path("out.ris").read_text().split("ER  - ")
    assert "tamis_unresolved: in conflict" in references[0]
    assert sum("ASReview_not_seen" in reference for reference in references) == 1
    assert "ASReview_" not in references[0]
    for name in ("out.csv", "out.ris"):
        added = tamis.add("r.tamis.db", name)
        assert (added.added, added.added_labels, added.changed_labels) == (0, 0, 0)
    assert tamis.export("r.tamis.db", "again.csv", predictions=False).table.equals(result.table)
