"""`train --memory` on one and ten million rows, against training on the same rows in memory."""

import sys
import tempfile
from pathlib import Path

import tamis
from benchmarks.common.datasets import parse_sets, read_splits
from benchmarks.common.processes import TAMIS, measure_process
from benchmarks.common.synthetic import write_shards
from benchmarks.common.tables import print_table

LIMITED = ("--memory", "4GB")
IN_MEMORY = ("--no-score",)
# `balanced` is not run in memory on ten million rows, which would not fit in 24 GiB.
RUNS = {
    1_000_000: [(preset, mode) for preset in ("fast", "balanced") for mode in (LIMITED, IN_MEMORY)],
    10_000_000: [("fast", LIMITED), ("fast", IN_MEMORY), ("balanced", LIMITED)],
}


def measure(folder: Path, scratch: Path) -> list[list]:
    train, test = read_splits(folder)
    model = scratch / "model"
    rows = []
    for size, runs in RUNS.items():
        shards = scratch / str(size)
        write_shards(train, size, shards, "parquet")
        for preset, mode in runs:
            cost = measure_process(
                [*TAMIS, "train", shards, "-o", model, "--preset", preset, *mode]
            )
            accuracy = tamis.load(model).score(*test)
            rows.append([folder.name, f"{size:,}", preset, " ".join(mode), cost, f"{accuracy:.3f}"])
            print(*rows[-1], file=sys.stderr)
    return rows


def main() -> None:
    rows = []
    for folder in parse_sets(__doc__):
        with tempfile.TemporaryDirectory() as scratch:
            rows += measure(folder, Path(scratch))
    header = ["set", "rows", "preset", "options", "cost", "test accuracy"]
    print_table("Larger than memory", header, rows)


if __name__ == "__main__":
    main()
