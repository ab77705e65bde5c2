"""Group texts that are the same or nearly so.

Two texts are near duplicates when the Jaccard similarity of their sets of words and word pairs
reaches a threshold, boilerplate aside. MinHash (Broder 1997) proposes pairs, and each is then
checked exactly.
"""

from typing import NamedTuple

import numpy as np
import rensa

from tamis.features.boilerplate import without_boilerplate
from tamis.features.documents import Texts
from tamis.features.ngrams import count_ngrams
from tamis.features.words import Words, words_of
from tamis.native.arrays import Array, Bytes, Float32s, Grid, Int32s, Int64s, Out, offsets_of
from tamis.native.kernels import kernel, step
from tamis.native.threads import in_order

SIMILARITY = 0.7
"""One word in nine changed, or one word added to four."""
# A pair at 0.7 shares a band 99.6 times in 100.
_BANDS, _HASHES_A_BAND = 20, 4
# In a crowded band, a row is compared with the first and with this many before it.
_LOOKED_BACK = 3
_ORIGINALS_TRIED = 32
_ODD = np.uint64(0x9E3779B97F4A7C15)


class _Groups(NamedTuple):
    offsets: Int64s
    keys: Int32s
    """The hashes of each text's terms."""
    table: Int32s
    """Room in which to compare two texts."""
    equals: Int64s
    """The first row with the same words in the same order."""
    firsts: Int64s


def near_duplicates(texts: Texts, threads: int | None) -> Int64s:
    """For each text the first row of its group, in which each text is near to some other.

    Empty texts are each their own. Groups join only while their first rows stay half as similar as
    the threshold, so no chain of small edits leads far.
    """
    return _grouped(texts, threads, SIMILARITY).firsts


def originals(texts: Texts, threads: int | None, similarity: float) -> tuple[Int64s, Float32s]:
    """For each text the earlier one that it repeats, or else its own row, and their similarity.

    A text that is repeated repeats none itself. At 1, even boilerplate and the order of words must
    agree.
    """
    rows = len(texts)
    repeated, found = np.arange(rows), np.ones(rows, np.float32)
    _choose(*_grouped(texts, threads, similarity), similarity, np.full(rows, -1), repeated, found)
    return repeated, found


def _grouped(texts: Texts, threads: int | None, similarity: float) -> _Groups:
    words = words_of(texts, threads)
    if similarity < 1:
        words = without_boilerplate(words)
    pieces = list(zip(*in_order(_sketched, words.parts(), threads), strict=True))
    del words
    sizes, keys, bands, signs = (np.concatenate(pieces.pop(0)) for _ in range(4))
    firsts, filled = np.arange(len(texts)), sizes.nonzero()[0]
    sets = offsets_of(sizes), keys, np.empty(4 * int(sizes.max(initial=1)), np.int32)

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


def _sketched(piece: Words) -> tuple[Array, Array, Array, Array]:
    """Each row's number of terms; their hashes; a hash of the whole text and of each band of its
    signature; and the signature's low bytes."""
    tokens = piece.as_tokens()
    grams, hashes = count_ngrams(tokens, 1, 2), _BANDS * _HASHES_A_BAND
    sketch = rensa.RMinHash.digest_matrix_from_flat_token_hashes
    found = sketch(grams.keys, grams.offsets.astype(np.uint64), hashes, 0).to_rows()
    signature = np.array(found, np.uint64).reshape(-1, _BANDS, _HASHES_A_BAND)
    bands = np.zeros(signature.shape[:2], np.uint64)
    for place in range(_HASHES_A_BAND):
        bands = (bands + signature[:, :, place]) * _ODD
    whole = grams.fingerprints() + (tokens.stops - tokens.starts).astype(np.uint64) * _ODD
    bands = np.column_stack([whole, bands]) >> np.uint64(33)
    keys = (grams.keys >> np.uint64(33)).astype(np.int32)
    return (
        np.diff(grams.offsets),
        keys,
        bands.astype(np.int32),
        signature.astype(np.uint8).reshape(-1, hashes),
    )


@step
def _jaccard(offsets: Int64s, keys: Int32s, table: Int32s, first: int, second: int) -> float:
    size = 2
    while size < 2 * (offsets[first + 1] - offsets[first]):
        size *= 2
    for slot in range(size):
        table[slot] = -1
    shared = 0
    for row in (first, second):
        for at in range(offsets[row], offsets[row + 1]):
            slot = keys[at] & (size - 1)
            while table[slot] >= 0 and table[slot] != keys[at]:
                slot = (slot + 1) & (size - 1)
            if row == first:
                table[slot] = keys[at]
            elif table[slot] >= 0:
                shared += 1
    both = offsets[first + 1] - offsets[first] + offsets[second + 1] - offsets[second]
    return float(shared / (both - shared))


@step
def _root(firsts: Int64s, row: int) -> int:
    while firsts[row] != row:
        firsts[row] = firsts[firsts[row]]
        row = firsts[row]
    return row


@kernel
def _join(
    packed: Int64s,
    signs: Grid[Bytes],
    offsets: Int64s,
    keys: Int32s,
    table: Out[Int32s],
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
                and _jaccard(offsets, keys, table, row, other) >= similarity - 1e-6
                and _jaccard(offsets, keys, table, ours, theirs) >= similarity / 2
            ):
                firsts[max(ours, theirs)] = min(ours, theirs)


@kernel
def _flatten(firsts: Out[Int64s]) -> None:
    for row in range(firsts.size):
        firsts[row] = firsts[firsts[row]]


@kernel
def _choose(
    offsets: Int64s,
    keys: Int32s,
    table: Out[Int32s],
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
                likeness = _jaccard(offsets, keys, table, row, other)
                if likeness >= similarity - 1e-6:
                    repeated[row], found[row] = other, likeness
                other = following[other]
                if other < 0 or repeated[row] != row:
                    break
            if repeated[row] == row:
                following[row], following[firsts[row]] = following[firsts[row]], row
