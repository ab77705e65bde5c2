"""The table of documents in Chromium, on short texts and on abstracts, with 1,000 labelled.

Each time runs from a change of the address to the new rows. The last rows time labels that are
given while the table is open and its predictions are being renewed.
"""

import json
import re
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import polars as pl
from playwright.sync_api import Page

from benchmarks.common.app import App, open_page, run_app
from benchmarks.common.datasets import Split, folder_parser
from benchmarks.common.synthetic import splice_rows
from benchmarks.common.tables import print_table

LABELLED = 1_000
SHORT_LENGTH = 120
QUERIES = {
    "unlabelled, by confidence": {"label": "unlabelled", "sort": "confidence"},
    "by a number": {"where": json.dumps(["year", "min", "2010"]), "sort": "column:year"},
    "by a date": {"sort": "column:added", "order": "desc"},
    "by text": {"sort": "column:text"},
    "text contains": {"where": json.dumps(["text", "contains", "clinical trial"])},
    "search, common words": {"q": "the of"},
    "search, two columns": {"q": "patients journal 7"},
}
# Returns the milliseconds from a change of the address to the frame that shows its rows.
OPEN_TABLE = """(address) => new Promise((resolve) => {
  const old = document.querySelector("main > div");
  const start = performance.now();
  location.hash = address;
  const check = () => {
    const page = document.querySelector("main > div");
    if (page !== old && page.querySelector("tbody tr")) resolve(performance.now() - start);
    else requestAnimationFrame(check);
  };
  requestAnimationFrame(check);
})"""


def write_input(abstracts: Split, size: int, is_short: bool, path: Path) -> None:
    frame = splice_rows(abstracts, size)
    row = pl.int_range(pl.len())
    text = pl.col("text").str.head(SHORT_LENGTH) if is_short else pl.col("text")
    frame.select(
        text=pl.format("{} {}", text, row),
        label=pl.when(row < LABELLED).then("label"),
        year=1990 + row * 7 % 35,
        added=(row * 13 % 9_000 + 10_000).cast(pl.Date),
        journal=pl.format("Journal {}", row % 300),
    ).write_csv(path)


def time_labels(app: App) -> float:
    """Return the 95th percentile of the milliseconds from a label to the next document."""
    times = []
    with app.connect("reader") as client:
        answer = client.post("api/next", json={}).json()
        for turn in range(40):
            body = {"document": answer["document"]["id"], "classes": [1 + turn % 2]}
            start = time.perf_counter()
            answer = client.post("api/judge", json=body).json()
            times.append(1000 * (time.perf_counter() - start))
            time.sleep(0.3)
    return float(np.quantile(times, 0.95))


def measure(page: Page, data: Path) -> dict[str, str]:
    with run_app(data, "--text", "text", "--label", "label") as app:
        page.goto(app.url)
        page.wait_for_selector("article")
        app.wait_for_ranking()
        times = {"open": page.evaluate(OPEN_TABLE, "#/documents")}
        with app.connect("watcher") as client:
            while client.get("api/table?q=the").json()["working"]:
                time.sleep(0.5)
        for name, query in QUERIES.items():
            times[name] = page.evaluate(OPEN_TABLE, f"#/documents?{urlencode(query)}")
        times["label to next document"] = time_labels(app)
        peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{app.pid}/status").read_text())[1]
    results = {name: f"{milliseconds:.0f} ms" for name, milliseconds in times.items()}
    return results | {"memory": f"{int(peak_kb) / 1e3:,.0f} MB"}


def main() -> None:
    parser = folder_parser(__doc__)
    parser.add_argument("documents", type=int, nargs="?", default=100_000, help="the size to run")
    arguments = parser.parse_args()
    paths = [arguments.folder / name / "all.parquet" for name in ("screening_a", "screening_b")]
    abstracts = pl.concat(map(pl.read_parquet, paths)).filter(pl.col("text").str.len_chars() > 200)
    results = []
    for is_short in (True, False):
        with tempfile.TemporaryDirectory() as scratch, open_page() as page:
            data = Path(scratch, "documents.csv")
            write_input(Split.from_frame(abstracts), arguments.documents, is_short, data)
            results.append(measure(page, data))
    rows = [[name, *(result[name] for result in results)] for name in results[0]]
    print_table("The table of documents", ["", "short texts", "abstracts"], rows)


if __name__ == "__main__":
    main()
