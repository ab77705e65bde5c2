"""Decode Hugging Face's `ClassLabel` columns: class numbers, whose names are in the metadata."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from tamis.errors import TamisError, quoted

ClassNames = dict[str, list[str]]
"""For each `ClassLabel` column, the name of each class number."""

METADATA_KEY = "huggingface"
_UNLABELLED = -1


def parse_class_names(metadata: str | bytes | None) -> ClassNames:
    """Parse what `datasets` stores under `METADATA_KEY` in a Parquet file or an Arrow schema."""
    try:
        return _extract_class_names(json.loads(metadata or "{}")["info"]["features"])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def find_class_names(data: Any) -> ClassNames:
    """Return the class names of a Hugging Face dataset or an Arrow table."""
    if features := getattr(data, "features", None):
        return _extract_class_names(features.to_dict())
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return {}
    metadata = getattr(getattr(data, "schema", None), "metadata", None) or {}
    return parse_class_names(metadata.get(METADATA_KEY.encode()))


def decode_class_columns(frame: pl.DataFrame, names: ClassNames, source: str) -> pl.DataFrame:
    """Replace the class numbers of each `ClassLabel` column with their names, and -1 with null."""
    class_columns = [frame[name] for name in names if name in frame.columns]
    return frame.with_columns(
        decode_class_labels(column, names[column.name], source).rename(column.name)
        for column in class_columns
        if getattr(column.dtype, "inner", column.dtype).is_integer()
    )


def decode_class_labels(numbers: pl.Series, names: list[str], source: str) -> pl.Series:
    """Replace class numbers, or lists of them, with their names. -1 means no label."""
    column = numbers.name
    numbers = numbers.rename("label")
    is_multi_label = numbers.dtype.is_nested()
    numbers = numbers.cast(pl.List(pl.Int64) if is_multi_label else pl.Int64)
    used = (numbers.explode() if is_multi_label else numbers).drop_nulls()
    out_of_range = used.filter(~used.is_between(_UNLABELLED, len(names) - 1))
    if len(out_of_range):
        raise TamisError(
            f"{quoted([column])} of {source} has the class number {out_of_range[0]}, but only "
            f"{len(names):,} class names. Correct that row, or give it -1 for no label."
        )
    name_by_number = dict(enumerate(names))
    if not is_multi_label:
        return numbers.replace_strict(name_by_number, default=None, return_dtype=pl.String)
    item_name = pl.element().replace_strict(name_by_number, default=None, return_dtype=pl.String)
    lists = numbers.list.eval(item_name.drop_nulls())
    # An empty list is a label, meaning no class. A list of -1 alone is not.
    is_labelled = (lists.list.len() > 0) | (numbers.list.len() == 0)
    return pl.select(pl.when(is_labelled).then(lists)).to_series()


def _extract_class_names(features: Mapping[str, Any]) -> ClassNames:
    class_names = {}
    for column, feature in features.items():
        # A sequence is written as a list of one feature, or as a feature around another.
        if isinstance(feature, list) and len(feature) == 1:
            feature = feature[0]
        feature = feature.get("feature", feature) if isinstance(feature, Mapping) else {}
        if feature.get("_type") == "ClassLabel" and feature.get("names"):
            class_names[column] = [str(name) for name in feature["names"]]
    return class_names
