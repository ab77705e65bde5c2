"""Open any supported input as a table, to read in batches or all at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from typing import Any

import polars as pl

from tamis.data.formats.detection import detect_format
from tamis.data.formats.registry import BY_SUFFIX, FORMATS, LINES, load_function
from tamis.data.frames.reader import read_in_memory
from tamis.data.non_data_rows import find_subheaders
from tamis.data.references.asreview import sync_exported_labels
from tamis.data.shards.reader import find_shards, read_shards
from tamis.data.source import Source, SourceOptions, is_pipe, make_source
from tamis.errors import TamisError


@dataclass(frozen=True)
class Table:
    """An open input. Its batches can be read only once."""

    source: Source
    first: pl.DataFrame
    """The first batch, from which column roles are detected. It is empty only if the table is."""
    rest: Iterator[pl.DataFrame]

    def batches(self) -> Iterator[pl.DataFrame]:
        """Iterate over all batches, starting with `first`."""
        return chain([self.first], self.rest)

    def read_all(self) -> pl.DataFrame:
        """Read all batches into one frame."""
        return pl.concat(self.batches())


def open_table(data: Any, options: SourceOptions) -> Table:
    """Open a path, shards, `-` for standard input, a data frame, columns or a list of texts."""
    shards = find_shards(data)
    if shards is not None:
        source = Source(None, shards.name, options, is_sharded=True)
        batches = read_shards(shards, source, lambda path: open_table(path, options))
    elif not isinstance(data, str | PathLike):
        source = Source(None, "The data", options)
        batches = iter([sync_exported_labels(read_in_memory(data, source))])
    else:
        source = make_source(data, options)
        read = load_function(detect_format(source).read)
        batches = (sync_exported_labels(frame) for frame in read(source))
    first = next(batches)
    rest = (frame for frame in batches if frame.height)
    if not first.height:
        first = next(rest, first)
    if not source.is_sharded and (source.spreadsheet or source.path is None):
        source.subheaders = find_subheaders(first)
    return Table(source, first, rest)


def layout_options(data: Any) -> set[str]:
    """Return which of `encoding`, `separator`, `sheet` and `header_row` apply to this input."""
    shards = find_shards(data)
    if shards is not None:
        return set().union(*map(layout_options, shards.paths))
    if not isinstance(data, str | PathLike):
        return set()
    all_options = {name for file_format in FORMATS for name in file_format.options}
    if is_pipe(data):
        # Detecting its format would consume it.
        return all_options
    source = make_source(data, SourceOptions())
    try:
        file_format = detect_format(source)
        if file_format.has_sheets is not None and load_function(file_format.has_sheets)(source):
            return {*file_format.options, "sheet"}
    except TamisError:
        # The options may be what makes it readable. If not, reading it gives the same error.
        return all_options
    if source.path is not None and file_format is LINES:
        # With a separator or a header row, any text file is a table.
        return set(BY_SUFFIX[".csv"].options)
    return set(file_format.options)
