"""The tokeniser: it splits UTF-8 documents into normalised words, punctuation and symbols."""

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

# What the kernel returns when it must be called again.
_MISSING_BLOCKS = -1
_BUFFER_FULL = -2
# Unicode's stream-safe format allows 30 combining marks in a row. Longer runs are not reordered.
_MAX_MARKS = 30
# The longest decomposition, of U+FDFA, with a space before each piece, is well under this.
_MAX_BYTES_PER_CHARACTER = 128


class Tokens(NamedTuple):
    """Row i holds the units `starts[i]:stops[i]`. A unit is a token, or a character of a word.

    Each token begins with a space, so any run of tokens is one readable span of the buffer.
    """

    units: Strings
    starts: Int64s
    stops: Int64s


def tokenise(texts: Strings, keep_case: bool = False) -> Tokens:
    """Split texts into tokens in Unicode's NFKD form, case-folded unless `keep_case` is set."""
    table = get_character_table(keep_case)
    row_offsets = np.empty(texts.offsets.size, np.int64)
    marks = np.empty(_MAX_MARKS, np.int64)
    missing_blocks = np.zeros(CODE_POINTS >> BLOCK_SHIFT, np.uint8)
    capacity = 3 * int(texts.offsets[-1] - texts.offsets[0]) + 2 * _MAX_BYTES_PER_CHARACTER
    while True:
        data = np.empty(capacity, np.uint8)
        offsets = np.empty(capacity // 2, np.int64)
        result = _tokenise(
            *texts,
            table.first_piece,
            table.pieces,
            marks,
            missing_blocks,
            data,
            offsets,
            row_offsets,
        )
        if result >= 0:
            return Tokens(Strings(data, offsets[: result + 1]), row_offsets[:-1], row_offsets[1:])
        if result == _BUFFER_FULL:
            capacity *= 2
        table.add_blocks(np.flatnonzero(missing_blocks).tolist())


def split_characters(words: Strings) -> Tokens:
    """Turn each token into a row of characters, with a space at both ends to mark its boundaries.

    The closing space is the first byte of the next token, or of the buffer's padding.
    """
    # Every byte but a UTF-8 continuation byte starts a character.
    starts_character = (words.data[: words.offsets[-1] + 2] & 0xC0) != 0x80
    offsets = starts_character.nonzero()[0]
    row_offsets = offsets.searchsorted(words.offsets)
    return Tokens(Strings(words.data, offsets), row_offsets[:-1], row_offsets[1:] + 1)


def format_term(term: str) -> str:
    """Return a term as people write it: with accents composed, and no space at its ends."""
    return unicodedata.normalize("NFC", term.strip())


@inline
def _decode_utf8(data: Bytes, start: int) -> tuple[int, int]:
    """Return the code point of the multi-byte character at `start`, and where the next starts."""
    lead = np.int64(data[start])
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    code = lead & (0x7F >> size)
    for i in range(1, size):
        code = (code << 6) | (data[start + i] & 0x3F)
    return int(code), int(start + size)


@inline
def _piece_size(piece: int) -> int:
    return (piece >> SIZE_SHIFT) & 0xFF


@inline
def _piece_kind(piece: int) -> int:
    return (piece >> KIND_SHIFT) & 0xFF


@inline
def _combining_class(piece: int) -> int:
    return (piece >> ORDER_SHIFT) & 0xFF


@inline
def _write_piece(piece: int, output: Bytes, end: int) -> int:
    """Write a piece's bytes at `end`, and return the new end."""
    for i in range(4):
        output[np.uint64(end + i)] = (piece >> (8 * i)) & 0xFF
    return end + _piece_size(piece)


@inline
def _write_mark(piece: int, marks: Int64s, n_marks: int, output: Bytes, end: int) -> int:
    """Insert a mark in canonical order among the `n_marks` just written. Return the new end."""
    position = n_marks
    while position and _combining_class(marks[position - 1]) > _combining_class(piece):
        marks[position] = marks[position - 1]
        end -= _piece_size(marks[position])
        position -= 1
    marks[position] = piece
    for i in range(position, n_marks + 1):
        end = _write_piece(marks[i], output, end)
    return end


@kernel
def _tokenise(
    data: Bytes,
    offsets: Int64s,
    first_piece: Int32s,
    pieces: Int64s,
    marks: Out[Int64s],
    missing_blocks: Out[Bytes],
    output: Out[Bytes],
    token_offsets: Out[Int64s],
    row_offsets: Out[Int64s],
) -> int:
    """Tokenise the strings `data` and `offsets` into the strings `output` and `token_offsets`.

    `first_piece` and `pieces` are those of a `CharacterTable`, and `marks` is scratch space.
    `row_offsets` (rows + 1,) receives each row's first token.

    Returns the number of tokens. `_BUFFER_FULL` asks for another call with a larger `output`, and
    `_MISSING_BLOCKS` for one after the blocks flagged in `missing_blocks` have been added.
    """
    n_tokens = 0
    end = 0
    is_complete = True
    for row in range(offsets.size - 1):
        row_offsets[row] = n_tokens
        previous = BLANK
        n_marks = 0
        position, stop = offsets[row], offsets[row + 1]
        while position < stop:
            byte = data[np.uint64(position)]
            if byte < 0x80:
                # ASCII takes no branch on the kind, since word ends are too irregular to predict.
                # A space and the character are always written, and kept only if `end` passes them.
                piece = pieces[byte + 1]
                kind = _piece_kind(piece)
                starts_token = (kind != BLANK) & ((kind != LETTER) | (previous != LETTER))
                token_offsets[np.uint64(n_tokens)] = end
                output[np.uint64(end)] = SPACE
                output[np.uint64(end + starts_token)] = piece & 0xFF
                n_tokens += starts_token
                end += starts_token + (kind != BLANK)
                previous = kind
                n_marks = 0
                position += 1
                continue
            # Keep room for this character, and for all the rest if they are ASCII.
            if end + _MAX_BYTES_PER_CHARACTER + 2 * (offsets[-1] - position) > output.size:
                return _BUFFER_FULL
            code, position = _decode_utf8(data, position)
            index = first_piece[code]
            if index == 0:
                missing_blocks[code >> BLOCK_SHIFT] = 1
                is_complete = False
            while index:
                piece = pieces[index]
                index = 0 if piece >> LAST_SHIFT else index + 1
                kind = _piece_kind(piece)
                if kind == SKIPPED:
                    continue
                if kind == BLANK:
                    previous = BLANK
                    n_marks = 0
                    continue
                if previous == BLANK or kind == SINGLE or (kind == LETTER and previous != LETTER):
                    token_offsets[n_tokens] = end
                    output[end] = SPACE
                    n_tokens += 1
                    end += 1
                    previous = LETTER if kind == MARK else kind
                if _combining_class(piece) and n_marks < _MAX_MARKS:
                    end = _write_mark(piece, marks, n_marks, output, end)
                    n_marks += 1
                else:
                    end = _write_piece(piece, output, end)
                    n_marks = 0
    row_offsets[offsets.size - 1] = n_tokens
    token_offsets[n_tokens] = end
    for i in range(PADDING):
        output[end + i] = SPACE
    return n_tokens if is_complete else _MISSING_BLOCKS
