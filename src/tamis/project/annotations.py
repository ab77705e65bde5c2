"""Every judgement that was ever made, and the labels that follow from them."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tamis.native.arrays import Int64s
from tamis.project.classes import class_names, merges
from tamis.project.store import Project

Label: TypeAlias = tuple[int, ...]
"""A document's classes, in rising order."""

HANDED_OUT = ("random", "find", "teach", "cluster", "overlap", "earlier")
"""The ways of choosing in which a person does not see what others have said."""
OVERRULING = ("search", "review", "conflict")
"""Those in which they do, and so have the last word."""
REVISED = "revised"
"""A file's label that replaces people's: it was exported with theirs, and changed in ASReview."""


class Judgement(NamedTuple):
    id: int | None
    document: int
    person: str
    """For a label from a file, the file's name."""
    time: float
    action: str
    """One of label, skip and undo."""
    classes: Label
    chosen: str
    """`HANDED_OUT`, `OVERRULING` or `REVISED`, or history, queue, picked, imported or given."""
    sought: int | None = None
    """The class that `find` was looking for."""
    note: str = ""
    undoes: int | None = None
    source: int | None = None
    """The import that brought it."""
    request: str | None = None
    """The page's name for it, so that sending it twice stores it once."""


def record_judgement(project: Project, one: Judgement) -> None:
    record_alike(project, one, [(one.document, one.classes)])


def record_alike(project: Project, like: Judgement, labels: Sequence[tuple[int, Label]]) -> None:
    """A judgement for each document and label, which is otherwise `like` this one."""
    project.database.execute(
        "INSERT INTO judgements SELECT NULL, json_extract(value, '$[0]'), :person, :time, :action, "
        "json_extract(value, '$[1]'), :chosen, :sought, :note, :undoes, :source, :request "
        "FROM json_each(:labels)",
        like._asdict() | {"time": time.time(), "labels": json.dumps(labels)},
    )


