"""A hash table that numbers 64-bit keys in the order in which they first come."""

import numpy as np

from tamis.native.arrays import Int32s, Int64s, Out, UInt64s
from tamis.native.kernels import inline, kernel
from tamis.native.simd import prefetch

# A slot packs a key's high bits with its number plus one, so that a look-up reads one cache line.
# The low bits choose the slot. Two keys are confused about once in 2**36 probes.
_NUMBER = np.uint64((1 << 28) - 1)
_ONE = np.uint64(1)
_LOW_HALF, _BOTH_HALVES = np.uint64(2**32 - 1), np.uint64(2**32 + 1)
_AHEAD = 16
_FIRST_ROOM, _SMALL = 12_000, 800_000


class HashIndex:
    def __init__(self, expected: int = _FIRST_ROOM, *, short: bool = False) -> None:
        """If `short`, only the low 32 bits of a key count."""
        self.size, self._short = 0, short
        self._keys = np.empty(0, np.uint64)
        self._grow(expected)

    def add(self, keys: UInt64s) -> tuple[Int32s, Int64s]:
        """Each key's number, and the positions in `keys` of those that were new."""
        numbers, new = np.empty(keys.size, np.int32), np.empty(keys.size, np.int64)
        before, done = self.size, 0
        while True:
            unused = new[self.size - before :]
            tables = self._slots, self._keys, numbers, unused
            done, self.size = _add(keys, self._short, done, self.size, *tables)
            if done == keys.size:
                return numbers, new[: self.size - before]
            self._grow(3 * self.size + 1 if self.size < _SMALL // 4 else 3 * self.size // 2)

    def _grow(self, room: int) -> None:
        """Small tables stay under half full, which keeps probes short; large ones, four fifths."""
        known, fill = self._keys[: self.size], 0.4 if room <= _SMALL else 0.8
        self._slots = np.zeros(1 << int(room / fill).bit_length(), np.uint64)
        self._keys = np.empty(max(int(self._slots.size * fill), room), np.uint64)
        self.size = 0
        for start in range(0, known.size, _FIRST_ROOM):
            self.add(known[start : start + _FIRST_ROOM])

    def find(self, keys: UInt64s) -> Int32s:
        """Each key's number, or -1."""
        numbers = np.empty(keys.size, np.int32)
        _find(keys, self._short, self._slots, numbers)
        return numbers


@inline
def _key(keys: UInt64s, i: int, short: bool) -> np.uint64:
    """A short key is repeated in the high bits, which are those that a slot compares."""
    return np.uint64((keys[i] & _LOW_HALF) * _BOTH_HALVES if short else keys[i])


@inline
def _place(keys: UInt64s, i: int, short: bool, slots: UInt64s) -> np.uint64:
    """The slot that holds key `i`, or the empty one in which it belongs."""
    key, mask = _key(keys, i, short), np.uint64(slots.size - 1)
    prefetch(slots, keys[min(i + _AHEAD, keys.size - 1)] & mask)
    place = key & mask
    while (slots[place] != 0) & (slots[place] ^ key > _NUMBER):
        place = (place + _ONE) & mask
    return np.uint64(place)


@kernel
def _find(keys: UInt64s, short: bool, slots: UInt64s, numbers: Out[Int32s]) -> None:
    for i in range(keys.size):
        numbers[i] = np.int64(slots[_place(keys, i, short, slots)] & _NUMBER) - 1


@kernel
def _add(
    keys: UInt64s,
    short: bool,
    start: int,
    size: int,
    slots: Out[UInt64s],
    known: Out[UInt64s],
    numbers: Out[Int32s],
    new: Out[Int64s],
) -> tuple[int, int]:
    """Number keys from `start` on until `known` is full. Returns where it stopped, and the size."""
    added = 0
    for i in range(start, keys.size):
        place = _place(keys, i, short, slots)
        if slots[place] == 0:
            if size + added == known.size:
                return i, size + added
            known[size + added], new[added] = keys[i], i
            added += 1
            slots[place] = _key(keys, i, short) & ~_NUMBER | np.uint64(size + added)
        numbers[i] = np.int64(slots[place] & _NUMBER) - 1
    return keys.size, size + added
