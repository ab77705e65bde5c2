"""Hugging Face's `ClassLabel`: a column of numbers, whose names are kept beside the table."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from tamis.errors import TamisError, quoted

ClassNames = dict[str, list[str]]
"""For each such column, the name of each number."""

METADATA_KEY = "huggingface"
_UNLABELLED = -1


def names_in_metadata(metadata: str | bytes | None) -> ClassNames:
    """From what `datasets` stores under `METADATA_KEY` in a Parquet file or an Arrow schema."""
    try:
        return _names_in_features(json.loads(metadata or "{}")["info"]["features"])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def names_in_object(data: Any) -> ClassNames:
    """Those of a Hugging Face dataset or an Arrow table."""
    if features := getattr(data, "features", None):
        return _names_in_features(features.to_dict())
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return {}
    metadata = getattr(getattr(data, "schema", None), "metadata", None) or {}
    return names_in_metadata(metadata.get(METADATA_KEY.encode()))


def with_names(frame: pl.DataFrame, names: ClassNames, source: str) -> pl.DataFrame:
    """The frame with names for those numbers, and null for -1."""
    numbered = [frame[name] for name in names if name in frame.columns]
    return frame.with_columns(
        decode_class_labels(column, names[column.name], source).rename(column.name)
        for column in numbered
        if getattr(column.dtype, "inner", column.dtype).is_integer()
    )


def decode_class_labels(numbers: pl.Series, names: list[str], source: str) -> pl.Series:
    """`numbers` has a number or a list of them for each row."""
    column, numbers = numbers.name, numbers.rename("label")
    several = numbers.dtype.is_nested()
    numbers = numbers.cast(pl.List(pl.Int64) if several else pl.Int64)
    used = (numbers.explode() if several else numbers).drop_nulls()
    if len(others := used.filter(~used.is_between(_UNLABELLED, len(names) - 1))):
        raise TamisError(
            f"{quoted([column])} of {source} has the class number {others[0]}, but only "
            f"{len(names):,} class names. Correct that row, or give it -1 for no label."
        )
    meanings = dict(enumerate(names))
    if not several:
        return numbers.replace_strict(meanings, default=None, return_dtype=pl.String)
    each = pl.element().replace_strict(meanings, default=None, return_dtype=pl.String)
    lists = numbers.list.eval(each.drop_nulls())
    labelled = (lists.list.len() > 0) | (numbers.list.len() == 0)
    return pl.select(pl.when(labelled).then(lists)).to_series()


def _names_in_features(features: Mapping[str, Any]) -> ClassNames:
    found = {}
    for column, feature in features.items():
        # A sequence is written as a list of one feature, or as a feature around another.
        if isinstance(feature, list) and len(feature) == 1:
            feature = feature[0]
        feature = feature.get("feature", feature) if isinstance(feature, Mapping) else {}
        if feature.get("_type") == "ClassLabel" and feature.get("names"):
            found[column] = [str(name) for name in feature["names"]]
    return found
