"""The reading queue in the running app: its cached features, and the timer that fetches feeds."""

import logging
import threading
import time
from typing import Any, NamedTuple, Self

import numpy as np

from tamis.api.feed import fetch
from tamis.errors import Abandoned, TamisError
from tamis.feeds.candidates import Candidates, candidate_ids, read_candidates
from tamis.feeds.queue import QueueState, RankedQueue, rank_queue
from tamis.feeds.ranker import FeedRanker
from tamis.project.session import Session

_POLL_SECONDS = 1.0
_RETRY_SECONDS = 60.0
_JOIN_SECONDS = 3


class _Features(NamedTuple):
    """The candidates and their ranker, with the state of the project that they were built from."""

    revision: int
    document_count: int
    candidates: Candidates
    ranker: FeedRanker

    def covers(self, documents: Any) -> bool:
        return bool(np.isin(documents, self.candidates.documents).all())


class FeedService:
    """Inside a `with` block, a thread fetches and featurises new items, so that no page waits."""

    def __init__(self, session: Session, threads: int | None) -> None:
        self.is_fetching = False
        self.outcome = ""
        """The summary or the error of the latest fetch."""
        self._session = session
        self._threads = threads
        self._features: _Features | None = None
        self._features_lock = threading.Lock()
        self._fetch_requested = threading.Event()
        self._last_attempt = 0.0
        self._stopped = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._fetch_requested.set()
        self._thread.join(_JOIN_SECONDS)

    def fetch_now(self) -> None:
        """Have the thread fetch every source now, without waiting for its timer."""
        self.is_fetching = True
        self._fetch_requested.set()

    def rank(self) -> RankedQueue:
        """Rank the queue with every label so far. The newest items may be missing for a moment."""
        with self._session.read_transaction() as log:
            state = QueueState.of(self._session.project, log, log.settings)
            revision = log.revision
        features = self._features
        if (
            features is None
            or features.revision != revision
            or not features.candidates.documents.size
            or not features.covers(state.labelled)
        ):
            features = self._update_features(state.labelled)
        return rank_queue(features.candidates, features.ranker, state)

    def _update_features(self, required: Any = ()) -> _Features:
        """Return features for the current items and the `required` documents, rebuilt if stale."""
        with self._features_lock:
            with self._session.read_transaction() as log:
                revision = log.revision
                document_count = log.is_judged.size
                settings = log.settings
                cached = self._features
                if (
                    cached is not None
                    and (cached.revision, cached.document_count) == (revision, document_count)
                    and cached.covers(required)
                ):
                    return cached
                documents, first_unread = candidate_ids(self._session.project, log, None)
            documents = np.union1d(documents, required).astype(int)
            with self._session.project.new_connection() as project:
                candidates = read_candidates(project, settings, documents, first_unread)
            ranker = FeedRanker(candidates, settings, self._threads)
            self._features = _Features(revision, document_count, candidates, ranker)
            return self._features

    def _run(self) -> None:
        while not self._stopped:
            is_requested = self._fetch_requested.is_set()
            self._fetch_requested.clear()
            pause = _POLL_SECONDS
            try:
                self._fetch_if_due(is_requested)
            except Exception as error:
                if not (self._stopped or isinstance(error, TamisError)):
                    logging.getLogger("tamis").exception("The sources could not be fetched.")
                self.outcome = str(error)
                pause = _RETRY_SECONDS
            self.is_fetching = self._fetch_requested.is_set()
            self._fetch_requested.wait(pause)

    def _fetch_if_due(self, is_requested: bool) -> None:
        """Fetch if the user asked or the timer has run out, and bring the features up to date."""
        project = self._session.project
        with self._session.read_transaction() as log:
            interval = 60 * log.settings.fetch_every
            last_fetch = project.query_value("SELECT max(coalesce(fetched, 0)) FROM sources")
        if last_fetch is None:
            # The project has no sources.
            return
        is_due = interval > 0 and time.time() > max(last_fetch, self._last_attempt) + interval
        if is_requested or is_due:
            self.is_fetching = True
            self._last_attempt = time.time()
            result = fetch(project.path, force=is_requested, progress=self._abort_if_stopped)
            self.outcome = str(result.blocks()[0])
        if not self._stopped:
            self._update_features()

    def _abort_if_stopped(self, task: str, share: float | None) -> None:
        if self._stopped:
            raise Abandoned
