"""Replace the empty string that some services, such as ServiceNow, write for an absent object.

A key that holds both objects and strings could not become a struct column.
"""

import re
from typing import TypeAlias

import polars as pl

Keys: TypeAlias = frozenset[bytes]
"""JSON keys as they are written, with their quotes."""

# A quote inside a string has a backslash before it, so this matches only keys.
_KEY = r'"[^"\\]+"\s*:\s*'
_OBJECT_START = r"\{"
_EMPTY_STRING = '""'


class MixedKeyFinder:
    """Finds the keys that hold objects in some rows and empty strings in others."""

    def __init__(self) -> None:
        self._keys: dict[str, Keys] = {_OBJECT_START: frozenset(), _EMPTY_STRING: frozenset()}

    def update(self, lines: bytes) -> Keys:
        """Scan more JSON Lines, and return all such keys that have been found so far."""
        text = pl.Series([lines]).cast(pl.String)
        for value in self._keys:
            if text.str.contains(rf'":\s*{value}').item():
                pairs = text.str.extract_all(_KEY + value).explode().drop_nulls().unique()
                self._keys[value] |= {pair.rpartition(":")[0].strip().encode() for pair in pairs}
        return self._keys[_OBJECT_START] & self._keys[_EMPTY_STRING]


def nullify_empty_strings(lines: bytes, keys: Keys) -> bytes:
    """Replace each empty string under one of `keys` with null."""
    if not keys:
        return lines
    any_key = b"|".join(map(re.escape, keys))
    return re.sub(rb'(%b)\s*:\s*""' % any_key, rb"\1:null", lines)
