"""The constants of the reading queue, on training rows: labels from one stretch rank the next."""

import measuring  # isort: split

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from fields import hacker_news_peer

from tamis.evaluation.ranking_metrics import roc_auc
from tamis.feeds import ranker
from tamis.feeds.candidates import Candidates
from tamis.project.settings import Settings

TOPICAL = {"ag_news": "title", "land_conflict": "text", "tweet_emotion": "text", "sst2": "text"}
WINDOWS, SIZES = 16, (200, 2_000)


def tasks(folder):
    news = pl.read_parquet(folder / "hacker_news/train.parquet").sort("created_at").fill_null("")
    yield "hacker_news", news, news["label"] == "popular", {"url": "url", "author": "category"}
    for name, column in TOPICAL.items():
        rows = pl.read_parquet(folder / name / "train.parquet").sample(
            fraction=1, shuffle=True, seed=0
        )
        yield name, rows.select(title=column), rows["label"] == rows["label"].min(), {}


def windows(rows, size):
    for cut in np.linspace(0.55 * rows, 0.9 * rows, WINDOWS).astype(int):
        yield np.arange(max(cut - size, 0), cut), np.arange(cut, cut + rows // 10)


def score(frame, liked, fields, size):
    found, settings = [], Settings({"title": "text"} | fields)
    for past, new in windows(frame.height, size):
        candidates = Candidates(
            rows := np.append(past, new), frame[rows, list(settings.fields)], frame[:0], 0
        )
        model, places = ranker.FeedRanker(candidates, settings), np.arange(rows.size)
        weights = model.learn(places[: past.size], liked[past])
        found.append(roc_auc(model.scores(weights, places[past.size :]), liked[new]))
    return np.mean(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of data sets")
    every = list(tasks(parser.parse_args().folder))
    usual = {name: getattr(ranker, name) for name in ("_COST", "_STEM", "_NGRAMS", "_TOPICS")}
    changes = [{}, {"_COST": 0.03}, {"_COST": 0.3}, {"_STEM": None}, {"_NGRAMS": 2}, {"_TOPICS": 0}]
    table = {}
    for name, frame, liked, fields in every:
        for size in SIZES:
            table[f"{name}, {size:,}"] = row = []
            for change in changes:
                vars(ranker).update(usual | change)
                row.append(score(frame, liked.to_numpy(), fields, size))
    measuring.print_means("AUC", [str(change or "defaults") for change in changes], table)
    news = every[0][1]
    for size in SIZES:
        theirs = [
            hacker_news_peer(news[past], news[new]) for past, new in windows(news.height, size)
        ]
        print(f"scikit-learn on hacker_news, {size:,} labels: {np.mean(theirs):.3f}")
