"""Find the spans of tokens that many rows share. They are the candidates for boilerplate.

A span is a line, a clause, or a run of overlapping shingles (token n-grams of a fixed size).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tamis.features.hashed_tokens import CLAUSE_END, LINE_END, WORD, HashedTokens
from tamis.native.arrays import Bytes, Int32s, Int64s, Matrix, Out, UInt64s
from tamis.native.kernels import inline, kernel

# The shorter a span, the likelier it is to be an ordinary phrase, and so the larger the share of
# the rows that must have it. A whole line needs no minimum share.
_MIN_SHARE_BY_SHINGLE_SIZE = {12: 0.0, 6: 0.05, 3: 0.25}
_MIN_SHARE_BY_END_FLAGS = {LINE_END: 0.0, LINE_END | CLAUSE_END: 0.01}
# Spans that must be in many rows are looked for in a sample, in which they occur about this often.
_EXPECTED_COUNT_IN_SAMPLE = 40
# `estimate_shared_tokens` looks at one shingle in this many.
_SHINGLE_SAMPLING = 4
_HINT_TABLE_SIZE = 2**19
# A shingle's predecessor, if it is not one particular other shingle.
_NOT_SEEN = -2
_VARIES = -1
# 2**64 divided by the golden ratio.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Spans(NamedTuple):
    """The shared spans of one kind.

    The first four arrays have an item for each occurrence, in text order. The next two have one for
    each distinct span.
    """

    starts: Int64s
    """The occurrence's first token."""
    stops: Int64s
    rows: Int64s
    span_ids: Int32s
    row_counts: Int32s
    """How many rows have the span."""
    reference_rows: Int64s
    """(spans, 3): the first, the middle and the last row that has the span."""
    shingle_size: int
    """The size of the shingles that the spans are runs of, or 0 for lines and clauses."""


def find_shared_spans(tokens: HashedTokens, rows: Int64s, min_rows: int) -> Iterator[Spans]:
    """Yield, kind by kind, the spans that are in at least `min_rows` of `rows`."""
    keys = np.empty(tokens.flags.size, np.int32)
    for size, min_share in _MIN_SHARE_BY_SHINGLE_SIZE.items():
        threshold = max(min_rows, int(min_share * rows.size))
        sample = _sample_rows(rows, threshold)
        is_sampled = sample.size < rows.size
        n_keys = _hash_shingles(*tokens, sample, size, keys)
        frequent = _frequent_keys(keys[:n_keys], 2 * min_rows if is_sampled else threshold)
        if not frequent.size:
            continue
        if is_sampled:
            n_keys = _hash_shingles(*tokens, rows, size, keys)
        occurrences = _locate_shingle_runs(tokens, rows, keys[:n_keys], frequent, size)
        yield _build_spans(*occurrences, threshold, shingle_size=size)

    segments = np.empty((tokens.flags.size, 3), np.int64)
    for end_flags, min_share in _MIN_SHARE_BY_END_FLAGS.items():
        threshold = max(min_rows, int(min_share * rows.size))
        n_keys = _hash_segments(*tokens, rows, end_flags, segments, keys)
        frequent = _frequent_keys(keys[:n_keys], threshold)
        if frequent.size:
            positions, span_ids = _find_keys(keys[:n_keys], frequent)
            starts, stops, span_rows = segments[positions].T
            yield _build_spans(starts, stops, span_rows, span_ids, threshold, shingle_size=0)


