"""Many strings in one UTF-8 buffer, laid out as Arrow does."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tamis.native.arrays import Array, Bytes, Int64s, Out, offsets_from_lengths
from tamis.native.kernels import kernel

if TYPE_CHECKING:
    import polars as pl

PADDING = 16
"""Spaces that follow the last string, so that kernels can read whole machine words."""
SPACE = 32
_PAD = b" " * PADDING


class Strings(NamedTuple):
    """String i is `data[offsets[i]:offsets[i + 1]]`."""

    data: Bytes
    offsets: Int64s

    @property
    def size(self) -> int:
        return self.offsets.size - 1

    def take(self, indices: Array) -> Strings:
        return copy_spans(self.data, self.offsets[indices], self.offsets[1:][indices])

    def to_list(self) -> list[str]:
        data = self.data.tobytes()
        return [data[a:b].decode(errors="replace") for a, b in pairwise(self.offsets.tolist())]


def from_bytes(data: bytes, lengths: Array) -> Strings:
    return Strings(np.frombuffer(data + _PAD, np.uint8), offsets_from_lengths(lengths))


def from_list(texts: Sequence[str]) -> Strings:
    """Pack Python strings exactly. Half of a surrogate pair becomes a question mark."""
    encoded = [text.encode(errors="replace") for text in texts]
    return from_bytes(b"".join(encoded), np.fromiter(map(len, encoded), np.int64, len(encoded)))


def concat(first: Strings, second: Strings) -> Strings:
    data = b"".join(part.data[part.offsets[0] : part.offsets[-1]].data for part in (first, second))
    return from_bytes(data, np.append(np.diff(first.offsets), np.diff(second.offsets)))


def append_empty(texts: Strings, count: int) -> Strings:
    """With so many empty strings after them."""
    return Strings(texts.data, np.append(texts.offsets, np.full(count, texts.offsets[-1])))


def from_series(texts: pl.Series) -> Strings:
    """Pack a Polars column of strings without nulls, making no Python object per row."""
    import polars as pl

    padded = pl.concat([texts, pl.Series([" " * PADDING])], rechunk=False)
    data = np.frombuffer(padded.str.join("").cast(pl.Binary).item(), np.uint8)
    return Strings(data, offsets_from_lengths(texts.str.len_bytes().to_numpy()))


def to_series(texts: Sequence[str] | pl.Series) -> pl.Series:
    import polars as pl

    if isinstance(texts, pl.Series):
        return texts
    return pl.Series([text.encode(errors="replace") for text in texts], dtype=pl.Binary).cast(str)


def pack_documents(texts: Sequence[str] | pl.Series) -> Strings:
    """Pack documents by the fastest route, which may leave a control character between them."""
    if not isinstance(texts, Sequence):
        return from_series(texts)
    data = np.frombuffer("\0".join(["", *texts, " " * PADDING]).encode(errors="replace"), np.uint8)
    offsets = (data == 0).nonzero()[0]
    # More NULs than documents: some text holds its own.
    return Strings(data, offsets) if offsets.size == len(texts) + 1 else from_list(texts)


def copy_spans(data: Bytes, starts: Int64s, stops: Int64s) -> Strings:
    """Copy `data[start:stop]` for each pair. `data` must end in `PADDING` spare bytes."""
    offsets = offsets_from_lengths(stops - starts)
    copied = np.empty(offsets[-1] + PADDING, np.uint8)
    _copy(data, starts, offsets, copied)
    return Strings(copied, offsets)


@kernel
def _copy(data: Bytes, starts: Int64s, offsets: Int64s, copied: Out[Bytes]) -> None:
    for i in range(starts.size):
        # Whole blocks overshoot into the next string's place, but spare a branch per byte.
        for block in range(0, offsets[i + 1] - offsets[i], PADDING):
            source, target = np.uint64(starts[i] + block), np.uint64(offsets[i] + block)
            for j in range(PADDING):
                copied[target + np.uint64(j)] = data[source + np.uint64(j)]
    for j in range(PADDING):
        copied[offsets[-1] + j] = SPACE
