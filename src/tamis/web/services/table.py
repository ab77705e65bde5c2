"""The table of all documents: current labels, with columns and predictions from the background."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tamis.errors import TamisError
from tamis.native.arrays import Bools, Int64s
from tamis.progress import Progress
from tamis.project.document_table.columns import DocumentColumns, read_columns
from tamis.project.document_table.labels import LabelSnapshot, LabelTracker, Predictions
from tamis.project.document_table.query import TableQuery, filter_documents, sort_documents
from tamis.project.document_table.search import match_documents
from tamis.project.full_text_search import (
    INDEX_BATCH_SIZE,
    parse_query,
    search,
    unindexed_documents,
)
from tamis.project.session import Session
from tamis.web.services.classifier import ClassifierService
from tamis.web.services.job import JobResult, LatestResult
from tamis.web.services.predictions import predict_documents

# The table is shown without whatever takes longer than this.
_WAIT_SECONDS = 0.04
# In a small project, or after a small import, this many batches complete the index in a moment.
_MAX_INDEX_BATCHES = 8


@dataclass(frozen=True)
class Matches:
    """The documents that match a search."""

    is_match: Bools
    words: list[str]
    """The words to highlight."""
    unindexed: int
    """The number of new documents whose text cannot be searched yet."""


@dataclass(frozen=True)
class TableView:
    """The result of a query, and the data that it was computed from."""

    documents: Int64s | None
    """Those that match, in order. None while the columns that the query needs are being read."""
    labels: LabelSnapshot
    columns: DocumentColumns | None
    predictions: Predictions
    no_model_reason: str | None
    matches: Matches | None
    is_working: bool


class TableService:
    """Answers queries from arrays in memory. It holds the session's lock only to copy labels."""

    def __init__(self, session: Session, classifier: ClassifierService) -> None:
        self._session = session
        self._classifier = classifier
        self._tracker = LabelTracker()
        self._columns = LatestResult(
            self._read_columns, "The documents could not be read.", _WAIT_SECONDS
        )
        self._predictions = LatestResult(
            self._predict, "The model could not be trained.", _WAIT_SECONDS
        )
        self._newest_columns: DocumentColumns | None = None

    def query(self, query: TableQuery, text: str) -> TableView:
        """Filter, search and sort the documents."""
        labels, columns, is_reading = self._current_data()
        result: JobResult = {"working": True} if is_reading else self._latest_predictions()
        predictions = result.get("predictions") or Predictions.empty(labels.size)
        predictions = predictions.resized(labels.size)
        matches = self._match(text, labels, columns) if text.strip() else None
        documents = None
        if columns is not None or not query.column_names:
            passes = filter_documents(query, labels, predictions, columns)
            if matches is not None:
                passes &= matches.is_match
            documents = sort_documents(passes.nonzero()[0], query, labels, predictions, columns)
        is_working = result["working"] or bool(matches and matches.unindexed)
        return TableView(
            documents, labels, columns, predictions, result.get("reason"), matches, is_working
        )

    def search(self, text: str, limit: int) -> tuple[list[int], Matches, bool]:
        """Return the best `limit` documents, all matches, and whether more may yet be found.

        Those that match in their text come first, by relevance.
        """
        labels, columns, is_reading = self._current_data()
        matches = self._match(text, labels, columns)
        with self._session.project.new_connection() as project:
            ranked, _, _ = search(project, text, limit)
        ranked = [d for d in ranked if d < labels.size and matches.is_match[d]]
        others = np.flatnonzero(matches.is_match)[: 2 * limit].tolist()
        best = list(dict.fromkeys(ranked + others))[:limit]
        return best, matches, is_reading or matches.unindexed > 0

    def _current_data(self) -> tuple[LabelSnapshot, DocumentColumns | None, bool]:
        """Return the labels, the newest columns, and whether newer ones are being read."""
        version = self._session.version()
        with self._session.read_transaction() as log:
            labels = self._tracker.snapshot(log)
            inputs = log.revision, labels.size
            scope = log.text_version
        result = self._columns.get(version, inputs, scope=scope, wait=False)
        if "reason" in result:
            raise TamisError(result["reason"])
        self._newest_columns = result.get("columns")
        return labels, self._newest_columns, result["working"]

    def _latest_predictions(self) -> JobResult:
        version = self._session.version()
        with self._session.read_transaction() as log:
            inputs = log.version, log.is_judged.size
            # After a new revision the classes may have been merged or removed.
            scope = log.revision
        return self._predictions.get(version, inputs, scope=scope, wait=False)

    def _match(self, text: str, labels: LabelSnapshot, columns: DocumentColumns | None) -> Matches:
        # A search can be slow, so it has its own connection.
        with self._session.project.new_connection() as project:
            unindexed = len(unindexed_documents(project))
            if unindexed <= _MAX_INDEX_BATCHES * INDEX_BATCH_SIZE:
                while self._session.index_next_batch():
                    pass
                unindexed = 0
            is_match = match_documents(project, text, labels, columns)
        return Matches(is_match & labels.is_listed, parse_query(text).words, unindexed)

    def _read_columns(self, _: Progress) -> JobResult:
        with self._session.project.new_connection() as project:
            return {"columns": read_columns(project)}

    def _predict(self, _: Progress) -> JobResult:
        columns = self._newest_columns
        if columns is None:
            raise TamisError("The documents have just changed.")
        with self._session.read_transaction() as log:
            class_ids = {name: class_id for class_id, name in log.class_names.items()}
        predict = partial(predict_documents, columns, class_ids)
        return self._classifier.run_task(lambda *data: {"predictions": predict(*data)})
