"""Each command against a script that does the same job, as whole processes, at two sizes.

JOBS=link,tune runs only those, after `train` and `supervised`, which make the models.
"""

import contextlib
import os
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.common.datasets import Split, parse_sets, read_split
from benchmarks.common.processes import TAMIS, best_costs, peer_command
from benchmarks.common.synthetic import splice_rows
from benchmarks.common.tables import print_table

ROUNDS_BY_SIZE = {1_000: 3, 30_000: 1}
# The peer is the function of the same name in peers/job_scripts.py, or the real fastText.
JOBS = {
    "train": "train data.csv -o model",
    "predict": "predict model data.csv -o out.csv",
    "evaluate": "evaluate model data.csv",
    "compare": "compare data.csv --learners svm,nb,maxent",
    "curve": "curve data.csv --preset fast",
    "tune": "tune data.csv --learner svm --grid l2=0.05,0.5,5",
    "ablate": "ablate data.csv --preset fast",
    "audit": "audit data.csv -o out.csv",
    "explore": "explore data.csv --preset fast -o out.csv --json",
    "link": "link data.csv data.csv --preset fast -o out.csv",
    "dedupe": "prepare data.csv --dedupe -o out.csv",
    "supervised": "fasttext supervised -input lines -output MODEL -wordNgrams 2 -epoch 25 -lr 0.5",
    "test": "fasttext test MODEL.bin lines",
    "predict-prob": "fasttext predict-prob MODEL.bin lines",
}
TRAINING_JOBS = ("train", "supervised")


def write_inputs(split: Split, rows: int) -> None:
    frame = splice_rows(split, rows, seed=9)
    frame.write_csv("data.csv")
    lines = frame.select("__label__" + pl.col("label") + " " + pl.col("text"))
    lines.write_csv(Path("lines"), include_header=False, quote_style="never")


def measure(job: str, rounds: int) -> list[str]:
    """Return tamis's seconds, and how many times faster it is than the peer."""
    line = JOBS[job]
    if line.startswith("fasttext"):
        peer = line.replace("MODEL", "peer").split()
    else:
        peer = peer_command("job_scripts", job)
    costs = best_costs({"tamis": [*TAMIS, *line.split()], "peer": peer}, rounds)
    seconds = costs["tamis"].seconds
    return [f"{seconds:.2f}", f"{costs['peer'].seconds / seconds:.1f}"]


def main() -> None:
    split = read_split(parse_sets(__doc__)[0], "test")
    chosen = os.environ.get("JOBS", ",".join(JOBS)).split(",")
    table = {job: [f"`{job}`"] for job in JOBS if job in chosen or job in TRAINING_JOBS}
    for rows, rounds in ROUNDS_BY_SIZE.items():
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            write_inputs(split, rows)
            for job, row in table.items():
                row += measure(job, rounds)
    header = [text for n in ROUNDS_BY_SIZE for text in (f"{n:,} rows: seconds", "times faster")]
    print_table("Commands against scripts", ["job", *header], table.values())


if __name__ == "__main__":
    main()
