"""Fetching beside feedparser, ranking beside scikit-learn, and the page after a year of items."""

import measuring  # isort: split

import argparse
import asyncio
import json
import multiprocessing
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx2
import polars as pl
from aiohttp import web
from fields import hacker_news_peer
from sklearn.metrics import roc_auc_score

import tamis
from tamis.feeds.items import store_entries
from tamis.feeds.parser import Entry
from tamis.feeds.sources import read_sources
from tamis.project.store import Project

PORT, FEEDS, HOSTS, LATENCY = 8671, 200, 50, 0.1
LINKS = [f"http://127.0.0.{2 + n % HOSTS}:{PORT}/{n}" for n in range(FEEDS)]
TAMIS = [sys.executable, "-m", "tamis"]
PEER = """
import sys, feedparser
from concurrent.futures import ThreadPoolExecutor
print(sum(len(one.entries) for one in ThreadPoolExecutor(8).map(feedparser.parse, sys.argv[1:])))
"""


def serve(files):
    """Each feed is a real one, with links of its own."""
    feeds = [
        re.sub(rb"(https?://)(?!www\.w3|purl)", rb"\1f%d." % n, files[n % len(files)].read_bytes())
        for n in range(FEEDS)
    ]

    async def answer(request):
        await asyncio.sleep(LATENCY)
        if request.headers.get("If-None-Match"):
            return web.Response(status=304)
        return web.Response(body=feeds[int(request.path[1:])], headers={"ETag": '"1"'})

    app = web.Application()
    app.router.add_get("/{n}", answer)
    web.run_app(app, host=[f"127.0.0.{2 + n}" for n in range(HOSTS)], port=PORT, print=None)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def fetching(folder, scratch):
    files = sorted(f for f in folder.iterdir() if f.suffix in (".rss", ".atom", ".rdf"))
    server = multiprocessing.Process(target=serve, args=[files], daemon=True)
    server.start()
    time.sleep(2)
    outlines = "".join(f'<outline xmlUrl="{link}"/>' for link in LINKS)
    (scratch / "feeds.opml").write_text(f"<opml><body>{outlines}</body></opml>")
    tamis.feed.add(empty := scratch / "empty.db", scratch / "feeds.opml")
    project, said = scratch / "fetched.db", {}

    def ours(name):
        if name == "first":
            shutil.copy(empty, project)
        said[name] = json.loads(output(*TAMIS, "feed", "fetch", project, "--json"))["new"]

    def theirs():
        said["peer"] = int(output(sys.executable, "-c", PEER, *LINKS))

    times = measuring.best_times(
        {"peer": theirs, "first": lambda: ours("first"), "second": lambda: ours("second")}
    )
    server.terminate()
    rows = [
        [name, f"{times[name]:.2f} s", f"{said[name]:,}", f"{times['peer'] / times[name]:.1f}x"]
        for name in times
    ]
    measuring.print_table("Fetching", ["", "time", "items", "speed"], rows)


def past(frame):
    link = pl.col("url").fill_null("https://news.ycombinator.com/item")
    return frame.select("title", link, "author", label=(pl.col("label") == "popular").cast(int))


def stock(project, frame, first=0):
    """Store rows as if Hacker News had just listed them."""
    rows = frame.select("title", "url", "author").fill_null("").iter_rows()
    entries = [
        Entry(title, f"{url or 'https://news.ycombinator.com/item'}?{n}", author, "", 1e9 + n, "")
        for n, (title, url, author) in enumerate(rows, first)
    ]
    with Project(project) as opened, opened.write_transaction():
        store_entries(opened, read_sources(opened)[0], entries)


def accuracy(train, test, scratch):
    rows = []
    for count in (200, 2_000, train.height):
        tamis.feed.add(project := scratch / f"{count}.db", "hn")
        tamis.add(project, past(train.tail(count)))
        stock(project, test)
        items = sorted(tamis.feed.queue(project, top="100%").items, key=lambda item: item["id"])
        ours = roc_auc_score(test["label"], [item["score"] for item in items])
        rows.append(
            [f"{count:,}", f"{hacker_news_peer(train.tail(count), test):.3f}", f"{ours:.3f}"]
        )
    measuring.print_table("AUC on hacker_news", ["labels", "scikit-learn", "`feed queue`"], rows)


def page(train, scratch):
    rows = []
    for items, labels in ((1_000, 200), (10_000, 2_000), (400_000, 2_000), (400_000, 16_000)):
        tamis.feed.add(project := scratch / f"{items}-{labels}.db", "hn", fetch_every=0)
        tamis.add(project, past(train.tail(labels)))
        for first in range(0, items, 10_000):
            stock(project, train.sample(min(items, 10_000), seed=first), first)
        command = measuring.best_times({"": lambda p=project: output(*TAMIS, "feed", "queue", p)})[
            ""
        ]
        start = time.perf_counter()
        arguments = [*TAMIS, "label", project, "--port", "0", "--no-browser"]
        with subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as app:
            address = app.stdout.readline().split()[-1] + "api/"
            client = httpx2.Client(base_url=address, headers={"Tamis-Person": "a"}, timeout=60)
            shown, times = client.get("feed/queue").json()["items"], []
            first_page = time.perf_counter() - start
            for number in range(30):
                start = time.perf_counter()
                mark = {"request": f"request {number}", "document": shown[0]["id"], "mark": "like"}
                client.post("feed/mark", json=mark).raise_for_status()
                shown = client.get("feed/queue").json()["items"]
                times.append(time.perf_counter() - start)
            app.terminate()
        figures = (
            f"{1e3 * median(times):.0f} ms",
            f"{1e3 * max(times):.0f} ms",
            f"{first_page:.1f} s",
        )
        rows.append([f"{items:,}", f"{labels:,}", *figures, f"{command:.2f} s"])
    header = [
        "items",
        "labels",
        "mark to new queue",
        "slowest of 30",
        "start to first queue",
        "`feed queue`",
    ]
    measuring.print_table("The reader's page", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of data sets")
    parser.add_argument("feeds", type=Path, help="a folder of saved feeds")
    given = parser.parse_args()
    train, test = (
        pl.read_parquet(given.folder / "hacker_news" / f"{name}.parquet").sort("created_at")
        for name in ("train", "test")
    )
    with tempfile.TemporaryDirectory() as place:
        fetching(given.feeds, Path(place))
        accuracy(train, test, Path(place))
        page(train, Path(place))