def estimate_shared_tokens(tokens: HashedTokens, min_count: int) -> Int64s:
    """Estimate each row's tokens in distinct long shingles that occur `min_count` times."""
    size = max(_MIN_SHARE_BY_SHINGLE_SIZE)
    rows = np.arange(tokens.offsets.size - 1)
    keys = np.empty(tokens.flags.size, np.int32)
    _hash_shingles(*tokens, rows, size, keys)
    # Sample by hash, so that all occurrences of a shingle are in the sample or none is.
    sampled = (keys < 2**31 // _SHINGLE_SAMPLING).nonzero()[0]
    keys = keys[sampled]
    positions, shingle_ids = _find_keys(keys, _frequent_keys(keys, min_count))
    shingle_rows = tokens.offsets.searchsorted(sampled[positions], "right") - 1
    distinct_pairs = np.unique((shingle_rows << 32) | shingle_ids)
    n_shingles = np.bincount(distinct_pairs >> 32, minlength=rows.size)
    return np.where(n_shingles > 0, _SHINGLE_SAMPLING * n_shingles + size, 0)


def _sample_rows(rows: Int64s, threshold: int) -> Int64s:
    if threshold <= _EXPECTED_COUNT_IN_SAMPLE:
        return rows
    return rows[np.random.default_rng(0).random(rows.size) < _EXPECTED_COUNT_IN_SAMPLE / threshold]


def _frequent_keys(keys: Int32s, min_count: int) -> Int32s:
    """Return the keys, other than 0, that occur at least `min_count` times, in ascending order."""
    sorted_keys = np.sort(keys)
    sorted_keys = sorted_keys[sorted_keys.searchsorted(np.int32(1)) :]
    # A run of `min_count` equal keys includes two neighbours at this stride.
    strided = sorted_keys[:: min_count // 2]
    candidates = np.unique(strided[1:][strided[1:] == strided[:-1]])
    counts = sorted_keys.searchsorted(candidates, "right") - sorted_keys.searchsorted(candidates)
    return np.asarray(candidates[counts >= min_count])


def _find_keys(keys: Int32s, frequent: Int32s) -> tuple[Int64s, Int32s]:
    """Return the positions of the keys that are in `frequent`, and their indices there."""
    hints = np.full(_HINT_TABLE_SIZE, -1, np.int32)
    hints[frequent % _HINT_TABLE_SIZE] = np.arange(frequent.size)
    positions = np.empty(keys.size, np.int64)
    ids = np.empty(keys.size, np.int32)
    n_found = _search_keys(keys, frequent, hints, positions, ids)
    return positions[:n_found], ids[:n_found]


def _locate_shingle_runs(
    tokens: HashedTokens, rows: Int64s, keys: Int32s, frequent: Int32s, size: int
) -> tuple[Int64s, Int64s, Int64s, Int32s]:
    """Return the start, stop, row and span id of each run of frequent shingles.

    `keys` has one shingle for each token of `rows`, row after row.
    """
    positions, ids = _find_keys(keys, frequent)
    run_lengths = np.empty_like(ids)
    counts = np.zeros(frequent.size, np.int32)
    predecessors = np.full(frequent.size, _NOT_SEEN, np.int32)
    n_runs = _merge_shingle_runs(positions, ids, counts, predecessors, run_lengths)
    positions = positions[:n_runs]
    # Convert positions among the keys to positions among all tokens.
    row_ends = np.diff(tokens.offsets)[rows].cumsum()
    row_indices = row_ends.searchsorted(positions, "right")
    starts = positions + (tokens.offsets[rows + 1] - row_ends)[row_indices]
    stops = starts + run_lengths[:n_runs] + size - 1
    return starts, stops, rows[row_indices], ids[:n_runs]


def _build_spans(
    starts: Int64s,
    stops: Int64s,
    rows: Int64s,
    span_ids: Int32s,
    min_rows: int,
    *,
    shingle_size: int,
) -> Spans:
    """Count each span's rows, and drop spans that are frequent only through a few rows."""
    n_spans = span_ids.max() + 1
    row_counts, rows_passed = np.zeros((2, n_spans), np.int32)
    references = np.zeros((n_spans, 3), np.int64)
    _count_span_rows(np.ascontiguousarray(rows), span_ids, row_counts, rows_passed, references)
    is_kept = (row_counts >= min_rows)[span_ids]
    occurrences = starts[is_kept], stops[is_kept], rows[is_kept], span_ids[is_kept]
    return Spans(*occurrences, row_counts, references, shingle_size)


@inline
def _to_key(total: np.uint64) -> int:
    """Reduce a 64-bit hash to a key from 1 to 2**31 - 1."""
    return int(max(np.int64((total * _MULTIPLIER) >> np.uint64(33)), np.int64(1)))


@kernel
def _hash_shingles(
    hashes: UInt64s, flags: Bytes, offsets: Int64s, rows: Int64s, size: int, keys: Out[Int32s]
) -> int:
    """Write a key for each token of `rows`, and return how many there are.

    The key is a rolling hash (Karp and Rabin 1987) of the `size` tokens that start there. It is 0
    if the row ends too soon, or if the token ends a clause and so belongs to the words before it.
    """
    leading_factor = np.uint64(1)
    for _ in range(size - 1):
        leading_factor *= _MULTIPLIER
    n_keys = 0
    for row in rows:
        start = offsets[row]
        length = offsets[row + 1] - start
        total = np.uint64(0)
        for i in range(min(size - 1, length)):
            total = total * _MULTIPLIER + hashes[start + i]
            keys[n_keys + length - 1 - i] = 0
        for i in range(length - size + 1):
            first = np.uint64(start + i)
            total = total * _MULTIPLIER + hashes[first + np.uint64(size - 1)]
            keys[np.uint64(n_keys + i)] = _to_key(total) * ((flags[first] & CLAUSE_END) == 0)
            total -= hashes[first] * leading_factor
        n_keys += length
    return n_keys


@kernel
def _hash_segments(
    hashes: UInt64s,
    flags: Bytes,
    offsets: Int64s,
    rows: Int64s,
    end_flags: int,
    segments: Out[Matrix[Int64s]],
    keys: Out[Int32s],
) -> int:
    """Cut `rows` after each token with one of `end_flags`, and return the number of segments.

    `segments` (tokens, 3) receives the start, stop and row of each, and `keys` its hash. A clause
    with no word, such as a part of a number, is left out.
    """
    n_segments = 0
    for row in rows:
        start = offsets[row]
        total = np.uint64(0)
        flags_seen = 0
        for token in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total = total * _MULTIPLIER + hashes[token]
            flags_seen |= flags[token]
            if flags[token] & end_flags:
                stop = np.int64(token) + 1
                segments[n_segments, 0] = start
                segments[n_segments, 1] = stop
                segments[n_segments, 2] = row
                keys[n_segments] = _to_key(total)
                is_kept = (flags_seen & WORD) != 0 or end_flags == LINE_END
                n_segments += is_kept
                start = stop
                total = np.uint64(0)
                flags_seen = 0
    return n_segments


@kernel
def _search_keys(
    keys: Int32s, frequent: Int32s, hints: Int32s, positions: Out[Int64s], ids: Out[Int32s]
) -> int:
    """Write the position and index of each key that is in the sorted `frequent`. Return how many.

    `hints` maps a key's low bits to the index of a frequent key that has them, or to -1. Only a
    wrong hint needs a binary search.
    """
    n_found = 0
    for position in range(keys.size):
        key = keys[position]
        hint = hints[np.uint32(key & (_HINT_TABLE_SIZE - 1))]
        if hint >= 0:
            low, size = (np.int64(hint), 1) if frequent[hint] == key else (0, frequent.size)
            while size > 1:
                half = size // 2
                low += half * (frequent[low + half] <= key)
                size -= half
            positions[n_found] = position
            ids[n_found] = low
            n_found += frequent[low] == key
    return n_found


@kernel
def _merge_shingle_runs(
    positions: Out[Int64s],
    ids: Out[Int32s],
    counts: Out[Int32s],
    predecessors: Out[Int32s],
    run_lengths: Out[Int32s],
) -> int:
    """Merge shingles that only ever occur one after the other, so that a footer is one span.

    Each run's first shingle is moved to the front of `positions` and `ids`, and `run_lengths`
    receives its number of shingles. `counts` and `predecessors` (distinct shingles,) are scratch
    space. Returns the number of runs.
    """
    for i in range(positions.size):
        shingle = ids[i]
        previous = ids[i - 1] if i and positions[i - 1] == positions[i] - 1 else _VARIES
        is_consistent = predecessors[shingle] in (_NOT_SEEN, previous)
        predecessors[shingle] = previous if is_consistent else _VARIES
        counts[shingle] += 1
    n_runs = 0
    for i in range(positions.size):
        shingle = ids[i]
        if predecessors[shingle] >= 0 and counts[predecessors[shingle]] == counts[shingle]:
            run_lengths[n_runs - 1] += 1
        else:
            positions[n_runs] = positions[i]
            ids[n_runs] = shingle
            run_lengths[n_runs] = 1
            n_runs += 1
    return n_runs


@kernel
def _count_span_rows(
    rows: Int64s,
    span_ids: Int32s,
    row_counts: Out[Int32s],
    rows_passed: Out[Int32s],
    reference_rows: Out[Matrix[Int64s]],
) -> None:
    """Fill the `row_counts` (spans,) and `reference_rows` (spans, 3) of `Spans`.

    The first pass counts the rows, and the second walks up to the middle one.
    """
    for i in range(rows.size):
        span = span_ids[i]
        if not row_counts[span]:
            reference_rows[span, 0] = reference_rows[span, 1] = rows[i]
        if not row_counts[span] or reference_rows[span, 2] != rows[i]:
            row_counts[span] += 1
            reference_rows[span, 2] = rows[i]
    for i in range(rows.size):
        span = span_ids[i]
        if reference_rows[span, 1] != rows[i] and rows_passed[span] < row_counts[span] // 2:
            rows_passed[span] += 1
            reference_rows[span, 1] = rows[i]
