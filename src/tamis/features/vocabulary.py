"""The terms that a model knows, and the values that they take in a row."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np

from tamis.features.counts import Counts
from tamis.features.document_frequency import (
    MIN_READABLE_ROWS,
    count_sources,
    count_sources_from_frequencies,
)
from tamis.features.hash_index import HashIndex
from tamis.features.ngrams import Ngrams, hash_strings
from tamis.features.settings import FeatureSettings, FieldKind, Values
from tamis.features.strings import SPACE, Strings, append_empty
from tamis.native.arrays import Array, Bools, Bytes, Float32s, Int32s, Int64s, Out, UInt64s
from tamis.native.kernels import kernel
from tamis.native.sparse import CSRMatrix, from_scipy

# Past this many terms, those seen in one row add much size and no accuracy.
_TERMS_WORTH_PRUNING = 200_000
MAX_WEIGHTS = 2**26
"""Rarer terms are dropped until a field's table of weights has at most this many cells (256 MB)."""


@dataclass(frozen=True)
class Lexicon:
    """Terms, and the column of each."""

    terms: Strings
    """Those that were saved only as hashes are empty."""
    row_counts: Bytes | None = None
    """In how many distinct rows each term was, up to `FEWEST_ROWS`.

    With these, terms are looked up by their short hashes, just as they will be after saving.
    """
    given_hashes: Array | None = None
    """The short hashes, where they no longer follow from `terms`."""
    occurrences: Array | None = None
    """How often each word was in training, as uint32. Only fastText's interface counts them."""

    @functools.cached_property
    def hashes(self) -> Array:
        """The low 32 bits of each term's key. No two are equal."""
        if self.given_hashes is not None:
            return self.given_hashes
        assert self.row_counts is not None
        return _without_collisions(hash_strings(self.terms).astype(np.uint32), self.row_counts)

    @functools.cached_property
    def index(self) -> HashIndex:
        short = self.row_counts is not None
        index = HashIndex(self.terms.size, short=short)
        index.add(self.hashes.astype(np.uint64) if short else hash_strings(self.terms))
        return index

    def transform(self, ngrams: Ngrams) -> CSRMatrix:
        """Counts by column, with a gap for each unknown term."""
        return CSRMatrix(ngrams.offsets, self.index.find(ngrams.keys), ngrams.counts)

    def readable_mask(self) -> Bools:
        """Which terms may be listed, and saved as text."""
        if self.row_counts is None:
            return np.ones(self.terms.size, bool)
        common = np.flatnonzero(self.row_counts >= MIN_READABLE_ROWS)
        terms, readable = self.terms.take(common), np.zeros(self.terms.size, bool)
        has_own_hash = hash_strings(terms).astype(np.uint32) == self.hashes[common]
        readable[common] = has_own_hash & (np.diff(terms.offsets) > 0)
        return readable

    def with_row_counts(self) -> Lexicon:
        """With row counts. If none are known, every term is taken to be rare."""
        if self.row_counts is not None:
            return self
        return Lexicon(self.terms, np.zeros(self.terms.size, np.uint8))

    def take(self, columns: Array) -> Lexicon:
        assert self.row_counts is not None
        occurrences = None if self.occurrences is None else self.occurrences[columns]
        terms = self.terms.take(columns)
        return Lexicon(terms, self.row_counts[columns], self.hashes[columns], occurrences)

    def hide_rare_terms(self, scales: Float32s | None = None) -> tuple[Lexicon, Int64s]:
        """Without the text of rare terms, and the column that each term comes from.

        The order of first occurrence would spell out the first rows. So readable terms come first,
        and each kind is sorted by its positive `scales` and then by hash.
        """
        assert self.row_counts is not None
        readable = self.readable_mask()
        ranks = (~readable).astype(np.uint64) << np.uint64(63) | self.hashes
        if scales is not None:
            ranks |= scales.view(np.uint32).astype(np.uint64) << np.uint64(32)
        order = ranks.argsort()
        format_value = self.terms.take(order[: np.count_nonzero(readable)])
        terms = append_empty(format_value, order.size - format_value.size)
        occurrences = None if self.occurrences is None else self.occurrences[order]
        return Lexicon(terms, self.row_counts[order], self.hashes[order], occurrences), order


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

    def transform(self, ngrams: Ngrams, values: Values) -> CSRMatrix:
        """Rows of unit length, with a gap for each unknown term. Overwrites `ngrams.counts`."""
        rows = self.lexicon.transform(ngrams)
        _weigh(rows, ngrams.lengths, self.scales, self.unknown_scales, values)
        return rows

    def phrase_mask(self, kind: FieldKind) -> Bools:
        """Which terms have several tokens. Of a hashed term, only the scale tells."""
        terms, (word, phrase) = self.lexicon.terms, self.unknown_scales
        if kind != "text":
            return np.zeros(terms.size, bool)
        # Every token starts with a space.
        tokens = np.diff(np.flatnonzero(terms.data == SPACE).searchsorted(terms.offsets))
        return np.where(tokens > 0, tokens > 1, (self.scales <= phrase) & (phrase < word))

    def frequencies(self, kind: FieldKind) -> Float32s:
        """In how many training rows each term was, by its IDF. Without IDF, 1 for each."""
        word, phrase = self.unknown_scales
        idf = self.scales * np.where(self.phrase_mask(kind), word / phrase, np.float32(1))
        return np.asarray(np.rint(2 * np.exp(word - idf) - 1), np.float32)

    def with_row_counts(self, kind: FieldKind, copies: int = 0) -> Vocabulary:
        """With row counts. Files before version 3 have none, so there they come from the IDF, in
        which each row may have stood with so many `copies`."""
        if self.lexicon.row_counts is not None:
            return self
        counts = np.ceil(self.frequencies(kind) / (1 + copies)).clip(0, MIN_READABLE_ROWS)
        return replace(self, lexicon=Lexicon(self.lexicon.terms, counts.astype(np.uint8)))

    def hide_rare_terms(self) -> tuple[Vocabulary, Int64s]:
        """As it may be saved, and the column that each term comes from."""
        lexicon, order = self.lexicon.hide_rare_terms(self.scales)
        return Vocabulary(lexicon, self.scales[order], self.unknown_scales), order


