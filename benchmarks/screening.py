"""The goal find beside ASReview, and the stopping rule.

ASReview needs an older pandas, so set ASREVIEW to the Python of an environment that has it.
"""

import measuring  # isort: split

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import hypergeom
from sklearn.metrics import roc_auc_score

import tamis
from tamis.project.active_learning.stopping_rule import ScreeningEvidence

SEEDS, STOPPING_RUNS = 5, 34
# The ranker's constants were chosen on these three.
WHOLE = {"screening_a": "include", "screening_b": "include", "land_conflict": "conflict"}
# 60 rows of the class among 2,000. No default was chosen on these classes.
MADE_RARE = {"newsgroups20": "sci.med", "reuters": "ship", "tweet_emotion": "joy"}


def pile(path: Path, positive: str) -> pl.DataFrame:
    frame, label = pl.read_parquet(path), pl.col("label")
    has = label.list.contains(positive) if frame["label"].dtype == pl.List else label == positive
    title = pl.col("title") if "title" in frame else pl.lit("")
    return frame.select(title=title, abstract="text", label=has).fill_null("")


def piles(folder: Path) -> dict[str, pl.DataFrame]:
    """First the reviews that chose no default, a file each in `reviews`."""
    reviews = sorted((folder / "reviews").glob("*.parquet"))
    found = {f"reviews: {path.stem}": pile(path, "include") for path in reviews}
    for name, positive in WHOLE.items():
        split = "all" if "screening" in name else "train"
        found[name] = pile(folder / name / f"{split}.parquet", positive)
    for name, positive in MADE_RARE.items():
        frame = pile(folder / name / "train.parquet", positive)
        frame = frame.sample(fraction=1, shuffle=True, seed=0)
        parts = frame.filter("label").head(60), frame.filter(~pl.col("label")).head(1_940)
        found[f"{name}: {positive}"] = pl.concat(parts)
    return {name: frame.sample(fraction=1, shuffle=True, seed=1) for name, frame in found.items()}


def side_by_side(frame: pl.DataFrame, seed: int) -> list[float]:
    """Both start from the same two rows, and retrain until the last relevant row is found."""
    start = time.perf_counter()
    ours = tamis.simulate(frame, positive=True, seed=seed)
    seconds, labels = time.perf_counter() - start, frame["label"].cast(int).to_numpy()
    given = {"columns": frame.drop("label").to_dict(as_series=False), "labels": labels.tolist()}
    given["start"] = ours.table["row"][:2].to_list()
    command = [
        Path(os.environ["ASREVIEW"]).absolute(),
        Path(__file__).with_name("asreview_peer.py"),
    ]
    # Importing ASReview leaves a cache file in the working folder.
    with tempfile.TemporaryDirectory() as folder:
        answer = subprocess.check_output(command, input=json.dumps(given).encode(), cwd=folder)
    theirs = json.loads(answer)
    places = np.full(frame.height, frame.height)
    places[theirs["order"]] = np.arange(len(theirs["order"]))
    semantic = tamis.simulate(frame, positive=True, seed=seed, preset="semantic")
    return [
        1 - roc_auc_score(labels, -places),
        ours.loss,
        semantic.loss,
        theirs["seconds"],
        seconds,
    ]


def published_stop(relevant: np.ndarray) -> int:
    """By the paper's formula, in SciPy. Only runs that start after a relevant draw can be least."""
    draws = relevant[2:]
    for read in range(1, draws.size + 1):
        hits, found = draws[:read].nonzero()[0][::-1], relevant[: read + 2].sum()
        runs, seen = read - 1 - np.append(hits, -1), np.arange(hits.size + 1)
        in_urn = found * 20 // 19 + 1 - (found - seen)
        if not hypergeom.cdf(seen, draws.size - read + runs, in_urn, runs).min() >= 0.05:
            return read + 2
    return relevant.size


def stopping(frame: pl.DataFrame, seed: int) -> list[float]:
    run = tamis.simulate(frame, positive=True, seed=seed)
    stop, half = run.stopped_at, run.stopped_at // 2
    so_far = run.relevant[:half]
    evidence = ScreeningEvidence(
        half - 2, so_far[2:].nonzero()[0], so_far.sum(), frame.height - half
    )
    estimate = evidence.estimate_draws_left(0.95, 0.95)[1] / (stop - half)
    on_time = stop <= published_stop(run.relevant)
    return [run.recall_at_stop >= 0.95, run.recall_at_stop, on_time, stop / frame.height, estimate]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of data sets")
    parser.add_argument("names", nargs="*", help="the sets to run (default: all)")
    given = parser.parse_args()
    frames = piles(given.folder)
    tamis.simulate(frames["land_conflict"].head(200), positive=True)
    if given.names:
        frames = {name: f for name, f in frames.items() if name.split(":")[0] in given.names}
    if "ASREVIEW" in os.environ:
        rows = []
        for name, frame in frames.items():
            *losses, theirs, ours = np.mean([side_by_side(frame, s) for s in range(SEEDS)], axis=0)
            lower = [f"{loss:.4f} ({loss / losses[0] - 1:+.0%})" for loss in losses[1:]]
            times = f"{theirs:.1f}", f"{ours:.2f}", f"{theirs / ours:.0f}"
            rows.append([name, f"{losses[0]:.4f}", *lower, *times])
            print(rows[-1], file=sys.stderr)
        header = "set", "ASReview", "tamis", "`semantic`", "ASReview, s", "tamis, s", "times faster"
        measuring.print_table("Loss and time", header, rows)
    else:
        rows = []
        for name, frame in frames.items():
            runs = np.array([stopping(frame, s) for s in range(STOPPING_RUNS)])
            met, recall, on_time, read, estimate = runs.T
            counts = (f"{marks.sum():.0f} of {marks.size}" for marks in (met, on_time))
            ratios = f"{estimate.min():.2f} to {estimate.max():.2f}"
            rows.append([name, *counts, f"{recall.min():.3f}", f"{read.mean():.0%}", ratios])
        header = "set", "target met", "no later", "least recall", "read", "estimate over actual"
        measuring.print_table("Stopping", header, rows)
