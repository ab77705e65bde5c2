"""Texts as runs of hashed tokens, with the places where their clauses and lines end."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tamis.features import strings
from tamis.features.documents import Documents, Texts, chunks
from tamis.features.ngrams import keys_of
from tamis.features.tokens import Tokens, tokenise
from tamis.native.arrays import Bools, Bytes, Int64s, Out, UInt64s, offsets_of
from tamis.native.kernels import kernel
from tamis.native.threads import in_order

WORD, STOP, LINE_END = 1, 2, 4
"""Flags of a token: it is no number, punctuation or lone Latin letter; it ends a clause; it is the
last of a line."""

_TOKENS_A_PART = 50_000
_NEWLINE = 10
# The tokeniser has made full-width marks plain. The others are CJK, Devanagari and Arabic.
_ASCII_STOPS, _OTHER_STOPS = ".,;:!?|", "\u3002\u3001\u0964\u060c\u061b\u061f\u06d4"
_FLAGS_BY_FIRST_BYTE = np.array(
    [STOP * (chr(n) in _ASCII_STOPS) + WORD * (n > 127 or chr(n).isalpha()) for n in range(256)],
    np.uint8,
)


class Words(NamedTuple):
    """Row i holds the tokens `offsets[i]:offsets[i + 1]`."""

    hashes: UInt64s
    flags: Bytes
    offsets: Int64s

    def without(self, dropped: Bools) -> Words:
        offsets = self.offsets - dropped.nonzero()[0].searchsorted(self.offsets)
        kept = ~dropped
        return Words(self.hashes[kept], self.flags[kept], offsets)

    def parts(self) -> list[Words]:
        """Consecutive runs of rows that fit a core's cache. There is always at least one."""
        rows = self.offsets.size - 1
        work = self.offsets + np.arange(rows + 1)
        cuts = np.unique(work[:-1] // _TOKENS_A_PART, return_index=True)[1].tolist()
        return [self._rows(*pair) for pair in pairwise([0, *cuts[1:], rows])]

    def as_tokens(self) -> Tokens:
        """For counting n-grams: each token is spelt as the bytes of its hash."""
        size = self.hashes.itemsize
        units = strings.from_bytes(self.hashes.tobytes(), np.full(self.hashes.size, size))
        return Tokens(units, self.offsets[:-1], self.offsets[1:])

    def _rows(self, start: int, stop: int) -> Words:
        offsets = self.offsets[start : stop + 1]
        own = slice(offsets[0], offsets[-1])
        return Words(self.hashes[own], self.flags[own], offsets - offsets[0])


def words_of(texts: Texts, threads: int | None) -> Words:
    stops = keys_of(strings.from_list([f" {mark}" for mark in _OTHER_STOPS]))

    def read(piece: Documents) -> tuple[UInt64s, Bytes, Int64s]:
        data, rows = strings.for_tokenising(piece["text"])
        lines = np.sort(np.append(rows, (data == _NEWLINE).nonzero()[0]), kind="stable")
        tokens = tokenise(strings.Strings(data, lines))
        hashes, flags = keys_of(tokens.units), np.empty(tokens.units.size, np.uint8)
        _flag(*tokens.units, hashes, stops, flags)
        flags[tokens.stops[tokens.stops > 0] - 1] |= LINE_END
        firsts = np.append(tokens.starts, flags.size)[lines.searchsorted(rows)]
        return hashes, flags, np.diff(firsts)

    parts = zip(*in_order(read, chunks({"text": texts}), threads), strict=True)
    hashes, flags, sizes = map(np.concatenate, parts)
    return Words(hashes, flags, offsets_of(sizes))


@kernel
def _flag(data: Bytes, bounds: Int64s, hashes: UInt64s, stops: UInt64s, flags: Out[Bytes]) -> None:
    for at in range(flags.size):
        # Each token starts with a space.
        first, size = data[bounds[at] + 1], bounds[at + 1] - bounds[at] - 1
        flags[at] = _FLAGS_BY_FIRST_BYTE[first] & (WORD if size > 1 else STOP)
        if first > 127:
            for stop in stops:
                if hashes[at] == stop:
                    flags[at] = STOP
