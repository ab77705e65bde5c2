"""The history of actions: undo, notes, corrections, stale views and people."""

import itertools
import shutil
from pathlib import Path

import pytest

import tamis
from tamis import TamisError
from tamis.project import class_actions, cluster_actions, people
from tamis.project.action_kinds import ACTION_KINDS
from tamis.project.actions import Actor, Outcome, last_standing_action, list_actions
from tamis.project.agreement import independent_labels
from tamis.project.classes import CLASS_TABLES, find_class
from tamis.project.label_actions import Decision, StaleViewError, store_bulk_label, store_note
from tamis.project.session import Session
from tamis.project.undo import undo_action

PATH = "p.tamis.db"
A, B, C = 1, 2, 3


class Team:
    """Takes actions as the app's routes do, on a session without background threads."""

    def __init__(self):
        self.session = Session(PATH)
        self.project = self.session.project
        self._requests = (f"request {id(self)} {n}" for n in itertools.count())

    @property
    def log(self):
        with self.session.read_transaction() as log:
            return log

    def actor(self, person, made=None):
        return Actor(person, next(self._requests), made)

    def label(self, person, document, classes, chosen="search", made=None, **view):
        self.session.decide(self.actor(person, made), Decision(document, classes, chosen, **view))
        return self.last(person)

    def note(self, person, document, text, made=None):
        actor = self.actor(person, made)
        self.session.run_action(
            actor, lambda log: store_note(self.project, log, actor, document, text)
        )

    def bulk(self, person, documents, classes, seen=None):
        actor = self.actor(person)
        self.session.run_action(
            actor, lambda log: store_bulk_label(self.project, log, actor, documents, classes, seen)
        )

    def change(self, person, function, *arguments, **keywords):
        self.session.run_action(
            self.actor(person),
            lambda _: function(self.project, *arguments, **keywords),
            [*CLASS_TABLES, people.REMOVED_PEOPLE],
        )
        return self.last(person)

    def last(self, person):
        return last_standing_action(self.project, person)

    def undo(self, person, action=None):
        with self.session.write_transaction() as log:
            action = action or self.last(person)
            answer = undo_action(self.project, log, self.actor(person), action, ACTION_KINDS)
        return answer["undone"]


@pytest.fixture
def team(folder):
    tamis.add(PATH, [f"text number {n}" for n in range(20)], classes=["a", "b", "c"])
    return Team()


def exported(column):
    return tamis.export(PATH, predictions=False).table[column].to_list()


def test_each_person_undoes_their_own_actions_in_order_after_a_restart(team):
    team.label("ana", 0, [A])
    team.change("ana", class_actions.change_class_name, B, "beta")
    team.label("ben", 1, [C])
    team.label("ana", 2, None)
    team = Team()
    undone = [team.undo("ana")["description"] for _ in range(3)]
    assert undone == ["a skip", "renaming “b” to “beta”", "the label “a”"]
    assert team.last("ana") is None
    assert (team.log.labels, team.log.skipped) == ({1: (C,)}, set())
    assert (team.log.class_names[B], find_class(team.project, "beta")) == ("b", None)


def test_a_repeated_request_gets_its_first_answer_and_changes_nothing(team):
    def merge(_):
        return class_actions.merge_classes(team.project, A, B)

    actor = team.actor("ana")
    first = team.session.run_action(actor, merge, CLASS_TABLES)
    team.undo("ana")
    version = team.session.version()
    assert Team().session.run_action(actor, merge, CLASS_TABLES) == first == {"id": A}
    assert (team.session.version(), list(team.log.class_names)) == (version, [A, B, C])


def test_the_version_rises_with_changes_from_any_connection_but_not_with_handouts(team):
    version = team.session.version()
    team.session.next_document("ana")
    team.session.index_next_batch()
    assert team.session.version() == version
    tamis.add(PATH, ["one more"])
    assert team.session.version() > version


def test_undoing_a_merge_restores_labels_names_and_the_class_to_find(team):
    tamis.add(PATH, positive="a")
    team.label("ana", 0, [A])
    team.label("ana", 1, [B])
    first = team.change("ana", class_actions.merge_classes, A, B)
    team.label("ben", 2, [B])
    team.change("ben", class_actions.merge_classes, B, C)
    with pytest.raises(TamisError, match=r"Cannot undo merging “a” into “b”\. A later change"):
        team.undo("ana", first)
    assert exported("label")[:3] == ["c", "c", "c"]
    team.undo("ben")
    team.undo("ana")
    assert exported("label")[:3] == ["a", "b", "b"]
    assert (team.log.settings.positive, find_class(team.project, "A")) == (A, A)


