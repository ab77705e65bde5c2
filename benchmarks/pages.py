"""Each page of the app in Chromium, on a small and a large pile of which a tenth is labelled.

The peer is ASReview LAB, whose Python `ASREVIEW` names. A page that LAB lacks stands beside the
script for its job, or alone.
"""

import measuring  # isort: split

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx2
import polars as pl
from everything import SIZES, write_inputs
from playwright.sync_api import sync_playwright
from processes import PEER_JOB, TAMIS, cost
from sets import chosen_sets

import tamis
from tamis.project.annotations import AnnotationLog
from tamis.project.store import Project

QUALITY = "Progress, with the model's quality"
# For each page: its path, and what shows once it is whole.
PAGES = {
    "History": ("history?show=all", ".list a"),
    QUALITY: ("progress", "section:has(h2:text('How good')) .figures"),
    "Settings": ("settings", "main form"),
    "Progress": ("progress", ".figures"),
    "Search": ("search?q=market", ".list a"),
    "Team": ("team", "h2:text('conflicts')"),
    "Review": ("review", "article, p:text('doubts no')"),
    "Explore": ("explore", "canvas"),
    "More like this": ("similar?id=5", ".list a"),
    "Label": ("", "article"),
}
FEED_PAGES = {
    "Sources": ("sources", "button:text('Remove')"),
    "Rules": ("rules", "h1:text('Rules')"),
    "Quality": ("quality", "h1:text('Quality')"),
    "Queue": ("queue", ".queue li"),
}
LAB_PAGES = {
    "Progress": ("", "text=Including priors"),
    "History": ("collection", ".MuiCard-root h5"),
    "Label": ("reviewer", "#relevant"),
}
FIRST = "article, .queue li, #relevant"
FOLLOW = """(link) => {
  history.pushState(null, "", link);
  dispatchEvent(new PopStateEvent("popstate"));
  dispatchEvent(new HashChangeEvent("hashchange"));
}"""
SCRIPTS = {QUALITY: "curve", "Review": "audit", "Explore": "explore", "Queue": "queue"}
START, RELOAD, DOWNLOAD = "command to first document", "reload", "download all rows"


def visit(page, link: str, mark: str) -> float:
    """From following a link until `mark` shows. Within an app, nothing is loaded anew."""
    start = time.perf_counter()
    if page.url == "about:blank":
        page.goto(link, wait_until="commit")
    else:
        page.evaluate(FOLLOW, link)
    # Playwright's own waiting backs off to half a second.
    while not page.locator(mark).count():
        time.sleep(0.005)
        assert time.perf_counter() - start < 120, link
    return time.perf_counter() - start


def load(page, link: str, mark: str) -> float:
    page.goto("about:blank")
    return visit(page, link, mark)


