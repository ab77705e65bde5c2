"""Score the settings of the `finetune` preset. It is slow without a GPU."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import tamis
from benchmarks.common.datasets import hold_out, parse_sets, read_split
from benchmarks.common.tables import print_table
from tamis.native.threads import core_count

VALIDATION_ROWS = 2_000
VARIANTS = {
    "`semantic`": {"preset": "semantic"},
    "`finetune`": {},
    "half the rate": {"learning_rate": 5e-5},
    "twice the rate": {"learning_rate": 2e-4},
    "one epoch": {"epochs": 1},
    "four epochs": {"epochs": 4},
    "batches of 16": {"batch_size": 16},
}


def score(folder: Path, options: dict) -> tuple[float, float]:
    """Return the accuracy and log loss on rows held out from the training split."""
    train, validation = hold_out(read_split(folder, "train"), VALIDATION_ROWS)
    model = tamis.Classifier(**{"preset": "finetune", "threads": 1} | options).fit(*train)
    result = tamis.evaluate(model, validation.to_frame())
    return result.accuracy, result.log_loss


def main() -> None:
    folders = parse_sets(__doc__)
    with ProcessPoolExecutor(max(core_count() // 2, 1), get_context("spawn")) as pool:
        futures = {
            name: [pool.submit(score, folder, options) for folder in folders]
            for name, options in VARIANTS.items()
        }
    rows = []
    for name, by_set in futures.items():
        means = np.mean([future.result() for future in by_set], axis=0)
        rows.append([name, *(f"{mean:.4f}" for mean in means)])
    header = ["variant", "accuracy", "log loss"]
    print_table(f"Held-out means over {len(folders)} sets", header, rows)


if __name__ == "__main__":
    main()
