"""Tasks for `link`: queries, targets, and which of them belong together."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import tamis


class LinkTask(NamedTuple):
    """A query and a target belong together where their keys are equal."""

    queries: list[str]
    targets: list[str]
    query_keys: np.ndarray
    target_keys: np.ndarray

    @classmethod
    def from_pairs(cls, queries: list[str], targets: list[str]) -> "LinkTask":
        """Return a task in which each query belongs to the target in the same row."""
        rows = np.arange(len(queries))
        return cls(queries, targets, rows, rows)

    def is_correct(self, target_rows: np.ndarray) -> np.ndarray:
        """Check the target that was chosen for each query, where -1 stands for none."""
        return (self.target_keys[target_rows] == self.query_keys) & (target_rows >= 0)

    def link(self, **options: object) -> tuple[np.ndarray, np.ndarray]:
        """Return the target that tamis chooses for each query, and its score."""
        table = tamis.link(self.queries, self.targets, **options).table
        return table["target_row"].fill_null(-1).to_numpy(), table["score"].to_numpy()


def read_news_task(folder: Path, split: str, max_rows: int | None = None) -> LinkTask:
    """Return the task of linking the titles of ag_news to their descriptions."""
    rows = pl.read_parquet(folder / "ag_news" / f"{split}.parquet", n_rows=max_rows)
    descriptions = rows["text"].str.strip_prefix(rows["title"])
    return LinkTask.from_pairs(rows["title"].to_list(), descriptions.to_list())
