"""Hash and count the n-grams of each row of tokens. An n-gram is a span of the token buffer."""

from typing import NamedTuple

import numpy as np

from tamis.features.strings import Strings, copy_spans
from tamis.features.tokens import Tokens
from tamis.native.arrays import Array, Bytes, Float32s, Int32s, Int64s, Out, UInt64s
from tamis.native.kernels import inline, kernel

# Odd multipliers for hashing. The first is 2**64 divided by the golden ratio.
_MULTIPLIER_1 = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIER_2 = np.uint64(0xD6E8FEB86659FD93)
_SHIFT = np.uint64(32)
_LOW_BYTE_MASKS = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)
# A row's hash table has at least this many slots for each n-gram, rounded up to a power of two.
_SLOTS_PER_NGRAM = 8
_MIN_SLOTS = 2 * _SLOTS_PER_NGRAM
# For so few n-grams, finding the longest row takes longer than allocating too large a table.
_MAX_SMALL_INPUT = 1_000


class Ngrams(NamedTuple):
    """Row i holds the entries `offsets[i]:offsets[i + 1]`, one for each distinct n-gram."""

    units: Strings
    """The tokens or characters that the n-grams are made of."""
    offsets: Int64s
    keys: UInt64s
    """Each entry's 64-bit hash."""
    counts: Float32s
    first_units: Int32s
    """The unit at which the entry's first occurrence starts."""
    lengths: Bytes
    """Each entry's number of units."""

    def fingerprints(self) -> UInt64s:
        """Hash each row's set of n-grams. An empty row gives 0."""
        sums = np.zeros(self.offsets.size - 1, np.uint64)
        _sum_keys(self.offsets, self.keys, sums)
        return sums

    def to_strings(self, entries: Array) -> Strings:
        """Return the text of the n-grams at the indices `entries`."""
        data, unit_offsets = self.units
        first_units = self.first_units[entries]
        stop_units = first_units + self.lengths[entries]
        return copy_spans(data, unit_offsets[first_units], unit_offsets[stop_units])


def count_ngrams(tokens: Tokens, min_n: int, max_n: int) -> Ngrams:
    """Count each row's distinct n-grams of `min_n` to `max_n` units."""
    units, starts, stops = tokens
    n_lengths = max_n - min_n + 1
    capacity = (units.size + starts.size) * n_lengths
    offsets = np.empty(starts.size + 1, np.int64)
    keys = np.empty(capacity, np.uint64)
    counts = np.empty(capacity, np.float32)
    first_units = np.empty(capacity, np.int32)
    lengths = np.empty(capacity, np.uint8)
    # Each row clears and uses only as much of this table as it needs.
    max_row_length = (stops - starts).max() if capacity > _MAX_SMALL_INPUT else capacity
    slots = np.empty(2 * _SLOTS_PER_NGRAM * (max_row_length * n_lengths + 1), np.int32)
    size = _count_ngrams(
        *units, starts, stops, min_n, max_n, slots, offsets, keys, counts, first_units, lengths
    )
    return Ngrams(units, offsets, keys[:size], counts[:size], first_units[:size], lengths[:size])


def hash_strings(terms: Strings) -> UInt64s:
    """Return the keys that `count_ngrams` gives to these strings."""
    keys = np.empty(terms.size, np.uint64)
    _hash_strings(*terms, keys)
    return keys


@inline
def _read_word(data: Bytes, start: int, size: int) -> np.uint64:
    """Read up to eight bytes as a little-endian integer. The compiler makes this a single load."""
    word = np.uint64(0)
    for i in range(8):
        word |= np.uint64(data[np.uint64(start) + np.uint64(i)]) << np.uint64(8 * i)
    return np.uint64(word & _LOW_BYTE_MASKS[np.uint64(min(max(size, 0), 8))])


@inline
def _hash(data: Bytes, start: int, stop: int) -> np.uint64:
    """Hash `data[start:stop]` to 64 bits by multiply and xorshift, sixteen bytes at a time.

    This function is part of the model format: saved models depend on its exact results.
    """
    key = np.uint64(stop - start) * _MULTIPLIER_2
    while True:
        low = _read_word(data, start, stop - start)
        high = _read_word(data, start + 8, stop - start - 8)
        key = (key ^ low) * _MULTIPLIER_1
        key = ((key ^ (key >> _SHIFT)) * _MULTIPLIER_1 + high) * _MULTIPLIER_2
        key = (key ^ (key >> _SHIFT)) * _MULTIPLIER_1
        start += 16
        if start >= stop:
            return key ^ (key >> _SHIFT)


@kernel
def _hash_strings(data: Bytes, offsets: Int64s, keys: Out[UInt64s]) -> None:
    """keys[i] = the hash of string i."""
    for i in range(keys.size):
        keys[i] = _hash(data, offsets[i], offsets[i + 1])


@kernel
def _sum_keys(offsets: Int64s, keys: UInt64s, sums: Out[UInt64s]) -> None:
    """sums[i] = the sum of row i's keys, modulo 2**64."""
    for row in range(sums.size):
        total = np.uint64(0)
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total += keys[entry]
        sums[row] = total


@kernel
def _count_ngrams(
    data: Bytes,
    unit_offsets: Int64s,
    starts: Int64s,
    stops: Int64s,
    min_n: int,
    max_n: int,
    slots: Out[Int32s],
    offsets: Out[Int64s],
    keys: Out[UInt64s],
    counts: Out[Float32s],
    first_units: Out[Int32s],
    lengths: Out[Bytes],
) -> int:
    """Fill the arrays of `Ngrams` from those of `Tokens`, and return the number of entries.

    `slots` is scratch space for a hash table, with linear probing, from a key to its entry.
    """
    n_entries = 0
    for row in range(starts.size):
        offsets[row] = n_entries
        n_slots = _MIN_SLOTS
        while n_slots < _SLOTS_PER_NGRAM * (stops[row] - starts[row]) * (max_n - min_n + 1):
            n_slots *= 2
        for i in range(n_slots):
            slots[i] = -1
        mask = np.uint64(n_slots - 1)
        for n in range(min_n, max_n + 1):
            for unit in range(starts[row], stops[row] - n + 1):
                key = _hash(data, unit_offsets[np.uint64(unit)], unit_offsets[np.uint64(unit + n)])
                slot = key & mask
                while slots[slot] >= 0 and keys[np.uint32(slots[slot])] != key:
                    slot = (slot + np.uint64(1)) & mask
                if slots[slot] >= 0:
                    counts[np.uint32(slots[slot])] += np.float32(1)
                    continue
                slots[slot] = n_entries
                entry = np.uint64(n_entries)
                keys[entry] = key
                counts[entry] = 1
                first_units[entry] = unit
                lengths[entry] = n
                n_entries += 1
    offsets[starts.size] = n_entries
    return n_entries
