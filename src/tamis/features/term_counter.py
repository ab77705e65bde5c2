"""Count document frequencies over a stream of chunks in bounded memory."""

from typing import NamedTuple

import numpy as np

from tamis.features import strings
from tamis.features.document_frequency import tallies_to_counts, update_tallies
from tamis.features.hash_index import HashIndex
from tamis.features.ngrams import Ngrams, hash_strings
from tamis.features.settings import FeatureSettings
from tamis.features.vocabulary import (
    Lexicon,
    Vocabulary,
    add_frequencies,
    compute_term_scales,
    select_frequent_terms,
)
from tamis.native.arrays import Bytes, Int32s, UInt64s
from tamis.native.sparse import CSRMatrix

BYTES_PER_TERM = 125
"""A counter's peak memory for each term, which it reaches while it prunes."""
_MIN_INDEX_CAPACITY = 1_000


class _TermBatch(NamedTuple):
    """The terms that one chunk added."""

    data: Bytes
    """Their concatenated UTF-8 bytes."""
    sizes: Int32s
    """Each term's number of bytes."""
    lengths: Bytes
    """Each term's number of tokens."""


class TermCounter:
    """Counts in how many rows each term occurs, holding about `max_terms` terms at most.

    When it is full, it drops at least the rarer half of its terms. A dropped term that comes again
    starts from zero, so counts can be too low (Manku and Motwani 2002, "lossy counting").
    """

    _frequencies: Int32s
    _tallies: UInt64s
    _batches: list[_TermBatch]

    def __init__(self, max_terms: int) -> None:
        self.rows = 0
        """The number of rows so far."""
        self._max_terms = max_terms
        no_terms = strings.from_list([])
        self._reset(no_terms, np.empty(0, np.uint8), np.empty(0, np.int32), np.empty(0, np.uint64))

    def add(self, ngrams: Ngrams, sources: UInt64s) -> None:
        """Count a chunk, given the source id of each of its rows."""
        term_ids, new_entries = self._index.add(ngrams.keys)
        self._batches.append(_to_batch(ngrams.to_strings(new_entries), ngrams.lengths[new_entries]))
        if self._index.size > self._frequencies.size:
            growth = self._index.size * 3 // 2 - self._frequencies.size
            self._frequencies = np.pad(self._frequencies, (0, growth))
            self._tallies = np.pad(self._tallies, (0, growth))
        add_frequencies(term_ids, self._frequencies)
        update_tallies(CSRMatrix(ngrams.offsets, term_ids, ngrams.counts), sources, self._tallies)
        self.rows += ngrams.offsets.size - 1
        if self._index.size > self._max_terms:
            self._reset(*self._pop_frequent_terms(2, self._max_terms // 2))

    def vocabulary(self, settings: FeatureSettings, max_terms: int) -> tuple[Vocabulary, Bytes]:
        """Return the vocabulary and each term's number of tokens. This uses up the counter."""
        terms, lengths, frequencies, tallies = self._pop_frequent_terms(
            settings.min_rows, max_terms
        )
        scales, unknown_scales = compute_term_scales(frequencies, lengths, self.rows, settings)
        lexicon = Lexicon(terms, tallies_to_counts(tallies))
        return Vocabulary(lexicon, scales, unknown_scales), lengths

    def _reset(
        self, terms: strings.Strings, lengths: Bytes, frequencies: Int32s, tallies: UInt64s
    ) -> None:
        self._frequencies = frequencies
        self._tallies = tallies
        self._index = HashIndex(max(terms.size, _MIN_INDEX_CAPACITY))
        self._index.add(hash_strings(terms))
        self._batches = [_to_batch(terms, lengths)]

    def _pop_frequent_terms(
        self, min_rows: int, max_terms: int
    ) -> tuple[strings.Strings, Bytes, Int32s, UInt64s]:
        """Empty the counter, and return its frequent terms as `_reset` takes them."""
        frequencies = self._frequencies[: self._index.size]
        tallies = self._tallies[: self._index.size]
        batches = self._batches
        # Release each array as early as possible, to keep the peak low.
        del self._index, self._batches, self._tallies
        is_kept = select_frequent_terms(frequencies, min_rows, max_terms)
        kept_batches = []
        start = 0
        while batches:
            data, sizes, lengths = batches.pop(0)
            mask = is_kept[start : start + sizes.size]
            kept_batches.append(_TermBatch(data[mask.repeat(sizes)], sizes[mask], lengths[mask]))
            start += sizes.size
        data, sizes, lengths = map(np.concatenate, zip(*kept_batches, strict=True))
        terms = strings.from_bytes(data.tobytes(), sizes)
        return terms, lengths, frequencies[is_kept], tallies[is_kept]


def _to_batch(terms: strings.Strings, lengths: Bytes) -> _TermBatch:
    sizes = np.diff(terms.offsets).astype(np.int32)
    return _TermBatch(terms.data[: terms.offsets[-1]], sizes, lengths)
