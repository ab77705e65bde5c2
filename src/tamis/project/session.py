"""Hand documents to people and take their judgements, from any number of threads and processes."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress

import numpy as np

from tamis.data.files import AnyPath
from tamis.errors import TamisError
from tamis.project import full_text_search
from tamis.project.active_learning.query_strategy import choose
from tamis.project.active_learning.retrainer import Retrainer
from tamis.project.annotations import HANDED_OUT, AnnotationLog, Judgement, record_judgement
from tamis.project.connection import StorageError
from tamis.project.store import Project

RESERVATION_SECONDS = 3_600
"""A document that someone was shown goes to nobody else for this long."""


class Session:
    """Use it in a `with` block, within which the model retrains and the search index fills."""

    def __init__(self, path: AnyPath, threads: int | None = None) -> None:
        self.project = Project(path, patience=3)
        self._lock, self._annotation_log = threading.RLock(), AnnotationLog(self.project)
        self.retrainer = Retrainer(self.project.path, self.read_transaction, threads)
        self._closing = threading.Event()
        self._indexer = threading.Thread(target=self._keep_indexing, daemon=True)

    def __enter__(self) -> Session:
        # A reading queue has a model of its own, which does not need the whole pile.
        if self._annotation_log.settings.goal != "follow":
            self.retrainer.start()
        self._indexer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self.retrainer.stop()
        self._indexer.join()
        with self._lock:
            self.project.close()

    @contextmanager
    def read_transaction(self) -> Iterator[AnnotationLog]:
        """The project's state, which holds still within the block. Others wait meanwhile."""
        with self._lock, self.project.read_transaction():
            self._annotation_log.catch_up()
            yield self._annotation_log

    @contextmanager
    def write_transaction(self) -> Iterator[AnnotationLog]:
        """The ledger learns only what has been committed, so a failed write leaves no trace."""
        with self._lock, self.project.write_transaction():
            self._annotation_log.catch_up()
            yield self._annotation_log
        self.retrainer.wake()

    def next_document(self, person: str) -> int | None:
        """The same document until the person has judged it. None if there is none left."""
        with self.write_transaction() as annotation_log:
            return self._hand_out(annotation_log, person, None)

    def judge(
        self,
        person: str,
        request: str,
        document: int,
        classes: Sequence[int] | None,
        chosen: str,
        note: str = "",
    ) -> int | None:
        """Store a label, or with no `classes` a skip, and return the person's next document.

        `chosen` says where the person found it, if it was not handed to them.
        """
        with self.write_transaction() as annotation_log:
            if self._is_stored(request):
                return self._hand_out(annotation_log, person, None)
            one = Judgement(None, document, person, 0, "label", (), chosen, None, note.strip())
            self._record(annotation_log, one._replace(request=request), classes)
            return self._hand_out(annotation_log, person, document)

    def mark(
        self, person: str, request: str, document: int, classes: Sequence[int] | None, chosen: str
    ) -> None:
        """As `judge`, for an item of the reading queue, after which nothing is handed out."""
        with self.write_transaction() as annotation_log:
            if not self._is_stored(request):
                one = Judgement(None, document, person, 0, "label", (), chosen, request=request)
                self._record(annotation_log, one, classes)

    def undo(self, person: str, request: str) -> Judgement | None:
        """Take back the person's latest judgement that still stands, and return it."""
        with self.write_transaction() as annotation_log:
            if self._is_stored(request):
                query = "SELECT undoes FROM judgements WHERE request = ?"
                undone = self.project.query_value(query, request)
                return next(
                    (one for one in reversed(annotation_log.judgements) if one.id == undone), None
                )
            for one in reversed(annotation_log.judgements):
                if (
                    one.person == person
                    and one.source is None
                    and one in annotation_log.live[one.document]
                ):
                    back = one._replace(id=None, action="undo", undoes=one.id, request=request)
                    record_judgement(self.project, back._replace(classes=(), note=""))
                    if one.chosen in HANDED_OUT:
                        how = (
                            one.chosen if (one.id or 0) > annotation_log.grown_after else "earlier"
                        )
                        self._hold(one.document, person, how, one.sought)
                    return one
            return None

    def index_more(self) -> int:
        """Make a few more documents searchable, and return how many were not before."""
        with self.read_transaction():
            left = len(full_text_search.unindexed(self.project))
        if left:
            with self.write_transaction():
                full_text_search.index_more(self.project)
        return left

    def _keep_indexing(self) -> None:
        """The short pauses let labels in."""
        pause = 0.0
        while not self._closing.wait(pause):
            try:
                pause = 0.004 if self.index_more() else 1
            except StorageError:
                pause = 5

    def _record(
        self, annotation_log: AnnotationLog, one: Judgement, classes: Sequence[int] | None
    ) -> None:
        if not 0 <= one.document < annotation_log.is_judged.size:
            raise TamisError(f"There is no document {one.document}. Reload the page.")
        label = tuple(
            sorted({annotation_log.merged.get(number, number) for number in classes or ()})
        )
        single = classes is not None and not annotation_log.settings.multi_label
        if not annotation_log.class_names.keys() >= set(label) or (single and len(label) != 1):
            raise TamisError("Choose one of the project's classes. Reload if they have changed.")
        handed = self.project.database.execute(
            "DELETE FROM handouts WHERE document = ? AND person = ? RETURNING chosen, sought",
            [one.document, one.person],
        ).fetchall()
        how, sought = handed[0] if handed else (one.chosen, None)
        action = "skip" if classes is None else "label"
        record_judgement(
            self.project, one._replace(action=action, classes=label, chosen=how, sought=sought)
        )

    def _is_stored(self, request: str) -> bool:
        return bool(self.project.query_value("SELECT 1 FROM judgements WHERE request = ?", request))

    def _hand_out(
        self, annotation_log: AnnotationLog, person: str, judged: int | None
    ) -> int | None:
        """`judged` has a judgement that the ledger does not know of yet."""
        query = "SELECT document, person, time FROM handouts ORDER BY time DESC"
        handouts, now = self.project.database.execute(query).fetchall(), time.time()
        held = {
            n
            for n, other, since in handouts
            if other != person and now - since < RESERVATION_SECONDS
        }
        for document, holder, since in handouts:
            if holder != person:
                continue
            wanted = (
                not annotation_log.is_judged[document]
                or annotation_log.awaiting.get(document, person) != person
            )
            if wanted and (now - since < RESERVATION_SECONDS or document not in held):
                self._update("UPDATE handouts SET time = ?", document, person, now)
                return int(document)
            self._update("DELETE FROM handouts", document, person)
        held |= {judged}
        second = (
            n for n, first in annotation_log.awaiting.items() if first != person and n not in held
        )
        if (document := next(second, None)) is not None:
            chosen: tuple[int, str] | None = document, "overlap"
        else:
            turn = int(annotation_log.is_judged.sum()) + len(held - {None})
            ranked, first = self.retrainer.ranked(annotation_log), annotation_log.favoured()
            if first.size:
                ranked = [
                    *compress(ranked, np.isin(ranked, first)),
                    *first[: len(held) + 1].tolist(),
                ]
            chosen = choose(
                ranked,
                annotation_log.random_order,
                annotation_log.is_judged,
                held,
                turn,
                annotation_log.settings,
            )
            if chosen is not None and chosen[1] != "random" and first.size:
                # It was not the best of the whole pile, so the stopping test cannot count it.
                chosen = chosen[0], "cluster"
        if chosen is None:
            return None
        self._hold(chosen[0], person, chosen[1], annotation_log.settings.sought)
        return chosen[0]

    def _hold(self, document: int, person: str, chosen: str, sought: int | None) -> None:
        entry = document, person, time.time(), chosen, sought
        self.project.database.execute("REPLACE INTO handouts VALUES (?, ?, ?, ?, ?)", entry)

    def _update(self, statement: str, document: int, person: str, *values: float) -> None:
        where = " WHERE document = ? AND person = ?"
        self.project.database.execute(statement + where, [*values, document, person])
