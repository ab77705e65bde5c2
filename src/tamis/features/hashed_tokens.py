"""Texts as sequences of hashed tokens, with flags for words and for the ends of clauses and lines.

Near-duplicate detection works on this form.
"""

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

# The bit flags of a token.
WORD = 1
"""It is not a number, ASCII punctuation or a lone Latin letter. As 1, this flag can be summed."""
CLAUSE_END = 2
"""It is a full stop, a comma or the like."""
LINE_END = 4
"""It is the last token of a line."""
LINK = 8
"""It is an @ or a slash, which starts a user name or a part of a link."""

_TOKENS_PER_CHUNK = 50_000
# 2**64 divided by the golden ratio.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MAX_ASCII = 127
# The tokeniser has already made full-width marks plain.
_ASCII_CLAUSE_ENDS = ".,;:!?|"
# In CJK, Devanagari and Arabic.
_OTHER_CLAUSE_ENDS = "\u3002\u3001\u0964\u060c\u061b\u061f\u06d4"


def _flags_for_first_byte(byte: int) -> int:
    character = chr(byte)
    if byte > _MAX_ASCII or character.isalpha():
        return WORD
    if character in _ASCII_CLAUSE_ENDS:
        return CLAUSE_END
    return LINK if character in "@/" else 0


_FLAGS_BY_FIRST_BYTE = np.array([_flags_for_first_byte(byte) for byte in range(256)], np.uint8)


class HashedTokens(NamedTuple):
    """Row i holds the tokens `offsets[i]:offsets[i + 1]`."""

    hashes: UInt64s
    flags: Bytes
    offsets: Int64s

    def delete(self, positions: Int64s) -> HashedTokens:
        """Return a copy without the tokens at `positions`, which must be in ascending order."""
        return HashedTokens(
            np.delete(self.hashes, positions),
            np.delete(self.flags, positions),
            self.offsets - positions.searchsorted(self.offsets),
        )

    def take(self, rows: Int64s) -> tuple[HashedTokens, Int64s]:
        """Return a copy of these rows, and the original position of each of their tokens."""
        lengths = np.diff(self.offsets)[rows]
        offsets = offsets_from_lengths(lengths)
        positions = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], lengths)
        return HashedTokens(self.hashes[positions], self.flags[positions], offsets), positions

    def fingerprints(self) -> UInt64s:
        """Hash each row's sequence of tokens."""
        fingerprints = np.empty(self.offsets.size - 1, np.uint64)
        _hash_rows(self.hashes, self.offsets, fingerprints)
        return fingerprints

    def split_into_chunks(self) -> list[HashedTokens]:
        """Split the rows into consecutive runs that fit a core's cache. There is at least one."""
        n_rows = self.offsets.size - 1
        # Each row costs one token more than it has, so that empty rows are split too.
        work_before_row = self.offsets[:-1] + np.arange(n_rows)
        _, first_rows = np.unique(work_before_row // _TOKENS_PER_CHUNK, return_index=True)
        cuts = [0, *first_rows[1:].tolist(), n_rows]
        return [self._slice_rows(start, stop) for start, stop in pairwise(cuts)]

    def _slice_rows(self, start: int, stop: int) -> HashedTokens:
        offsets = self.offsets[start : stop + 1]
        tokens = slice(offsets[0], offsets[-1])
        return HashedTokens(self.hashes[tokens], self.flags[tokens], offsets - offsets[0])


def hash_tokens(texts: Texts, threads: int | None) -> HashedTokens:
    """Tokenise the texts, and hash and flag each token."""
    clause_ends = hash_strings(strings.from_list([f" {mark}" for mark in _OTHER_CLAUSE_ENDS]))

    def hash_chunk(chunk: Documents) -> tuple[UInt64s, Bytes, Int64s]:
        # Each line is tokenised as a row of its own, to find its last token.
        data, text_offsets = strings.pack_documents(chunk["text"])
        newlines = (data == ord("\n")).nonzero()[0]
        line_offsets = np.sort(np.append(text_offsets, newlines), kind="stable")
        lines = tokenise(strings.Strings(data, line_offsets))
        hashes = hash_strings(lines.units)
        flags = np.empty(lines.units.size, np.uint8)
        _flag_tokens(*lines.units, hashes, clause_ends, flags)
        flags[lines.stops[lines.stops > 0] - 1] |= LINE_END
        first_tokens = np.append(lines.starts, flags.size)[line_offsets.searchsorted(text_offsets)]
        return hashes, flags, np.diff(first_tokens)

    results = map_in_order(hash_chunk, split_into_chunks({"text": texts}), threads)
    hashes, flags, lengths = map(np.concatenate, zip(*results, strict=True))
    return HashedTokens(hashes, flags, offsets_from_lengths(lengths))


@inline
def hash_pair(first: np.uint64, second: np.uint64) -> np.uint64:
    """Hash an ordered pair of keys. The high bits of the result are the best mixed."""
    return np.uint64(((first ^ (first >> np.uint64(32))) * _MULTIPLIER + second) * _MULTIPLIER)


@kernel
def _hash_rows(hashes: UInt64s, offsets: Int64s, fingerprints: Out[UInt64s]) -> None:
    """fingerprints[i] = a polynomial hash of row i's tokens."""
    for row in range(fingerprints.size):
        total = np.uint64(0)
        for token in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total = (total + hashes[token]) * _MULTIPLIER
        fingerprints[row] = total


@kernel
def _flag_tokens(
    data: Bytes, offsets: Int64s, hashes: UInt64s, clause_ends: UInt64s, flags: Out[Bytes]
) -> None:
    """Set `flags` (tokens,), all but `LINE_END`. `clause_ends` has the non-ASCII marks' hashes."""
    for token in range(flags.size):
        # Each token starts with a space.
        first_byte = data[offsets[token] + 1]
        n_bytes = offsets[token + 1] - offsets[token] - 1
        possible_flags = WORD if n_bytes > 1 else CLAUSE_END | LINK
        flags[token] = _FLAGS_BY_FIRST_BYTE[first_byte] & possible_flags
        if first_byte > _MAX_ASCII:
            for clause_end in clause_ends:
                if hashes[token] == clause_end:
                    flags[token] = CLAUSE_END
