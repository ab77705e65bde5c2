"""Open any supported file as a stream of frames, or as one frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from tamis.data.asreview import with_decisions
from tamis.data.files import no_such_file, unpacked_name
from tamis.data.formats import lines, relations
from tamis.data.formats.delimited import find_layout, read_delimited, sample_lines
from tamis.data.formats.records import ONE_COLUMN
from tamis.data.header import SAMPLE_ROWS
from tamis.data.in_memory import read_in_memory
from tamis.data.shards import read_shards, shards_of
from tamis.data.source import ReadOptions, Source
from tamis.errors import TamisError

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_USUAL_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}
_LAYOUT_OPTIONS = {
    "text": ("encoding", "separator", "header_row"),
    "workbook": ("sheet", "header_row"),
    "parquet": (),
    **dict.fromkeys(("lines", "folder", "json", "ris"), ("encoding",)),
}


@dataclass(frozen=True)
class Table:
    source: Source
    first: pl.DataFrame
    """The first batch, by which to judge the columns. It is empty only if the table is."""
    rest: Iterator[pl.DataFrame]

    def batches(self) -> Iterator[pl.DataFrame]:
        return chain([self.first], self.rest)

    def whole(self) -> pl.DataFrame:
        return pl.concat(self.batches())


def open_table(data: Any, options: ReadOptions) -> Table:
    """Open a path, shards, `-` for standard input, a data frame, columns or a list of texts."""
    if (shards := shards_of(data)) is not None:
        source = Source(None, shards.name, options, shards=True)
        batches = read_shards(shards, source, lambda path: open_table(path, options))
    elif not isinstance(data, str | PathLike):
        source = Source(None, "The data", options)
        return Table(source, with_decisions(read_in_memory(data, source)), iter(()))
    else:
        path = None if data == "-" else Path(data).expanduser()
        source = Source(path, str(data) if path else "Standard input", options)
        batches = (with_decisions(frame) for frame in _read(source))
    first = next(batches)
    filled = (frame for frame in batches if frame.height)
    return Table(source, first if first.height else next(filled, first), filled)


def layout_options(data: Any) -> set[str]:
    """The `ReadOptions` that users give and that the format of `data` has a use for."""
    if (shards := shards_of(data)) is not None:
        return set().union(*map(layout_options, shards.paths))
    if not isinstance(data, str | PathLike):
        return set()
    source = Source(None if data == "-" else Path(data).expanduser(), str(data), ReadOptions())
    return set(_LAYOUT_OPTIONS[_format(source)])


def _format(source: Source) -> str:
    path = source.path
    if path is None:
        return "lines"
    if path.is_dir():
        return "folder"
    if not path.exists():
        raise no_such_file(source.name)
    if not path.is_file():
        raise TamisError(f"{source.name} is not a regular file. Save it first, or pipe texts to -.")
    suffix = _suffix(path)
    with source.open() as file:
        mark = file.read(4)
    if not mark:
        raise source.empty()
    if suffix == ".tamis":
        raise TamisError(f"{source.name} is a model, where data belongs. The model comes first.")
    # Content outranks the name: exports called .xls are often CSV, and the other way round.
    if mark in _WORKBOOK_MARKS:
        return "workbook"
    if suffix in (".parquet", ".pq") or (mark == b"PAR1" and suffix not in _USUAL_SEPARATORS):
        return "parquet"
    if suffix in (".json", ".jsonl", ".ndjson"):
        return "json"
    return "ris" if suffix == ".ris" else "text"


def _suffix(path: Path) -> str:
    return Path(unpacked_name(path)).suffix


def _read(source: Source) -> Iterator[pl.DataFrame]:
    kind = _format(source)
    if source.path is None:
        return lines.read_lines(source)
    if kind == "folder":
        return lines.read_folder(source)
    if kind == "workbook":
        from tamis.data.formats.excel import read_excel

        return read_excel(source)
    if kind == "parquet":
        from tamis.data.formats.parquet import read_parquet

        return read_parquet(source)
    if kind == "json":
        from tamis.data.formats.json_rows import read_json

        return (relations.flattened(frame, source) for frame in read_json(source))
    return _read_text(source, _suffix(source.path))


def _read_text(source: Source, suffix: str) -> Iterator[pl.DataFrame]:
    with source.text(newline="") as text:
        head = sample_lines(text)
    if suffix == ".ris" or (suffix not in _USUAL_SEPARATORS and "TY " in "".join(head)):
        from tamis.data.formats import ris

        if suffix == ".ris" or ris.is_ris(head):
            return ris.read_ris(source)
    options = source.options
    tabular = (
        suffix in (*_USUAL_SEPARATORS, ".xls", ".xlsx") or options.separator or options.header_row
    )
    if tabular and len(head) < SAMPLE_ROWS and not "".join(head).strip(",;|\t\r\n "):
        raise source.empty()
    if lines.is_fasttext(head) and not (tabular and "__label__" not in head[0]):
        return lines.read_fasttext(source)
    layout = find_layout(source, head, _USUAL_SEPARATORS.get(suffix, "\t"))
    # Under another name, a table must show itself: Excel saves "Unicode text" as tabs in a .txt.
    known = layout.header.known > 0 and layout.separator != ONE_COLUMN and layout.even > 0.8
    tabs = layout.separator == "\t" and layout.even > 0.95 and len(layout.body) > 1
    return read_delimited(source, layout) if tabular or known or tabs else lines.read_lines(source)
