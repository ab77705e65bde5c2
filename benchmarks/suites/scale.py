"""How the time and memory of `train` and `predict` grow with ten times the rows."""

import tempfile
from pathlib import Path

from benchmarks.common.datasets import parse_sets, read_split
from benchmarks.common.processes import TAMIS, measure_process
from benchmarks.common.synthetic import splice_rows, write_frame
from benchmarks.common.tables import print_table

# `balanced` comes last, because `predict` uses the last model.
TRAIN_ROWS = {"semantic": 2_000, "fast": 50_000, "balanced": 50_000}
PREDICT_ROWS = 300_000


def measure(folder: Path, scratch: Path) -> list[list]:
    split = read_split(folder, "train")
    model = scratch / "model"

    def measure_both_sizes(rows: int, data: Path, *arguments: object) -> list:
        costs = []
        for size in (rows, 10 * rows):
            write_frame(splice_rows(split, size), data)
            costs.append(measure_process([*TAMIS, *arguments], TAMIS_CACHE_MB="0"))
        return [f"{rows:,}", *costs]

    table = []
    for preset, rows in TRAIN_ROWS.items():
        data = scratch / "train.csv"
        cells = measure_both_sizes(rows, data, "train", data, "-o", model, "--preset", preset)
        table.append([folder.name, f"`train --preset {preset}`", *cells])
    for suffix in ("csv", "jsonl", "parquet"):
        data = scratch / f"in.{suffix}"
        output = scratch / f"out.{suffix}"
        cells = measure_both_sizes(PREDICT_ROWS, data, "predict", model, data, "-o", output)
        table.append([folder.name, f"`predict`, {suffix}", *cells])
    return table


def main() -> None:
    rows = []
    for folder in parse_sets(__doc__):
        with tempfile.TemporaryDirectory() as scratch:
            rows += measure(folder, Path(scratch))
    print_table("Ten times the rows", ["set", "command", "rows", "cost", "at 10x"], rows)


if __name__ == "__main__":
    main()
