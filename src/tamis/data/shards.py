"""Several files that are one table."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from tamis.data.cells import as_text
from tamis.data.files import unpacked_name
from tamis.data.formats.registry import TABLE_SUFFIXES
from tamis.data.limits import LONGEST_LINE
from tamis.data.name_hints import reference_columns
from tamis.data.names import look_up
from tamis.data.source import Gap, Source
from tamis.errors import TamisError, quoted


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


def shards_of(data: Any) -> Shards | None:
    """For a pattern such as `parts/*.csv`, a folder of tables, or a list of `Path`s."""
    if isinstance(data, Shards):
        return data
    if isinstance(data, list | tuple) and data and all(isinstance(one, PathLike) for one in data):
        each = (shards_of(one) or Shards((Path(one).expanduser(),), "") for one in data)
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
    union, held, done, total = _Union(), {}, 0, sum(sizes)
    for path in shards.paths:
        if source.options.streamed and union.has_like(path):
            continue
        table = open_one(path)
        union.add(path, table.first, table.source)
        if not source.options.streamed:
            held[path] = replace(table, rest=iter(list(table.rest)))
    if not union.schema:
        yield table.first
        return
    union.describe(source)
    rows = 0
    for path, size in zip(shards.paths, sizes, strict=True):
        table = held.pop(path, None) or open_one(path)
        source.origin = source.origin.followed_by(table.source.origin, rows)
        known = source.subheaders
        known += [one for one in table.source.subheaders if one not in known]
        source.class_names = table.source.class_names | source.class_names
        for frame in table.batches() if table.first.height else ():
            source.share_read = (done + size * table.source.share_read) / total
            rows += frame.height
            yield union.aligned(frame, path)
        source.notes += table.source.notes[: max(10 - len(source.notes), 0)]
        done += size


class _Union:
    """The columns of all shards that have rows."""

    def __init__(self) -> None:
        self.schema: dict[str, Any] = {}
        self._sources: list[Source] = []
        self._usual: set[str] = set()
        self._layouts: dict[tuple[str, ...], Path] = {}
        self._headers: set[object] = set()

    def has_like(self, path: Path) -> bool:
        """Whether the file starts as one that was added does, so that it need not be read twice."""
        return _header_of(path) in self._headers

    def add(self, path: Path, first: pl.DataFrame, source: Source) -> None:
        if not first.height:
            return
        names = self._names(first.columns)
        for own, name in names.items():
            self.schema[name] = _wider(self.schema.get(name, pl.Null), first.schema[own])
            if first[own].count() > first.height / 2:
                self._usual.add(name)
        self._sources.append(source)
        self._layouts.setdefault(tuple(names.values()), path)
        header = _header_of(path)
        if header and all(name in str(header) for name in first.columns):
            self._headers.add(header)

    def describe(self, source: Source) -> None:
        source.bare = all(one.bare for one in self._sources)
        source.texts = self._sources[0].texts
        source.spreadsheet = any(one.spreadsheet for one in self._sources)
        for one in self._sources:
            source.repeated |= one.repeated
        # Some databases export no abstracts.
        abstract = reference_columns(self.schema).get("abstract")
        for names, path in self._layouts.items():
            for column in self.schema:
                if column in names or (column == abstract and reference_columns(names)):
                    continue
                beside = {name for layout in self._layouts if column in layout for name in layout}
                others = [name for name in names if name not in beside]
                source.gaps.append(Gap(str(path), column, others, column in self._usual))

    def aligned(self, frame: pl.DataFrame, path: Path) -> pl.DataFrame:
        if list(frame.schema.items()) == list(self.schema.items()) and pl.Null not in frame.dtypes:
            return frame
        own = {name: column for column, name in self._names(frame.columns).items()}
        if unknown := [name for name in own if name not in self.schema]:
            raise TamisError(f"{path} has cells in {quoted(unknown)}. Give that column a header.")
        columns = []
        for name, kind in self.schema.items():
            kind = pl.String if kind == pl.Null else kind
            empty = pl.repeat(None, frame.height, eager=True)
            columns.append(_as_kind(frame[own[name]] if name in own else empty, kind, path, name))
        return pl.DataFrame(columns)

    def _names(self, columns: Sequence[str]) -> dict[str, str]:
        """The name in the union of each of a shard's columns."""
        if list(columns) == list(self.schema):
            return {name: name for name in columns}
        ours, theirs = reference_columns(self.schema), reference_columns(columns)
        same = {theirs[role]: ours[role] for role in ours.keys() & theirs.keys()}
        names: dict[str, str] = {}
        for column in columns:
            name = same.get(column) or look_up(self.schema, column) or column
            taken = name in columns or name in names.values()
            names[column] = column if taken else name
        return names


def _header_of(path: Path) -> object:
    """What fixes a file's columns, where that is quick to read. Else None."""
    suffix = path.suffix.lower()
    with suppress(OSError, pl.exceptions.PolarsError):
        if suffix in (".csv", ".tsv") and path.is_file():
            with path.open(errors="replace", encoding="utf-8") as file:
                return file.readline(LONGEST_LINE)
        if suffix == ".parquet" and path.is_file():
            with path.open("rb") as content:
                return str(pl.read_parquet_schema(content))
    return None


def _wider(kind: Any, other: Any) -> Any:
    """The first type holds, but objects get the keys of both."""
    if kind in (pl.Null, pl.List(pl.Null)) and other != pl.Null:
        return other if kind == pl.Null or other == pl.List else pl.List(other)
    if isinstance(kind, pl.List) and isinstance(other, pl.List):
        return pl.List(_wider(kind.inner, other.inner))
    if isinstance(kind, pl.Struct) and isinstance(other, pl.Struct):
        ours, theirs = dict(kind), dict(other)
        keys = ours | theirs
        return pl.Struct({k: _wider(ours.get(k, pl.Null), theirs.get(k, pl.Null)) for k in keys})
    return kind


def _in_folder(folder: Path, name: str) -> Shards | None:
    """Marks such as Spark's _SUCCESS do not count. Any other file makes it a folder of texts."""
    paths = []
    for path in folder.rglob("*"):
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts):
            if not unpacked_name(path).endswith(TABLE_SUFFIXES):
                return None
            paths.append(path)
    return Shards(tuple(sorted(paths)), name) if paths else None


def _as_kind(column: pl.Series, kind: Any, path: Path, name: str) -> pl.Series:
    if kind == pl.String and column.dtype != pl.List:
        return as_text(column).rename(name)
    try:
        if kind == pl.List and column.dtype not in (pl.List, pl.Null):
            column = pl.select(
                pl.when(column.is_not_null()).then(pl.concat_list(column))
            ).to_series()
        if kind == pl.Struct or kind == pl.List:
            frames = [pl.DataFrame(schema={"cells": kind}), column.to_frame("cells")]
            column = pl.concat(frames, how="vertical_relaxed").to_series()
        cast = column.cast(kind)
        if not (kind.is_integer() and column.dtype.is_float()) or cast.eq_missing(column).all():
            return cast.rename(name)
    except pl.exceptions.PolarsError:
        pass
    raise TamisError(
        f"The column {quoted([name])} of {path} holds {column.dtype}, and that of an earlier "
        f"file {kind}. Give it one type in all files."
    )