@contextlib.contextmanager
def running(command: list, **environment: str):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(
        command, env=os.environ | environment, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            # LAB has workers, and does not stop while a browser is connected.
            os.killpg(process.pid, signal.SIGKILL)


def first_visits(page, link: str, pages: dict) -> dict[str, float]:
    """A second visit would find the server's answer ready."""
    return {name: visit(page, link + path, mark) for name, (path, mark) in pages.items()}


def request_time(client, path: str) -> float:
    return measuring.timed(lambda: client.get(path).raise_for_status())


def time_tamis(page, data: str, pages: dict, *options: str) -> dict[str, float]:
    start = time.perf_counter()
    with running([*TAMIS, "label", data, *options, "--port", "0", "--no-browser"]) as app:
        link = re.search(r"http\S+", app.stdout.readline())[0]
        load(page, link, FIRST)
        times = {START: time.perf_counter() - start}
        client = httpx2.Client(base_url=link, headers={"Tamis-Person": "a"}, timeout=120)
        while pages is PAGES and client.get("api/state").json()["learnt"] < 0:
            time.sleep(0.1)
        times[RELOAD] = load(page, link, FIRST)
        times |= first_visits(page, f"{link}#/", pages)
        times[DOWNLOAD] = request_time(client, "api/export?kind=csv")
    return times


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def time_lab(page) -> dict[str, float]:
    start, port = time.perf_counter(), free_port()
    command = [os.environ["ASREVIEW"], "-m", "asreview", "lab", "--port", str(port)]
    settings = {
        "ASREVIEW_PATH": str(Path.cwd()),
        "ASREVIEW_LAB_TASK_MANAGER_PORT": str(free_port()),
    }
    with running([*command, "--no-browser", "--skip-update-check"], **settings):
        client = httpx2.Client(base_url=f"http://127.0.0.1:{port}/api/projects/", timeout=600)
        upload = {"file": ("pile.csv", Path("lab.csv").read_bytes())}
        while True:
            with contextlib.suppress(httpx2.ConnectError):
                name = client.post("create", data={"mode": "oracle"}, files=upload).json()["id"]
                break
            time.sleep(0.05)
        client.put(f"{name}/review", data={"status": "review", "trigger_model": "1"})
        while not client.get(f"{name}/get_record").json()["result"]:
            time.sleep(0.1)
        link = f"http://localhost:{port}/reviews/{name}/"
        load(page, link + "reviewer", FIRST)
        times = {START: time.perf_counter() - start}
        times[RELOAD] = load(page, link + "reviewer", FIRST)
        times |= first_visits(page, link, LAB_PAGES)
        every = "collections=relevant&collections=not_seen&collections=irrelevant"
        for job, path in (("Search", "search?q=market"), (DOWNLOAD, f"export_dataset?{every}")):
            times[job] = request_time(client, f"{name}/{path}")
    return times


def write_piles() -> None:
    # The labels go to the start of the pile's random order, so that they are its random sample.
    frame = pl.read_csv("screening.csv").unique("text", maintain_order=True)
    tamis.add("trial", frame)
    with Project("trial") as trial:
        order = AnnotationLog(trial).random_order
    drawn = pl.int_range(pl.len()).is_in(order[: order.size // 10].tolist())
    frame = frame.with_columns(label=pl.when(drawn).then("label"))
    frame.write_csv("pile.csv")
    frame.select(title="text", included=(pl.col("label") == "yes").cast(int)).write_csv("lab.csv")
    # The scripts read this name, and two of them have only the labelled rows to judge.
    Path("labelled").mkdir()
    frame.drop_nulls().write_csv("labelled/data.csv")
    shutil.copy("unfetched", "news")
    tamis.feed.fetch("news")


def time_scripts() -> dict[str, float]:
    times = {}
    for name, job in SCRIPTS.items():
        with contextlib.chdir("labelled" if job in ("audit", "curve") else "."):
            times[name] = cost([*PEER_JOB, job]).seconds
    return times


if __name__ == "__main__":
    folder = chosen_sets(__doc__)[0].resolve()
    table = {}
    for name in (START, RELOAD, *PAGES, DOWNLOAD, *FEED_PAGES):
        in_lab = name in (*LAB_PAGES, START, RELOAD, DOWNLOAD, "Search")
        table[name] = [name, "ASReview LAB" if in_lab else "script" if name in SCRIPTS else ""]
    with sync_playwright() as playwright:
        # The browser reaches the two servers, and nothing else.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[offline]
        )
        for rows in SIZES:
            with tempfile.TemporaryDirectory() as place, contextlib.chdir(place):
                write_inputs(folder, rows)
                write_piles()
                page = browser.new_page()
                ours = time_tamis(page, "news", FEED_PAGES)
                ours |= time_tamis(page, "pile.csv", PAGES, "--positive", "yes")
                theirs = time_lab(page)
                page.close()
                theirs |= time_scripts()
            for name, row in table.items():
                ratio = f"{theirs[name] / ours[name]:.1f}" if name in theirs else ""
                row += [f"{ours[name]:.2f}", ratio]
    header = [text for rows in SIZES for text in (f"{rows:,} rows: seconds", "times faster")]
    measuring.print_table("Every page", ["page", "peer", *header], table.values())
