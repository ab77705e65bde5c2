"""What the tokeniser does with each character, worked out from Python's Unicode database.

A character stands for a run of *pieces*: its compatibility decomposition, case-folded unless case
is kept. Describing all of Unicode would take seconds, so a block is described when first met.
"""

import functools
import threading
import unicodedata

import numpy as np

BLANK, LETTER, SINGLE, MARK, SKIPPED = range(5)
"""A piece parts tokens, joins a word, is a token by itself, joins what it follows, or vanishes."""

# A piece is packed as: UTF-8 bytes (32 bits), their count, kind, combining class, last-piece flag.
SIZE_SHIFT, KIND_SHIFT, ORDER_SHIFT, LAST_SHIFT = 32, 40, 48, 56
BLOCK_SHIFT = 6
CODE_POINTS = 0x110000

# Scripts written without spaces: each character is a token, and n-grams stand in for words.
_UNSPACED = (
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
# Word processors swap these in as people type, and a zero-width space parts words.
_TYPED_AS = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u200b", "''\"\"- ")


class CharacterTable:
    """`pieces[first[code]]` is a character's first piece; `first` is 0 until it is described."""

    def __init__(self, keep_case: bool) -> None:
        self._keep_case = keep_case
        self._lock = threading.Lock()
        self._used = 1
        # Untouched pages of these tables take no memory.
        self.first = np.zeros(CODE_POINTS, np.int32)
        self.pieces = np.zeros(2 * CODE_POINTS, np.int64)
        self.describe(list(range(128 >> BLOCK_SHIFT)))

    def describe(self, blocks: list[int]) -> None:
        with self._lock:
            for block in blocks:
                for code in range(block << BLOCK_SHIFT, (block + 1) << BLOCK_SHIFT):
                    if not self.first[code]:
                        self._add(code)

    def _add(self, code: int) -> None:
        pieces = [_piece(c) for c in _decomposed(chr(code), self._keep_case)]
        pieces[-1] |= 1 << LAST_SHIFT
        self.pieces[self._used : self._used + len(pieces)] = pieces
        # Set last, since other threads may be reading the tables.
        self.first[code] = self._used
        self._used += len(pieces)


@functools.cache
def get_character_table(keep_case: bool) -> CharacterTable:
    return CharacterTable(keep_case)


def _decomposed(character: str, keep_case: bool) -> str:
    text = unicodedata.normalize("NFKD", character)
    if not keep_case:
        text = unicodedata.normalize("NFKD", text.casefold())
    return text.translate(_TYPED_AS)


def _piece(character: str) -> int:
    encoded = character.encode(errors="replace")
    return (
        int.from_bytes(encoded, "little")
        | len(encoded) << SIZE_SHIFT
        | _kind(character) << KIND_SHIFT
        | unicodedata.combining(character) << ORDER_SHIFT
    )


def _kind(character: str) -> int:
    category, code = unicodedata.category(character), ord(character)
    if category[0] == "Z" or category == "Cc":
        return BLANK
    if category == "Cf" or any(low <= code <= high for low, high in _VARIATION_SELECTORS):
        return SKIPPED
    if category[0] == "M":
        return MARK
    if category[0] in "LN" and not any(low <= code <= high for low, high in _UNSPACED):
        return LETTER
    return SINGLE
