"""Documents as columns of text, and cutting them into chunks that fit a core's cache."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from tamis.errors import TamisError

if TYPE_CHECKING:
    import polars as pl

Texts: TypeAlias = "list[str] | pl.Series"
"""One column, with no missing values."""
Documents: TypeAlias = "dict[str, Texts]"

LONGEST_TEXT = 10_000_000
_CHUNK = 128_000
# What a row costs beyond its text, in characters.
_ROW_COST = 16


def height(documents: Documents) -> int:
    return len(next(iter(documents.values())))


def chunks(documents: Documents) -> list[Documents]:
    """Consecutive runs of rows, of about equal work. There is always at least one."""
    sizes = [_sizes(texts) for texts in documents.values()]
    total = sum(map(sum, sizes)) + _ROW_COST * len(sizes[0])
    if total <= _CHUNK:
        return [documents]
    lengths = np.array(sizes)
    if lengths.max() > LONGEST_TEXT:
        raise TamisError(
            f"A text has {lengths.max():,} characters, and the limit is {LONGEST_TEXT:,}. "
            "Split it into parts."
        )
    reached = np.cumsum(lengths.sum(axis=0) + _ROW_COST)
    cuts = reached.searchsorted(np.linspace(0, total, total // _CHUNK + 2)[1:], "right")
    return [
        {name: texts[start:stop] for name, texts in documents.items()}
        for start, stop in pairwise(sorted({0, *cuts.tolist()}))
    ]


def _sizes(texts: Texts) -> list[int]:
    return list(map(len, texts)) if isinstance(texts, list) else texts.str.len_chars().to_list()
