"""A hash table that gives 64-bit keys consecutive ids, in order of first appearance."""

import numpy as np

from tamis.native.arrays import Int32s, Int64s, Out, UInt64s
from tamis.native.kernels import inline, kernel
from tamis.native.simd import prefetch

# A slot packs a key's high 36 bits with its id plus one, so that a look-up reads one cache line.
# The key's low bits choose the slot. Two keys are confused about once in 2**36 probes.
_ID_MASK = np.uint64((1 << 28) - 1)
_LOW_32_BITS = np.uint64(2**32 - 1)
_REPEAT_32_BITS = np.uint64(2**32 + 1)
_PREFETCH_DISTANCE = 16
_DEFAULT_CAPACITY = 12_000
_REHASH_BATCH = 12_000
# Small tables are kept sparse, for short probes. Large ones are kept dense, to save memory.
_MAX_SMALL_CAPACITY = 800_000
_SMALL_LOAD_FACTOR = 0.4
_LARGE_LOAD_FACTOR = 0.8


class HashIndex:
    """Open addressing with linear probing. With `short`, only the low 32 bits of a key count."""

    def __init__(self, capacity: int = _DEFAULT_CAPACITY, *, short: bool = False) -> None:
        self.size = 0
        """The number of distinct keys."""
        self._short = short
        self._keys = np.empty(0, np.uint64)
        self._resize(capacity)

    def add(self, keys: UInt64s) -> tuple[Int32s, Int64s]:
        """Insert keys. Return each key's id, and the positions in `keys` of those that were new."""
        ids = np.empty(keys.size, np.int32)
        new_positions = np.empty(keys.size, np.int64)
        old_size = self.size
        n_done = 0
        while True:
            unfilled = new_positions[self.size - old_size :]
            n_done, self.size = _insert(
                keys, self._short, n_done, self.size, self._slots, self._keys, ids, unfilled
            )
            if n_done == keys.size:
                return ids, new_positions[: self.size - old_size]
            is_small = self.size < _MAX_SMALL_CAPACITY // 4
            self._resize(3 * self.size + 1 if is_small else 3 * self.size // 2)

    def find(self, keys: UInt64s) -> Int32s:
        """Return each key's id, or -1 if it is absent."""
        ids = np.empty(keys.size, np.int32)
        _look_up(keys, self._short, self._slots, ids)
        return ids

    def _resize(self, capacity: int) -> None:
        old_keys = self._keys[: self.size]
        load_factor = _SMALL_LOAD_FACTOR if capacity <= _MAX_SMALL_CAPACITY else _LARGE_LOAD_FACTOR
        self._slots = np.zeros(1 << int(capacity / load_factor).bit_length(), np.uint64)
        self._keys = np.empty(max(int(self._slots.size * load_factor), capacity), np.uint64)
        self.size = 0
        for start in range(0, old_keys.size, _REHASH_BATCH):
            self.add(old_keys[start : start + _REHASH_BATCH])


@inline
def _full_key(keys: UInt64s, i: int, short: bool) -> np.uint64:
    """Return key `i`. A short key is repeated in the high bits, which are what a slot compares."""
    return np.uint64((keys[i] & _LOW_32_BITS) * _REPEAT_32_BITS if short else keys[i])


@inline
def _probe(keys: UInt64s, i: int, short: bool, slots: UInt64s) -> np.uint64:
    """Return the slot that holds key `i`, or the empty slot in which it belongs."""
    key = _full_key(keys, i, short)
    mask = np.uint64(slots.size - 1)
    prefetch(slots, keys[min(i + _PREFETCH_DISTANCE, keys.size - 1)] & mask)
    slot = key & mask
    # The XOR exceeds the id's mask exactly if the high bits differ.
    while (slots[slot] != 0) & ((slots[slot] ^ key) > _ID_MASK):
        slot = (slot + np.uint64(1)) & mask
    return np.uint64(slot)


@kernel
def _look_up(keys: UInt64s, short: bool, slots: UInt64s, ids: Out[Int32s]) -> None:
    """ids[i] = the id of keys[i], or -1. The size of `slots` is a power of two."""
    for i in range(keys.size):
        ids[i] = np.int64(slots[_probe(keys, i, short, slots)] & _ID_MASK) - 1


@kernel
def _insert(
    keys: UInt64s,
    short: bool,
    start: int,
    size: int,
    slots: Out[UInt64s],
    stored_keys: Out[UInt64s],
    ids: Out[Int32s],
    new_positions: Out[Int64s],
) -> tuple[int, int]:
    """Insert `keys[start:]` into a table of `size` keys, until `stored_keys` (capacity,) is full.

    Returns the position in `keys` at which it stopped, and the table's new size.
    """
    n_added = 0
    for i in range(start, keys.size):
        slot = _probe(keys, i, short, slots)
        if slots[slot] == 0:
            if size + n_added == stored_keys.size:
                return i, size + n_added
            stored_keys[size + n_added] = keys[i]
            new_positions[n_added] = i
            n_added += 1
            slots[slot] = (_full_key(keys, i, short) & ~_ID_MASK) | np.uint64(size + n_added)
        ids[i] = np.int64(slots[slot] & _ID_MASK) - 1
    return keys.size, size + n_added
