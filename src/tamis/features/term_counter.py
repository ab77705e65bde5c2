"""In how many rows each term occurs, counted over a stream in bounded memory."""

import numpy as np

from tamis.features import strings
from tamis.features.document_frequency import add_sources, counts_in
from tamis.features.hash_index import HashIndex
from tamis.features.ngrams import Ngrams, hash_strings
from tamis.features.settings import FeatureSettings
from tamis.features.vocabulary import Lexicon, Vocabulary, common_terms, count_into, term_scales
from tamis.native.arrays import Array, Bytes, UInt64s
from tamis.native.sparse import CSRMatrix

BYTES_PER_TERM = 125
"""What a tally takes at its fullest, which is while it drops terms."""


class TermCounter:
    """When it is full, the rarer half of its terms goes. One that comes again starts from nothing,
    so counts can be too low by what was dropped (Manku and Motwani 2002, "lossy counting")."""

    _counts: Array
    _marks: UInt64s
    _parts: list[tuple[Array, Array, Array]]

    def __init__(self, most: int) -> None:
        self._most, self.rows = most, 0
        nothing = (np.empty(0, kind) for kind in (np.uint8, np.int32, np.uint64))
        self._start(strings.from_list([]), *nothing)

    def add(self, ngrams: Ngrams, sources: UInt64s) -> None:
        numbers, new = self._index.add(ngrams.keys)
        terms = ngrams.to_strings(new)
        sizes = np.diff(terms.offsets).astype(np.int32)
        self._parts.append((terms.data[: terms.offsets[-1]], sizes, ngrams.lengths[new]))
        if self._index.size > self._counts.size:
            more = 0, self._index.size * 3 // 2 - self._counts.size
            self._counts, self._marks = np.pad(self._counts, more), np.pad(self._marks, more)
        count_into(numbers, self._counts)
        add_sources(CSRMatrix(ngrams.offsets, numbers, ngrams.counts), sources, self._marks)
        self.rows += ngrams.offsets.size - 1
        if self._index.size > self._most:
            self._start(*self._kept(2, self._most // 2))

    def vocabulary(self, settings: FeatureSettings, most: int) -> tuple[Vocabulary, Bytes]:
        """With each term's number of tokens. The tally is used up."""
        terms, lengths, counts, marks = self._kept(settings.min_rows, most)
        scales = term_scales(counts, lengths, self.rows, settings)
        return Vocabulary(Lexicon(terms, counts_in(marks)), *scales), lengths

    def _start(self, terms: strings.Strings, lengths: Array, counts: Array, marks: Array) -> None:
        self._index, self._counts, self._marks = HashIndex(max(terms.size, 1_000)), counts, marks
        self._index.add(hash_strings(terms))
        self._parts = [
            (terms.data[: terms.offsets[-1]], np.diff(terms.offsets).astype(np.int32), lengths)
        ]

    def _kept(self, least: int, most: int) -> tuple[strings.Strings, Array, Array, Array]:
        counts, parts = self._counts[: self._index.size], self._parts
        marks = self._marks[: counts.size]
        del self._index, self._parts, self._marks
        kept, start, some = common_terms(counts, least, most), 0, []
        while parts:
            text, sizes, lengths = parts.pop(0)
            own, start = kept[start : start + sizes.size], start + sizes.size
            some.append((text[own.repeat(sizes)], sizes[own], lengths[own]))
        text, sizes, lengths = map(np.concatenate, zip(*some, strict=True))
        return strings.from_bytes(text.tobytes(), sizes), lengths, counts[kept], marks[kept]
