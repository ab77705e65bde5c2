"""Texts as runs of hashed tokens, with the places where their clauses and lines end."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tamis.features import strings
from tamis.features.documents import Documents, Texts, split_into_chunks
from tamis.features.ngrams import hash_strings
from tamis.features.tokens import tokenise
from tamis.native.arrays import Bytes, Int64s, Out, UInt64s, offsets_from_lengths
from tamis.native.kernels import inline, kernel
from tamis.native.threads import map_in_order

WORD, STOP, LINE_END, LINK = 1, 2, 4, 8
"""Flags of a token: it is no number, punctuation or lone Latin letter; it ends a clause; it is the
last of a line; it is an @ or a slash, which starts a user name or a part of a link."""

_TOKENS_A_PART = 50_000
_NEWLINE = 10
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
# The tokeniser has made full-width marks plain. The others are CJK, Devanagari and Arabic.
_ASCII_STOPS, _OTHER_STOPS = ".,;:!?|", "\u3002\u3001\u0964\u060c\u061b\u061f\u06d4"
_FLAGS_BY_FIRST_BYTE = np.array(
    [STOP * (chr(n) in _ASCII_STOPS) + WORD * (n > 127 or chr(n).isalpha()) for n in range(256)],
    np.uint8,
)
_FLAGS_BY_FIRST_BYTE[list(b"@/")] = LINK


class Words(NamedTuple):
    """Row i holds the tokens `offsets[i]:offsets[i + 1]`."""

    hashes: UInt64s
    flags: Bytes
    offsets: Int64s

    def without(self, places: Int64s) -> Words:
        """The places of the tokens to leave out must be in rising order."""
        hashes, flags = np.delete(self.hashes, places), np.delete(self.flags, places)
        return Words(hashes, flags, self.offsets - places.searchsorted(self.offsets))

    def take(self, rows: Int64s) -> tuple[Words, Int64s]:
        """These rows, and the places that their tokens have here."""
        sizes = np.diff(self.offsets)[rows]
        offsets = offsets_from_lengths(sizes)
        places = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], sizes)
        return Words(self.hashes[places], self.flags[places], offsets), places

    def fingerprints(self) -> UInt64s:
        """A hash of each row's tokens, in their order."""
        prints = np.empty(self.offsets.size - 1, np.uint64)
        _fingerprint(self.hashes, self.offsets, prints)
        return prints

    def parts(self) -> list[Words]:
        """Consecutive runs of rows that fit a core's cache. There is always at least one."""
        rows = self.offsets.size - 1
        work = self.offsets + np.arange(rows + 1)
        cuts = np.unique(work[:-1] // _TOKENS_A_PART, return_index=True)[1].tolist()
        return [self._rows(*pair) for pair in pairwise([0, *cuts[1:], rows])]

    def _rows(self, start: int, stop: int) -> Words:
        offsets = self.offsets[start : stop + 1]
        own = slice(offsets[0], offsets[-1])
        return Words(self.hashes[own], self.flags[own], offsets - offsets[0])


def hash_tokens(texts: Texts, threads: int | None) -> Words:
    stops = hash_strings(strings.from_list([f" {mark}" for mark in _OTHER_STOPS]))

    def read(piece: Documents) -> tuple[UInt64s, Bytes, Int64s]:
        data, rows = strings.pack_documents(piece["text"])
        lines = np.sort(np.append(rows, (data == _NEWLINE).nonzero()[0]), kind="stable")
        tokens = tokenise(strings.Strings(data, lines))
        hashes, flags = hash_strings(tokens.units), np.empty(tokens.units.size, np.uint8)
        _flag(*tokens.units, hashes, stops, flags)
        flags[tokens.stops[tokens.stops > 0] - 1] |= LINE_END
        firsts = np.append(tokens.starts, flags.size)[lines.searchsorted(rows)]
        return hashes, flags, np.diff(firsts)

    parts = zip(*map_in_order(read, split_into_chunks({"text": texts}), threads), strict=True)
    hashes, flags, sizes = map(np.concatenate, parts)
    return Words(hashes, flags, offsets_from_lengths(sizes))


@inline
def mixed(total: np.uint64, key: np.uint64) -> np.uint64:
    """A hash of two keys, in this order. Its high bits are the best."""
    return np.uint64(((total ^ total >> _HALF) * _ODD + key) * _ODD)


@kernel
def _fingerprint(hashes: UInt64s, offsets: Int64s, prints: Out[UInt64s]) -> None:
    for row in range(prints.size):
        total = np.uint64(0)
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total = (total + hashes[at]) * _ODD
        prints[row] = total


@kernel
def _flag(data: Bytes, bounds: Int64s, hashes: UInt64s, stops: UInt64s, flags: Out[Bytes]) -> None:
    for at in range(flags.size):
        # Each token starts with a space.
        first, size = data[bounds[at] + 1], bounds[at + 1] - bounds[at] - 1
        flags[at] = _FLAGS_BY_FIRST_BYTE[first] & (WORD if size > 1 else STOP | LINK)
        if first > 127:
            for stop in stops:
                if hashes[at] == stop:
                    flags[at] = STOP
