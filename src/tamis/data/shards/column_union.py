"""The columns that several files have between them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from tamis.data.cells import as_text
from tamis.data.column_names import look_up
from tamis.data.name_hints import reference_columns
from tamis.data.source import Gap, Source
from tamis.errors import TamisError, quoted


class ColumnUnion:
    """The columns of all shards that have rows."""

    def __init__(self) -> None:
        self.schema: dict[str, Any] = {}
        self._sources: list[Source] = []
        self._usual: set[str] = set()
        self._first_paths: dict[tuple[str, ...], Path] = {}

    def add(self, path: Path, first: pl.DataFrame, source: Source) -> None:
        if not first.height:
            return
        names = self._names(first.columns)
        for own, name in names.items():
            self.schema[name] = _wider(self.schema.get(name, pl.Null), first.schema[own])
            if first[own].count() > first.height / 2:
                self._usual.add(name)
        self._sources.append(source)
        self._first_paths.setdefault(tuple(names.values()), path)

    def describe(self, source: Source) -> None:
        source.texts_only = all(one.texts_only for one in self._sources)
        source.text_columns = self._sources[0].text_columns
        source.spreadsheet = any(one.spreadsheet for one in self._sources)
        for one in self._sources:
            source.duplicate_headers |= one.duplicate_headers
        # Some databases export no abstracts.
        abstract = reference_columns(self.schema).get("abstract")
        for names, path in self._first_paths.items():
            for column in self.schema:
                if column in names or (column == abstract and reference_columns(names)):
                    continue
                beside = {name for some in self._first_paths if column in some for name in some}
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


def _wider(kind: Any, other: Any) -> Any:
    """The first type holds, but a list outranks one value, and objects get the keys of both."""
    if kind == pl.Null:
        return other
    if kind == pl.List(pl.Null) and other != pl.List:
        return pl.List(other)
    if isinstance(other, pl.List) and kind != pl.Struct:
        return pl.List(_wider(kind.inner if isinstance(kind, pl.List) else kind, other.inner))
    if isinstance(kind, pl.Struct) and isinstance(other, pl.Struct):
        ours, theirs = dict(kind), dict(other)
        keys = ours | theirs
        return pl.Struct({k: _wider(ours.get(k, pl.Null), theirs.get(k, pl.Null)) for k in keys})
    return kind


def _as_kind(column: pl.Series, kind: Any, path: Path, name: str) -> pl.Series:
    if kind == pl.String:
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