def test_an_added_class_is_undone_only_when_unused_and_its_id_is_not_reused(team):
    team.change("ana", class_actions.add_named_class, "typo")
    team.label("ben", 0, [4])
    with pytest.raises(TamisError, match='use "typo"'):
        team.undo("ana")
    assert team.log.labels == {0: (4,)}
    team.undo("ben")
    team.undo("ana")
    team.change("ana", class_actions.add_named_class, "d")
    assert team.log.class_names == {A: "a", B: "b", C: "c", 5: "d"}
    assert tamis.export(PATH, judgements=True).table["label"].to_list() == ["typo", None]


def test_undoing_settings_leaves_those_that_others_changed(team):
    mine = team.change("ana", class_actions.change_settings, recall=0.9, multi_label=True)
    assert mine.description == "changing the settings (number of classes per document, recall)"
    team.change("ben", class_actions.change_settings, overlap=0.5)
    team.label("ben", 0, [A, B])
    with pytest.raises(TamisError, match="stays multi-label"):
        team.undo("ana")
    team.undo("ben")
    team.undo("ana")
    settings = team.log.settings
    assert (settings.recall, settings.multi_label, settings.overlap) == (0.95, False, 0.5)


def test_a_class_does_not_get_back_a_name_that_another_has_taken(team):
    team.change("ana", class_actions.change_class_name, A, "x")
    team.change("ben", class_actions.add_named_class, "A")
    with pytest.raises(TamisError, match='Another class has since been called "a"'):
        team.undo("ana")
    team.undo("ben")
    team.undo("ana")
    assert team.log.class_names == {A: "a", B: "b", C: "c"}


def test_a_merged_class_does_not_become_the_class_to_find_again(team):
    tamis.add(PATH, positive="a")
    team.change("ana", class_actions.change_settings, positive="b")
    team.change("ben", class_actions.merge_classes, A, C)
    with pytest.raises(TamisError, match="class to find has been merged"):
        team.undo("ana")
    assert team.log.settings.positive == B


def test_undoing_provisional_labels_brings_back_those_they_replaced(team):
    def give(documents, class_id):
        def change(_):
            cluster_actions.add_provisional_labels(team.project, documents, class_id, "ana")
            return Outcome("provisional labels", "giving provisional labels")

        team.session.run_action(team.actor("ana"), change, ["provisional"])

    give([0, 1], A)
    give([1, 2], B)
    team.undo("ana")
    assert team.log.provisional == {0: A, 1: A}


def test_an_action_is_undone_once_and_an_unknown_kind_never(team):
    action = team.label("ana", 0, [A])
    assert tamis.history(PATH, undo=action.id).undone == "the label “a”"
    with pytest.raises(TamisError, match="undone already"):
        tamis.history(PATH, undo=action.id)
    team.change("ana", lambda _: Outcome("erasure", "erasing things"))
    with pytest.raises(TamisError, match="permanent"):
        team.undo("ana")


def test_the_command_lists_actions_and_undoes_one(team, command):
    team.label("ana", 0, [A])
    merge = team.change("ben", class_actions.merge_classes, A, B)
    listed = command("history", PATH).out
    assert ("merging “a” into “b”" in listed, "the label" in listed) == (True, False)
    assert command("history", PATH, "--undo", merge.id).out == "Undid merging “a” into “b”.\n"
    actions = tamis.history(PATH, labels=True, limit=2).actions
    assert [(action["person"], action["undone"]) for action in actions] == [
        ("ben", True),
        ("ana", False),
    ]
    refused = command("history", PATH, "--undo", 999)
    assert (refused.status, refused.err.count("\n")) == (1, 1)


@pytest.mark.parametrize("version", [1, 2])
def test_the_labels_of_an_old_project_can_be_undone(folder, version):
    shutil.copy(Path(__file__).with_name("formats") / f"{version}.tamis.db", PATH)
    team = Team()
    standing = [
        judgement
        for judgements in team.log.active.values()
        for judgement in judgements
        if judgement.import_id is None
    ]
    actions = list_actions(team.project, 100)
    assert len(actions) == len(standing) > 0
    for action in actions:
        team.undo(action.person, action)
    remaining = itertools.chain.from_iterable(team.log.active.values())
    assert all(judgement.import_id is not None for judgement in remaining)


