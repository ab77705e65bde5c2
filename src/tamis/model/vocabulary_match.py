"""Recognise a renamed text column, by comparing its words with a model's vocabulary."""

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

_MAX_CELL_CHARACTERS = 2_000
_MAX_SAMPLE_BYTES = 100_000
# The commonest words are those that make up this share of the training text.
_COMMON_WORDS_SHARE = 0.4
_MIN_COMMON_WORD_ROWS = 3
# A column must reach these fractions of the coverage that new rows of the training text would have.
_MIN_KNOWN_RATIO = 0.75
_MIN_COMMON_RATIO = 0.5
# The share of words that a model still knows if it was pruned, or stores no document frequencies.
_KNOWN_WHEN_PRUNED = {"text": 0.5, "edges": 0.2}
_MAX_WORDS_OF_SHORT_TEXT = 10
# With less than this, there is too little evidence against a column that is named as a text.
_MIN_WORDS = 100
_MIN_NAMES = 5


class _Coverage(NamedTuple):
    """The shares of some rows' words that a model knows, and that are among its commonest."""

    known: float
    common: float


def matches_vocabulary(model: Scorer, field: str, cells: pl.Series, profile: ColumnProfile) -> bool:
    """Return whether `cells` look like the texts on which the model's `field` was trained.

    The test is lenient for a column whose name suggests a text, and strict for people's names.
    """
    vocabularies = {part.field: part.vocabulary for part in model.fields}
    expects_short = Field(field, "edges") in vocabularies
    is_named_as_text = profile.hint in ("body", "heading")
    if profile.is_names and not (expects_short or is_named_as_text):
        return False
    if expects_short and profile.mean_words > _MAX_WORDS_OF_SHORT_TEXT:
        return False
    cells = cells.drop_nulls().str.head(_MAX_CELL_CHARACTERS)
    cells = cells.filter(cells.str.len_bytes().cum_sum() <= _MAX_SAMPLE_BYTES)
    # Texts of a word or two, such as names, rarely share words. They share first and last letters.
    kind: FieldKind = "edges" if expects_short else "text"
    is_pruned = getattr(model, "quantised", False) or model.settings.min_rows > 1
    observed, expected, n_words = _measure_coverage(
        vocabularies[Field(field, kind)], kind, cells, model.settings, is_pruned
    )
    has_many_names = profile.is_names and profile.filled >= _MIN_NAMES
    if is_named_as_text and n_words < _MIN_WORDS and not has_many_names:
        return True
    strictness = 0.5 if is_named_as_text else 1.0
    return (
        observed.known > 0
        and observed.known >= strictness * _MIN_KNOWN_RATIO * expected.known
        and observed.common >= strictness * _MIN_COMMON_RATIO * expected.common
    )


def _measure_coverage(
    vocabulary: Vocabulary,
    kind: FieldKind,
    cells: pl.Series,
    settings: FeatureSettings,
    is_pruned: bool,
) -> tuple[_Coverage, _Coverage, int]:
    """Return the coverage of `cells`, that expected of new training rows, and the sample size.

    The sample size is the number of words in the cells or in training, whichever is smaller.
    """
    frequencies = vocabulary.frequencies(kind)
    counts = np.where(vocabulary.phrase_mask(kind), 0, frequencies).astype(np.float64)
    total = max(counts.sum(), 1)
    descending = np.append(np.sort(counts)[::-1], 0)
    cutoff = descending[descending.cumsum().searchsorted(_COMMON_WORDS_SHARE * counts.sum())]
    is_common = counts >= max(cutoff, _MIN_COMMON_WORD_ROWS)

    ngrams = extract_terms(cells, kind, settings)
    columns = vocabulary.lexicon.transform(ngrams).columns[ngrams.lengths == 1]
    known_columns = columns[columns >= 0]
    n_words = max(columns.size, 1)
    observed = _Coverage(known_columns.size / n_words, is_common[known_columns].sum() / n_words)

    # The Good-Turing estimate: new text has as many unknown words as the old had words seen once.
    known = 1 - np.count_nonzero(counts == 1) / total
    if is_pruned or settings.values != "tfidf":
        known = max(_KNOWN_WHEN_PRUNED[kind], observed.known)
    expected = _Coverage(known, known * counts[is_common].sum() / total)
    return observed, expected, int(min(columns.size, total))
