"""The reading queue in the running app: its cached features, and the timer that fetches feeds."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np

from tamis.errors import JobCancelled, TamisError
from tamis.feeds.candidates import Candidates, candidate_ids, read_candidates
from tamis.feeds.poll import ActiveSources, poll
from tamis.feeds.queue import QueueState, RankedQueue, rank_queue
from tamis.feeds.ranker import FeedRanker
from tamis.project.session import Session
from tamis.results.feed import FetchResult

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
    """Inside a `with` block, threads fetch and featurise new items."""

    def __init__(self, session: Session, threads: int | None) -> None:
        self.active_sources = ActiveSources()
        self.outcome = ""
        """The summary or the error of the latest fetch."""
        self._session = session
        self._threads = threads
        self._features: _Features | None = None
        self._features_lock = threading.Lock()
        self._pages_lock = threading.Lock()
        self._fetches: set[threading.Thread] = set()
        self._last_attempt = 0.0
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        for thread in (self._thread, *self._fetches.copy()):
            thread.join(_JOIN_SECONDS)

    @property
    def is_fetching(self) -> bool:
        """Whether any fetch is still running."""
        return bool(self._fetches)

    def start_fetch(self, *, force: bool = True) -> None:
        """Fetch on a new thread, so that a source which hangs in an earlier one delays nothing."""
        self._last_attempt = time.time()
        thread = threading.Thread(target=self._run_fetch, args=[force], daemon=True)
        self._fetches.add(thread)
        thread.start()

    def rank(self) -> RankedQueue:
        """Rank the queue with every item and every label so far."""
        features = self._update_features()
        while True:
            # The state is read after the features, so that it knows of all their items.
            with self._session.read_transaction() as log:
                state = QueueState.of(self._session.project, log, log.settings)
            if features.covers(state.labelled):
                return rank_queue(features.candidates, features.ranker, state)
            features = self._update_features(state.labelled)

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
        """Start a fetch whenever the timer runs out, and keep the features ready for the pages."""
        pause = 0.0
        while not self._stopped.wait(pause):
            pause = _RETRY_SECONDS
            with self._report_failure():
                self._check_timer()
                pause = _POLL_SECONDS

    def _check_timer(self) -> None:
        project = self._session.project
        with self._session.read_transaction() as log:
            interval = 60 * log.settings.fetch_every
            last_fetch = project.query_value("SELECT max(coalesce(fetched, 0)) FROM sources")
        if last_fetch is None:
            # The project has no sources.
            return
        if interval > 0 and time.time() > max(last_fetch, self._last_attempt) + interval:
            self.start_fetch(force=False)
        if not self.is_fetching:
            self._update_features()

    def _run_fetch(self, force: bool) -> None:
        try:
            with self._report_failure(), self._session.project.new_connection() as project:
                settings = project.settings()
                polled = poll(
                    project,
                    settings,
                    self._abort_if_stopped,
                    force=force,
                    active=self.active_sources,
                )
                pages = None
                if settings.pages:
                    from tamis.feeds.page_texts import add_page_texts

                    with self._pages_lock:
                        pages, _ = add_page_texts(project, settings, self._abort_if_stopped)
                self.outcome = str(FetchResult(polled=polled, pages=pages, notes=[]).blocks()[0])
        finally:
            self._fetches.discard(threading.current_thread())

    @contextmanager
    def _report_failure(self) -> Iterator[None]:
        """Show an error of the block as the outcome, since a thread has no request to fail."""
        try:
            yield
        except Exception as error:
            if not (self._stopped.is_set() or isinstance(error, TamisError)):
                logging.getLogger("tamis").exception("The sources could not be fetched.")
            self.outcome = str(error)

    def _abort_if_stopped(self, share: float) -> None:
        if self._stopped.is_set():
            raise JobCancelled
