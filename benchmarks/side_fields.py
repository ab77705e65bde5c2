"""A category or URL beside the text, with few labels: it must cost little if it is noise, and help
if it is not. Every row comes from a training split."""

import measuring  # isort: split

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import tamis

SETS = ("ag_news", "trec", "tweet_emotion", "sst2")
SIZES, SCORED = (30, 100, 300), 600
COLUMNS = {
    "noise, 4 values": "category",
    "noise, 40 values": "category",
    "noise, all differ": "category",
    "noise, URLs": "url",
    "label in 30%": "category",
    "label in 80%": "category",
    "200 authors": "category",
}


def zipf(rng, values, size):
    shares = 1 / np.arange(1, values + 1)
    return rng.choice(values, size, p=shares / shares.sum())


def with_columns(frame, rng):
    """Each author keeps to one class in four of five rows."""
    codes, size = frame["label"].rank("dense").to_numpy().astype(int) - 1, frame.height
    classes = codes.max() + 1

    def telling(share):
        return np.where(rng.random(size) < share, codes, rng.integers(classes, size=size))

    hosts, sections = zipf(rng, 12, size), rng.integers(5, size=size)
    columns = [
        rng.integers(4, size=size),
        zipf(rng, 40, size),
        np.arange(size),
        [f"https://site{hosts[n]}.com/part{sections[n]}/{n}" for n in range(size)],
        telling(0.3),
        telling(0.8),
        telling(0.8) + classes * zipf(rng, 200 // classes, size),
    ]
    pairs = zip(COLUMNS, columns, strict=True)
    return frame.with_columns(pl.Series(name, cells).cast(pl.String) for name, cells in pairs)


def accuracies(frame, learner, size, seed):
    """With the text alone, and then with each column beside it."""
    rows = frame.sample(size + SCORED, shuffle=True, seed=seed)
    rows = with_columns(rows, np.random.default_rng(seed))
    for roles in [{}, *({kind: name} for name, kind in COLUMNS.items())]:
        features = rows.select("text", *roles.values())
        model = tamis.Classifier(learner=learner, text="text", threads=1, **roles)
        model.fit(features[:size], rows["label"][:size])
        yield np.mean(model.predict(features[size:]) == rows["label"][size:].to_numpy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of data sets")
    parser.add_argument("learners", nargs="*", default=["balanced", "fast"])
    parser.add_argument("--draws", type=int, default=3, help="for each set and size")
    given = parser.parse_args()
    frames = [pl.read_parquet(given.folder / name / "train.parquet") for name in SETS]
    for learner in given.learners:
        table = {}
        for size in SIZES:
            draws = [(frame, seed) for frame in frames for seed in range(given.draws)]
            found = [list(accuracies(frame, learner, size, seed)) for frame, seed in draws]
            table[f"{size} labels"] = np.mean(found, axis=0)
        measuring.print_means(f"Accuracy of {learner}", ["text alone", *COLUMNS], table)
