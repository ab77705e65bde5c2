"""Parquet, some rows at a time."""

from collections.abc import Iterator

import polars as pl

from tamis.data.limits import LARGEST_DOCUMENT, check_columns, check_packing
from tamis.data.source import BATCH_BYTES, Source
from tamis.errors import TamisError, first_line

_PARQUET_ROWS = 20_000


def read_parquet(source: Source) -> Iterator[pl.DataFrame]:
    try:
        with source.open(LARGEST_DOCUMENT) as file:
            content = source.whole(file) if source.packed else str(source.path)
        table = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        check_columns(len(table.collect_schema()), source.name)
        total, done = table.select(pl.len()).collect().item(), 0
        yield table.clear().collect()
        rows, unpacked = _PARQUET_ROWS, 0
        while done < total:
            frame = table.slice(done, rows).collect()
            done += rows
            size = max(int(frame.estimated_size()), 8 * rows)
            rows, unpacked = max(rows, 8 * BATCH_BYTES * rows // size), unpacked + size
            if source.path and not source.options.streamed:
                check_packing(source.path.stat().st_size, unpacked, source.name)
            source.share_read = min(done / total, 1)
            yield frame
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TamisError(
            f"{source.name} cannot be read as Parquet ({first_line(error)}). Export it again."
        ) from None
