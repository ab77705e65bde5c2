"""The terms behind a class, and behind one prediction."""

from dataclasses import dataclass

import numpy as np

from tamis.features.documents import Documents
from tamis.features.settings import Field
from tamis.features.tokens import readable
from tamis.model.classifier import Classifier
from tamis.native.arrays import Array, Float32s


@dataclass(frozen=True, order=True)
class Term:
    term: str
    field: str
    weight: float
    """In log-odds: positive speaks for the class, negative against it."""

    def name(self, with_field: bool) -> str:
        return f"{self.field}: {self.term}" if with_field else self.term


def strongest_terms(classifier: Classifier, most: int) -> list[list[Term]]:
    """For each class, the terms with the largest weights for it.

    A term from a single training row says little about a class, so those come last.
    """
    found: list[list[tuple[float, Term]]] = [[] for _ in classifier.classes_]
    for field, vocabulary, table in classifier.model_.tables():
        totals = table.sum(axis=1)
        trust = np.where(np.isin(vocabulary.scales, vocabulary.unknown_scales), 1e-6, 1)
        for number, ranked in enumerate(found):
            weights = _for_class(classifier, table, totals, number)
            ranks = -weights * trust
            best = ranks.argpartition(most)[:most] if ranks.size > most else np.arange(ranks.size)
            terms = _terms(field, vocabulary.lexicon.terms.take(best).to_list(), weights[best])
            ranked += [
                pair for pair in zip(ranks[best].tolist(), terms, strict=True) if pair[0] < 0
            ]
    return [[term for _, term in sorted(ranked)[:most]] for ranked in found]


def contributions(
    classifier: Classifier, document: Documents, number: int | None, against: int | None = None
) -> list[Term]:
    """What each known term of one document adds to a class's log-odds, largest first.

    Those are set against the class `against`, or else against the mean of the others.
    """
    terms = []
    for field, ngrams, shares in classifier.model_.shares(document):
        totals = shares.sum(axis=1)
        one, other = (
            0 * totals if k is None else _for_class(classifier, shares, totals, k)
            for k in (number, against)
        )
        weights = one - other
        if number is not None and against is not None:
            weights *= 1 - 1 / classifier.classes_.size
        known = weights.nonzero()[0]
        terms += _terms(field, ngrams.spell(known).to_list(), weights[known])
    return sorted(terms, key=lambda term: -abs(term.weight))


def _for_class(classifier: Classifier, table: Float32s, totals: Float32s, number: int) -> Array:
    """A class's column of `table`, less the mean of the classes that it competes with."""
    if classifier.decision_.multi_label:
        return table[:, number]
    if table.shape[1] == 1:
        return table[:, 0] if number else -table[:, 0]
    return np.asarray(table[:, number] - (totals - table[:, number]) / (table.shape[1] - 1))


def _terms(field: Field, names: list[str], weights: Array) -> list[Term]:
    return [
        Term(_edge(name) if field.kind == "edges" else readable(name), field.column, weight)
        for name, weight in zip(names, weights.tolist(), strict=True)
    ]


def _edge(name: str) -> str:
    """`an…` for a text's first characters, and `…na` for its last."""
    return (
        f"{'' if name.startswith(' ') else '…'}{readable(name)}{'' if name.endswith(' ') else '…'}"
    )
