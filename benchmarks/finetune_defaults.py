"""Score settings of the `finetune` preset on training rows alone. It wants a GPU."""

import measuring  # isort: split

from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sets import chosen_sets, parted, read_split

import tamis
from tamis.native.threads import core_count

VARIANTS = {
    "`semantic`": {"preset": "semantic"},
    "`finetune`": {},
    "half the rate": {"learning_rate": 5e-5},
    "twice the rate": {"learning_rate": 2e-4},
    "one epoch": {"epochs": 1},
    "four epochs": {"epochs": 4},
    "batches of 16": {"batch_size": 16},
}


def scores(job: tuple[dict, Path]) -> tuple[float, float]:
    train, scored = parted(read_split(job[1], "train"), 2_000)
    model = tamis.Classifier(**{"preset": "finetune", "threads": 1} | job[0]).fit(*train)
    result = tamis.evaluate(model, {"text": scored.texts, "label": scored.labels})
    return result.accuracy, result.log_loss


if __name__ == "__main__":
    folders = chosen_sets(__doc__)
    with ProcessPoolExecutor(max(core_count() // 2, 1), get_context("spawn")) as pool:
        found = np.array(list(pool.map(scores, product(VARIANTS.values(), folders))))
    means = found.reshape(len(VARIANTS), len(folders), 2).mean(axis=1)
    rows = [[name, f"{a:.4f}", f"{b:.4f}"] for name, (a, b) in zip(VARIANTS, means, strict=True)]
    title = f"Held-out means over {len(folders)} sets"
    measuring.print_table(title, ["variant", "accuracy", "log loss"], rows)
