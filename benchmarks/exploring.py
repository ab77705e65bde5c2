"""`explore` beside BERTopic, each a whole process with nothing cached; then a large pile."""

import measuring  # isort: split

import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
from processes import TAMIS, cost
from scale import spliced
from sets import chosen_sets, read_split
from sklearn.metrics import normalized_mutual_info_score

import tamis

PEER = """
import sys, polars
from bertopic import BERTopic
texts = polars.read_parquet(sys.argv[1])["text"].to_list()
model = BERTopic(embedding_model="sentence-transformers/all-MiniLM-L6-v2")
topics = model.reduce_outliers(texts, model.fit_transform(texts)[0])
polars.DataFrame({"cluster": topics}).write_parquet(sys.argv[2])
"""
FRAMES = """async () => {
  const canvas = document.querySelector("canvas"), times = [];
  for (let n = 0; n < 60; n++) {
    const start = performance.now(), box = canvas.getBoundingClientRect();
    const at = { clientX: box.x + 200 + n, clientY: box.y + 200 };
    canvas.dispatchEvent(new WheelEvent("wheel", { ...at, deltaY: n < 30 ? -20 : 20 }));
    canvas.dispatchEvent(new PointerEvent("pointermove", at));
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[56];
}"""


def large(folder, scratch):
    from playwright.sync_api import sync_playwright

    frame, page = spliced(read_split(folder, "train"), 100_000), scratch / "large.html"
    frame.write_parquet(data := scratch / "large.parquet")
    tamis.embed(frame["text"])
    seconds, megabytes = cost(
        [*TAMIS, "explore", data, "-o", scratch / "out.csv", "--report", page]
    )
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(page.as_uri())
        tab.wait_for_selector("canvas")
        frame_time = tab.evaluate(FRAMES)
    row = (
        f"{seconds:.0f} s",
        f"{megabytes:,.0f} MB",
        f"{page.stat().st_size / 1e6:.0f} MB",
        f"{frame_time:.0f} ms",
    )
    measuring.print_table(
        "100,000 documents", ["time", "memory", "report", "a frame, 95th percentile"], [row]
    )


if __name__ == "__main__":
    rows, folders = [], chosen_sets(__doc__)
    with tempfile.TemporaryDirectory() as place:
        scratch = Path(place)
        for folder in folders:
            data = folder / "train.parquet"
            output = scratch / "out.parquet"
            truth = read_split(folder, "train").labels
            ours = [
                *TAMIS,
                "explore",
                data,
                "--text",
                "text",
                "-o",
                output,
                "--report",
                scratch / "r.html",
            ]
            rows.append([folder.name])
            for command in (
                [sys.executable, "-c", PEER, data, output],
                ours,
                [*ours, "--preset", "fast"],
            ):
                seconds = cost(command, TAMIS_CACHE_MB="0").seconds
                found = pl.read_parquet(output)["cluster"]
                score = normalized_mutual_info_score(truth, found)
                rows[-1].append(f"{score:.3f}, {found.n_unique()}, {seconds:.0f} s")
            print(rows[-1], file=sys.stderr)
        measuring.print_table(
            "NMI, clusters, time", ["set", "BERTopic", "`explore`", "`--preset fast`"], rows
        )
        large(folders[0], scratch)
