"""Open any supported file as a stream of frames, or as one frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from typing import Any

import polars as pl

from tamis.data.formats.detection import format_of
from tamis.data.formats.registry import BY_SUFFIX, FORMATS, LINES, load_function
from tamis.data.frames.reader import read_in_memory
from tamis.data.non_data_rows import find_subheaders
from tamis.data.references.asreview import with_decisions
from tamis.data.shards.reader import find_shards, read_shards
from tamis.data.source import Source, SourceOptions, is_pipe, source_of
from tamis.errors import TamisError


@dataclass(frozen=True)
class Table:
    source: Source
    first: pl.DataFrame
    """The first batch, by which to judge the columns. It is empty only if the table is."""
    rest: Iterator[pl.DataFrame]

    def batches(self) -> Iterator[pl.DataFrame]:
        return chain([self.first], self.rest)

    def read_all(self) -> pl.DataFrame:
        return pl.concat(self.batches())


def open_table(data: Any, options: SourceOptions) -> Table:
    """Open a path, shards, `-` for standard input, a data frame, columns or a list of texts."""
    if (shards := find_shards(data)) is not None:
        source = Source(None, shards.name, options, shards=True)
        batches = read_shards(shards, source, lambda path: open_table(path, options))
    elif not isinstance(data, str | PathLike):
        source = Source(None, "The data", options)
        batches = iter([with_decisions(read_in_memory(data, source))])
    else:
        source = source_of(data, options)
        batches = (with_decisions(frame) for frame in load_function(format_of(source).read)(source))
    first = next(batches)
    filled = (frame for frame in batches if frame.height)
    first = first if first.height else next(filled, first)
    if not source.shards and (source.spreadsheet or source.path is None):
        source.subheaders = find_subheaders(first)
    return Table(source, first, filled)


def layout_options(data: Any) -> set[str]:
    """The `ReadOptions` that users give and that the format of `data` has a use for."""
    if (shards := find_shards(data)) is not None:
        return set().union(*map(layout_options, shards.paths))
    if not isinstance(data, str | PathLike):
        return set()
    if is_pipe(data):
        # A look at its content would use it up.
        return {name for one in FORMATS for name in one.options}
    source = source_of(data, SourceOptions())
    try:
        found = format_of(source)
        if found.sheets is not None and load_function(found.sheets)(source):
            return {*found.options, "sheet"}
    except TamisError:
        # The options may be what makes it readable. If not, reading it gives the same error.
        return {name for one in FORMATS for name in one.options}
    # With a separator or a header row, any text file is a table.
    as_table = source.path is not None and found is LINES
    return set((BY_SUFFIX[".csv"] if as_table else found).options)
