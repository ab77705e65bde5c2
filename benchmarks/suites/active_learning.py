"""The goal `teach`: accuracy from 1,000 chosen labels, against 1,000 and 2,000 random ones."""

import numpy as np
import polars as pl

import tamis
from benchmarks.common.datasets import parse_sets, read_splits, shuffle
from benchmarks.common.tables import print_table

SEEDS = 5
LABELS = 1_000


def measure(train: pl.DataFrame, test: pl.DataFrame, preset: str, seed: int) -> list[list[float]]:
    """Return accuracies from the labelled rows alone, then with the unlabelled rows too."""
    run = tamis.simulate(train, goal="teach", test=test, preset=preset, seed=seed)
    shuffled = shuffle(train, seed)
    twice_as_many = shuffled[: 2 * LABELS]
    samples = shuffled[:LABELS], twice_as_many, run.table["text", "label"][:LABELS]
    supervised = [tamis.Classifier(preset).fit(*rows).score(*test) for rows in samples]
    unlabelled = shuffled["text"][2 * LABELS :]
    self_trained = tamis.Classifier(preset).fit(*twice_as_many, unlabelled=unlabelled)
    last = run.lessons[-1]
    return [supervised, [last.random, self_trained.score(*test), last.accuracy]]


def main() -> None:
    rows = []
    for folder in parse_sets(__doc__):
        train, test = (split.to_frame() for split in read_splits(folder))
        for preset in ("balanced", "semantic"):
            means = np.mean([measure(train, test, preset, seed) for seed in range(SEEDS)], axis=0)
            models = f"`{preset}`", f"`{preset}` with unlabelled rows"
            for model, accuracies in zip(models, means, strict=True):
                rows.append([folder.name, model, *(f"{value:.3f}" for value in accuracies)])
    print_table("Teach", ["set", "model", "1,000 random", "2,000 random", "1,000 chosen"], rows)


if __name__ == "__main__":
    main()
