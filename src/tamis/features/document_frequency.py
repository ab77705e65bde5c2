"""In how many distinct rows each term occurs, up to three. Copies of a row are one source."""

import numpy as np

from tamis.data.folds import group_duplicates
from tamis.features.counts import Corpus, Counts, combine_fingerprints
from tamis.features.ngrams import hash_strings
from tamis.native.arrays import Bytes, Int32s, Int64s, Out, UInt64s
from tamis.native.kernels import inline, kernel
from tamis.native.sparse import CSRMatrix

MIN_READABLE_ROWS = 3
"""A term from fewer distinct rows is saved only as a hash."""

# A term's mark holds its first two sources, in 32 bits each, and is all ones after a third.
_HALF, _LOW_HALF, _ENOUGH = np.uint64(32), np.uint64(2**32 - 1), np.uint64(2**64 - 1)


def to_source_ids(fingerprints: UInt64s) -> UInt64s:
    """A number for each row that fits half a mark. None is 0, which is for rows not to count."""
    return np.asarray(fingerprints % (_LOW_HALF - np.uint64(1)) + np.uint64(1))


def corpus_source_ids(corpus: Corpus) -> UInt64s:
    """The source of each counted row: the labelled ones with their copies, then the unlabelled."""
    labelled = corpus.sources.repeat(1 + corpus.copies)
    if not corpus.n_unlabelled:
        return to_source_ids(labelled)
    # Unlabelled rows have no fingerprints, and may repeat a labelled row or each other.
    own = combine_fingerprints({f: _row_hashes(corpus.fields[f]) for f in corpus.named_fields})
    groups, firsts = group_duplicates(own)
    every = np.append(labelled, own[labelled.size :])
    every[labelled.size :] = every[firsts[groups[labelled.size :]]]
    return to_source_ids(every)


def count_sources(rows: CSRMatrix, width: int, sources: UInt64s) -> Bytes:
    """For each column, how many sources have it, up to `FEWEST_ROWS`. `rows` has no gaps."""
    marks = np.zeros(width, np.uint64)
    add_sources(rows, sources, marks)
    return counts_in(marks)


def count_sources_from_frequencies(frequencies: Int32s, rows: CSRMatrix, sources: UInt64s) -> Bytes:
    """What `count_sources` gives if no source is 0, from the number of rows with each column.

    It reads only the rows that share their source, which are usually few.
    """
    assert sources.size == rows.height
    groups, _ = group_duplicates(sources)
    shared = np.flatnonzero(np.bincount(groups)[groups] > 1)
    counts, marks = frequencies.copy(), np.zeros(frequencies.size, np.uint64)
    _subtract_copies(rows.offsets, rows.columns, shared, sources, marks, counts)
    return np.asarray(counts.clip(0, MIN_READABLE_ROWS, out=counts), np.uint8)


def add_sources(rows: CSRMatrix, sources: UInt64s, marks: UInt64s) -> None:
    """Add each row's source to the marks of its columns, which start as zeros."""
    assert sources.size == rows.height
    _mark(rows.offsets, rows.columns, sources, marks)


def counts_in(marks: UInt64s) -> Bytes:
    return np.asarray((marks > 0).astype(np.uint8) + (marks > _LOW_HALF) + (marks == _ENOUGH))


def _row_hashes(counts: Counts) -> UInt64s:
    sums = np.zeros(counts.rows.columns.size + 1, np.uint64)
    np.cumsum(hash_strings(counts.terms)[counts.rows.columns], out=sums[1:])
    return np.diff(sums[counts.rows.offsets])


@inline
def _add_source(marks: UInt64s, column: int, source: np.uint64) -> bool:
    """Whether the column's mark lacked it. Masks take the place of unpredictable branches."""
    mark = marks[np.uint32(column)]
    added = mark << _HALF | source | _ENOUGH * np.uint64(mark > _LOW_HALF)
    is_new = (mark & _LOW_HALF != source) & (mark >> _HALF != source)
    marks[np.uint32(column)] = mark ^ (mark ^ added) * np.uint64(is_new)
    return bool(is_new)


@kernel
def _mark(offsets: Int64s, columns: Int32s, sources: UInt64s, marks: Out[UInt64s]) -> None:
    for row in range(sources.size):
        if sources[row]:
            for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                _add_source(marks, columns[at], sources[row])


@kernel
def _subtract_copies(
    offsets: Int64s,
    columns: Int32s,
    rows: Int64s,
    sources: UInt64s,
    marks: Out[UInt64s],
    counts: Out[Int32s],
) -> None:
    for row in rows:
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            counts[columns[at]] -= not _add_source(marks, columns[at], sources[row])
