"""Lines as fastText reads them: only a line feed ends one, and labels may stand anywhere."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from tamis.data.files import AnyPath
from tamis.data.source import BATCH_BYTES, ReadOptions, Source
from tamis.errors import TamisError

_SPACE = r" \t\r\v\f\x00"


def read_lines(path: AnyPath) -> Iterator[pl.Series]:
    """`-` is standard input, whose lines come as soon as they arrive."""
    place = None if path == "-" else Path(path).expanduser()
    if place is not None and (not place.exists() or place.is_dir()):
        raise TamisError(f"{path} cannot be opened. Check the name and the folder.")
    rest, ended = list[bytes](), False
    with Source(place, str(path), ReadOptions(streamed=True)).open() as file:
        while block := file.read1(BATCH_BYTES):
            whole, end, last = block.rpartition(b"\n")
            if end:
                yield _split(b"".join([*rest, whole]))
                rest, ended = [], True
            rest.append(last)
    if any(rest):
        # A file with no line feed at all may have the carriage returns of old Macs.
        last = b"".join(rest)
        yield _split(last if ended else last.removesuffix(b"\r").replace(b"\r", b"\n"))


def texts_of(lines: pl.Series, prefix: str) -> pl.Series:
    return lines.str.replace_all(_label(prefix), "")


def labels_of(lines: pl.Series, prefix: str) -> pl.Series:
    """A list for each line, without the prefix."""
    bare = pl.element().str.replace(f"^[{_SPACE}]?{pl.escape_regex(prefix)}", "")
    return lines.str.extract_all(_label(prefix)).list.eval(bare)


def _label(prefix: str) -> str:
    return f"(?:^|[{_SPACE}]){pl.escape_regex(prefix)}[^{_SPACE}]*"


def _split(content: bytes) -> pl.Series:
    return pl.Series([content.decode("utf-8-sig", "replace")]).str.split("\n").explode()
