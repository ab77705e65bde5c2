"""Several files that are one table."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from tamis.data.cells import as_text
from tamis.data.files import unpacked_name
from tamis.data.formats.registry import TABLE_SUFFIXES
from tamis.data.names import look_up
from tamis.data.source import Source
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
    """All get the columns and types of the first that has rows. `open_one` gives a `Table`."""
    sizes = [max(path.stat().st_size, 1) if path.exists() else 1 for path in shards.paths]
    like, done, total = None, 0, sum(sizes)
    rows = 0
    for path, size in zip(shards.paths, sizes, strict=True):
        table = open_one(path)
        source.spreadsheet |= table.source.spreadsheet
        source.origin = source.origin.followed_by(table.source.origin, rows)
        if like is None and table.first.height:
            source.bare, source.texts = table.source.bare, table.source.texts
            like = table.first.with_columns(pl.col(pl.Null).cast(pl.String))
        for frame in table.batches() if like is not None and table.first.height else ():
            assert like is not None
            source.share_read = (done + size * table.source.share_read) / total
            rows += frame.height
            yield _aligned(frame, like, str(path), source)
        source.notes += table.source.notes[: max(10 - len(source.notes), 0)]
        done += size
    if like is None:
        yield table.first


def _in_folder(folder: Path, name: str) -> Shards | None:
    """Marks such as Spark's _SUCCESS do not count. Any other file makes it a folder of texts."""
    paths = []
    for path in folder.rglob("*"):
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts):
            if not unpacked_name(path).endswith(TABLE_SUFFIXES):
                return None
            paths.append(path)
    return Shards(tuple(sorted(paths)), name) if paths else None


def _aligned(frame: pl.DataFrame, like: pl.DataFrame, name: str, source: Source) -> pl.DataFrame:
    if frame.schema == like.schema:
        return frame
    columns: list[pl.Series] = []
    found = {wanted: look_up(frame.columns, wanted) for wanted in like.columns}
    for wanted, kind in like.schema.items():
        if (own := found[wanted]) is None:
            # A key that few rows have may be missing from a whole shard.
            if like[wanted].count() > like.height / 2:
                raise TamisError(
                    f"{name} has no column {quoted([wanted])}, as the other files do. Add it, or "
                    "leave the file out."
                )
            columns.append(pl.repeat(None, frame.height, dtype=kind, eager=True).rename(wanted))
        else:
            columns.append(_as_kind(frame[own], kind, name).rename(wanted))
    _note_others([one for one in frame.columns if one not in found.values()], source)
    return pl.DataFrame(columns)


def _as_kind(column: pl.Series, kind: Any, name: str) -> pl.Series:
    if kind == pl.String and column.dtype != pl.List:
        return as_text(column)
    try:
        if kind == pl.List and column.dtype not in (pl.List, pl.Null):
            column = pl.select(
                pl.when(column.is_not_null()).then(pl.concat_list(column))
            ).to_series()
        cast = column.cast(kind)
        if not (kind.is_integer() and column.dtype.is_float()) or cast.eq_missing(column).all():
            return cast
    except pl.exceptions.PolarsError:
        pass
    raise TamisError(
        f"The column {quoted([column.name])} of {name} holds {column.dtype}, and that of the first "
        f"file {kind}. Give it one type in all files."
    )


def _note_others(names: Sequence[str], source: Source) -> None:
    note = f"Left out {quoted(names)}, which the first file does not have."
    if names and note not in source.notes:
        source.notes.append(note)
