"""Labels that are given to many documents at once bias neither scores nor the stopping rule."""

import numpy as np
import polars as pl
import pytest

import tamis
from tamis.project.actions import Actor
from tamis.project.active_learning.stopping_rule import collect_evidence
from tamis.project.label_actions import store_bulk_label
from tamis.project.session import Session

YES, NO = [1], [2]


@pytest.fixture
def session(folder):
    """A project of 400 texts of random words. Every document is drawn at random."""
    words = np.random.default_rng(0).integers(0, 300, (400, 12))
    texts = [" ".join(f"word{number}" for number in row) for row in words]
    frame = pl.DataFrame({"text": texts})
    tamis.add("p.db", frame, classes="yes,no", positive="yes", random_share=1)
    with Session("p.db") as session:
        yield session


def log_of(session):
    with session.read_transaction() as log:
        return log


def label_in_bulk(session, documents, classes):
    actor = Actor("ben")
    session.run_action(
        actor, lambda log: store_bulk_label(session.project, log, actor, documents, classes)
    )


def read(session, labels):
    """Label the next documents one at a time, and return them."""
    documents = []
    for classes in labels:
        documents.append(session.next_document("ana"))
        session.judge("ana", None, documents[-1], classes, None)
    return documents


def test_the_sample_neither_takes_nor_passes_over_bulk_labels(session):
    order = log_of(session).random_order.tolist()
    read(session, [YES, NO, NO])
    label_in_bulk(session, order[3:5] + order[6:200], NO)
    assert log_of(session).random_sample() == order[:3]
    # Random turns draw from the whole pool. A reader's label replaces the bulk one.
    assert read(session, [YES, None, NO, NO]) == order[3:7]
    log = log_of(session)
    assert log.random_sample() == [*order[:4], *order[5:7]]
    assert (log.labels[order[3]], log.conflicts) == ((1,), {})


def test_bulk_labels_are_not_handed_out_once_nothing_else_is_left(session):
    label_in_bulk(session, range(400), NO)
    assert (session.next_document("ana"), log_of(session).random_sample()) == (None, [])


def test_changing_the_sample_in_bulk_suspends_it_until_that_is_read(session):
    drawn = read(session, [NO, YES, NO, YES, NO])
    label_in_bulk(session, [drawn[0], drawn[2]], NO)
    assert log_of(session).random_sample() == drawn
    label_in_bulk(session, range(400), NO)
    assert log_of(session).random_sample() == []
    assert read(session, [YES, NO]) == [drawn[1], drawn[3]]
    assert (log_of(session).random_sample(), session.next_document("ana")) == (drawn, None)


@pytest.mark.parametrize("classes", [YES, NO])
@pytest.mark.parametrize("start", [0, 60])
def test_no_bulk_label_raises_the_recall_that_can_be_claimed(session, classes, start):
    read(session, [YES] * 10 + [NO] * 50)
    before = collect_evidence(log_of(session)).recall(0.95)
    label_in_bulk(session, log_of(session).random_order[start:395].tolist(), classes)
    evidence = collect_evidence(log_of(session))
    assert (evidence.draws, evidence.reaches(0.95, 0.95)) == (60, False)
    assert evidence.found <= 10
    if classes == NO:
        assert (evidence.recall(0.95) or 0) <= before


def test_predictions_that_become_bulk_labels_do_not_leak_into_scores(session):
    drawn = read(session, [YES, NO] * 30)
    before = tamis.train("p.db")
    rest = sorted(set(range(400)) - set(drawn))
    texts = tamis.export("p.db", predictions=False).table["text"].gather(rest)
    predicted = before.model.predict(texts.to_list())
    for name, classes in (("yes", YES), ("no", NO)):
        label_in_bulk(session, np.compress(predicted == name, rest).tolist(), classes)
    after = tamis.train("p.db")
    assert (after.trained_rows, after.scores.rows) == (400, 60)
    # The labels are noise, so an honest score stays near one half.
    assert after.scores.accuracy == pytest.approx(before.scores.accuracy, abs=0.1)
    assert "Scores leave out the labels of 340 documents" in " ".join(after.notes)


def test_the_export_says_bulk_for_exactly_the_labels_that_nobody_read(session):
    [overruled, confirmed] = read(session, [NO, YES])
    [reread, unread] = sorted(set(range(4)) - {overruled, confirmed})[:2]
    label_in_bulk(session, [overruled, confirmed, reread, unread], YES)
    session.judge("ana", None, reread, NO, "search")
    chosen = tamis.export("p.db").table["chosen"]
    documents = [overruled, confirmed, reread, unread]
    assert chosen.gather(documents).to_list() == ["bulk", "random", "search", "bulk"]
