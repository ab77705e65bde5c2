"""Group texts that are the same or nearly so.

Two texts are near duplicates when the Jaccard similarity of their sets of words and word pairs
reaches a threshold, boilerplate aside. MinHash (Broder 1997) proposes pairs, and each is then
checked exactly.
"""

from typing import NamedTuple

import numpy as np
import rensa

from tamis.features.boilerplate import remove_boilerplate
from tamis.features.documents import Texts
from tamis.features.hashed_tokens import Words, hash_tokens, mixed
from tamis.native.arrays import Array, Bytes, Float32s, Int64s, Matrix, Out, UInt64s
from tamis.native.kernels import inline, kernel
from tamis.native.threads import map_in_order

DEFAULT_SIMILARITY = 0.7
"""One word in nine changed, or one word added to four."""
# A pair at 0.7 shares a band 99.6 times in 100.
_BANDS, _HASHES_A_BAND = 20, 4
# In a crowded band, a row is compared with the first and with this many before it.
_LOOKED_BACK = 3
_ORIGINALS_TRIED = 32
# In tokens.
_SHORTEST_MESSAGE, _LONGEST_SIGNED_TEXT = 4, 150
_ODD = np.uint64(0x9E3779B97F4A7C15)
_IN_FIRST, _IN_SECOND, _IN_BOTH = np.uint64(1), np.uint64(2), np.uint64(3)


class _Groups(NamedTuple):
    offsets: Int64s
    hashes: UInt64s
    """Those of each text's tokens."""
    table: UInt64s
    """Room in which to compare two texts."""
    equals: Int64s
    """The first row with the same words in the same order."""
    firsts: Int64s


def group_near_duplicates(texts: Texts, threads: int | None) -> Int64s:
    """For each text the first row of its group, in which each text is near to some other.

    Empty texts are each their own. Groups join only while their first rows stay half as similar as
    the threshold, so no chain of small edits leads far.
    """
    return _grouped(texts, threads, DEFAULT_SIMILARITY).firsts


def find_originals(texts: Texts, threads: int | None, similarity: float) -> tuple[Int64s, Float32s]:
    """For each text the earlier one that it repeats, or else its own row, and their similarity.

    A text that is repeated repeats none itself. At 1, even boilerplate and the order of words must
    agree.
    """
    rows = len(texts)
    repeated, found = np.arange(rows), np.ones(rows, np.float32)
    _choose(*_grouped(texts, threads, similarity), similarity, np.full(rows, -1), repeated, found)
    return repeated, found


def _grouped(texts: Texts, threads: int | None, similarity: float) -> _Groups:
    words = hash_tokens(texts, threads)
    if similarity < 1:
        words = remove_boilerplate(words)
    bands, signs = map(
        np.concatenate, zip(*map_in_order(_sketched, words.parts(), threads), strict=True)
    )
    sizes = np.diff(words.offsets)
    firsts, filled = np.arange(len(texts)), sizes.nonzero()[0]
    sets = words.offsets, words.hashes, np.empty(16 * int(sizes.max(initial=1)), np.uint64)

    def join(band: int, least: float) -> None:
        # The row in the low bits keeps equal hashes in the order of the file.
        packed = np.sort(bands[filled, band].astype(np.int64) << 32 | filled)
        _join(packed, signs, *sets, least, firsts)

    join(0, 1.0)
    _flatten(equals := firsts.copy())
    for band in range(1, _BANDS + 1) if similarity < 1 else ():
        join(band, similarity)
    _flatten(firsts)
    return _Groups(*sets, equals, firsts)


def _sketched(piece: Words) -> tuple[Array, Array]:
    """For each row, a hash of its text and of each band of its signature, and the signature's low
    bytes."""
    terms, hashes = np.empty(2 * piece.hashes.size, np.uint64), _BANDS * _HASHES_A_BAND
    _list_terms(piece.offsets, piece.hashes, terms)
    sketch = rensa.RMinHash.digest_matrix_from_flat_token_hashes
    found = sketch(terms, 2 * piece.offsets.astype(np.uint64), hashes, 0).to_rows()
    signature = np.array(found, np.uint64).reshape(-1, _BANDS, _HASHES_A_BAND)
    bands = np.zeros(signature.shape[:2], np.uint64)
    for place in range(_HASHES_A_BAND):
        bands = (bands + signature[:, :, place]) * _ODD
    bands = np.column_stack([piece.fingerprints(), bands]) >> np.uint64(33)
    return bands.astype(np.int32), signature.astype(np.uint8).reshape(-1, hashes)


@inline
def _terms_at(hashes: UInt64s, start: int, at: int) -> tuple[np.uint64, np.uint64]:
    """The hashes of a token and of the pair that it ends. A row's first token is given twice."""
    return hashes[at], mixed(hashes[at - 1], hashes[at]) if at > start else hashes[at]


