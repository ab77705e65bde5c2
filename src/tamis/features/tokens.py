"""The tokeniser: UTF-8 documents in, normalised words, punctuation and symbols out."""

import unicodedata
from typing import NamedTuple

import numpy as np

from tamis.features.character_table import (
    BLANK,
    BLOCK_SHIFT,
    CODE_POINTS,
    KIND_SHIFT,
    LAST_SHIFT,
    LETTER,
    MARK,
    ORDER_SHIFT,
    SINGLE,
    SIZE_SHIFT,
    SKIPPED,
    get_character_table,
)
from tamis.features.strings import PADDING, SPACE, Strings
from tamis.native.arrays import Bytes, Int32s, Int64s, Out
from tamis.native.kernels import inline, kernel

_UNDESCRIBED, _FULL = -1, -2
# Unicode's stream-safe format allows 30 marks in a row; longer runs are not reordered.
_MOST_MARKS = 30
# The longest decomposition, of U+FDFA, with a space before each piece, is well under this.
_MOST_BYTES_PER_CHARACTER = 128


class Tokens(NamedTuple):
    """Row i holds the units `starts[i]:stops[i]`.

    A token's string begins with a space, so any run of tokens is one readable span of the buffer.
    """

    units: Strings
    starts: Int64s
    stops: Int64s


def tokenise(texts: Strings, keep_case: bool = False) -> Tokens:
    table = get_character_table(keep_case)
    rows = np.empty(texts.offsets.size, np.int64)
    marks = np.empty(_MOST_MARKS, np.int64)
    undescribed = np.zeros(CODE_POINTS >> BLOCK_SHIFT, np.uint8)
    room = 3 * int(texts.offsets[-1] - texts.offsets[0]) + 2 * _MOST_BYTES_PER_CHARACTER
    while True:
        letters, bounds = np.empty(room, np.uint8), np.empty(room // 2, np.int64)
        count = _split(*texts, table.first, table.pieces, marks, undescribed, letters, bounds, rows)
        if count >= 0:
            return Tokens(Strings(letters, bounds[: count + 1]), rows[:-1], rows[1:])
        if count == _FULL:
            room *= 2
        table.describe(np.flatnonzero(undescribed).tolist())


def split_characters(words: Strings) -> Tokens:
    """Each token as a row of characters, with a space at both ends to mark its edges.

    The closing space is the first byte of the next token, or of the buffer's padding.
    """
    bounds = ((words.data[: words.offsets[-1] + 2] & 0xC0) != 0x80).nonzero()[0]
    rows = bounds.searchsorted(words.offsets)
    return Tokens(Strings(words.data, bounds), rows[:-1], rows[1:] + 1)


def format_term(term: str) -> str:
    """A term as people write it: accents composed, and no space at its ends."""
    return unicodedata.normalize("NFC", term.strip())


@inline
def _decode(data: Bytes, at: int) -> tuple[int, int]:
    """The code point of the multi-byte character at `at`, and where the next one starts."""
    lead = np.int64(data[at])
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    code = lead & (0x7F >> size)
    for i in range(1, size):
        code = code << 6 | (data[at + i] & 0x3F)
    return int(code), int(at + size)


@inline
def _write(piece: int, letters: Bytes, end: int) -> int:
    for i in range(4):
        letters[np.uint64(end + i)] = piece >> (8 * i) & 0xFF
    return end + (piece >> SIZE_SHIFT & 0xFF)


@inline
def _write_mark(piece: int, marks: Int64s, run: int, letters: Bytes, end: int) -> int:
    """Write a mark into its canonical place among the `run` marks that were just written."""
    place = run
    while place and marks[place - 1] >> ORDER_SHIFT & 0xFF > piece >> ORDER_SHIFT & 0xFF:
        marks[place] = marks[place - 1]
        end -= marks[place] >> SIZE_SHIFT & 0xFF
        place -= 1
    marks[place] = piece
    for i in range(place, run + 1):
        end = _write(marks[i], letters, end)
    return end


@kernel
def _split(
    data: Bytes,
    offsets: Int64s,
    first: Int32s,
    pieces: Int64s,
    marks: Out[Int64s],
    undescribed: Out[Bytes],
    letters: Out[Bytes],
    bounds: Out[Int64s],
    rows: Out[Int64s],
) -> int:
    """Write each token to `letters` and its start to `bounds`. Returns the number of tokens.

    A negative result asks for another call: with more room, or with more blocks described.
    """
    count = end = 0
    complete = True
    for row in range(offsets.size - 1):
        rows[row] = count
        before, run = BLANK, 0
        at, stop = offsets[row], offsets[row + 1]
        while at < stop:
            byte = data[np.uint64(at)]
            if byte < 0x80:
                # No branch depends on the kind: word ends are too irregular to predict.
                piece = pieces[byte + 1]
                kind = piece >> KIND_SHIFT & 0xFF
                opens = (kind != BLANK) & ((kind != LETTER) | (before != LETTER))
                bounds[np.uint64(count)] = end
                letters[np.uint64(end)] = SPACE
                letters[np.uint64(end + opens)] = piece & 0xFF
                count += opens
                end += opens + (kind != BLANK)
                before, run = kind, 0
                at += 1
                continue
            # Keep room for this character, and for all the rest if they are ASCII.
            if end + _MOST_BYTES_PER_CHARACTER + 2 * (offsets[-1] - at) > letters.size:
                return _FULL
            code, at = _decode(data, at)
            index = first[code]
            if index == 0:
                undescribed[code >> BLOCK_SHIFT] = 1
                complete = False
            while index:
                piece = pieces[index]
                index = 0 if piece >> LAST_SHIFT else index + 1
                kind = piece >> KIND_SHIFT & 0xFF
                if kind == SKIPPED:
                    continue
                if kind == BLANK:
                    before, run = BLANK, 0
                    continue
                if before == BLANK or kind == SINGLE or (kind == LETTER and before != LETTER):
                    bounds[count] = end
                    letters[end] = SPACE
                    count += 1
                    end += 1
                    before = LETTER if kind == MARK else kind
                if piece >> ORDER_SHIFT & 0xFF and run < _MOST_MARKS:
                    end = _write_mark(piece, marks, run, letters, end)
                    run += 1
                else:
                    end = _write(piece, letters, end)
                    run = 0
    rows[offsets.size - 1] = count
    bounds[count] = end
    for i in range(PADDING):
        letters[end + i] = SPACE
    return count if complete else _UNDESCRIBED
