"""What the project's own classifier says: guesses, scores, and labels to review.

These take seconds, so each is worked out on a thread of its own when a page asks, and kept until
the labels change.
"""

import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from tamis.api.audit import audit
from tamis.api.curve import curve
from tamis.api.train import train
from tamis.data.reader import Table
from tamis.errors import TamisError
from tamis.model.classifier import Classifier, fitted_model
from tamis.model.explanation import term_contributions
from tamis.model.inputs import to_documents
from tamis.project.documents import read_rows
from tamis.project.session import Session
from tamis.project.tables import as_table
from tamis.report.blocks import to_json_safe
from tamis.web.services.job import Answer, Job

_Work = Callable[[Table, list[int], dict[str, Any]], Answer]
_WORDS_MARKED, _GUESSES = 14, 3


class ClassifierService:
    def __init__(self, session: Session) -> None:
        self._session, self._lock = session, threading.Lock()
        self._newest: dict[_Work, Job] = {}
        self._before: dict[_Work, Job] = {}

    def quality(self) -> Answer:
        return self._latest(_quality)

    def suspects(self) -> Answer:
        return self._latest(_suspects)

    def guess(self, fields: dict[str, str], sought: str | None) -> Answer:
        """The likeliest classes, and the words that speak for and against the first or `sought`."""
        found = self._latest(_model, patient=False)
        classifier: Classifier | None = found.pop("model", None)
        if classifier is None:
            return found
        model = fitted_model(classifier)
        row = {name: [text] for name, text in fields.items()}
        shares, classes = model.probabilities(row)[0], model.classes.tolist()
        about = classes.index(sought) if sought in classes else int(shares.argmax())
        # A phrase's weight is shared among its words, so that each word has one colour.
        weights = defaultdict[tuple[str, str], float](float)
        for term in term_contributions(model, to_documents(row, model.fields), about):
            for word in (parts := term.term.split()):
                weights[term.field, word] += term.weight / len(parts)
        words = sorted((key for key in weights if key[1].isalnum()), key=lambda k: -abs(weights[k]))
        return {
            "guesses": [[classes[k], shares[k]] for k in (-shares).argsort()[:_GUESSES]],
            "words": [[*key, weights[key]] for key in words[:_WORDS_MARKED]],
        }

    def _latest(self, work: _Work, *, patient: bool = True) -> Answer:
        """The last answer, with `working` if a newer one is on its way."""
        with self._session.read_transaction() as annotation_log:
            version = annotation_log.version
        with self._lock:
            job = self._newest.get(work)
            if job is None or (job.key != version and job.has_ended()):
                if job is not None:
                    self._before[work] = job
                failure = "The model could not be trained."
                self._newest[work] = job = Job(version, lambda _: self._work_out(work), failure)
            before = self._before.get(work)
        patient = patient or before is None or "model" not in before.answer
        if (last := job if job.has_ended(patient=patient) else before) is None:
            return {"working": True}
        # Classes may have other names by now.
        return (last.answer if last.key[0] == version[0] else {}) | {"working": last.key < version}

    def _work_out(self, work: _Work) -> Answer:
        with self._session.read_transaction() as annotation_log:
            if not annotation_log.can_train():
                raise TamisError("There is no model until two classes have labels.")
            documents = sorted(annotation_log.labels | annotation_log.provisional)
        with self._session.project.again() as project:
            frame, _ = read_rows(project, one_per_document=True, among=documents)
        with self._session.read_transaction() as annotation_log:
            # One core is left to those who are labelling.
            options = annotation_log.settings.model_options(1)
            table = as_table(project.path.name, frame, annotation_log, documents)
        return work(table, documents, options)


def _model(table: Table, documents: list[int], options: dict[str, Any]) -> Answer:
    return {"model": train(table, score=False, **options).model}


def _quality(table: Table, documents: list[int], options: dict[str, Any]) -> Answer:
    trained = train(table, **options)
    if trained.scores is None:
        return {"reason": trained.notes[-1]}
    learning = curve(table, **options)
    points = [[point.value, point.test] for point in learning.points]
    metric = learning.experiment.metric.title
    return to_json_safe({"scores": trained.scores, "metric": metric, "curve": points})


def _suspects(table: Table, documents: list[int], options: dict[str, Any]) -> Answer:
    # The table's own columns could take the names of those that are added.
    *_, rows, suggested, _, flagged, _ = audit(table, **options).table.get_columns()
    pairs = zip(rows.filter(flagged), suggested.filter(flagged).to_list(), strict=True)
    return {"suspects": [(documents[row], label) for row, label in pairs]}
