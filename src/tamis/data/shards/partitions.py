"""Hive partitions: folders named `key=value`, whose keys are columns of the files inside."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from tamis.data.column_names import look_up

_FOLDER = re.compile(r"([^=]+)=(.*)")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def partitions_of(paths: Sequence[Path]) -> dict[Path, dict[str, pl.Series]]:
    """Each file's value for each of its keys. A key that has only whole numbers keeps them."""
    found = {path: _values(path) for path in paths}
    keys = dict.fromkeys(key for values in found.values() for key in values)
    columns = {key: _typed([found[path].get(key) for path in paths]) for key in keys}
    return {
        path: {key: columns[key].slice(at, 1) for key in found[path]}
        for at, path in enumerate(paths)
    }


def with_partition(frame: pl.DataFrame, partition: dict[str, pl.Series]) -> pl.DataFrame:
    """A column that the file has itself outranks the folder's."""
    return frame.hstack(
        [
            value.new_from_index(0, frame.height).rename(key)
            for key, value in partition.items()
            if look_up(frame.columns, key) is None
        ]
    )


def _values(path: Path) -> dict[str, str | None]:
    upwards = map(_FOLDER.fullmatch, reversed(path.parent.parts))
    pairs = [match.groups() for match in takewhile(bool, upwards) if match]
    return {unquote(key): None if text == _NULL else unquote(text) for key, text in pairs[::-1]}


def _typed(values: list[str | None]) -> pl.Series:
    texts = pl.Series(values, dtype=pl.String)
    numbers = texts.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(texts) else texts
