"""Scan JSON Lines for their keys and value types, without parsing them.

This enforces the limits on keys and depth before a parser makes a column of every key. It also
shows which blocks of a file can change its schema, so that the others need no type inference.
"""

import numpy as np

from tamis.data.limits import MAX_JSON_DEPTH, MAX_JSON_KEYS
from tamis.errors import TamisError
from tamis.native.arrays import Bytes, Int64s, Out, UInt64s
from tamis.native.kernels import inline, kernel

# A signature is the hash of a key's path, or of a path and the type of a value found there.
_MAX_SIGNATURES = 8 * MAX_JSON_KEYS
_TABLE_SIZE = 2**16
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
# The indices of the scan's running totals.
_KEY_COUNT, _SIGNATURE_COUNT, _DEEPEST_LEVEL = range(3)

_QUOTE = ord('"')
_BACKSLASH = ord("\\")
_COLON = ord(":")
_COMMA = ord(",")
_SPACE = ord(" ")
_NEWLINE = ord("\n")
_ZERO = ord("0")
_NINE = ord("9")
_MINUS = ord("-")
_DOT = ord(".")
_OPEN_BRACE = ord("{")
_CLOSE_BRACE = ord("}")
# Setting this bit turns a square bracket into the curly one, so one comparison finds both.
_CURLY_BIT = 32
# An integer with at most this many characters is sure to fit in 64 bits.
_SAFE_INTEGER_LENGTH = 18
_BLOCK_BYTES = 16


class SchemaScanner:
    """Collects the signatures of a file's keys and value types, one block at a time."""

    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._table = np.zeros(_TABLE_SIZE, np.uint64)
        self._totals = np.zeros(3, np.int64)

    def update(self, lines: bytes) -> bool:
        """Scan more lines. Returns whether they have a new key, or a new type under a key."""
        signatures_before = self._totals[_SIGNATURE_COUNT]
        stack = np.zeros(MAX_JSON_DEPTH + 2, np.uint64)
        _scan(np.frombuffer(lines, np.uint8), stack, self._table, self._totals)
        key_count, signature_count, depth = self._totals
        if depth > MAX_JSON_DEPTH:
            raise TamisError(
                f"{self._file_name} has JSON nested over {MAX_JSON_DEPTH} deep. Simplify it."
            )
        if key_count > MAX_JSON_KEYS or signature_count > _MAX_SIGNATURES:
            raise TamisError(
                f"{self._file_name} has over {MAX_JSON_KEYS:,} different keys. "
                "Keep those that you need."
            )
        return bool(signature_count > signatures_before)

    def signatures(self) -> frozenset[int]:
        """Return a set that is equal for files with the same keys and the same types under them."""
        return frozenset(self._table[self._table > 0].tolist())


@inline
def _find_string_end(data: Bytes, position: int) -> int:
    """Return the position of the quote that closes a string, or of the end of its line."""
    while position < data.size:
        block_end = min(position + _BLOCK_BYTES, data.size)
        needs_scan = position + _BLOCK_BYTES > data.size
        # Most of a file is plain text, which this branchless loop skips a block at a time.
        for i in range(0 if needs_scan else _BLOCK_BYTES):
            byte = data[np.uint64(position + i)]
            needs_scan |= (byte == _QUOTE) | (byte == _BACKSLASH) | (byte == _NEWLINE)
        while needs_scan and position < block_end:
            if data[position] == _QUOTE or data[position] == _NEWLINE:
                return position
            position += 2 if data[position] == _BACKSLASH else 1
        position = max(position, block_end)
    return position


@inline
def _skip_spaces(data: Bytes, position: int) -> int:
    """Return the position of the next byte that is not white space within the line."""
    while position < data.size and data[position] <= _SPACE and data[position] != _NEWLINE:
        position += 1
    return position


@inline
def _insert_signature(table: UInt64s, signature: int) -> bool:
    """Add a signature to a hash set with linear probing. Returns whether it was new."""
    slot = np.int64(np.uint64(signature) >> np.uint64(48))
    while table[slot] != 0 and table[slot] != signature:
        slot = (slot + 1) % _TABLE_SIZE
    is_new: bool = table[slot] == 0
    if is_new:
        table[slot] = signature
    return is_new


@kernel
def _scan(data: Bytes, stack: Out[UInt64s], table: Out[UInt64s], totals: Out[Int64s]) -> None:
    """Add the signatures in `data` to `table`, and update `totals`. Stops once past a limit.

    data: (n_bytes,) JSON Lines, which need not be valid.
    stack: (MAX_JSON_DEPTH + 2,) zeros; scratch space for the path's hash at each open bracket.
    table: (_TABLE_SIZE,) the hash set, with 0 for an empty slot.
    totals: (3,) the numbers of keys and of signatures, and the greatest depth.
    """
    multiplier = np.uint64(_HASH_MULTIPLIER)
    position = 0
    depth = 0
    path_hash = np.uint64(0)
    while position < data.size and totals[_SIGNATURE_COUNT] <= _MAX_SIGNATURES:
        start = position
        byte = data[position]
        position += 1
        is_key = False
        # Except for numbers, a value's first byte identifies its type.
        value_type = np.uint64(byte)
        if byte == _QUOTE:
            end = min(_find_string_end(data, position) + 1, data.size)
            position = _skip_spaces(data, end)
            if position < data.size and data[position] == _COLON:
                is_key = True
                value_type = np.uint64(0)
                path_hash = stack[depth]
                for i in range(start, end):
                    path_hash = (path_hash ^ np.uint64(data[i])) * multiplier
        elif byte | _CURLY_BIT == _CLOSE_BRACE:
            depth = max(depth - 1, 0)
            path_hash = stack[depth]
            continue
        elif byte == _NEWLINE:
            depth = 0
            path_hash = np.uint64(0)
            continue
        elif byte <= _SPACE or byte == _COLON or byte == _COMMA:  # noqa: SIM109
            continue
        elif byte | _CURLY_BIT != _OPEN_BRACE:
            # A number, true, false or null. It ends at white space, a comma or a bracket.
            is_integer = True
            while (
                position < data.size
                and data[position] > _COMMA
                and data[position] | _CURLY_BIT != _CLOSE_BRACE
            ):
                is_integer = is_integer and _ZERO <= data[position] <= _NINE
                position += 1
            if byte == _MINUS or _ZERO <= byte <= _NINE:
                # Integers that may overflow get a type for each length, past all byte values.
                integer_type = 256 + max(position - start, _SAFE_INTEGER_LENGTH)
                value_type = np.uint64(integer_type if is_integer else _DOT)
        mixed_hash = path_hash ^ (path_hash >> np.uint64(29))
        signature = (mixed_hash + value_type) * multiplier | np.uint64(1)
        if _insert_signature(table, signature):  # type: ignore[arg-type]
            totals[_SIGNATURE_COUNT] += 1
            if is_key:
                totals[_KEY_COUNT] += 1
        if byte | _CURLY_BIT == _OPEN_BRACE:
            depth += 1
            totals[_DEEPEST_LEVEL] = max(totals[_DEEPEST_LEVEL], depth)
            if depth > MAX_JSON_DEPTH:
                return
            path_hash = signature
            stack[depth] = signature
