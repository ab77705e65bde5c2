"""Shuffle more rows than fit in memory: each goes to one of many buckets on disk, by its lot."""

import io
from collections.abc import Iterator

import numpy as np
import polars as pl

from tamis.data.scratch import ArrayLocation, ScratchFile

LOT = "\0lot"
"""A column of random 64-bit numbers."""
_BUCKETS = 256
# What a row takes in training beyond its text, counted in bytes of text.
_ROW_COST = 60


class Shuffler:
    def __init__(self, scratch: ScratchFile, block_bytes: int) -> None:
        self._scratch, self._block_bytes = scratch, block_bytes
        self._waiting: list[pl.DataFrame] = []
        self._size = 0
        self._segments: list[tuple[int, int, ArrayLocation]] = []

    def add(self, frame: pl.DataFrame) -> None:
        self._waiting.append(frame)
        self._size += _cost(frame)
        if self._size > 2 * self._block_bytes:
            self._flush()

    def blocks(self, seed: int) -> Iterator[pl.DataFrame]:
        """Each is a random sample of all rows, of about `block_bytes`."""
        self._flush()
        order = np.random.default_rng(seed).permutation(len(self._segments)).tolist()
        parts, size = [], 0
        for at in sorted(order, key=lambda at: self._segments[at][0]):
            _, cost, place = self._segments[at]
            parts.append(pl.read_ipc_stream(self._scratch.get(place).tobytes()))
            if (size := size + cost) >= self._block_bytes:
                yield pl.concat(parts, rechunk=True)
                parts, size = [], 0
        if parts:
            yield pl.concat(parts, rechunk=True)

    def _flush(self) -> None:
        if not self._waiting:
            return
        frame, self._waiting, self._size = pl.concat(self._waiting, how="vertical_relaxed"), [], 0
        buckets = frame[LOT].to_numpy().astype(np.uint8)
        frame, start = frame[buckets.argsort(kind="stable")], 0
        for bucket, rows in enumerate(np.bincount(buckets, minlength=_BUCKETS).tolist()):
            if rows:
                # The oldest layout copies a slice's own strings, not the buffers that it shares.
                frame.slice(start, rows).write_ipc_stream(
                    file := io.BytesIO(), compat_level=pl.CompatLevel.oldest()
                )
                place = self._scratch.put(np.frombuffer(file.getbuffer(), np.uint8))
                self._segments.append((bucket, place.shape[0] + _ROW_COST * rows, place))
            start += rows


def _cost(frame: pl.DataFrame) -> int:
    return int(frame.estimated_size()) + _ROW_COST * frame.height
