"""What the running app keeps for the reading queue: its featurised shelf, and the fetch timer."""

import logging
import threading
import time
from typing import Any

import numpy as np

from tamis.api.feed import fetch
from tamis.errors import Abandoned, TamisError
from tamis.feeds.candidates import Candidates, candidate_ids, read_candidates
from tamis.feeds.queue import QueueState, RankedQueue, rank_queue
from tamis.feeds.ranker import FeedRanker
from tamis.project.session import Session

_SECONDS_BETWEEN_LOOKS = 1.0


class FeedService:
    """Use it in a `with` block. New items are fetched and featurised while no page waits."""

    def __init__(self, session: Session, threads: int | None) -> None:
        self._session, self._threads = session, threads
        self._stocking, self._asked, self._stopped = threading.Lock(), threading.Event(), False
        self._stock: tuple[Any, Candidates, FeedRanker] | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.fetching, self.outcome = False, ""

    def __enter__(self) -> "FeedService":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._asked.set()
        self._thread.join(3)

    def fetch_now(self) -> None:
        self.fetching = True
        self._asked.set()

    def ranked(self) -> RankedQueue:
        """With every label so far. Items that have just come may be missing for a moment."""
        with self._session.read_transaction() as annotation_log:
            standing = QueueState.of(self._session.project, annotation_log, annotation_log.settings)
            revision = annotation_log.revision
        stock = self._stock
        usable = stock and stock[0][0] == revision and stock[1].documents.size
        if not (stock and usable and np.isin(standing.labelled, stock[1].documents).all()):
            stock = self._restocked(standing.labelled)
        return rank_queue(stock[1], stock[2], standing)

    def _restocked(self, needed: Any = ()) -> tuple[Any, Candidates, FeedRanker]:
        with self._stocking:
            with self._session.read_transaction() as annotation_log:
                state = (annotation_log.revision, annotation_log.is_judged.size)
                settings = annotation_log.settings
                stock = self._stock
                if stock and stock[0] == state and np.isin(needed, stock[1].documents).all():
                    return stock
                documents, first = candidate_ids(self._session.project, annotation_log, None)
            with self._session.project.again() as project:
                candidates = read_candidates(
                    project, settings, np.union1d(documents, needed).astype(int), first
                )
            self._stock = state, candidates, FeedRanker(candidates, settings, self._threads)
            return self._stock

    def _run(self) -> None:
        tried = 0.0
        while not self._stopped:
            asked, pause = self._asked.is_set(), _SECONDS_BETWEEN_LOOKS
            self._asked.clear()
            try:
                with self._session.read_transaction() as annotation_log:
                    every = 60 * annotation_log.settings.fetch_every
                    query = "SELECT max(coalesce(fetched, 0)) FROM sources"
                    latest = self._session.project.query_value(query)
                due = every and time.time() > max(latest or 0, tried) + every
                if latest is not None and (asked or due):
                    self.fetching, tried = True, time.time()
                    result = fetch(self._session.project.path, force=asked, progress=self._going_on)
                    self.outcome = str(result.blocks()[0])
                if latest is not None and not self._stopped:
                    self._restocked()
            except Exception as error:
                if not (self._stopped or isinstance(error, TamisError)):
                    logging.getLogger("tamis").exception("The sources could not be fetched.")
                self.outcome, pause = str(error), 60
            self.fetching = self._asked.is_set()
            self._asked.wait(pause)

    def _going_on(self, task: str, share: float | None) -> None:
        if self._stopped:
            raise Abandoned
