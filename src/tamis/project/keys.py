"""Keys that are equal for the same text or cell, whichever file format it came in."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Hashable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import polars as pl

from tamis.data.cells import value_as_text

_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+([eE][+-]?\d+)?|[eE][+-]\d+)")
_LOOSE_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")
# A list as pandas writes it. The second group is its first item.
_PYTHON_LIST = re.compile(r"""\[(['"])([^\\]+?)\1[,\]]""")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?")


def normalise_text(text: str) -> str:
    """Normalise case, whitespace and Unicode form, and drop a spreadsheet's leading apostrophe."""
    text = unicodedata.normalize("NFC", text)
    # Most texts have only single spaces, and need no splitting.
    has_single_spaces = text.isprintable() and "  " not in text
    text = text.rstrip() if has_single_spaces else " ".join(text.split())
    return text.casefold().lstrip("' ")


def hash_text(content: str) -> bytes:
    """Return the 16-byte hash that serves as a document's key."""
    return hashlib.blake2b(content.encode(), digest_size=16).digest()


def text_keys(fields: pl.DataFrame) -> list[bytes | None]:
    """Return the document key of each row's fields, or None for a row without text."""
    columns = (map(normalise_text, texts) for texts in fields)
    contents = map("\n".join, zip(*columns, strict=True))
    return [hash_text(content) if content.strip() else None for content in contents]


def cell_key(text: str) -> Hashable:
    """Return the key of a cell, or None if it is blank. Case is kept, since ids depend on it."""
    text = " ".join(unicodedata.normalize("NFC", text).split()).lstrip("' ")
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            return _list_key(json.loads(text))
    if text.lower() in ("true", "false"):
        return text.lower()
    # Excel keeps fifteen digits of a number, and the milliseconds of a time.
    if _DECIMAL.fullmatch(text):
        return f"{float(text):.15g}"
    if _ISO_TIME.fullmatch(text):
        with suppress(ValueError, OverflowError):
            rounded = datetime.fromisoformat(text) + timedelta(microseconds=500)
            if rounded.tzinfo:
                rounded = rounded.astimezone(UTC)
            return rounded.isoformat(timespec="milliseconds")
    return text or None


def asreview_cell_key(text: str) -> Hashable:
    """Return a looser key, which survives a round trip through ASReview.

    ASReview reads `007` as 7, joins lists with semicolons, and may keep only their first item.
    """
    python_list = _PYTHON_LIST.match(text)
    key = cell_key(python_list[2] if python_list else text)
    while isinstance(key, tuple):
        key = key[0]
    if key is None:
        return None
    first_item = str(key).partition(";")[0].strip()
    return f"{float(first_item):.15g}" if _LOOSE_NUMBER.fullmatch(first_item) else first_item


def _list_key(items: list[object]) -> Hashable:
    """A list of one item gets that item's key, since RIS cannot tell the two apart."""
    keys = tuple(filter(None, (cell_key(value_as_text(item) or "") for item in items)))
    return keys if len(keys) > 1 else next(iter(keys), None)
