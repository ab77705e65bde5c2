"""Find the lines, clauses and shingles (runs of a fixed number of tokens) that many rows share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tamis.features.hashed_tokens import LINE_END, STOP, WORD, Words
from tamis.native.arrays import Bytes, Int32s, Int64s, Matrix, Out, UInt64s
from tamis.native.kernels import inline, kernel

# The shorter a span, the likelier it is to be an ordinary phrase, and the larger the share of the
# rows that must have it. A whole line needs no share.
_SHARE_BY_SHINGLE_SIZE = {12: 0.0, 6: 0.05, 3: 0.25}
_SHARE_BY_ENDING = {LINE_END: 0.0, LINE_END | STOP: 0.01}
# Spans that must be in many rows are looked for in a sample, in which they occur about this often.
_EXPECTED_IN_SAMPLE = 40
_SHINGLES_A_SAMPLED_ONE = 4
_GUESSES = 2**19
_UNSEEN, _VARIOUS = -2, -1
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Spans(NamedTuple):
    """The occurrences of spans of one kind, in the order of the texts, and facts of each span."""

    starts: Int64s
    stops: Int64s
    rows: Int64s
    numbers: Int32s
    """Which span each occurrence is of."""
    sharing: Int32s
    """For each span, how many rows have it."""
    typical: Int64s
    """(spans, 3): the first, the middle and the last of those rows."""
    shingle: int
    """The size of the shingles of which they are runs, or 0 for lines and clauses."""


def shared_spans(words: Words, rows: Int64s, many: int) -> Iterator[Spans]:
    """The spans that `many` of these `rows` have, or more."""
    keys = np.empty(words.flags.size, np.int32)
    for size, share in _SHARE_BY_SHINGLE_SIZE.items():
        least = max(many, int(share * rows.size))
        sample = _sample(rows, least)
        count = _hash_shingles(*words, sample, size, keys)
        common = _frequent(keys[:count], least if sample.size == rows.size else many * 2)
        if common.size:
            if sample.size < rows.size:
                count = _hash_shingles(*words, rows, size, keys)
            places, numbers = _find(keys[:count], common)
            lengths, before = np.empty_like(numbers), np.full(common.size, _UNSEEN, np.int32)
            count = _join_runs(places, numbers, np.zeros_like(before), before, lengths)
            places, numbers, lengths = places[:count], numbers[:count], lengths[:count] + size - 1
            # Keys are packed row after row, with one for each token.
            reached = np.diff(words.offsets)[rows].cumsum()
            owners = reached.searchsorted(places, "right")
            starts = places + (words.offsets[rows + 1] - reached)[owners]
            yield _spans(starts, starts + lengths, rows[owners], numbers, least, shingle=size)
    bounds = np.empty((words.flags.size, 3), np.int64)
    for ending, share in _SHARE_BY_ENDING.items():
        least = max(many, int(share * rows.size))
        count = _hash_segments(*words, rows, ending, bounds, keys)
        if (common := _frequent(keys[:count], least)).size:
            places, numbers = _find(keys[:count], common)
            starts, stops, owners = bounds[places].T
            yield _spans(starts, stops, owners, numbers, least, shingle=0)


def shared_tokens(words: Words, many: int) -> Int64s:
    """For each row, an estimate of its tokens in distinct long shingles that come `many` times."""
    size, rows = max(_SHARE_BY_SHINGLE_SIZE), np.arange(words.offsets.size - 1)
    keys = np.empty(words.flags.size, np.int32)
    _hash_shingles(*words, rows, size, keys)
    # Equal shingles are sampled together, since their hash decides.
    places = (keys < 2**31 // _SHINGLES_A_SAMPLED_ONE).nonzero()[0]
    keys = keys[places]
    found, numbers = _find(keys, _frequent(keys, many))
    owners = words.offsets.searchsorted(places[found], "right") - 1
    shingles = np.bincount(np.unique(owners << 32 | numbers) >> 32, minlength=rows.size)
    return np.where(shingles > 0, _SHINGLES_A_SAMPLED_ONE * shingles + size, 0)


def _sample(rows: Int64s, least: int) -> Int64s:
    if least <= _EXPECTED_IN_SAMPLE:
        return rows
    return rows[np.random.default_rng(0).random(rows.size) < _EXPECTED_IN_SAMPLE / least]


def _frequent(keys: Int32s, least: int) -> Int32s:
    """The keys, other than 0, that occur `least` times or more, in rising order."""
    ordered = np.sort(keys)
    ordered = ordered[ordered.searchsorted(np.int32(1)) :]
    # A run of `least` equal keys covers two neighbours among these.
    spaced = ordered[:: least // 2]
    common = np.unique(spaced[1:][spaced[1:] == spaced[:-1]])
    counts = ordered.searchsorted(common, "right") - ordered.searchsorted(common)
    return np.asarray(common[counts >= least])


def _find(keys: Int32s, common: Int32s) -> tuple[Int64s, Int32s]:
    """The places of the keys that are `common`, and their numbers there."""
    guesses = np.full(_GUESSES, -1, np.int32)
    guesses[common % _GUESSES] = np.arange(common.size)
    places, numbers = np.empty(keys.size, np.int64), np.empty(keys.size, np.int32)
    count = _look_up(keys, common, guesses, places, numbers)
    return places[:count], numbers[:count]


def _spans(
    starts: Int64s, stops: Int64s, rows: Int64s, numbers: Int32s, least: int, *, shingle: int
) -> Spans:
    """Without the spans that are frequent only because a few rows repeat them."""
    sharing, passed = np.zeros((2, numbers.max() + 1), np.int32)
    typical = np.zeros((sharing.size, 3), np.int64)
    _find_typical(np.ascontiguousarray(rows), numbers, sharing, passed, typical)
    kept = (sharing >= least)[numbers]
    return Spans(starts[kept], stops[kept], rows[kept], numbers[kept], sharing, typical, shingle)


@inline
def _key(total: np.uint64) -> int:
    """A hash from 1 to 2**31 - 1."""
    return int(max(np.int64(total * _ODD >> np.uint64(33)), np.int64(1)))


@kernel
def _hash_shingles(
    hashes: UInt64s, flags: Bytes, offsets: Int64s, rows: Int64s, size: int, keys: Out[Int32s]
) -> int:
    """For each token, a rolling hash (Karp and Rabin 1987) of the `size` that start there, or 0.

    No shingle starts at a full stop or the like, which belongs to the words before it.
    """
    power, count = np.uint64(1), 0
    for _ in range(size - 1):
        power *= _ODD
    for row in rows:
        total, start, length = np.uint64(0), offsets[row], offsets[row + 1] - offsets[row]
        for at in range(min(size - 1, length)):
            total = total * _ODD + hashes[start + at]
            keys[count + length - 1 - at] = 0
        for at in range(length - size + 1):
            first = np.uint64(start + at)
            total = total * _ODD + hashes[first + np.uint64(size - 1)]
            keys[np.uint64(count + at)] = _key(total) * (flags[first] & STOP == 0)
            total -= hashes[first] * power
        count += length
    return count


@kernel
def _hash_segments(
    hashes: UInt64s,
    flags: Bytes,
    offsets: Int64s,
    rows: Int64s,
    ending: int,
    bounds: Out[Matrix[Int64s]],
    keys: Out[Int32s],
) -> int:
    """Cut the rows after each token with a flag in `ending`. Returns the number of segments.

    `bounds` gets the start, stop and row of each. A clause with no word, such as a part of a
    number, is left out.
    """
    count = 0
    for row in rows:
        total, start, seen = np.uint64(0), offsets[row], 0
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total = total * _ODD + hashes[at]
            seen |= flags[at]
            if flags[at] & ending:
                stop = np.int64(at) + 1
                bounds[count, 0], bounds[count, 1], bounds[count, 2] = start, stop, row
                keys[count] = _key(total)
                count += seen & WORD != 0 or ending == LINE_END
                total, start, seen = np.uint64(0), stop, 0
    return count


@kernel
def _look_up(
    keys: Int32s, common: Int32s, guesses: Int32s, places: Out[Int64s], numbers: Out[Int32s]
) -> int:
    """Find the keys that are in the sorted `common`. `guesses` has a number by its low bits."""
    count = 0
    for at in range(keys.size):
        guess = guesses[np.uint32(keys[at] & (_GUESSES - 1))]
        if guess >= 0:
            low, size = (np.int64(guess), 1) if common[guess] == keys[at] else (0, common.size)
            while size > 1:
                low += size // 2 * (common[low + size // 2] <= keys[at])
                size -= size // 2
            places[count], numbers[count] = at, low
            count += common[low] == keys[at]
    return count


@kernel
def _join_runs(
    places: Out[Int64s],
    numbers: Out[Int32s],
    counts: Out[Int32s],
    before: Out[Int32s],
    lengths: Out[Int32s],
) -> int:
    """Join shingles that only ever occur one after the other, so that a footer is one span.

    Each run's first shingle is moved to the front, and `lengths` gets its number of shingles.
    Returns the number of runs.
    """
    for at in range(places.size):
        number = numbers[at]
        previous = numbers[at - 1] if at and places[at - 1] == places[at] - 1 else _VARIOUS
        before[number] = previous if before[number] in (_UNSEEN, previous) else _VARIOUS
        counts[number] += 1
    runs = 0
    for at in range(places.size):
        number = numbers[at]
        if before[number] >= 0 and counts[before[number]] == counts[number]:
            lengths[runs - 1] += 1
        else:
            places[runs], numbers[runs], lengths[runs] = places[at], number, 1
            runs += 1
    return runs


@kernel
def _find_typical(
    rows: Int64s,
    numbers: Int32s,
    sharing: Out[Int32s],
    passed: Out[Int32s],
    typical: Out[Matrix[Int64s]],
) -> None:
    for at in range(rows.size):
        span = numbers[at]
        if not sharing[span]:
            typical[span, 0] = typical[span, 1] = rows[at]
        if not sharing[span] or typical[span, 2] != rows[at]:
            sharing[span] += 1
            typical[span, 2] = rows[at]
    for at in range(rows.size):
        span = numbers[at]
        if typical[span, 1] != rows[at] and passed[span] < sharing[span] // 2:
            passed[span] += 1
            typical[span, 1] = rows[at]
