"""Parquet, some rows at a time."""

import queue
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

import polars as pl

from tamis.data.cells import cast_to_text, replace_dtype
from tamis.data.frames.huggingface import METADATA_KEY, names_in_metadata, with_names
from tamis.data.limits import LARGEST_DOCUMENT, check_columns, check_compression_ratio
from tamis.data.source import BATCH_BYTES, Source
from tamis.errors import TamisError, first_line

_PARQUET_ROWS = 20_000
_GROUP_ROWS = 50_000


def read_parquet(source: Source) -> Iterator[pl.DataFrame]:
    try:
        with source.open(LARGEST_DOCUMENT) as file:
            content = source.whole(file) if source.packed else str(source.path)
        table = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        check_columns(len(table.collect_schema()), source.name)
        total, done = table.select(pl.len()).collect().item(), 0
        names = names_in_metadata(pl.read_parquet_metadata(content).get(METADATA_KEY))
        source.class_names = names
        yield with_names(table.clear().collect(), names, source.name)
        rows, unpacked = _PARQUET_ROWS, 0
        while done < total:
            frame = table.slice(done, rows).collect()
            done += rows
            size = max(int(frame.estimated_size()), 8 * rows)
            rows, unpacked = max(rows, 8 * BATCH_BYTES * rows // size), unpacked + size
            if source.path and not source.options.streamed:
                check_compression_ratio(source.path.stat().st_size, unpacked, source.name)
            source.fraction_read = min(done / total, 1)
            yield with_names(frame, names, source.name)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TamisError(
            f"{source.name} cannot be read as Parquet ({first_line(error)}). Export it again."
        ) from None


def _is_writable(kind: pl.DataType) -> bool:
    """Parquet has no type for an object without keys."""
    return bool(replace_dtype(kind, pl.Struct({}), pl.String()) == kind)


def write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Polars cannot append to a Parquet file, but it can drain a queue into one."""
    waiting: queue.Queue[pl.DataFrame | None] = queue.Queue(2)
    rest = (cast_to_text(frame, _is_writable) for frame in frames)
    first = next(rest)

    def source(*_: object) -> Iterator[pl.DataFrame]:
        while (frame := waiting.get()) is not None:
            yield frame

    def hand_over(frame: pl.DataFrame | None) -> None:
        while not writing.done():
            with suppress(queue.Full):
                return waiting.put(frame, timeout=0.1)
        return writing.result()

    def drain() -> None:
        table = pl.io.plugins.register_io_source(source, schema=first.schema)
        try:
            table.sink_parquet(
                file, compression_level=1, statistics=False, row_group_size=_GROUP_ROWS
            )
        except pl.exceptions.ComputeError as error:
            # That is how Polars passes on a full disk.
            raise OSError(first_line(error)) from None

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(drain)
        try:
            for frame in chain([first], rest):
                hand_over(frame)
        finally:
            hand_over(None)
        writing.result()
