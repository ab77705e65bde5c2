"""`explore` against BERTopic, as whole processes with nothing cached; then on 100,000 documents."""

import sys
import tempfile
from pathlib import Path

import polars as pl
from sklearn.metrics import normalized_mutual_info_score

import tamis
from benchmarks.common.app import open_page
from benchmarks.common.datasets import parse_sets, read_split
from benchmarks.common.processes import TAMIS, measure_process, peer_command
from benchmarks.common.synthetic import splice_rows
from benchmarks.common.tables import print_table

LARGE_ROWS = 100_000
# Zooms the map in and out for 60 frames, and returns the 95th percentile of their milliseconds.
ZOOM = """async () => {
  const canvas = document.querySelector("canvas"), times = [];
  for (let n = 0; n < 60; n++) {
    const start = performance.now(), box = canvas.getBoundingClientRect();
    const pointer = { clientX: box.x + 200 + n, clientY: box.y + 200 };
    canvas.dispatchEvent(new WheelEvent("wheel", { ...pointer, deltaY: n < 30 ? -20 : 20 }));
    canvas.dispatchEvent(new PointerEvent("pointermove", pointer));
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[56];
}"""


def measure_clusters(folder: Path, scratch: Path) -> list[str]:
    data = folder / "train.parquet"
    output = scratch / "out.parquet"
    labels = read_split(folder, "train").labels
    explore = [*TAMIS, "explore", data, "--text", "text", "-o", output]
    explore += ["--report", scratch / "report.html"]
    bertopic = peer_command("bertopic_script", data, output)
    cells = []
    for command in (bertopic, explore, [*explore, "--preset", "fast"]):
        cost = measure_process(command, TAMIS_CACHE_MB="0")
        clusters = pl.read_parquet(output)["cluster"]
        nmi = normalized_mutual_info_score(labels, clusters)
        cells.append(f"{nmi:.3f}, {clusters.n_unique()}, {cost.seconds:.0f} s")
    return cells


def print_large_report(folder: Path, scratch: Path) -> None:
    frame = splice_rows(read_split(folder, "train"), LARGE_ROWS)
    data = scratch / "large.parquet"
    report = scratch / "large.html"
    frame.write_parquet(data)
    # Fill the cache of vectors, so that the time is that of clustering and drawing.
    tamis.embed(frame["text"])
    cost = measure_process([*TAMIS, "explore", data, "-o", scratch / "out.csv", "--report", report])
    with open_page() as page:
        page.goto(report.as_uri())
        page.wait_for_selector("canvas")
        frame_time = page.evaluate(ZOOM)
    row = cost, f"{report.stat().st_size / 1e6:.0f} MB", f"{frame_time:.0f} ms"
    print_table(f"{LARGE_ROWS:,} documents", ["cost", "report", "a frame, 95th percentile"], [row])


def main() -> None:
    folders = parse_sets(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        rows = []
        for folder in folders:
            print(folder.name, file=sys.stderr)
            rows.append([folder.name, *measure_clusters(folder, Path(scratch))])
        print_table(
            "NMI, clusters, time", ["set", "BERTopic", "`explore`", "`--preset fast`"], rows
        )
        print_large_report(folders[0], Path(scratch))


if __name__ == "__main__":
    main()
