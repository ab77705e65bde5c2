"""Score the constants of the reading queue: labels from one stretch of rows rank the next."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.common.constants import override
from benchmarks.common.datasets import folder_parser, shuffle
from benchmarks.common.tables import print_with_means
from benchmarks.peers.baselines import score_hacker_news_recipe
from tamis.feeds import ranker
from tamis.feeds.candidates import Candidates
from tamis.project.settings import Settings

# Sets in which the reader likes one class, each with the column that stands for a title.
TOPIC_SETS = {"ag_news": "title", "land_conflict": "text", "tweet_emotion": "text", "sst2": "text"}
WINDOWS = 16
LABEL_COUNTS = (200, 2_000)
VARIANTS = {
    "defaults": nullcontext(),
    "C = 0.03": override(ranker, "_SVM_C", 0.03),
    "C = 0.3": override(ranker, "_SVM_C", 0.3),
    "no stems": override(ranker, "_STEM", None),
    "word pairs": override(ranker, "_NGRAMS", 2),
    "no topics": override(ranker, "_TOPIC_WEIGHT", 0),
}


class Task(NamedTuple):
    items: pl.DataFrame
    liked: np.ndarray
    fields: dict[str, str]


def read_tasks(folder: Path) -> dict[str, Task]:
    posts = pl.read_parquet(folder / "hacker_news/train.parquet").sort("created_at").fill_null("")
    fields = {"title": "text", "url": "url", "author": "category"}
    tasks = {"hacker_news": Task(posts, (posts["label"] == "popular").to_numpy(), fields)}
    for name, column in TOPIC_SETS.items():
        rows = shuffle(pl.read_parquet(folder / name / "train.parquet"), seed=0)
        liked = (rows["label"] == rows["label"].min()).to_numpy()
        tasks[name] = Task(rows.select(title=column), liked, {"title": "text"})
    return tasks


def sliding_windows(rows: int, labels: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield labelled rows, each time with the tenth of all rows that follows them."""
    for cut in np.linspace(0.55 * rows, 0.9 * rows, WINDOWS).astype(int):
        yield np.arange(max(cut - labels, 0), cut), np.arange(cut, cut + rows // 10)


def mean_auc(task: Task, labels: int) -> float:
    aucs = []
    for past, unread in sliding_windows(task.items.height, labels):
        rows = np.append(past, unread)
        candidates = Candidates(rows, task.items[rows, list(task.fields)], task.items[:0], 0)
        model = ranker.FeedRanker(candidates, Settings(task.fields))
        weights = model.learn(np.arange(past.size), task.liked[past])
        scores = model.scores(weights, np.arange(past.size, rows.size))
        aucs.append(roc_auc_score(task.liked[unread], scores))
    return np.mean(aucs)


def main() -> None:
    tasks = read_tasks(folder_parser(__doc__).parse_args().folder)
    results = {}
    for name, task in tasks.items():
        for labels in LABEL_COUNTS:
            aucs = []
            for variant in VARIANTS.values():
                with variant:
                    aucs.append(mean_auc(task, labels))
            results[f"{name}, {labels:,}"] = aucs
    print_with_means("AUC", list(VARIANTS), results)
    posts = tasks["hacker_news"].items
    for labels in LABEL_COUNTS:
        windows = sliding_windows(posts.height, labels)
        aucs = [score_hacker_news_recipe(posts[past], posts[unread]) for past, unread in windows]
        print(f"scikit-learn on hacker_news, {labels:,} labels: {np.mean(aucs):.3f}")


if __name__ == "__main__":
    main()
