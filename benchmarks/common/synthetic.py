"""Make large or noisy data from a real set."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common.datasets import Split

SHARD_ROWS = 500_000


def splice_rows(split: Split, rows: int, seed: int = 0) -> pl.DataFrame:
    """Return new rows, each made of halves of two texts of one class and a random word.

    No row is then a duplicate, and the vocabulary keeps growing, as in a real corpus.
    """
    frame = split.to_frame().sort("label").with_row_index()
    frame = frame.with_columns(
        class_start=pl.col("index").min().over("label"), class_size=pl.len().over("label")
    )
    rng = np.random.default_rng(seed)
    first = frame[rng.integers(0, frame.height, rows)]
    offsets = (first["class_size"] * rng.random(rows)).cast(pl.UInt32)
    second = frame["text"][first["class_start"] + offsets]
    texts = _first_half(first["text"]) + second.str.strip_prefix(_first_half(second))
    words = pl.Series(rng.integers(0, rows * (seed + 1), rows)).cast(pl.String)
    return pl.DataFrame({"text": texts + " n" + words, "label": first["label"]})


def _first_half(texts: pl.Series) -> pl.Series:
    return texts.str.slice(0, texts.str.len_chars() // 2)


def write_frame(frame: pl.DataFrame, path: Path) -> None:
    """Write CSV, JSON Lines or Parquet, by the path's suffix."""
    writers = {".csv": frame.write_csv, ".jsonl": frame.write_ndjson}
    writers.get(path.suffix, frame.write_parquet)(path)


def write_shards(split: Split, rows: int, folder: Path, suffix: str) -> None:
    """Write spliced rows to numbered files in a new folder."""
    folder.mkdir()
    for number, start in enumerate(range(0, rows, SHARD_ROWS)):
        shard = splice_rows(split, min(SHARD_ROWS, rows - start), seed=number)
        write_frame(shard, folder / f"{number:03}.{suffix}")


def sample_zipf(rng: np.random.Generator, values: int, size: int) -> np.ndarray:
    """Draw integers below `values`, each with a probability inverse to its rank (Zipf's law)."""
    weights = 1 / np.arange(1, values + 1)
    return rng.choice(values, size, p=weights / weights.sum())
