"""The terms that a model knows, and the values that they take in a row."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from tamis.features.counts import Counts
from tamis.features.index import Index
from tamis.features.ngrams import Ngrams, keys_of
from tamis.features.settings import FeatureSettings, Kind, Values
from tamis.features.strings import SPACE, Strings
from tamis.native.arrays import Array, Bools, Bytes, Float32s, Int32s, Int64s, Out
from tamis.native.kernels import kernel
from tamis.native.sparse import Rows

# Past this many terms, those seen in one row add much size and no accuracy.
_TERMS_WORTH_PRUNING = 200_000
MOST_WEIGHTS = 2**26
"""Rarer terms are dropped until a field's table of weights has at most this many cells (256 MB)."""


@dataclass(frozen=True)
class Lexicon:
    """Terms, and the column of each."""

    terms: Strings

    @functools.cached_property
    def index(self) -> Index:
        index = Index(self.terms.size)
        index.add(keys_of(self.terms))
        return index

    def rows(self, ngrams: Ngrams) -> Rows:
        """Counts by column, with a gap for each unknown term."""
        return Rows(ngrams.offsets, self.index.find(ngrams.keys), ngrams.counts)

    def phrases(self, kind: Kind) -> Bools:
        """Which terms have several tokens. Every token of a text starts with a space."""
        if kind != "text":
            return np.zeros(self.terms.size, bool)
        spaces = np.flatnonzero(self.terms.data == SPACE)
        return np.diff(spaces.searchsorted(self.terms.offsets)) > 1


@dataclass(frozen=True)
class Vocabulary:
    """A lexicon with the scale of each term: its inverse document frequency, by default."""

    lexicon: Lexicon
    scales: Float32s
    unknown_scales: Float32s
    """The scales of an unknown word and an unknown phrase.

    Unknown terms count towards a row's length as rare ones did in training. Otherwise a new text
    with one known word would be scored as if it held nothing else.
    """

    def rows(self, ngrams: Ngrams, values: Values) -> Rows:
        """Rows of unit length, with a gap for each unknown term. Overwrites `ngrams.counts`."""
        rows = self.lexicon.rows(ngrams)
        _weigh(rows, ngrams.lengths, self.scales, self.unknown_scales, values)
        return rows

    def frequencies(self, is_phrase: Bools) -> Float32s:
        """In how many training rows each term was, by its IDF. Without IDF, 1 for each."""
        word, phrase = self.unknown_scales
        idf = self.scales * np.where(is_phrase, word / phrase, np.float32(1))
        return np.asarray(np.rint(2 * np.exp(word - idf) - 1), np.float32)


def learn_vocabulary(
    counts: Counts, settings: FeatureSettings, most: int
) -> tuple[Vocabulary, Rows, Bytes]:
    """The vocabulary of the counted rows, their values under it, and each term's length.

    The values take the place of the counts in memory.
    """
    frequencies = _frequencies(counts)
    kept = common_terms(frequencies, settings.min_rows, most)

    # A term that is dropped still adds to its row's length, as an unknown one will.
    np.putmask(frequencies, ~kept, 1)
    scales, unknown = term_scales(frequencies, counts.lengths, counts.rows.height, settings)
    _weigh(counts.rows, counts.lengths, scales, unknown, settings.values)
    lexicon, rows = _pruned(counts, kept)
    return Vocabulary(lexicon, scales[kept], unknown), rows, counts.lengths[kept]


def term_scales(
    frequencies: Array, lengths: Bytes, rows: int, settings: FeatureSettings
) -> tuple[Float32s, Float32s]:
    """Those of terms that are in so many of the `rows`, and those of unknown ones."""

    def scale(frequencies: Array, is_phrase: Array) -> Float32s:
        scales = np.ones(frequencies.size, np.float32)
        if settings.values == "tfidf":
            np.divide(1 + rows, 1 + frequencies, out=scales)
            np.log(scales, out=scales)
            scales += 1
        return np.multiply(scales, settings.phrase_weight, out=scales, where=is_phrase)

    return scale(frequencies, lengths > 1), scale(np.ones(2, np.int32), np.array([False, True]))


def learn_lexicon(counts: Counts, most: int) -> tuple[Lexicon, Rows]:
    """The terms that are worth a weight, and the counts of those."""
    return _pruned(counts, common_terms(_frequencies(counts), 1, most))


def _frequencies(counts: Counts) -> Int32s:
    frequencies = np.zeros(counts.terms.size, np.int32)
    count_into(counts.rows.columns, frequencies)
    return frequencies


def common_terms(frequencies: Int32s, min_rows: int, most: int) -> Array:
    if np.count_nonzero(frequencies) > _TERMS_WORTH_PRUNING:
        min_rows = max(min_rows, 2)
    kept = frequencies >= min_rows
    if np.count_nonzero(kept) > most:
        kept[np.argsort(-frequencies, kind="stable")[most:]] = False
    return kept


def _pruned(counts: Counts, kept: Array) -> tuple[Lexicon, Rows]:
    if kept.all():
        return Lexicon(counts.terms), counts.rows
    rows = counts.rows.with_columns(kept, in_place=True)
    return Lexicon(counts.terms.take(kept.nonzero()[0])), rows


def _weigh(
    rows: Rows, lengths: Bytes, scales: Float32s, unknown_scales: Float32s, kind: Values
) -> None:
    """Turn counts into values, in place."""
    values = rows.values
    if kind == "tfidf":
        np.log(values, out=values)
        values += np.float32(1)
    elif kind == "binary":
        values.fill(1)
    _scale_to_unit_length(rows.offsets, rows.columns, lengths, scales, unknown_scales, values)


@kernel
def count_into(columns: Int32s, frequencies: Out[Int32s]) -> None:
    for at in range(columns.size):
        frequencies[columns[at]] += 1


@kernel
def _scale_to_unit_length(
    offsets: Int64s,
    columns: Int32s,
    lengths: Bytes,
    scales: Float32s,
    unknown_scales: Float32s,
    values: Out[Float32s],
) -> None:
    """Multiply each value by its column's scale, then divide each row by its Euclidean length.

    `lengths` has one item per entry, and is read only at gaps.
    """
    for row in range(offsets.size - 1):
        entries = range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))
        squares = np.float32(0)
        for at in entries:
            if columns[at] >= 0:
                values[at] *= scales[columns[at]]
            else:
                values[at] *= unknown_scales[np.uint64(lengths[at] > 1)]
            squares += values[at] * values[at]
        factor = np.float32(1) / np.sqrt(squares)
        for at in entries:
            values[at] *= factor
