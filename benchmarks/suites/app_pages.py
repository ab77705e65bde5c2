"""The app's pages against those of ASReview LAB, in Chromium, with a tenth of the rows labelled.

Set ASREVIEW to the Python of an environment that has ASReview. LAB's search is timed without its
page.
"""

import contextlib
import os
import tempfile
import time
from pathlib import Path

import httpx2
import polars as pl
from playwright.sync_api import Page

import tamis
from benchmarks.common.app import open_page, run_app, run_server
from benchmarks.common.datasets import Split, parse_sets, read_split
from benchmarks.common.processes import find_free_port
from benchmarks.common.synthetic import splice_rows
from benchmarks.common.tables import print_table
from benchmarks.common.timing import time_call
from tamis.project.annotations import AnnotationLog
from tamis.project.store import Project

SIZES = (1_000, 30_000)
TIMEOUT = 120
START = "command to first document"
RELOAD = "reload"
# Each page's path, and a selector that matches once the page is complete.
PAGES = {
    "History": ("history?show=all", ".list a"),
    "Progress": ("progress", ".figures"),
    "Search": ("search?q=market", ".list a"),
    "Label": ("", "article"),
}
LAB_PAGES = {
    "Progress": ("", "text=Including priors"),
    "History": ("collection", ".MuiCard-root h5"),
    "Label": ("reviewer", "#relevant"),
}
FOLLOW_LINK = """(link) => {
  history.pushState(null, "", link);
  dispatchEvent(new PopStateEvent("popstate"));
  dispatchEvent(new HashChangeEvent("hashchange"));
}"""


def wait_for(page: Page, selector: str, start: float) -> float:
    """Return the seconds from `start` until the selector matches."""
    # Playwright's own waiting backs off to half a second, which is too coarse.
    while not page.locator(selector).count():
        time.sleep(0.005)
        if time.perf_counter() - start > TIMEOUT:
            raise TimeoutError(f"{page.url} never showed {selector}")
    return time.perf_counter() - start


def time_load(page: Page, url: str, selector: str) -> float:
    page.goto("about:blank")
    start = time.perf_counter()
    page.goto(url, wait_until="commit")
    return wait_for(page, selector, start)


def time_links(page: Page, url: str, pages: dict[str, tuple[str, str]]) -> dict[str, float]:
    """Time the first visit to each page. On a second, the server would have its answer ready."""
    times = {}
    for name, (path, selector) in pages.items():
        start = time.perf_counter()
        page.evaluate(FOLLOW_LINK, url + path)
        times[name] = wait_for(page, selector, start)
    return times


def time_tamis(page: Page) -> dict[str, float]:
    start = time.perf_counter()
    with run_app("review.csv", "--positive", "yes") as app:
        time_load(page, app.url, "article")
        times = {START: time.perf_counter() - start}
        app.wait_for_ranking()
        times[RELOAD] = time_load(page, app.url, "article")
        return times | time_links(page, f"{app.url}#/", PAGES)


def create_lab_project(client: httpx2.Client) -> str:
    """Upload the rows as soon as LAB listens. Return the project's name when it has a document."""
    upload = {"file": ("review.csv", Path("lab.csv").read_bytes())}
    while True:
        try:
            name = client.post("create", data={"mode": "oracle"}, files=upload).json()["id"]
            break
        except httpx2.ConnectError:
            time.sleep(0.05)
    client.put(f"{name}/review", data={"status": "review", "trigger_model": "1"})
    while not client.get(f"{name}/get_record").json()["result"]:
        time.sleep(0.1)
    return name


def time_lab(page: Page, python: Path) -> dict[str, float]:
    port = find_free_port()
    options = ["--port", str(port), "--no-browser", "--skip-update-check"]
    start = time.perf_counter()
    with run_server(
        [python, "-m", "asreview", "lab", *options],
        ASREVIEW_PATH=str(Path.cwd()),
        ASREVIEW_LAB_TASK_MANAGER_PORT=str(find_free_port()),
    ):
        client = httpx2.Client(base_url=f"http://127.0.0.1:{port}/api/projects/", timeout=600)
        name = create_lab_project(client)
        url = f"http://localhost:{port}/reviews/{name}/"
        time_load(page, url + "reviewer", "#relevant")
        times = {START: time.perf_counter() - start}
        times[RELOAD] = time_load(page, url + "reviewer", "#relevant")
        times |= time_links(page, url, LAB_PAGES)
        search = f"{name}/search?q=market"
        times["Search"] = time_call(lambda: client.get(search).raise_for_status())
    return times


def write_inputs(split: Split, rows: int) -> None:
    """Write the same partly labelled review for both apps."""
    frame = splice_rows(split, rows, seed=9).unique("text", maintain_order=True)
    is_relevant = pl.col("label") == split.labels[0]
    frame = frame.with_columns(label=is_relevant.replace_strict({True: "yes", False: "no"}))
    # The labelled rows are the start of the project's random order, so they are its random sample.
    tamis.add("trial", frame)
    with Project("trial") as trial:
        order = AnnotationLog(trial).random_order
    is_labelled = pl.int_range(pl.len()).is_in(order[: order.size // 10].tolist())
    frame = frame.with_columns(label=pl.when(is_labelled).then("label"))
    frame.write_csv("review.csv")
    frame.select(title="text", included=(pl.col("label") == "yes").cast(int)).write_csv("lab.csv")


def main() -> None:
    split = read_split(parse_sets(__doc__)[0], "test")
    lab_python = Path(os.environ["ASREVIEW"]).absolute()
    table = {name: [name] for name in (START, RELOAD, *PAGES)}
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as cwd, contextlib.chdir(cwd), open_page() as page:
            write_inputs(split, rows)
            times = time_tamis(page)
            lab_times = time_lab(page, lab_python)
        for name, row in table.items():
            row += [f"{times[name]:.2f}", f"{lab_times[name] / times[name]:.1f}"]
    header = [text for rows in SIZES for text in (f"{rows:,} rows: seconds", "times faster")]
    print_table("Pages, against ASReview LAB", ["page", *header], table.values())


if __name__ == "__main__":
    main()
