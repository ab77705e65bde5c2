"""Whether a column's words look like those on which a model's field was trained."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tamis.features.settings import FeatureSettings, Field, FieldKind
from tamis.features.terms import extract_terms
from tamis.features.vocabulary import Vocabulary

if TYPE_CHECKING:
    import polars as pl

    from tamis.data.columns.profiles import ColumnProfile
    from tamis.model.scorer import Scorer

_MOST_CHARACTERS = 100_000
# The commonest words are those that make up this share of the training text.
_COMMON_SHARE = 0.4
# Of the shares that new rows of the training text would have, a column needs these parts.
_LEAST_KNOWN, _LEAST_COMMON = 0.75, 0.5
# What a model that has dropped its rare words, or does not store their counts, still knows.
_KNOWN_WHEN_PRUNED = {"text": 0.5, "edges": 0.2}
_FEWEST_WORDS, _FEWEST_NAMES = 100, 5


class _Shares(NamedTuple):
    """Of the words of some rows: how many the model knows, and how many are its commonest."""

    known: float
    common: float


def matches_vocabulary(model: Scorer, field: str, cells: pl.Series, profile: ColumnProfile) -> bool:
    """A column that is named as a text gets the benefit of the doubt, and one of names none."""
    vocabularies = {part.field: part.vocabulary for part in model.fields}
    short = Field(field, "edges") in vocabularies
    named = profile.hint in ("body", "heading")
    if (profile.is_names and not (short or named)) or (short and profile.mean_words > 10):
        return False
    cells = cells.drop_nulls().str.head(2_000)
    cells = cells.filter(cells.str.len_bytes().cum_sum() <= _MOST_CHARACTERS)
    # Texts of a word or two, such as names, rarely share words. They share first and last letters.
    kind: FieldKind = "edges" if short else "text"
    vocabulary = vocabularies[Field(field, kind)]
    pruned = getattr(model, "quantised", False) or model.settings.min_rows > 1
    found, expected, words = _compared(vocabulary, kind, cells, model.settings, pruned)
    if (
        named
        and words < _FEWEST_WORDS
        and not (profile.is_names and profile.filled >= _FEWEST_NAMES)
    ):
        return True
    leniency = 0.5 if named else 1.0
    return (
        found.known > 0
        and found.known >= leniency * _LEAST_KNOWN * expected.known
        and found.common >= leniency * _LEAST_COMMON * expected.common
    )


def _compared(
    vocabulary: Vocabulary,
    kind: FieldKind,
    cells: pl.Series,
    settings: FeatureSettings,
    pruned: bool,
) -> tuple[_Shares, _Shares, int]:
    """The shares in `cells`, those expected of new training rows, and the words in the smaller."""
    counts = np.where(vocabulary.phrase_mask(kind), 0, vocabulary.frequencies(kind)).astype(
        np.float64
    )
    total = max(counts.sum(), 1)
    falling = np.append(np.sort(counts)[::-1], 0)
    least = max(falling[falling.cumsum().searchsorted(_COMMON_SHARE * counts.sum())], 3)
    common = np.append(counts >= least, False)
    ngrams = extract_terms(cells, kind, settings)
    columns = vocabulary.lexicon.transform(ngrams).columns[ngrams.lengths == 1]
    words = max(columns.size, 1)
    found = _Shares(np.count_nonzero(columns >= 0) / words, common[columns].sum() / words)
    # Good and Turing: new text has as many unknown words as the old had words that came once.
    known = 1 - np.count_nonzero(counts == 1) / total
    if pruned or settings.values != "tfidf":
        known = max(_KNOWN_WHEN_PRUNED[kind], found.known)
    expected = _Shares(known, known * counts[common[:-1]].sum() / total)
    return found, expected, int(min(columns.size, total))
