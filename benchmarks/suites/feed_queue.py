"""The reading queue on hacker_news: its AUC against scikit-learn, and its speed as items grow."""

import tempfile
import time
from pathlib import Path
from statistics import median

import polars as pl
from sklearn.metrics import roc_auc_score

import tamis
from benchmarks.common.app import run_app
from benchmarks.common.datasets import folder_parser, read_frames
from benchmarks.common.processes import TAMIS, best_costs
from benchmarks.common.tables import print_table
from benchmarks.peers.baselines import score_hacker_news_recipe
from tamis.feeds.items import store_entries
from tamis.feeds.parser import Entry
from tamis.feeds.sources import read_sources
from tamis.project.store import Project

# Posts with no link of their own point to Hacker News. Nothing is fetched.
OWN_PAGE = "https://news.ycombinator.com/item"
ITEMS_AND_LABELS = (1_000, 200), (10_000, 2_000), (400_000, 2_000), (400_000, 16_000)
BATCH_ITEMS = 10_000
MARKS = 30


def create_project(path: Path, history: pl.DataFrame) -> None:
    """Create a project whose reader liked the popular posts of `history`, and not the others."""
    tamis.feed.add(path, "hn", fetch_every=0)
    liked = (pl.col("label") == "popular").cast(int)
    url = pl.col("url").fill_null(OWN_PAGE)
    tamis.add(path, history.select("title", url, "author", label=liked))


def store_posts(path: Path, posts: pl.DataFrame, first_number: int = 0) -> None:
    """Store rows as unread items, as if Hacker News had just listed them."""
    rows = posts.select("title", "url", "author").fill_null("").iter_rows()
    entries = [
        Entry(title, f"{url or OWN_PAGE}?{number}", author, "", 1e9 + number, "")
        for number, (title, url, author) in enumerate(rows, first_number)
    ]
    with Project(path) as project, project.write_transaction():
        store_entries(project, read_sources(project)[0], entries)


def print_ranking(train: pl.DataFrame, test: pl.DataFrame, scratch: Path) -> None:
    rows = []
    for labels in (200, 2_000, train.height):
        project = scratch / f"{labels}.db"
        history = train.tail(labels)
        create_project(project, history)
        store_posts(project, test)
        items = sorted(tamis.feed.queue(project, top="100%").items, key=lambda item: item["id"])
        auc = roc_auc_score(test["label"], [item["score"] for item in items])
        rows.append([f"{labels:,}", f"{score_hacker_news_recipe(history, test):.3f}", f"{auc:.3f}"])
    print_table("AUC on hacker_news", ["labels", "scikit-learn", "`feed queue`"], rows)


def time_page(project: Path) -> list[str]:
    """Return the median and worst time from a mark to the new queue, and that to the first."""
    start = time.perf_counter()
    with run_app(project) as app, app.connect("reader") as client:
        queue = client.get("api/feed/queue").json()["items"]
        first_queue = time.perf_counter() - start
        times = []
        for number in range(MARKS):
            mark = {"request": f"request {number}", "document": queue[0]["id"], "mark": "like"}
            start = time.perf_counter()
            client.post("api/feed/mark", json=mark).raise_for_status()
            queue = client.get("api/feed/queue").json()["items"]
            times.append(1e3 * (time.perf_counter() - start))
    return [f"{median(times):.0f} ms", f"{max(times):.0f} ms", f"{first_queue:.1f} s"]


def print_speed(train: pl.DataFrame, scratch: Path) -> None:
    rows = []
    for items, labels in ITEMS_AND_LABELS:
        project = scratch / f"{items}-{labels}.db"
        create_project(project, train.tail(labels))
        for first in range(0, items, BATCH_ITEMS):
            store_posts(project, train.sample(min(items, BATCH_ITEMS), seed=first), first)
        command = best_costs({"queue": [*TAMIS, "feed", "queue", project]})["queue"]
        rows.append([f"{items:,}", f"{labels:,}", *time_page(project), f"{command.seconds:.2f} s"])
    times = "mark to new queue", f"slowest of {MARKS}", "start to first queue", "`feed queue`"
    print_table("The reader's page", ["items", "labels", *times], rows)


def main() -> None:
    folder = folder_parser(__doc__).parse_args().folder
    train, test = (frame.sort("created_at") for frame in read_frames(folder / "hacker_news"))
    with tempfile.TemporaryDirectory() as scratch:
        print_ranking(train, test, Path(scratch))
        print_speed(train, Path(scratch))


if __name__ == "__main__":
    main()