@kernel
def _list_terms(offsets: Int64s, hashes: UInt64s, terms: Out[UInt64s]) -> None:
    for row in range(offsets.size - 1):
        for at in range(offsets[row], offsets[row + 1]):
            terms[2 * at], terms[2 * at + 1] = _terms_at(hashes, offsets[row], at)


@inline
def _jaccard(offsets: Int64s, hashes: UInt64s, table: UInt64s, first: int, second: int) -> float:
    """The two low bits of an entry in the hash table say which of the rows have its term."""
    tokens = offsets[first + 1] - offsets[first] + offsets[second + 1] - offsets[second]
    size = 2
    while size < 4 * tokens:
        size *= 2
    for slot in range(size):
        table[slot] = 0
    for row, mark in ((first, _IN_FIRST), (second, _IN_SECOND)):
        for at in range(offsets[row], offsets[row + 1]):
            for term in _terms_at(hashes, offsets[row], at):
                slot = int(np.int64(term >> np.uint64(32))) & (size - 1)
                while table[slot] and table[slot] | _IN_BOTH != term | _IN_BOTH:
                    slot = (slot + 1) & (size - 1)
                table[slot] |= term & ~_IN_BOTH | mark
    either = both = 0
    for slot in range(size):
        either += table[slot] != 0
        both += table[slot] & _IN_BOTH == _IN_BOTH
    return float(both / either)


@inline
def _differ_above_footer(offsets: Int64s, hashes: UInt64s, first: int, second: int) -> bool:
    """Whether two short rows end alike, after messages that share under half of their tokens.

    One person's signature is in too few rows to be known as boilerplate.
    """
    ours, our_end = offsets[first], offsets[first + 1]
    theirs, their_end = offsets[second], offsets[second + 1]
    if our_end - ours > _LONGEST_SIGNED_TEXT:
        return False
    while ours < our_end and theirs < their_end and hashes[ours] == hashes[theirs]:
        ours, theirs = ours + 1, theirs + 1
    while ours < our_end and theirs < their_end and hashes[our_end - 1] == hashes[their_end - 1]:
        our_end, their_end = our_end - 1, their_end - 1
    shorter = min(our_end - ours, their_end - theirs)
    if shorter < _SHORTEST_MESSAGE or offsets[first + 1] - our_end <= ours - offsets[first]:
        return False
    shared = 0
    for at in range(ours, our_end):
        found = False
        for other in range(theirs, their_end):
            found |= hashes[at] == hashes[other]
        shared += found
    return bool(2 * shared < shorter)


@inline
def _root(firsts: Int64s, row: int) -> int:
    while firsts[row] != row:
        firsts[row] = firsts[firsts[row]]
        row = firsts[row]
    return row


@kernel
def _join(
    packed: Int64s,
    signs: Matrix[Bytes],
    offsets: Int64s,
    hashes: UInt64s,
    table: Out[UInt64s],
    similarity: float,
    firsts: Out[Int64s],
) -> None:
    """Join the groups of similar rows among those with equal high halves in `packed`."""
    start = 0
    for at in range(packed.size):
        start = start if packed[at] >> 32 == packed[start] >> 32 else at
        row = packed[at] & 0xFFFFFFFF
        for back in range(min(at - start, _LOOKED_BACK + 1)):
            other = packed[at - back if back else start] & 0xFFFFFFFF
            agreed = 0
            for place in range(signs.shape[1]):
                agreed += signs[row, place] == signs[other, place]
            if agreed < (similarity - 0.2) * signs.shape[1]:
                continue
            ours, theirs = _root(firsts, row), _root(firsts, other)
            if (
                ours != theirs
                and _jaccard(offsets, hashes, table, row, other) >= similarity - 1e-6
                and _jaccard(offsets, hashes, table, ours, theirs) >= similarity / 2
            ):
                firsts[max(ours, theirs)] = min(ours, theirs)


@kernel
def _flatten(firsts: Out[Int64s]) -> None:
    for row in range(firsts.size):
        firsts[row] = firsts[firsts[row]]


@kernel
def _choose(
    offsets: Int64s,
    hashes: UInt64s,
    table: Out[UInt64s],
    equals: Int64s,
    firsts: Int64s,
    similarity: float,
    following: Out[Int64s],
    repeated: Out[Int64s],
    found: Out[Float32s],
) -> None:
    """Compare each row with its group's originals: the first, and then the latest few.

    `following` chains a group's originals in that order.
    """
    for row in range(firsts.size):
        if equals[row] != row:
            repeated[row], found[row] = repeated[equals[row]], found[equals[row]]
        elif firsts[row] != row:
            other = firsts[row]
            for _ in range(_ORIGINALS_TRIED):
                likeness = _jaccard(offsets, hashes, table, row, other)
                if likeness >= similarity - 1e-6 and not _differ_above_footer(
                    offsets, hashes, row, other
                ):
                    repeated[row], found[row] = other, likeness
                other = following[other]
                if other < 0 or repeated[row] != row:
                    break
            if repeated[row] == row:
                following[row], following[firsts[row]] = following[firsts[row]], row
