"""Count the distinct n-grams of each row of tokens. An n-gram is a span of the token buffer."""

from typing import NamedTuple

import numpy as np

from tamis.features.strings import Strings, copy_spans
from tamis.features.tokens import Tokens
from tamis.native.arrays import Array, Bytes, Float32s, Int32s, Int64s, Out, UInt64s
from tamis.native.kernels import inline, kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)
_OTHER_ODD = np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)
_LOW_BYTES = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)


class Ngrams(NamedTuple):
    """Row i holds the entries `offsets[i]:offsets[i + 1]`, one for each distinct n-gram."""

    units: Strings
    offsets: Int64s
    keys: UInt64s
    counts: Float32s
    firsts: Int32s
    """The unit at which the n-gram first starts."""
    lengths: Bytes
    """Its number of units."""

    def fingerprints(self) -> UInt64s:
        """A hash of each row's set of n-grams; 0 for none."""
        sums = np.zeros(self.offsets.size - 1, np.uint64)
        _sum_keys(self.offsets, self.keys, sums)
        return sums

    def to_strings(self, entries: Array) -> Strings:
        firsts, bounds = self.firsts[entries], self.units.offsets
        return copy_spans(self.units.data, bounds[firsts], bounds[firsts + self.lengths[entries]])


def count_ngrams(tokens: Tokens, shortest: int, longest: int) -> Ngrams:
    most = (tokens.units.size + tokens.starts.size) * (longest - shortest + 1)
    offsets = np.empty(tokens.starts.size + 1, np.int64)
    keys, counts = np.empty(most, np.uint64), np.empty(most, np.float32)
    firsts, lengths = np.empty(most, np.int32), np.empty(most, np.uint8)
    # Each row clears and uses only as much of this table as it needs.
    longest_row = (tokens.stops - tokens.starts).max() if most > 1_000 else most
    seen = np.empty(16 * (longest_row * (longest - shortest + 1) + 1), np.int32)
    end = _count(
        *tokens.units, *tokens[1:], shortest, longest, seen, offsets, keys, counts, firsts, lengths
    )
    return Ngrams(tokens.units, offsets, keys[:end], counts[:end], firsts[:end], lengths[:end])


def hash_strings(terms: Strings) -> UInt64s:
    """The keys that `count_ngrams` gives to these strings."""
    keys = np.empty(terms.size, np.uint64)
    _hash_each(*terms, keys)
    return keys


@inline
def _read(data: Bytes, at: int, size: int) -> np.uint64:
    """Up to eight bytes from `at` as one number. The compiler makes this a single load."""
    word = np.uint64(0)
    for i in range(8):
        word |= np.uint64(data[np.uint64(at) + np.uint64(i)]) << np.uint64(8 * i)
    return np.uint64(word & _LOW_BYTES[np.uint64(min(max(size, 0), 8))])


@inline
def _hash(data: Bytes, start: int, stop: int) -> np.uint64:
    """A 64-bit key for `data[start:stop]`. It is part of the model format."""
    key = np.uint64(stop - start) * _OTHER_ODD
    while True:
        key = (key ^ _read(data, start, stop - start)) * _ODD
        key = ((key ^ key >> _HALF) * _ODD + _read(data, start + 8, stop - start - 8)) * _OTHER_ODD
        key = (key ^ key >> _HALF) * _ODD
        start += 16
        if start >= stop:
            return key ^ key >> _HALF


@kernel
def _hash_each(data: Bytes, offsets: Int64s, keys: Out[UInt64s]) -> None:
    for i in range(keys.size):
        keys[i] = _hash(data, offsets[i], offsets[i + 1])


@kernel
def _sum_keys(offsets: Int64s, keys: UInt64s, sums: Out[UInt64s]) -> None:
    for row in range(sums.size):
        total = np.uint64(0)
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total += keys[at]
        sums[row] = total


@kernel
def _count(
    data: Bytes,
    bounds: Int64s,
    starts: Int64s,
    stops: Int64s,
    shortest: int,
    longest: int,
    seen: Out[Int32s],
    offsets: Out[Int64s],
    keys: Out[UInt64s],
    counts: Out[Float32s],
    firsts: Out[Int32s],
    lengths: Out[Bytes],
) -> int:
    """Fill the arrays of `Ngrams`, and return the number of entries."""
    end = 0
    for row in range(starts.size):
        offsets[row] = end
        size = 16
        while size < 8 * (stops[row] - starts[row]) * (longest - shortest + 1):
            size *= 2
        for slot in range(size):
            seen[slot] = -1
        mask = np.uint64(size - 1)
        for length in range(shortest, longest + 1):
            for first in range(starts[row], stops[row] - length + 1):
                key = _hash(data, bounds[np.uint64(first)], bounds[np.uint64(first + length)])
                place = key & mask
                while seen[place] >= 0 and keys[np.uint32(seen[place])] != key:
                    place = (place + np.uint64(1)) & mask
                if seen[place] >= 0:
                    counts[np.uint32(seen[place])] += np.float32(1)
                    continue
                seen[place] = end
                at = np.uint64(end)
                keys[at], counts[at], firsts[at], lengths[at] = key, 1, first, length
                end += 1
    offsets[starts.size] = end
    return end
