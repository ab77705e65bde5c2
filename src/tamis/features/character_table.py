"""The tokeniser's look-up table for characters, built from Python's Unicode database.

Each character maps to a run of *pieces*: the characters of its compatibility decomposition (NFKD),
case-folded unless case is kept. Filling the table for all of Unicode would take seconds, so a
block of characters is added when one of them is first met.
"""

import functools
import threading
import unicodedata

import numpy as np

# The kinds of piece.
BLANK = 0
"""Separates tokens."""
LETTER = 1
"""Joins adjacent letters to form a word. Digits count as letters."""
SINGLE = 2
"""Is a token by itself, such as a punctuation mark, an emoji or a Han character."""
MARK = 3
"""A combining mark, which joins the token before it."""
SKIPPED = 4
"""Is removed, such as a soft hyphen."""

# A piece is packed into 64 bits. Its UTF-8 bytes take the low 32, and each of these takes a byte.
SIZE_SHIFT = 32
"""The number of UTF-8 bytes."""
KIND_SHIFT = 40
ORDER_SHIFT = 48
"""The canonical combining class, by which marks are ordered."""
LAST_SHIFT = 56
"""Set in the last piece of a character."""

BLOCK_SHIFT = 6
"""A block has 2**6 code points."""
CODE_POINTS = 0x110000
_ASCII_CHARACTERS = 128

# Scripts written without spaces: each character is a token, and n-grams stand in for words.
_UNSPACED_SCRIPTS = (
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x312F),  # Japanese kana, Bopomofo
    (0x31F0, 0x31FF),  # kana extensions
    (0x3400, 0x9FFF),  # Han
    (0xF900, 0xFAFF),  # Han compatibility forms
    (0x20000, 0x3FFFF),  # Han extensions
)
_VARIATION_SELECTORS = ((0xFE00, 0xFE0F), (0xE0100, 0xE01EF))
# Word processors replace plain quotes and hyphens with these. A zero-width space separates words.
_TO_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u200b", "''\"\"- ")


class CharacterTable:
    """The pieces of each character, starting at `pieces[first_piece[code]]`.

    `first_piece[code]` is 0 until the character's block is added. ASCII is added first, and has one
    piece per character, so its pieces are at `code + 1`.
    """

    def __init__(self, keep_case: bool) -> None:
        self._keep_case = keep_case
        self._lock = threading.Lock()
        self._next_piece = 1
        # Untouched pages of these arrays take no memory.
        self.first_piece = np.zeros(CODE_POINTS, np.int32)
        self.pieces = np.zeros(2 * CODE_POINTS, np.int64)
        self.add_blocks(list(range(_ASCII_CHARACTERS >> BLOCK_SHIFT)))

    def add_blocks(self, blocks: list[int]) -> None:
        """Add the characters of these blocks, unless they are in the table already."""
        with self._lock:
            for block in blocks:
                for code in range(block << BLOCK_SHIFT, (block + 1) << BLOCK_SHIFT):
                    if not self.first_piece[code]:
                        self._add_character(code)

    def _add_character(self, code: int) -> None:
        pieces = [_pack_piece(part) for part in _decompose(chr(code), self._keep_case)]
        pieces[-1] |= 1 << LAST_SHIFT
        self.pieces[self._next_piece : self._next_piece + len(pieces)] = pieces
        # Set this after the pieces, since other threads may be reading the table.
        self.first_piece[code] = self._next_piece
        self._next_piece += len(pieces)


@functools.cache
def get_character_table(keep_case: bool) -> CharacterTable:
    """Return the table that the whole process shares."""
    return CharacterTable(keep_case)


def _decompose(character: str, keep_case: bool) -> str:
    text = unicodedata.normalize("NFKD", character)
    if not keep_case:
        text = unicodedata.normalize("NFKD", text.casefold())
    return text.translate(_TO_PLAIN_PUNCTUATION)


def _pack_piece(character: str) -> int:
    encoded = character.encode(errors="replace")
    return (
        int.from_bytes(encoded, "little")
        | len(encoded) << SIZE_SHIFT
        | _piece_kind(character) << KIND_SHIFT
        | unicodedata.combining(character) << ORDER_SHIFT
    )


def _piece_kind(character: str) -> int:
    category = unicodedata.category(character)
    code = ord(character)
    if category[0] == "Z" or category == "Cc":
        return BLANK
    if category == "Cf" or any(low <= code <= high for low, high in _VARIATION_SELECTORS):
        return SKIPPED
    if category[0] == "M":
        return MARK
    if category[0] in "LN" and not any(low <= code <= high for low, high in _UNSPACED_SCRIPTS):
        return LETTER
    return SINGLE
