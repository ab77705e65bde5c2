"""An external shuffle: each row goes to one of many buckets on disk, by its random key."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from tamis.data.scratch import ArrayLocation, ScratchFile

RANDOM_KEY = "\0random key"
"""The name of a column of random 64-bit numbers. The low byte picks the bucket."""
_N_BUCKETS = 256
# What a row costs in training beyond its text, expressed in bytes of text.
_ROW_OVERHEAD = 60


class _Segment(NamedTuple):
    """Some rows of one bucket, on disk."""

    bucket: int
    cost: int
    location: ArrayLocation


class Shuffler:
    """Takes rows in any order, and gives them back in random blocks."""

    def __init__(self, scratch: ScratchFile, block_bytes: int) -> None:
        self._scratch = scratch
        self._block_bytes = block_bytes
        self._buffer: list[pl.DataFrame] = []
        self._buffered_bytes = 0
        self._segments: list[_Segment] = []

    def add(self, frame: pl.DataFrame) -> None:
        """Take rows that have a `RANDOM_KEY`."""
        self._buffer.append(frame)
        self._buffered_bytes += int(frame.estimated_size()) + _ROW_OVERHEAD * frame.height
        if self._buffered_bytes > 2 * self._block_bytes:
            self._flush()

    def blocks(self, seed: int) -> Iterator[pl.DataFrame]:
        """Yield all rows in blocks of about `block_bytes`, each a random sample of the whole."""
        self._flush()
        order = np.random.default_rng(seed).permutation(len(self._segments)).tolist()
        shuffled = [self._segments[index] for index in order]
        parts = []
        cost = 0
        for segment in sorted(shuffled, key=lambda segment: segment.bucket):
            parts.append(pl.read_ipc_stream(self._scratch.get(segment.location).tobytes()))
            cost += segment.cost
            if cost >= self._block_bytes:
                yield pl.concat(parts, rechunk=True)
                parts = []
                cost = 0
        if parts:
            yield pl.concat(parts, rechunk=True)

    def _flush(self) -> None:
        if not self._buffer:
            return
        frame = pl.concat(self._buffer, how="vertical_relaxed")
        self._buffer = []
        self._buffered_bytes = 0
        buckets = frame[RANDOM_KEY].to_numpy().astype(np.uint8)
        frame = frame[buckets.argsort(kind="stable")]
        start = 0
        for bucket, n_rows in enumerate(np.bincount(buckets, minlength=_N_BUCKETS).tolist()):
            if n_rows:
                self._write(bucket, frame.slice(start, n_rows))
            start += n_rows

    def _write(self, bucket: int, rows: pl.DataFrame) -> None:
        file = io.BytesIO()
        # The oldest Arrow layout copies a slice's own strings, and not the buffers that it shares.
        rows.write_ipc_stream(file, compat_level=pl.CompatLevel.oldest())
        location = self._scratch.put(np.frombuffer(file.getbuffer(), np.uint8))
        cost = location.shape[0] + _ROW_OVERHEAD * rows.height
        self._segments.append(_Segment(bucket, cost, location))
