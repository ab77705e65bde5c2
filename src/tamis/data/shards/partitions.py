"""Hive partitions: folders named `key=value`, whose keys are columns of the files inside."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from tamis.data.column_names import look_up

Partition = dict[str, pl.Series]
"""One file's value for each of its keys, as a series of length 1."""

_PARTITION_FOLDER = re.compile(r"([^=]+)=(.*)")
_NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"


def parse_partitions(paths: Sequence[Path]) -> dict[Path, Partition]:
    """Return each file's partition. A key whose values are all integers has an integer type."""
    values = {path: _parse_folders(path) for path in paths}
    keys = dict.fromkeys(key for path_values in values.values() for key in path_values)
    columns = {key: _infer_type([values[path].get(key) for path in paths]) for key in keys}
    return {
        path: {key: columns[key].slice(index, 1) for key in values[path]}
        for index, path in enumerate(paths)
    }


def add_partition_columns(frame: pl.DataFrame, partition: Partition) -> pl.DataFrame:
    """Add a constant column for each key, unless the file has that column itself."""
    return frame.hstack(
        [
            value.new_from_index(0, frame.height).rename(key)
            for key, value in partition.items()
            if look_up(frame.columns, key) is None
        ]
    )


def _parse_folders(path: Path) -> dict[str, str | None]:
    """Parse the unbroken run of `key=value` folders directly above a file, outermost first."""
    pairs = []
    for folder in reversed(path.parent.parts):
        match = _PARTITION_FOLDER.fullmatch(folder)
        if match is None:
            break
        key, value = match.groups()
        pairs.append((unquote(key), None if value == _NULL_VALUE else unquote(value)))
    return dict(reversed(pairs))


def _infer_type(values: list[str | None]) -> pl.Series:
    texts = pl.Series(values, dtype=pl.String)
    numbers = texts.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(texts) else texts
