"""Documents as columns of text, and cutting them into chunks that fit a core's cache."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from tamis.errors import TamisError
from tamis.native.arrays import Array
from tamis.native.threads import map_in_order

if TYPE_CHECKING:
    import polars as pl

Texts: TypeAlias = "list[str] | pl.Series"
"""One column, with no missing values."""
Documents: TypeAlias = "dict[str, Texts]"

MAX_TEXT_LENGTH = 10_000_000
_CHUNK = 256_000
# Below this, threads cost more than they save.
_SMALL = 200_000
# What a row costs beyond its text, in characters.
_ROW_COST = 12


def count_documents(documents: Documents) -> int:
    return len(next(iter(documents.values())))


def take_documents(documents: Documents, rows: Array) -> Documents:
    return {
        name: [texts[row] for row in rows.tolist()] if isinstance(texts, list) else texts[rows]
        for name, texts in documents.items()
    }


def split_into_chunks(documents: Documents) -> list[Documents]:
    """Consecutive runs of rows, of about equal work. There is always at least one."""
    # For a few short texts, even a call to NumPy would show in the time.
    if (
        count_documents(documents) < 100
        and sum(len(t) for ts in documents.values() for t in ts) <= _SMALL
    ):
        return [documents]
    reached = np.cumsum(check_lengths(documents).sum(axis=0) + _ROW_COST)
    if reached[-1] <= _SMALL:
        return [documents]
    # An even number, so that the last chunk does not leave one of two cores idle.
    count = 2 * (reached[-1] // (2 * _CHUNK) + 1)
    cuts = reached.searchsorted(np.arange(1, count + 1) * reached[-1] // count, "right")
    return [
        {name: texts[start:stop] for name, texts in documents.items()}
        for start, stop in pairwise(sorted({0, *cuts.tolist()}))
    ]


def check_lengths(documents: Documents) -> Array:
    """Refuse a text that is over the limit. Returns the characters of each, (columns, rows)."""
    sizes = np.array([_sizes(texts) for texts in documents.values()])
    if sizes.max(initial=0) > MAX_TEXT_LENGTH:
        raise TamisError(
            f"A text has {sizes.max():,} characters, and the limit is {MAX_TEXT_LENGTH:,}. "
            "Split it into parts."
        )
    return sizes


def map_chunks(
    work: Callable[[Documents], Array], documents: Documents, threads: int | None
) -> Array:
    """The results of `work` on each chunk, end to end."""
    pieces = split_into_chunks(documents)
    if len(pieces) == 1:
        return work(documents)
    return np.concatenate(list(map_in_order(work, pieces, threads)))


def _sizes(texts: Texts) -> Array:
    if isinstance(texts, list):
        return np.fromiter(map(len, texts), np.int64, len(texts))
    return texts.str.len_chars().to_numpy().astype(np.int64)
