"""Handing out documents, and the labels, sample and evidence that follow from judgements."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import tamis
from tamis import TamisError
from tamis.project import session as session_module
from tamis.project.action_kinds import ACTION_KINDS
from tamis.project.actions import Actor, last_standing_action
from tamis.project.active_learning.stopping_rule import collect_evidence
from tamis.project.agreement import independent_labels, krippendorff_alpha
from tamis.project.session import Session
from tamis.project.undo import undo_action

YES, NO = [1], [2]
requests = map(str, itertools.count())


def say(session, person, document, classes, chosen=None):
    return session.judge(person, next(requests), document, classes, chosen)


def undo(session, person):
    with session.write_transaction() as log:
        action = last_standing_action(session.project, person)
        return undo_action(session.project, log, Actor(person), action, ACTION_KINDS)["undone"]


def state(session):
    with session.read_transaction() as annotation_log:
        return annotation_log


def learnt(session):
    deadline = time.monotonic() + 60
    while session.retrainer.latest.version != state(session).version:
        assert time.monotonic() < deadline, session.retrainer.status
        time.sleep(0.002)


def work(session, truth, count):
    """Label as a person would who is slower than the model."""
    learnt(session)
    document = session.next_document("ana")
    for _ in range(count):
        document = say(session, "ana", document, truth[document])
        learnt(session)


@pytest.fixture(scope="module")
def truth(ticket_frame):
    return [YES if topic == "change_pin" else NO for topic in ticket_frame["topic"]]


def test_find_leads_to_the_relevant_ones_and_says_when_to_stop(find_project, truth):
    with Session(find_project) as session:
        work(session, truth, 100)
        assert state(session).counts[1] >= 0.95 * truth.count(YES)
        assert not collect_evidence(state(session)).reaches(0.95, 0.95)
        work(session, truth, 300)
        assert collect_evidence(state(session)).reaches(0.95, 0.95)
        ways = [one.chosen_by for one in state(session).judgements]
        assert (ways.count("random"), ways.count("find")) == (20, 380)
        tamis.add(find_project, ["a new ticket about my pin"])
        after = collect_evidence(state(session))
        assert (after.draws, after.unread, after.reaches(0.95, 0.95)) == (0, 201, False)


def test_documents_that_were_searched_for_given_or_skipped_are_not_draws(
    find_project, ticket_frame
):
    tamis.add(find_project, positives=[ticket_frame["message"][0], "from outside the pool"])
    with Session(find_project) as session:
        say(session, "ana", 1, YES, "search")
        skipped = say(session, "ana", session.next_document("ana"), NO)
        say(session, "ana", say(session, "ana", skipped, None), YES)
        evidence = collect_evidence(state(session))
        assert (evidence.draws, evidence.hits.tolist(), evidence.found) == (2, [1], 3)
        assert (evidence.unread, evidence.skipped) == (595, 1)
        say(session, "ana", skipped, NO)
        assert (
            collect_evidence(state(session)).draws,
            collect_evidence(state(session)).skipped,
        ) == (2, 0)


@pytest.mark.parametrize(
    "hint",
    [
        {"description": "exchange rates"},
        {"description": "exchange rates", "classes": "a,b"},
        {"positives": ["Which exchange rate do you use for euros?"]},
    ],
)
def test_before_any_label_a_description_or_known_positives_order_the_documents(
    folder, ticket_frame, hint
):
    tamis.add("p.db", ticket_frame.select("message"), **hint)
    with Session("p.db") as session:
        learnt(session)
        assert {ticket_frame["topic"][session.next_document(person)] for person in "abc"} == {
            "exchange_rate"
        }


def test_the_sample_is_the_labelled_start_of_the_random_order(find_project):
    with Session(find_project) as session:
        order = state(session).random_order.tolist()
        for document in (order[0], order[2], order[3], order[9]):
            say(session, "ana", document, NO, "search")
        assert state(session).random_sample() == order[:1]
        say(session, "ana", order[1], None)
        assert state(session).random_sample() == [order[0], order[2], order[3]]
        tamis.add(find_project, [f"new ticket {n}" for n in range(600)])
        grown = state(session).random_order
        assert grown[grown < 600].tolist() == order
        assert 30 < (grown[:100] >= 600).sum() < 70


def test_a_request_sent_twice_is_stored_once(find_project):
    with Session(find_project) as session:
        first = session.next_document("ana")
        assert session.next_document("ana") == first
        second = session.judge("ana", "same", first, YES, "history")
        assert session.judge("ana", "same", first, YES, "history") == second != first
        say(session, "ana", second, NO)
        undo(session, "ana")
        assert state(session).labels == {first: (1,)}
        assert (session.next_document("ana"), len(state(session).judgements)) == (second, 3)
        assert undo(session, "ana")["document"] == session.next_document("ana") == first


def test_undoing_a_correction_brings_back_the_label_before(find_project):
    with Session(find_project) as session:
        say(session, "ana", 3, YES, "search")
        say(session, "ben", 3, NO, "review")
        assert state(session).labels[3] == (2,)
        undo(session, "ben")
        assert state(session).labels[3] == (1,)


@pytest.mark.parametrize(("document", "classes"), [(600, YES), (0, [9]), (0, []), (0, [1, 2])])
def test_impossible_labels_are_refused(find_project, document, classes):
    with Session(find_project) as session, pytest.raises(TamisError, match="Reload"):
        say(session, "ana", document, classes)


@pytest.mark.parametrize(("overlap", "least", "most"), [(0, 0, 0), (0.25, 120, 180)])
def test_a_team_gets_each_document_once_but_for_the_overlap(
    find_project, truth, overlap, least, most
):
    tamis.add(find_project, overlap=overlap, random_share=1)

    def label_all(session, person):
        document = session.next_document(person)
        while document is not None:
            document = say(session, person, document, truth[document])

    with Session(find_project) as one, Session(find_project) as two, ThreadPoolExecutor(4) as pool:
        for _ in range(2):
            list(pool.map(label_all, (one, one, two, two), "abcd"))
        live = state(one).active.values()
    assert len(live) == 600
    assert all(len({j.annotator for j in some}) == len(some) <= 2 for some in live)
    assert least <= sum(len(some) == 2 for some in live) <= most


def test_a_document_left_open_goes_to_another_and_both_labels_are_kept(find_project, monkeypatch):
    tamis.add(find_project, random_share=1)
    with Session(find_project) as session:
        left = session.next_document("ana")
        monkeypatch.setattr(session_module, "RESERVATION_SECONDS", 0)
        assert session.next_document("ben") == left
        say(session, "ana", left, YES)
        say(session, "ben", left, NO)
        assert (list(state(session).conflicts), state(session).labels) == ([left], {})
        assert collect_evidence(state(session)).found == 1
        say(session, "cy", left, NO, "conflict")
        assert (state(session).conflicts, state(session).labels) == ({}, {left: (2,)})
        assert independent_labels(state(session)) == [{"ana": (1,), "ben": (2,)}]


def test_krippendorffs_alpha_matches_worked_examples():
    # By hand: 2 of 10 values differ within their document, and 25 of the 45 pairs in all.
    units = ["aa", "aa", "ab", "bb", "bb"]
    assert krippendorff_alpha([[(ord(c),) for c in unit] for unit in units]) == pytest.approx(
        1 - 0.2 / (25 / 45)
    )
    assert krippendorff_alpha([[(1,), (1,), (2,)], [(2,), (2,)]]) == pytest.approx(
        1 - (2 / 5) / (6 / 10)
    )
    assert krippendorff_alpha([[(1, 2), (1,)], [(), ()]]) == pytest.approx(1 - 0.25 / (4.5 / 6))
    assert krippendorff_alpha([[(1,), (1,)]]) is None


def test_the_semantic_preset_finds_by_meaning_what_shares_no_word(folder, ticket_frame):
    tamis.add(
        "p.db", [*ticket_frame["message"], "a puppy barked"], description="dog", preset="semantic"
    )
    with Session("p.db") as session:
        deadline = time.monotonic() + 120
        while session.retrainer.latest.ranking[:1] != (600,):
            assert time.monotonic() < deadline, session.retrainer.status
            time.sleep(0.05)
        assert session.next_document("ana") == 600


@pytest.fixture
def biased(folder, noisy):
    """5% of the pool is rare, but a third of the labels. The random sample is `size` long."""

    def make(size):
        texts, labels = noisy(6_000, 0.05)
        tamis.add("p.db", {"text": texts}, classes="rare,usual", positive="rare")
        with Session("p.db") as session:
            sample = set(state(session).random_order[:size].tolist())
            unseen = int(state(session).random_order[size])
        kept = [n in sample or (label == "rare" and n != unseen) for n, label in enumerate(labels)]
        tamis.add("p.db", pl.DataFrame({"text": texts, "label": labels}).filter(pl.Series(kept)))
        return noisy(3_000, 0.05, seed=1)[0]

    return make


@pytest.mark.parametrize("learner", ["balanced", "maxent"])
def test_scores_and_priors_come_from_the_random_sample_alone(biased, learner):
    new, result = biased(500), tamis.train("p.db", learner=learner)
    assert (result.rows, result.trained_rows > 700) == (500, True)
    assert result.baseline == pytest.approx(0.95, abs=0.025)
    assert result.model.predict_proba(new)[:, 0].mean() == pytest.approx(0.05, abs=0.025)
    assert result.model.predict_proba(["zzz"])[0, 0] == pytest.approx(0.05, abs=0.025)
    assert tamis.evaluate(result.model, "p.db").rows == 500
    assert tamis.compare("p.db", "nb,svm", metric="accuracy").results[0].score > 0.8


def test_quality_is_unknown_while_the_sample_is_small(biased, command):
    biased(12)
    run = command("train", "p.db", "-o", "m.tamis", "--json")
    assert "accuracy" not in run.json
    assert "confidences are rough" in run.err
    assert "Quality is unknown: the project's random sample has 12" in run.err
    for job in (["evaluate", "m.tamis"], ["compare"], ["curve"]):
        run = command(*job, "p.db")
        assert (run.status, "Quality is unknown" in run.err) == (1, True)


def test_the_other_commands_take_a_project(command, ticket_frame):
    wrong = ticket_frame.with_columns(
        ticket_frame["topic"].scatter(
            7, ticket_frame["topic"].filter(ticket_frame["topic"] != ticket_frame["topic"][7])[0]
        )
    )
    tamis.add("p.db", wrong, label="topic")
    assert command("train", "p.db", "-o", "m.tamis", "--json").json["rows"] == 600
    assert 7 in [one["row"] for one in command("audit", "p.db", "--json").json["suspects"]]
    assert command("predict", "m.tamis", "p.db", "-o", "out.csv", "--json").json["rows"] == 600
    for job in (["tune"], ["ablate"], ["distill", "m.tamis"], ["simulate", "--budget", 30]):
        assert command(*job, "p.db").status == 0
