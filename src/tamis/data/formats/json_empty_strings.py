"""The empty string that some services, such as ServiceNow, write in place of an absent object."""

import re
from typing import TypeAlias

import polars as pl

Keys: TypeAlias = frozenset[bytes]

# A quote inside a string has a backslash before it, so these match only keys.
_KEY = r'"[^"\\]+"\s*:\s*'
_OBJECT, _EMPTY = r"\{", '""'


class EmptyObjects:
    def __init__(self) -> None:
        self._found: dict[str, Keys] = {_OBJECT: frozenset(), _EMPTY: frozenset()}

    def keys_with(self, lines: bytes) -> Keys:
        """The keys that hold both objects and empty strings, in these lines or earlier ones."""
        text = pl.Series([lines]).cast(pl.String)
        for value in self._found:
            if text.str.contains(rf'":\s*{value}').item():
                pairs = text.str.extract_all(_KEY + value).explode().drop_nulls().unique()
                self._found[value] |= {pair.rpartition(":")[0].strip().encode() for pair in pairs}
        return self._found[_OBJECT] & self._found[_EMPTY]


def with_nulls(lines: bytes, keys: Keys) -> bytes:
    """With null for each empty string under these keys, so that their objects stay objects."""
    if not keys:
        return lines
    return re.sub(rb'(%b)\s*:\s*""' % b"|".join(map(re.escape, keys)), rb"\1:null", lines)
