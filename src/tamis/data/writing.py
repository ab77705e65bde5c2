"""Write a stream of frames in the format that a file's name asks for. Text stays text."""

import gzip
import io
import queue
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from tamis.data.cells import with_text
from tamis.data.files import AnyPath, replacing, unpacked_name, zstd
from tamis.data.formula_guard import with_guards
from tamis.data.origin import Origin
from tamis.errors import TamisError, first_line

Frames = Iterable[pl.DataFrame]

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
SUFFIXES = (*_SEPARATORS, ".xlsx", ".parquet", ".jsonl", ".ndjson", ".json", ".ris")
_GROUP_ROWS = 50_000


def output_format(path: AnyPath) -> str:
    suffix = Path(unpacked_name(path)).suffix
    if suffix not in SUFFIXES or (
        suffix in (".xlsx", ".parquet") and not str(path).lower().endswith(suffix)
    ):
        raise TamisError(
            f"The format of {path} is not known. End its name in {', '.join(SUFFIXES)}."
        )
    return suffix


def has_lists(suffix: str | None) -> bool:
    """Whether a cell can hold a list. None stands for a table in memory."""
    return suffix not in (*_SEPARATORS, ".xlsx")


def write_table(
    frames: Frames, path: AnyPath, *, raw: bool = False, origin: Origin | None = None
) -> None:
    """Write at least one frame. If anything fails, `path` is left as it was.

    A workbook gets the styles that the cells had at their `origin`.
    """
    suffix = output_format(path)
    with replacing(path) as plain, _packing(plain, Path(path).suffix.lower()) as file:
        if suffix in _SEPARATORS:
            write_delimited(frames, file, _SEPARATORS[suffix], raw=raw)
        elif suffix == ".xlsx":
            from tamis.data.formats.workbook import write_workbook

            write_workbook(frames, file, origin and origin.styles())
        elif suffix == ".parquet":
            _write_parquet(frames, file)
        elif suffix == ".ris":
            from tamis.data.formats.ris import write_ris

            write_ris(frames, file)
        elif suffix == ".json":
            write_json(frames, file)
        else:
            file.writelines(_json_lines(frame) for frame in frames)


def _packing(file: BinaryIO, ending: str) -> Any:
    if ending == ".gz":
        return gzip.GzipFile("", "wb", 4, file, mtime=0)
    return zstd().ZstdFile(file, "wb") if ending in (".zst", ".zstd") else nullcontext(file)


def write_delimited(
    frames: Frames, file: BinaryIO, separator: str = ",", *, raw: bool = False
) -> None:
    def write(frame: pl.DataFrame) -> None:
        _cells(frame, raw).write_csv(
            part := io.BytesIO(), include_header=False, separator=separator
        )
        file.write(part.getbuffer())

    for number, frame in enumerate(frames):
        if not number:
            write(pl.DataFrame({name: [name] for name in frame.columns}))
        write(frame)
        file.flush()


def write_json(frames: Frames, file: BinaryIO) -> None:
    """One array, with a row on each line."""
    before = b"[\n"
    for frame in frames:
        if frame.height:
            file.write(before + _json_lines(frame)[:-1].replace(b"\n", b",\n"))
            before = b",\n"
    file.write(b"[]\n" if before == b"[\n" else b"\n]\n")


def _cells(frame: pl.DataFrame, raw: bool) -> pl.DataFrame:
    text = pl.col(pl.String)
    frame = with_text(frame, lambda kind: kind.is_numeric()).with_columns(text.replace("", None))
    return frame if raw else with_guards(frame)


def _json_lines(frame: pl.DataFrame) -> bytes:
    with_text(frame, lambda kind: kind != pl.Binary).write_ndjson(lines := io.BytesIO())
    return lines.getvalue()


def _write_parquet(frames: Frames, file: BinaryIO) -> None:
    """Polars cannot append to a Parquet file, but it can drain a queue into one."""
    waiting: queue.Queue[pl.DataFrame | None] = queue.Queue(2)
    first, rest = next(frames := iter(frames)), frames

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
