"""The first and the last characters of a text, which say much about a short one such as a name."""

import numpy as np

from tamis.features.strings import PADDING, SPACE, Strings
from tamis.features.tokens import Tokens
from tamis.native.arrays import Bytes, Int64s, Out
from tamis.native.kernels import kernel

_LONGEST = 4


def edges_of(tokens: Tokens) -> Tokens:
    """Each row's first and last one to four characters. A space marks the end they come from."""
    most = 2 * _LONGEST * tokens.starts.size
    letters = np.empty(most * (4 * _LONGEST + 1) + PADDING, np.uint8)
    bounds, rows = np.zeros(most + 1, np.int64), np.zeros(tokens.starts.size + 1, np.int64)
    _cut(*tokens.units, tokens.starts, tokens.stops, letters, bounds, rows)
    return Tokens(Strings(letters, bounds[: rows[-1] + 1]), rows[:-1], rows[1:])


@kernel
def _cut(
    data: Bytes,
    offsets: Int64s,
    starts: Int64s,
    stops: Int64s,
    letters: Out[Bytes],
    bounds: Out[Int64s],
    rows: Out[Int64s],
) -> None:
    count = end = 0
    for row in range(starts.size):
        # A row begins with a space, and is followed by one at `last`.
        first, last = offsets[starts[row]], offsets[stops[row]]
        head, tail = first + 1, last
        for _ in range(_LONGEST):
            if head >= last:
                break
            head, tail = head + 1, tail - 1
            while data[head] & 0xC0 == 0x80:
                head += 1
            while data[tail] & 0xC0 == 0x80:
                tail -= 1
            for start, stop in ((first, head), (tail, last + 1)):
                for at in range(start, stop):
                    letters[np.uint64(end)] = data[np.uint64(at)]
                    end += 1
                count += 1
                bounds[count] = end
        rows[row + 1] = count
    for i in range(PADDING):
        letters[end + i] = SPACE
