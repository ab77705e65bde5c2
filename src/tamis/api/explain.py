"""`tamis.explain`: the words behind each class, or behind one prediction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tamis.data.column_names import find_column
from tamis.data.files import AnyPath
from tamis.errors import TamisError, quoted
from tamis.features.document_frequency import MIN_READABLE_ROWS
from tamis.model.classifier import Classifier, open_model
from tamis.model.decision import find_class
from tamis.model.explanation import Term, strongest_terms, term_contributions
from tamis.report.blocks import Block, ReportTable
from tamis.report.calibration import describe_calibration
from tamis.report.result import Result


@dataclass(frozen=True)
class ClassTerms:
    label: Any
    terms: list[Term]
    probability: float | None = None


@dataclass(frozen=True, repr=False)
class Explanation(Result):
    classes: list[ClassTerms]
    prediction: Any
    """None when the model as a whole is explained."""
    confidence: float | None
    notes: list[str]

    def blocks(self) -> list[Block]:
        several = len({term.field for one in self.classes for term in one.terms}) > 1
        if self.confidence is None:
            rows = [
                ("" if place else str(one.label), term.name(several), term.weight)
                for one in self.classes
                for place, term in enumerate(one.terms)
            ]
            grid = ReportTable(("class", "term", "weight"), rows)
            return ["The terms that speak most for each class:", grid] if rows else []
        answer = self.prediction if isinstance(self.prediction, list) else [self.prediction]
        blocks: list[Block] = [
            f"Prediction: {quoted(answer) or 'no class'}, with confidence {self.confidence:.3f}."
        ]
        for one in self.classes:
            subject = f"{quoted([one.label])} (probability {one.probability:.3f})"
            if one.terms:
                blocks.append(f"What speaks for and against {subject}, in log-odds:")
                weights = [(term.name(several), term.weight) for term in one.terms]
                blocks.append(ReportTable(("term", "weight"), weights))
            else:
                blocks.append(f"No term is known, so {subject} has its share of the training rows.")
        return blocks


def explain(
    model: AnyPath | Classifier,
    text: str | None = None,
    *,
    fields: Mapping[str, Any] | None = None,
    label: object = None,
    top: int = 10,
    encoder: AnyPath | None = None,
) -> Explanation:
    """The `top` terms of each class or, given a text, of its prediction.

    `text` stands for every text field of the model, and `fields` gives columns their own values.
    `label` picks the class to explain.
    """
    if top < 1:
        raise TamisError(f"top is {top}. Give the number of terms to list, from 1 up.")
    classifier = open_model(model, encoder)
    classes, decision = classifier.classes.tolist(), classifier.decision
    asked = [] if label is None else [find_class(classifier.classes, label)]
    if text is None and not fields:
        terms = strongest_terms(classifier, top)
        explained = [ClassTerms(classes[k], terms[k]) for k in asked or range(len(classes))]
        return Explanation(explained, None, None, _notes_on_lists(explained))

    row = {f.column: [text if f.kind == "text" else None] for f in classifier.fields}
    given = {find_column(row, name, "The model"): [value] for name, value in (fields or {}).items()}
    left = [f for f in classifier.fields if f.kind == "text" and f.column not in given]
    if text is not None and not left:
        raise TamisError(
            "The model has no text field left for the text. Give only --field COL=VALUE, for "
            f"{quoted(list(row))}."
        )
    row |= given
    logits = classifier.logits(row)
    shares, chosen = decision.probabilities(logits), decision.choose(logits)
    answers = chosen[0].nonzero()[0].tolist() if decision.multi_label else chosen.tolist()
    document = classifier.documents(row)
    explained = [
        ClassTerms(
            classes[k], term_contributions(classifier, document, k)[:top], float(shares[0, k])
        )
        for k in asked or answers or [int(shares.argmax())]
    ]
    confidence = float(decision.confidence(shares, chosen)[0])
    notes = describe_calibration(classifier.calibrated)
    return Explanation(explained, decision.label_values(chosen)[0], confidence, notes)


def _notes_on_lists(classes: list[ClassTerms]) -> list[str]:
    if not (bare := [one.label for one in classes if not one.terms]):
        return []
    return [
        f"No term is listed for {quoted(bare)}: a listed term must be in at least "
        f"{MIN_READABLE_ROWS} training rows. Explain a text to see the weights of all its words."
    ]
