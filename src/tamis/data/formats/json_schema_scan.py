"""A quick look at the keys and nesting of JSON, before a parser makes a column of every key."""

import numpy as np

from tamis.data.limits import DEEPEST, MOST_KEYS
from tamis.errors import TamisError
from tamis.native.arrays import Bytes, Int64s, Out, UInt64s
from tamis.native.kernels import inline, kernel

# A key is one mark, and each kind of value under it another.
_MOST_MARKS, _SLOTS = 8 * MOST_KEYS, 2**16
_KEYS, _MARKS, _DEPTH = range(3)
_ODD = 0x2545F4914F6CDD1D
_QUOTE, _BACKSLASH, _COLON, _COMMA, _SPACE, _NEWLINE = b'"\\:, \n'
# Square and curly brackets differ in the bit of 32 alone.
_CLOSE, _BRACE, _ZERO, _NINE, _MINUS, _DOT = b"]{09-."
_LONGEST_WHOLE, _BLOCK = 18, 16


class SchemaScanner:
    def __init__(self, name: str) -> None:
        self._name, self._seen = name, np.zeros(_SLOTS, np.uint64)
        self._found = np.zeros(3, np.int64)

    def grows(self, lines: bytes) -> bool:
        """Whether the lines have a key, or a kind of value under a key, that none before had."""
        before, paths = self._found[_MARKS], np.zeros(DEEPEST + 2, np.uint64)
        _scan(np.frombuffer(lines, np.uint8), paths, self._seen, self._found)
        if self._found[_DEPTH] > DEEPEST:
            raise TamisError(f"{self._name} has JSON nested over {DEEPEST} deep. Simplify it.")
        if self._found[_KEYS] > MOST_KEYS or self._found[_MARKS] > _MOST_MARKS:
            raise TamisError(
                f"{self._name} has over {MOST_KEYS:,} different keys. Keep those that you need."
            )
        return bool(self._found[_MARKS] > before)

    def marks(self) -> frozenset[int]:
        """Equal for files that have the same keys, with the same kinds of value."""
        return frozenset(self._seen[self._seen > 0].tolist())


@inline
def _string_end(data: Bytes, at: int) -> int:
    """Most of a file is text, which is passed over in blocks that have no branch."""
    while at < data.size:
        stop, marked = min(at + _BLOCK, data.size), at + _BLOCK > data.size
        for i in range(0 if marked else _BLOCK):
            byte = data[np.uint64(at + i)]
            marked |= (byte == _QUOTE) | (byte == _BACKSLASH) | (byte == _NEWLINE)
        while marked and at < stop:
            if data[at] == _QUOTE or data[at] == _NEWLINE:
                return at
            at += 2 if data[at] == _BACKSLASH else 1
        at = max(at, stop)
    return at


@kernel
def _scan(data: Bytes, paths: Out[UInt64s], seen: Out[UInt64s], found: Out[Int64s]) -> None:
    """`paths` holds a hash of the way to each open bracket, and `place` that to the next value."""
    at, depth, place, odd = 0, 0, np.uint64(0), np.uint64(_ODD)
    while at < data.size and found[_MARKS] <= _MOST_MARKS:
        byte, start, key = data[at], at, False
        at += 1
        kind = np.uint64(byte)
        if byte == _QUOTE:
            at = _string_end(data, at)
            stop = at = min(at + 1, data.size)
            while at < data.size and data[at] <= _SPACE and data[at] != _NEWLINE:
                at += 1
            if at < data.size and data[at] == _COLON:
                key, place, kind = True, paths[depth], np.uint64(0)
                for i in range(start, stop):
                    place = (place ^ np.uint64(data[i])) * odd
        elif byte | 32 == _CLOSE | 32:
            depth = max(depth - 1, 0)
            place = paths[depth]
            continue
        elif byte == _NEWLINE:
            depth, place = 0, np.uint64(0)
            continue
        elif byte <= _SPACE or byte == _COLON or byte == _COMMA:  # noqa: SIM109
            continue
        elif byte | 32 != _BRACE:
            whole = True
            while at < data.size and data[at] > _COMMA and data[at] | 32 != _CLOSE | 32:
                whole = whole and _ZERO <= data[at] <= _NINE
                at += 1
            if byte == _MINUS or _ZERO <= byte <= _NINE:
                # Whole numbers that may not fit 64 bits differ by their length.
                kind = np.uint64(max(at - start, _LONGEST_WHOLE) + 256 if whole else _DOT)
        mark = ((place ^ (place >> np.uint64(29))) + kind) * odd | np.uint64(1)
        slot = np.int64(mark >> np.uint64(48))
        while seen[slot] != 0 and seen[slot] != mark:
            slot = (slot + 1) % _SLOTS
        if seen[slot] == 0:
            seen[slot] = mark
            found[_MARKS] += 1
            found[_KEYS] += key
        if byte | 32 == _BRACE:
            depth += 1
            found[_DEPTH] = max(found[_DEPTH], depth)
            if depth > DEEPEST:
                return
            place = paths[depth] = mark
