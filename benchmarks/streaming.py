"""`train --memory` on one and ten million rows, beside training on the same rows in memory."""

import measuring  # isort: split

import tempfile
from pathlib import Path

import numpy as np
from processes import TAMIS, cost
from scale import write_shards
from sets import chosen_sets, read_split

import tamis

RUNS = (1_000_000, "4GB"), (1_000_000, None), (10_000_000, "4GB"), (10_000_000, None)

if __name__ == "__main__":
    table = []
    for folder in chosen_sets(__doc__):
        train, test = (read_split(folder, name) for name in ("train", "test"))
        with tempfile.TemporaryDirectory() as place:
            for rows, memory in RUNS:
                data, model = Path(place, str(rows)), Path(place, "model")
                if not data.exists():
                    write_shards(train, rows, data, "parquet")
                # In memory, the larger run of `balanced` would not fit this machine.
                for preset in ("fast", "balanced")[: 1 + bool(memory or rows < 5_000_000)]:
                    options = ["--memory", memory] if memory else ["--no-score"]
                    line = [*TAMIS, "train", data, "-o", model, "--preset", preset, *options]
                    seconds, megabytes = cost(line)
                    right = np.mean(tamis.load(model).predict(test.texts) == test.labels)
                    cells = f"{seconds:.0f} s", f"{megabytes:,.0f} MB", f"{right:.3f}"
                    table.append(
                        [folder.name, f"{rows:,}", f"`{preset}`", memory or "none", *cells]
                    )
                    print(table[-1], flush=True)
    header = ["set", "rows", "preset", "`--memory`", "time", "memory", "test accuracy"]
    measuring.print_table("Larger than memory", header, table)
