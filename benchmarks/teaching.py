"""The goal teach: test accuracy with 1,000 chosen labels, beside 1,000 and 2,000 random ones."""

import measuring  # isort: split

import numpy as np
import polars as pl
from sets import chosen_sets

import tamis

SEEDS = 5


def accuracies(train: pl.DataFrame, test: pl.DataFrame, preset: str, seed: int) -> list[float]:
    taught = tamis.simulate(train, goal="teach", test=test, preset=preset, seed=seed).lessons[-1]
    twice = tamis.Classifier(preset).fit(*train.sample(2_000, seed=seed)).score(*test)
    return [taught.random, twice, taught.accuracy]


if __name__ == "__main__":
    rows = {}
    for folder in chosen_sets(__doc__):
        splits = [
            pl.read_parquet(folder / f"{s}.parquet")["text", "label"] for s in ("train", "test")
        ]
        rows[folder.name] = [
            mean
            for preset in ("balanced", "semantic")
            for mean in np.mean([accuracies(*splits, preset, s) for s in range(SEEDS)], axis=0)
        ]
    header = ["1,000 random", "2,000 random", "1,000 taught"]
    measuring.print_means("Teach", [*header, *(f"`semantic`, {name}" for name in header)], rows)
