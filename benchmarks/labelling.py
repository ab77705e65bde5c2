"""The app on many abstracts: from the command to the first document, and from key to next one.

Usage: python benchmarks/labelling.py FOLDER [DOCUMENTS ...]

One person is a real Chromium and nine send the same requests. Each gives a label a second.
"""

import measuring  # isort: split

import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright
from processes import TAMIS
from scale import spliced
from sets import Split

PEOPLE, LABELS = 10, 40
# Milliseconds from a key to the frame that shows the next document.
PRESS = """(key) => new Promise((resolve) => {
  const start = performance.now();
  new MutationObserver((_, observer) => {
    observer.disconnect();
    requestAnimationFrame(() => resolve(performance.now() - start));
  }).observe(document.querySelector("main > div"), { childList: true });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


def person(link: str, truth: list[int], number: int) -> list[tuple[float, float]]:
    """For each label, the milliseconds to the next document, and until the ranking knew of it."""
    times = []
    with httpx2.Client(base_url=link, headers={"Tamis-Person": f"p{number}"}) as client:
        answer = client.post("api/next", json={}).json()
        time.sleep(number / PEOPLE)
        for turn in range(LABELS):
            document, start = answer["document"]["id"], time.perf_counter()
            body = {"request": f"label {number} {turn}", "document": document}
            answer = client.post("api/judge", json=body | {"classes": [truth[document]]}).json()
            answered, state = time.perf_counter(), answer["state"]
            while number == 1 and state["learnt"] < answer["state"]["judgements"]:
                time.sleep(0.03)
                state = client.get("api/state").json()
            times.append((1000 * (answered - start), 1000 * (time.perf_counter() - start)))
            time.sleep(max(start + 1 - time.perf_counter(), 0))
    return times


def measured(page: object, data: Path, truth: list[int], goal: str) -> list[str]:
    command = [*TAMIS, "label", data, "--classes", "yes,no", "--positive", "yes", "--goal", goal]
    start = time.perf_counter()
    with subprocess.Popen([*command, "--port", "0", "--no-browser"], stdout=subprocess.PIPE) as app:
        try:
            link = re.search(r"http\S+", app.stdout.readline().decode())[0]
            page.goto(link)
            page.wait_for_selector("article")
            first, headers = time.perf_counter() - start, {"Tamis-Person": "watcher"}
            while httpx2.get(f"{link}api/state", headers=headers).json()["learnt"] < 0:
                time.sleep(0.3)
            ready, presses = time.perf_counter() - start, []
            with ThreadPoolExecutor(PEOPLE) as pool:
                others = [pool.submit(person, link, truth, n) for n in range(1, PEOPLE)]
                for _ in range(LABELS):
                    document = int(page.locator("article").get_attribute("data-id"))
                    presses.append(page.evaluate(PRESS, str(truth[document])))
                    time.sleep(0.95)
            times = np.array([one.result() for one in others])
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{app.pid}/status").read_text())[1]
        finally:
            app.send_signal(signal.SIGINT)
    slow = (np.quantile(some, 0.95) for some in (presses, times[:, :, 0], times[0, :, 1]))
    return [
        f"{first:.1f} s",
        f"{ready:.1f} s",
        *(f"{ms:.0f} ms" for ms in slow),
        f"{int(peak) / 1e3:,.0f} MB",
    ]


if __name__ == "__main__":
    sets = pl.concat(
        pl.read_parquet(Path(sys.argv[1], f"screening_{s}", "all.parquet")) for s in "ab"
    )
    sets, rows = sets.filter(pl.col("text").str.len_chars() > 200), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for size in map(int, sys.argv[2:] or ["100000"]):
            frame = spliced(Split(sets["text"].to_list(), sets["label"].to_list()), size)
            truth = [1 if label == "include" else 2 for label in frame["label"]]
            for goal in ("find", "teach"):
                with tempfile.TemporaryDirectory() as scratch:
                    frame.select("text").write_csv(data := Path(scratch, "pile.csv"))
                    rows.append([f"{size:,}", goal, *measured(page, data, truth, goal)])
    header = "documents", "goal", "first document", "first ranking", "key to next document"
    measuring.print_table("The app", [*header, "request", "label to ranking", "memory"], rows)
