"""How the command's time and memory grow with ten times the rows."""

import measuring  # isort: split

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from processes import TAMIS, cost
from sets import Split, chosen_sets, read_split

TRAINING_ROWS, PREDICTED_ROWS, ENCODED_ROWS, SHARD_ROWS = 50_000, 300_000, 2_000, 500_000


def spliced(split: Split, rows: int, seed: int = 0) -> pl.DataFrame:
    """New rows, each made of halves of two texts of one class and a word of its own.

    So no row is a duplicate, and the vocabulary keeps growing.
    """
    frame = pl.DataFrame({"text": split.texts, "label": split.labels}).sort("label")
    frame = frame.with_row_index().with_columns(
        first=pl.col("index").min().over("label"), size=pl.len().over("label")
    )
    rng = np.random.default_rng(seed)
    heads = frame[rng.integers(0, frame.height, rows)]
    tails = frame["text"][heads["first"] + (heads["size"] * rng.random(rows)).cast(pl.UInt32)]
    head, tail = (t.str.slice(0, t.str.len_chars() // 2) for t in (heads["text"], tails))
    tail = tails.str.strip_prefix(tail)
    words = pl.Series(rng.integers(0, rows * (seed + 1), rows)).cast(pl.String)
    return pl.DataFrame({"text": head + tail + " n" + words, "label": heads["label"]})


def write_shards(split: Split, rows: int, folder: Path, kind: str) -> None:
    folder.mkdir()
    for at, start in enumerate(range(0, rows, SHARD_ROWS)):
        frame = spliced(split, min(SHARD_ROWS, rows - start), at)
        getattr(frame, f"write_{kind.replace('jsonl', 'ndjson')}")(folder / f"{at:03}.{kind}")


if __name__ == "__main__":
    table = []
    for folder in chosen_sets(__doc__):
        split = read_split(folder, "train")
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            data, model = scratch / "data.csv", scratch / "model"
            jobs = {
                f"`train --preset {preset}`": (
                    TRAINING_ROWS,
                    data,
                    ["train", data, "-o", model, "--preset", preset],
                )
                for preset in ("fast", "balanced")
            }
            for kind in ("csv", "jsonl", "parquet"):
                source, output = scratch / f"in.{kind}", scratch / f"out.{kind}"
                jobs[f"`predict`, {kind}"] = (
                    PREDICTED_ROWS,
                    source,
                    ["predict", model, source, "-o", output],
                )
            semantic = ["train", data, "-o", model, "--preset", "semantic"]
            jobs["`train --preset semantic`"] = ENCODED_ROWS, data, semantic
            for job, (rows, path, command) in jobs.items():
                cells = []
                for size in (rows, 10 * rows):
                    kind = path.suffix[1:].replace("jsonl", "ndjson")
                    getattr(spliced(split, size), f"write_{kind}")(path)
                    seconds, megabytes = cost([*TAMIS, *command], TAMIS_CACHE_MB="0")
                    cells.append(f"{seconds:.1f} s, {megabytes:,.0f} MB")
                table.append([folder.name, job, f"{rows:,}", *cells])
    measuring.print_table("Ten times the rows", ["set", "command", "rows", "cost", "at 10x"], table)
