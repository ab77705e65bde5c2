"""Arrow tables and Hugging Face datasets, known by their methods so that neither is imported."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tamis.errors import TamisError, first_line, quoted

if TYPE_CHECKING:
    import polars as pl


def is_arrow(data: Any) -> bool:
    """True for a table or a stream of batches, a dataset, and a lazy Polars frame."""
    kind = type(data)
    if hasattr(kind, "with_format") or hasattr(kind, "collect_schema"):
        return not hasattr(kind, "get_columns")
    return hasattr(kind, "__arrow_c_stream__") and hasattr(kind, "schema")


def from_arrow(data: Any) -> pl.DataFrame:
    import polars as pl

    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if isinstance(data, Mapping):
        raise TamisError(
            f"The data has the splits {quoted(data)}. Pass one, as in "
            f"data[{quoted(list(data)[:1])}]."
        )
    if hasattr(data, "with_format"):
        data = _dataset_table(data)
    try:
        return pl.DataFrame(data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TamisError(
            f"The data cannot be read as a table ({first_line(error)}). Select fewer columns."
        ) from None


def _dataset_table(dataset: Any) -> Any:
    """Its `data` would have all rows in their first order, even after `select` or `shuffle`."""
    if hasattr(dataset, "__len__"):
        return dataset.with_format("arrow")[:]
    import datasets

    rows = list(dataset.with_format(None))
    return _dataset_table(datasets.Dataset.from_list(rows, dataset.features))