def test_bulk_labels_replace_votes_are_no_sample_and_are_undone_together(team):
    tamis.add(PATH, random_share=1, overlap=1)
    drawn = team.session.next_document("ben")
    team.label("ben", drawn, [A], None)
    team.bulk("ana", range(20), [B])
    log = team.log
    assert set(log.labels.values()) == {(B,)}
    assert (log.random_sample(), log.draw_ids.nonzero()[0].tolist()) == ([], [drawn])
    assert independent_labels(log) == []
    assert team.undo("ana")["description"] == "labelling 20 documents “b”"
    assert (team.log.labels, team.log.random_sample()) == ({drawn: (A,)}, [drawn])


def test_a_note_is_added_edited_and_deleted_without_touching_the_label(team):
    team.label("ana", 0, [A], note="first")
    team.label("ana", 0, [B])
    team.note("ben", 0, "his")
    team.note("ana", 0, "second")
    team.note("ana", 1, "unlabelled")
    assert exported("comment")[:2] == ["second\nhis", "unlabelled"]
    assert (team.log.labels, team.log.is_judged.sum()) == ({0: (B,)}, 1)
    team.note("ana", 0, " ")
    assert exported("comment")[0] == "his"
    undone = [team.undo("ana")["description"] for _ in range(3)]
    assert undone == ["deleting a note", "adding a note", "editing a note"]
    assert exported("comment")[:2] == ["first\nhis", None]


def test_a_correction_in_history_replaces_a_colleagues_label(team):
    team.label("ana", 0, [A], None)
    team.label("ben", 0, [B], "history")
    assert (team.log.labels, team.log.conflicts) == ({0: (B,)}, {})
    with pytest.raises(TamisError, match="ben has since given that document the label “b”"):
        team.undo("ana")
    team.undo("ben")
    assert team.log.labels == {0: (A,)}


def test_the_second_to_settle_a_conflict_is_told_and_can_choose(team):
    team.label("ana", 0, [A], None)
    team.label("ben", 0, [B], None)
    seen = team.log.last_judgement_id
    settled = team.label("ana", 0, [B], "conflict", seen=seen)
    assert settled.description == "settling a conflict with the label “b”"
    with pytest.raises(StaleViewError, match="meanwhile ana gave this document the label “b”"):
        team.label("ben", 0, [A], "conflict", seen=seen)
    with pytest.raises(StaleViewError, match="Nothing was labelled"):
        team.bulk("ben", [0, 1], [A], seen)
    assert team.log.labels == {0: (B,)}
    team.label("ben", 0, [A], "conflict", seen=team.log.last_judgement_id)
    assert team.log.labels == {0: (A,)}
    team.undo("ben")
    team.undo("ana")
    assert list(team.log.conflicts) == [0]


def test_of_a_persons_own_writes_the_one_made_last_wins(team):
    team.label("ana", 0, [A], None, made=10, seen=0)
    team.label("ana", 0, [B], None, made=30, seen=0)
    with pytest.raises(StaleViewError, match="meanwhile you gave"):
        team.label("ana", 0, [C], None, made=20, seen=0)
    team.note("ana", 0, "newer", made=50)
    with pytest.raises(StaleViewError, match="newer one"):
        team.note("ana", 0, "older", made=40)
    assert (exported("label")[0], exported("comment")[0]) == ("b", "newer")


@pytest.mark.parametrize(("withdraws", "labels"), [(False, ["b", "b"]), (True, ["a", None])])
def test_removing_a_person_is_reversible(team, withdraws, labels):
    team.label("ana", 0, [A])
    team.label("ben", 0, [B])
    team.label("ben", 1, [B])
    team.change("ana", people.remove_person, "ben", withdraw_labels=withdraws)
    assert exported("label")[:2] == labels
    with pytest.raises(TamisError, match="ben has been removed"):
        team.label("ben", 2, [B])
    team.undo("ana")
    team.label("ben", 2, [B])
    assert exported("label")[:3] == ["b", "b", "b"]
