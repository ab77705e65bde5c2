"""Every judgement that was ever made, and the labels that follow from them."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from tamis.native.arrays import Int64s
from tamis.project.classes import class_names, merges
from tamis.project.store import Project

Label: TypeAlias = tuple[int, ...]
"""A document's classes, in rising order."""

HANDED_OUT = ("random", "find", "teach", "overlap", "earlier")
"""The ways of choosing in which a person does not see what others have said."""
OVERRULING = ("search", "review", "conflict")
"""Those in which they do, and so have the last word."""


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
    """One of `HANDED_OUT` or `OVERRULING`, or history, imported or given."""
    sought: int | None = None
    """The class that `find` was looking for."""
    note: str = ""
    undoes: int | None = None
    source: int | None = None
    """The import that brought it."""
    request: str | None = None
    """The page's name for it, so that sending it twice stores it once."""


def record(project: Project, judgements: Iterable[Judgement]) -> None:
    rows = (one._replace(time=time.time(), classes=json.dumps(one.classes)) for one in judgements)  # type: ignore[arg-type]
    project.database.executemany(f"INSERT INTO judgements VALUES ({','.join('?' * 12)})", rows)


class Ledger:
    """A project's state in memory. `catch_up` reads what any process has written since."""

    def __init__(self, project: Project) -> None:
        self._project, self.revision, self.latest = project, -1, 0
        self.catch_up()

    @property
    def version(self) -> tuple[int, int]:
        return self.revision, self.latest

    def catch_up(self) -> None:
        with self._project.reading() as database:
            if (revision := self._project.value("SELECT revision FROM project")) != self.revision:
                self._start_over()
                self.revision = revision
            touched = set()
            for row in database.execute("SELECT * FROM judgements WHERE id > ?", [self.latest]):
                one = Judgement._make((*row[:5], self._classes(row[5]), *row[6:]))
                self.all.append(one)
                live = self.live.setdefault(one.document, [])
                live[:] = (
                    [*live, one] if one.undoes is None else [j for j in live if j.id != one.undoes]
                )
                self.latest = row[0]
                touched.add(one.document)
            for document in touched:
                self._settle(document)

    def sample(self) -> list[int]:
        """The labelled documents at the start of the random order, however they were chosen."""
        done = self.taken[self.order]
        start = self.order[: done.size if done.all() else done.argmin()]
        return [document for document in start.tolist() if document in self.labels]

    def votes(self, document: int) -> list[Judgement]:
        """The labels that stand: each person's latest or, failing those, the latest file's."""
        people: dict[str, Judgement] = {}
        files: list[Judgement] = []
        for one in self.live.get(document, ()):
            if one.action != "label":
                continue
            if one.source is not None:
                files = [*(other for other in files if other.source == one.source), one]
                continue
            if one.chosen in OVERRULING:
                people.clear()
            people[one.person] = one
        return list(people.values()) or files

    def _start_over(self) -> None:
        project = self._project
        self.settings, self.names, merged = (
            project.settings(),
            class_names(project),
            merges(project),
        )

        @lru_cache(4096)
        def classes(stored: str) -> Label:
            return tuple(sorted({merged.get(number, number) for number in json.loads(stored)}))

        self._classes, self.merged = classes, merged
        found = project.database.execute("SELECT lot FROM documents ORDER BY id").fetchall()
        self.lots = np.array(found, np.float64).reshape(-1)
        """Each document's place in the random order, from 0 to 1. NaN is outside the pile."""
        self.order: Int64s = self.lots.argsort()[: np.isfinite(self.lots).sum()]
        self.taken = np.zeros(self.lots.size, bool)
        """Whether somebody has labelled or skipped it."""
        self.grown_after: int = project.value(
            "SELECT coalesce(max(last_judgement), 0) FROM imports WHERE id IN "
            "(SELECT import FROM documents WHERE lot IS NOT NULL)"
        )
        """The last judgement from before the pile last grew."""
        self.drawn = np.zeros(self.lots.size, np.int64)
        """The judgement at which it came from the ranking of `find` or at random. Else 0."""
        self.relevant = np.zeros(self.lots.size, bool)
        """Whether it has the positive class. Where people disagree, one of them is enough."""
        self.latest = 0
        self.all: list[Judgement] = []
        self.live: dict[int, list[Judgement]] = {}
        """Each document's judgements, but for those that were undone."""
        self.labels: dict[int, Label] = {}
        self.counts = Counter[int]()
        self.conflicts: dict[int, list[Judgement]] = {}
        self.skipped: set[int] = set()
        self.awaiting: dict[int, str] = {}
        """The documents of the overlap that one person has labelled, and who that was."""

    def _settle(self, document: int) -> None:
        self.counts.subtract(self.labels.pop(document, ()))
        self.conflicts.pop(document, None)
        self.awaiting.pop(document, None)
        self.skipped.discard(document)
        live, votes = self.live[document], self.votes(document)
        self.taken[document], sought = bool(live), self.settings.positive
        self.relevant[document] = any(sought in one.classes for one in votes)
        way = (live[0].chosen, live[0].sought) if votes and live[0].action == "label" else (None,)
        drawn = way[0] == "random" or way == ("find", sought)
        self.drawn[document] = (live[0].id or 0) if drawn else 0
        if len({one.classes for one in votes}) > 1:
            self.conflicts[document] = votes
        elif votes:
            self.labels[document] = votes[0].classes
            self.counts.update(votes[0].classes)
        elif live:
            self.skipped.add(document)
        # The lot's later digits are as random as its first, and do not favour the sample.
        twice = self.lots[document] * 2**20 % 1 < self.settings.overlap
        if twice and votes and {(j.person, j.source) for j in live} == {(votes[0].person, None)}:
            self.awaiting[document] = votes[0].person
