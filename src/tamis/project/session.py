"""A labelling session: assigns documents to annotators and stores their judgements.

Any number of threads and processes can work on the same project.
"""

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
from tamis.project.active_learning.query_strategy import Selection, select_next
from tamis.project.active_learning.retrainer import Retrainer
from tamis.project.annotations import BLIND_CHOICES, AnnotationLog, Judgement, record_judgement
from tamis.project.connection import StorageError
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
        with self._lock:
            self.project.close()

    @contextmanager
    def read_transaction(self) -> Iterator[AnnotationLog]:
        """Yield the up-to-date log. Other threads wait, so it cannot change inside the block."""
        with self._lock, self.project.read_transaction():
            self._log.refresh()
            yield self._log

    @contextmanager
    def write_transaction(self) -> Iterator[AnnotationLog]:
        """Yield the up-to-date log inside a write transaction, and retrain after the commit.

        The log sees the block's writes only at the next transaction, so a failed write leaves
        no trace in it.
        """
        with self._lock, self.project.write_transaction():
            self._log.refresh()
            yield self._log
        self.retrainer.wake()

    def next_document(self, annotator: str) -> int | None:
        """Return the annotator's next document, or None if none is left.

        It stays the same until they judge it.
        """
        with self.write_transaction():
            return self._assign_document(annotator)

    def judge(
        self,
        annotator: str,
        request_id: str,
        document: int,
        classes: Sequence[int] | None,
        chosen_by: str,
        note: str = "",
    ) -> int | None:
        """Store a label, or a skip if `classes` is None, and return the annotator's next document.

        `chosen_by` says where the annotator found the document, unless it was assigned to them.
        A `request_id` that was seen before stores nothing.
        """
        with self.write_transaction():
            if self._is_stored(request_id):
                return self._assign_document(annotator)
            self._store(annotator, request_id, document, classes, chosen_by, note.strip())
            return self._assign_document(annotator, just_judged=document)

    def mark(
        self,
        annotator: str,
        request_id: str,
        document: int,
        classes: Sequence[int] | None,
        chosen_by: str,
    ) -> None:
        """Store a judgement on a feed item, like `judge`, but assign no next document."""
        with self.write_transaction():
            if not self._is_stored(request_id):
                self._store(annotator, request_id, document, classes, chosen_by)

    def undo(self, annotator: str, request_id: str) -> Judgement | None:
        """Take back the annotator's latest active judgement, and return it."""
        with self.write_transaction() as log:
            newest_first = reversed(log.judgements)
            if self._is_stored(request_id):
                query = "SELECT undoes FROM judgements WHERE request = ?"
                undone_id = self.project.query_value(query, request_id)
                return next((past for past in newest_first if past.id == undone_id), None)
            for judgement in newest_first:
                is_own = judgement.annotator == annotator and judgement.import_id is None
                if is_own and judgement in log.active[judgement.document]:
                    self._take_back(judgement, request_id)
                    return judgement
            return None

    def index_next_batch(self) -> int:
        """Make a few more documents searchable, and return how many were unindexed before."""
        with self.read_transaction():
            remaining = len(full_text_search.unindexed_documents(self.project))
        if remaining:
            with self.write_transaction():
                full_text_search.index_next_batch(self.project)
        return remaining

    def _run_indexer(self) -> None:
        pause = 0.0
        while not self._closed.wait(pause):
            try:
                pause = _INDEX_BATCH_PAUSE if self.index_next_batch() else _INDEX_IDLE_PAUSE
            except StorageError:
                pause = _INDEX_ERROR_PAUSE

    def _is_stored(self, request_id: str) -> bool:
        query = "SELECT 1 FROM judgements WHERE request = ?"
        return bool(self.project.query_value(query, request_id))

    def _store(
        self,
        annotator: str,
        request_id: str,
        document: int,
        classes: Sequence[int] | None,
        chosen_by: str,
        note: str = "",
    ) -> None:
        """Validate and store a label or a skip, and release the document's reservation."""
        log = self._log
        if not 0 <= document < log.is_judged.size:
            raise TamisError(f"There is no document {document}. Reload the page.")
        class_ids = {log.merged_classes.get(class_id, class_id) for class_id in classes or ()}
        needs_one_class = classes is not None and not log.settings.multi_label
        if class_ids - log.class_names.keys() or (needs_one_class and len(class_ids) != 1):
            raise TamisError("Choose one of the project's classes. Reload if they have changed.")
        reservations = self.project.database.execute(
            "DELETE FROM handouts WHERE document = ? AND person = ? RETURNING chosen, sought",
            [document, annotator],
        ).fetchall()
        target_class = None
        if reservations:
            chosen_by, target_class = reservations[0]
        judgement = Judgement(
            id=None,
            document=document,
            annotator=annotator,
            time=0,
            action="skip" if classes is None else "label",
            classes=tuple(sorted(class_ids)),
            chosen_by=chosen_by,
            target_class=target_class,
            note=note,
            request_id=request_id,
        )
        record_judgement(self.project, judgement)

    def _take_back(self, judgement: Judgement, request_id: str) -> None:
        """Store an undo. If the document had been assigned, the annotator gets it again."""
        undo = judgement._replace(
            id=None, action="undo", classes=(), note="", undoes=judgement.id, request_id=request_id
        )
        record_judgement(self.project, undo)
        if judgement.chosen_by in BLIND_CHOICES:
            is_from_current_pool = (judgement.id or 0) > self._log.pool_grew_after
            chosen_by = judgement.chosen_by if is_from_current_pool else "earlier"
            selection = Selection(judgement.document, chosen_by)
            self._reserve(selection, judgement.annotator, judgement.target_class)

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
        own_row = "document = ? AND person = ?"
        for document, holder, since in reservations:
            if holder != annotator:
                continue
            is_available = now - since < RESERVATION_SECONDS or document not in unavailable
            if is_available and self._needs_label_from(annotator, document):
                statement = f"UPDATE handouts SET time = ? WHERE {own_row}"
                self.project.database.execute(statement, [now, document, annotator])
                return int(document)
            statement = f"DELETE FROM handouts WHERE {own_row}"
            self.project.database.execute(statement, [document, annotator])

        if just_judged is not None:
            unavailable.add(just_judged)
        selection = self._select_overlap(annotator, unavailable) or self._select_new(unavailable)
        if selection is None:
            return None
        self._reserve(selection, annotator, self._log.settings.sought)
        return selection.document

    def _needs_label_from(self, annotator: str, document: int) -> bool:
        if not self._log.is_judged[document]:
            return True
        return self._log.needs_second_label.get(document, annotator) != annotator

    def _select_overlap(self, annotator: str, unavailable: set[int]) -> Selection | None:
        """Select a document that another annotator has labelled and that needs a second label."""
        for document, first_annotator in self._log.needs_second_label.items():
            if first_annotator != annotator and document not in unavailable:
                return Selection(document, "overlap")
        return None

    def _select_new(self, unavailable: set[int]) -> Selection | None:
        """Select an unjudged document by the query strategy, with priority clusters first."""
        log = self._log
        turn = int(log.is_judged.sum()) + len(unavailable)
        ranking = self.retrainer.current_ranking(log)
        priority = log.priority_documents()
        if priority.size:
            ranked_priority = compress(ranking, np.isin(ranking, priority))
            # One more than the unavailable documents, so that at least one of them is free.
            ranking = [*ranked_priority, *priority[: len(unavailable) + 1].tolist()]
        selection = select_next(
            ranking, log.random_order, log.is_judged, unavailable, turn, log.settings
        )
        if selection is not None and selection.chosen_by != "random" and priority.size:
            # It was not the best of the whole pool, so the stopping rule must not count it.
            return Selection(selection.document, "cluster")
        return selection

    def _reserve(self, selection: Selection, annotator: str, target_class: int | None) -> None:
        values = selection.document, annotator, time.time(), selection.chosen_by, target_class
        self.project.database.execute("REPLACE INTO handouts VALUES (?, ?, ?, ?, ?)", values)
