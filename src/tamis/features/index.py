"""A hash table that numbers 64-bit keys in the order in which they first come."""

import numpy as np

from tamis.native.arrays import Int32s, Int64s, Out, UInt64s
from tamis.native.kernels import kernel, step
from tamis.native.lanes import prefetch

# A slot packs a key's high bits with its number plus one, so that a look-up reads one cache line.
# The low bits choose the slot. Two keys are confused about once in 2**36 probes.
_NUMBER = np.uint64((1 << 28) - 1)
_ONE = np.uint64(1)
_AHEAD = 16
_SMALL = 2**19


class Index:
    def __init__(self) -> None:
        self.size = 0
        self._keys = np.empty(0, np.uint64)
        self._slots = np.zeros(1, np.uint64)

    def add(self, keys: UInt64s) -> tuple[Int32s, Int64s]:
        """Each key's number, and the positions in `keys` of those that were new."""
        if self.size + keys.size > self._keys.size:
            self._grow(self.size + keys.size)
        numbers, new = np.empty(keys.size, np.int32), np.empty(keys.size, np.int64)
        added = _add(keys, self.size, self._slots, self._keys, numbers, new)
        self.size += added
        return numbers, new[:added]

    def _grow(self, needed: int) -> None:
        """Small tables stay a third full, which keeps probes short; large ones, four fifths."""
        known, fill = self._keys[: self.size], 0.33 if needed <= _SMALL else 0.8
        self._slots = np.zeros(1 << int(needed / fill).bit_length(), np.uint64)
        self._keys = np.empty(max(int(self._slots.size * fill), needed), np.uint64)
        self.size = 0
        for start in range(0, known.size, _SMALL // 8):
            self.add(known[start : start + _SMALL // 8])

    def find(self, keys: UInt64s) -> Int32s:
        """Each key's number, or -1."""
        numbers = np.empty(keys.size, np.int32)
        _find(keys, self._slots, numbers)
        return numbers


@step
def _place(keys: UInt64s, i: int, slots: UInt64s) -> np.uint64:
    """The slot that holds key `i`, or the empty one in which it belongs."""
    key, mask = keys[i], np.uint64(slots.size - 1)
    prefetch(slots, keys[min(i + _AHEAD, keys.size - 1)] & mask)
    place = key & mask
    while (slots[place] != 0) & (slots[place] ^ key > _NUMBER):
        place = (place + _ONE) & mask
    return np.uint64(place)


@kernel
def _find(keys: UInt64s, slots: UInt64s, numbers: Out[Int32s]) -> None:
    for i in range(keys.size):
        numbers[i] = np.int64(slots[_place(keys, i, slots)] & _NUMBER) - 1


@kernel
def _add(
    keys: UInt64s,
    size: int,
    slots: Out[UInt64s],
    known: Out[UInt64s],
    numbers: Out[Int32s],
    new: Out[Int64s],
) -> int:
    added = 0
    for i in range(keys.size):
        place = _place(keys, i, slots)
        if slots[place] == 0:
            known[size + added], new[added] = keys[i], i
            added += 1
            slots[place] = keys[i] & ~_NUMBER | np.uint64(size + added)
        numbers[i] = np.int64(slots[place] & _NUMBER) - 1
    return added
