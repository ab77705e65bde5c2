"""The terms behind a class, and behind one prediction."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tamis.features.content_words import (
    LANGUAGE_SAMPLE_WORDS,
    has_content,
    has_question_or_negation,
    infer_stop_words,
)
from tamis.features.documents import Documents
from tamis.features.settings import Field
from tamis.features.strings import Strings
from tamis.features.tokens import format_term
from tamis.features.vocabulary import Vocabulary
from tamis.model.fitted import FittedModel
from tamis.model.linear import LinearModel
from tamis.native.arrays import Array, Bools, Float32s

# In fewer rows than this, a stop word can outweigh the other terms by chance.
_ROWS_OF_A_SIGNAL = 10
_FIRST_SORTED = 32


@dataclass(frozen=True, order=True)
class Term:
    term: str
    field: str
    weight: float
    """In log-odds: positive speaks for the class, negative against it."""

    def name(self, with_field: bool) -> str:
        return f"{self.field}: {self.term}" if with_field else self.term


def strongest_terms(classifier: FittedModel, most: int) -> list[list[Term]]:
    """For each class, the terms with the largest weights for it.

    Rare terms, punctuation and stop words are left out. A question word or a negation stays if it
    is the class's main signal, as "who" is for questions about people.
    """
    found: list[list[Term]] = [[] for _ in classifier.classes]
    doubtful: list[list[Term]] = [[] for _ in classifier.classes]
    for field, vocabulary, table in classifier.scorer.tables():
        lexicon, totals = vocabulary.lexicon, table.sum(axis=1)
        frequencies, listed = vocabulary.frequencies(field.kind), _listed(field, vocabulary)
        stop_words = frozenset[str]()
        if field.kind == "text":
            words = np.flatnonzero(listed & ~vocabulary.phrase_mask(field.kind))
            commonest = words[
                np.argsort(-frequencies[words], kind="stable")[:LANGUAGE_SAMPLE_WORDS]
            ]
            stop_words = infer_stop_words(_names(field, lexicon.terms.take(commonest)))
        for number in range(classifier.classes.size):
            weights = _for_class(classifier, table, totals, number)
            enough = len(found[number]) + most
            for column, term in _by_weight(field, lexicon.terms, weights, listed):
                if field.kind not in ("text", "edges") or has_content(term.term, stop_words):
                    found[number].append(term)
                elif (
                    has_question_or_negation(term.term) and frequencies[column] >= _ROWS_OF_A_SIGNAL
                ):
                    doubtful[number].append(term)
                if len(found[number]) == enough:
                    break
    return [_merged(*pair)[:most] for pair in zip(found, doubtful, strict=True)]


def _listed(field: Field, vocabulary: Vocabulary) -> Bools:
    """The terms that would be readable after saving. An old file without IDF lists them all."""
    has_idf = vocabulary.unknown_scales[0] > 1
    return (
        vocabulary.with_row_counts(field.kind) if has_idf else vocabulary
    ).lexicon.readable_mask()


def _by_weight(
    field: Field, terms: Strings, weights: Array, listed: Bools
) -> Iterator[tuple[int, Term]]:
    """The listed terms with a positive weight, and their columns, from the largest down."""
    columns = np.flatnonzero(listed & (weights > 0))
    count = _FIRST_SORTED
    while columns.size:
        count = min(count, columns.size)
        best = weights[columns] >= np.partition(weights[columns], -count)[-count]
        some, columns = columns[best], columns[~best]
        pairs = zip(some.tolist(), _terms(field, terms.take(some), weights[some]), strict=True)
        yield from sorted(pairs, key=lambda pair: _rank(pair[1]))
        count *= 4


def _merged(terms: list[Term], stop_words: list[Term]) -> list[Term]:
    """The terms, after any stop words that outweigh them all."""
    largest = max((term.weight for term in terms), default=0)
    return sorted(terms + [term for term in stop_words if term.weight > largest], key=_rank)


def _rank(term: Term) -> tuple[float, Term]:
    return -term.weight, term


def term_contributions(
    classifier: FittedModel, document: Documents, number: int | None, against: int | None = None
) -> list[Term]:
    """What each known term of one document adds to a class's log-odds, largest first.

    Those are set against the class `against`, or else against the mean of the others.
    """
    terms = []
    for field, ngrams, shares in classifier.scorer.shares(document):
        totals = shares.sum(axis=1)
        one, other = (
            0 * totals if k is None else _for_class(classifier, shares, totals, k)
            for k in (number, against)
        )
        weights = one - other
        if number is not None and against is not None:
            weights *= 1 - 1 / classifier.classes.size
        known = weights.nonzero()[0]
        terms += _terms(field, ngrams.to_strings(known), weights[known])
    return sorted(terms, key=lambda term: -abs(term.weight))


def _for_class(classifier: FittedModel, table: Float32s, totals: Float32s, number: int) -> Array:
    """A class's column of `table`, less the mean of the classes that it competes with."""
    if classifier.decision.multi_label:
        return table[:, number]
    if table.shape[1] == 1:
        return table[:, 0] if number else -table[:, 0]
    return np.asarray(table[:, number] - (totals - table[:, number]) / (table.shape[1] - 1))


def _terms(field: Field, terms: Strings, weights: Array) -> list[Term]:
    pairs = zip(_names(field, terms), weights.tolist(), strict=True)
    return [Term(name, field.column, weight) for name, weight in pairs]


def feature_names(scorer: LinearModel) -> list[str]:
    """Return a name for each term of each field, in the order of their weights."""
    fields = [part.field for part in scorer.fields]
    has_several_columns = len({field.column for field in fields}) > 1
    names: list[str] = []
    for part in scorer.fields:
        field = part.field
        prefix = f"{field.column}__" if has_several_columns else ""
        shares_column = sum(other.column == field.column for other in fields) > 1
        if shares_column and field.kind != "text":
            prefix += f"{field.kind}__"
        lexicon = part.vocabulary.lexicon
        terms = _names(field, lexicon.terms)
        for column in np.flatnonzero(np.diff(lexicon.terms.offsets) == 0).tolist():
            terms[column] = f"<hash {lexicon.hashes[column]:08x}>"
        names += [prefix + term for term in terms]
    return names


def _names(field: Field, terms: Strings) -> list[str]:
    return list(map(_edge if field.kind == "edges" else format_term, terms.to_list()))


def _edge(name: str) -> str:
    """`an…` for a text's first characters, and `…na` for its last."""
    before = "" if name.startswith(" ") else "…"
    after = "" if name.endswith(" ") else "…"
    return f"{before}{format_term(name)}{after}"
