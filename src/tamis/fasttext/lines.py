"""Lines as fastText reads them: only a line feed ends one, and labels may stand anywhere."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from tamis.data.files import AnyPath
from tamis.data.formats.lines import split_into_lines
from tamis.data.source import Source, SourceOptions
from tamis.errors import TamisError

_SPACE = r" \t\r\v\f\x00"
_TOKEN = re.compile(rf"\n|[^\n{_SPACE}]+")
EOS = "</s>"
"""The token that stands for the end of a line."""


def tokenize(text: str) -> list[str]:
    """As fastText splits a text: at ASCII white space alone."""
    return [EOS if token == "\n" else token for token in _TOKEN.findall(text)]


def read_lines(path: AnyPath) -> Iterator[pl.Series]:
    """`-` is standard input, whose lines come as soon as they arrive."""
    place = None if path == "-" else Path(path).expanduser()
    if place is not None and (not place.exists() or place.is_dir()):
        raise TamisError(f"{path} cannot be opened. Check the name and the folder.")
    source = Source(place, str(path), SourceOptions(streamed=True))
    decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
    return split_into_lines(_with_line_feeds(source.decoded_blocks(decoder)))


def texts_of(lines: pl.Series, prefix: str) -> pl.Series:
    return lines.str.replace_all(_label(prefix), "")


def labels_of(lines: pl.Series, prefix: str) -> pl.Series:
    """A list for each line, without the prefix."""
    bare = pl.element().str.replace(f"^[{_SPACE}]?{pl.escape_regex(prefix)}", "")
    return lines.str.extract_all(_label(prefix)).list.eval(bare)


def _label(prefix: str) -> str:
    return f"(?:^|[{_SPACE}]){pl.escape_regex(prefix)}[^{_SPACE}]*"


def _with_line_feeds(blocks: Iterator[str]) -> Iterator[str]:
    """A file with no line feed at all may have the carriage returns of old Macs."""
    start = []
    for block in blocks:
        start.append(block)
        if "\n" in block:
            yield "".join(start)
            yield from blocks
            return
    yield "".join(start).replace("\r", "\n")
