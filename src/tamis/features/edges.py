"""Edge terms: the prefixes and suffixes of a whole text, which say much about a name or a code."""

import numpy as np

from tamis.features.strings import PADDING, SPACE, Strings
from tamis.features.tokens import Tokens
from tamis.native.arrays import Bytes, Int64s, Out
from tamis.native.kernels import inline, kernel

_MAX_EDGE_LENGTH = 4
# Up to four UTF-8 bytes for each character, and one space.
_MAX_EDGE_BYTES = 4 * _MAX_EDGE_LENGTH + 1


def edge_tokens(tokens: Tokens) -> Tokens:
    """List each row's first and last one to four characters.

    A prefix starts with a space and a suffix ends with one, so that the two are different terms.
    """
    n_rows = tokens.starts.size
    max_edges = 2 * _MAX_EDGE_LENGTH * n_rows
    data = np.empty(max_edges * _MAX_EDGE_BYTES + PADDING, np.uint8)
    offsets = np.zeros(max_edges + 1, np.int64)
    row_offsets = np.zeros(n_rows + 1, np.int64)
    _copy_edges(*tokens.units, tokens.starts, tokens.stops, data, offsets, row_offsets)
    edges = Strings(data, offsets[: row_offsets[-1] + 1])
    return Tokens(edges, row_offsets[:-1], row_offsets[1:])


@inline
def _is_utf8_continuation(byte: int) -> bool:
    return byte & 0xC0 == 0x80


@kernel
def _copy_edges(
    data: Bytes,
    offsets: Int64s,
    starts: Int64s,
    stops: Int64s,
    edge_data: Out[Bytes],
    edge_offsets: Out[Int64s],
    row_offsets: Out[Int64s],
) -> None:
    """Copy each row's prefixes and suffixes into the strings `edge_data` and `edge_offsets`.

    The inputs are the arrays of `Tokens`. `row_offsets` (rows + 1,) receives each row's first edge.
    """
    n_edges = 0
    n_bytes = 0
    for row in range(starts.size):
        # A row begins with a space, and is followed by one at `row_stop`.
        row_start = offsets[starts[row]]
        row_stop = offsets[stops[row]]
        prefix_stop = row_start + 1
        suffix_start = row_stop
        for _ in range(_MAX_EDGE_LENGTH):
            if prefix_stop >= row_stop:
                break
            prefix_stop += 1
            while _is_utf8_continuation(data[prefix_stop]):
                prefix_stop += 1
            suffix_start -= 1
            while _is_utf8_continuation(data[suffix_start]):
                suffix_start -= 1
            for start, stop in ((row_start, prefix_stop), (suffix_start, row_stop + 1)):
                for i in range(start, stop):
                    edge_data[np.uint64(n_bytes)] = data[np.uint64(i)]
                    n_bytes += 1
                n_edges += 1
                edge_offsets[n_edges] = n_bytes
        row_offsets[row + 1] = n_edges
    for i in range(PADDING):
        edge_data[n_bytes + i] = SPACE
