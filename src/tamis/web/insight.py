"""What the project's own classifier says: guesses, scores, and labels to review.

These take seconds, so each is worked out on a thread of its own when a page asks, and kept until
the labels change.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from tamis.api.auditing import audit
from tamis.api.curves import curve
from tamis.api.exporting import model_options
from tamis.api.training import train
from tamis.data.reading import Table
from tamis.errors import TamisError
from tamis.model.classifier import Classifier
from tamis.model.explanation import contributions
from tamis.model.inputs import to_documents
from tamis.project.desk import Desk
from tamis.project.tables import as_table
from tamis.report.blocks import plain

_Work = Callable[[Table, list[int], dict[str, Any]], dict[str, Any]]
_WORDS_MARKED, _GUESSES = 14, 3
# A quick answer is worth waiting for. After this, the page asks again.
_SECONDS_WAITED = 0.5


class Insight:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._lock = desk, threading.Lock()
        self._kept: dict[_Work, tuple[tuple[int, int], dict[str, Any]]] = {}
        self._running: dict[_Work, threading.Thread] = {}

    def quality(self) -> dict[str, Any]:
        return self._latest(_quality)

    def suspects(self) -> dict[str, Any]:
        return self._latest(_suspects)

    def guess(self, fields: dict[str, str], sought: str | None) -> dict[str, Any]:
        """The likeliest classes, and the words that speak for and against the first or `sought`."""
        found = self._latest(_model, patient=False)
        model: Classifier | None = found.pop("model", None)
        if model is None:
            return found
        row = {name: [text] for name, text in fields.items()}
        shares, classes = model.predict_proba(row)[0], model.classes_.tolist()
        about = classes.index(sought) if sought in classes else int(shares.argmax())
        # A phrase's weight is shared among its words, so that each word has one colour.
        weights = defaultdict[tuple[str, str], float](float)
        for term in contributions(model, to_documents(row, model.fields_), about):
            for word in (parts := term.term.split()):
                weights[term.field, word] += term.weight / len(parts)
        words = sorted((key for key in weights if key[1].isalnum()), key=lambda k: -abs(weights[k]))
        return {
            "guesses": [[classes[k], shares[k]] for k in (-shares).argsort()[:_GUESSES]],
            "words": [[*key, weights[key]] for key in words[:_WORDS_MARKED]],
        }

    def _latest(self, work: _Work, *, patient: bool = True) -> dict[str, Any]:
        """The last result, with `working` if a newer one is on its way."""
        self._desk.background.start()
        with self._desk.reading() as ledger:
            version = ledger.version
        with self._lock:
            kept, running = self._kept.get(work), self._running.get(work)
            if (kept is None or kept[0] != version) and not (running and running.is_alive()):
                running = threading.Thread(target=self._work_out, args=[work], daemon=True)
                self._running[work] = running
                running.start()
        if running is not None and (patient or kept is None or "model" not in kept[1]):
            running.join(_SECONDS_WAITED)
        made, result = self._kept.get(work, ((-1, -1), {}))
        # Classes may have other names by now.
        return (result if made[0] == version[0] else {}) | {"working": made < version}

    def _work_out(self, work: _Work) -> None:
        desk, result = self._desk, dict[str, Any]()
        with desk.reading() as ledger:
            version = ledger.version
            documents = sorted(ledger.labels | ledger.provisional)
            frame = desk.background.frame
            if frame.height != ledger.taken.size:
                return
            # One core is left to those who are labelling.
            options = model_options(ledger.settings, 1)
            table = as_table(desk.project.path.name, frame, ledger, documents)
            mixed = ledger.can_teach()
        try:
            if not mixed:
                raise TamisError("There is no model until two classes have labels.")
            result = work(table, documents, options)
        except TamisError as error:
            result = {"reason": str(error)}
        except Exception:
            logging.getLogger("tamis").exception("The model could not be trained.")
            result = {"reason": "The model could not be trained. The terminal says why."}
        self._kept[work] = version, result


def _model(table: Table, documents: list[int], options: dict[str, Any]) -> dict[str, Any]:
    return {"model": train(table, score=False, **options).model}


def _quality(table: Table, documents: list[int], options: dict[str, Any]) -> dict[str, Any]:
    trained = train(table, **options)
    if trained.scores is None:
        return {"reason": trained.notes[-1]}
    learning = curve(table, **options)
    points = [[point.value, point.test] for point in learning.points]
    metric = learning.experiment.metric.title
    return plain({"scores": trained.scores, "metric": metric, "curve": points})


def _suspects(table: Table, documents: list[int], options: dict[str, Any]) -> dict[str, Any]:
    # The table's own columns could take the names of those that are added.
    *_, rows, suggested, _, flagged, _ = audit(table, **options).table.get_columns()
    pairs = zip(rows.filter(flagged), suggested.filter(flagged).to_list(), strict=True)
    return {"suspects": [(documents[row], label) for row, label in pairs]}
