"""Tune `maxent` step by step on discourse relations, after a warm-up on first names.

Usage: python examples/study_discourse.py DATA_FOLDER CHART_FOLDER
"""

import sys
from collections import Counter
from pathlib import Path

import polars as pl

import tamis

data, out = map(Path, sys.argv[1:3])
train, dev, test = (data / "discourse" / f"{name}.parquet" for name in ("train", "dev", "test"))
settings = {"learner": "maxent", "text": ["arg1", "connective", "arg2"], "metric": "accuracy"}


def report(name, result):
    """Print a result, save its charts, and return it."""
    print(f"\n# {name}\n\n{result}")
    result.save_charts(out / name, ["svg"])
    return result


names = data / "names" / "train.parquet"
report("names", tamis.curve(names, "optimizer", "sgd,minibatch,gd,lbfgs", learner="maxent", l2=0.3))

sizes = report("size", tamis.curve(train, "size", [1000, 5000, 10000, "all"], dev=dev, **settings))
rows = pl.read_parquet(train)
if sizes.best != rows.height:
    rows = rows.sample(sizes.best, seed=0)

# Each step keeps the best setting of the step before.
batch_curve = tamis.curve(rows, "batch_size", [1, 10, 50, 100, 500], dev=dev, **settings)
settings["batch_size"] = report("batch_size", batch_curve).best

l2_curve = tamis.curve(rows, "l2", [0.1, 0.5, 1, 10], dev=dev, **settings)
settings["l2"] = report("l2", l2_curve).best

l1_curve = tamis.curve(rows, "l1", [0.01, 0.1, 0.5, 1], dev=dev, **settings | {"l2": 0})
report("l1", l1_curve)
l2 = max(l2_curve.points, key=lambda point: point.test)
l1 = max(l1_curve.points, key=lambda point: point.test)
for name, point in (("L2", l2), ("L1", l1)):
    print(
        f"{name} of {point.value:g}: accuracy {point.test:.3f}, {point.nonzero_weights:,} weights"
    )
if l1.test > l2.test:
    settings |= {"l1": l1.value, "l2": 0}

penalty = "l1" if "l1" in settings else "l2"
grid = {
    penalty: [settings[penalty] * factor for factor in (1, 0.5, 2)],
    "ngrams": [2, 1],
    "epochs": [8, 20],
}
settings |= report("grid", tamis.tune(rows, grid=grid, dev=dev, **settings)).best

before = report("errors", tamis.train(rows, test=dev, **settings))
table = tamis.predict(before.model, dev).table
wrong = table.filter(pl.col("prediction") != pl.col("label"))
print("Mistakes by type of relation:", Counter(wrong["type"]).most_common())
print("Rows by type of relation:", Counter(table["type"]).most_common())


def opening(text):
    """Return the first word, which often signals the sense when there is no connective."""
    return text.lower().split()[:1]


after = tamis.train(rows, test=dev, features=[opening], **settings)
print(
    f"\n# feature\n\nDev accuracy {before.accuracy:.3f} without it, {after.accuracy:.3f} with it."
)
best = max(before, after, key=lambda result: result.accuracy)
print(best.model)
report("test", tamis.evaluate(best.model, test))
