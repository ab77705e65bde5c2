"""Sets of documents as Base64 bitmaps, in which a million take 167 kB. See core/bitmap.js."""

import base64

import numpy as np

from tamis.errors import TamisError
from tamis.native.arrays import Bools


def encode_bitmap(is_member: Bools) -> str:
    """Pack an array that has an entry for each document."""
    return base64.b64encode(np.packbits(is_member, bitorder="little").tobytes()).decode()


def decode_bitmap(bitmap: str) -> list[int]:
    """Return the documents of a bitmap, in ascending order."""
    try:
        packed = np.frombuffer(base64.b64decode(bitmap, validate=True), np.uint8)
    except ValueError:
        raise TamisError("The selection could not be read. Reload the page.") from None
    return list(np.unpackbits(packed, bitorder="little").nonzero()[0].tolist())