class AnnotationLog:
    """A project's state in memory. `catch_up` reads what any process has written since."""

    def __init__(self, project: Project) -> None:
        self._project, self.revision, self.latest = project, -1, 0
        self.catch_up()

    @property
    def version(self) -> tuple[int, int]:
        return self.revision, self.latest

    def catch_up(self) -> None:
        with self._project.read_transaction() as database:
            if (
                revision := self._project.query_value("SELECT revision FROM project")
            ) != self.revision:
                self._start_over()
                self.revision = revision
            elif self._project.size() > self.lots.size:
                self._grow()
            rows = database.execute("SELECT * FROM judgements WHERE id > ?", [self.latest])
            if new := list(map(self._judgement, rows)):
                self._take_in(new)

    @property
    def size(self) -> int:
        """The number of documents, without those that were merged into others."""
        return self.is_judged.size - len(self.merged_documents)

    @cached_property
    def random_order(self) -> Int64s:
        """The documents of the pile, by their lots."""
        return self.lots.argsort()[: np.isfinite(self.lots).sum()]

    def unswayed(self) -> list[int]:
        """The labelled documents that came from a file or by chance, not from a model."""
        return [
            n for n in self.labels if self.live[n][0].chosen in ("random", "picked", "imported")
        ]

    def sample(self) -> list[int]:
        """The labelled documents at the start of the random order, however they were chosen.

        A reader of feeds never gets through a pile, so there they are those that no model chose.
        """
        if self.settings.goal == "follow":
            return self.unswayed()
        done = self.is_judged[self.random_order]
        start = self.random_order[: done.size if done.all() else done.argmin()]
        return [document for document in start.tolist() if document in self.labels]

    def can_train(self) -> bool:
        """Whether there are two labels to tell apart, provisional ones included."""
        return len({*self.labels.values(), *zip(self.provisional.values())}) > 1

    def favoured(self) -> Int64s:
        """The documents that are to come first and have not yet, in their random order."""
        return self._favoured[~self.is_judged[self._favoured]]

    def provisional_name(self, document: int) -> str | None:
        """None once somebody has said what it is."""
        number = self.provisional.get(document)
        unread = document not in self.labels and document not in self.conflicts
        return self.class_names[number] if number and unread else None

    def votes(self, document: int) -> list[Judgement]:
        """The labels that stand: each person's latest or, failing those, the latest file's."""
        live = self.live.get(document, [])
        if len(live) == 1 and live[0].action == "label":
            return [live[0]]
        people: dict[str, Judgement] = {}
        files: list[Judgement] = []
        for one in live:
            if one.action != "label":
                continue
            if one.source is not None:
                if one.chosen == REVISED:
                    people.clear()
                files = [*(other for other in files if other.source == one.source), one]
                continue
            if one.chosen in OVERRULING:
                people.clear()
            people[one.person] = one
        return list(people.values()) or files

    def _judgement(self, row: tuple[Any, ...]) -> Judgement:
        document = self.merged_documents.get(row[1], row[1])
        return Judgement._make((row[0], document, *row[2:5], self._classes(row[5]), *row[6:]))

    def _start_over(self) -> None:
        project = self._project
        self.settings = project.settings()
        self.class_names = class_names(project)
        merged = merges(project)

        @lru_cache(4096)
        def classes(stored: str) -> Label:
            return tuple(sorted({merged.get(number, number) for number in json.loads(stored)}))

        self._classes, self.merged = classes, merged
        self.lots = np.empty(0)
        """Each document's place in the random order, from 0 to 1. NaN is outside the pile."""
        self.is_judged = np.empty(0, bool)
        """Whether somebody has labelled or skipped it."""
        self.drawn = np.empty(0, np.int64)
        """The judgement at which it came from the ranking of `find` or at random. Else 0."""
        self.relevant = np.empty(0, bool)
        """Whether it has the positive class. Where people disagree, one of them is enough."""
        self._grow()
        self.merged_documents = same = project.merges()
        """Each counts as taken, and its judgements as those of the document that it became."""
        self.is_judged[list(same)] = True
        self.last_import: int | None = project.query_value("SELECT max(id) FROM imports")
        """An import can give a document more text, such as an abstract."""
        given = project.database.execute("SELECT document, class FROM provisional")
        self.provisional = {same.get(n, n): merged.get(number, number) for n, number in given}
        """Classes that were given to whole clusters. They are no part of `labels`."""
        first = project.database.execute("SELECT document FROM favoured").fetchall()
        self._favoured = np.array(first, np.int64).reshape(-1)
        self._favoured = self._favoured[self.lots[self._favoured].argsort()]
        self.latest = 0
        self.judgements: list[Judgement] = []
        self.live: dict[int, list[Judgement]] = {}
        """Each document's judgements, but for those that were undone."""
        self.labels: dict[int, Label] = {}
        self.counts = Counter[int]()
        self.conflicts: dict[int, list[Judgement]] = {}
        self.skipped: set[int] = set()
        self.awaiting: dict[int, str] = {}
        """The documents of the overlap that one person has labelled, and who that was."""

    def _grow(self) -> None:
        """Take in the documents that are new. Feeds add some often, and change nothing else."""
        project, query = self._project, "SELECT lot FROM documents WHERE id >= ? ORDER BY id"
        found = (lot for (lot,) in project.database.execute(query, [self.lots.size]))
        self.lots = np.append(self.lots, np.array(list(found), np.float64))
        more = 0, self.lots.size - self.is_judged.size
        marks = self.is_judged, self.drawn, self.relevant
        self.is_judged, self.drawn, self.relevant = (np.pad(one, more) for one in marks)
        vars(self).pop("random_order", None)
        self.grown_after: int = project.query_value(
            "SELECT coalesce(max(last_judgement), 0) FROM imports WHERE EXISTS "
            "(SELECT 1 FROM documents WHERE import = imports.id AND lot IS NOT NULL)"
        )
        """The last judgement from before the pile last grew."""

    def _take_in(self, new: list[Judgement]) -> None:
        touched = dict.fromkeys(one.document for one in new)
        for document in touched.keys() & self.live.keys():
            self.counts.subtract(self.labels.pop(document, ()))
            self.conflicts.pop(document, None)
            self.awaiting.pop(document, None)
            self.skipped.discard(document)
        for one in new:
            live = self.live.setdefault(one.document, [])
            if one.undoes is None:
                live.append(one)
            else:
                live[:] = [other for other in live if other.id != one.undoes]
        self.judgements += new
        self.latest, documents = new[-1].id or 0, np.fromiter(touched, np.int64)
        marks = zip(*map(self._settle, touched), strict=True)
        self.is_judged[documents], self.relevant[documents], self.drawn[documents] = marks
        self.counts.update(chain.from_iterable(filter(None, map(self.labels.get, touched))))

    def _settle(self, document: int) -> tuple[bool, bool, int]:
        """Put it where its votes say. Returns its `is_judged`, `relevant` and `drawn`."""
        live, votes, sought = self.live[document], self.votes(document), self.settings.positive
        if not votes:
            if live:
                self.skipped.add(document)
            return bool(live), False, 0
        first, label = live[0], votes[0].classes
        if len(votes) > 1 and any(one.classes != label for one in votes):
            self.conflicts[document], relevant = votes, any(sought in one.classes for one in votes)
        else:
            self.labels[document], relevant = label, sought in label
        if self.settings.overlap and self._awaits_another(document):
            self.awaiting[document] = first.person
        drawn = first.chosen == "random" or (first.chosen == "find" and first.sought == sought)
        return True, relevant, (first.id or 0) if drawn and first.action == "label" else 0

    def _awaits_another(self, document: int) -> bool:
        # The lot's later digits are as random as its first, and do not favour the sample.
        twice = self.lots[document] * 2**20 % 1 < self.settings.overlap
        live = self.live[document]
        return bool(twice) and all(
            one.person == live[0].person and one.source is None for one in live
        )
