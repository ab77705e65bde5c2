"""The reading queue after a few marks, for readers who like a topic, a source or some authors.

Training rows are dealt at random over feeds. The peer is an SVM on the text alone.
"""

import measuring  # isort: split

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from peers import scikit_learn
from side_fields import zipf

from tamis.evaluation.ranking_metrics import roc_auc
from tamis.feeds.candidates import Candidates
from tamis.feeds.ranker import MIN_LABELS_PER_CLASS, FeedRanker
from tamis.project.settings import Settings

ITEMS, WHIMS = 600, 0.1
FIELDS = {"title": "text", "text": "text", "url": "url", "author": "category", "source": "category"}
# The set, the class or other taste, the number of feeds and the number of marks.
READERS = [
    *(("ag_news", topic, 4, 30) for topic in ("World", "Sports", "Business", "Sci/Tech")),
    ("ag_news", "Sports", 30, 30),
    ("ag_news", "Business", 4, 100),
    ("tweet_emotion", "joy", 4, 30),
    ("sst2", "positive", 4, 30),
    ("land_conflict", "conflict", 4, 30),
    ("chinese_news", "sports", 4, 30),
    ("ag_news", "one source", 4, 12),
    ("ag_news", "one source", 4, 30),
    ("ag_news", "five authors", 4, 30),
    ("ag_news", "five authors", 4, 100),
    ("ag_news", "Sports, or one source", 8, 100),
]


def dealt(frame, feeds, rng):
    """Each feed has a host of its own. Forty authors write for all of them."""
    rows = frame[rng.permutation(frame.height)[:ITEMS]]
    if "title" in rows:
        rows = rows.with_columns(pl.col("text").str.strip_prefix(pl.col("title")))
    else:
        rows = rows.with_columns(title="text", text=pl.lit(""))
    rows = rows.with_columns(source=rng.integers(feeds, size=ITEMS), author=zipf(rng, 40, ITEMS))
    return rows.with_columns(url=pl.format("https://s{}.com/{}", "source", pl.int_range(ITEMS)))


def likes(items, taste, rng):
    """A reader who goes by source or author does otherwise on a whim now and then."""
    source, whims = items["source"].to_numpy() == 0, rng.random(ITEMS) < WHIMS
    if taste == "one source":
        return source ^ whims
    if taste == "five authors":
        return items["author"].is_in([1, 3, 5, 7, 9]).to_numpy() ^ whims
    topic, _, other = taste.partition(", or ")
    return (items["label"] == topic).to_numpy() | (source & bool(other))


def queue_scores(items, fields, marked, liked):
    candidates = Candidates(np.arange(ITEMS), items[:, list(fields)], items[:0], 0)
    interests = FeedRanker(candidates, Settings(fields), threads=1)
    return interests.scores(interests.learn(marked, liked[marked]), np.arange(ITEMS))


def areas(frame, taste, feeds, marks, seed):
    rng = np.random.default_rng(seed)
    items = dealt(frame, feeds, rng)
    liked = likes(items, taste, rng)
    orders = (rng.permutation(ITEMS) for _ in range(10_000))
    order = next(
        o
        for o in orders
        if MIN_LABELS_PER_CLASS <= liked[o[:marks]].sum() <= marks - MIN_LABELS_PER_CLASS
    )
    marked, unread = order[:marks], order[marks:]
    texts = (items["title"] + " " + items["text"]).to_numpy()
    peer = scikit_learn().fit(texts[marked], liked[marked]).decision_function(texts)
    alone = queue_scores(items, {"title": "text", "text": "text"}, marked, liked)
    whole = queue_scores(items, FIELDS, marked, liked)
    return [roc_auc(scores[unread], liked[unread]) for scores in (peer, alone, whole)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of data sets")
    parser.add_argument("--draws", type=int, default=20, help="for each reader")
    given, rows = parser.parse_args(), []
    for name, *reader in READERS:
        frame = pl.read_parquet(given.folder / name / "train.parquet")
        means = np.mean([areas(frame, *reader, seed) for seed in range(given.draws)], axis=0)
        rows.append([name, *reader, *(f"{mean:.3f}" for mean in means)])
    header = ["set", "likes", "feeds", "marks", "scikit-learn", "queue, text alone", "queue"]
    measuring.print_table("AUC on the unread items", header, rows)
