"""Score the reading queue for simulated readers who like a topic, a source or some authors.

Training rows are spread at random over feeds. The peer is an SVM on the text alone.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.common.datasets import folder_parser
from benchmarks.common.synthetic import sample_zipf
from benchmarks.common.tables import print_table
from benchmarks.peers.baselines import make_tfidf_svm
from tamis.feeds.candidates import Candidates
from tamis.feeds.ranker import MIN_LABELS_PER_CLASS, FeedRanker
from tamis.project.settings import Settings

ITEMS = 600
AUTHORS = 40
# A reader who goes by source or author does the opposite for this share of items.
NOISE = 0.1
TEXT_FIELDS = {"title": "text", "text": "text"}
ALL_FIELDS = TEXT_FIELDS | {"url": "url", "author": "category", "source": "category"}


class Reader(NamedTuple):
    dataset: str
    likes: str
    feeds: int = 4
    marks: int = 30


READERS = [
    *(Reader("ag_news", topic) for topic in ("World", "Sports", "Business", "Sci/Tech")),
    Reader("ag_news", "Sports", feeds=30),
    Reader("ag_news", "Business", marks=100),
    Reader("tweet_emotion", "joy"),
    Reader("sst2", "positive"),
    Reader("land_conflict", "conflict"),
    Reader("chinese_news", "sports"),
    Reader("ag_news", "one source", marks=12),
    Reader("ag_news", "one source"),
    Reader("ag_news", "five authors"),
    Reader("ag_news", "five authors", marks=100),
    Reader("ag_news", "Sports, or one source", feeds=8, marks=100),
]


def make_items(frame: pl.DataFrame, feeds: int, rng: np.random.Generator) -> pl.DataFrame:
    """Turn random rows into items. Each feed has its own host, and authors write for all feeds."""
    items = frame[rng.permutation(frame.height)[:ITEMS]]
    if "title" in items:
        items = items.with_columns(pl.col("text").str.strip_prefix(pl.col("title")))
    else:
        items = items.with_columns(title="text", text=pl.lit(""))
    sources = rng.integers(feeds, size=ITEMS)
    items = items.with_columns(source=sources, author=sample_zipf(rng, AUTHORS, ITEMS))
    return items.with_columns(url=pl.format("https://s{}.com/{}", "source", pl.int_range(ITEMS)))


def simulate_likes(items: pl.DataFrame, likes: str, rng: np.random.Generator) -> np.ndarray:
    from_source = items["source"].to_numpy() == 0
    noise = rng.random(ITEMS) < NOISE
    if likes == "one source":
        return from_source ^ noise
    if likes == "five authors":
        return items["author"].is_in([1, 3, 5, 7, 9]).to_numpy() ^ noise
    topic = likes.removesuffix(", or one source")
    on_topic = (items["label"] == topic).to_numpy()
    return on_topic if topic == likes else on_topic | from_source


def draw_reading_order(liked: np.ndarray, marks: int, rng: np.random.Generator) -> np.ndarray:
    """Return an order whose first `marks` items have enough likes and dislikes to train on."""
    for _ in range(10_000):
        order = rng.permutation(ITEMS)
        if MIN_LABELS_PER_CLASS <= liked[order[:marks]].sum() <= marks - MIN_LABELS_PER_CLASS:
            return order
    raise ValueError("This reader likes too few items, or too many.")


def rank(items: pl.DataFrame, fields: dict, marked: np.ndarray, liked: np.ndarray) -> np.ndarray:
    candidates = Candidates(np.arange(ITEMS), items[:, list(fields)], items[:0], 0)
    model = FeedRanker(candidates, Settings(fields), threads=1)
    return model.scores(model.learn(marked, liked[marked]), np.arange(ITEMS))


def measure(frame: pl.DataFrame, reader: Reader, seed: int) -> list[float]:
    """Return the AUC on unread items of the peer, the queue on text alone, and the whole queue."""
    rng = np.random.default_rng(seed)
    items = make_items(frame, reader.feeds, rng)
    liked = simulate_likes(items, reader.likes, rng)
    marked, unread = np.split(draw_reading_order(liked, reader.marks, rng), [reader.marks])
    texts = (items["title"] + " " + items["text"]).to_numpy()
    rankings = [
        make_tfidf_svm().fit(texts[marked], liked[marked]).decision_function(texts),
        rank(items, TEXT_FIELDS, marked, liked),
        rank(items, ALL_FIELDS, marked, liked),
    ]
    return [roc_auc_score(liked[unread], scores[unread]) for scores in rankings]


def main() -> None:
    parser = folder_parser(__doc__)
    parser.add_argument("--draws", type=int, default=20, help="for each reader")
    arguments = parser.parse_args()
    rows = []
    for reader in READERS:
        frame = pl.read_parquet(arguments.folder / reader.dataset / "train.parquet")
        means = np.mean([measure(frame, reader, seed) for seed in range(arguments.draws)], axis=0)
        rows.append([*reader, *(f"{mean:.3f}" for mean in means)])
    header = ["set", "likes", "feeds", "marks", "scikit-learn", "queue, text alone", "queue"]
    print_table("AUC on the unread items", header, rows)


if __name__ == "__main__":
    main()
