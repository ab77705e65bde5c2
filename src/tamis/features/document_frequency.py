"""Count in how many distinct rows each term occurs, up to three.

A model file keeps the text only of terms that reach three, so that it does not reveal single rows.
Each row has a 32-bit *source id*, which its duplicates and augmented copies share.

A term's *tally* is one uint64. It holds the first two source ids that had the term, in 32 bits
each, and becomes all ones when a third arrives.
"""

import numpy as np

from tamis.data.folds import group_duplicates
from tamis.features.counts import Corpus, Counts, combine_fingerprints
from tamis.features.ngrams import hash_strings
from tamis.native.arrays import Bytes, Int32s, Int64s, Out, UInt64s
from tamis.native.kernels import inline, kernel
from tamis.native.sparse import CSRMatrix

MIN_READABLE_ROWS = 3
"""A term from fewer distinct rows is saved only as a hash."""

_ID_BITS = np.uint64(32)
_ID_MASK = np.uint64(2**32 - 1)
_FULL_TALLY = np.uint64(2**64 - 1)


def to_source_ids(fingerprints: UInt64s) -> UInt64s:
    """Reduce fingerprints to ids from 1 to 2**32 - 2. The id 0 marks a row that is not counted."""
    return np.asarray(fingerprints % (_ID_MASK - np.uint64(1)) + np.uint64(1))


def corpus_source_ids(corpus: Corpus) -> UInt64s:
    """Return the source id of each counted row: labelled rows and their copies, then unlabelled."""
    labelled = corpus.sources.repeat(1 + corpus.copies)
    if not corpus.n_unlabelled:
        return to_source_ids(labelled)
    # Unlabelled rows have no fingerprints, and may repeat a labelled row or each other.
    hashes = combine_fingerprints(
        {field: _hash_rows(corpus.fields[field]) for field in corpus.named_fields}
    )
    groups, first_rows = group_duplicates(hashes)
    unlabelled = slice(labelled.size, None)
    fingerprints = np.append(labelled, hashes[unlabelled])
    fingerprints[unlabelled] = fingerprints[first_rows[groups[unlabelled]]]
    return to_source_ids(fingerprints)


def count_sources(rows: CSRMatrix, width: int, sources: UInt64s) -> Bytes:
    """Count each column's distinct sources, up to `MIN_READABLE_ROWS`. `rows` has no gaps."""
    tallies = np.zeros(width, np.uint64)
    update_tallies(rows, sources, tallies)
    return tallies_to_counts(tallies)


def count_sources_from_frequencies(frequencies: Int32s, rows: CSRMatrix, sources: UInt64s) -> Bytes:
    """Compute `count_sources` faster, from each column's number of rows. No source id may be 0.

    Only the rows that share their source are read, and those are usually few.
    """
    assert sources.size == rows.height
    groups, _ = group_duplicates(sources)
    duplicate_rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    counts = frequencies.copy()
    tallies = np.zeros(frequencies.size, np.uint64)
    _subtract_duplicates(rows.offsets, rows.columns, duplicate_rows, sources, tallies, counts)
    return np.asarray(counts.clip(0, MIN_READABLE_ROWS, out=counts), np.uint8)


def update_tallies(rows: CSRMatrix, sources: UInt64s, tallies: UInt64s) -> None:
    """Add each row's source id to the tallies of its columns. A new tally is 0."""
    assert sources.size == rows.height
    _tally_rows(rows.offsets, rows.columns, sources, tallies)


def tallies_to_counts(tallies: UInt64s) -> Bytes:
    """Return the number of sources in each tally, from 0 to 3."""
    counts: Bytes = (tallies > 0).astype(np.uint8)
    counts += tallies > _ID_MASK
    counts += tallies == _FULL_TALLY
    return counts


def _hash_rows(counts: Counts) -> UInt64s:
    """Hash each row's set of terms, as the sum of their keys."""
    cumulative = np.zeros(counts.rows.columns.size + 1, np.uint64)
    np.cumsum(hash_strings(counts.terms)[counts.rows.columns], out=cumulative[1:])
    return np.diff(cumulative[counts.rows.offsets])


@inline
def _add_source(tallies: UInt64s, column: int, source: np.uint64) -> bool:
    """Add a source id to a column's tally, and return whether the tally lacked it.

    Bit masks take the place of branches, which would be unpredictable here.
    """
    tally = tallies[np.uint32(column)]
    has_two = np.uint64(tally > _ID_MASK)
    updated = (tally << _ID_BITS) | source | (_FULL_TALLY * has_two)
    is_new = ((tally & _ID_MASK) != source) & ((tally >> _ID_BITS) != source)
    tallies[np.uint32(column)] = tally ^ ((tally ^ updated) * np.uint64(is_new))
    return bool(is_new)


@kernel
def _tally_rows(offsets: Int64s, columns: Int32s, sources: UInt64s, tallies: Out[UInt64s]) -> None:
    """Add `sources` (rows,) to `tallies` (columns,), for each entry of a CSR matrix."""
    for row in range(sources.size):
        if sources[row]:
            for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                _add_source(tallies, columns[entry], sources[row])


@kernel
def _subtract_duplicates(
    offsets: Int64s,
    columns: Int32s,
    rows: Int64s,
    sources: UInt64s,
    tallies: Out[UInt64s],
    counts: Out[Int32s],
) -> None:
    """Subtract 1 from `counts` (columns,) for each entry of `rows` whose source was seen before."""
    for row in rows:
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            is_new = _add_source(tallies, columns[entry], sources[row])
            counts[columns[entry]] -= not is_new
