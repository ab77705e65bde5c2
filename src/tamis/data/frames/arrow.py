"""Read Arrow tables and Hugging Face datasets. Duck typing avoids importing either library."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tamis.errors import TamisError, first_line, quoted

if TYPE_CHECKING:
    import polars as pl


def is_arrow(data: Any) -> bool:
    """Return whether `data` is an Arrow table or stream, a dataset, or a lazy Polars frame."""
    data_type = type(data)
    if hasattr(data_type, "with_format") or hasattr(data_type, "collect_schema"):
        # An eager Polars frame also has `collect_schema`, but needs no conversion.
        return not hasattr(data_type, "get_columns")
    return hasattr(data_type, "__arrow_c_stream__") and hasattr(data_type, "schema")


def from_arrow(data: Any) -> pl.DataFrame:
    """Convert an object for which `is_arrow` is true to a Polars frame."""
    import polars as pl

    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if isinstance(data, Mapping):
        raise TamisError(
            f"The data has the splits {quoted(data)}. Pass one, as in "
            f"data[{quoted(list(data)[:1])}]."
        )
    if hasattr(data, "with_format"):
        data = _dataset_to_arrow(data)
    try:
        return pl.DataFrame(data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TamisError(
            f"The data cannot be read as a table ({first_line(error)}). Select fewer columns."
        ) from None


def _dataset_to_arrow(dataset: Any) -> Any:
    """Return the rows of a Hugging Face `Dataset` or `IterableDataset` as an Arrow table."""
    if hasattr(dataset, "__len__"):
        # `dataset.data` would have all rows in their first order, ignoring `select` and `shuffle`.
        return dataset.with_format("arrow")[:]
    import datasets

    rows = list(dataset.with_format(None))
    return _dataset_to_arrow(datasets.Dataset.from_list(rows, dataset.features))
