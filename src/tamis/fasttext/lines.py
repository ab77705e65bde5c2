"""Read lines as fastText does: only a line feed ends a line, and labels may stand anywhere."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from tamis.data.files import AnyPath
from tamis.data.formats.lines import split_into_lines
from tamis.data.source import Source, SourceOptions
from tamis.errors import TamisError

_WHITESPACE = r" \t\r\v\f\x00"
_TOKEN = re.compile(rf"\n|[^\n{_WHITESPACE}]+")
EOS = "</s>"
"""The token that stands for the end of a line."""


def tokenize(text: str) -> list[str]:
    """Split a text as fastText does, at ASCII white space only. A line feed becomes `EOS`."""
    return [EOS if token == "\n" else token for token in _TOKEN.findall(text)]


def read_lines(path: AnyPath) -> Iterator[pl.Series]:
    """Yield a file's lines in batches. `-` is standard input, whose lines come as they arrive."""
    file = None if path == "-" else Path(path).expanduser()
    if file is not None and (not file.exists() or file.is_dir()):
        raise TamisError(f"{path} cannot be opened. Check the name and the folder.")
    source = Source(file, str(path), SourceOptions(streamed=True))
    decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
    return split_into_lines(_ensure_line_feeds(source.decoded_blocks(decoder)))


def strip_labels(lines: pl.Series, prefix: str) -> pl.Series:
    """Return the text of each line, without the tokens that start with `prefix`."""
    return lines.str.replace_all(_label_pattern(prefix), "")


def extract_labels(lines: pl.Series, prefix: str) -> pl.Series:
    """Return a list of labels for each line, without their prefix."""
    without_prefix = pl.element().str.replace(f"^[{_WHITESPACE}]?{pl.escape_regex(prefix)}", "")
    return lines.str.extract_all(_label_pattern(prefix)).list.eval(without_prefix)


def _label_pattern(prefix: str) -> str:
    return f"(?:^|[{_WHITESPACE}]){pl.escape_regex(prefix)}[^{_WHITESPACE}]*"


def _ensure_line_feeds(blocks: Iterator[str]) -> Iterator[str]:
    """Treat carriage returns as line ends if the file has no line feed at all, as on old Macs."""
    pending = []
    for block in blocks:
        pending.append(block)
        if "\n" in block:
            yield "".join(pending)
            yield from blocks
            return
    yield "".join(pending).replace("\r", "\n")