def learn_vocabulary(
    counts: Counts, settings: FeatureSettings, most: int, sources: UInt64s | None = None
) -> tuple[Vocabulary, CSRMatrix, Bytes]:
    """The vocabulary of the counted rows, their values under it, and each term's length.

    The values take the place of the counts in memory. A vocabulary that may be saved needs each
    row's source.
    """
    frequencies = _frequencies(counts)
    kept = common_terms(frequencies, settings.min_rows, most)

    # A term that is dropped still adds to its row's length, as an unknown one will.
    np.putmask(frequencies, ~kept, 1)
    scales, unknown = term_scales(frequencies, counts.lengths, counts.rows.height, settings)
    _weigh(counts.rows, counts.lengths, scales, unknown, settings.values)
    terms, rows = _pruned(counts, kept)
    columns = slice(None) if terms.size == kept.size else kept.nonzero()[0]
    row_counts = (
        None
        if sources is None
        else count_sources_from_frequencies(frequencies[columns], rows, sources)
    )
    vocabulary = Vocabulary(Lexicon(terms, row_counts), scales[columns], unknown)
    return vocabulary, rows, counts.lengths[columns]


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


def learn_lexicon(
    counts: Counts, most: int, words: CSRMatrix, sources: UInt64s
) -> tuple[Lexicon, CSRMatrix]:
    """The character n-grams that are worth a weight, and the counts of those in each word.

    `words` is (rows, words). No list shows n-grams, so all are saved as hashes. But the n-grams of
    digits are few enough to try one by one, and overlap to spell a number. Rare ones are dropped.
    """
    kept = common_terms(_frequencies(counts), 1, most)
    data, offsets = counts.terms
    digits = np.flatnonzero((data >= ord("0")) & (data <= ord("9")))
    numeric = np.diff(digits.searchsorted(offsets)) > 0
    if width := int(np.count_nonzero(numeric)):
        spellings = counts.rows.select_columns(numeric).to_scipy(width)
        rows = from_scipy(words.to_scipy(counts.rows.height) @ spellings)
        kept[numeric] &= count_sources(rows, width, sources) >= MIN_READABLE_ROWS
    terms, rows = _pruned(counts, kept)
    return Lexicon(terms).with_row_counts(), rows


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


def _pruned(counts: Counts, kept: Array) -> tuple[Strings, CSRMatrix]:
    if kept.all():
        return counts.terms, counts.rows
    return counts.terms.take(kept.nonzero()[0]), counts.rows.select_columns(kept, in_place=True)


def _without_collisions(hashes: Array, row_counts: Bytes) -> Array:
    """Of terms with one hash, the commonest keeps it. The others move to a hash that no term has,
    which leaves their columns unused."""
    claims = row_counts.astype(np.int8)
    while True:
        ordered = np.sort(hashes)
        shared = ordered[1:][ordered[1:] == ordered[:-1]]
        if not shared.size:
            return hashes
        rivals = np.flatnonzero(np.isin(hashes, shared))
        rivals = rivals[np.argsort(-claims[rivals], kind="stable")]
        losers = np.delete(rivals, np.unique(hashes[rivals], return_index=True)[1])
        hashes[losers] += np.uint32(1)
        claims[losers] = -1


def _weigh(
    rows: CSRMatrix, lengths: Bytes, scales: Float32s, unknown_scales: Float32s, kind: Values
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
