"""Several files that are one table."""

import glob
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from tamis.data.files import uncompressed_name
from tamis.data.formats.registry import TABLE_SUFFIXES
from tamis.data.limits import LONGEST_LINE
from tamis.data.shards.column_union import ColumnUnion
from tamis.data.shards.partitions import partitions_of, with_partition
from tamis.data.source import BATCH_BYTES, Source
from tamis.errors import TamisError


@dataclass(frozen=True)
class Shards:
    paths: tuple[Path, ...]
    name: str

    def __str__(self) -> str:
        return self.name

    def relative(self) -> list[Path]:
        """Each one's path from the deepest folder that has them all."""
        paths = [path.absolute() for path in self.paths]
        root = os.path.commonpath([path.parent for path in paths])
        return [path.relative_to(root) for path in paths]


def find_shards(data: Any) -> Shards | None:
    """For a pattern such as `parts/*.csv`, a folder of tables, or a list of `Path`s."""
    if isinstance(data, Shards):
        return data
    if isinstance(data, list | tuple) and data and all(isinstance(one, PathLike) for one in data):
        each = (find_shards(one) or Shards((Path(one).expanduser(),), "") for one in data)
        paths = tuple(dict.fromkeys(path for some in each for path in some.paths))
        return Shards(paths, f"{data[0]} and {len(data) - 1:,} more" if data[1:] else str(data[0]))
    if not isinstance(data, str | PathLike):
        return None
    if (path := Path(data).expanduser()).is_dir():
        return _in_folder(path, str(data))
    if path.exists() or not glob.has_magic(str(path)):
        return None
    found = sorted(filter(Path.is_file, map(Path, glob.glob(str(path), recursive=True))))  # noqa: PTH207
    if not found:
        raise TamisError(f"There is no file that matches {data}. Check the pattern and the folder.")
    return Shards(tuple(found), str(data))


def read_shards(
    shards: Shards, source: Source, open_one: Callable[[Path], Any]
) -> Iterator[pl.DataFrame]:
    """All get every column, with its first name and type. `open_one` gives a `Table`."""
    sizes = [max(path.stat().st_size, 1) if path.exists() else 1 for path in shards.paths]
    union, held, done, total = ColumnUnion(), {}, 0, sum(sizes)
    layouts: set[Hashable] = set()
    partitions = partitions_of(shards.paths)
    for path in shards.paths:
        # A stream needs all columns before its first row, but need not read each file twice.
        layout = _layout_of(path) if source.options.streamed else None
        if layout is not None and (layout, *partitions[path]) in layouts:
            continue
        table = open_one(path)
        # A title above the header fixes no columns.
        title = isinstance(layout, str) and not all(name in layout for name in table.first.columns)
        if table.first.height and not title:
            layouts.add((layout, *partitions[path]))
        union.add(path, with_partition(table.first, partitions[path]), table.source)
        # A pipe can be read only once.
        if not (source.options.streamed and path.is_file()):
            held[path] = replace(table, rest=iter(list(table.rest)))
    if not union.schema:
        yield table.first
        return
    union.describe(source)
    source.texts_only = source.texts_only and not any(partitions.values())
    rows = 0
    for path, size in zip(shards.paths, sizes, strict=True):
        table = held.pop(path, None) or open_one(path)
        source.origin = source.origin.followed_by(table.source.origin, rows)
        known = source.subheaders
        known += [one for one in table.source.subheaders if one not in known]
        source.class_names = table.source.class_names | source.class_names
        for frame in table.batches() if table.first.height else ():
            source.fraction_read = (done + size * table.source.fraction_read) / total
            rows += frame.height
            yield union.aligned(with_partition(frame, partitions[path]), path)
        source.notes += table.source.notes[: max(10 - len(source.notes), 0)]
        done += size


def _layout_of(path: Path) -> Hashable:
    """What fixes a file's columns, where that is quicker to find than they are. Else None."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson") or not path.is_file():
        return None
    with suppress(OSError, pl.exceptions.PolarsError, TamisError), path.open("rb") as file:
        if suffix == ".parquet":
            return tuple(pl.read_parquet_schema(file).items())
        if suffix in (".csv", ".tsv"):
            return file.readline(LONGEST_LINE).decode(errors="replace")
        from tamis.data.formats.json_schema_scan import SchemaScanner

        shape = SchemaScanner(path.name)
        while lines := file.read(BATCH_BYTES) + file.readline(LONGEST_LINE):
            shape.grows(lines)
        return shape.marks()
    return None


def _in_folder(folder: Path, name: str) -> Shards | None:
    """Marks such as Spark's _SUCCESS do not count. Any other file makes it a folder of texts."""
    paths = []
    for path in folder.rglob("*"):
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts):
            if not uncompressed_name(path).endswith(TABLE_SUFFIXES):
                return None
            paths.append(path)
    return Shards(tuple(sorted(paths)), name) if paths else None
