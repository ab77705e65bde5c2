"""The labelling app with a large codebook: importing it, searching it, and labelling beside it."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import tamis
from benchmarks.common.app import open_page, run_app
from benchmarks.common.datasets import folder_parser, read_split
from benchmarks.common.synthetic import splice_rows
from benchmarks.common.tables import print_table
from benchmarks.suites.app_latency import PRESS_KEY

CLASSES = 10_000
KEY_PRESSES = 30


def main() -> None:
    parser = folder_parser(__doc__)
    parser.add_argument("documents", type=int, nargs="?", default=100_000, help="how many")
    arguments = parser.parse_args()
    folder = arguments.folder / "occupations"
    texts = splice_rows(read_split(folder, "train"), arguments.documents).select("text")
    codebook = pl.read_parquet(folder / "classes.parquet")
    codebook = codebook.sample(CLASSES, with_replacement=True, seed=0)
    codebook = codebook.with_columns(label=pl.format("C{}", pl.int_range(CLASSES)))
    with tempfile.TemporaryDirectory() as scratch, open_page() as page:
        project = Path(scratch, "jobs.tamis.db")
        tamis.add(project, texts)
        start = time.perf_counter()
        tamis.add(project, codebook=codebook)
        import_seconds = time.perf_counter() - start
        with run_app(project) as app, app.connect("reader") as client:
            app.wait_for_ranking()
            search = client.get("api/codebook?q=repair").raise_for_status().elapsed
            page.add_init_script("localStorage.setItem('tamis.likeliest', 'on')")
            page.goto(app.url)
            key_times = []
            for turn in range(KEY_PRESSES):
                page.wait_for_selector("article[data-seen]")
                key_times.append(page.evaluate(PRESS_KEY, str(turn % 10)))
                time.sleep(0.7)
    row = [
        f"{import_seconds:.1f} s",
        f"{1000 * search.total_seconds():.0f} ms",
        *(f"{milliseconds:.0f} ms" for milliseconds in np.quantile(key_times, [0.5, 0.95])),
    ]
    header = ["import", "search", "key to next document, median", "95th percentile"]
    print_table(f"A codebook of {CLASSES:,} classes", header, [row])


if __name__ == "__main__":
    main()
