"""The goal teach: test accuracy with 1,000 chosen labels, beside 1,000 and 2,000 random ones."""

import measuring  # isort: split

import numpy as np
import polars as pl
from sets import chosen_sets

import tamis

SEEDS = 5


def accuracies(train: pl.DataFrame, test: pl.DataFrame, preset: str, seed: int) -> list[list]:
    """From the labels alone, and with the rest of the pile unlabelled, as a project has it."""
    run = tamis.simulate(train, goal="teach", test=test, preset=preset, seed=seed)
    shuffled = train.sample(fraction=1, shuffle=True, seed=seed)
    sides = shuffled[:1_000], shuffled[:2_000], run.table["text", "label"][:1_000]
    alone = [tamis.Classifier(preset).fit(*rows).score(*test) for rows in sides]
    twice = (
        tamis.Classifier(preset).fit(*sides[1], unlabelled=shuffled["text"][2_000:]).score(*test)
    )
    return [alone, [run.lessons[-1].random, twice, run.lessons[-1].accuracy]]


if __name__ == "__main__":
    table = []
    for folder in chosen_sets(__doc__):
        splits = [
            pl.read_parquet(folder / f"{s}.parquet")["text", "label"] for s in ("train", "test")
        ]
        for preset in ("balanced", "semantic"):
            means = np.mean([accuracies(*splits, preset, seed) for seed in range(SEEDS)], axis=0)
            for model, row in zip((f"`{preset}`", f"`{preset}` with the pile"), means, strict=True):
                table.append([folder.name, model, *(f"{mean:.3f}" for mean in row)])
    header = "set", "model", "1,000 random", "2,000 random", "1,000 taught"
    measuring.print_table("Teach", header, table)
