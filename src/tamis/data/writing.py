"""Write a stream of frames in the format that a file's name asks for. Text stays text."""

import gzip
import tempfile
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl

from tamis.data.cells import NUMBER, with_text
from tamis.data.files import AnyPath, replacing
from tamis.errors import TamisError

Frames = Iterable[pl.DataFrame]

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
SUFFIXES = (*_SEPARATORS, ".xlsx", ".parquet", ".jsonl", ".ndjson", ".json", ".ris")
# A sign by itself is no formula, and is a common label.
_FORMULA = r"^(?:[\t\r]|\s*(?:[=@＝＠]|[+\-＋－]\s*\S))"


def output_format(path: AnyPath) -> str:
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in SUFFIXES or name.endswith((".xlsx.gz", ".parquet.gz")):
        raise TamisError(
            f"The format of {path} is not known. End its name in {', '.join(SUFFIXES)}."
        )
    return suffix


def has_lists(suffix: str | None) -> bool:
    """Whether a cell can hold a list. None stands for a table in memory."""
    return suffix not in (*_SEPARATORS, ".xlsx")


def write_table(frames: Frames, path: AnyPath, *, raw: bool = False) -> None:
    """Write at least one frame. If anything fails, `path` is left as it was."""
    suffix = output_format(path)
    with replacing(path) as plain:
        packed = str(path).lower().endswith(".gz")
        with gzip.GzipFile("", "wb", 4, plain, mtime=0) if packed else nullcontext(plain) as opened:
            file = cast(BinaryIO, opened)
            if suffix in _SEPARATORS:
                write_delimited(frames, file, _SEPARATORS[suffix], raw=raw)
            elif suffix == ".xlsx":
                from tamis.data.workbook import write_workbook

                write_workbook(frames, file, Path(plain.name).parent)
            elif suffix == ".parquet":
                _write_parquet(frames, file, Path(plain.name).parent)
            elif suffix == ".ris":
                from tamis.data.ris import write_ris

                write_ris(frames, file)
            elif suffix == ".json":
                write_json(frames, file)
            else:
                file.writelines(_json_lines(frame).encode() for frame in frames)


def write_delimited(
    frames: Frames, file: BinaryIO, separator: str = ",", *, raw: bool = False
) -> None:
    def write(frame: pl.DataFrame) -> None:
        cells = _cells(frame, raw)
        file.write(cells.write_csv(include_header=False, separator=separator).encode())

    for number, frame in enumerate(frames):
        if not number:
            write(pl.DataFrame({name: [name] for name in frame.columns}))
        write(frame)
        file.flush()


def write_json(frames: Frames, file: BinaryIO) -> None:
    """One array, with a row on each line."""
    before = "[\n"
    for frame in frames:
        if frame.height:
            file.write((before + _json_lines(frame)[:-1].replace("\n", ",\n")).encode())
            before = ",\n"
    file.write(b"[]\n" if before == "[\n" else b"\n]\n")


def _cells(frame: pl.DataFrame, raw: bool) -> pl.DataFrame:
    text = pl.col(pl.String)
    frame = with_text(frame, lambda kind: kind.is_numeric()).with_columns(text.replace("", None))
    if raw:
        return frame
    runs = text.str.contains(_FORMULA) & ~text.str.contains(NUMBER)
    return frame.with_columns(pl.when(~runs).then(text).otherwise("'" + text).name.keep())


def _json_lines(frame: pl.DataFrame) -> str:
    return with_text(frame, lambda kind: kind != pl.Binary).write_ndjson()


def _write_parquet(frames: Frames, file: BinaryIO, folder: Path) -> None:
    # Polars cannot append to a Parquet file, but it can stream several into one.
    with tempfile.TemporaryDirectory(prefix=".tamis-", dir=folder) as scratch:
        parts: list[Path] = []
        for frame in frames:
            parts.append(Path(scratch, f"{len(parts)}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4", statistics=False)
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(file)
