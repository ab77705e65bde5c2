"""Time and memory of `train` and `predict`, from CSV to CSV, against a scikit-learn script."""

import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.common.datasets import parse_sets, read_splits
from benchmarks.common.processes import TAMIS, Cost, best_costs, measure_process, peer_command
from benchmarks.common.tables import print_table

PRESETS = ("fast", "balanced")
COLUMNS = ("peer", *PRESETS)
EXAMPLE = Path(__file__).parents[2] / "examples" / "tickets.csv"
FIT_SCRIPT = """
import sys, polars
if sys.argv[2] == "peer":
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
else:
    import tamis
    model = tamis.Classifier(sys.argv[2])
frame = polars.read_parquet(sys.argv[1])
model.fit(frame["text"].to_list(), frame["label"].to_list())
"""


def make_jobs(folder: Path, scratch: Path) -> dict[str, dict[str, list]]:
    """Write the inputs, and return each job's command for the peer and for each preset."""
    train, test = read_splits(folder)
    train_file = scratch / "train.csv"
    output = scratch / "out.csv"
    train.to_frame().write_csv(train_file)
    training = {p: [*TAMIS, "train", train_file, "-o", scratch / p, "--preset", p] for p in PRESETS}
    jobs = {
        "`train --no-score`": {
            "peer": peer_command("train_predict_script", "train", train_file, scratch / "peer"),
            **{preset: [*command, "--no-score"] for preset, command in training.items()},
        }
    }
    for rows in (10, len(test.texts)):
        data = scratch / f"{rows}.csv"
        pl.DataFrame({"text": test.texts[:rows]}).with_row_index("id").write_csv(data)
        jobs[f"`predict`, {rows:,} rows"] = {
            "peer": peer_command("train_predict_script", "predict", scratch / "peer", data, output),
            **{p: [*TAMIS, "predict", scratch / p, data, "-o", output] for p in PRESETS},
        }
    jobs["`train` with scores"] = training
    script = [sys.executable, "-c", FIT_SCRIPT, folder / "train.parquet"]
    jobs["Python: read Parquet, `fit`"] = {name: [*script, name] for name in COLUMNS}
    return jobs


def format_costs(costs: dict[str, Cost]) -> list[str]:
    if "peer" not in costs:
        return ["", *(str(costs[preset]) for preset in PRESETS)]
    peer = costs["peer"]
    return [str(peer), *(f"{costs[p]} ({peer.seconds / costs[p].seconds:.1f}x)" for p in PRESETS)]


def measure(folder: Path, scratch: Path) -> list[list[str]]:
    rows = [
        [folder.name, job, *format_costs(best_costs(commands))]
        for job, commands in make_jobs(folder, scratch).items()
    ]
    sizes = [f"{(scratch / name).stat().st_size / 1e6:.1f} MB" for name in COLUMNS]
    return [*rows, [folder.name, "model file", *sizes]]


def print_start_up() -> None:
    train = [*TAMIS, "train", EXAMPLE]
    costs = best_costs({"`tamis --help`": [*TAMIS, "--help"], "`train` on the example": train})
    with tempfile.TemporaryDirectory() as empty_cache:
        costs["the same, first run"] = measure_process(train, NUMBA_CACHE_DIR=empty_cache)
    rows = [[name, f"{cost.seconds:.2f}"] for name, cost in costs.items()]
    print_table("Start-up", ["command", "seconds"], rows)


def main() -> None:
    folders = parse_sets(__doc__)
    print_start_up()
    rows = []
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            rows += measure(folder, Path(scratch))
    header = ["set", "command", "scikit-learn script", *PRESETS]
    print_table("Time, peak memory, and times faster", header, rows)


if __name__ == "__main__":
    main()
