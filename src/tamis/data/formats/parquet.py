"""Read and write Parquet in batches."""

import queue
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

import polars as pl

from tamis.data.cells import cast_to_text, replace_dtype
from tamis.data.frames.huggingface import METADATA_KEY, decode_class_columns, parse_class_names
from tamis.data.limits import MAX_DOCUMENT_BYTES, check_columns, check_compression_ratio
from tamis.data.source import BATCH_BYTES, Source
from tamis.errors import TamisError, first_line

_MIN_BATCH_ROWS = 20_000
_TARGET_BATCH_BYTES = 8 * BATCH_BYTES
# A floor for the size estimate, since a column of nulls takes no memory.
_MIN_ROW_BYTES = 8
_ROW_GROUP_SIZE = 50_000


def read_parquet(source: Source) -> Iterator[pl.DataFrame]:
    """Read Parquet in batches, with Hugging Face's class numbers replaced by their names."""
    try:
        yield from _read_batches(source)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TamisError(
            f"{source.name} cannot be read as Parquet ({first_line(error)}). Export it again."
        ) from None


def write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Write frames to one Parquet file, without holding them all in memory.

    Polars cannot append to a Parquet file, but it can sink a lazy source into one. A second thread
    runs that sink, and this one feeds it through a queue. None marks the end.
    """
    pending: queue.Queue[pl.DataFrame | None] = queue.Queue(2)
    rest = (cast_to_text(frame, _is_writable) for frame in frames)
    first = next(rest)

    def take_frames(*_: object) -> Iterator[pl.DataFrame]:
        while (frame := pending.get()) is not None:
            yield frame

    def put_frame(frame: pl.DataFrame | None) -> None:
        # Poll, so that a sink that failed raises its error here and does not block us for ever.
        while not sink.done():
            with suppress(queue.Full):
                pending.put(frame, timeout=0.1)
                return
        sink.result()

    def run_sink() -> None:
        table = pl.io.plugins.register_io_source(take_frames, schema=first.schema)
        try:
            table.sink_parquet(
                file, compression_level=1, statistics=False, row_group_size=_ROW_GROUP_SIZE
            )
        except pl.exceptions.ComputeError as error:
            # This is how Polars reports a full disk.
            raise OSError(first_line(error)) from None

    with ThreadPoolExecutor(1) as pool:
        sink = pool.submit(run_sink)
        try:
            for frame in chain([first], rest):
                put_frame(frame)
        finally:
            put_frame(None)
        sink.result()


def _read_batches(source: Source) -> Iterator[pl.DataFrame]:
    with source.open(MAX_DOCUMENT_BYTES) as file:
        content = source.read_document(file) if source.is_compressed else str(source.path)
    table = pl.scan_parquet(content, glob=False, hive_partitioning=False)
    check_columns(len(table.collect_schema()), source.name)
    total_rows = table.select(pl.len()).collect().item()
    class_names = parse_class_names(pl.read_parquet_metadata(content).get(METADATA_KEY))
    source.class_names = class_names
    yield decode_class_columns(table.clear().collect(), class_names, source.name)
    batch_rows = _MIN_BATCH_ROWS
    rows_read = bytes_read = 0
    while rows_read < total_rows:
        frame = table.slice(rows_read, batch_rows).collect()
        batch_bytes = max(int(frame.estimated_size()), _MIN_ROW_BYTES * batch_rows)
        rows_read += batch_rows
        bytes_read += batch_bytes
        batch_rows = max(batch_rows, _TARGET_BATCH_BYTES * batch_rows // batch_bytes)
        if source.path and not source.options.streamed:
            check_compression_ratio(source.path.stat().st_size, bytes_read, source.name)
        source.fraction_read = min(rows_read / total_rows, 1)
        yield decode_class_columns(frame, class_names, source.name)


def _is_writable(dtype: pl.DataType) -> bool:
    """Return whether a type has no empty struct in it, which Parquet cannot represent."""
    return bool(replace_dtype(dtype, pl.Struct({}), pl.String()) == dtype)
