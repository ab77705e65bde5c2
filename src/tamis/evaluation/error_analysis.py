"""The wrong answers that a model was surest of, and the terms that led it to each."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from tamis.evaluation.metrics import EvalPredictions
from tamis.evaluation.splits import LabelledRows
from tamis.model.explanation import Term, term_contributions
from tamis.model.fitted import FittedModel

_T = TypeVar("_T")
_MOST_MISTAKES, _MOST_OF_A_KIND = 10, 6
_MOST_TERMS = 5


@dataclass(frozen=True)
class Mistake:
    row: int
    """Its place in the file, from 0, or -1 if the rows were streamed."""
    text: str
    label: Any
    prediction: Any
    confidence: float
    terms: list[Term]
    """Those that speak most for the wrong answer, against the right one."""


def limit_mistakes(mistakes: Iterable[_T], kind: Callable[[_T], Hashable]) -> list[_T]:
    """The first few, but so that one kind, such as missing a rare class, leaves room for others."""
    met = Counter[Hashable]()

    def has_room(mistake: _T) -> bool:
        met[key := kind(mistake)] += 1
        return met[key] <= _MOST_OF_A_KIND

    return list(islice(filter(has_room, mistakes), _MOST_MISTAKES))


def find_confident_mistakes(
    model: FittedModel, rows: LabelledRows, predicted: EvalPredictions
) -> list[Mistake]:
    truth, wrong = predicted.truth, (~predicted.right).nonzero()[0]
    wrong = wrong[np.unique(rows.duplicates[wrong], return_index=True)[1]]
    failed, known = predicted.take(wrong), model.classes.size
    confidence = model.decision.confidence(failed.probabilities, failed.predicted_codes)
    order = np.lexsort((wrong, -confidence)).tolist()

    def kind(place: int) -> bytes:
        return bytes(failed.truth.codes[place].tobytes() + failed.predicted_codes[place].tobytes())

    mistakes = []
    for place in limit_mistakes(order, kind):
        row, one = int(wrong[place]), failed.take(np.array([place]))
        label, answer = (truth.classes[table[0]].tolist() for table in (one.actual, one.guessed))
        if truth.multi_label:
            worst = int(one.chances[0, :known].argmin())
            chosen, missed = (None, worst) if one.actual[0, worst] else (worst, None)
        else:
            label, answer, code = label[0], answer[0], int(truth.codes[row])
            chosen, missed = int(one.predicted_codes[0]), code if code < known else None
        document = model.documents(rows.frame[row])
        found = term_contributions(model, document, chosen, missed)
        terms = [term for term in found if term.weight > 0][:_MOST_TERMS]
        where, sureness = int(rows.row_numbers[row]), float(confidence[place])
        mistakes.append(Mistake(where, rows.text(row), label, answer, sureness, terms))
    return mistakes
