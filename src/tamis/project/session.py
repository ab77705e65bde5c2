"""A labelling session: assigns documents to annotators and stores their judgements.

Any number of threads and processes can work on the same project.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np

from tamis.data.files import AnyPath
from tamis.project import full_text_search
from tamis.project.actions import Actor, Outcome, run_action, stored_answer
from tamis.project.active_learning.query_strategy import Selection, select_next
from tamis.project.active_learning.retrainer import Retrainer
from tamis.project.annotations import AnnotationLog
from tamis.project.connection import StorageError
from tamis.project.label_actions import Decision, store_decision
from tamis.project.reservations import release, reserve
from tamis.project.sightings import find_new_sightings, record_sightings
from tamis.project.store import Project

RESERVATION_SECONDS = 3_600
"""How long a document that was shown to one annotator is kept from the others."""
_LOCK_TIMEOUT_SECONDS = 3
# The indexer pauses briefly between batches, so that labels can be written meanwhile.
_INDEX_BATCH_PAUSE = 0.004
_INDEX_IDLE_PAUSE = 1.0
_INDEX_ERROR_PAUSE = 5.0


class Session:
    """An open project. Inside a `with` block, threads retrain its model and index its text."""

    def __init__(self, path: AnyPath, threads: int | None = None) -> None:
        self.project = Project(path, timeout=_LOCK_TIMEOUT_SECONDS)
        self._lock = threading.RLock()
        self.project_id = self.project.unique_id()
        self._side_project = self.project.new_connection()
        self._side_lock = threading.Lock()
        self._log = AnnotationLog(self.project)
        self.retrainer = Retrainer(self.project.path, self.read_transaction, threads)
        self._closed = threading.Event()
        self._indexer = threading.Thread(target=self._run_indexer, daemon=True)

    def __enter__(self) -> Session:
        # A reading queue has its own model, which does not need features for every document.
        if self._log.settings.goal != "follow":
            self.retrainer.start()
        self._indexer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self.retrainer.stop()
        self._indexer.join()
        with self._lock, self._side_lock:
            self._side_project.close()
            self.project.close()

    def version(self) -> int:
        """Return the project's version, which rises with every change by any process."""
        with self.quick_read() as project:
            return project.version()

    @contextmanager
    def quick_read(self) -> Iterator[Project]:
        """Yield a second connection, for the small queries that must not wait for other work."""
        with self._side_lock, self._side_project.read_transaction():
            yield self._side_project

    @contextmanager
    def read_transaction(self) -> Iterator[AnnotationLog]:
        """Yield the up-to-date log. Other threads wait, so it cannot change inside the block."""
        with self._lock, self.project.read_transaction():
            self._log.refresh()
            yield self._log

    @contextmanager
    def write_transaction(self, *, bookkeeping: bool = False) -> Iterator[AnnotationLog]:
        """Yield the up-to-date log inside a write transaction, and retrain after the commit.

        The log sees the block's writes only at the next transaction, so a failed write leaves
        no trace in it.
        """
        with self._lock, self.project.write_transaction(bookkeeping=bookkeeping):
            self._log.refresh()
            yield self._log
        self.retrainer.wake()

    def run_action(
        self,
        actor: Actor,
        change: Callable[[AnnotationLog], Outcome],
        tracked: Sequence[str] = (),
    ) -> dict[str, Any]:
        """Run `change` on the up-to-date log, once for each request. See `actions.run_action`."""
        with self.write_transaction() as log:
            return run_action(self.project, actor, lambda: change(log), tracked)

    def next_document(self, annotator: str) -> int | None:
        """Return the annotator's next document, or None if none is left.

        It stays the same until they judge it.
        """
        with self.write_transaction(bookkeeping=True):
            return self._assign_document(annotator)

    def decide(self, actor: Actor, decision: Decision) -> int | None:
        """Store a label or a skip, and return the annotator's next document."""
        with self.write_transaction() as log:
            is_retry = stored_answer(self.project, actor) is not None
            run_action(
                self.project, actor, lambda: store_decision(self.project, log, actor, decision)
            )
            return self._assign_document(actor.person, None if is_retry else decision.document)

    def judge(
        self,
        annotator: str,
        request_id: str,
        document: int,
        classes: Sequence[int] | None,
        chosen_by: str | None,
        note: str = "",
    ) -> int | None:
        """Like `decide`, for callers that have no page whose view could be out of date."""
        decision = Decision(document, classes, chosen_by, note)
        return self.decide(Actor(annotator, request_id), decision)

    def record_labels_shown(self, annotator: str, documents: Iterable[int]) -> None:
        """Note that a page shows these documents' labels, so later votes on them are not blind.

        Call this outside any transaction.
        """
        with self.read_transaction() as log:
            new_sightings = find_new_sightings(log, annotator, documents)
        if new_sightings:
            with self.write_transaction(bookkeeping=True) as log:
                record_sightings(log, annotator, new_sightings)

    def record_conflicts_shown(self, annotator: str) -> None:
        """Note that a page tells of the conflicts, from which a voter can tell the other label."""
        with self.read_transaction() as log:
            documents = list(log.conflicts)
        self.record_labels_shown(annotator, documents)

    def likeliest_classes(self, document: int) -> list[int]:
        """Return the classes to list first for a document that has been handed out.

        There are none unless the model chose it. Random draws measure the model, and second
        opinions measure agreement, so the model must not sway those labels.
        """
        query = "SELECT chosen FROM handouts WHERE document = ?"
        with self.read_transaction():
            choices = {chosen for (chosen,) in self.project.database.execute(query, [document])}
        if not choices or not choices <= {"teach", "cluster"}:
            return []
        return self.retrainer.latest.likeliest_classes.get(document, [])

    def index_next_batch(self) -> int:
        """Make a few more documents searchable, and return how many were unindexed before."""
        with self.read_transaction():
            remaining = len(full_text_search.unindexed_documents(self.project))
        if remaining:
            with self.write_transaction(bookkeeping=True):
                full_text_search.index_next_batch(self.project)
        return remaining

    def _run_indexer(self) -> None:
        pause = 0.0
        while not self._closed.wait(pause):
            try:
                pause = _INDEX_BATCH_PAUSE if self.index_next_batch() else _INDEX_IDLE_PAUSE
            except StorageError:
                pause = _INDEX_ERROR_PAUSE

    def _assign_document(self, annotator: str, just_judged: int | None = None) -> int | None:
        """Return the annotator's reserved document, or else select and reserve a new one.

        `just_judged` was judged in this transaction, so the log still takes it for unjudged.
        """
        query = "SELECT document, person, time FROM handouts ORDER BY time DESC"
        reservations = self.project.database.execute(query).fetchall()
        now = time.time()
        unavailable = {
            document
            for document, holder, since in reservations
            if holder != annotator and now - since < RESERVATION_SECONDS
        }
        for document, holder, since in reservations:
            if holder != annotator:
                continue
            is_available = now - since < RESERVATION_SECONDS or document not in unavailable
            if is_available and self._needs_label_from(annotator, document):
                statement = "UPDATE handouts SET time = ? WHERE document = ? AND person = ?"
                self.project.database.execute(statement, [now, document, annotator])
                return int(document)
            release(self.project, document, annotator)

        if just_judged is not None:
            unavailable.add(just_judged)
        selection = self._select_overlap(annotator, unavailable) or self._select_new(unavailable)
        if selection is None:
            return None
        target_class = self._log.settings.target_class
        reserve(self.project, selection.document, annotator, selection.chosen_by, target_class)
        return selection.document

    def _needs_label_from(self, annotator: str, document: int) -> bool:
        if not self._log.is_read[document]:
            return True
        return self._log.awaits_label_from(document, annotator)

    def _select_overlap(self, annotator: str, unavailable: set[int]) -> Selection | None:
        """Select a document that another annotator has labelled and that needs a second label."""
        for document, first_annotator in self._log.needs_second_label.items():
            if first_annotator == annotator or document in unavailable:
                continue
            if self._log.awaits_label_from(document, annotator):
                return Selection(document, "overlap")
        return None

    def _select_new(self, unavailable: set[int]) -> Selection | None:
        """Select an unjudged document by the query strategy, with priority clusters first."""
        log = self._log
        is_read = log.is_read
        turn = int(is_read.sum()) + len(unavailable)
        ranking = self.retrainer.current_ranking(log)
        priority = log.priority_documents()
        if priority.size:
            ranked_priority = compress(ranking, np.isin(ranking, priority))
            # One more than the unavailable documents, so that at least one of them is free.
            ranking = [*ranked_priority, *priority[: len(unavailable) + 1].tolist()]
        selection = select_next(
            ranking, log.random_order, log.is_judged, unavailable, turn, log.settings, is_read
        )
        if selection is None and log.overruled_sample_document() is not None:
            # Nothing else is left, and quality stays unknown until these are read again.
            return self._select_overruled(unavailable)
        if selection is not None and selection.chosen_by != "random" and priority.size:
            # It was not the best of the whole pool, so the stopping rule must not count it.
            return Selection(selection.document, "cluster")
        return selection

    def _select_overruled(self, unavailable: set[int]) -> Selection | None:
        """Select a document whose label was changed in bulk, the first in the random order."""
        log = self._log
        order = log.random_order
        for document in map(int, order[~log.is_read[order]]):
            if len(log.active.get(document, ())) < 2:
                return None
            if document not in unavailable:
                return Selection(document, "random")
        return None
