"""The wrong answers that a model was surest of, and the terms that led it to each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tamis.evaluation.metrics import Predicted
from tamis.evaluation.splits import Labelled
from tamis.model.classifier import Classifier
from tamis.model.explanation import Term, contributions
from tamis.model.inputs import to_documents

MOST_MISTAKES = 10
_MOST_TERMS = 5


@dataclass(frozen=True)
class Mistake:
    row: int
    """Its place in the file, from 0."""
    text: str
    label: Any
    prediction: Any
    confidence: float
    terms: list[Term]
    """Those that speak most for the wrong answer, against the right one."""


def surest_mistakes(model: Classifier, rows: Labelled, predicted: Predicted) -> list[Mistake]:
    truth, wrong = predicted.truth, (~predicted.right).nonzero()[0]
    wrong = wrong[np.unique(rows.duplicates[wrong], return_index=True)[1]]
    failed, known = predicted.take(wrong), model.classes_.size
    confidence = model.decision_.confidence(failed.probabilities, failed.chosen)
    mistakes = []
    for place in np.lexsort((wrong, -confidence))[:MOST_MISTAKES]:
        row, one = int(wrong[place]), failed.take(np.array([place]))
        label, answer = (truth.classes[table[0]].tolist() for table in (one.actual, one.guessed))
        if truth.multi_label:
            worst = int(one.chances[0, :known].argmin())
            sides = (None, worst) if one.actual[0, worst] else (worst, None)
        else:
            code = int(truth.codes[row])
            sides, label, answer = (
                (int(one.chosen[0]), code if code < known else None),
                *label,
                *answer,
            )
        document = to_documents(rows.frame[row], model.fields_)
        terms = [term for term in contributions(model, document, *sides) if term.weight > 0]
        mistakes.append(
            Mistake(
                int(rows.places[row]),
                rows.text(row),
                label,
                answer,
                float(confidence[place]),
                terms[:_MOST_TERMS],
            )
        )
    return mistakes
